"""Pol-S2M2: the segmenter, and the matcher that it steers."""

import torch
from torch import Tensor, nn

from .compact import CompactMatcher, MatcherOutput
from .config import NetworkConfig
from .injections import PolarizationCue
from .inputs import intensity_planes, polarization_planes
from .layers import packed
from .segmenter import Segmentation, Segmenter

SIZE_MULTIPLE = 32


class PolS2M2(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.segmenter = Segmenter()
        self.matcher = CompactMatcher(config)

    def segment(self, stokes: Tensor) -> Segmentation:
        """Single views [B, 3, H, W], without the matcher."""
        return self.segmenter(packed(intensity_planes(stokes), polarization_planes(stokes)))

    def forward(
        self, left: Tensor, right: Tensor, rig: Tensor, polarized: bool = True
    ) -> tuple[MatcherOutput, Segmentation | None]:
        """The left view's matches, and both views' segmentation, the left ones first (None unless `polarized`).

        left, right: rectified Stokes images [B, 3, H, W]; H and W are multiples of SIZE_MULTIPLE.
        rig: [B, 4] pixels: the lowest and highest match to search, cx_right - cx_left, and the focal length.
        """
        stokes = torch.cat([left, right]).contiguous()
        intensity, cue, seen = intensity_planes(stokes), None, None
        if polarized:
            planes = polarization_planes(stokes)
            seen = self.segmenter(packed(intensity, planes))
            if self.config.inject_input or self.config.inject_fusion or self.config.inject_correlation:
                # Detached, so that it stays the probability of glass and does not bend to suit the matcher.
                cue = PolarizationCue(planes, torch.sigmoid(seen.glass_logit.detach()), seen.relief, seen.features)
        return self.matcher(packed(intensity), rig, cue), seen
