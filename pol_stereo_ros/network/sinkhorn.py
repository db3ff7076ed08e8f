"""Matching each row of the left view to the same row of the right, by optimal transport."""

from typing import NamedTuple

import torch
from torch import Tensor

_NEGLIGIBLE = -50.0  # exp of anything lower would soon be a denormal, which CPUs are slow on


class Matches(NamedTuple):
    """Each [B, 1, H, W]."""

    match: Tensor  # x_left - x_right, in the volume's pixels
    confidence: Tensor  # the mass near that match
    visibility: Tensor  # the mass that any right pixel took


def transport(scores: Tensor, iterations: int = 3) -> Tensor:
    """Scores [B, H, W, W] of (left, right) pixel pairs to probabilities; rows sum to at most 1.

    A dustbin of score 0 on each side takes the occluded pixels. It bounds the scaling factors, so one
    subtraction per column keeps the iteration in range, and no logarithm of the volume is needed.
    """
    width = scores.shape[-1]
    peak = scores.detach().amax(2, keepdim=True).clamp(min=0)
    kernel, bin_row = torch.exp((scores - peak).clamp(min=_NEGLIGIBLE)), torch.exp((-peak).clamp(min=_NEGLIGIBLE))
    rows, rows_bin = torch.ones_like(peak), torch.ones_like(peak[..., :1])  # all [B, H, 1, *]
    for _ in range(iterations):
        columns = 1 / (rows @ kernel + rows_bin * bin_row)
        columns_bin = width / (rows.sum(-1, keepdim=True) + rows_bin)
        rows = 1 / ((kernel @ columns.transpose(2, 3)).transpose(2, 3) + columns_bin)
        rows_bin = width / ((bin_row * columns).sum(-1, keepdim=True) + columns_bin)
    return kernel * columns * rows.transpose(2, 3)


def _at_columns(volume: Tensor, columns: Tensor) -> Tensor:
    """`volume` [..., W] at whole `columns` [..., N]; 0 where a column is outside it, or is NaN."""
    inside = (columns > -1) & (columns < volume.shape[-1])
    return volume.gather(-1, torch.where(inside, columns, 0).long()) * inside


def best_matches(plan: Tensor, radius: int) -> Matches:
    """The mean of each row of `plan` [B, H, W, W] within `radius` of its peak."""
    width = plan.shape[-1]
    # An argmax, written out: OpenVINO's own is four times slower.
    x, rows = torch.arange(width, device=plan.device, dtype=plan.dtype), plan.detach()
    peak = torch.where(rows < rows.amax(-1, keepdim=True), 0, x).amax(-1, keepdim=True)
    columns = peak + torch.arange(-radius, radius + 1, device=plan.device)
    weights = _at_columns(plan, columns)
    confidence = weights.sum(-1)
    right_x = (weights * columns).sum(-1) / confidence.clamp(min=1e-30)
    match = x - right_x
    return Matches(match[:, None], confidence[:, None], plan.sum(-1)[:, None])


def look_up(volume: Tensor, match: Tensor) -> Tensor:
    """Interpolate `volume` [B, H, W, W'] at matches [B, N, H, W]; 0 outside the right view."""
    width = volume.shape[-2]
    right_x = (torch.arange(width, device=volume.device) - match).permute(0, 2, 3, 1)
    taps = torch.cat([right_x.floor(), right_x.floor() + 1], -1)
    shares = 1 - (taps - torch.cat([right_x, right_x], -1)).abs()
    low, high = (_at_columns(volume, taps) * shares).chunk(2, -1)
    return (low + high).permute(0, 3, 1, 2)
