import json
import lzma
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pebble
import pytest
import torch
import trimesh
from pebble import change_poses

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.evaluation.meshes import compare_meshes
from pol_stereo_ros.geometry.bounds import Bounds
from pol_stereo_ros.geometry.posed_camera import PosedCamera
from pol_stereo_ros.io.meshes import read_mesh, write_mesh
from pol_stereo_ros.reconstruction import fitting, job
from pol_stereo_ros.reconstruction.hull import find_bounds
from pol_stereo_ros.reconstruction.job import reconstruct
from pol_stereo_ros.reconstruction.layouts import read_subject
from pol_stereo_ros.reconstruction.objective import objective
from pol_stereo_ros.reconstruction.progress import Progress
from pol_stereo_ros.reconstruction.settings import ReconstructionSettings
from pol_stereo_ros.reconstruction.surface import extract_mesh

QUICK = ReconstructionSettings(steps=200, cells=32)


@pytest.fixture(scope="module")
def result(rendered):
    out = rendered[0].with_name("out")
    main(["reconstruct", str(rendered[0]), "--out", str(out), "--steps", "200", "--cells", "32"])
    return out, compare_meshes(read_mesh(out / "mesh.ply"), rendered[1])


def new_fitting(folder):
    subject = read_subject(folder, QUICK)
    return fitting.Fitting(subject, find_bounds(subject.views, None), QUICK, torch.device("cpu"), Progress())


def test_the_mesh_is_accurate_closed_and_faces_outwards(rendered, result):
    out, figures = result
    mesh = trimesh.load(out / "mesh.ply")
    assert (mesh.is_watertight, mesh.body_count) == (True, 1)
    assert mesh.volume == pytest.approx(rendered[1].volume, rel=0.02)
    assert figures["chamfer"] < 0.0003
    assert figures["normal_error_deg"] < 3.5
    report = json.loads((out / "report.json").read_text())
    assert report["silhouette_iou"] > 0.97
    assert (report["verdict"], report["warnings"], report["hollows"]) == ("trusted", [], 0)
    assert len(report["per_view"]) == pebble.COUNT
    assert cv2.imread(str(out / "preview.png")).std() > 20


def test_polarization_is_what_finds_the_dents(rendered, result, tmp_path):
    reconstruct(rendered[0], tmp_path, replace(QUICK, mean_weight=0, covariance_weight=0, dop_reweighting=False))
    assert result[1]["chamfer"] < 0.65 * compare_meshes(read_mesh(tmp_path / "mesh.ply"), rendered[1])["chamfer"]


def test_the_worlds_place_and_unit_do_not_matter(rendered, result, views, tmp_path):
    shift_mm = np.array([500.0, -300, 200])

    def moved(pose):
        pose[:3, 3] = 1000 * pose[:3, 3] - pose[:3, :3] @ shift_mm
        return pose

    change_poses(views, moved)
    reconstruct(views, tmp_path, QUICK)
    mesh = read_mesh(tmp_path / "mesh.ply").apply_translation(-shift_mm).apply_scale(0.001)
    assert compare_meshes(mesh, rendered[1])["chamfer"] == pytest.approx(result[1]["chamfer"], rel=0.1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's gradients are not repeatable")
def test_an_interrupted_run_resumes_to_the_same_mesh(rendered, tmp_path, monkeypatch):
    settings, advance, steps = replace(QUICK, steps=20), fitting.Fitting._advance, []

    def interrupted(self):
        steps.append(self.step)
        if len(steps) == 13:
            raise KeyboardInterrupt
        return advance(self)

    monkeypatch.setattr(fitting, "_SAVE_EVERY", 10)
    monkeypatch.setattr(fitting.Fitting, "_advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        reconstruct(rendered[0], tmp_path, settings)
    reconstruct(rendered[0], tmp_path, settings)
    assert steps[13:] == list(range(10, 20))
    resumed = (tmp_path / "mesh.ply").read_bytes()
    reconstruct(rendered[0], tmp_path, replace(settings, stereo_start=False))  # another setting, to the same effect
    assert steps[23:] == list(range(20))
    assert (tmp_path / "mesh.ply").read_bytes() == resumed


def released_checkpoint(release, folder):
    """That release wrote it for the pebble. Its colour features were then zeroed, so that it packs small."""
    packed = Path(__file__).parent / "released" / release / "checkpoint.pt.xz"
    (folder / "checkpoint.pt").write_bytes(lzma.decompress(packed.read_bytes()))
    return torch.load(folder / "checkpoint.pt")


def test_a_run_of_release_0_2_0_goes_on_and_its_files_are_kept(rendered, tmp_path, caplog):
    released_checkpoint("0.2.0", tmp_path)
    (tmp_path / "preview.png").write_text("the earlier picture")
    with caplog.at_level("INFO", "pol_stereo_ros"):
        report = reconstruct(rendered[0], tmp_path, ReconstructionSettings(steps=12, cells=16))
    assert re.search("resuming at step (9|10) of 12", caplog.text)
    assert report["silhouette_iou"] > 0.9
    assert (tmp_path / "preview.earlier.png").read_text() == "the earlier picture"


def test_a_released_surface_is_placed_though_the_views_and_the_box_have_changed(rendered, tmp_path):
    """Release 0.3.0 had found the dents, which no silhouette shows, by step 100 of 120."""
    state = released_checkpoint("0.3.0", tmp_path)
    torch.save(state | {"fingerprint": "of other masks"}, tmp_path / "checkpoint.pt")
    settings = ReconstructionSettings(steps=120, cells=24)
    subject = read_subject(rendered[0], settings)
    usual = find_bounds(subject.views, None)
    bounds = Bounds(usual.centre + 0.05 * usual.unit, usual.half_size * [1.2, 1.1, 1.05])
    fit = fitting.Fitting(subject, bounds, settings, torch.device("cpu"), Progress())
    of_hull = compare_meshes(extract_mesh(fit.field, bounds, None), rendered[1])["chamfer"]
    fit._resume(tmp_path / "checkpoint.pt")
    assert fit.step == 84
    assert compare_meshes(extract_mesh(fit.field, bounds, None), rendered[1])["chamfer"] < 0.5 * of_hull


def test_another_objects_released_surface_is_not_taken(rendered, tmp_path, caplog):
    state = released_checkpoint("0.3.0", tmp_path)
    x, y, z = torch.meshgrid(*(torch.linspace(-1, 1, n) for n in (25, 9, 9)), indexing="ij")
    rod = torch.maximum(x.abs(), torch.hypot(y, z)) - 0.8
    torch.save(state | {"fingerprint": "", "settings": {}, "coefficients": rod}, tmp_path / "checkpoint.pt")
    fit = new_fitting(rendered[0])
    fit._resume(tmp_path / "checkpoint.pt")
    assert fit.step == 0
    assert "starting afresh" in caplog.text


def test_a_later_format_is_left_alone(rendered, tmp_path):
    later = tmp_path / "later.pt"
    torch.save({"version": 2}, later)
    with pytest.raises(InputError, match="format version 2"):
        new_fitting(rendered[0]).run(later)
    assert torch.load(later) == {"version": 2}


def test_a_refusal_leaves_no_old_mesh_beside_a_new_picture(rendered, result, tmp_path, monkeypatch):
    out, review = shutil.copytree(result[0], tmp_path / "out"), job.review
    monkeypatch.setattr(job, "review", lambda *arguments: review(*arguments)._replace(silhouette_iou=0.8))
    with pytest.raises(InputError, match="no shape fits the masks"):
        reconstruct(rendered[0], out, QUICK)
    assert not (out / "mesh.ply").exists()
    assert json.loads((out / "report.json").read_text())["verdict"] == "refused"


@pytest.mark.parametrize("name", ["mesh.ply", "checkpoint.pt"])
def test_a_users_own_file_is_not_overwritten(rendered, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError):
        reconstruct(rendered[0], tmp_path, QUICK)
    assert (tmp_path / name).read_text() == "mine"


def test_of_a_large_set_only_well_spread_views_are_read(views):
    subject = read_subject(views, replace(QUICK, max_views=8))
    assert (len(subject.views), len(subject.unused)) == (8, pebble.COUNT - 8)
    assert np.linalg.norm(np.mean([view.world_from_cam[:3, 2] for view in subject.views], 0)) < 0.25
    for name in subject.unused:
        (views / f"images/{name}.png").write_bytes(b"")
    assert read_subject(views, replace(QUICK, max_views=8)).unused == subject.unused


def test_a_cup_comes_out_with_its_inside(tmp_path):
    truth = pebble.write_polref(tmp_path / "views", pebble.cup())
    shares = []
    report = reconstruct(
        tmp_path / "views", tmp_path, replace(QUICK, cells=40), progress=Progress(lambda _, share: shares.append(share))
    )
    mesh = read_mesh(tmp_path / "mesh.ply")
    assert (report["hollows"], mesh.is_watertight) == (1, True)
    assert mesh.volume < 0.65 * truth.convex_hull.volume
    assert compare_meshes(mesh, truth)["chamfer"] < 0.002  # a pixel is 1.6 mm, and a cell 2.6 mm
    assert shares == sorted(shares)


def test_every_switch_changes_its_term(rendered):
    run = new_fitting(rendered[0])
    rays = run.pool.draw(512, torch.Generator().manual_seed(0))

    def terms(**changes):
        found = objective(run.field, run._appearance, run.pool, rays, 0 * rays.dop, replace(QUICK, **changes), 0.9)
        return {name: x.item() for name, x in found.items()}

    usual = terms()
    assert set(usual) == {"colour", "mean", "covariance", "mask", "eikonal", "smoothness"}
    for name in usual:
        assert {key for key, x in usual.items() if terms(**{f"{name}_weight": 0}).get(key, 0) != x} == {name}
    for change, affected in (
        ({"perspective": False}, {"mean", "covariance"}),
        ({"reflection": "diffuse"}, {"mean", "covariance"}),
        ({"dop_reweighting": False}, {"mean", "covariance", "colour"}),
    ):
        assert {key for key, x in terms(**change).items() if usual[key] != x} == affected


def test_stereo_depth_opens_a_hollow_that_no_silhouette_shows(rendered):
    subject = read_subject(rendered[0], QUICK)
    bounds = find_bounds(subject.views, None)
    first, points = subject.views[0], bounds.points(32)
    pit = replace(first, depth=np.where(first.inside, 0.41, np.nan).astype(np.float32))

    def nearest_m(witnesses, stereo):
        views = [pit] * witnesses + subject.views[1:]
        return first.project(points[fitting.first_distances(views, None, bounds, 32, stereo) < -0.03])[1].min()

    assert nearest_m(3, stereo=True) == pytest.approx(0.41, abs=0.004)
    assert max(nearest_m(2, stereo=True), nearest_m(3, stereo=False)) < 0.39


def test_pandoras_layout_gives_the_same_views(rendered, tmp_path):
    """Its masks are in the alpha channel, its K is for the size of `images/`, and some views have no pose."""
    cameras, scale = json.loads((rendered[0] / "cameras.json").read_text()), np.diag([0.1, 0.1, 0.1, 1])
    for name in ("images_stokes", "images", "mask"):
        (tmp_path / name).mkdir()
    halved = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]]) @ cameras["intrinsic"]
    matrices = {}
    for i in range(pebble.COUNT):
        aop, dop = (np.load(rendered[0] / f"{name}/{i}.npy") for name in ("aop", "dop"))
        for name, ratio in {"s0": 0 * dop, "s0p1": dop * np.cos(2 * aop), "s0p2": dop * np.sin(2 * aop)}.items():
            cv2.imwrite(str(tmp_path / f"images_stokes/{i:02d}_{name}.hdr"), np.dstack([np.float32(1 + ratio)] * 3))
        picture, mask = (cv2.imread(str(rendered[0] / f"{name}/{i}.png")) for name in ("images", "masks"))
        cv2.imwrite(str(tmp_path / f"images/{i:02d}.png"), picture[::2, ::2])
        cv2.imwrite(str(tmp_path / f"mask/{i:02d}.png"), np.dstack([picture, mask[..., 0]]))
        projection = np.vstack([halved @ np.array(cameras[f"w2c_mat_{i}"])[:3], [0, 0, 0, 1]])
        if i:
            matrices |= {f"world_mat_{i}": -3 * projection, f"scale_mat_{i}": scale}
    np.savez(tmp_path / "cameras.npz", **matrices)
    subject = read_subject(tmp_path, QUICK)
    assert subject.without_pose == ("00",)
    for ours, theirs in zip(read_subject(rendered[0], QUICK).views[1:], subject.views, strict=True):
        assert np.allclose(ours.intrinsics, theirs.intrinsics)
        assert np.allclose(ours.world_from_cam, theirs.world_from_cam)
        assert np.array_equal(ours.mask, theirs.mask)
        assert np.allclose(ours.polarization, theirs.polarization, atol=0.02)


def test_a_shrunk_view_keeps_its_geometry_and_averages_stokes_not_angles(rendered):
    view = read_subject(rendered[0], QUICK).views[0]
    stripes = np.radians(np.where(np.arange(view.mask.shape[1]) % 2, 2, 358)) + 0 * view.mask
    small = replace(view, polarization=np.dstack([np.cos(stripes), np.sin(stripes)]).astype(np.float32)).cropped(40)
    assert small.polarization == pytest.approx(np.broadcast_to([1, 0], small.polarization.shape), abs=1e-3)
    aims = [x.rays_cam(np.average(np.argwhere(x.mask >= 0)[:, ::-1], 0, x.mask.ravel())) for x in (view, small)]
    assert aims[0] == pytest.approx(aims[1], abs=1e-5)


@pytest.mark.parametrize("name", ["mask_ignore", "masks_ignore"])
def test_an_ignore_mask_silences_polarization(views, name):
    (views / name).mkdir()
    shutil.copy(views / "masks/0.png", views / name)
    first, second = read_subject(views, QUICK).views[:2]
    assert not first.polarization[first.inside].any()
    assert second.polarization[second.inside].any()


def keep_five(folder):
    cameras = json.loads((folder / "cameras.json").read_text())
    (folder / "cameras.json").write_text(json.dumps(dict(list(cameras.items())[:6])))
    for i in range(5, pebble.COUNT):
        (folder / f"images/{i}.png").unlink()


def change_angles(folder, change):
    for path in folder.glob("aop/*"):
        np.save(path, change(np.load(path)))


def write_mask(folder, value, side_px=pebble.SIDE_PX):
    cv2.imwrite(str(folder / "masks/3.png"), np.full((side_px, side_px), value, np.uint8))


BODY_FROM_OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
FAULTS = {
    "too few views: there are 5": keep_five,
    "view 99 has no pose": lambda x: shutil.copy(x / "images/0.png", x / "images/99.png"),
    "they are inverted: camera-to-world": lambda x: change_poses(x, np.linalg.inv),
    "they have OpenGL's axes": lambda x: change_poses(x, lambda pose: np.diag([1, -1, -1, 1]) @ pose),
    "a body frame's axes": lambda x: change_poses(x, lambda pose: BODY_FROM_OPTICAL @ pose),
    "is mirrored": lambda x: change_poses(x, lambda pose: np.diag([1, -1, 1, 1]) @ pose),
    "not a rotation": lambda x: change_poses(x, lambda pose: 2 * pose),
    "same orientation": lambda x: change_poses(x, lambda pose: np.eye(4)),
    "mask of view 3 is empty": lambda x: write_mask(x, 0),
    "3.png is 100% light, out to its border": lambda x: write_mask(x, 255),
    "view 3 differ in size": lambda x: write_mask(x, 0, 50),
    "angles in radians": lambda x: change_angles(x, np.degrees),
    "run the wrong way round": lambda x: change_angles(x, lambda aop: np.pi - aop),
    "2.npy is damaged": lambda x: (x / "dop/2.npy").write_bytes(b""),
    "2.npy: No such file": lambda x: (x / "aop/2.npy").unlink(),
    "must be JSON with": lambda x: (x / "cameras.json").write_text("{}"),
    "is not JSON: .* line 2": lambda x: (x / "cameras.json").write_text("{\n// a comment\n}"),
    "holds no views": lambda x: (x / "cameras.json").unlink(),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_views_are_refused_with_the_cause(views, tmp_path, cause):
    FAULTS[cause](views)
    with pytest.raises(SystemExit, match=cause):
        main(["reconstruct", str(views), "--out", str(tmp_path / "out"), "--steps", "1"])
    assert not (tmp_path / "out").exists()


def test_eval_measures_a_known_gap(tmp_path, capsys):
    for name, radius in (("mesh", 1.02), ("truth", 1.0)):
        ball = trimesh.creation.icosphere(4, radius)
        write_mesh(tmp_path / f"{name}.ply", ball.vertices, ball.faces)
    main(["eval", str(tmp_path / "mesh.ply"), "--truth", str(tmp_path / "truth.ply")])
    figures = json.loads(capsys.readouterr().out)
    assert figures["chamfer"] == pytest.approx(0.02, rel=0.01)
    assert figures["normal_error_deg"] < 0.5
    (tmp_path / "truth.ply").write_text("not a mesh")
    with pytest.raises(InputError, match="is not a mesh"):
        read_mesh(tmp_path / "truth.ply")


def test_only_what_the_cameras_saw_is_scored():
    truth = trimesh.creation.icosphere(4)
    flattened = trimesh.Trimesh(truth.vertices.clip(max=[1, 1, 0.5]), truth.faces)
    pose = np.vstack([np.c_[np.eye(3), [0, 0, -5]], [0, 0, 0, 1]])
    from_below = PosedCamera(np.array([[200, 0, 50], [0, 200, 50], [0, 0, 1]]), pose), (100, 100)
    assert compare_meshes(flattened, truth, [from_below])["chamfer"] < 1e-4


def test_a_mesh_far_from_the_origin_keeps_its_detail_or_is_refused(tmp_path):
    ball = trimesh.creation.icosphere(2, 0.05).apply_translation([50, 0, 0])
    write_mesh(tmp_path / "far.ply", ball.vertices, ball.faces)
    assert np.abs(read_mesh(tmp_path / "far.ply").triangles - ball.triangles).max() < 1e-5
    with pytest.raises(InputError, match="a frame nearer"):
        write_mesh(tmp_path / "farther.ply", ball.vertices + 5e5, ball.faces)


def test_real_views_of_a_bottle_reconstruct(data, tmp_path):
    assert reconstruct(data / "multiview/bottle", tmp_path, replace(QUICK, cells=40))["silhouette_iou"] > 0.93
