"""Deciding which matches deserve a depth."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .occlusion import right_columns

_STEEPEST = 1.0  # pixels of disparity a pixel; a steeper surface is edge-on to one camera
_SPECKLE_PX = 24
_REACHES_PX = (1, 3)  # upsampling can smear a step over several pixels


def seen_by_right(match_px: Tensor, right_covered: Tensor) -> Tensor:
    """[H, W] bool: the match lies on a part of the right image that its sensor covers."""
    columns, inside = right_columns(match_px)
    return inside & right_covered.gather(-1, columns)


def flying(disparity_px: Tensor) -> Tensor:
    """[H, W] bool: pixels that hang between a nearer and a farther surface.

    A thin stem is nearer than both of its neighbours, so it stays.
    """
    result = torch.zeros_like(disparity_px, dtype=torch.bool)
    for reach in _REACHES_PX:
        padded = functional.pad(disparity_px[None], (reach,) * 4, mode="replicate")[0]
        before = torch.stack([padded[reach:-reach, : -2 * reach], padded[: -2 * reach, reach:-reach]]) - disparity_px
        after = torch.stack([padded[reach:-reach, 2 * reach :], padded[2 * reach :, reach:-reach]]) - disparity_px
        step_px = reach * _STEEPEST
        result |= ((torch.minimum(before, after) < -step_px) & (torch.maximum(before, after) > step_px)).any(0)
    return result


def featureless(intensity: Tensor) -> Tensor:
    """A bool scalar: the image [H, W] shows nothing that stands out of its noise, as under a lens cap."""
    blocks = functional.avg_pool2d(intensity[None], 8, ceil_mode=True)[0]
    noise = (intensity[:, 2:] - intensity[:, :-2]).abs().mean() + 1e-3 * blocks.mean()
    edges = torch.cat([blocks.diff(dim=0).flatten(), blocks.diff(dim=1).flatten()])
    return (edges.abs() > 2 * noise).float().mean() < 0.002


def without_speckles(disparity_px: np.ndarray) -> np.ndarray:
    """[H, W] with NaN where unknown, and now also on tiny islands of depth that join no surface."""
    eighths = np.nan_to_num(8 * disparity_px, nan=-1).clip(max=2**15 - 1).astype(np.int16)
    cv2.filterSpeckles(eighths, -1, _SPECKLE_PX, 8 * _STEEPEST)
    return np.where(eighths < 0, np.float32("nan"), disparity_px)
