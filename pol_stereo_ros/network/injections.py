"""Where polarization enters a matcher. Each injection adds a term, so leaving it out is plain stereo.

A is `InputInjection`, B is the third stream of `fusion.GatedFusion`, and C is `CorrelationWeight`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .inputs import POLARIZATION_CHANNELS
from .layers import FeatureModule, packed, pooled, zeroed


class PolarizationCue(NamedTuple):
    """Both views along the batch axis, the left ones first."""

    planes: Tensor  # [2B, 3, H, W]
    glass: Tensor  # [2B, 1, H, W] probability
    relative_depth: Tensor  # [2B, 1, H/4, W/4], and
    features: Tensor  # [2B, C, H/4, W/4] from the segmenter


class InputInjection(FeatureModule):
    """A: the weights that the encoder's first convolution gains for the polarization channels."""

    def __init__(self, first: nn.Conv2d) -> None:
        super().__init__()
        kernel, stride, padding = first.kernel_size[0], first.stride[0], int(first.padding[0])
        self.conv = zeroed(
            nn.Conv2d(POLARIZATION_CHANNELS + 1, first.out_channels, kernel, stride, padding, bias=False)
        )

    def forward(self, cue: PolarizationCue) -> Tensor:
        return self.conv(packed(cue.planes, cue.glass))


class CorrelationWeight(nn.Module):
    """C: glass matches glass, and polarization matches like polarization.

    The correlation is signed, so a weight below 1 would raise a negative score. Sinkhorn works on
    exp(score), so adding this logarithm multiplies that by `pol_weight`.
    """

    def __init__(self, strength: float) -> None:
        """`strength` is the penalty of matching glass with non-glass at the start of training."""
        super().__init__()
        self.strengths = nn.Parameter(strength * torch.tensor([0.05] * POLARIZATION_CHANNELS + [1.0]))

    def forward(self, cue: PolarizationCue) -> Tensor:
        """log pol_weight [B, H/4, W/4, W/4]: minus a weighted squared distance between left and right pixels."""
        left, right = packed(pooled(cue.planes, 4), pooled(cue.glass, 4)).permute(0, 2, 3, 1).chunk(2)
        strengths = self.strengths.abs()
        own_left, own_right = ((view * view * strengths).sum(-1, keepdim=True) for view in (left, right))
        # Expanding the square makes it one small matrix product.
        ones = torch.ones_like(own_left)
        return torch.cat([2 * strengths * left, -own_left, ones], -1) @ torch.cat(
            [right, ones, -own_right], -1
        ).transpose(2, 3)
