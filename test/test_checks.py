"""The rig's checks and its self-rectification, which need no network."""

import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support import cameras, quantized, texture, wall

from pol_stereo_ros.calibration import monitor, sharpening
from pol_stereo_ros.calibration.rotation import rotation, turned
from pol_stereo_ros.diagnostics.findings import Level, RigError, WithheldPairError
from pol_stereo_ros.diagnostics.mosaic import check_mosaic
from pol_stereo_ros.io.calibration import read_calibration
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.simulation.knocks import knocked
from pol_stereo_ros.stereo.frontend import Frontend
from pol_stereo_ros.stereo.watched_rig import WatchedRig

MONO = SensorSettings()


def watch(pair, sensor="mono"):
    return WatchedRig(
        Frontend(tuple(pair), pair[0].size_px, SensorSettings(sensor=sensor), (640, 512), torch.device("cpu"))
    )


def noisy(frame, seed, sigma=1.0):
    return (frame + np.random.default_rng(seed).normal(0, sigma, frame.shape)).round().clip(0, 255).astype(np.uint8)


def after(sample, turn_deg):
    return [sample.frames[0], knocked(sample.frames[1], sample.cameras[1], turn_deg)]


def levels(watched):
    return {finding.name: finding.level for finding in watched.monitor.findings}


def test_a_sound_rig_is_left_alone(sample):
    watched = watch(sample.cameras)
    watched.checked(sample.frames)
    assert not watched.monitor.turn_deg.any()
    assert set(levels(watched).values()) == {Level.OK}


@pytest.mark.parametrize("turn_deg", [(0.3, 0, 0), (0, -0.4, 0), (0, 0, 0.6), (-1.2, 0.7, 0.5)])
def test_one_pair_shows_a_knock_and_only_its_axes_are_corrected(sample, turn_deg):
    watched = watch(sample.cameras)
    clean = watched.rectified(sample.frames, np.zeros(3))
    pair = watched.checked(after(sample, turn_deg))
    assert (np.abs(watched.monitor.turn_deg + turn_deg) < [0.01, 0.05, 0.02]).all()
    assert np.array_equal(watched.monitor.turn_deg != 0, np.array(turn_deg) != 0)
    assert levels(watched)["alignment"] is Level.WARNING
    assert pair.rig == clean.rig
    assert torch.equal(pair.left.stokes, clean.left.stokes)
    unmended = watched.rectified(after(sample, turn_deg), np.zeros(3))
    left_over, before = (
        cv2.blur((x.right.stokes[0] - clean.right.stokes[0]).numpy(), (3, 3)) for x in (pair, unmended)
    )
    assert np.median(np.abs(left_over)) < 0.25 * np.median(np.abs(before))


def test_without_self_rectification_a_knocked_rig_is_refused(sample):
    watched = watch(sample.cameras)
    watched.start_afresh(mending=False)
    with pytest.raises(RigError, match=r"by pitch -0\.50 degrees: turn self_rectify on"):
        watched.checked(after(sample, (0.5, 0, 0)))
    watched.checked([noisy(frame, 0) for frame in sample.frames])


@pytest.mark.parametrize("side", [0, 1])
def test_a_still_view_shows_a_small_yaw_of_either_camera_through_a_long_lens(side):
    pair, frames = cameras(focal_px=3000.0), [np.repeat(np.repeat(x[::2, ::2], 2, 0), 2, 1) for x in wall(40)]
    watched = watch(pair, "plain")
    watched.checked(frames)
    assert levels(watched)["yaw"] is Level.UNKNOWN
    moved = [noisy(knocked(x, pair[i], (0, 0.1 * (i == side), 0)), i) for i, x in enumerate(frames)]
    watched.checked(moved)
    assert watched.monitor.turn_deg == pytest.approx([0, 0.1 if side == 0 else -0.1, 0], abs=0.003)
    watched.checked(frames)
    assert not watched.monitor.turn_deg.any()


def test_a_rig_that_creeps_towards_the_scene_has_not_been_knocked():
    pair, wide = cameras(), quantized(texture((256, 912)), 8)
    watched = watch(pair, "plain")
    for zoom in (1, 1.003, 1.006):  # the disparity grows by 0.5 px a step, as with 0.05 degrees of yaw
        origins = [(200 + shift + 255.5 * (1 - 1 / zoom), 127.5 * (1 - 1 / zoom)) for shift in (0, 160)]
        warps = [np.array([[1 / zoom, 0, x], [0, 1 / zoom, y]]) for x, y in origins]
        watched.checked([cv2.warpAffine(wide, x, (512, 256), flags=cv2.WARP_INVERSE_MAP | 1) for x in warps])
        assert not watched.monitor.turn_deg.any()


def test_a_knock_while_the_rig_moves_is_measured_against_the_pair_before():
    pair, wide = cameras(focal_px=1500.0), quantized(texture((256, 912)), 8)

    def seen(zoom, pan_px):
        origins = [(200 + pan_px + shift + 255.5 * (1 - 1 / zoom), 127.5 * (1 - 1 / zoom)) for shift in (0, 60)]
        warps = [np.array([[1 / zoom, 0, x], [0, 1 / zoom, y]]) for x, y in origins]
        return [cv2.warpAffine(wide, x, (512, 256), flags=cv2.WARP_INVERSE_MAP | 1) for x in warps]

    watched = watch(pair, "plain")
    watched.checked(seen(1, 0))
    left, right = seen(1.05, 30)
    frames = [left, knocked(right, pair[1], (0.4, 0.2, 0))]
    watched.checked(frames)
    assert watched.monitor.turn_deg == pytest.approx([-0.4, -0.2, 0], abs=0.01)


def test_a_knock_whose_yaw_cannot_be_seen_gives_no_depth():
    pair, (left, right) = cameras(focal_px=3000.0), wall(40)
    with pytest.raises(RigError, match="this view cannot tell how far"):
        watch(pair, "plain").checked([left, knocked(right, pair[1], (0.4, 0, 0))])


def test_a_yaw_that_only_confirms_its_own_start_is_not_corrected(sample, monkeypatch):
    def confirming(views, corners, start_deg):
        level = corners._replace(right=np.c_[corners.right[:, 0], corners.left[:, 1]])
        return turned(level, -start_deg)

    monkeypatch.setattr(sharpening, "find_dense_matches", confirming)
    watched = watch(sample.cameras)
    watched.checked(after(sample, (0, 0.5, 0)))
    assert not watched.monitor.turn_deg.any()
    assert levels(watched)["yaw"] is Level.UNKNOWN


def test_views_pool_until_a_small_roll_stands_out():
    pair = cameras()
    watched, corrections_deg = watch(pair, "plain"), []
    for seed in range(6):
        left, right = wall(40, seed=seed)
        watched.checked([left, knocked(right, pair[1], (0, 0, 0.2))])
        corrections_deg.append(watched.monitor.turn_deg)
    assert not corrections_deg[0].any()
    assert corrections_deg[-1] == pytest.approx([0, 0, -0.2], abs=0.02)


def test_a_repeating_pattern_is_neither_mended_nor_refused():
    rows, columns = np.indices((256, 600))
    board = cv2.GaussianBlur(np.float32(60 + 120 * ((rows // 16 + columns // 16) % 2)), (0, 0), 1)
    watched = watch(cameras(), "plain")
    watched.checked([noisy(board[:, :512], 0), noisy(board[:, 41:553], 1)])
    assert not watched.monitor.turn_deg.any()


def zoomed(frame):
    result = frame.copy()
    for row, column in np.ndindex(2, 2):
        result[row::2, column::2] = cv2.resize(frame[row::2, column::2], None, fx=1.04, fy=1.04)[8:392, 10:522]
    return result


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x.frames[::-1], "swapped"),
        (lambda x: [x.frames[0]] * 2, "one camera"),
        (lambda x: [noisy(x.frames[0], seed, 2) for seed in (0, 1)], "one camera"),
        (lambda x: after(x, (3, 0, 0)), "too far out of line"),
        (lambda x: after(x, (0, 0, 180)), "px out of line"),
        (lambda x: [x.frames[0], zoomed(x.frames[1])], "px out of line"),
    ],
)
def test_what_cannot_be_mended_is_named_and_clears_by_itself(sample, spoil, cause):
    watched = watch(sample.cameras)
    with pytest.raises(RigError, match=cause):
        watched.checked(spoil(sample))
    watched.checked([noisy(frame, 2) for frame in sample.frames])
    assert set(levels(watched).values()) == {Level.OK}
    assert not watched.monitor.turn_deg.any()


def test_swapped_cameras_of_a_verged_rig_are_not_taken_for_a_knock():
    left, right = cameras(cx_offset_px=90)
    frames = wall(20)
    frames = [frames[0], knocked(frames[1], right, (0.4, 0, 0))]
    watched = watch([left, replace(right, rectified_from_cam=rotation(np.array([-0.4, 0, 0])).as_matrix())], "plain")
    with pytest.raises(RigError, match="swapped"):
        watched.checked(frames[::-1])


def test_a_frozen_camera_is_named_but_a_played_loop_is_fine():
    watched, frames = watch(cameras(), "plain"), wall(40)
    for _ in range(3):
        watched.checked(frames)
    with pytest.raises(WithheldPairError):
        watched.checked([frames[0], wall(43)[1]])
    with pytest.raises(RigError, match="left camera: it is frozen"):
        watched.checked([frames[0], wall(46)[1]])
    watched.checked([noisy(frame, 0) for frame in frames])
    assert not watched.monitor.turn_deg.any()


def test_a_knock_that_the_other_thread_finds_withholds_the_pair(sample, monkeypatch):
    monkeypatch.setattr(monitor, "_MAX_PERIOD_S", 0)
    watched, threads, check = watch(sample.cameras), [], monitor.check_alignment
    watched.start_afresh(mending=True, background=True)
    watched.checked(sample.frames)
    monkeypatch.setattr(monitor, "check_alignment", lambda *x: threads.append(threading.current_thread()) or check(*x))
    panned = [np.roll(frame, 40, axis=1) for frame in after(sample, (0.5, 0, 0))]  # so that both views change alike
    watched.checked(panned)
    watched.monitor._running.result()
    with pytest.raises(WithheldPairError):
        watched.monitor.confirm()
    assert threading.current_thread() not in threads
    assert watched.monitor.turn_deg == pytest.approx([-0.5, 0, 0], abs=0.01)


def unpolarized(frame):
    taps = np.array([0.25, 0.5, 0.25])
    return cv2.sepFilter2D(frame.astype(np.float32), -1, taps, taps)


def filtered(frame, gains, side):
    tile = np.kron(np.reshape(gains, (2, 2)), np.ones((side, side)))
    return frame * np.tile(tile, np.array(frame.shape) // len(tile))


def jpeg(frame, quality):
    return cv2.imdecode(cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def rescaled(frame, scale):
    return cv2.resize(cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), frame.shape[::-1])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: cv2.blur(x, (2, 2)), "no polarizer pattern"),
        (lambda x: noisy(filtered(unpolarized(x), [0.8, 1, 1, 0.6], 1), 0), "Bayer"),
        (lambda x: noisy(filtered(x, [0.9, 1, 1, 0.85], 2), 0), "set sensor to 'color'"),
        (lambda x: jpeg(x, 60), "JPEG"),
        (lambda x: jpeg(x, 95), "JPEG"),
        (lambda x: rescaled(x, 0.8), "resiz"),
        (lambda x: rescaled(x, 0.5), "resiz"),
    ],
)
def test_a_frame_that_is_no_mosaic_is_named(sample, spoil, cause):
    finding = check_mosaic(spoil(sample.frames[0]), MONO)
    assert finding.level is Level.ERROR
    assert cause in finding.text


def test_weak_polarization_gamma_colour_and_twelve_bits_are_mosaics(sample):
    frame = sample.frames[0]
    for other, sensor in [
        (noisy(0.9 * unpolarized(frame) + 0.1 * frame, 0), "mono"),
        (quantized((frame / 255) ** 0.45, 8), "mono"),
        (frame.astype(np.uint16) << 4, "mono"),
        (noisy(filtered(frame, [0.8, 1, 1, 0.5], 2), 0), "color"),
    ]:
        assert check_mosaic(other, SensorSettings(sensor=sensor)).level is Level.OK


def test_real_mosaics_pass(data):
    assert {check_mosaic(read_image(path), MONO).level for path in (data / "frames").iterdir()} == {Level.OK}


def test_no_sound_rig_is_refused_or_mended(data):
    """The hard ones: bare benches, long lenses, and real rigs with errors of their own."""
    groups = {"workplaces": "mono", "bottle": "mono", "real_glass": "plain", "plain": "plain"}
    for group, sensor in groups.items():
        for folder in sorted((data / group).iterdir()):
            watched = watch(read_calibration(folder / "left.yaml", folder / "right.yaml"), sensor)
            watched.checked([read_image(folder / f"{side}.png") for side in ("left", "right")])
            assert not watched.monitor.turn_deg.any(), folder


def with_lens_error(camera, focal=0.0, centre=0.0, k1=0.0):
    intrinsics = camera.intrinsics * [[1 + focal, 1, 1], [1, 1 + focal, 1], [1, 1, 1]]
    intrinsics[1, 2] += centre * intrinsics[1, 1]
    return replace(camera, intrinsics=intrinsics, distortion=np.array([k1, 0, 0, 0, 0]))


@pytest.mark.parametrize("error", [{"focal": 0.003}, {"focal": -0.005}, {"k1": 0.02}])
def test_a_lens_error_is_not_taken_for_yaw(error):
    """With texture on one side alone, a vertical error in proportion to y looks much like one to x times y."""
    left, right = cameras((640, 480), focal_px=500.0)
    frames = wall(40, (640, 480))
    frames[0][:, :400] = 115
    watched = watch([left, with_lens_error(right, **error)], "plain")
    watched.checked(frames)
    assert not watched.monitor.turn_deg.any()
