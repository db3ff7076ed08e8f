"""Deciding which matches deserve a depth."""

import torch
from torch import Tensor
from torch.nn import functional

from .occlusion import right_columns

_STEP_PX = 1.0  # neighbours further apart in disparity than this are not on one surface


def seen_by_right(match_px: Tensor, right_covered: Tensor) -> Tensor:
    """[H, W] bool: the match lies on a part of the right image that its sensor covers."""
    columns, inside = right_columns(match_px)
    return inside & right_covered.gather(-1, columns)


def flying(disparity_px: Tensor) -> Tensor:
    """[H, W] bool: pixels that hang between a nearer and a farther surface.

    A thin stem is nearer than both of its neighbours, so it stays.
    """
    padded = functional.pad(disparity_px[None], (1, 1, 1, 1), mode="replicate")[0]
    result = torch.zeros_like(disparity_px, dtype=torch.bool)
    for before, after in ((padded[1:-1, :-2], padded[1:-1, 2:]), (padded[:-2, 1:-1], padded[2:, 1:-1])):
        result |= (torch.minimum(before, after) < disparity_px - _STEP_PX) & (
            torch.maximum(before, after) > disparity_px + _STEP_PX
        )
    return result
