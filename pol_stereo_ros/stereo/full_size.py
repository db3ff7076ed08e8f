"""Working sizes above the matching size: the pair is scaled down for the network, and its result is refined.

The all-pairs volume grows with the cube of the image's side, and the network knows glass at the size that it learned.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..network.inputs import noise_floor
from ..network.layers import local_mean, warped
from .coarse_grid import block_means
from .depth_filters import FilteredMaps

_SMOOTH_PX = 0.5  # an interpolated disparity that is further from the nearest one lies on a step
_BLOCK_PX = 4
_WINDOW_BLOCKS = 3
_DAMPING = 3.0  # the weight of the network's disparity, per unit of the images' unexplained variance
_LONGEST_STEP_PX = 1.0


def shrunk(planes: Tensor, shape: tuple[int, int]) -> Tensor:
    """[C, H, W] at a smaller (height, width). It halves at most at a time, so that no pixel is skipped."""
    while tuple(planes.shape[1:]) != shape:
        halved = [max(wanted, (side + 1) // 2) for wanted, side in zip(shape, planes.shape[1:], strict=True)]
        planes = functional.interpolate(planes[None], halved, mode="bilinear")[0]
    return planes


def nearest(image: Tensor, shape: tuple[int, int]) -> Tensor:
    """[..., h, w] of any type at another (height, width), from the nearest pixels."""
    for axis, after in zip((-2, -1), shape, strict=True):
        places = (torch.arange(after, device=image.device) + 0.5) * (int(image.shape[axis]) / after)
        image = image.index_select(image.ndim + axis, places.long())
    return image


def _interpolated(image: Tensor, shape: tuple[int, int]) -> Tensor:
    return functional.interpolate(image[None, None], shape, mode="bilinear")[0, 0]


def _photometric_step_px(light: Tensor, match_px: Tensor) -> Tensor:
    """One damped Lucas-Kanade step [H, W], from both views' intensity [2, 1, H, W]."""
    left, right = torch.log(light.clamp(min=0) + noise_floor(light)).chunk(2)
    right = warped(right, match_px[None, None])
    both = functional.pad(left + right, (1, 1, 0, 0), mode="replicate")
    slope = (both[..., 2:] - both[..., :-2]) / 4
    error = right - left

    def mean(x: Tensor) -> Tensor:
        return local_mean(block_means(x[0], _BLOCK_PX)[None], _WINDOW_BLOCKS)

    mean_slope = mean(slope)
    mean_error = mean(error)
    variance = (mean(slope * slope) - mean_slope * mean_slope).clamp(min=1e-9)
    covariance = mean(slope * error) - mean_slope * mean_error
    unexplained = (mean(error * error) - mean_error * mean_error - covariance * covariance / variance).clamp(min=1e-9)
    step_px = (covariance / (variance + _DAMPING * unexplained)).clamp(-_LONGEST_STEP_PX, _LONGEST_STEP_PX)
    return functional.interpolate(step_px, match_px.shape, mode="bilinear")[0, 0]


def refined(left: Tensor, right: Tensor, cx_offset_px: Tensor, *maps: Tensor) -> FilteredMaps:
    """The `FilteredMaps` of the shrunk pair, for its Stokes images [3, H, W] at the working size."""
    coarse = FilteredMaps(*maps)
    shape = int(left.shape[1]), int(left.shape[2])
    scale = shape[1] / int(coarse.disparity_px.shape[1])
    transparency = _interpolated(coarse.transparency, shape)
    filled = nearest(coarse.filled, shape)
    stepped_px = nearest(scale * coarse.guessed_disparity_px, shape)
    smooth_px = _interpolated(scale * coarse.guessed_disparity_px, shape)
    disparity_px = torch.where((smooth_px - stepped_px).abs() < _SMOOTH_PX, smooth_px, stepped_px)
    # What shows through glass, or in a surface that was filled in, lies at another depth.
    step_px = _photometric_step_px(torch.stack([left[:1], right[:1]]), disparity_px - cx_offset_px)
    disparity_px = disparity_px + step_px * (1 - transparency) * ~filled
    return FilteredMaps(
        disparity_px=torch.where(nearest(coarse.disparity_px.isnan(), shape), torch.nan, disparity_px),
        confidence=nearest(coarse.confidence, shape),
        occlusion=nearest(coarse.occlusion, shape),
        transparency=transparency,
        guessed_disparity_px=disparity_px,
        broken_share=coarse.broken_share.clone(),
        right_transparency=_interpolated(coarse.right_transparency, shape),
        nearest_disparity_px=torch.maximum(nearest(scale * coarse.nearest_disparity_px, shape), disparity_px),
        filled=filled,
        bench=nearest(coarse.bench, shape),
        planes=scale * coarse.planes,
    )
