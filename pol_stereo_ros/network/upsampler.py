"""Learned upsampling from quarter to full size, which also judges the result."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .encoder import CHANNELS, HALF_CHANNELS
from .layers import conv, conv_relu, neighbours, packed, squashed

_WINDOW = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]


class Upsampler(nn.Module):
    """Each pixel is a convex mix of the 3x3 coarse pixels around it."""

    bilinear_logits: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.coarse = conv(CHANNELS + len(_WINDOW), 4 * HALF_CHANNELS, 1)
        self.guide = conv(HALF_CHANNELS + 4, HALF_CHANNELS, 1)
        self.body = conv_relu(HALF_CHANNELS, HALF_CHANNELS)
        self.head = conv(HALF_CHANNELS, 4 * len(_WINDOW), 1, gain=0.1)
        self.verdict = conv(HALF_CHANNELS, 2, 1, gain=0.1)
        self.coarse_verdict = nn.Sequential(conv_relu(CHANNELS + 4, 16, dilation=2), conv(16, 2, 1, gain=0.1))
        self.spread_weight = nn.Parameter(torch.tensor([-0.3, 0.0])[:, None, None])
        tent = (1 - (torch.arange(-1, 2)[:, None] - (torch.arange(4) - 1.5) / 4).abs()).clamp(min=0.02)
        self.register_buffer(
            "bilinear_logits", torch.log(tent[:, None, :, None] * tent[None, :, None]).reshape(9, 4, 4), False
        )

    def forward(
        self, match: Tensor, hidden: Tensor, hints: Tensor, half: Tensor, glass: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The match in full-size pixels [B, 1, H, W], and logits of confidence and occlusion [B, 2, H, W].

        match, hidden and hints are at quarter size, half at half size, and glass at full size.
        """
        batch, _, height, width = match.shape
        differences = 4 * (neighbours(match, _WINDOW) - match)
        coarse = functional.pixel_shuffle(self.coarse(packed(hidden, squashed(differences.detach()))), 2)
        features = self.body(functional.relu(self.guide(packed(half, functional.pixel_unshuffle(glass, 2))) + coarse))
        logits = functional.pixel_shuffle(self.head(features).contiguous(), 2).reshape(batch, 9, height, 4, width, 4)
        logits = (2 * logits + self.bilinear_logits[:, None, :, None]).reshape(batch, 9, 4 * height, 4 * width)
        # Softmax, written out: ONNX Runtime's own is ten times slower over so short an axis.
        weights = torch.exp(logits - logits.detach().amax(1, keepdim=True))
        weights = weights / weights.sum(1, keepdim=True)
        differences, centre = (
            functional.interpolate(x.contiguous(), scale_factor=4.0) for x in (differences, 4 * match)
        )
        step = (weights * differences).sum(1, keepdim=True)
        # A mix of distant disparities is a point floating between two surfaces.
        spread = (weights.detach() * (differences.detach() - step.detach()).abs()).sum(1, keepdim=True)
        verdict = self.verdict(features) + functional.interpolate(
            self.coarse_verdict(packed(hidden, hints)), scale_factor=2.0, mode="bilinear"
        )
        verdict = functional.interpolate(verdict.contiguous(), scale_factor=2.0, mode="bilinear")
        return centre + step, 2 * verdict + 4 * self.spread_weight * torch.log(1 + spread)
