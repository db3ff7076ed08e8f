"""Ask stereo_node for a capture, and print a side grasp for the nearest glass.

    python grasp_from_capture.py [--ros-args -r __ns:=/rig]

The pose is in the capture's frame: z is the direction of approach, and y is the direction that the fingers close in.
"""

import json
import sys
import time

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

TIMEOUT_S = 60


def capture(node: Node) -> list[Marker]:
    """The boxes of the glass objects in a fresh capture."""
    client = node.create_client(Trigger, "stereo_node/capture")
    if not client.wait_for_service(TIMEOUT_S):
        sys.exit("stereo_node is not running")
    call = client.call_async(Trigger.Request())
    rclpy.spin_until_future_complete(node, call, timeout_sec=TIMEOUT_S)
    if not call.done() or not call.result().success:
        sys.exit(call.result().message if call.done() else "stereo_node did not answer")

    received: list[MarkerArray] = []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(MarkerArray, "snapshot/transparency/objects", received.append, latched)
    deadline_s = time.monotonic() + TIMEOUT_S
    while not received and time.monotonic() < deadline_s:
        rclpy.spin_once(node, timeout_sec=0.1)
    if not received:
        sys.exit("the snapshot did not arrive")
    return [marker for marker in received[0].markers if marker.action == Marker.ADD]


def centre_m(box: Marker) -> np.ndarray:
    return np.array([box.pose.position.x, box.pose.position.y, box.pose.position.z])


def side_grasp(box: Marker) -> dict[str, object]:
    """A box's x is its longest axis, and its z faces the camera: half a turn about y faces the gripper at it."""
    q = box.pose.orientation
    return {
        "frame_id": box.header.frame_id,
        "label": box.id,
        "position_m": centre_m(box).tolist(),
        "orientation_xyzw": [-q.z, q.w, q.x, -q.y],
        "opening_m": box.scale.y + 0.02,
    }


def main() -> None:
    rclpy.init()
    try:
        boxes = capture(rclpy.create_node("grasp_from_capture"))
    finally:
        rclpy.shutdown()
    if not boxes:
        sys.exit("no glass in view")
    print(json.dumps(side_grasp(min(boxes, key=lambda box: float(np.linalg.norm(centre_m(box)))))))


if __name__ == "__main__":
    main()
