"""The rig's checks and its self-rectification, which need no network."""

import threading
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support import cameras, quantized, texture, wall

from pol_stereo_ros.calibration import monitor
from pol_stereo_ros.calibration.gaussian import Gaussian
from pol_stereo_ros.diagnostics.findings import Level, RigError, WithheldPairError
from pol_stereo_ros.diagnostics.mosaic import check_mosaic
from pol_stereo_ros.diagnostics.streams import check_two_cameras
from pol_stereo_ros.io.calibration import read_calibration
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.simulation.knocks import knocked
from pol_stereo_ros.stereo.frontend import Frontend, corrected
from pol_stereo_ros.stereo.rectification import Rectification

MONO = SensorSettings()
CPU = torch.device("cpu")


class Rig:
    """The checks, on consecutive pairs of two cameras."""

    def __init__(self, pair, sensor="mono", streaming=False, **settings):
        self.cameras = tuple(pair)
        self.stage = Rectification(StereoSettings(sensor=sensor, **settings), CPU, None, streaming, consecutive=True)

    def see(self, frames):
        return self.stage(*frames, self.cameras)

    @property
    def correction_deg(self):
        return self.stage.correction_deg

    @property
    def levels(self):
        return {finding.name: finding.level for finding in self.stage.findings}

    def assert_sound(self):
        assert not self.correction_deg.any()
        assert set(self.levels.values()) <= {Level.OK, Level.UNKNOWN}


def noisy(frame, seed, sigma=1.0):
    return (frame + np.random.default_rng(seed).normal(0, sigma, frame.shape)).round().clip(0, 255).astype(np.uint8)


def after(sample, rotation_deg):
    return [sample.frames[0], knocked(sample.frames[1], sample.cameras[1], rotation_deg)]


def rotated(frames, pair, left_deg, right_deg, seed):
    """Each camera's frame after its own rotation, with fresh noise."""
    views = zip(frames, pair, (left_deg, right_deg), strict=True)
    return [noisy(knocked(*view), [seed, side]) for side, view in enumerate(views)]


def test_gaussians_fuse_and_condition_as_worked_out_by_hand():
    belief = Gaussian(np.array([1.0, 2.0]), np.array([[4.0, 2.0], [2.0, 2.0]]))
    given = belief.given_zero(np.array([False, True]))
    assert [*given.mean, *given.sigma] == pytest.approx([-1, 0, 2**0.5, 0])
    fused = belief.head(1).fused(Gaussian(np.array([6.0]), np.eye(1)))
    assert [*fused.mean, *fused.covariance[0]] == pytest.approx([5, 0.8])


def test_a_sound_rig_is_left_alone(sample):
    rig = Rig(sample.cameras)
    rig.see(sample.frames)
    assert not rig.correction_deg.any()
    assert set(rig.levels.values()) == {Level.OK}


@pytest.mark.parametrize("rotation_deg", [(0.3, 0, 0), (0, -0.4, 0), (0, 0, 0.6), (-1.2, 0.7, 0.5)])
def test_one_pair_shows_a_knock_and_only_its_axes_are_corrected(sample, rotation_deg):
    rig = Rig(sample.cameras)
    clean = rig.stage.unchecked(*sample.frames, rig.cameras)
    uncorrected = rig.stage.unchecked(*after(sample, rotation_deg), rig.cameras)
    pair = rig.see(after(sample, rotation_deg))
    assert (np.abs(rig.correction_deg + rotation_deg) < [0.01, 0.05, 0.02]).all()
    assert np.array_equal(rig.correction_deg != 0, np.array(rotation_deg) != 0)
    assert rig.levels["alignment"] is Level.WARNING
    assert pair.rig == clean.rig
    assert torch.equal(pair.left.stokes, clean.left.stokes)
    left_over, before = (
        cv2.blur((x.right.stokes[0] - clean.right.stokes[0]).numpy(), (3, 3)) for x in (pair, uncorrected)
    )
    assert np.median(np.abs(left_over)) < 0.25 * np.median(np.abs(before))


def test_a_correction_is_copied_into_the_tables_that_the_front_end_has(sample):
    correction_deg = np.array([0.5, -0.3, 0.2])
    left, right = sample.cameras
    frontend, fresh = (
        Frontend((left, x), left.size_px, MONO, (640, 512), CPU) for x in (right, corrected(right, correction_deg))
    )
    before = frontend(*sample.frames)
    addresses = [table.data_ptr() for table in frontend.rectifiers[1].tables]
    frontend.correct(correction_deg)
    assert [table.data_ptr() for table in frontend.rectifiers[1].tables] == addresses
    pair, expected = frontend(*sample.frames), fresh(*sample.frames)
    assert torch.equal(pair.right.stokes, expected.right.stokes)
    assert torch.equal(pair.right_covered, expected.right_covered)
    assert before.right_covered.all()


def test_without_self_rectification_a_knocked_rig_is_refused(sample):
    rig = Rig(sample.cameras, self_rectify=False)
    with pytest.raises(RigError, match=r"by pitch -0\.50 degrees: turn self_rectify on"):
        rig.see(after(sample, (0.5, 0, 0)))
    rig.see([noisy(frame, 0) for frame in sample.frames])
    rig.assert_sound()


def with_lens_error(camera, focal=0.0, centre=0.0, k1=0.0):
    intrinsics = camera.intrinsics * [[1 + focal, 1, 1], [1, 1 + focal, 1], [1, 1, 1]]
    intrinsics[1, 2] += centre * intrinsics[1, 1]
    return replace(camera, intrinsics=intrinsics, distortion=np.array([k1, 0, 0, 0, 0]))


@pytest.mark.parametrize("error", [{"focal": 0.003}, {"focal": -0.005, "centre": 0.001}, {"k1": 0.02}])
def test_a_lens_error_is_not_taken_for_yaw(error):
    """With texture on one side alone, a vertical error in proportion to y looks much like one to x times y."""
    left, right = cameras((640, 480), focal_px=500.0)
    rig = Rig([left, with_lens_error(right, **error)], "plain")
    for seed in range(5):
        frames = wall(40, (640, 480), seed)
        frames[0][:, :400] = 115
        rig.see(frames)
        rig.see(frames)
        rig.assert_sound()
        assert rig.levels["alignment"] is Level.OK


def test_a_knock_is_measured_beside_a_lens_error(sample):
    rig = Rig([sample.cameras[0], with_lens_error(sample.cameras[1], focal=0.004)])
    rig.see(after(sample, (0.3, 0.6, 0)))
    assert rig.correction_deg == pytest.approx([-0.3, -0.6, 0], abs=0.06)


@pytest.mark.parametrize("side", [0, 1])
def test_a_still_view_shows_a_small_yaw_of_either_camera_through_a_long_lens(side):
    pair = cameras(focal_px=3000.0)
    frames = [np.repeat(np.repeat(x[::2, ::2], 2, 0), 2, 1) for x in wall(40)]
    rig = Rig(pair, "plain")
    for _ in range(4):
        rig.see(frames)
    assert rig.levels["yaw"] is Level.UNKNOWN
    for yaw_deg in (0.1, 0):
        rotations_deg = [(0, yaw_deg * (i == side), 0) for i in (0, 1)]
        with pytest.raises(WithheldPairError):  # it might be the start of a pan, with one camera late
            rig.see(rotated(frames, pair, *rotations_deg, seed=0))
        rig.see(rotated(frames, pair, *rotations_deg, seed=1))
        assert rig.correction_deg == pytest.approx([0, yaw_deg if side == 0 else -yaw_deg, 0], abs=0.003)
    rig.assert_sound()


def test_a_hard_knock_of_a_still_rig_is_corrected_in_its_first_pair(sample):
    rig = Rig(sample.cameras)
    rig.see(sample.frames)
    rig.see(rotated(sample.frames, rig.cameras, (0, 0, 0), (0.2, 0.5, -0.3), seed=0))
    assert rig.correction_deg == pytest.approx([-0.2, -0.5, 0.3], abs=0.01)


@pytest.mark.parametrize("axis", [(0, 1, 0), (1, 0, 0)])
@pytest.mark.parametrize("rests", [0, 4])
def test_a_rig_that_swings_with_one_camera_late_teaches_nothing(axis, rests):
    pair = cameras()
    rig = Rig(pair, "plain")
    swing_deg = [(0, 0.15), (0.5, 0.65), (1, 0.85), (0.5, 0.35)]
    withheld = 0
    for seed, angles_deg in enumerate([(0, 0)] * rests + swing_deg * 2 + [(0, 0)] * 2):
        try:
            rig.see(rotated(wall(40), pair, *np.outer(angles_deg, axis), seed))
        except WithheldPairError:
            withheld += 1
        rig.assert_sound()
    assert withheld == bool(rests)


def seen(zoom, pan_px, match_px):
    wide = quantized(texture((256, 912)), 8)
    origins = [(200 + pan_px + shift + 255.5 * (1 - 1 / zoom), 127.5 * (1 - 1 / zoom)) for shift in (0, match_px)]
    warps = [np.array([[1 / zoom, 0, x], [0, 1 / zoom, y]]) for x, y in origins]
    return [cv2.warpAffine(wide, x, (512, 256), flags=cv2.WARP_INVERSE_MAP | 1) for x in warps]


def test_a_rig_that_creeps_towards_the_scene_has_not_been_knocked():
    rig = Rig(cameras(), "plain")
    for zoom in (1, 1, 1.003, 1.003, 1.006, 1.006):  # each step adds 0.5 px of disparity, as 0.05 degrees of yaw do
        rig.see(seen(zoom, 0, 160))
        rig.assert_sound()


def test_a_knock_while_the_rig_moves_is_corrected_and_then_dropped_when_it_is_undone():
    pair = cameras()
    rig = Rig(pair, "plain")
    rig.see(seen(1, 0, 60))
    left, right = seen(1.05, 30, 60)
    rig.see([left, knocked(right, pair[1], (0.5, 0.5, 0))])
    assert rig.correction_deg == pytest.approx([-0.5, -0.5, 0], abs=0.06)
    rig.see(seen(1.1, 60, 60))
    rig.assert_sound()


def test_a_knock_whose_yaw_cannot_be_seen_gives_no_depth():
    pair = cameras(focal_px=3000.0)
    left, right = wall(40)
    with pytest.raises(RigError, match="this view cannot tell how far"):
        Rig(pair, "plain").see([noisy(left, 0, 4), noisy(knocked(right, pair[1], (0.4, 0, 0)), 1, 4)])


def test_a_better_view_settles_a_knock_that_a_poor_one_could_not():
    pair = cameras()
    rig = Rig(pair, "plain")
    left, right = wall(40)
    right = knocked(right, pair[1], (0.4, 0.3, 0))
    strip = np.full_like(left, 115)
    strip[115:140] = left[115:140]
    with pytest.raises(RigError, match="cannot tell how far"):
        rig.see([noisy(strip, 0), noisy(right, 1)])
    for seed in (2, 4):
        rig.see([noisy(left, seed), noisy(right, seed + 1)])
    assert rig.correction_deg == pytest.approx([-0.4, -0.3, 0], abs=0.05)


def test_an_error_that_comes_back_with_each_visit_does_not_add_up():
    pair = cameras()
    rig = Rig(pair, "plain")
    for visit in range(8):
        for seed in range(2):
            rig.see(rotated(wall(40, seed=visit % 2), pair, (0, 0, 0), (0, 0.22, 0), 2 * visit + seed))
        rig.assert_sound()


def board(period_px, heading_deg):
    """Two frames of checks that fill the view."""
    rows, columns = np.indices((256, 600))
    places = (columns + 1j * rows) * np.exp(1j * np.radians(heading_deg)) * 2 * np.pi / period_px
    checks = 120 + 60 * np.tanh(3 * np.sin(places.real) * np.sin(places.imag))
    return [noisy(checks[:, :512], 0), noisy(checks[:, 41:553], 1)]


@pytest.mark.parametrize("period_px", [14, 32, 50])
@pytest.mark.parametrize("heading_deg", [0, 2, 25, 45])
def test_a_repeating_pattern_is_neither_corrected_nor_refused(period_px, heading_deg):
    rig = Rig(cameras(), "plain")
    rig.see(board(period_px, heading_deg))
    rig.assert_sound()


def test_a_knock_over_a_repeating_pattern_is_corrected():
    pair = cameras()
    rig = Rig(pair, "plain")
    left, right = board(50, 0)
    rig.see([left, knocked(right, pair[1], (0.4, 0, 0))])
    assert rig.correction_deg == pytest.approx([-0.4, 0, 0], abs=0.02)


def test_views_that_cross_on_the_table_come_from_two_cameras():
    left, right = wall(0)
    thing = quantized(0.6 * texture((40, 40), seed=1), 8)
    left[100:140, 250:290] = thing
    right[100:140, 242:282] = thing
    assert check_two_cameras([noisy(left, 0), noisy(right, 1)]).level is Level.OK


def zoomed(frame):
    result = frame.copy()
    for row, column in np.ndindex(2, 2):
        result[row::2, column::2] = cv2.resize(frame[row::2, column::2], None, fx=1.04, fy=1.04)[8:392, 10:522]
    return result


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x.frames[::-1], "are swapped"),
        (lambda x: [x.frames[0]] * 2, "one camera"),
        (lambda x: [noisy(x.frames[0], seed, 2) for seed in (0, 1)], "one camera"),
        (lambda x: after(x, (3, 0, 0)), "too far out of line"),
        (lambda x: after(x, (0, 0, 9)), "too far out of line"),
        (lambda x: [x.frames[0], zoomed(x.frames[1])], "px out of line"),
    ],
)
def test_what_cannot_be_corrected_is_named_and_clears_by_itself(sample, spoil, cause):
    rig = Rig(sample.cameras)
    with pytest.raises(RigError, match=cause):
        rig.see(spoil(sample))
    rig.see([noisy(frame, 2) for frame in sample.frames])
    assert set(rig.levels.values()) == {Level.OK}
    assert not rig.correction_deg.any()


def test_swapped_cameras_of_a_verged_rig_are_not_taken_for_a_knock():
    left, right = cameras(cx_offset_px=90)
    frames = wall(20)
    rig = Rig([left, corrected(right, np.array([-0.4, 0, 0]))], "plain")
    with pytest.raises(RigError, match="are swapped"):
        rig.see([knocked(frames[1], right, (0.4, 0, 0)), frames[0]])


def test_an_order_that_cannot_be_tested_is_unknown():
    rig = Rig(cameras(cx_offset_px=90), "plain")
    rig.see(wall(-20))
    assert rig.levels["order"] is Level.UNKNOWN


def test_a_frozen_camera_is_named_but_a_played_loop_is_fine():
    rig = Rig(cameras(), "plain")
    frames = wall(40)
    for _ in range(3):
        rig.see(frames)
    with pytest.raises(WithheldPairError):
        rig.see([frames[0], wall(43)[1]])
    with pytest.raises(RigError, match="left camera: it is frozen"):
        rig.see([frames[0], wall(46)[1]])
    rig.see([noisy(frame, 0) for frame in frames])
    rig.assert_sound()


def test_a_knock_that_the_other_thread_finds_withholds_the_pair(sample, monkeypatch):
    monkeypatch.setattr(monitor, "_MAX_PERIOD_S", 0)
    rig = Rig(sample.cameras, streaming=True)
    rig.see(sample.frames)
    threads = []
    check = monitor.check_alignment
    monkeypatch.setattr(monitor, "check_alignment", lambda *x: threads.append(threading.current_thread()) or check(*x))
    panned = [np.roll(frame, 40, axis=1) for frame in after(sample, (0.5, 0, 0))]  # so that both views change alike
    rig.see(panned)
    rig.stage._monitor._running.result()
    with pytest.raises(WithheldPairError):
        rig.stage.confirm()
    assert threading.current_thread() not in threads
    rig.see(panned)
    assert rig.correction_deg == pytest.approx([-0.5, 0, 0], abs=0.01)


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


def test_no_sound_rig_is_refused_or_corrected(data):
    """The hard ones: bare benches, patterns, rolled rigs, and real rigs with errors of their own."""
    groups = {"workplaces": "mono", "awkward": "mono", "real_glass": "plain", "plain": "plain", "bottle": "mono"}
    for group, sensor in groups.items():
        for folder in sorted((data / group).iterdir()):
            rig = Rig(read_calibration(folder / "left.yaml", folder / "right.yaml"), sensor)
            rig.see([read_image(folder / f"{side}.png") for side in ("left", "right")])
            assert not rig.correction_deg.any(), folder


def test_a_real_rig_on_an_arm_raises_no_alarm(data):
    folders = sorted(data.glob("arm/*/view_*"))
    assert len(folders) == 18
    for folder in folders:
        rig = Rig(read_calibration(folder / "left.yaml", folder / "right.yaml"), "plain")
        rig.see([read_image(folder / f"{side}.png") for side in ("left", "right")])
        rig.assert_sound()
