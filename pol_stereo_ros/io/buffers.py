"""The contents of Image, CompressedImage and CameraInfo messages, whether rclpy or a bag reader made them."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..base.errors import InputError
from ..base.limits import check_size
from ..geometry.camera import Camera, lens_model
from .decoding import decode_file, has_alpha, with_red_and_blue_swapped

_ONE_CHANNEL = r"mono|bayer_[rgb]{4}|(?:Polarized?)?(?:Mono|Bayer[RGB]{2})|(?:Mono|Bayer[RGB]{2})?Polarized"
_FOUR_ANGLES = r"PolarizedAngles_0d_45d_90d_135d_(?:Mono|BayerRG)"
_NAMED = re.compile(rf"(?P<family>{_ONE_CHANNEL}|{_FOUR_ANGLES}|rgba?|bgra?)(?P<bits>8|10|12|16)(?P<packing>p|Packed)?")
_GENERIC = re.compile(r"(?P<type>8U|16U|16S|32S|32F|64F)C(?P<channels>[134])")
_KINDS = {"U": "u", "S": "i", "F": "f"}  # OpenCV's letters, and NumPy's
_LUMA_BYTE = {"yuv422_yuy2": 0, "yuyv": 0, "yuv422": 1, "uyvy": 1}  # of the two that a pixel has
_REMEDY = "set the camera's pixel format to Mono8 or Mono16 (BayerRG8 or BayerRG16 for a colour sensor)"


@dataclass(frozen=True)
class ImageBuffer:
    """The fields of sensor_msgs/Image that describe its pixels."""

    encoding: str
    width: int
    height: int
    step: int
    data: Any
    is_bigendian: int = 0


class _Format(NamedTuple):
    family: str
    channels: int
    bits: int  # that a sample takes up
    kind: str = "u"  # NumPy's letter
    packing: str = ""


def encode_image(image: np.ndarray) -> ImageBuffer:
    """[H, W] or [H, W, C], with unpadded rows. Three 8- or 16-bit channels are RGB."""
    channels = np.atleast_3d(image).shape[2]
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32, copy=False)
        encoding = f"32FC{channels}"
    else:
        bits = 8 * image.itemsize
        encoding = {1: f"mono{bits}", 3: f"rgb{bits}"}.get(channels, f"{bits}UC{channels}")
    return ImageBuffer(
        encoding,
        image.shape[1],
        image.shape[0],
        image[0].nbytes,
        np.ascontiguousarray(image).reshape(-1).view(np.uint8),
    )


def _format(encoding: str) -> _Format:
    if encoding in _LUMA_BYTE:
        return _Format("yuv", 2, 8)
    if generic := _GENERIC.fullmatch(encoding):
        family = "bgr" if generic["channels"] == "3" and generic["type"].endswith("U") else ""
        return _Format(family, int(generic["channels"]), int(generic["type"][:-1]), _KINDS[generic["type"][-1]])
    named = _NAMED.fullmatch(encoding)
    if named and (not named["packing"] or named["bits"] + named["packing"] in ("10p", "12p", "12Packed")):
        family = named["family"]
        bits = int(named["bits"])
        channels = 4 if family.startswith("PolarizedAngles") else len(family) if family[:3] in ("rgb", "bgr") else 1
        return _Format(family, channels, bits if named["packing"] or bits == 8 else 16, "u", named["packing"] or "")
    if re.match("Polarized(Dolp|Aolp)", encoding):
        raise InputError(f"the encoding '{encoding}' carries no intensity, which stereo needs: {_REMEDY}")
    raise InputError(f"the encoding '{encoding}' is not supported: {_REMEDY}")


def _unpacked(rows: np.ndarray, count: int, bits: int, packing: str) -> np.ndarray:
    """`count` samples from each row of bytes."""
    if packing == "Packed":  # GigE Vision: two high bytes around a byte that holds both low nibbles
        first, low, second = (rows[:, i::3].astype(np.uint16) for i in range(3))
        return np.dstack([first << 4 | low & 15, second << 4 | low >> 4]).reshape(len(rows), count)
    group = 8 // np.gcd(bits, 8)  # PFNC: a stream of bits, the lowest first
    samples, stride = np.empty((len(rows), count), np.uint16), group * bits // 8
    for i in range(group):
        byte, shift = divmod(i * bits, 8)
        word = rows[:, byte::stride] | rows[:, byte + 1 :: stride].astype(np.uint16) << 8
        samples[:, i::group] = word >> shift & (1 << bits) - 1
    return samples


def uncompressed(message: Any, mosaic: bool = False) -> Any:
    """A CompressedImage as an `ImageBuffer`; an Image or a buffer as it is. A `mosaic` must be lossless."""
    if not hasattr(message, "format"):
        return message
    pixels = decode_file(bytes(message.data), f"the compressed image ('{message.format.strip()}')", mosaic)
    # image_transport writes "bayer_rggb8; png compressed ", and other publishers just "png".
    original = message.format.partition(";")[0].strip()
    bits = 8 * pixels.itemsize
    if pixels.shape[2:] == (4,):
        is_picture = has_alpha(pixels) and not original.endswith("UC4")
        pixels = pixels[..., :3] if is_picture else with_red_and_blue_swapped(pixels)
    buffer = encode_image(pixels)
    is_bayer = "bayer" in original.lower() and pixels.ndim == 2
    return replace(buffer, encoding=f"bayer_rggb{bits}") if is_bayer else buffer


def same_pixels(first: Any, second: Any) -> bool:
    """Whether two image messages hold the same bytes."""
    return np.array_equal(np.frombuffer(first.data, np.uint8), np.frombuffer(second.data, np.uint8))


def decode_image(message: Any, sensor: str = "mono", bit_depth: int = 16) -> np.ndarray:
    """An `ImageBuffer`, Image or CompressedImage as [H, W] or [H, W, C], if possible without a copy.

    Packed samples are widened to `bit_depth`. The header is checked before anything is allocated.
    """
    is_mosaic = sensor in ("mono", "color")
    message = uncompressed(message, is_mosaic)
    family, channels, bits, kind, packing = _format(message.encoding)
    if family == "yuv" and is_mosaic:
        raise InputError(
            f"the encoding '{message.encoding}' is a processed picture, and no raw mosaic: "
            f"for ordinary cameras, set sensor to 'plain'; or {_REMEDY}"
        )
    width = message.width
    height = message.height
    step = message.step
    check_size(width, height)
    row_bytes, spare_bits = divmod(width * channels * bits, 8)
    described = f"a {width}x{height} {message.encoding} image"
    if spare_bits:
        raise InputError(f"the rows of {described} do not end on whole bytes: set a width that is a multiple of 4")
    if step < row_bytes:
        raise InputError(f"{described} needs {row_bytes} bytes a row, but its step is {step}")
    if len(message.data) != step * height:
        raise InputError(f"{described} with step {step} needs {step * height} bytes, but has {len(message.data)}")
    rows = np.frombuffer(message.data, np.uint8).reshape(height, step)[:, :row_bytes]
    if packing:
        samples = _unpacked(rows, width * channels, bits, packing) << max(bit_depth - bits, 0)
    elif bits > 8:
        native = np.dtype(f"{kind}{bits // 8}")
        stored = np.ascontiguousarray(rows).view(native.newbyteorder(">" if message.is_bigendian else "<"))
        samples = stored.astype(native, copy=False)
    else:
        samples = rows
    image = samples.reshape(height, width, channels)
    if family == "yuv":
        return image[..., _LUMA_BYTE[message.encoding]]
    # Drivers that have no name for four angles call them rgba or bgra.
    if family.startswith(("rgb", "bgr")) and (
        channels == 3 or sensor in ("plain", "crossed") or (is_mosaic and has_alpha(image))
    ):
        image = image[..., :3] if family.startswith("rgb") else image[..., 2::-1]
    if "bayer" in family.lower() and sensor in ("plain", "angles"):
        taps = np.array([0.25, 0.5, 0.25])  # (R + 2G + B) / 4, whatever the pattern's phase
        image = np.atleast_3d(cv2.sepFilter2D(image, -1, taps, taps))
    return image[..., 0] if channels == 1 else image


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def camera_from_info(info: Any) -> Camera:
    k, p, r, d = (np.array(getattr(info, x if hasattr(info, x) else x.upper()), float) for x in "kprd")  # ROS 1: K
    return Camera(
        size_px=(info.width, info.height),
        intrinsics=k.reshape(3, 3),
        projection=p.reshape(3, 4),
        rectified_from_cam=r.reshape(3, 3),
        distortion=d,
        distortion_model=lens_model(info.distortion_model, d),
        binning=(info.binning_x or 1, info.binning_y or 1),
        roi_px=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
    )
