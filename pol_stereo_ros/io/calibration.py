"""Calibration files in the YAML format of ROS's camera_calibration."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..errors import InputError
from ..geometry.camera import Camera


def _matrix(content: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    try:
        return np.array(content[key]["data"], float).reshape(shape)
    except (TypeError, ValueError, KeyError):
        count = "" if shape == (-1,) else f"{np.prod(shape)} "
        raise ValueError(f"'{key}' needs a 'data' list of {count}numbers") from None


def read_camera(path: Path) -> Camera:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict) or not {"image_width", "image_height"} <= content.keys():
        raise InputError(f"{path} is not a ROS camera calibration: it has no image_width and image_height")
    try:
        return Camera(
            size_px=(int(content["image_width"]), int(content["image_height"])),
            intrinsics=_matrix(content, "camera_matrix", 3, 3),
            projection=_matrix(content, "projection_matrix", 3, 4),
            rectified_from_cam=_matrix(content, "rectification_matrix", 3, 3),
            distortion=_matrix(content, "distortion_coefficients", -1),
            distortion_model=str(content.get("distortion_model", "plumb_bob")),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged calibration: {error}") from None


def write_camera(path: Path, camera: Camera, name: str) -> None:
    def entry(matrix: np.ndarray) -> dict[str, Any]:
        return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.astype(float).ravel().tolist()}

    content = {
        "image_width": camera.size_px[0],
        "image_height": camera.size_px[1],
        "camera_name": name,
        "camera_matrix": entry(camera.intrinsics),
        "distortion_model": camera.distortion_model,
        "distortion_coefficients": entry(camera.distortion[None]),
        "rectification_matrix": entry(camera.rectified_from_cam),
        "projection_matrix": entry(camera.projection),
    }
    path.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None))
