import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.io.buffers import ImageBuffer, decode_image, encode_image

ENCODINGS = {  # bits, channels
    **dict.fromkeys(["mono8", "8UC1", "bayer_rggb8", "Polarized8", "PolarizeMono8", "BayerRGPolarized8"], (8, 1)),
    **dict.fromkeys(["mono16", "16UC1", "bayer_rggb16", "Polarized16", "PolarizeMono12", "PolarizeMono16"], (16, 1)),
    **dict.fromkeys(["8UC4", "PolarizedAngles_0d_45d_90d_135d_Mono8"], (8, 4)),
    **dict.fromkeys(["16UC4", "PolarizedAngles_0d_45d_90d_135d_Mono16"], (16, 4)),
    **dict.fromkeys(["PolarizedMono8", "PolarizedBayerBG8"], (8, 1)),
    **dict.fromkeys(["PolarizedMono16", "PolarizedBayerBG16"], (16, 1)),
    "rgb8": (8, 3),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_padding_and_byte_order_change_nothing(encoding):
    rng, (bits, channels) = np.random.default_rng(1), ENCODINGS[encoding]
    for _ in range(10):
        height, width, padding, big = *rng.integers(16, 40, 2), rng.integers(8), rng.integers(2)
        image = rng.integers(2**bits, size=(height, width, channels))
        rows = image.astype(f"{'<>'[big]}u{bits // 8}").reshape(height, -1).view(np.uint8)
        rows = np.pad(rows, [(0, 0), (0, padding)], constant_values=99)
        decoded = decode_image(ImageBuffer(encoding, width, height, rows.shape[1], rows.tobytes(), big))
        assert decoded.dtype == f"u{bits // 8}"
        assert np.array_equal(decoded, image.squeeze())


@pytest.mark.parametrize(
    ("encoding", "group", "values"),
    [
        ("PolarizeMono12p", [0xBC, 0x3A, 0x12], [0xABC, 0x123]),
        ("PolarizeMono12Packed", [0xAB, 0x3C, 0x12], [0xABC, 0x123]),
        ("Polarized10p", [0x01, 0x08, 0x30, 0xC0, 0xFF], [1 << 2, 2 << 2, 3 << 2, 1023 << 2]),
    ],
)
def test_packed_samples(encoding, group, values):
    buffer = ImageBuffer(encoding, 8 * len(values), 16, 8 * len(group), bytes(group * 8 * 16))
    assert np.array_equal(decode_image(buffer, bit_depth=12), np.tile(values, (16, 8)))
    assert np.array_equal(decode_image(buffer), np.tile(values, (16, 8)) << 4)


def compressed(pixels, label, suffix=".png"):
    return SimpleNamespace(format=label, data=cv2.imencode(suffix, pixels)[1].ravel())


@pytest.mark.parametrize(
    ("encoding", "label", "sensor", "suffix"),
    [
        ("mono8", "png", "mono", ".png"),
        ("mono16", "mono16; tiff compressed ", "mono", ".tiff"),
        ("bayer_rggb16", "bayer_rggb16; png compressed ", "color", ".png"),
        ("bayer_rggb8", "bayer_rggb8; png compressed ", "plain", ".png"),
        ("8UC4", "8UC4; png compressed ", "angles", ".png"),
        ("bgr8", "rgb8; png compressed bgr8", "plain", ".png"),
    ],
)
def test_a_lossless_compressed_image_reads_as_the_raw_one(encoding, label, sensor, suffix):
    bits, channels = ENCODINGS.get(encoding, (8, 3))
    pixels = np.random.default_rng(0).integers(2**bits, size=(16, 20, channels)).astype(f"u{bits // 8}").squeeze()
    raw = decode_image(replace(encode_image(pixels), encoding=encoding), sensor)
    assert np.array_equal(decode_image(compressed(pixels, label, suffix), sensor), raw)


def test_jpeg_is_for_ordinary_cameras_alone():
    message = compressed(np.full((16, 16), 80, np.uint8), "png", ".jpg")
    assert (decode_image(message, "plain") == 80).all()
    with pytest.raises(InputError, match="JPEG"):
        decode_image(message, "mono")


def test_ordinary_colour_images():
    rgb = np.full((16, 16, 3), (1, 2, 3), np.uint8)
    assert np.array_equal(decode_image(replace(encode_image(rgb), encoding="bgr8"), "plain"), rgb[..., ::-1])
    bayer = replace(encode_image(np.tile(np.uint8([[200, 100], [100, 0]]), (8, 8))), encoding="bayer_rggb8")
    assert (decode_image(bayer, "plain") == 100).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": ""}, "pixel format to Mono8"),
        ({"encoding": "PolarizedDolpAolp_BayerRG8"}, "no intensity.*pixel format to Mono8"),
        ({"data": bytes(100)}, "needs 1024 bytes, but has 100"),
        ({"step": 0}, "step is 0"),
        ({"width": 5000, "height": 5000, "step": 5000}, "needs 25000000 bytes"),
        ({"width": 2**31, "height": 2**31}, "26 megapixels"),
    ],
)
def test_bad_headers_are_refused_without_allocating(change, cause):
    buffer = replace(encode_image(np.zeros((32, 32), np.uint8)), **change)
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        decode_image(buffer)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


def test_any_header_decodes_to_its_size_or_is_refused():
    rng, decoded = np.random.default_rng(2), 0
    for _ in range(1000):
        encoding = rng.choice([*ENCODINGS, "Polarized10p", "Mono12Packed", "Mono8p", "bgra8", "32FC1"])
        width, height, step = (int(x) for x in rng.integers([10, 10, 0], [30, 30, 120]))
        try:
            image = decode_image(
                ImageBuffer(encoding, width, height, step, bytes(step * height)),
                rng.choice(["mono", "plain", "angles"]),
            )
        except InputError:
            continue
        decoded += 1
        assert image.shape[:2] == (height, width)
    assert decoded > 100


@pytest.mark.parametrize(("encoding", "kind"), [("32FC4", ">f4"), ("32FC3", "<f4"), ("64FC1", "<f8"), ("16SC3", "<i2")])
def test_floats_and_signed_samples_keep_their_values_and_order(encoding, kind):
    image = np.random.default_rng(0).normal(0, 99, (16, 20, int(encoding[-1]))).astype(kind)
    buffer = ImageBuffer(encoding, 20, 16, image[0].nbytes, image.tobytes(), kind[0] == ">")
    assert np.array_equal(decode_image(buffer, "angles"), image.squeeze())


@pytest.mark.parametrize(("encoding", "pixel"), [("yuv422_yuy2", [80, 128]), ("yuv422", [128, 80])])
def test_a_webcams_luma(encoding, pixel):
    buffer = ImageBuffer(encoding, 16, 16, 32, bytes(pixel * 256))
    assert np.array_equal(decode_image(buffer, "plain"), np.full((16, 16), 80))
    with pytest.raises(InputError, match="sensor to 'plain'"):
        decode_image(buffer)


def test_four_angles_that_are_called_bgra_keep_all_four():
    planes = np.random.default_rng(0).integers(255, size=(16, 16, 4), dtype=np.uint8)
    for sensor in ("angles", "mono"):
        assert np.array_equal(decode_image(replace(encode_image(planes), encoding="bgra8"), sensor), planes)
