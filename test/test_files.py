"""Frames and masks, as people's tools save them."""

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.io.files import read_frame, write_image
from pol_stereo_ros.io.masks import read_mask

RNG = np.random.default_rng(0)
MASK = RNG.random((24, 32)) > 0.6
ONES = MASK.astype(np.uint8)
PHOTO = RNG.integers(256, size=(24, 32, 3), dtype=np.uint8)


def in_palette():
    image = PIL.Image.fromarray(ONES)
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


MASKS = {
    "255": 255 * ONES,
    "1": ONES,
    "one bit": MASK,
    "16 bits": 65535 * ONES.astype(np.uint16),
    "object numbers": ONES * RNG.integers(1, 9, MASK.shape, np.uint16),
    "green": np.dstack([0 * ONES, 255 * ONES, 0 * ONES]),
    "green and opaque": np.dstack([0 * ONES, 255 * ONES, 0 * ONES, np.full_like(ONES, 255)]),
    "a photograph's alpha": np.dstack([PHOTO, 255 * ONES]),
    "black with alpha": np.dstack([0 * ONES, 255 * ONES]),
    "soft edges": np.where(MASK, 200, 40).astype(np.uint8),
    "palette": in_palette(),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_form_of_a_mask_reads_the_same(tmp_path, form):
    image = MASKS[form]
    (PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png"), MASK)


def objects():
    """Ten discs and a thin stem, numbered from 1."""
    numbers = np.zeros((120, 400), np.uint8)
    for number in range(1, 11):
        cv2.circle(numbers, (30 * number, 50), 18, number, -1)
    numbers[90:110, 200] = 1
    return numbers


VOC = np.uint8([[sum((n >> 3 * bit + c & 1) << 7 - bit for bit in range(3)) for c in range(3)] for n in range(11)])
CLASSES = {
    "PASCAL's colours": VOC,
    "on yellow": np.uint8([(255, 215, 0), *VOC[1:]]),
    "on white": np.uint8([(255, 255, 255), *VOC[1:]]),
    "shades of grey": np.uint8([0, 128, *range(10, 255, 30)]),
    "16-bit ids": np.uint16([0, 26001, *range(1000, 10000, 1000)]),
    "opacities": np.uint8([(255, 0, 0, alpha) for alpha in (0, 128, *range(30, 256, 28))]),
}


@pytest.mark.parametrize("form", CLASSES)
def test_every_class_but_the_background_is_the_object(tmp_path, form):
    cv2.imwrite(str(tmp_path / "mask.png"), CLASSES[form][objects()])
    assert np.array_equal(read_mask(tmp_path / "mask.png"), objects() > 0)


def test_feathered_and_jpeg_masks_keep_their_outline(tmp_path):
    disc = cv2.circle(np.zeros((120, 160), np.uint8), (80, 60), 40, 255, -1)
    for name, image in [("soft.png", cv2.GaussianBlur(disc, (0, 0), 2)), ("lossy.jpg", disc)]:
        cv2.imwrite(str(tmp_path / name), image, [cv2.IMWRITE_JPEG_QUALITY, 70] * name.endswith("jpg"))
        assert np.sum(read_mask(tmp_path / name) != (disc > 0)) < 40


def test_black_on_white_is_not_taken_for_a_pane_and_the_advice_holds(tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.uint8(255) * (objects() == 0))
    with pytest.raises(InputError, match=r"background may be the light part.*0 and 1"):
        read_mask(tmp_path / "mask.png")
    cv2.imwrite(str(tmp_path / "mask.png"), np.uint8(objects() == 0))
    assert np.array_equal(read_mask(tmp_path / "mask.png"), objects() == 0)


PLANES = RNG.integers(2**16, size=(24, 32, 4), dtype=np.uint16)
PAGES = np.moveaxis(PLANES, 2, 0).copy()
WRITERS = {
    "channels.png": lambda path: cv2.imwrite(path, PLANES),
    "channels.tif": lambda path: tifffile.imwrite(path, PLANES, photometric="minisblack", planarconfig="contig"),
    "planar.tif": lambda path: tifffile.imwrite(path, PAGES, photometric="rgb", planarconfig="separate"),
    "floats.tif": lambda path: tifffile.imwrite(path, np.float32(PLANES), photometric="rgb"),
    "opencv_pages.tif": lambda path: cv2.imwritemulti(path, list(PAGES)),
    "imagej_pages.tif": lambda path: tifffile.imwrite(path, PAGES, imagej=True),
    "appended_pages.tif": lambda path: [tifffile.imwrite(path, page, append=True) for page in PAGES],
    "last.npy": lambda path: np.save(path, PLANES),
    "first.npy": lambda path: np.save(path, PAGES.astype(">f8")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_four_planes_are_all_read(tmp_path, name):
    WRITERS[name](str(tmp_path / name))
    assert np.array_equal(read_frame(tmp_path / name), PLANES)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_stack_of_frames_is_not_cut_to_its_first(tmp_path, count):
    pages = [PIL.Image.fromarray(PHOTO[..., 0] + np.uint8(page)) for page in range(count)]
    for name, cause in [("left.tif", "pages"), ("left.png", f"animation of {count}")]:
        pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:])
        with pytest.raises(InputError, match=cause):
            read_frame(tmp_path / name)


def test_alpha_and_a_thumbnail_are_no_planes(tmp_path):
    PIL.Image.fromarray(PHOTO).convert("RGBA").save(tmp_path / "left.png")
    with tifffile.TiffWriter(tmp_path / "left.tif") as file:
        file.write(PHOTO)
        file.write(PHOTO[::2, ::2], subfiletype=1)
    for name in ("left.png", "left.tif"):
        assert np.array_equal(read_frame(tmp_path / name), PHOTO)


def test_a_damaged_file_or_pickled_code_is_refused(tmp_path):
    for name in ("channels.png", "opencv_pages.tif", "last.npy"):
        WRITERS[name](str(tmp_path / name))
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="damaged"):
            read_frame(path)


def test_an_empty_mask_is_empty(tmp_path):
    for empty in (0 * ONES, np.dstack([PHOTO, 0 * ONES])):
        PIL.Image.fromarray(empty).save(tmp_path / "mask.png")
        assert not read_mask(tmp_path / "mask.png").any()


@pytest.mark.parametrize("kind", ["u1", "<u2"])
def test_a_headerless_frame_takes_its_size_from_the_calibration(tmp_path, kind):
    frame = RNG.integers(np.iinfo(kind).max, size=(48, 64)).astype(kind)
    frame.tofile(tmp_path / "left.RAW")
    for calibrated_px in ((64, 48), (32, 24)):
        assert np.array_equal(read_frame(tmp_path / "left.RAW", True, calibrated_px), frame)
    with pytest.raises(InputError, match=r"no header.*not 2448x2048"):
        read_frame(tmp_path / "left.RAW")


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_angles_with_any_number_of_digits(tmp_path, digits):
    for angle in (0, 45, 90, 135):
        write_image(tmp_path / f"left_{angle:0{digits}d}.png", np.full((16, 16), angle, np.uint8))
    assert read_frame(tmp_path / "left_{angle}.png")[0, 0].tolist() == [0, 45, 90, 135]
    (tmp_path / "left_135.png").unlink()
    with pytest.raises(FileNotFoundError, match="left_135"):
        read_frame(tmp_path / "left_{angle}.png")


@pytest.mark.parametrize("options", [{"format": "JPEG"}, {"format": "WEBP"}, {"format": "TIFF", "compression": "jpeg"}])
def test_a_lossy_mosaic_is_refused_under_any_name(tmp_path, options):
    PIL.Image.fromarray(PHOTO[..., 0]).save(tmp_path / "left.png", **options)
    assert read_frame(tmp_path / "left.png").shape[:2] == (24, 32)
    with pytest.raises(InputError, match="JPEG"):
        read_frame(tmp_path / "left.png", mosaic=True)
