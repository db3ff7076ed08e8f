"""Undistorting, rectifying and resizing a Stokes image in one remap."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..polarization.stokes import StokesImage
from .camera import Camera
from .cpu_remap import SATURATED_SHARE, remap_arrays


def _source_px(source: Camera, target: Camera) -> np.ndarray:
    """Where each target pixel lies in the source image: [H, W, 2] of (x, y)."""
    fisheye = source.distortion_model == "equidistant"
    distortion = source.distortion if source.distortion.any() else np.zeros(4)
    build = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    return np.dstack(
        build(source.intrinsics, distortion, source.rectified_from_cam, target.intrinsics, target.size_px, cv2.CV_32FC1)
    )


def _area_shares(before: int, after: int, device: torch.device) -> Tensor:
    """[after, before]: each pixel's share in the mean of each larger pixel."""
    scale = before / after
    starts = torch.arange(before, device=device).float()
    large_starts = scale * torch.arange(after, device=device).float()[:, None]
    overlap = torch.minimum(starts + 1, large_starts + scale) - torch.maximum(starts, large_starts)
    return overlap.clamp(min=0) / scale


def _shrink_factor(image: StokesImage, grid: Tensor) -> int:
    """Sampling alone would alias when it shrinks the image by much."""
    return max(round(int(image.stokes.shape[2]) / int(grid.shape[2])), 1)


def _shrunk(planes: Tensor, factor: int) -> Tensor:
    """The means [C, H / factor, W / factor] of `planes` [C, H, W]."""
    rows, columns = map(int, planes.shape[1:])
    if rows % factor or columns % factor:
        down, across = (_area_shares(side, side // factor, planes.device) for side in (rows, columns))
        return down @ planes @ across.T
    return functional.avg_pool2d(planes[None], factor)[0] if factor > 1 else planes


def remap(image: StokesImage, grid: Tensor, turn: Tensor) -> StokesImage:
    """What a `Rectifier` does, given its `tables`, in tensor operations that can be exported."""
    planes = _shrunk(torch.cat([image.stokes, image.saturated[None].float()]), _shrink_factor(image, grid))
    s0, s1, s2, saturated = functional.grid_sample(planes[None], grid, padding_mode="border", align_corners=False)[0]
    cos, sin = turn
    return StokesImage(torch.stack([s0, cos * s1 + sin * s2, cos * s2 - sin * s1]), saturated > SATURATED_SHARE)


class Rectifier:
    """Maps Stokes images that cover `source`'s image, at any resolution, into the ideal camera `target`."""

    def __init__(self, source: Camera, target: Camera, device: torch.device) -> None:
        source_px = _source_px(source, target)
        grid = torch.from_numpy((source_px + 0.5) / np.array(source.size_px, np.float32) * 2 - 1)
        self.covered: Tensor = (grid.abs() <= 1).all(-1).to(device)  # [H, W]: the sensor sees this pixel
        along_x = np.gradient(source_px, axis=1)
        turn_rad = torch.from_numpy(np.arctan2(-along_x[..., 1], along_x[..., 0])).to(device)
        # Where to sample, [1, H, W, 2], and the cosine and sine [2, H, W] by which S1 and S2 turn.
        self.tables = grid[None].to(device), torch.stack([torch.cos(2 * turn_rad), torch.sin(2 * turn_rad)])

    def recalibrate(self, source: Camera, target: Camera) -> None:
        """The tables are overwritten in place, because a recorded CUDA graph holds their addresses."""
        other = Rectifier(source, target, self.covered.device)
        self.covered = other.covered
        for table, new in zip(self.tables, other.tables, strict=True):
            table.copy_(new)

    def __call__(self, image: StokesImage) -> StokesImage:
        if not image.stokes.is_cpu:
            return remap(image, *self.tables)
        grid, turn = self.tables
        planes = image.stokes.numpy(), image.saturated.numpy()
        remapped = remap_arrays(*planes, _shrink_factor(image, grid), grid[0].numpy(), turn.numpy())
        return StokesImage(*map(torch.from_numpy, remapped))
