import cv2
import numpy as np
import pytest
import torch
from support import light, mosaic, quantized

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.polarization.demosaic import are_uninterpolated, split_cells
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.polarization.stokes import _compiled_stokes, aolp_rad, compute_stokes, tensor_stokes
from pol_stereo_ros.polarization.view import PolarizationView


def view_of(frame, offset_px=(0, 0), **options):
    settings = SensorSettings(**options)
    return PolarizationView(compute_stokes(frame, settings, offset_px=offset_px), settings)


def assert_uniform(view, dolp=0.3, aolp_deg=30):
    assert view.dolp == pytest.approx(dolp, abs=0.01)
    assert np.degrees(view.aolp_rad) == pytest.approx(aolp_deg, abs=1)


@pytest.mark.parametrize("aolp_deg", [5, 30, 45, 90, 120, 170])
def test_uniform_light(aolp_deg):
    view = view_of(quantized(mosaic(aolp_deg=aolp_deg)))
    assert_uniform(view, aolp_deg=aolp_deg)
    assert view.stokes.shape == (32, 32, 3)
    assert view.stokes[..., 0] == pytest.approx(0.8, abs=1e-3)


def test_every_bit_depth_and_alignment_agrees():
    low = quantized(mosaic(), 12)
    for view in (view_of(quantized(mosaic(), 8)), view_of(low << 4), view_of(low, bit_depth=12)):
        assert_uniform(view)
        assert view.stokes[..., 0] == pytest.approx(0.8, abs=0.005)
    assert_uniform(view_of(low))


@pytest.mark.parametrize("offset_px", [(1, 0), (0, 1), (1, 1), (2, 4)])
def test_layout_follows_the_roi(offset_px):
    x, y = offset_px
    assert_uniform(view_of(quantized(mosaic())[y : y + 32, x : x + 32], offset_px))


def test_layout_direction_gamma_and_black_level():
    assert_uniform(view_of(quantized(mosaic())[::-1, ::-1], angle_layout="0,135,45,90"))
    assert_uniform(view_of(quantized(mosaic()), clockwise=True), aolp_deg=150)
    assert_uniform(view_of(quantized(0.1 + 0.9 * mosaic() ** 0.45), gamma=0.45, black_level=0.1))


@pytest.mark.parametrize("gains", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.9, 0.5, 0.2)])
def test_colour_mosaic_in_every_colour(gains):
    red, green, blue = gains
    bayer = np.tile(np.kron([[red, green], [green, blue]], np.ones((2, 2))), (16, 16))
    view = view_of(quantized(mosaic() * bayer), sensor="color")
    assert_uniform(view)
    assert view.stokes[..., 0] == pytest.approx(0.2 * (red + 2 * green + blue), abs=1e-3)


def test_four_angles_and_plain_images():
    assert_uniform(view_of(quantized(np.tile(light(np.arange(4) * 45, 0.4, 0.3, 30), (32, 32, 1))), sensor="angles"))
    plain = view_of(np.full((33, 31, 3), (255, 0, 0), np.uint8), sensor="plain")
    assert plain.stokes == pytest.approx(np.tile([2 * 0.299, 0, 0], (33, 31, 1)))


@pytest.mark.parametrize(("tilt_deg", "limit"), [(0, 0.005), (90, 0.005), (45, 0.005), (5, 0.02), (20, 0.09)])
@pytest.mark.parametrize("place_px", [31.3, 32.3])
def test_a_sharp_unpolarized_edge_is_not_polarized(tilt_deg, limit, place_px):
    """Without interpolation this edge reads 0.47, and with bilinear interpolation 0.24."""
    y, x = np.mgrid[:64, :64] - place_px
    frame = np.where(x * np.cos(np.radians(tilt_deg)) + y * np.sin(np.radians(tilt_deg)) > 0, 200, 100)
    assert view_of(frame.astype(np.uint8)).dolp[2:-2, 2:-2].max() < limit


def test_four_angles_are_interpolated_only_if_the_camera_has_not(sample):
    frame = sample.frames[0]
    split = np.dstack([frame[row::2, column::2] for row, column in ((1, 1), (0, 1), (0, 0), (1, 0))])
    assert np.array_equal(view_of(split, sensor="angles").stokes, view_of(frame).stokes)
    aligned = np.dstack([frame[::2, ::2]] * 4)
    assert view_of(aligned, sensor="angles").stokes[..., 0] == pytest.approx(2 * (aligned[..., 0] / 255), abs=1e-6)


def test_polarization_survives_beside_an_edge():
    view = view_of(quantized(mosaic() * np.where(np.arange(64) > 32, 1.5, 0.7)))
    assert np.delete(view.dolp, 16, axis=1) == pytest.approx(0.3, abs=0.06)


def test_black_and_saturated_frames():
    assert (view_of(np.zeros((32, 32), np.uint8)).dolp == 0).all()
    frame = quantized(mosaic(), 8)
    frame[20, 20] = 255
    assert np.argwhere(view_of(frame).saturated).tolist() == [[y, x] for y in (9, 10, 11) for x in (9, 10, 11)]


def test_aolp_stays_below_pi():
    assert aolp_rad(torch.tensor([1, 1, -1e-9]).reshape(3, 1, 1)).item() == 0


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (np.zeros((33, 32), np.uint8), {}, "even sides"),
        (np.zeros((32, 32), np.complex64), {}, "complex64"),
        (np.zeros((32, 32, 4), np.uint8), {}, "4 channels.*sensor to 'angles'"),
        (np.zeros((32, 32, 4), np.uint8), {"sensor": "plain"}, "4 channels.*sensor to 'angles'"),
        (np.zeros((32, 32, 4), np.uint8), {"angle_order": "0,45,90"}, "angle_order must list"),
        (np.zeros((4, 4), np.uint8), {}, "limits"),
        (np.full((32, 32), 5000, np.uint16), {"bit_depth": 12}, "bit_depth 12"),
        (np.zeros((32, 32), np.uint8), {"angle_layout": "0,45,90,135"}, "diagonals"),
    ],
)
def test_refusals(frame, options, cause):
    with pytest.raises(InputError, match=cause):
        view_of(frame, **options)


def assert_agrees_with_polanalyser(path, out):
    polanalyser = pytest.importorskip("polanalyser")
    main(["stokes", str(path), "--out", str(out)])
    dolp, aolp = (cv2.imread(str(out / name), cv2.IMREAD_UNCHANGED) for name in ("dolp.tiff", "aolp.tiff"))
    angles = polanalyser.demosaicing(cv2.imread(str(path), cv2.IMREAD_UNCHANGED), polanalyser.COLOR_PolarMono)
    stokes = cv2.resize(
        polanalyser.calcStokes(angles, np.radians([0, 45, 90, 135])), dolp.shape[::-1], interpolation=cv2.INTER_AREA
    )
    with np.errstate(invalid="ignore"):
        true_dolp, true_aolp = polanalyser.cvtStokesToDoLP(stokes), polanalyser.cvtStokesToAoLP(stokes)
    polarized = true_dolp > 0.1
    assert np.median(np.abs(dolp - true_dolp)[polarized]) < 0.01
    assert np.degrees(np.median(np.abs((aolp - true_aolp + np.pi / 2) % np.pi - np.pi / 2)[polarized])) < 1


@pytest.mark.parametrize("name", ["carps_IMX250MZR", "fruits_IMX250MZR", "polarizer_IMX250MZR", "through_glass_12bit"])
def test_real_frames_agree_with_polanalyser(data, tmp_path, name):
    assert_agrees_with_polanalyser(data / f"frames/{name}.png", tmp_path)


@pytest.mark.parametrize("name", ["carps_IMX250MZR", "fruits_IMX250MZR", "polarizer_IMX250MZR", "through_glass_12bit"])
def test_real_angle_images_are_told_apart(data, name):
    polanalyser = pytest.importorskip("polanalyser")
    frame = cv2.imread(str(data / f"frames/{name}.png"), cv2.IMREAD_UNCHANGED)
    interpolated = np.float32(polanalyser.demosaicing(frame, polanalyser.COLOR_PolarMono))[[2, 1, 3, 0]]
    assert are_uninterpolated(split_cells(torch.from_numpy(np.float32(frame))))
    assert not are_uninterpolated(torch.from_numpy(interpolated))


def test_a_sweep_of_angles_agrees_with_polanalyser(tmp_path):
    y, x = np.mgrid[:256, :256]
    cv2.imwrite(str(tmp_path / "sweep.png"), quantized(mosaic((256, 256), 0.2 + x / 1000, y / 256, x)))
    assert_agrees_with_polanalyser(tmp_path / "sweep.png", tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_demosaic_gives_what_the_tensor_one_does(seed):
    rng = np.random.default_rng(seed)
    settings = SensorSettings(
        bit_depth=12,
        black_level=rng.choice([0, 0.05]),
        gamma=rng.choice([1, 0.45]),
        angle_layout=rng.choice(["90,45,135,0", "45,0,90,135"]),
        clockwise=bool(rng.integers(2)),
    )
    white, kind = ((255, np.uint8), (4095, np.uint16))[seed % 2]
    raw = torch.from_numpy(rng.integers(white + 1, size=(*2 * rng.integers(1, 30, 2), 1)).astype(kind))
    offset_px, guard = rng.integers(2, size=2), seed % 3 > 0
    compiled = _compiled_stokes(raw, white, settings, settings.cell_deg(offset_px), guard)
    plain = tensor_stokes(raw, white, True, settings, offset_px, guard)
    assert torch.allclose(compiled.stokes, plain.stokes, atol=1e-5)
    assert torch.equal(compiled.saturated, plain.saturated)
