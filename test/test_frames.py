"""Every form of a frame gives the Stokes image of the raw mosaic, or a message that leads there."""

import cv2
import numpy as np
import pytest
import tifffile
from support import cameras, quantized, wall

from pol_stereo_ros import InputError, StereoPipeline, StereoSettings, read_frame
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.diagnostics.frame_layout import check_layout
from pol_stereo_ros.io.calibration import write_camera
from pol_stereo_ros.io.files import read_image, write_image
from pol_stereo_ros.polarization.frames import standard_frame
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.polarization.stokes import compute_stokes

ANGLES = SensorSettings(sensor="angles")
CELL = {90: (0, 0), 45: (0, 1), 135: (1, 0), 0: (1, 1)}


def channels(mosaic, order=(0, 45, 90, 135)):
    return np.dstack([mosaic[CELL[angle][0] :: 2, CELL[angle][1] :: 2] for angle in order])


def tiles(mosaic):
    planes = list(np.moveaxis(channels(mosaic), 2, 0))
    return np.block([planes[:2], planes[2:]])


def stokes_of(frame, settings=ANGLES):
    return compute_stokes(frame, settings).stokes.cpu().numpy()


def twelve_bits(mosaic):
    return mosaic.astype(np.uint16) << 4 | np.random.default_rng(0).integers(16, size=mosaic.shape, dtype=np.uint16)


FORMS = {
    "channels": channels,
    "floats to 1": lambda x: np.float32(channels(x) / 255),
    "floats to 255": lambda x: np.float64(channels(x)),
    "floats to 4095": lambda x: np.float32(channels(x) / 255 * 4095),
    "wide integers": lambda x: np.int64(channels(x)),
    "tiles": tiles,
    "tiles of floats": lambda x: tiles(x) / 255,
}


@pytest.mark.parametrize("form", FORMS)
def test_four_angles_in_any_form(sample, form):
    frame = FORMS[form](sample.frames[0])
    assert np.abs(stokes_of(frame) - stokes_of(sample.frames[0], SensorSettings())).max() < 1e-4
    standard = standard_frame(frame, ANGLES)
    assert standard_frame(standard, ANGLES) is standard


@pytest.mark.parametrize("order", ["0,45,90,135", "90,45,135,0"])
@pytest.mark.parametrize("planes", [(0, 1, 2), (2, 1, 0), (0, 1, 2, 3)])
def test_stokes_planes_come_back_as_they_went_in(sample, planes, order):
    stokes = stokes_of(sample.frames[0] // 2, SensorSettings())
    frame = np.dstack([[*stokes, 0 * stokes[0]][plane] for plane in planes])
    assert np.abs(stokes_of(frame, SensorSettings(sensor="angles", angle_order=order)) - stokes).mean() < 1e-4


def test_colours_are_not_taken_for_stokes_planes(sample):
    picture = sample.frames[0][..., None] * [0.8, 0.9, 1]
    for frame, cause in [(picture, "would outweigh S0"), (np.uint8(picture), "3 channels.*'plain'")]:
        with pytest.raises(InputError, match=cause):
            standard_frame(frame, ANGLES)


@pytest.mark.parametrize("order", [(90, 45, 135, 0), (0, 90, 45, 135)])
def test_another_order_is_noticed_and_can_be_stated(sample, order):
    frame = channels(sample.frames[0], order)
    stated = SensorSettings(sensor="angles", angle_order=",".join(map(str, order)))
    assert "angle_order" in check_layout(frame, ANGLES).text
    assert check_layout(frame, stated) is None
    assert np.array_equal(stokes_of(frame, stated), stokes_of(channels(sample.frames[0])))
    interpolated = cv2.resize(frame, None, fx=2, fy=2)[::8, ::8]
    in_order = interpolated[..., np.argsort(order)]
    assert stokes_of(interpolated, stated) == pytest.approx(stokes_of(in_order), abs=1e-6)


@pytest.mark.parametrize("sensor", ["mono", "color", "plain", "crossed"])
def test_tiles_are_named_under_any_other_sensor(sample, sensor):
    settings = SensorSettings(sensor=sensor)
    assert "sensor to 'angles'" in check_layout(tiles(sample.frames[0]), settings).text
    assert check_layout(sample.frames[0], settings) is None


def test_neither_a_mosaic_nor_a_chequerboard_is_taken_for_tiles(sample):
    with pytest.raises(InputError, match="set sensor to 'mono'"):
        standard_frame(sample.frames[0], ANGLES)
    board = 0.3 + 0.4 * (np.indices((768, 1024)) // 32).sum(0) % 0.8
    assert (
        check_layout(quantized(board + np.random.default_rng(0).normal(0, 0.005, board.shape)), SensorSettings())
        is None
    )


@pytest.mark.parametrize("shift", [0, 4])
def test_swapped_bytes_are_put_back_and_sound_ones_are_left(sample, shift):
    frame = twelve_bits(sample.frames[0]) << shift
    assert np.array_equal(standard_frame(frame.byteswap(), SensorSettings()), frame)
    for sound in (frame, frame // 20, frame & 0xFF00, 0 * frame):
        assert standard_frame(sound, SensorSettings()) is sound


@pytest.mark.parametrize("bit_depth", [12, 16])
def test_a_twelve_bit_tiff_is_as_bright_under_either_bit_depth(sample, tmp_path, bit_depth):
    pixels = twelve_bits(sample.frames[0])[:64, :64]
    even = pixels[:, ::2]
    odd = pixels[:, 1::2]
    packed = np.uint8(np.dstack([even >> 4, (even & 15) << 4 | odd >> 8, odd & 255]))
    tifffile.imwrite(tmp_path / "left.tif", packed.reshape(64, 96), metadata=None)
    with tifffile.TiffFile(tmp_path / "left.tif", mode="r+b") as file:
        file.pages[0].tags["ImageWidth"].overwrite(64)
        file.pages[0].tags["BitsPerSample"].overwrite(12)
    frame = standard_frame(read_frame(tmp_path / "left.tif"), SensorSettings(bit_depth=bit_depth))
    assert np.array_equal(frame, pixels << bit_depth - 12)


def test_the_pipeline_takes_tiles_and_names_four_channels_before_their_size(sample, pipeline):
    of_tiles = StereoPipeline(StereoSettings(sensor="angles", backend="torch"))
    sample.assert_depth(of_tiles(*(tiles(frame) / 255 for frame in sample.frames), sample.cameras).depth_m)
    with pytest.raises(InputError, match="sensor to 'angles'"):
        pipeline(*map(channels, sample.frames), sample.cameras)


def test_stokes_refuses_tiles_as_a_mosaic(sample, tmp_path):
    np.save(tmp_path / "left.npy", tiles(sample.frames[0]))
    with pytest.raises(SystemExit, match="sensor to 'angles'"):
        main(["stokes", str(tmp_path / "left.npy"), "--out", str(tmp_path / "out")])


@pytest.mark.parametrize("joined", [np.hstack, np.vstack])
def test_one_file_with_both_views(tmp_path, joined):
    write_image(tmp_path / "both.png", joined(wall(40)))
    flags = ["--sensor", "plain", "--no-prior", "--out", str(tmp_path / "out")]
    for side, camera in zip(("left", "right"), cameras(), strict=True):
        write_camera(tmp_path / f"{side}.yaml", camera, side)
        flags += [f"--{side}", str(tmp_path / "both.png"), f"--{side}-info", str(tmp_path / f"{side}.yaml")]
    main(["infer", *flags])
    assert np.nanmedian(read_image(tmp_path / "out/depth.tiff")) == pytest.approx(0.9, rel=0.005)
