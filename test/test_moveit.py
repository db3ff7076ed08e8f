"""MoveIt's types, through the real node. They have no wheels, so this needs a ROS install that has them."""

import pytest

pytest.importorskip("grasping_msgs")

import numpy as np
from action_msgs.msg import GoalStatus
from bench import open_bench
from geometry_msgs.msg import PoseStamped
from grasping_msgs.action import FindGraspableObjects
from moveit_msgs.msg import CollisionObject
from rclpy.action import ActionClient
from test_objects_node import GLASSES, PERIOD_S, PLACES_M, View

from pol_stereo_ros.ros.processes import node_process


@pytest.fixture(scope="module")
def bench():
    settings = {"backend": "torch", "capture_timeout_s": 120.0, "finger_joints": "left, right"}
    with node_process("stereo_node", "/moveit", **settings), open_bench("/moveit") as bench:
        bench.until(bench.publisher("pose", PoseStamped).get_subscription_count)
        yield bench


def accepted_goal(bench):
    client = ActionClient(bench.node, FindGraspableObjects, "stereo_node/find_graspable_objects")
    bench.until(client.server_is_ready)
    sent = client.send_goal_async(FindGraspableObjects.Goal(plan_grasps=True))
    bench.until(sent.done)
    return sent.result()


def test_a_goal_that_waits_for_frames_can_be_cancelled(bench):
    goal = accepted_goal(bench)
    ending = goal.get_result_async()
    goal.cancel_goal_async()
    bench.until(ending.done)
    assert ending.result().status == GoalStatus.STATUS_CANCELED


def test_the_action_gives_stamped_objects_with_whole_grasps(bench):
    view, ending = View(GLASSES, 0), accepted_goal(bench).get_result_async()
    bench.until(ending.done, lambda: view.send(bench), PERIOD_S)
    assert ending.result().status == GoalStatus.STATUS_SUCCEEDED
    result = ending.result().result
    assert result.support_surfaces[0].surface.coef == pytest.approx([0, 0, 1, 0], abs=0.02)
    assert {(x.object.header.frame_id, x.object.header.stamp.sec > 0) for x in result.objects} == {("base", True)}
    grasp = result.objects[0].grasps[0]
    position = grasp.grasp_pose.pose.position
    assert np.linalg.norm(PLACES_M - [position.x, position.y], axis=1).min() < 0.02
    assert grasp.post_grasp_retreat.direction.vector.z > 0
    assert grasp.pre_grasp_posture.joint_names == ["left", "right"]
    assert grasp.pre_grasp_posture.points[0].positions[0] > grasp.grasp_posture.points[0].positions[0] > 0.01


def test_collision_objects_come_and_go_with_their_ids(bench):
    bench.listen("objects/collision_objects", kind=CollisionObject, qos=100)

    def named(operation):
        return {x.id for x in bench.heard["objects/collision_objects"] if x.operation == operation}

    both, one = View(GLASSES, 0), View(GLASSES[:1], 0)
    bench.until(lambda: len(named(CollisionObject.ADD)) == 2, lambda: both.send(bench), PERIOD_S)
    (gone,) = bench.until(lambda: named(CollisionObject.REMOVE), lambda: one.send(bench), PERIOD_S)
    added = next(x for x in bench.heard["objects/collision_objects"] if x.id == gone)
    assert np.mean([x.x for x in added.meshes[0].vertices]) == pytest.approx(PLACES_M[1, 0], abs=0.01)
