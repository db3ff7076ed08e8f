"""What every matcher returns."""

from typing import NamedTuple

from torch import Tensor

TOLERANCE_PX = 2.0  # confidence is the probability of an error within this


class MatcherOutput(NamedTuple):
    """For the left view."""

    match_px: Tensor  # [B, 1, H, W] x_left - x_right
    confidence_logit: Tensor  # [B, 1, H, W] that the match is within 2 px
    occlusion_logit: Tensor  # [B, 1, H, W] that the right camera does not see the pixel
    plan: Tensor  # [B, H/4, W/4, W/4] Sinkhorn's probabilities, for the loss
    stages_px: list[Tensor]  # [B, 1, H/4, W/4] each, in full-size pixels, for the loss
    # [B, 1, H/4, W/4]: asinh of the pixels by which the truth may be nearer than the match; None if it is not predicted
    leeway: Tensor | None = None
