"""Two raw frames to a rectified Stokes pair at the working resolution."""

import numpy as np
import torch

from .errors import InputError
from .geometry.camera import Camera
from .geometry.rectify import Rectifier
from .geometry.rig import check_pair, working_rig
from .limits import check_size
from .polarization.sensor import SensorSettings
from .polarization.stokes import StokesImage, compute_stokes

# Polarization cameras are calibrated on the mosaic or on its half-size intensity, and send either size.
_CALIBRATION_SCALES = {"mono": (1, 2), "color": (1, 2), "angles": (1, 2, 0.5), "plain": (1,)}


def frame_size_px(left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    """The (width, height) that both frames must share."""
    if left.shape[:2] != right.shape[:2]:
        raise InputError(
            f"the left image is {left.shape[1]}x{left.shape[0]}, but the right one is {right.shape[1]}x{right.shape[0]}"
        )
    return left.shape[1], left.shape[0]


class Frontend:
    """Holds what depends only on the calibration and the frames' size."""

    def __init__(
        self,
        cameras: tuple[Camera, Camera],
        size_px: tuple[int, int],
        sensor: SensorSettings,
        limit_px: tuple[int, int],
        device: torch.device,
    ) -> None:
        check_size(*size_px)
        check_pair(*cameras)
        if sensor.is_mosaic and any(camera.binning != (1, 1) for camera in cameras):
            raise InputError("camera_info reports binning, which averages a mosaic's polarization away: turn it off")
        self.cameras, self.size_px, self._sensor, self._device = cameras, size_px, sensor, device
        left, right = (
            camera.fitted(size_px, name, _CALIBRATION_SCALES[sensor.sensor])
            for camera, name in zip(cameras, ("left", "right"), strict=True)
        )
        scale = min(0.5 if sensor.is_mosaic else 1, limit_px[0] / size_px[0], limit_px[1] / size_px[1])
        self.rig = working_rig(left, right, (max(round(size_px[0] * scale), 2), max(round(size_px[1] * scale), 2)))
        self.rectifiers = Rectifier(left, self.rig.left, device), Rectifier(right, self.rig.right, device)

    def __call__(self, left: np.ndarray, right: np.ndarray, edge_guard: bool = True) -> list[StokesImage]:
        return [
            rectify(compute_stokes(frame, self._sensor, self._device, camera.roi_px[:2], edge_guard))
            for frame, camera, rectify in zip((left, right), self.cameras, self.rectifiers, strict=True)
        ]
