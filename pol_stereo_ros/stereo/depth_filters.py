"""Deciding which matches deserve a depth."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.occlusion import right_columns
from .cells import Lens
from .doubts import doubted
from .flat_surfaces import Matches, with_flat_surfaces

_N_MAPS = 13  # of a guided network
_STEEPEST = 1.0  # pixels of disparity a pixel; a steeper surface is edge-on to one camera
_RING_PX, _SAME_SURFACE_PX = 5, 2.0
_RING = [(round(_RING_PX * math.sin(i * math.pi / 8)), round(_RING_PX * math.cos(i * math.pi / 8))) for i in range(16)]
_REACHES_PX = (1, 3)  # upsampling can smear a step over several pixels


def seen_by_right(match_px: Tensor, right_covered: Tensor) -> Tensor:
    """[H, W] bool: the match lies on a part of the right image that its sensor covers."""
    columns, inside = right_columns(match_px)
    return inside & right_covered.gather(-1, columns)


def flying_pixels(disparity_px: Tensor) -> Tensor:
    """[H, W] bool: pixels that hang between a nearer and a farther surface.

    A thin stem is nearer than both of its neighbours, so it stays.
    """
    result = torch.zeros_like(disparity_px, dtype=torch.bool)
    for reach in _REACHES_PX:
        padded = functional.pad(disparity_px[None], (reach,) * 4, mode="replicate")[0]
        along_row = padded[reach:-reach, : -2 * reach], padded[reach:-reach, 2 * reach :]
        along_column = padded[: -2 * reach, reach:-reach], padded[2 * reach :, reach:-reach]
        for sides in (along_row, along_column):
            gap_px = torch.minimum(disparity_px - torch.minimum(*sides), torch.maximum(*sides) - disparity_px)
            result = result | (gap_px > reach * _STEEPEST)
    return result


def featureless(intensity: Tensor) -> Tensor:
    """A bool scalar: the image [H, W] shows nothing that stands out of its noise, as under a lens cap."""
    blocks = functional.avg_pool2d(intensity[None, None], 8, ceil_mode=True)[0, 0]
    noise = (intensity[:, 2:] - intensity[:, :-2]).abs().mean() + 1e-3 * blocks.mean()
    edges = torch.cat([(blocks[1:] - blocks[:-1]).flatten(), (blocks[:, 1:] - blocks[:, :-1]).flatten()])
    return (edges.abs() > 2 * noise).float().mean() < 0.002


def without_speckles(disparity_px: Tensor) -> Tensor:
    """[H, W] with NaN where unknown, and now also on tiny islands of depth that join no surface.

    A pixel stays if its surface reaches a ring around it somewhere, as even a thin stem does.
    """
    height, width = disparity_px.shape
    padded = functional.pad(disparity_px.nan_to_num(-1e4), (_RING_PX,) * 4, value=-1e4)
    nearest_px = torch.full_like(disparity_px, torch.inf)
    for dy, dx in _RING:
        there = padded[_RING_PX + dy : _RING_PX + dy + height, _RING_PX + dx : _RING_PX + dx + width]
        nearest_px = torch.minimum(nearest_px, (there - disparity_px).abs_())
    return torch.where(nearest_px <= _SAME_SURFACE_PX, disparity_px, torch.nan)


def _leeway_px(leeway: Tensor) -> Tensor:
    growth = torch.exp(leeway.clamp(min=0))
    return (growth - 1 / growth) / 2  # a sinh, which the exporter lacks


class Limits(NamedTuple):
    """Scalars, as tensors so that they may change under a recorded CUDA graph."""

    cx_offset_px: Tensor
    lowest_px: Tensor  # of the disparities to report
    highest_px: Tensor
    min_confidence: Tensor
    focal_px: Tensor
    cx_px: Tensor
    cy_px: Tensor


class FilteredMaps(NamedTuple):
    """The fields of `StereoResult` that go by these names."""

    disparity_px: Tensor
    confidence: Tensor
    occlusion: Tensor
    transparency: Tensor
    guessed_disparity_px: Tensor
    broken_share: Tensor
    instance_edge: Tensor
    centre_offset_px: Tensor
    right_transparency: Tensor
    nearest_disparity_px: Tensor


def filter_maps(maps: Tensor, stokes: list[Tensor], covered: list[Tensor], limits: Limits) -> FilteredMaps:
    """The network's maps [C, H, W] as `StereoResult`'s images. The lists hold both views' [3, H, W] and [H, W]."""
    guided = len(maps) == _N_MAPS
    finite = maps.sum(0).isfinite()
    maps = torch.where(finite, functional.pad(maps, (0, 0, 0, 0, 0, _N_MAPS - len(maps))), 0)
    match_px, confidence, occlusion, transparency = maps[:4]
    disparity_px = match_px + limits.cx_offset_px
    nearest_px = disparity_px + _leeway_px(maps[12]) if guided else torch.full_like(disparity_px, torch.inf)
    # Very fine texture looks like noise too, but it matches.
    unmatched = (confidence > 0.5).float().mean() < 0.1
    if guided:
        confidence = doubted(confidence, occlusion, transparency, stokes[0][0])
        lens = Lens(limits.focal_px, limits.cx_px, limits.cy_px)
        matches = Matches(disparity_px, confidence, transparency)
        disparity_px, confidence, transparency = with_flat_surfaces(matches, maps[8:12], stokes[0], lens)
    seen = seen_by_right(disparity_px - limits.cx_offset_px, covered[1])
    in_range = (disparity_px >= limits.lowest_px) & (disparity_px <= limits.highest_px)
    left_blind, right_blind = (featureless(view[0]) & unmatched for view in stokes)
    left_covered = covered[0] & ~left_blind
    sighted = finite & left_covered & ~right_blind
    possible = sighted & seen & in_range & ~flying_pixels(disparity_px)
    confidence = confidence * possible
    trusted_px = torch.where(possible & (confidence >= limits.min_confidence), disparity_px, torch.nan)
    return FilteredMaps(
        without_speckles(trusted_px),
        confidence,
        torch.where(seen, occlusion, 1),
        transparency * left_covered,
        disparity_px,
        (~finite).float().mean(),
        maps[5],
        maps[6:8],
        maps[4] * covered[1],
        torch.where(sighted, nearest_px, torch.inf),
    )
