"""What the network returns: everything for the losses, and named maps for its readers."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .prior import PRIOR_CHANNELS
from .segmenter import Segmentation

TOLERANCE_PX = 2.0  # confidence is the probability of an error within this
_UNBOUNDED = 11.0  # the asinh of tens of thousands of pixels


class MatcherOutput(NamedTuple):
    """For the left view."""

    match_px: Tensor  # [B, 1, H, W] x_left - x_right
    confidence_logit: Tensor  # [B, 1, H, W] that the match is within 2 px
    occlusion_logit: Tensor  # [B, 1, H, W] that the right camera does not see the pixel
    plan: Tensor  # [B, H/4, W/4, W/4] Sinkhorn's probabilities, for the loss
    stages_px: list[Tensor]  # [B, 1, H/4, W/4] each, in full-size pixels, for the loss
    # [B, 1, H/4, W/4]: asinh of an upper quantile of the true match minus this one; None if it is not predicted
    upper_quantile: Tensor | None = None


class NetworkOutput(NamedTuple):
    """A part that did not run gives None."""

    matches: MatcherOutput | None
    segmentation: Segmentation | None  # of both views, the left ones first
    polarization_logit: Tensor | None  # [2B, 1, H, W] of glass, by the polarization segmenter alone


class Predictions(NamedTuple):
    """Each is [B, 1, H, W] and of the left view, unless it says otherwise. Weights that lack one give zeros.

    The fields name the outputs of every backend's graph, and `StereoResult.predicted` reads any of them.
    """

    match_px: Tensor  # x_left - x_right
    confidence: Tensor
    occlusion: Tensor
    transparency: Tensor
    right_transparency: Tensor
    instance_edge: Tensor
    centre_offset_px: Tensor  # [B, 2, H, W]
    surfaces: Tensor  # [B, 4, H, W]: the probability of each Surface after OTHER
    upper_quantile: Tensor  # as in MatcherOutput, and very large where it is not predicted

    def cropped(self, height: int, width: int) -> "Predictions":
        return Predictions(*(planes[..., :height, :width] for planes in self))


def predictions(output: NetworkOutput) -> Predictions:
    """Of a pair."""
    matches, segmentation, _ = output
    assert matches is not None
    zeros = torch.zeros_like(matches.match_px)

    def enlarged(planes: Tensor) -> Tensor:
        return functional.interpolate(planes, zeros.shape[2:], mode="bilinear")

    glass = (zeros, zeros) if segmentation is None else torch.sigmoid(segmentation.glass_logit).chunk(2)
    parts = None if segmentation is None else segmentation.parts
    return Predictions(
        match_px=matches.match_px,
        confidence=torch.sigmoid(matches.confidence_logit),
        occlusion=torch.sigmoid(matches.occlusion_logit),
        transparency=glass[0],
        right_transparency=zeros if parts is None else glass[1],
        instance_edge=zeros if parts is None else torch.sigmoid(enlarged(parts.edge_logit)),
        centre_offset_px=zeros.repeat(1, 2, 1, 1) if parts is None else enlarged(parts.centre_offset_px),
        surfaces=(
            zeros.repeat(1, PRIOR_CHANNELS - 1, 1, 1)
            if parts is None
            else torch.sigmoid(enlarged(parts.surface_logits))
        ),
        upper_quantile=zeros + _UNBOUNDED if matches.upper_quantile is None else enlarged(matches.upper_quantile),
    )
