"""The polarization that two ordinary cameras measure together, behind a level filter and an upright one."""

import torch
from torch import Tensor
from torch.nn import functional

from .inputs import noise_floor
from .layers import local_mean, stacked, warped
from .output import MatcherOutput

_PRIOR_SHARE = 0.8


def tempered(prior: Tensor) -> Tensor:
    """The prior's logits [B, C, h, w], less sure of glass: the difference is a faint cue, which they would drown."""
    return stacked([_PRIOR_SHARE * prior[:, :1], prior[:, 1:]])


def with_difference(views: Tensor, first: MatcherOutput) -> Tensor:
    """Both views [2B, 3, H, W], with S1 from their difference along the matches of a first pass. S2 stays 0."""
    left, right = views.chunk(2)
    level, upright = left[:, :1], warped(right[:, :1], first.match_px)
    floor = noise_floor(left)
    # Smoothed, because an edge that is matched half a pixel off would read as polarized.
    ratio = local_mean(level - upright, 3) / (local_mean(level + upright, 3) + floor)
    ratio = ratio * torch.sigmoid(-first.occlusion_logit)
    right_match_px = warped(first.match_px, -first.match_px)
    light = views[:, :1]
    s1 = light * torch.cat([ratio, warped(ratio, -right_match_px)])
    return functional.pad(torch.cat([light, s1], 1), (0, 0, 0, 0, 0, 1))
