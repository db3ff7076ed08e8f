"""A rendered rig moves round a table, through the real node and its network."""

import json
import select
import subprocess
import sys
import time

import numpy as np
import pytest
from bench import LATCHED, open_bench
from geometry_msgs.msg import PoseArray, PoseStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from shape_msgs.msg import Mesh as MeshMessage
from shape_msgs.msg import Plane
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from table import BOTTLE, TUMBLER, Table, at, pose_of, rig_at
from visualization_msgs.msg import MarkerArray

from pol_stereo_ros.base.assets import asset
from pol_stereo_ros.evaluation.objects import chamfer_m
from pol_stereo_ros.objects.shapes import Mesh
from pol_stereo_ros.ros.poses import pose_message
from pol_stereo_ros.ros.processes import node_process

PLACES_M = np.array([(-0.07, 0.02), (0.07, -0.02)])
GLASSES = at(TUMBLER, *PLACES_M[0]), at(BOTTLE, *PLACES_M[1])
PERIOD_S = 0.5


class View:
    def __init__(self, glasses, heading_deg):
        self._rig = rig_at(heading_deg, size_px=(384, 288), distance_m=0.66)
        self._frames, self._cameras = Table(*glasses).photographs(self._rig)

    def send(self, bench, with_pose=True):
        stamp = time.time_ns()
        header = Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id="base")
        if with_pose:
            bench.publisher("pose", PoseStamped).publish(pose_message(pose_of(self._rig), header))
        return bench.send(self._frames, self._cameras, stamp)

    def objects(self, bench):
        """From left to right, in the world."""
        sent = []

        def answer():
            scenes = [json.loads(message.data) for message in bench.heard["objects/json"]]
            return [x for x in scenes if int(x["stamp"].replace(".", "")) in sent and x["frame_id"] == "base"]

        bench.heard["objects/json"].clear()
        scene = bench.until(answer, lambda: sent.append(self.send(bench)), PERIOD_S)[0]
        return sorted(scene["objects"], key=lambda glass: glass["centre_m"][0])


@pytest.fixture(scope="module")
def front():
    return View(GLASSES, 0)


@pytest.fixture(scope="module")
def without_bottle():
    return View(GLASSES[:1], 0)


@pytest.fixture(scope="module")
def process():
    with node_process("stereo_node", "/table", backend="torch", capture_timeout_s=60.0) as process:
        yield process


@pytest.fixture
def bench(process):
    with open_bench("/table") as bench:
        poses = bench.publisher("pose", PoseStamped)
        bench.until(poses.get_subscription_count)
        yield bench
    assert process.poll() is None


def shape_error_m(glasses):
    truth = Table(*GLASSES).meshes()
    meshes = [Mesh(np.array(glass["mesh"]["vertices_m"]), np.array(glass["mesh"]["faces"])) for glass in glasses]
    return np.mean([chamfer_m(mesh, truth[f"glass_{n}"]) for n, mesh in enumerate(meshes, 1)])


def set_target(bench, glass_id):
    request = SetParameters.Request(parameters=[Parameter("target_id", value=glass_id).to_parameter_msg()])
    assert bench.call(SetParameters, "stereo_node/set_parameters", request).results[0].successful


def test_one_call_gives_a_planner_the_target_and_everything_else(bench, front):
    def find_objects():
        answer = bench.call(Trigger, "stereo_node/find_objects", Trigger.Request(), lambda: front.send(bench))
        assert answer.success, answer.message
        return json.loads(answer.message)

    set_target(bench, 99)
    refusal = bench.call(Trigger, "stereo_node/find_objects", Trigger.Request(), lambda: front.send(bench))
    assert not refusal.success
    assert "target_id 99" in refusal.message
    set_target(bench, 0)
    target = find_objects()["objects"][0]
    set_target(bench, target["id"])
    scene = find_objects()
    assert not scene["clear"]
    assert scene["next_view"]["position_m"][2] > 0.1
    (target,) = (glass for glass in scene["objects"] if glass["id"] == target["id"])
    (other,) = (glass for glass in scene["objects"] if glass is not target)

    def latched(name, kind):
        bench.listen(f"snapshot/objects/{name}", kind=kind, qos=LATCHED)
        return bench.until(lambda: bench.heard[f"snapshot/objects/{name}"])[0]

    grasps = latched("grasps", PoseArray)
    assert grasps.header.frame_id == "base"
    position = grasps.poses[0].position
    assert [position.x, position.y, position.z] == pytest.approx(target["grasps"][0]["position_m"], abs=1e-4)
    assert latched("support", Plane).coef == pytest.approx([0, 0, 1, 0], abs=0.02)
    assert len(latched("target", MeshMessage).triangles) == len(target["mesh"]["faces"])
    shown = {(marker.ns, marker.id) for marker in latched("markers", MarkerArray).markers}
    assert shown >= {("shapes", target["id"]), ("shapes", other["id"]), ("grasps", target["id"])}

    pose = pose_of(rig_at(distance_m=0.66))
    points_m = np.frombuffer(latched("obstacles", PointCloud2).data, np.float32).reshape(-1, 4)[:, :3]
    points_m = points_m @ pose[:3, :3].T + pose[:3, 3]
    raised_m = points_m[points_m[:, 2] > 0.02, :2]
    near = [(np.linalg.norm(raised_m - glass["centre_m"][:2], axis=1) < 0.04).sum() for glass in (target, other)]
    assert near[0] == 0
    assert near[1] > 500


def test_the_example_clears_the_table(bench, without_bottle):
    command = [sys.executable, asset("examples/clear_table.py"), "--ros-args", "-r", "__ns:=/table"]
    empty = View((), 0)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as example:
        try:
            bench.until(
                lambda: select.select([example.stdout], [], [], 0)[0], lambda: without_bottle.send(bench), PERIOD_S
            )
            grasp = json.loads(example.stdout.readline())
            print(file=example.stdin, flush=True)
            bench.until(lambda: example.poll() is not None, lambda: empty.send(bench), PERIOD_S)
        finally:
            example.kill()
    assert example.returncode == 0
    assert grasp["frame_id"] == "base"
    assert grasp["position_m"][:2] == pytest.approx(PLACES_M[0], abs=0.012)


def test_no_grasp_outlives_the_poses(bench, front):
    def snapshot_after(service, send):
        assert bench.call(Trigger, f"stereo_node/{service}", Trigger.Request(), send).success
        bench.until(lambda: len(bench.heard["snapshot/objects/grasps"]) > seen)
        return bench.heard["snapshot/objects/grasps"][-1].poses

    set_target(bench, 0)
    bench.listen("snapshot/objects/grasps", kind=PoseArray, qos=LATCHED)
    seen = 0
    assert bench.until(lambda: snapshot_after("find_objects", lambda: front.send(bench)))
    seen = len(bench.heard["snapshot/objects/grasps"])
    assert snapshot_after("capture", lambda: front.send(bench, with_pose=False)) == []


def test_ids_hold_views_refine_the_shapes_and_a_removed_glass_goes(bench, front, without_bottle):
    """This comes last, because the tests before it are of a camera that has never moved."""
    bench.listen("objects/json", kind=String)
    first = front.objects(bench)
    assert np.array([glass["position_m"][:2] for glass in first]) == pytest.approx(PLACES_M, abs=0.012)
    for heading_deg in (50, 140, 220):
        fused = View(GLASSES, heading_deg).objects(bench)
        assert [glass["id"] for glass in fused] == [glass["id"] for glass in first]
    assert shape_error_m(fused) < min(shape_error_m(first), 0.003)
    assert [glass["id"] for glass in without_bottle.objects(bench)] == [first[0]["id"]]
