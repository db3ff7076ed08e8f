import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh

pytest.importorskip("rclpy")

from bench import LATCHED, open_bench
from geometry_msgs.msg import PoseStamped
from pebble import rigid
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float32, Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker

from pol_stereo_ros.base.assets import asset
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.evaluation.meshes import compare_meshes
from pol_stereo_ros.io.meshes import read_mesh
from pol_stereo_ros.io.scans import read_view, view_folders
from pol_stereo_ros.reconstruction.layouts import read_viewpoints
from pol_stereo_ros.ros.messages import image_message
from pol_stereo_ros.ros.poses import interpolated, pose_message
from pol_stereo_ros.ros.processes import node_process
from pol_stereo_ros.simulation.shapes import turn


@pytest.fixture(scope="module")
def orbit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orbit")
    main(["render", "--orbit", "11", "--size", "320x224", "--seed", "1", "--out", str(folder)])
    return folder


def header(stamp_ns, frame="world"):
    return Header(stamp=Time(nanoseconds=stamp_ns).to_msg(), frame_id=frame)


def ask(bench, service, tick=lambda: None):
    return bench.call(Trigger, f"reconstruction_node/{service}", Trigger.Request(), tick)


def status(bench):
    return json.loads(ask(bench, "status").message)


def process_status(process_id):
    """Its state and its parent's id; None if it is gone."""
    try:
        state, parent = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None, None
    return state, int(parent)


def children(parent_id):
    return [int(path.name) for path in Path("/proc").glob("[0-9]*") if process_status(path.name)[1] == parent_id]


def is_running(process_id):
    return process_status(process_id)[0] not in (None, "Z")


def add(bench, view, pose=lambda x: x, pose_late_ns=0, mask=None):
    def send():
        stamp = bench.send(view.frames, view.cameras)
        if pose:
            message = pose_message(pose(view.world_from_cam), header(stamp + pose_late_ns))
            bench.publisher("pose", PoseStamped).publish(message)
        if mask is not None:
            bench.publisher("mask").publish(image_message(mask, header(stamp)))

    return ask(bench, "add_view", send)


def test_from_add_view_to_the_published_mesh_without_masks_and_with_a_hand_eye_error(orbit, tmp_path):
    played, error = shutil.copytree(orbit, tmp_path / "played"), rigid([0.6, -0.64, 0.48])
    for path in played.glob("*/view.json"):
        stored = json.loads(path.read_text())
        path.write_text(json.dumps(stored | {"world_from_cam": (stored["world_from_cam"] @ error).tolist()}))
    with (
        open_bench("/scan") as bench,
        node_process("reconstruction_node", "/scan", folder=tmp_path, steps=300, cells=40),
        node_process("player_node", "/scan", source=played, rate_hz=8.0),
    ):
        script = [sys.executable, asset("examples/scan_object.py"), "11", "--ros-args", "-r", "__ns:=/scan"]
        printed = subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True, timeout=600).stdout
        for topic, kind in (("mesh", Marker), ("points", PointCloud2), ("progress", Float32)):  # after the fact
            bench.listen(f"reconstruction_node/{topic}", kind=kind, qos=LATCHED)
        markers, clouds, shares = bench.heard.values()
        bench.until(lambda: markers and markers[-1].points and clouds and shares and shares[-1].data == 1)
    assert markers[-1].header.frame_id == "world"
    corners_m = np.array([(point.x, point.y, point.z) for point in markers[-1].points])
    published = trimesh.Trimesh(corners_m, np.arange(len(corners_m)).reshape(-1, 3))
    assert (published.is_watertight, published.body_count) == (True, 1)
    assert published.volume == pytest.approx(read_mesh(Path(printed.strip())).volume)
    assert published.volume > 0
    report = json.loads(Path(printed.strip()).with_name("report.json").read_text())
    assert np.allclose(error @ report["hand_eye"]["matrix"], np.eye(4), atol=np.radians(0.1))
    assert any("hand-eye calibration is off" in warning for warning in report["warnings"])
    assert clouds[-1].width == len(published.vertices)
    assert compare_meshes(published, read_mesh(orbit / "truth.ply"), read_viewpoints(orbit))["chamfer"] < 0.0015


def test_views_outlive_the_node_and_every_mistake_is_named(orbit, tmp_path):
    views, options = [read_view(x) for x in view_folders(orbit)], {"folder": tmp_path, "capture_timeout_s": 2.0}
    with open_bench("/mistakes") as bench:
        with node_process("reconstruction_node", "/mistakes", **options) as process:
            assert "too few views: there are 0" in ask(bench, "reconstruct").message
            assert "no job is running" in ask(bench, "cancel").message
            bench.until(lambda: "no pose: nothing has come on /mistakes/pose" in add(bench, views[0], None).message)
            assert "no pose at the frame's stamp" in add(bench, views[0], pose_late_ns=60 * 10**9).message
            saved = [Path(add(bench, view).message) for view in [*views[:6], views[1]]]
            assert ask(bench, "reconstruct").success
            [job_id] = children(process.pid)
            process.kill()
            bench.until(lambda: not is_running(job_id))
            assert not list(tmp_path.rglob("mesh.ply"))
        assert all(np.array_equal(read_view(x).frames, view.frames) for x, view in zip(saved, views[:6], strict=False))
    with open_bench("/restarted") as bench, node_process("reconstruction_node", "/restarted", **options):
        repeats = {"view_0007": "view_0002"}
        assert status(bench) == {"state": "idle", "scan": str(saved[0].parent), "views": 7, "repeated_poses": repeats}
        job = ask(bench, "reconstruct")
        assert (job.success, status(bench)["state"]) == (True, "running")
        assert f"running already, in {job.message}" in ask(bench, "reconstruct").message
        assert ask(bench, "cancel").success
        assert status(bench)["state"] == "cancelled"

        (saved[2] / "left.png").write_bytes(b"")
        assert ask(bench, "reconstruct").success
        while (failed := status(bench))["state"] == "running":
            time.sleep(0.5)
        assert "view_0003/left.png is damaged" in failed["error"]

        scan = Path(ask(bench, "clear").message)
        bench.listen("reconstruction_node/mesh", kind=Marker, qos=LATCHED)
        assert bench.until(lambda: bench.heard["reconstruction_node/mesh"])[0].action == Marker.DELETE
        assert (status(bench)["views"], view_folders(saved[0].parent)) == (0, saved)
        bench.until(lambda: add(bench, views[0], np.linalg.inv).success)
        assert all(add(bench, view, np.linalg.inv).success for view in views[1:])
        assert "they are inverted" in ask(bench, "reconstruct").message

        scan.rename(tmp_path / "moved")
        scan.touch()  # so that nothing can be written there
        assert "the view was not saved" in add(bench, views[0]).message


def test_masks_come_from_a_topic(orbit, tmp_path):
    view, mask = read_view(view_folders(orbit)[0]), np.zeros((224, 320), np.uint8)
    with (
        open_bench("/masked") as bench,
        node_process("reconstruction_node", "/masked", folder=tmp_path, use_masks=True, capture_timeout_s=1.5),
    ):
        bench.until(lambda: "no mask with a frame's stamp" in add(bench, view).message)
        bench.until(lambda: "is empty" in add(bench, view, mask=mask).message)
        mask[50:90, 100:200] = 1
        assert "no scale of the 640x448 image" in add(bench, view, mask=mask[:100]).message
        assert np.array_equal(read_view(Path(add(bench, view, mask=mask).message)).mask, mask)


def test_a_scan_with_masks_is_cut_off_at_its_table(orbit, tmp_path):
    scan, truth = shutil.copytree(orbit, tmp_path / "scan"), read_mesh(orbit / "truth.ply")
    for folder, (view, size_px) in zip(view_folders(scan), read_viewpoints(scan), strict=True):
        mask = np.zeros(size_px[::-1], np.uint8)
        for triangle in np.rint(view.project(truth.triangles)[0]).astype(np.int32):
            cv2.fillConvexPoly(mask, triangle, 255)
        cv2.imwrite(str(folder / "mask.png"), mask)
    main(["reconstruct", str(scan), "--out", str(tmp_path), "--steps", "150", "--cells", "32"])
    mesh = read_mesh(tmp_path / "mesh.ply")
    assert mesh.bounds[0, 2] == pytest.approx(0, abs=0.001)
    assert compare_meshes(mesh, truth, read_viewpoints(scan))["chamfer"] < 0.001


def test_poses_are_interpolated_and_never_extrapolated():
    def pose(share):
        return np.vstack([np.c_[turn(0, 0, share), [share, 0, 0]], [0, 0, 0, 1]])

    moving = [
        pose_message(pose(share), header(ms * 10**6)) for share, ms in ((0, 1000), (1, 1100), (2, 3000), (2, 9000))
    ]
    assert np.allclose(interpolated(moving, 1025 * 10**6).world_from_cam, pose(0.25))
    assert np.allclose(interpolated(moving, 5000 * 10**6).world_from_cam, pose(2))
    assert [interpolated(moving, ms * 10**6) for ms in (900, 2000, 9100)] == [None] * 3
