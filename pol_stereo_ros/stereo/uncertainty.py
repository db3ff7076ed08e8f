"""Lowering the confidence of matches that may put a depth behind an obstacle. All maps are [H, W]."""

import torch
from torch import Tensor
from torch.nn import functional

from ..network.layers import local_mean
from .coarse_grid import as_grid, averaged, enlarged

_AROUND_CELLS = 5
_UNCERTAINTY_SHARE = 3.0
_CALM_CONFIDENCE = 0.75
_GLASS_ODDS = 1.4  # on held-out scenes, matches on glass are right more often than the network says, by these odds
_BAR_REACH_PX = 7
_BAR_CONTRAST = 1.5
_BAR_UNCERTAINTY = 2.0  # times that of any other pixel


def _amid_uncertainty(confidence: Tensor) -> Tensor:
    """A few hopeful matches among many doubtful ones are mostly wrong."""
    around = local_mean(as_grid(averaged(confidence[None]))[None], _AROUND_CELLS)[0].flatten(1)
    unrest = (_CALM_CONFIDENCE - enlarged(around, confidence)[0]).clamp(min=0)
    return confidence - _UNCERTAINTY_SHARE * (1 - confidence) * unrest


def _on_a_bar(intensity: Tensor) -> Tensor:
    """Bool: much darker or brighter than both sides. A fence's bar matches the next one as well as its own."""
    reach = _BAR_REACH_PX
    padded = functional.pad(intensity[None], (reach, reach), mode="replicate")[0]
    sides = padded[:, : -2 * reach], padded[:, 2 * reach :]
    return (intensity * _BAR_CONTRAST < torch.minimum(*sides)) | (intensity > _BAR_CONTRAST * torch.maximum(*sides))


def adjusted_confidence(confidence: Tensor, occlusion: Tensor, transparency: Tensor, intensity: Tensor) -> Tensor:
    glass = _GLASS_ODDS * confidence / (1 + (_GLASS_ODDS - 1) * confidence)
    # What only the left camera sees may be anything, such as a finger before the lens.
    most = torch.where(occlusion > 0.5, 1 - occlusion, 1)
    confidence, glass = torch.minimum(confidence, most), torch.minimum(glass, most)
    opaque = _amid_uncertainty(
        torch.where(_on_a_bar(intensity), 1 - _BAR_UNCERTAINTY * (1 - confidence), confidence).clamp(min=0)
    )
    return torch.lerp(opaque.clamp(min=0), glass, transparency)
