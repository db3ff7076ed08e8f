"""Deciding which matches deserve a depth."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.occlusion import right_columns
from ..network.output import Predictions
from .coarse_grid import Lens, block_means
from .flat_surfaces import with_flat_surfaces
from .photometry import Textures
from .surface_planes import Matches, surface_planes
from .uncertainty import adjusted_confidence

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
    blocks = block_means(intensity[None])[0]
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


def _sinh(x: Tensor) -> Tensor:
    """The exporter lacks it."""
    growth = torch.exp(x)
    return (growth - 1 / growth) / 2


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
    right_transparency: Tensor
    nearest_disparity_px: Tensor
    filled: Tensor
    bench: Tensor
    planes: Tensor


def filter_maps(
    predicted: Predictions, stokes: list[Tensor], covered: list[Tensor], limits: Limits, guided: bool
) -> FilteredMaps:
    """One pair's predictions as `StereoResult`'s images. The lists hold both views' [3, H, W] and [H, W]."""
    finite = (predicted.match_px + predicted.confidence + predicted.occlusion + predicted.transparency)[0, 0].isfinite()

    def image(planes: Tensor) -> Tensor:
        return torch.where(finite, planes[0, 0], 0)

    disparity_px = image(predicted.match_px) + limits.cx_offset_px
    confidence = image(predicted.confidence)
    occlusion = image(predicted.occlusion)
    transparency = image(predicted.transparency)
    nearest_px = torch.full_like(disparity_px, torch.inf)
    # Very fine texture looks like noise too, but it matches.
    unmatched = (confidence > 0.5).float().mean() < 0.1
    surfaces = torch.where(finite, predicted.surfaces[0], 0)
    lens = Lens(limits.focal_px, limits.cx_px, limits.cy_px)
    if guided:
        nearest_px = disparity_px + _sinh(image(predicted.upper_quantile).clamp(min=0))
        matches = Matches(
            disparity_px, adjusted_confidence(confidence, occlusion, transparency, stokes[0][0]), transparency
        )
        textures = Textures(stokes[0], stokes[1], disparity_px, limits.cx_offset_px)
        planes = surface_planes(matches, surfaces, stokes[0], textures, lens)
        matches, filled, bench = with_flat_surfaces(matches, planes, surfaces, stokes[0][0], textures)
        disparity_px, confidence, transparency = matches
    else:
        planes = surface_planes(Matches(disparity_px, confidence, transparency), surfaces, stokes[0], None, lens)
        filled = bench = torch.zeros_like(finite)
    seen = seen_by_right(disparity_px - limits.cx_offset_px, covered[1])
    in_range = (disparity_px >= limits.lowest_px) & (disparity_px <= limits.highest_px)
    left_blind, right_blind = (featureless(view[0]) & unmatched for view in stokes)
    left_covered = covered[0] & ~left_blind
    sighted = finite & left_covered & ~right_blind
    possible = sighted & seen & in_range & ~flying_pixels(disparity_px)
    confidence = confidence * possible
    trusted_px = torch.where(possible & (confidence >= limits.min_confidence), disparity_px, torch.nan)
    trusted_px = without_speckles(trusted_px)
    return FilteredMaps(
        disparity_px=trusted_px,
        confidence=confidence,
        occlusion=torch.where(seen, occlusion, 1),
        transparency=transparency * left_covered,
        guessed_disparity_px=disparity_px,
        broken_share=(~finite).float().mean(),
        right_transparency=image(predicted.right_transparency) * covered[1],
        nearest_disparity_px=torch.where(sighted, nearest_px, torch.inf),
        filled=filled & ~trusted_px.isnan(),
        bench=bench & sighted,
        planes=planes.coefficients,
    )
