"""Glasses over time, from rendered tables' truth with a network's errors added."""

from dataclasses import replace

import numpy as np
import pytest
from table import BOTTLE, GOBLET, TUMBLER, Table, at, pose_of, rig_at

from pol_stereo_ros.evaluation.objects import judge_grasp
from pol_stereo_ros.objects.finding import GlassObjects
from pol_stereo_ros.objects.settings import ObjectSettings, TrackingSettings
from pol_stereo_ros.objects.tracking import Tracker
from pol_stereo_ros.simulation.shapes import box

PLACES_M = [(-0.12, 0.0), (0.0, 0.05), (0.12, -0.02)]
GLASSES = [at(mesh, *place_m) for mesh, place_m in zip((TUMBLER, GOBLET, BOTTLE), PLACES_M, strict=True)]


class Watch:
    """One frame a second."""

    def __init__(self, **settings):
        self._tracker, self._settings, self.time_s = Tracker(), TrackingSettings(**settings), 0

    def __call__(self, table, heading_deg=0, **placing):
        """The glasses from left to right, in the world."""
        self.time_s += 1
        rig = rig_at(heading_deg, **placing)
        objects = GlassObjects(table.sight(rig, seed=self.time_s), ObjectSettings())
        scene = self._tracker.update(objects, self.time_s, pose_of(rig), self._settings)
        return sorted(scene.glasses, key=lambda glass: glass.shape.centre_m[0])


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
    tracker, sight, centres_m = Tracker(), Table(at(TUMBLER, 0, 0)).sight(rig_at()), []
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
    first, again, from_aside = (watch(table, heading_deg)[0].doubt_m for heading_deg in (0, 0, 90))
    assert again == pytest.approx(first, rel=0.02)
    assert 0.002 < from_aside < 0.8 * first


CLOSE_UP = {"size_px": (96, 160)}  # no gripper fits in this view


def test_space_seen_from_another_place_is_free_until_its_time_is_up():
    watch, table = Watch(free_space_memory_s=5), Table(at(TUMBLER, 0, 0))
    watch(table, 40)
    (glass,) = watch(table, **CLOSE_UP)
    assert judge_grasp(glass.grasps[0], "glass_1", table.meshes(), ObjectSettings()) == "holds"
    watch.time_s += 5
    assert watch(table, **CLOSE_UP)[0].grasps == ()


def test_earlier_views_are_forgotten_when_something_new_stands_in_their_free_space():
    watch = Watch()
    watch(Table(at(TUMBLER, 0, 0)), 40)
    (glass,) = watch(Table(at(TUMBLER, 0, 0), solids=[at(box((0.2, 0.03, 0.05)), 0, -0.12)]), **CLOSE_UP)
    assert glass.grasps == ()


def test_a_camera_that_stands_still_trusts_its_latest_view_alone():
    watch, table = Watch(), Table(at(TUMBLER, 0, 0))
    assert watch(table)[0].grasps
    assert watch(table, **CLOSE_UP)[0].grasps == ()
