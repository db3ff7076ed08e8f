"""A mosaic in which no polarization shows is sound, and gives what ordinary cameras would."""

import cv2
import numpy as np
import pytest
from support import iou, mosaic, quantized, texture

from pol_stereo_ros.diagnostics.findings import Level
from pol_stereo_ros.diagnostics.mosaic import check_mosaic
from pol_stereo_ros.polarization.sensor import SensorSettings


def exposed(light, noise, seed=0):
    return np.uint8((light + np.random.default_rng(seed).normal(0, noise, light.shape)).round().clip(0, 255))


def unpolarized(frame):
    taps = np.array([0.25, 0.5, 0.25])
    return cv2.sepFilter2D(np.float32(frame), -1, taps, taps)


@pytest.mark.parametrize(("share", "noise"), [(1, 1), (1, 0.5), (1 / 4, 0.5), (1 / 10, 0), (1 / 20, 0), (1 / 20, 0.4)])
@pytest.mark.parametrize("scene", [np.float32, unpolarized])
def test_a_dark_or_unpolarized_scene_is_no_fault(workplace, scene, share, noise):
    frame = exposed(share * scene(workplace.frames[0]), noise)
    assert check_mosaic(frame, SensorSettings()).level in (Level.OK, Level.UNKNOWN)


def test_glass_is_found_where_no_polarization_shows(pipeline, workplace):
    frames = [exposed(unpolarized(frame), 1, seed) for seed, frame in enumerate(workplace.frames)]
    assert iou(pipeline(*frames, workplace.cameras).mask, workplace.glass) > 0.8


@pytest.mark.parametrize("period_px", [17, 23.5, 31])
def test_a_grid_seen_from_straight_above_is_not_taken_for_a_resizing(period_px):
    rows, columns = np.indices((768, 1024))
    lines = (rows % period_px < 2) | (columns % period_px < 2)
    shares = mosaic(lines.shape, texture(lines.shape) * np.where(lines, 0.2, 0.9), dolp=0.03)
    frame = np.random.default_rng(0).poisson(shares * 10_000) / 10_000
    assert check_mosaic(quantized(frame, 8), SensorSettings()).level is not Level.ERROR
