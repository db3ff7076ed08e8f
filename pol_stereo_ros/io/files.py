"""Reading and writing image files."""

import os
from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError

ANGLE_NAMES = ("000", "045", "090", "135")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # we report bad files ourselves


def read_image(path: Path) -> np.ndarray:
    """[H, W], or [H, W, 3] in RGB order, in the file's own type. Alpha is dropped."""
    data = np.frombuffer(path.read_bytes(), np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if image is None:
        raise InputError(f"{path} is damaged or is not an image")
    return image if image.ndim == 2 else np.ascontiguousarray(image[..., 2::-1])


def read_frame(path: Path) -> np.ndarray:
    """One camera's frame. A name that holds `{angle}` stands for four files, and gives [H, W, 4]."""
    if "{angle}" not in str(path):
        return read_image(path)
    images = [read_image(Path(str(path).replace("{angle}", name))) for name in ANGLE_NAMES]
    if len({(image.shape, image.dtype) for image in images}) > 1:
        found = ", ".join(f"{image.shape[1]}x{image.shape[0]} {image.dtype}" for image in images)
        raise InputError(f"the four files {path} differ in size or type: {found}")
    return np.dstack([image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])


def write_image(path: Path, image: np.ndarray) -> None:
    """Write [H, W], or [H, W, 3] in RGB order, in the format that the suffix names."""
    if not cv2.haveImageWriter(path.name):
        raise InputError(f"{path} does not end in an image format's suffix, such as .png")
    path.write_bytes(cv2.imencode(path.suffix, image if image.ndim == 2 else image[..., ::-1])[1].tobytes())


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old file or the whole new one, whenever the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(data)
    partial.replace(path)
