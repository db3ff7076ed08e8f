"""Glasses over time, from rendered tables' truth with a network's errors added."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from table import BOTTLE, GOBLET, TUMBLER, Table, Watch, at, rig_at

from pol_stereo_ros.evaluation.objects import judge_pick
from pol_stereo_ros.grasping.settings import GripperSettings
from pol_stereo_ros.objects.finding import GlassObjects
from pol_stereo_ros.objects.scene import SceneFusion
from pol_stereo_ros.objects.settings import ObjectSettings
from pol_stereo_ros.simulation.shapes import box
from pol_stereo_ros.stereo.depth_filters import flying_pixels

PLACES_M = [(-0.12, 0.0), (0.0, 0.05), (0.12, -0.02)]
GLASSES = [at(mesh, *place_m) for mesh, place_m in zip((TUMBLER, GOBLET, BOTTLE), PLACES_M, strict=True)]


def ids(glasses):
    return [glass.id for glass in glasses]


def test_ids_and_places_hold_all_round_the_table():
    watch, table = Watch(), Table(*GLASSES)
    first = watch(table)
    for heading_deg in range(40, 360, 40):
        glasses = watch(table, heading_deg)
        assert ids(glasses) == ids(first)
    assert np.array([glass.shape.pose[:2, 3] for glass in glasses]) == pytest.approx(np.array(PLACES_M), abs=0.0015)


def test_a_hidden_glass_is_remembered_without_grasps_until_its_time_is_up():
    watch = Watch(object_memory_s=5)
    open_table, screened = Table(*GLASSES), Table(*GLASSES, solids=[at(box((0.11, 0.01, 0.2)), -0.1, -0.1)])
    first = watch(open_table)
    hidden = watch(screened)
    assert ids(hidden) == ids(first)
    assert (hidden[0].label, hidden[0].grasps) == (0, ())
    assert hidden[0].no_grasp == "out of view"
    assert ids(watch(open_table)) == ids(first)
    watch.time_s += 5
    assert ids(watch(screened)) == ids(first)[1:]


def test_a_glass_that_is_taken_goes_at_once_and_a_later_one_has_a_new_id():
    watch = Watch()
    first = watch(Table(*GLASSES))
    for _ in range(4):
        assert ids(watch(Table(*GLASSES[1:]))) == ids(first)[1:]
    assert ids(watch(Table(*GLASSES))) == [4, *ids(first)[1:]]


def test_a_glass_that_is_nudged_keeps_its_id_and_is_where_it_is_now():
    watch = Watch()
    for _ in range(6):
        (before,) = watch(Table(at(TUMBLER, 0, 0)))
    for place_m in ((0.008, 0), (0.008, 0.02), (0.03, 0.02)):
        (glass,) = watch(Table(at(TUMBLER, *place_m)))
        assert glass.id == before.id
        assert glass.shape.pose[:2, 3] == pytest.approx(place_m, abs=0.003)


def test_a_still_glass_does_not_follow_a_trembling_table():
    tracker, sight, centres_m = SceneFusion(), Table(at(TUMBLER, 0, 0)).sight(rig_at()), []
    for number in range(16):
        disparity_px = sight.disparity_px + ~sight.mask * np.float32(0.4 * (-1) ** number)
        objects = GlassObjects(replace(sight, disparity_px=disparity_px), ObjectSettings())
        centres_m.append(tracker.update(objects, number).glasses[0].shape.centre_m)
    assert np.ptp(centres_m[8:], axis=0).max() < 0.0005


def test_the_workspace_is_in_the_fixed_frame():
    watch, table = Watch(world_workspace_m="0.06,1,-1,1,0,1"), Table(*GLASSES)
    for heading_deg in (0, 180):
        (glass,) = watch(table, heading_deg)
        assert glass.shape.pose[:2, 3] == pytest.approx(PLACES_M[2], abs=0.003)


def test_a_still_glass_does_not_creep_under_noise():
    watch, table = Watch(), Table(at(TUMBLER, 0, 0))
    centres_m = [watch(table)[0].shape.centre_m for _ in range(12)]
    assert np.ptp(centres_m[4:], axis=0).max() < 0.0002


def test_only_another_viewpoint_makes_a_glasss_distance_surer():
    watch, table = Watch(), Table(at(TUMBLER, 0, 0))
    first, again, from_aside = (watch(table, heading_deg)[0].covariance_m2[1, 1] ** 0.5 for heading_deg in (0, 0, 90))
    assert again == pytest.approx(first, rel=0.05)
    assert 0.0005 < from_aside < 0.6 * first


CLOSE_UP = {"size_px": (96, 160)}  # no gripper fits in this view


def test_space_seen_from_another_place_is_free_until_its_time_is_up():
    watch, table = Watch(free_space_memory_s=5), Table(at(TUMBLER, 0, 0))
    watch(table, -60)
    watch(table, 40)
    (glass,) = watch(table, **CLOSE_UP)
    assert judge_pick(glass.grasps[0], "glass_1", table.meshes(), GripperSettings()) == "picked"
    watch.time_s += 5
    assert watch(table, **CLOSE_UP)[0].grasps == ()


INTRUDERS = {
    "a rod": lambda x, y, z: at(box((0.012, 0.012, 0.25)), x, y),
    "a thin rod": lambda x, y, z: at(box((0.008, 0.008, 0.25)), x, y),
    "a level bar": lambda x, y, z: box((0.008, 0.3, 0.008)).moved(np.eye(3), np.array([x, y, z])),
    "a plate seen edge-on": lambda x, y, z: at(box((0.004, 0.1, 0.15)), x, y, 15),
}


@pytest.mark.parametrize("intruder", INTRUDERS)
@pytest.mark.parametrize("side", [-1, 1])
def test_what_the_present_pair_shows_outvotes_an_earlier_view(intruder, side):
    watch, glass = Watch(), at(TUMBLER, 0, 0)
    (grasp, *_) = watch(Table(glass))[0].grasps
    finger_m = grasp.pose[:3, 3] + side * (grasp.opening_m / 2 + 0.005) * grasp.pose[:3, 1]
    table = Table(glass, solids=[INTRUDERS[intruder](*finger_m)])
    assert judge_pick(grasp, "glass_1", table.meshes(), GripperSettings()) == "collides"
    grasps = watch(table, 15)[0].grasps
    assert {judge_pick(x, "glass_1", table.meshes(), GripperSettings()) for x in grasps} <= {"picked"}


def test_a_rod_that_arrives_behind_a_glass_is_taken_to_reach_the_table():
    watch, foot_m = Watch(), np.array([[0, 0.05, 0.04]])
    watch(Table(at(TUMBLER, 0, 0)), 90)
    assert watch.picks.scene.occupancy.at(foot_m) > 0
    watch(Table(at(TUMBLER, 0, 0), solids=[at(box((0.01, 0.01, 0.25)), 0, 0.05)]))
    assert watch.picks.scene.occupancy.at(foot_m) < 0


def test_memory_fails_behind_a_thing_that_has_arrived():
    watch, behind_m = Watch(), np.array([[0.1, 0.06, 0.03]])
    watch(Table(at(TUMBLER, 0, 0)))
    assert watch.picks.scene.occupancy.at(behind_m) > 0
    watch(Table(at(TUMBLER, 0, 0), solids=[at(box((0.08, 0.01, 0.15)), 0.1, 0)]))
    assert watch.picks.scene.occupancy.at(behind_m) == 0


@pytest.mark.parametrize("heights", [(1.4, 0.8), (0.8, 1.4), (1.0, 0.7), (1.0, 1.3)])
@pytest.mark.parametrize("heading_deg", [0, 30])
def test_an_exchanged_glass_is_a_new_one(heights, heading_deg):
    watch = Watch()
    before, after = (Table(at(TUMBLER._replace(corners=TUMBLER.corners * [1, 1, x]), 0, 0)) for x in heights)
    for earlier_deg in (-30, 0):
        (first,) = watch(before, earlier_deg)
    (second,) = watch(after, heading_deg)
    assert second.id != first.id
    assert second.shape.size_m[2] == pytest.approx(0.1 * heights[1], abs=0.006)


def test_a_glass_that_one_mask_misses_keeps_its_id_and_its_grasps():
    def without_mask(sight):
        flying = flying_pixels(torch.from_numpy(sight.disparity_px)).numpy()
        disparity_px = np.where(flying, np.float32("nan"), sight.disparity_px)
        return replace(sight, transparency=0 * sight.transparency, disparity_px=disparity_px)

    watch, table = Watch(), Table(at(TUMBLER, 0, 0))
    watch(table, -90)
    (first,) = watch(table)
    (missed,) = watch.look(table, rig_at(40), without_mask).glasses
    assert missed.id == first.id
    assert judge_pick(missed.grasps[0], "glass_1", table.meshes(), GripperSettings()) == "picked"


def test_an_opaque_thing_that_one_mask_takes_for_glass_gets_no_grasp_and_then_goes():
    watch, can = Watch(), at(TUMBLER, 0.1, 0)
    opaque = Table(GLASSES[0], solids=[can])
    for heading_deg in (-60, 40):
        watch(opaque, heading_deg)
    glass, mistaken = watch(Table(GLASSES[0], can))
    assert glass.grasps
    assert mistaken.no_grasp == "uncertain shape"
    assert [len(watch(opaque, heading_deg)) for heading_deg in (20, -20)] == [2, 1]


def test_a_blank_bench_without_depth_gets_its_plane_from_the_glasses_feet():
    def blank(sight):
        disparity_px = np.where(sight.mask, sight.disparity_px, np.float32("nan"))
        return replace(sight, disparity_px=disparity_px, bench=~sight.mask, planes=())

    watch, table = Watch(), Table(*GLASSES)
    for heading_deg in (0, 60, -50):
        picks = watch.look(table, rig_at(heading_deg, pitch_deg=50), blank)
    assert picks.scene.support.offset_m == pytest.approx(0, abs=0.005)
    assert all(glass.grasps for glass in picks.glasses)


def test_a_flat_dish_that_the_mask_misses_stays_until_the_bench_shows_there():
    dish = TUMBLER._replace(corners=TUMBLER.corners * [1.4, 1.4, 0.15])

    def missed(sight):
        return replace(sight, transparency=0 * sight.transparency, bench=~sight.mask)

    watch = Watch()
    watch(Table(at(dish, 0, 0)))
    assert len(watch.look(Table(at(dish, 0, 0)), rig_at(40), missed).glasses) == 1
    assert watch.look(Table(), rig_at(40), missed).glasses == []


def test_memory_does_not_grow_with_the_views():
    watch, table = Watch(), Table(*GLASSES)
    sizes = []
    for heading_deg in range(0, 720, 24):
        watch(table, heading_deg, size_px=(224, 160), distance_m=0.9)
        sizes.append(len(pickle.dumps(watch.fusion)))
    assert sizes[-1] < 1.02 * sizes[len(sizes) // 2]
