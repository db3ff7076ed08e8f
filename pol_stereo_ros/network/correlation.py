"""The compact matcher's all-pairs correlation of each row, at quarter size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import geodesic
from .encoder import CHANNELS
from .injections import CorrelationWeight, PolarizationCue
from .layers import conv, neighbours

_PATCH = 6


def unit_length(features: Tensor, floor: float = 1e-3) -> Tensor:
    return features * torch.rsqrt((features * features).sum(1, keepdim=True) + floor * floor)


class Correlation(nn.Module):
    """Learned features beside plain patch correlation, which makes a working matcher before any training."""

    patch_filters: Tensor

    def __init__(self, inject_correlation: bool) -> None:
        super().__init__()
        filters = (torch.eye(_PATCH**2) - 1 / _PATCH**2).reshape(-1, 1, _PATCH, _PATCH)
        self.register_buffer("patch_filters", filters, persistent=False)
        self.describe = conv(CHANNELS, CHANNELS)
        self.gates = conv(CHANNELS, 2, 1, gain=0.1)
        self.controls = conv(CHANNELS, 7, gain=0.1)
        self.aggregation = geodesic.Aggregation()
        self.pol_weight = CorrelationWeight(strength=0.5) if inject_correlation else None

    def _patches(self, intensity: Tensor) -> Tensor:
        half = functional.avg_pool2d(0.25 * intensity[:, 1:] + intensity[:, :1], 2)
        # Blurred along the row, because a true match may lie halfway between two columns of the volume.
        half = (half + neighbours(half, [(0, -1), (0, 1)]).mean(1, keepdim=True)) / 2
        padded = functional.pad(half, (2, 2, 2, 2), mode="replicate")
        return unit_length(functional.conv2d(padded, self.patch_filters, stride=2), floor=0.1)

    def forward(
        self, intensity: Tensor, features: Tensor, context: Tensor, glass: Tensor, cue: PolarizationCue | None
    ) -> tuple[Tensor, Tensor]:
        """Scores for Sinkhorn, and the aggregated similarity that the refiners consult: both [B, h, w, w].

        intensity [2B, 2, 4h, 4w], features [2B, C, h, w] and glass [2B, 1, h, w] hold both views;
        context [B, C, h, w] is the left one's.
        """
        patch_logit, learned_logit = self.gates(features).chunk(2, 1)
        if self.pol_weight is not None:
            patch_logit = patch_logit - 3 * glass  # what shows through glass belongs to the background
        patches = torch.sigmoid(patch_logit + 1.5) * self._patches(intensity)
        learned = torch.sigmoid(learned_logit) * unit_length(self.describe(features))
        left, right = torch.cat([patches, learned], 1).chunk(2)
        volume = left.permute(0, 2, 3, 1) @ right.transpose(1, 2)
        if cue is not None and self.pol_weight is not None:
            volume = volume + self.pol_weight(cue)

        edges, say, sharpness, threshold = self.controls(context).split([2, 2, 2, 1], 1)
        costs = geodesic.step_costs(2 * edges - 0.5, glass.chunk(2)[0])
        smooth = self.aggregation(volume, *geodesic.mixing_weights(costs, 4 * torch.tanh(say / 2)))
        sharpness = torch.exp(2 * torch.tanh(sharpness / 2))[..., None]
        return volume * (2 * sharpness[:, 0]) + (smooth - 0.2 * threshold[:, 0, ..., None] - 0.2) * (
            20 * sharpness[:, 1]
        ), smooth
