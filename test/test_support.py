"""The support, from the real network's planes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from table import GOBLET, TUMBLER, Table, at, rig_at

from pol_stereo_ros import StereoPipeline, StereoSettings
from pol_stereo_ros.io.calibration import read_calibration
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.simulation.shapes import box, turn


def test_an_upside_down_rig_takes_the_table_and_not_the_wall(pipeline):
    upright = rig_at(pitch_deg=20, size_px=(320, 256))
    rig = replace(upright, world_from_cam=upright.world_from_cam @ turn(0, 0, np.pi))
    table = Table(at(TUMBLER, -0.05, 0), at(GOBLET, 0.05, 0.03), solids=[at(box((3, 0.02, 2)), 0, 0.2)])
    frames, cameras = table.photographs(rig)
    result = pipeline(*frames, cameras)
    support = result.objects.support
    assert support.normal @ rig.world_from_cam[2] > np.cos(np.radians(1))
    assert abs(support.height_m(-rig.left_eye_m @ rig.world_from_cam)) < 0.003  # between the glasses
    filled_m = result.points_m[result.filled]
    assert np.percentile(np.min([np.abs(plane.height_m(filled_m)) for _, plane in result.planes], 0), 95) < 0.001


@pytest.mark.parametrize("view", ["low/view_0006", "middle/view_0002"])
def test_a_real_blank_table_is_level(data, view):
    folder = data / "arm" / view
    cameras = read_calibration(folder / "left.yaml", folder / "right.yaml")
    pipeline = StereoPipeline(StereoSettings(backend="torch", sensor="plain", check_rig=False))
    result = pipeline(read_image(folder / "left.png"), read_image(folder / "right.png"), cameras)
    up = np.array(json.loads((folder / "view.json").read_text())["world_from_cam"])[2, :3]
    assert result.objects.support.normal @ up > np.cos(np.radians(3))
