"""Undistorting, rectifying and resizing a Stokes image in one remap."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..polarization.stokes import StokesImage
from .camera import Camera


def _source_px(source: Camera, target: Camera) -> np.ndarray:
    """Where each target pixel lies in the source image: [H, W, 2] of (x, y)."""
    fisheye = source.distortion_model == "equidistant"
    distortion = source.distortion if source.distortion.any() else np.zeros(4)
    build = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    return np.dstack(
        build(source.intrinsics, distortion, source.rectified_from_cam, target.intrinsics, target.size_px, cv2.CV_32FC1)
    )


def _shrunk(image: StokesImage, factor: int) -> Tensor:
    """[4, H / factor, W / factor]: the means of the Stokes planes, and of the saturation."""
    height, width = (side // factor for side in image.stokes.shape[1:])
    if not image.stokes.is_cpu:
        return functional.adaptive_avg_pool2d(torch.cat([image.stokes, image.saturated[None]]), (height, width))
    # OpenCV does this ten times faster than PyTorch on a CPU.
    planes = np.empty((4, height, width), np.float32)
    for plane, out in zip(image.stokes.numpy(), planes, strict=False):
        cv2.resize(plane, (width, height), out, interpolation=cv2.INTER_AREA)
    saturated = image.saturated.numpy().view(np.uint8) * np.uint8(255)
    planes[3] = cv2.resize(saturated, (width, height), interpolation=cv2.INTER_AREA)
    planes[3] /= 255
    return torch.from_numpy(planes)


class Rectifier:
    """Maps Stokes images that cover `source`'s image, at any resolution, into the ideal camera `target`."""

    def __init__(self, source: Camera, target: Camera, device: torch.device) -> None:
        source_px = _source_px(source, target)
        grid = torch.from_numpy((source_px + 0.5) / np.array(source.size_px, np.float32) * 2 - 1)
        self._grid = grid[None].to(device)
        self.covered: Tensor = (grid.abs() <= 1).all(-1).to(device)  # [H, W]: the sensor sees this pixel
        along_x = np.gradient(source_px, axis=1)
        turn_rad = torch.from_numpy(np.arctan2(-along_x[..., 1], along_x[..., 0])).to(device)
        self._cos, self._sin = torch.cos(2 * turn_rad), torch.sin(2 * turn_rad)

    def __call__(self, image: StokesImage) -> StokesImage:
        # Sampling alone would alias when it shrinks the image by much.
        factor = round(image.stokes.shape[2] / self._grid.shape[2])
        planes = _shrunk(image, factor) if factor > 1 else torch.cat([image.stokes, image.saturated[None]])
        # Two batches, because the CPU's sampler gives each one thread.
        sampled = functional.grid_sample(
            planes.unflatten(0, (2, 2)), self._grid.expand(2, -1, -1, -1), padding_mode="border", align_corners=False
        )
        s0, s1, s2, saturated = sampled.flatten(0, 1)
        stokes = torch.stack([s0, self._cos * s1 + self._sin * s2, self._cos * s2 - self._sin * s1])
        return StokesImage(stokes, saturated > 0.01)
