"""Poses through tf2, which only a full ROS has."""

import pytest

tf2_ros = pytest.importorskip("tf2_ros")

import rclpy  # noqa: E402
from geometry_msgs.msg import TransformStamped  # noqa: E402
from rclpy.time import Time  # noqa: E402
from std_msgs.msg import Header  # noqa: E402

from pol_stereo_ros.base.errors import InputError  # noqa: E402
from pol_stereo_ros.ros.poses import TransformPoses  # noqa: E402


def header(frame, second):
    return Header(frame_id=frame, stamp=Time(seconds=second).to_msg())


def transform(parent, child, second, x_m):
    message = TransformStamped(header=header(parent, second), child_frame_id=child)
    message.transform.translation.x = x_m
    return message


def test_poses_go_on_when_time_jumps_back():
    context = rclpy.Context()
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("looping", context=context)
    executor = rclpy.executors.SingleThreadedExecutor(context=context)
    executor.add_node(node)
    poses = TransformPoses(node, "base")
    tf2_ros.StaticTransformBroadcaster(node).sendTransform(transform("wrist", "camera", 0, 0.1))
    arm = tf2_ros.TransformBroadcaster(node)

    def camera_x_m(second, wrist_x_m):
        for _ in range(200):
            arm.sendTransform(transform("base", "wrist", second, wrist_x_m))
            executor.spin_once(timeout_sec=0.05)
            try:
                return poses.at(header("camera", second)).world_from_cam[0, 3]
            except InputError:
                continue
        return None

    try:
        assert camera_x_m(100, 1.0) == pytest.approx(1.1)
        assert camera_x_m(50, 2.0) == pytest.approx(2.1)
    finally:
        rclpy.shutdown(context=context)
