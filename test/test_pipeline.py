from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support import cameras, quantized, texture, wall

from pol_stereo_ros import InputError
from pol_stereo_ros.diagnostics.findings import Level, describe
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.simulation.knocks import knocked


def test_the_bundled_glass_is_masked_and_stands_in_front(pipeline, sample):
    result = pipeline(*sample.frames, sample.cameras)
    sample.assert_mask(result.mask)
    sample.assert_depth(result.depth_m)


@pytest.mark.parametrize(("match_px", "cx_offset_px"), [(60, 0), (41, 20), (-30, 90)])
def test_a_wall_before_parallel_and_verged_rigs(pipeline, match_px, cx_offset_px):
    result = pipeline(*wall(match_px), cameras(cx_offset_px=cx_offset_px))
    assert np.nanmedian(result.depth_m) == pytest.approx(36 / (match_px + cx_offset_px), rel=0.005)
    assert np.isfinite(result.depth_m).mean() > 0.8
    assert result.mask.mean() < 0.02


def test_a_knocked_rig_gives_its_depth_and_the_next_call_starts_afresh(pipeline, sample):
    right = knocked(sample.frames[1], sample.cameras[1], (0.5, 0.5, -0.5))
    result = pipeline(sample.frames[0], right, sample.cameras)
    assert np.nanmedian(result.depth_m - sample.depth_m) == pytest.approx(0, abs=0.005)
    assert "the rig has moved" in describe(result.findings, Level.WARNING)
    with pytest.raises(InputError, match="swapped"):
        pipeline(*sample.frames[::-1], sample.cameras)
    assert pipeline.rectification.corrected_cameras is None


def test_a_camera_that_is_upside_down_gives_an_error_and_no_depth(pipeline, sample):
    result = pipeline(sample.frames[0], knocked(sample.frames[1], sample.cameras[1], (0, 0, 180)), sample.cameras)
    assert "of the pixels have a depth" in describe(result.findings, Level.ERROR)
    assert np.isfinite(result.depth_m).mean() < 0.005


def test_the_rectified_pair_is_handed_out_even_if_it_is_refused(pipeline, sample):
    pairs = []
    result = pipeline(*sample.frames, sample.cameras, on_pair=pairs.append)
    with pytest.raises(InputError, match="swapped"):
        pipeline(*sample.frames[::-1], sample.cameras, on_pair=pairs.append)
    assert torch.equal(pairs[0].left.stokes, result.pair.left.stokes)
    assert torch.allclose(pairs[1].left.stokes, result.pair.right.stokes)


def test_pixels_outside_the_right_image_have_no_depth(pipeline):
    result = pipeline(*wall(100), cameras())
    assert (result.occlusion[:, :46] > 0.5).mean() > 0.98
    assert np.isnan(result.depth_m[:, :46]).all()


def test_no_points_float_at_a_depth_step(pipeline):
    (left, right), board = wall(46), quantized(0.5 * texture((120, 160), seed=5), 8)
    left[70:190, 250:410], right[70:190, 158:318] = board, board
    depth_m = pipeline(left, right, cameras()).depth_m
    assert np.nanmedian(depth_m[40:90, 130:200]) == pytest.approx(36 / 92, rel=0.01)
    assert not ((depth_m > 0.45) & (depth_m < 0.68)).any()


def test_a_thin_stem_keeps_its_depth(pipeline):
    (left, right), bowl = wall(46), quantized(0.4 * texture((256, 100), seed=5), 8)
    shape = np.zeros((256, 100), bool)
    shape[30:110], shape[110:210, 43:57], shape[210:226, 10:90] = True, True, True
    left[:, 250:350][shape], right[:, 190:290][shape] = bowl[shape], bowl[shape]
    stem_m = pipeline(left, right, cameras()).depth_m[55:105, 147:153]
    assert (np.abs(stem_m - 0.6) < 0.03).any(1).mean() > 0.9


def test_the_thin_parts_of_glasses_stay(pipeline, workplace):
    glass = workplace.glass.astype(np.uint8)
    thin = glass > cv2.morphologyEx(glass, cv2.MORPH_OPEN, np.ones((1, 11)))
    stems = cv2.morphologyEx(thin.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 3))) > 0
    errors_m = np.abs(pipeline(*workplace.frames, workplace.cameras).depth_m - workplace.depth_m)[stems]
    assert len(errors_m) > 200
    assert np.mean(errors_m < 0.03) > 0.5


def test_bit_depth_and_alignment_do_not_change_depth(pipeline, sample):
    reference = pipeline(*sample.frames, sample.cameras)
    for shift in (4, 8):
        result = pipeline(*(frame.astype(np.uint16) << shift for frame in sample.frames), sample.cameras)
        assert np.percentile(np.abs(result.guessed_disparity_px - reference.guessed_disparity_px), 99) < 0.01
        assert np.mean(np.isnan(result.depth_m) != np.isnan(reference.depth_m)) < 0.001


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (255, 0), (120, 0), (2, 1), (10, 2), (120, 2)])
@pytest.mark.parametrize("both", [True, False])
def test_a_blind_camera_invents_no_depth(pipeline, level, noise, both):
    blind = np.random.default_rng(0).normal(level, noise, (2, 256, 512)).round().clip(0, 255).astype(np.uint8)
    result = pipeline(blind[0] if both else wall(40)[0], blind[1], cameras())
    assert np.isnan(result.depth_m).all()
    assert np.isfinite(result.view.dolp).all()
    assert result.broken_share == 0
    assert "0.0% of the pixels have a depth" in describe(result.findings, Level.ERROR)
    assert not (both and result.mask.any())


def test_random_dots_are_not_taken_for_a_lens_cap(pipeline):
    dots = np.random.default_rng(0).integers(40, 200, (128, 300), np.uint8).repeat(2, 0).repeat(2, 1)
    pair = pipeline.rectification.unchecked(dots[:, :512], dots[:, 40:552], cameras())
    depth_m = pipeline.matching(pair, pipeline.settings).depth_m
    assert np.nanmedian(depth_m) == pytest.approx(0.9, rel=0.005)


def test_nan_from_the_network_is_unknown_depth(pipeline, monkeypatch):
    run = pipeline.matching.executor._graph.forward
    monkeypatch.setattr(
        pipeline.matching.executor._graph,
        "forward",
        lambda *x: [planes.index_fill(2, torch.arange(32, device=x[0].device), torch.nan) for planes in run(*x)],
    )
    result = pipeline(*wall(40), cameras())
    assert result.broken_share == 0.25
    assert np.isnan(result.depth_m[:32]).all()
    assert (result.confidence[:32] == 0).all()
    assert np.nanmedian(result.depth_m[32:]) == pytest.approx(0.9, rel=0.005)


def test_depths_outside_the_range_are_unknown():
    pipeline = StereoPipeline(StereoSettings(backend="torch", max_depth_m=0.6))
    assert np.isnan(pipeline(*wall(40), cameras()).depth_m).all()


def test_without_polarization_it_is_plain_stereo():
    result = StereoPipeline(StereoSettings(backend="torch", sensor="plain"))(*wall(40), cameras())
    assert np.nanmedian(result.depth_m) == pytest.approx(0.9, rel=0.005)
    assert not result.mask.any()


def test_settings_change_wholly_or_not_at_all(sample):
    pipeline = StereoPipeline(StereoSettings(backend="torch", working_size="256x192"))
    before = pipeline.rectification.unchecked(*sample.frames, sample.cameras).left.stokes
    mirrored = replace(pipeline.settings, clockwise=True)
    with pytest.raises(InputError, match="does not exist"):
        pipeline.configure(replace(mirrored, weights="missing.safetensors"))
    assert torch.equal(pipeline.rectification.unchecked(*sample.frames, sample.cameras).left.stokes, before)
    pipeline.configure(mirrored)
    assert torch.allclose(pipeline.rectification.unchecked(*sample.frames, sample.cameras).left.stokes[2], -before[2])


def test_a_working_size_above_the_matching_size_refines_the_result(workplace):
    settings = StereoSettings(backend="torch", matching_size="320x240", check_rig=False)
    pipeline = StereoPipeline(settings)
    fine = pipeline(*workplace.frames, workplace.cameras)
    pipeline.configure(replace(settings, working_size="320x240"))
    coarse = pipeline(*workplace.frames, workplace.cameras)
    coarse_m = cv2.resize(coarse.depth_m, (512, 384))
    errors_m = [np.nanmedian(np.abs(x - workplace.depth_m)[~workplace.glass]) for x in (fine.depth_m, coarse_m)]
    assert errors_m[0] < 0.95 * errors_m[1]
    assert fine.centre_offset_px.shape == (2, 384, 512)
    assert np.abs(fine.centre_offset_px[:, fine.mask]).mean() == pytest.approx(
        1.6 * np.abs(coarse.centre_offset_px[:, coarse.mask]).mean(), rel=0.1
    )
    assert fine.planes[0].plane.offset_m == pytest.approx(coarse.planes[0].plane.offset_m, rel=0.02)
