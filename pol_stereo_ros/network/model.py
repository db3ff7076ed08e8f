"""Pol-S2M2: the segmenter, and the matcher that it steers."""

import torch
from torch import Tensor, nn

from .compact import CompactMatcher
from .config import NetworkConfig
from .injections import PolarizationCue
from .inputs import intensity_planes, polarization_planes
from .layers import packed
from .output import MatcherOutput
from .prior import PRIOR_CHANNELS, PriorHead
from .published.matcher import PublishedMatcher
from .segmenter import Segmentation, Segmenter
from .witness import Witness

SIZE_MULTIPLE = 32
SPOTTING_PARTS = ("prior_head.", "witness.")  # how the names of their tensors begin


def _or_silent(prior: Tensor | None, stokes: Tensor) -> Tensor:
    batch, _, height, width = stokes.shape
    return stokes.new_zeros(batch, PRIOR_CHANNELS, height // 4, width // 4) if prior is None else prior


class PolS2M2(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.segmenter = Segmenter(config.guided)
        self.prior_head = PriorHead() if config.guided else None
        self.witness = Witness() if config.guided else None
        self.matcher = CompactMatcher(config) if config.matcher == "compact" else PublishedMatcher(config)

    def _polarization(self, stokes: Tensor) -> Tensor:
        planes = polarization_planes(stokes)
        return planes if self.config.see_polarization else torch.zeros_like(planes)

    def witnessed(self, stokes: Tensor, prior: Tensor | None) -> Tensor | None:
        """The `prior` to give for views [B, 3, H, W] that measure polarization. Training mocks it."""
        if self.witness is None or not self.config.see_polarization:
            return prior
        return self.witness(stokes, _or_silent(prior, stokes))

    def segment(self, stokes: Tensor, prior: Tensor | None = None) -> Segmentation:
        """Single views [B, 3, H, W], without the matcher."""
        planes = packed(intensity_planes(stokes), self._polarization(stokes))
        return self.segmenter(planes, _or_silent(prior, stokes), stokes.shape[0])

    def forward(
        self, left: Tensor, right: Tensor, search: Tensor, segment: bool = True, prior: Tensor | None = None
    ) -> tuple[MatcherOutput, Segmentation | None]:
        """The left view's matches, and both views' segmentation, the left ones first (None unless `segment`).

        left, right: rectified Stokes images [B, 3, H, W]; H and W are multiples of SIZE_MULTIPLE.
        search: [B, 4] pixels: the lowest and highest match to search, cx_right - cx_left, and the focal length.
        prior: both views' logits [2B, PRIOR_CHANNELS, H/4, W/4], the left ones first.
        """
        stokes = torch.cat([left, right]).contiguous()
        intensity, cue, segmentation = intensity_planes(stokes), None, None
        if segment:
            planes = self._polarization(stokes)
            segmentation = self.segmenter(packed(intensity, planes), _or_silent(prior, stokes), left.shape[0])
            injected = self.config.inject_input or self.config.inject_fusion or self.config.inject_correlation
            if injected or self.matcher.always_takes_cue:
                # Detached, so that it stays the probability of glass and does not bend to suit the matcher.
                cue = PolarizationCue(
                    planes, torch.sigmoid(segmentation.glass_logit.detach()), segmentation.relief, segmentation.features
                )
        return self.matcher(packed(self.matcher.prepared(stokes, intensity)), search, cue), segmentation
