"""Pol-S2M2: the segmenter, and the matcher that it steers."""

import torch
from torch import Tensor, nn

from .compact import CompactMatcher, MatcherOutput
from .config import NetworkConfig
from .injections import PolarizationCue
from .inputs import intensity_planes, polarization_planes
from .layers import packed
from .segmenter import Segmenter

SIZE_MULTIPLE = 32


class PolS2M2(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.segmenter = Segmenter()
        self.matcher = CompactMatcher(config)

    def segment(self, stokes: Tensor) -> Tensor:
        """Glass logits [B, 1, H, W] of single views [B, 3, H, W], without the matcher."""
        return self.segmenter(packed(intensity_planes(stokes), polarization_planes(stokes)))[0]

    def forward(
        self, left: Tensor, right: Tensor, rig: Tensor, polarized: bool = True
    ) -> tuple[MatcherOutput, Tensor | None]:
        """The left view's matches, and both views' glass logits [2B, 1, H, W] (None unless `polarized`).

        left, right: rectified Stokes images [B, 3, H, W]; H and W are multiples of SIZE_MULTIPLE.
        rig: [B, 4] pixels: the lowest and highest match to search, cx_right - cx_left, and the focal length.
        """
        stokes = torch.cat([left, right]).contiguous()
        intensity, cue, glass_logit = intensity_planes(stokes), None, None
        if polarized:
            planes = polarization_planes(stokes)
            glass_logit, features = self.segmenter(packed(intensity, planes))
            if self.config.inject_input or self.config.inject_fusion or self.config.inject_correlation:
                # Detached, so that it stays the probability of glass and does not bend to suit the matcher.
                cue = PolarizationCue(planes, torch.sigmoid(glass_logit.detach()), features)
        return self.matcher(packed(intensity), rig, cue), glass_logit
