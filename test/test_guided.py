"""What the prior and the weights that take it add: other cameras, one camera, obstacles; and the old weights."""

import shutil

import cv2
import numpy as np
import pytest
from support import iou

from pol_stereo_ros import InputError, StereoPipeline, StereoSettings
from pol_stereo_ros.base import hub
from pol_stereo_ros.base.assets import bundled_weights
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.io.files import read_image, write_image


def ordinary(frame, sensor, right):
    """The mosaic as an ordinary camera sees the scene: bare, or behind a level or an upright filter."""
    if sensor == "plain":
        return cv2.resize(frame, (512, 384), interpolation=cv2.INTER_AREA)
    start = 0 if right else 1
    shift = np.float32([[1, 0, (start - 0.5) / 2], [0, 1, (start - 0.5) / 2]])
    return cv2.warpAffine(frame[start::2, start::2].copy(), shift, (512, 384), borderMode=cv2.BORDER_REPLICATE)


def glass_error_mm(result, scene):
    return np.median(np.nan_to_num(1000 * np.abs(result.depth_m - scene.depth_m), nan=np.inf)[scene.glass])


@pytest.mark.parametrize(("sensor", "least_iou", "most_mm"), [("plain", 0.78, 10), ("crossed", 0.84, 15)])
def test_ordinary_cameras_see_glass(workplace, sensor, least_iou, most_mm):
    frames = [ordinary(frame, sensor, right) for right, frame in enumerate(workplace.frames)]
    cameras = tuple(camera.fitted((512, 384), "camera", (0.5,)) for camera in workplace.cameras)
    result = StereoPipeline(StereoSettings(backend="torch", sensor=sensor))(*frames, cameras)
    assert iou(result.mask, workplace.glass) > least_iou
    assert glass_error_mm(result, workplace) < most_mm


def test_the_demos_workplace(pipeline, workplace):
    result = pipeline(*workplace.frames, workplace.cameras)
    workplace.assert_depth(result.depth_m)
    workplace.assert_mask(result.mask)


def test_the_nearest_disparity_bounds_the_truth_closely(pipeline, workplace):
    result = pipeline(*workplace.frames, workplace.cameras)
    spare_px = result.nearest_disparity_px - result.rig.disparity_px(workplace.depth_m)
    assert np.mean(spare_px < 0) < 0.04
    assert np.median(spare_px) < 2


def test_one_frame_gives_a_mask(workplace, tmp_path):
    main(["segment", str(workplace.folder / "left.png"), "--out", str(tmp_path / "mosaic")])
    workplace.assert_mask(read_image(tmp_path / "mosaic/transparency.png") == 255)
    write_image(tmp_path / "photo.png", ordinary(workplace.frames[0], "plain", False))
    main(["segment", str(tmp_path / "photo.png"), "--sensor", "plain", "--out", str(tmp_path / "plain")])
    assert iou(read_image(tmp_path / "plain/transparency.png") == 255, workplace.glass) > 0.8


ROWS, COLUMNS = np.indices((768, 1024))


@pytest.mark.parametrize(
    ("cover", "depth_m"),
    [(COLUMNS % 56 < 10, 0.32), (abs(ROWS - 330) < 14, 0.28), ((abs(COLUMNS - 300) < 45) & (ROWS > 400), 0.11)],
    ids=["fence", "rail", "finger"],
)
def test_no_depth_lies_behind_an_obstacle(pipeline, sample, cover, depth_m):
    paint = 40 + 60 * cv2.GaussianBlur(np.random.default_rng(0).normal(size=cover.shape), (0, 0), 4)
    frames = []
    for right, frame in enumerate(sample.frames):
        shift = np.float32([[1, 0, right * sample.cameras[1].projection[0, 3] / depth_m], [0, 1, 0]])
        layer = cv2.warpAffine(
            np.float32(np.dstack([cover, paint])), shift, (1024, 768), borderMode=cv2.BORDER_REPLICATE
        )
        alpha, light = cv2.GaussianBlur(layer, (0, 0), 1).transpose(2, 0, 1)
        frames.append(np.uint8(frame * (1 - alpha) + alpha * light))
    found_m = pipeline(*frames, sample.cameras).depth_m
    covered = cover[::2, ::2] & cover[1::2, 1::2]
    assert np.mean(found_m[covered] > depth_m + 0.03) <= 0.03
    assert np.isfinite(found_m[~covered]).mean() > 0.3


def test_weights_of_release_0_2_0_give_what_they_gave(sample, tmp_path):
    weights = shutil.copy(bundled_weights(guided=False), tmp_path / "mine.safetensors")
    result = StereoPipeline(StereoSettings(backend="torch", weights=str(weights)))(*sample.frames, sample.cameras)
    assert [result.mask.sum(), np.isfinite(result.depth_m).sum()] == pytest.approx([13927, 177529], abs=20)
    means = np.nanmean(result.depth_m[sample.glass]), np.nanmean(result.depth_m), result.confidence.mean()
    assert means == pytest.approx([0.69931, 0.86466, 0.89256], abs=1e-4)


def test_a_robot_without_a_network_is_told_how_to_bring_the_prior(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"cannot download the prior.*set prior_folder"):
        StereoPipeline(StereoSettings(backend="torch"))


def test_another_file_in_the_priors_folder_is_refused(tmp_path):
    shutil.copy(bundled_weights(), tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="is damaged, or is not facebook/dinov2-small"):
        StereoPipeline(StereoSettings(backend="torch", prior_folder=str(tmp_path)))
