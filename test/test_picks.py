"""Clearing rendered tables in a closed loop, from their truth with a network's errors added."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from table import BOTTLE, BOWL, GOBLET, LYING_BOTTLE, TUMBLER, Table, Watch, at, rig_at

from pol_stereo_ros.evaluation.objects import judge_pick
from pol_stereo_ros.grasping.settings import GripperSettings, ViewSettings
from pol_stereo_ros.objects.shapes import pose_from
from pol_stereo_ros.simulation.shapes import box, hollow, lathe

WORKSPACE_M = "-0.22,0.22,-0.15,0.15,-0.02,0.25"
TUBE = lathe(hollow(np.array([(0.009, 0), (0.009, 0.06), (0.009, 0.12)]), 0.001, 0.002))
UPTURNED = TUMBLER.moved(np.diag([1.0, -1, -1]), np.array([0, 0, 0.1]))
ROW = [at(TUMBLER, -0.12, 0), at(GOBLET, 0, 0.05), at(BOTTLE, 0.12, -0.02)]
BODY_FROM_OPTICAL = pose_from(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.zeros(3))


def raised(mesh, height_m):
    return mesh.moved(np.eye(3), np.array([0, 0, height_m]))


def verdict(picks, table):
    """Of the first grasp, with the place of its glass in the table's list."""
    meshes, glass = table.meshes(), picks.glasses[0]
    names = [name for name in meshes if name.startswith("glass")]
    gaps_m = [np.linalg.norm(meshes[name].bounds.mean(0) - glass.shape.centre_m) for name in names]
    return judge_pick(glass.grasps[0], names[np.argmin(gaps_m)], meshes, GripperSettings()), np.argmin(gaps_m)


def clear(glasses, solids=(), watch=None, first=None, most_looks=12):
    """Each grasp's verdict, and the glasses' numbers in the order in which they were taken."""
    watch, rig = watch or Watch(world_workspace_m=WORKSPACE_M), first or rig_at()
    left, verdicts, order = dict(enumerate(glasses)), [], []
    for _ in range(most_looks):
        table = Table(*left.values(), solids=solids)
        picks = watch.look(table, rig)
        if picks.clear:
            assert not left
            return verdicts, order
        if picks.glasses and picks.glasses[0].grasps:
            said, place = verdict(picks, table)
            verdicts.append(said)
            order.append(list(left)[place])
            del left[order[-1]]
        rig = replace(rig, world_from_cam=picks.next_view[:3, :3], left_eye_m=picks.next_view[:3, 3])
    raise AssertionError(f"not clear after {verdicts}: {[glass.no_grasp for glass in picks.glasses]}")


SCENES = {
    "glass behind glass and behind a box": (
        [at(TUMBLER, 0, -0.05), at(BOTTLE, 0.01, 0.07), at(GOBLET, -0.13, 0), at(TUBE, 0.14, 0.06)],
        [at(box((0.08, 0.03, 0.2)), 0.13, -0.04)],
    ),
    "tubes on a block": (
        [raised(at(TUBE, x_m, y_m), 0.03) for x_m, y_m in ((-0.035, 0), (0, 0), (0.035, 0), (0, 0.035))],
        [box((0.12, 0.11, 0.03))],
    ),
    "an upturned glass, a bowl and a clear box": (
        [at(UPTURNED, -0.14, 0), at(BOWL, 0, 0.04), at(box((0.09, 0.05, 0.07)), 0.14, -0.04, 20)],
        [],
    ),
}


@pytest.mark.parametrize("scene", SCENES)
def test_a_table_is_cleared_without_a_strike_and_then_called_clear(scene):
    glasses, solids = SCENES[scene]
    assert clear(glasses, solids)[0] == ["picked"] * len(glasses)


def test_what_lies_on_top_is_taken_first():
    bottles = [at(LYING_BOTTLE, 0, -0.02), raised(at(LYING_BOTTLE, -0.03, 0, 90), 0.0565)]
    assert clear(bottles, first=rig_at(pitch_deg=70)) == (["picked"] * 2, [1, 0])


def test_a_handle_that_an_earlier_view_showed_is_kept_clear_of():
    handle = raised(at(box((0.03, 0.012, 0.06)), 0.045, 0), 0.02)
    mug = type(TUMBLER)(*map(np.concatenate, zip(TUMBLER, handle, strict=True)))
    watch = Watch()
    for heading_deg in (-80, 0, 90):  # at last the handle faces the camera, and is in no outline
        watch(Table(mug), heading_deg)
    assert (
        watch.picks.scene.occupancy.at(np.array([(0.06, 0, z_m) for z_m in np.arange(0.02, 0.08, 0.005)])) < 0
    ).any()
    assert clear([mug])[0] == ["picked"]


def test_under_a_shelf_the_way_out_is_backwards():
    table, watch = Table(at(TUMBLER, 0, 0), solids=[raised(at(box((0.4, 0.2, 0.02)), 0, 0.04), 0.16)]), Watch()
    for heading_deg in (-50, 50):
        (glass,) = watch(table, heading_deg, pitch_deg=12)
    assert glass.grasps[0].retreat[2] < 0.6
    assert verdict(watch.picks, table)[0] == "picked"


def test_a_way_out_must_have_been_seen_unless_the_camera_stays_where_it_is():
    watch, table = Watch(gripper=GripperSettings(retreat_m=0.6)), Table(at(TUMBLER, 0, 0))  # far beyond the grid
    for heading_deg in (-90, 90, 0):
        (glass,) = watch(table, heading_deg)
    assert glass.no_grasp == "unseen space"
    watch.time_s += 20
    assert verdict(watch.look(table, rig_at()), table)[0] == "picked"


def test_the_approach_keeps_to_what_the_arm_can_reach():
    def glass_for(**limits):
        watch = Watch(gripper=GripperSettings(**limits))
        return [watch(Table(at(TUMBLER, 0, 0)), heading_deg, pitch_deg=60)[0] for heading_deg in (0, 50)][-1]

    from_above = glass_for(max_approach_angle_deg=10).grasps
    assert max(grasp.pose[2, 2] for grasp in from_above) < -np.cos(np.radians(11))
    assert glass_for(approach_axis="0,0,1", max_approach_angle_deg=0).no_grasp in ("out of reach", "no room")


def test_declared_boxes_free_and_block_space():
    table, narrow = Table(at(TUMBLER, 0, 0)), {"size_px": (96, 160)}
    assert Watch()(table, **narrow)[0].no_grasp == "unseen space"
    assert Watch(free_boxes_m="-0.3,0.3,-0.3,0.3,0,0.4")(table, **narrow)[0].grasps
    walls_m = "-0.1,-0.04,-0.1,0.1,0,0.3; 0.04,0.1,-0.1,0.1,0,0.3"
    walled = Table(at(TUMBLER, 0, 0), solids=[at(box((0.06, 0.2, 0.3)), x_m, 0) for x_m in (-0.07, 0.07)])
    watch = Watch(fixture_boxes_m=walls_m, free_boxes_m="-0.3,0.3,-0.3,0.3,0,0.4")
    assert verdict(Watch().look(table, rig_at()), walled)[0] == "collides"
    watch(table, 60)
    assert verdict(watch.look(table, rig_at()), walled)[0] == "picked"


def test_a_table_that_cannot_be_seen_is_not_clear():
    def glare(sight):
        return sight.without(np.indices(sight.mask.shape)[0] < 0.8 * len(sight.mask))

    assert Watch().look(Table(), rig_at()).clear
    assert not Watch().look(Table(), rig_at(), glare).clear
    assert not Watch(world_workspace_m="-0.1,0.1,-0.1,0.1,0.1,0.3").look(Table(), rig_at()).clear


def test_the_next_view_keeps_to_its_bounds():
    views = ViewSettings(max_view_azimuth_deg=30, min_view_elevation_deg=50, view_box_m="0,1,-1,1,0,0.6")
    pose = Watch(views=views).look(Table(*ROW), rig_at()).next_view
    assert 0 <= pose[0, 3] <= 1
    assert pose[2, 3] <= 0.6
    assert -pose[2, 2] > np.sin(np.radians(49))
    assert abs(np.degrees(np.arctan2(pose[0, 2], pose[1, 2]))) < 31


@pytest.mark.parametrize("error_deg", [(0, 2, 0), (1.5, 0, 0), (-1, -1, 1)])
def test_a_hand_eye_error_is_found_and_corrected_before_the_next_grasp(error_deg):
    error = pose_from(Rotation.from_rotvec(error_deg, degrees=True).as_matrix(), np.zeros(3))
    watch, table = Watch(told=lambda pose: pose @ error), Table(*ROW)
    picks = watch.look(table, rig_at())
    assert "unchecked" in picks.warnings[0]
    for _ in range(3):
        view = picks.next_view
        picks = watch.look(table, replace(rig_at(), world_from_cam=view[:3, :3], left_eye_m=view[:3, 3]))
        assert not picks.glasses[0].grasps or verdict(picks, table)[0] == "picked"
    assert picks.glasses[0].grasps
    assert sorted(glass.id for glass in picks.glasses) == [1, 2, 3]
    assert "hand-eye" in picks.warnings[0]
    assert (error @ picks.scene.hand_eye.correction)[:3] @ [0, 0, 0.6, 1] == pytest.approx([0, 0, 0.6], abs=0.003)


def test_exact_poses_are_checked_and_left_alone():
    watch = Watch()
    for heading_deg in (0, 50, -50):
        watch(Table(*ROW), heading_deg, pitch_deg=40 + heading_deg / 2)
    assert watch.picks.scene.hand_eye.checked
    assert (watch.picks.scene.hand_eye.correction == np.eye(4)).all()
    assert watch.picks.warnings == []


@pytest.mark.parametrize(
    ("told", "named"),
    [
        (lambda pose: pose @ np.linalg.inv(BODY_FROM_OPTICAL), "body frame's axes"),
        (lambda pose: pose_from(pose[:3, :3], 1000 * pose[:3, 3]), "millimetres"),
    ],
)
def test_poses_of_another_convention_are_named_and_give_no_grasps(told, named):
    watch = Watch(told=told)
    for heading_deg in (0, 40, 80):
        glasses = watch(Table(*ROW), heading_deg)
        assert {(glass.grasps, glass.no_grasp) for glass in glasses} == {((), "doubtful poses")}
        assert named in watch.picks.warnings[0]
        assert not watch.picks.clear
