"""Instances, shapes and grasps, from rendered tables' truth with a network's errors added."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from table import BOTTLE, BOWL, GOBLET, LYING_BOTTLE, TUMBLER, Table, at, rig_at

from pol_stereo_ros.evaluation.objects import chamfer_m, judge_grasp
from pol_stereo_ros.grasping.picks import PairObjects
from pol_stereo_ros.grasping.settings import GripperSettings
from pol_stereo_ros.grasping.warming import warm_up
from pol_stereo_ros.objects.glass import Grasp
from pol_stereo_ros.objects.scene import SceneFusion
from pol_stereo_ros.objects.settings import ObjectSettings
from pol_stereo_ros.objects.shapes import Cuboid, pose_from
from pol_stereo_ros.simulation.shapes import box

RIG = rig_at()
UP = RIG.world_from_cam[2]


def objects_in(sight, settings=None, gripper=None):
    return PairObjects(sight, settings or ObjectSettings(), gripper or GripperSettings())


def find(table, rig=RIG, settings=None, gripper=None, **flaws):
    return objects_in(table.sight(rig, **flaws), settings, gripper)


def true_name(objects, glass, labels):
    return f"glass_{np.bincount(labels[objects.labels == glass.label]).argmax()}"


def assert_separate(objects, labels):
    assert objects.labels.max() == labels.max()
    for n in range(1, labels.max() + 1):
        found = objects.labels == np.bincount(objects.labels[labels == n]).argmax()
        assert (found & (labels == n)).sum() > 0.85 * (found | (labels == n)).sum()


def verdicts(table, objects, rig=RIG):
    meshes, labels = table.meshes(rig), table.labels(rig)
    return [
        judge_grasp(grasp, true_name(objects, glass, labels), meshes, objects.gripper)
        for glass in objects.glasses
        for grasp in glass.grasps[:2]
    ]


@pytest.mark.parametrize("cues", [True, False])
@pytest.mark.parametrize("mesh", [TUMBLER, GOBLET, BOTTLE, LYING_BOTTLE])
def test_a_glass_is_one_object_with_its_whole_shape_and_a_grasp(mesh, cues):
    table = Table(at(mesh, 0.03, 0, 25))
    objects = find(table, cues=cues)
    (glass,) = objects.glasses
    assert chamfer_m(glass.shape.mesh, table.meshes(RIG)["glass_1"]) < 0.0025
    assert trimesh.Trimesh(*glass.shape.mesh).is_volume
    assert set(verdicts(table, objects)) == {"holds"}
    assert objects.support.normal @ UP > np.cos(np.radians(0.5))
    assert objects.support.offset_m == pytest.approx(RIG.left_eye_m[2], abs=0.002)


@pytest.mark.parametrize("bias_px", [-1.5, 1.5])
def test_the_outline_and_the_table_place_a_glass_whose_depth_is_off(bias_px):
    (glass,) = find(Table(at(TUMBLER, 0, 0)), bias_px=bias_px).glasses  # 15 mm off
    assert glass.shape.pose[:3, 3] == pytest.approx(-RIG.left_eye_m @ RIG.world_from_cam, abs=0.004)
    assert glass.shape.size_m == pytest.approx([0.068, 0.068, 0.1], abs=0.004)
    assert glass.shape.axis @ UP > np.cos(np.radians(1))


def test_the_distance_of_a_raised_bottle_is_least_sure_when_it_lies_along_the_rows():
    raised, rig = LYING_BOTTLE.moved(np.eye(3), np.array([0, 0, 0.07])), rig_at(pitch_deg=80)
    level, upright = (find(Table(at(raised, 0, 0, heading_deg)), rig).glasses[0] for heading_deg in (0, 90))
    assert level.covariance_m2[2, 2] > 1.5 * upright.covariance_m2[2, 2] > 10 * upright.covariance_m2[0, 0]


def test_a_lid_is_told_from_a_mouth():
    closed = TUMBLER._replace(corners=TUMBLER.corners * [1, -1, -1] + [0, 0, 0.1])
    assert [find(Table(at(mesh, 0, 0))).glasses[0].shape.is_open for mesh in (TUMBLER, closed)] == [True, False]


def test_touching_and_overlapping_glasses_are_separate():
    table = Table(at(TUMBLER, -0.1, 0), at(TUMBLER, -0.034, 0), at(GOBLET, 0.08, -0.04), at(BOTTLE, 0.115, 0.04))
    assert_separate(find(table), table.labels(RIG))


def test_a_glass_that_something_thin_cuts_in_two_is_one_object():
    rod = box((0.3, 0.012, 0.012)).moved(np.eye(3), np.array([0, -0.08, 0.11]))
    table = Table(at(BOTTLE, 0, 0), solids=[rod])
    assert_separate(find(table), table.labels(RIG))


def test_without_learned_cues_a_step_in_depth_parts_two_glasses():
    table = Table(at(TUMBLER, 0, -0.05), at(BOTTLE, 0.035, 0.06))
    assert_separate(find(table, cues=False), table.labels(RIG))


def test_a_faint_patch_is_no_object():
    sight = Table(at(TUMBLER, 0, 0)).sight(RIG)
    objects = objects_in(replace(sight, transparency=0.6 * sight.transparency))
    assert objects.glasses == objects.boxes == []
    assert not objects.labels.any()


@pytest.mark.parametrize("size_m", [(0.12, 0.1, 0.05), (0.3, 0.004, 0.16)])
def test_what_is_not_round_gets_a_box(size_m):
    table = Table(at(box(size_m), 0, 0, 30))
    objects = find(table)
    (glass,) = objects.glasses
    assert isinstance(glass.shape, Cuboid)
    assert chamfer_m(glass.shape.mesh, table.meshes(RIG)["glass_1"]) < 0.005
    assert set(verdicts(table, objects)) <= {"holds"}


def test_grasps_in_clutter_hold():
    rng, found = np.random.default_rng(0), []
    for seed in range(4):
        cells = rng.permutation([(x, y) for x in (-0.13, 0, 0.13) for y in (-0.06, 0.07)]) + rng.normal(0, 0.01, (6, 2))
        meshes = [TUMBLER, GOBLET, BOTTLE, TUMBLER, box((0.05, 0.04, 0.13)), box((0.06, 0.06, 0.05))]
        placed = [at(mesh, *cell) for mesh, cell in zip(meshes, cells, strict=True)]
        table, rig = Table(*placed[:4], solids=placed[4:]), rig_at(rng.uniform(-30, 30), rng.uniform(20, 50))
        found += verdicts(table, find(table, rig, bias_px=rng.normal(0, 0.5), seed=seed), rig)
    assert len(found) >= 16
    assert set(found) == {"holds"}


def test_a_vessel_wider_than_the_gripper_is_taken_by_its_rim():
    table, rig = Table(at(BOWL, 0, 0)), rig_at(pitch_deg=45)
    objects = find(table, rig)
    assert objects.glasses[0].grasps[0].width_m < 0.005
    assert set(verdicts(table, objects, rig)) == {"holds"}


def test_the_grippers_sizes_count():
    table = Table(at(BOTTLE, 0, 0))
    narrow = find(table, gripper=GripperSettings(gripper_opening_m=0.045))
    assert max(grasp.opening_m for grasp in narrow.glasses[0].grasps) <= 0.045
    assert set(verdicts(table, narrow)) == {"holds"}
    assert find(table, gripper=GripperSettings(gripper_opening_m=0.02)).glasses[0].grasps == ()


def test_space_that_was_not_measured_or_not_in_view_is_not_free():
    table = Table(at(TUMBLER, 0, 0))
    sight = table.sight(RIG)
    blind = replace(sight, disparity_px=np.where(sight.mask, sight.disparity_px, np.float32("nan")))
    assert objects_in(blind).glasses[0].grasps == ()
    assert find(table, rig_at(size_px=(96, 160))).glasses[0].grasps == ()


def is_free(sight, x, y, before_px):
    """Of the point on a pixel's ray that lies so far before the true surface."""
    occupancy = SceneFusion().update(objects_in(sight), 0).occupancy
    point_m = sight.points_m(np.array([[x, y]]), sight.guessed_disparity_px[[y], x] + before_px)
    return occupancy.at(point_m)[0] > 0


def test_a_level_strip_without_depth_is_free_up_to_the_networks_bound_alone():
    sight = Table(at(TUMBLER, 0, 0)).sight(RIG)
    disparity_px, nearest_px = sight.disparity_px.copy(), sight.disparity_px + 12
    disparity_px[260:268] = np.nan
    nearest_px[:, 200:] = np.inf
    holed = replace(sight, disparity_px=disparity_px, nearest_disparity_px=nearest_px)
    assert [is_free(holed, x, 264, before_px) for x, before_px in ((150, 6), (150, 18), (250, 18))] == [0, 1, 0]


def test_a_blank_face_is_no_nearer_than_its_edges():
    sight = Table(at(TUMBLER, 0, 0)).sight(RIG)
    disparity_px = sight.disparity_px.copy()
    disparity_px[230:270, 100:180] = np.nan
    holed = replace(sight, disparity_px=disparity_px, nearest_disparity_px=sight.disparity_px + 100)
    assert [is_free(holed, 140, 240, before_px) for before_px in (2, 9)] == [0, 1]


def test_a_stereo_shadow_is_free_where_both_cameras_would_have_seen_a_surface():
    sight = Table(at(BOTTLE, 0, 0)).sight(RIG)
    row = np.flatnonzero(sight.mask.any(1))[12]
    edge = np.flatnonzero(sight.mask[row])[0]
    step_px = sight.disparity_px[row, edge + 3] - sight.disparity_px[row, edge - 12]
    disparity_px = sight.disparity_px.copy()
    disparity_px[row - 5 : row + 5, edge - int(step_px) + 4 : edge] = np.nan
    assert step_px > 18
    assert is_free(replace(sight, disparity_px=disparity_px), edge - 12, row, step_px + 1)


def test_the_judge_tells_holding_from_slipping_and_striking():
    meshes = Table(at(TUMBLER, 0, 0)).meshes()
    from_the_side = np.array([[0, 0, 1.0], [0, 1, 0], [-1, 0, 0]])
    cases = [((0, 0, 0.05), 0.085), ((-0.03, 0, 0.05), 0.085), ((0, 0, 0.05), 0.06), ((0, 0, 0.015), 0.085)]
    grasps = [Grasp(pose_from(from_the_side, origin_m), opening_m, 0.064, 1, UP) for origin_m, opening_m in cases]
    expected = ["holds", "slips", "collides", "collides"]
    assert [judge_grasp(grasp, "glass_1", meshes, GripperSettings()) for grasp in grasps] == expected


@pytest.mark.parametrize("heading_deg", [0, 70, 200])
def test_a_boxs_axes_are_as_documented(heading_deg):
    rig = rig_at(heading_deg)
    boxes = find(Table(at(BOTTLE, -0.1, 0), at(LYING_BOTTLE, 0.07, 0, 40)), rig).boxes
    for found in boxes:
        assert list(found.size_m) == sorted(found.size_m, reverse=True)
        assert found.cam_from_box[:, 2] @ found.centre_m < 0
        assert np.linalg.det(found.cam_from_box) == pytest.approx(1)
    assert sorted(abs(found.cam_from_box[:, 0] @ rig.world_from_cam[2]).round(1) for found in boxes) == [0, 1]


def test_the_workspace_leaves_glasses_out():
    objects = find(Table(at(TUMBLER, -0.1, 0), at(BOTTLE, 0.1, 0)), settings=ObjectSettings(workspace_m="0,1,-1,1,0,1"))
    assert [round(glass.shape.centre_m[0], 2) for glass in objects.glasses] == [0.1]


def test_a_large_image_gives_the_same_shape_and_labels_of_its_own_size():
    rig = replace(RIG, size_px=(895, 641), focal_px=1040.0)
    table = Table(at(TUMBLER, 0, 0))
    objects = find(table, rig)
    assert_separate(objects, table.labels(rig))
    assert chamfer_m(objects.glasses[0].shape.mesh, table.meshes(rig)["glass_1"]) < 0.0025


def test_any_maps_give_finite_objects():
    rng, sight = np.random.default_rng(0), Table(at(TUMBLER, 0, 0), at(GOBLET, 0.1, 0)).sight(RIG)
    rows, columns = np.indices(sight.mask.shape)
    masks = [rows >= 0, rows == 50, columns == 0, (rows + columns) % 2 == 0, rng.random(rows.shape) < 0.7, sight.mask]
    for mask in masks:
        for disparity_px in (np.float32(rng.uniform(1, 90, rows.shape)), np.full(rows.shape, 40, np.float32)):
            maps = replace(sight, transparency=np.float32(mask), disparity_px=disparity_px)
            objects = objects_in(replace(maps, guessed_disparity_px=disparity_px))
            assert len(objects.glasses) == len(objects.boxes) == objects.labels.max()
            assert all(np.isfinite(glass.shape.mesh.vertices_m).all() for glass in objects.glasses)


def test_warming_up_finds_its_rod():
    assert warm_up() == 1
