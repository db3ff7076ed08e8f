from dataclasses import replace

import numpy as np
import pytest
import torch

from pol_stereo_ros.geometry.rectify import Rectifier
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.polarization.stokes import StokesImage
from pol_stereo_ros.simulation import bvh, camera, optics, variations
from pol_stereo_ros.simulation.dataset import SceneSettings, calibration, render_scene
from pol_stereo_ros.simulation.recesses import light_share, recess
from pol_stereo_ros.simulation.rigs import PlacedRig
from pol_stereo_ros.simulation.shapes import box, lathe
from pol_stereo_ros.simulation.world import GLASS, METAL, Material, WorldBuilder

LOOKING_UP = PlacedRig((64, 64), 200.0, 0.05, 0.0, np.eye(3), np.array([0, 0, -1.0]))


def under_a_white_sky(mesh, material):
    world = WorldBuilder()
    world.add(mesh, material)
    return world.build(np.ones((1, 5, 4, 4), np.float32), np.ones((3, 2, 4, 4), np.float32), np.array([0, 0, 1.0, 0]))


def ball():
    angle = np.linspace(0, np.pi, 40)
    return lathe(0.15 * np.stack([np.sin(angle), -np.cos(angle)], 1), 64)


def test_fresnel_at_normal_brewster_and_total_reflection():
    assert optics.fresnel(1.0, 1.5)[:2] == pytest.approx((0.04, 0.04))
    assert optics.fresnel(np.cos(np.arctan(1.5)), 1.5)[:2] == pytest.approx((0.1479, 0), abs=1e-4)
    assert optics.fresnel(0.5, 1 / 1.5)[::3] == (1, 0)


def test_aolp_runs_along_the_outline_of_a_black_glossy_ball():
    stokes = camera.stokes_image(under_a_white_sky(ball(), Material(dark=0, bright=0, coat=1)), LOOKING_UP, False)
    for (row, column), expected_deg in {(28, 99): 135, (28, 28): 45, (64, 114): 90}.items():
        s0, s1, s2 = stokes[row, column]
        assert np.degrees(np.arctan2(s2, s1)) / 2 % 180 == pytest.approx(expected_deg, abs=2)
        assert np.hypot(s1, s2) / s0 > 0.97


def test_glass_conserves_light_and_is_the_first_surface():
    world = under_a_white_sky(box((0.2, 0.2, 0.005)), Material(GLASS, dark=1, bright=1, transparent=True))
    assert camera.stokes_image(world, LOOKING_UP, False)[40:90, 40:90] == pytest.approx(
        np.tile([1, 0, 0], (50, 50, 1)), abs=2e-3
    )
    depth_m, glass = camera.truth(world, LOOKING_UP, right=True)
    assert depth_m[glass] == pytest.approx(1)
    assert np.flatnonzero(glass[32]).tolist() == list(range(2, 42))


def test_the_floor_of_a_cubic_bin_sees_a_quarter_of_the_sky():
    row = recess(np.array([0, 0, 1.0]), np.array([0.5, 0, 0]), np.array([0, 0.5, 0]), 1.01, bounced=0.0)
    up = 0.0, 0.0, 1.0
    assert light_share(row, (0.0, 0.0, 0.0), up) == pytest.approx(0.2395, abs=1e-4)
    assert light_share(row, (0.49, 0.49, 0.0), up) < 0.15
    assert light_share(row, (0.6, 0.0, 0.0), up) == light_share(row, (0.0, 0.0, 1.1), up) == 1


def beside_a_black_wall(floor):
    """Looking straight down on a floor, 1 m wide, with a very high wall along its right edge."""
    world = WorldBuilder()
    world.add(box((50, 50, 0.1)).moved(np.eye(3), np.array([0, 0, -0.1])), floor)
    world.add(box((0.1, 200, 100)).moved(np.eye(3), np.array([0.56, 0, 0])), Material(dark=0, bright=0))
    built = world.build(np.ones((1, 5, 4, 4), np.float32), np.ones((3, 2, 4, 4), np.float32), np.array([0, 0, 1.0, 0]))
    rig = PlacedRig((32, 32), 32.0, 0.05, 0.0, np.diag([1.0, -1, -1]), np.array([0, 0, 1.0]))
    return [camera.stokes_image(built._replace(soft_rays=rays), rig, False)[..., 0] for rays in (0, 32)]


def test_in_soft_light_a_high_wall_takes_half_of_the_sky():
    quick, soft = beside_a_black_wall(Material(dark=1, bright=1))
    assert quick == pytest.approx(1, abs=1e-3)
    assert soft.mean() == pytest.approx(0.5, abs=0.01)
    assert soft.std() < 0.04


def test_in_soft_light_rough_metal_reflects_a_blurred_wall():
    _, soft = beside_a_black_wall(Material(METAL, dark=1, bright=1, roughness=1))
    row = soft[24:40].mean(0)
    assert row[[4, 32, 60]] == pytest.approx([1, 0.5, 0], abs=0.08)
    assert 0.6 < row[27] < 0.95


def test_the_hierarchy_finds_what_brute_force_does():
    rng = np.random.default_rng(0)
    corners = rng.uniform(-1, 1, (300, 1, 3)) + rng.normal(0, 0.2, (300, 3, 3))
    tree, stack = bvh.build(corners)[0], np.empty(bvh.STACK_SIZE, np.int32)
    a, b, c = corners.transpose(1, 0, 2)
    for ray in rng.normal(size=(50, 3)):
        u, v, t = np.linalg.solve(np.stack([b - a, c - a, np.tile(-ray, (300, 1))], -1), -a[..., None])[..., 0].T
        expected = t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0)].min(initial=bvh.FAR)
        assert bvh.intersect(tree, (0.0, 0.0, 0.0), tuple(ray), stack)[1] == pytest.approx(expected)


def test_a_verged_camera_rectifies_to_what_a_shifted_one_sees():
    world = under_a_white_sky(ball(), Material(dark=0, bright=0, coat=1))
    shifted = replace(LOOKING_UP, baseline_m=0.15, cx_offset_px=30.0)
    rectified = []
    for rig in (shifted, replace(shifted, verged=True)):
        stokes = torch.from_numpy(camera.stokes_image(world, rig, True)).permute(2, 0, 1)
        rectify = Rectifier(calibration(rig, True), calibration(shifted, True), torch.device("cpu"))
        rectified.append(rectify(StokesImage(stokes, stokes[0] < 0)).stokes)
    assert rectified[0][0].min() < 0.1
    assert (rectified[0] - rectified[1]).abs().mean() < 0.003


def test_a_stretched_ball_has_the_normals_of_an_ellipsoid():
    sphere = ball()
    centre_m = (sphere.corners.max((0, 1)) + sphere.corners.min((0, 1))) / 2
    stretched = sphere.warped(lambda points: (points - centre_m) * [3, 1, 1])
    expected = stretched.corners / [9, 1, 1]
    cosines = (stretched.normals * expected).sum(-1) / np.linalg.norm(expected, axis=-1)
    assert np.percentile(cosines, 5) > 0.999


def test_a_projectors_dots_lie_on_the_surface_and_pass_through_glass():
    builder = WorldBuilder()
    builder.add(box((9, 9, 0.01)), Material(dark=1, bright=1))
    pane = box((0.1, 0.1, 0.002)).moved(np.eye(3), np.array([0, 0, -0.3]))
    builder.add(pane, Material(GLASS, dark=1, bright=1, refractive_index=1.001))
    unlit = builder.build(np.ones((1, 5, 4, 4), np.float32), np.zeros((3, 2, 4, 4), np.float32), np.zeros(4))
    world = variations.with_projector(np.random.default_rng(0), unlit, LOOKING_UP)
    left, right = (camera.stokes_image(world, LOOKING_UP, side)[..., 0] for side in (False, True))
    assert left[44:84, 44:84].max() > 0.2 > np.median(left)
    # The disparity is 10 working pixels. Only the pane's thin edges differ.
    assert np.mean(np.abs(left[:, 24:-4] - right[:, 4:-24]) > 0.02) < 0.002


def test_each_variation_keeps_its_scenes_layout(tmp_path):
    def rendered(name, **flags):
        render_scene(tmp_path / name, 900001, SceneSettings(size="96x96", layout="workbench", **flags))
        return [read_image(tmp_path / name / file) for file in ("left.png", "truth_depth.tiff")]

    frame, depth_m = rendered("plain")
    for name, flags in {"pattern": {"patterned": 1.0}, "finish": {"finish": "mixed"}}.items():
        other_frame, other_depth_m = rendered(name, **flags)
        assert np.array_equal(depth_m, other_depth_m, equal_nan=True)
        assert not np.array_equal(frame, other_frame)
    _, rolled_m = rendered("rolled", rolled=1.0)
    assert rolled_m[47:49, 47:49].mean() == pytest.approx(depth_m[47:49, 47:49].mean(), rel=0.01)
    assert np.nanmean(np.abs(rolled_m - depth_m)) > 0.02
