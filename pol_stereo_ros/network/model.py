"""Pol-S2M2: the segmenters, and the matcher that they steer."""

import torch
from torch import Tensor, nn

from .compact import CompactMatcher
from .config import NetworkConfig
from .crossed import tempered, with_difference
from .injections import PolarizationCue
from .inputs import intensity_planes, polarization_planes, shows_polarization, without_polarization
from .layers import packed
from .output import MatcherOutput, NetworkOutput
from .polarization_segmenter import PolarizationSegmenter, with_vote
from .prior import PRIOR_CHANNELS, PriorHead
from .published.matcher import PublishedMatcher
from .segmenter import Segmentation, Segmenter

SIZE_MULTIPLE = 32
SEGMENTATION_PARTS = ("prior_head.", "witness.")  # how the names of their tensors begin


class PolS2M2(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.segmenter = Segmenter(config.guided)
        self.prior_head = PriorHead() if config.guided else None
        self.witness = PolarizationSegmenter() if config.guided else None  # the name that weights files give it
        self.matcher = CompactMatcher(config) if config.matcher == "compact" else PublishedMatcher(config)

    def _segmented(
        self, views: Tensor, intensity: Tensor, prior: Tensor, n_left: int
    ) -> tuple[Segmentation, PolarizationCue]:
        planes = polarization_planes(views)
        if not self.config.see_polarization:
            planes = torch.zeros_like(planes)
        segmentation = self.segmenter(packed(intensity, planes), prior, n_left)
        # Detached, so that it stays the probability of glass and does not bend to suit the matcher.
        glass = torch.sigmoid(segmentation.glass_logit.detach())
        return segmentation, PolarizationCue(planes, glass, segmentation.relative_depth, segmentation.features)

    def _matched(self, views: Tensor, intensity: Tensor, search: Tensor, cue: PolarizationCue | None) -> MatcherOutput:
        injected = self.config.inject_input or self.config.inject_fusion or self.config.inject_correlation
        images = packed(self.matcher.prepared(views, intensity))
        return self.matcher(images, search, cue if injected or self.matcher.always_takes_cue else None)

    def forward(
        self,
        left: Tensor,
        right: Tensor | None = None,
        search: Tensor | None = None,
        prior: Tensor | None = None,
        polarization: str = "stokes",
        vote: bool = True,
    ) -> NetworkOutput:
        """Segments every view, and matches pairs. Training, every backend and single cameras all run this.

        left, right: rectified Stokes images [B, 3, H, W]; H and W are multiples of SIZE_MULTIPLE.
        search: [B, 4] pixels: the lowest and highest match to search, cx_right - cx_left, and the focal length.
        prior: every view's logits [2B, PRIOR_CHANNELS, H/4, W/4], the left ones first.
        polarization: what the views offer: "stokes", "crossed" or "none".
        vote: whether the polarization segmenter adds its logits to the prior's. Training often drops them.
        """
        views = (left if right is None else torch.cat([left, right])).contiguous()
        intensity = intensity_planes(views)
        if search is not None and not self.config.guided and polarization != "stokes":
            return NetworkOutput(self._matched(views, intensity, search, None), None, None)
        n_views, _, height, width = views.shape
        if prior is None:
            prior = views.new_zeros(n_views, PRIOR_CHANNELS, height // 4, width // 4)
        if polarization != "stokes":
            views = without_polarization(views)
        if search is not None and polarization == "crossed":
            with torch.no_grad():
                _, cue = self._segmented(views, intensity, prior, left.shape[0])
                first_pass = self._matched(views, intensity, search, cue)
            views = with_difference(views, first_pass)
            prior = tempered(prior)
        polarization_logit = None
        if vote and polarization != "none" and self.witness is not None and self.config.see_polarization:
            polarization_logit = self.witness(views, intensity)
            # A view without any polarization is no evidence against glass.
            say = shows_polarization(views) if polarization == "stokes" else 1
            prior = with_vote(prior, say * polarization_logit.detach())
        segmentation, cue = self._segmented(views, intensity, prior, left.shape[0])
        matches = None if search is None else self._matched(views, intensity, search, cue)
        return NetworkOutput(matches, segmentation, polarization_logit)
