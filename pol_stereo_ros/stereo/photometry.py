"""How well the two images agree under a given disparity.

The network fills in blank surfaces, at times wrongly and with confidence. Agreement tells such a guess from a
measurement, and over a whole surface it finds marks that are too faint to match one by one.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..network.inputs import noise_floor
from ..network.layers import local_mean, warped
from .coarse_grid import Lens, as_grid, averaged, block_means

TEXTURED = 0.5  # the agreement from which a match rests on something that both views show
_SMOOTHING_PX = 3  # these two are at half size
_BACKGROUND_PX = 7
_LEAST_CONTRAST = 1e-3
_WINDOW_CELLS = 3
_PIXELS_PER_SAMPLE = 8.0  # neighbours share their noise


class Textures:
    """Both views' detail at half size, with a local variance of 1."""

    def __init__(self, left: Tensor, right: Tensor, disparity_px: Tensor, cx_offset_px: Tensor) -> None:
        """From two Stokes images [3, H, W], and the network's disparity [H, W]."""
        light = block_means(torch.stack([left[0], right[0]]), 2)[:, None].clamp(min=0)
        log = torch.log(light + noise_floor(light))
        smooth = local_mean(log, _SMOOTHING_PX)
        # Only along the row: a level edge agrees at any disparity.
        detail = smooth - functional.avg_pool2d(smooth, (1, _BACKGROUND_PX), 1, (0, _BACKGROUND_PX // 2), False, False)
        detail = detail * torch.rsqrt(local_mean(detail * detail, _BACKGROUND_PX) + _LEAST_CONTRAST**2)
        self._left, self._right = detail.chunk(2)
        self._cx_offset_px = cx_offset_px
        self.of_matches = self.agreement(disparity_px[None])[0]  # [N]

    def agreement(self, disparity_px: Tensor) -> Tensor:
        """Disparities [K, H, W] to the views' correlation around each cell, [K, N]."""
        match = block_means(disparity_px - self._cx_offset_px, 2)[:, None] / 2
        products = self._left * warped(self._right.expand_as(match), match)
        return local_mean(as_grid(averaged(products[:, 0], 4))[None], _WINDOW_CELLS)[0].flatten(1)

    def log_likelihood(self, planes_px: Tensor, surface: Tensor, lens: Lens) -> Tensor:
        """[K]: that the cells which `surface` [N] weights lie on each of the planes [K, 3], and are not just noise."""
        left = self._left[:, :, ::2]
        height, width = left.shape[2:]
        x = (2 * torch.arange(width, device=left.device) + 0.5 - lens.cx_px) / lens.focal_px
        y = (4 * torch.arange(height, device=left.device)[:, None] + 0.5 - lens.cy_px) / lens.focal_px
        by_x, by_y, at_centre = planes_px[:, None, None, None].unbind(-1)
        match = (by_x * x + (by_y * y + at_centre - self._cx_offset_px)) / 2
        weights = functional.interpolate(as_grid(surface)[None, None], (height, width), mode="bilinear")
        products = weights * left * warped(self._right[:, :, ::2].expand_as(match), match)
        variance = _PIXELS_PER_SAMPLE * (products * products).sum((1, 2, 3)) + 1
        return products.sum((1, 2, 3)).clamp(min=0) ** 2 / (2 * variance)
