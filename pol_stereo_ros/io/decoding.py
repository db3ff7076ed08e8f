"""An image file's bytes to an array that holds all of its channels or pages. Libraries do the decoding."""

import io
import warnings

import cv2
import numpy as np
import PIL.Image
import tifffile

from ..base.errors import InputError
from ..base.limits import MAX_PIXELS, check_size

_MOST_PLANES = 4
_NUMPY_SIGNATURE = b"\x93NUMPY"
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ONE_FRAME = "save one frame a file: a picture, its four angles, or its Stokes planes"


def _lossy_mosaic(name: str) -> InputError:
    return InputError(
        f"{name} has lossy compression, such as JPEG, which destroys a mosaic: "
        "use PNG or TIFF, or set sensor to 'plain' for ordinary cameras"
    )


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is far over the limit of {MAX_PIXELS // 10**6} megapixels")


def grey(image: np.ndarray) -> np.ndarray:
    """[H, W] or RGB [H, W, 3] as [H, W]."""
    if image.ndim == 2:
        return image
    convertible = image if image.dtype in (np.uint8, np.uint16) else image.astype(np.float32)
    return cv2.cvtColor(np.ascontiguousarray(convertible), cv2.COLOR_RGB2GRAY)


def _channels_last(array: np.ndarray, name: str) -> np.ndarray:
    """Planes may come first or last. No side of an image is as short as their count."""
    array = array.squeeze().astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} holds {array.dtype}, and not real numbers")
    if array.ndim == 4 and (len(array), array.shape[3]) == (_MOST_PLANES, 3):
        array = np.dstack([grey(page) for page in array])
    elif array.ndim == 3 and len(array) <= _MOST_PLANES:
        if len(array) < _MOST_PLANES and array.dtype.kind == "u":  # Stokes planes have a sign
            raise InputError(f"{name} is a stack of {len(array)} pages or planes: {_ONE_FRAME}")
        array = np.moveaxis(array, 0, 2)
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] > _MOST_PLANES):
        raise InputError(f"{name} is an array or a stack of pages of shape {array.shape}: {_ONE_FRAME}")
    check_size(array.shape[1], array.shape[0], name)
    return np.ascontiguousarray(array * np.uint8(255) if array.dtype == bool else array)


def _tiff_series(series: tifffile.TiffPageSeries) -> np.ndarray:
    page = series.keyframe
    array = series.asarray()
    if array.dtype.kind == "u":
        array = array << 8 * array.itemsize - page.bitspersample  # so that white is the type's, at 12 bits too
    is_inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and array.dtype.kind in "bu"
    return ~array if is_inverted else array


def _decode_tiff(data: bytes, name: str, mosaic: bool) -> np.ndarray:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        parts = [series for series in file.series if not series.keyframe.is_reduced]  # thumbnails are no pages
        if sum(series.size for series in parts) > 3 * _MOST_PLANES * MAX_PIXELS:
            raise _too_large(name)
        if len({series.shape for series in parts}) > 1:
            raise InputError(f"{name} has pages of different sizes: {_ONE_FRAME}")
        if mosaic and "JPEG" in tifffile.COMPRESSION(parts[0].keyframe.compression).name:
            raise _lossy_mosaic(name)
        return np.array([_tiff_series(series) for series in parts])


def _decode_picture(data: bytes, name: str, mosaic: bool) -> np.ndarray:
    # Pillow checks the size and the checksums without decoding; OpenCV decodes without losing bits.
    header = PIL.Image.open(io.BytesIO(data))
    count = 1 if header.format == "MPO" else getattr(header, "n_frames", 1)  # an MPO's others are previews
    header.verify()
    check_size(*header.size, name=name)
    if count > 1:
        raise InputError(f"{name} is an animation of {count} frames: {_ONE_FRAME}")
    is_lossy = b"VP8L" not in data[:64] if header.format == "WEBP" else header.format in ("JPEG", "MPO", "AVIF")
    if mosaic and is_lossy:
        raise _lossy_mosaic(name)
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError("OpenCV cannot decode it")
    return image if image.ndim == 2 else with_red_and_blue_swapped(image)


def with_red_and_blue_swapped(image: np.ndarray) -> np.ndarray:
    """RGB or RGBA [H, W, C] to OpenCV's order, or back."""
    return image[..., [2, 1, 0, 3][: image.shape[2]]]


def is_picture_format(data: bytes) -> bool:
    """Whether the file's format knows its channels only as colours and alpha."""
    return not data.startswith((_NUMPY_SIGNATURE, *_TIFF_SIGNATURES))


def decode_file(data: bytes, name: str, mosaic: bool = False) -> np.ndarray:
    """[H, W] or [H, W, C] in the file's own type. Colours are RGB or RGBA, and pages become channels.

    A `mosaic` must be lossless.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if is_picture_format(data):
                array = _decode_picture(data, name, mosaic)
            elif data.startswith(_NUMPY_SIGNATURE):
                array = np.load(io.BytesIO(data), allow_pickle=False)
            else:
                array = _decode_tiff(data, name, mosaic)
    except InputError:
        raise
    except (PIL.Image.DecompressionBombError, MemoryError):
        raise _too_large(name) from None
    except PIL.UnidentifiedImageError:
        raise InputError(f"{name} is damaged, or is not a PNG, TIFF, BMP, PGM, JPEG, WebP or .npy file") from None
    except Exception as error:  # each codec has its own
        raise InputError(f"{name} is damaged, or cannot be decoded: {' '.join(str(error).split())}") from None
    return _channels_last(array, name)


def has_alpha(image: np.ndarray) -> bool:
    """Whether the last of four channels is opacity, and no fourth image: it is nearly all opaque or clear."""
    if image.shape[2:] != (4,) or image.dtype.kind != "u":
        return False
    last = image[::8, ::8, 3]
    opaque = last == np.iinfo(image.dtype).max
    return bool(opaque.any() and np.mean(opaque | (last == 0)) > 0.95)
