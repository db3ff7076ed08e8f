"""Reading and writing image files."""

import os
from pathlib import Path

import cv2
import numpy as np

from ..base.errors import InputError
from ..base.limits import check_size
from .decoding import decode_file, grey, has_alpha, is_picture_format, with_red_and_blue_swapped

ANGLE_NAMES = ("000", "045", "090", "135")
ANGLE_SPELLINGS = (ANGLE_NAMES, ("0", "45", "90", "135"), ("00", "45", "90", "135"))
_HEADERLESS_SUFFIXES = (".raw", ".bin")
_SENSOR_SIZES_PX = ((2448, 2048), (2464, 2056))  # as cameras read out an IMX250MZR or MYR


def read_image(path: Path, mosaic: bool = False) -> np.ndarray:
    """[H, W] or [H, W, C] in the file's own type: RGB without its alpha, or planes. A `mosaic` must be lossless."""
    data = path.read_bytes()
    image = decode_file(data, str(path), mosaic)
    if has_alpha(image):
        return np.ascontiguousarray(image[..., :3])
    if image.shape[2:] == (4,) and is_picture_format(data):
        return with_red_and_blue_swapped(image)  # four planes in a PNG are in OpenCV's order, as ROS saves them
    return image


def _read_headerless(path: Path, sizes_px: tuple[tuple[int, int], ...]) -> np.ndarray:
    """The file's length tells which of the sizes it has, and whether 8 or 16 bits."""
    length = path.stat().st_size
    for width, height in sizes_px:
        if length in (width * height, 2 * width * height):
            check_size(width, height, name=str(path))
            return np.fromfile(path, f"<u{length // (width * height)}").reshape(height, width)
    tried = " or ".join(f"{width}x{height}" for width, height in sizes_px)
    raise InputError(
        f"{path} has no header, and its {length} bytes are not {tried} pixels of 8 or 16 bits: "
        "save whole frames in Mono8 or Mono16, or as PNG or TIFF"
    )


def angle_paths(pattern: Path) -> list[Path]:
    """The files for 0, 45, 90 and 135 degrees that a name with `{angle}` stands for."""
    spellings = [[Path(str(pattern).replace("{angle}", name)) for name in names] for names in ANGLE_SPELLINGS]
    return max(spellings, key=lambda paths: sum(path.exists() for path in paths))


def read_frame(path: Path, mosaic: bool = False, size_px: tuple[int, int] | None = None) -> np.ndarray:
    """One camera's frame. A name that holds `{angle}` stands for four files, and gives [H, W, 4].

    A headerless `.raw` or `.bin` file has the calibrated (width, height) `size_px`, or else the whole sensor's size.
    """
    if "{angle}" in str(path):
        return stack_angles([read_frame(x, mosaic, size_px) for x in angle_paths(path)], f"the four files {path}")
    if path.suffix.lower() not in _HEADERLESS_SUFFIXES:
        return read_image(path, mosaic)
    if size_px is None:
        return _read_headerless(path, _SENSOR_SIZES_PX)
    doubled_px = 2 * size_px[0], 2 * size_px[1]  # a mosaic may be calibrated on its half-size intensity
    return _read_headerless(path, (size_px, doubled_px) if mosaic else (size_px,))


def stack_angles(images: list[np.ndarray], source: str) -> np.ndarray:
    """Four grey or RGB images as [H, W, 4]."""
    if len({(image.shape, image.dtype) for image in images}) > 1:
        found = ", ".join(f"{image.shape[1]}x{image.shape[0]} {image.dtype}" for image in images)
        raise InputError(f"{source} differ in size or type: {found}")
    if images[0].shape[2:] not in ((), (3,)):
        raise InputError(f"{source} have {images[0].shape[2]} channels each, and must be grey or RGB")
    return np.dstack([grey(image) for image in images])


def write_image(path: Path, image: np.ndarray) -> None:
    """Write [H, W], or [H, W, 3] in RGB order, in the format that the suffix names."""
    if not cv2.haveImageWriter(path.name):
        raise InputError(f"{path} does not end in an image format's suffix, such as .png")
    path.write_bytes(cv2.imencode(path.suffix, image if image.ndim == 2 else image[..., ::-1])[1].tobytes())


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the whole new one, whenever the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
