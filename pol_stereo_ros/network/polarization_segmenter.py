"""A second opinion on glass, from polarization alone, which is added to the prior's."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.surfaces import Surface
from .inputs import intensity_planes, polarization_planes
from .layers import packed, stacked
from .prior import PRIOR_CHANNELS
from .segmenter import Segmenter

# Its logits count for more than the prior's, which is sure even of a printed picture of a glass.
_WEIGHT_FOR, _WEIGHT_AGAINST = 1.5, 2.0


class PolarizationSegmenter(nn.Module):
    """A segmenter without the prior, which has a loss of its own.

    The prior knows what real things look like, and this knows how glass polarizes. They seldom make the same mistake.
    """

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Segmenter(guided=False)

    def forward(self, stokes: Tensor, intensity: Tensor | None = None) -> Tensor:
        """Views [B, 3, H, W] to logits of glass [B, 1, H, W]. `intensity` saves computing their planes again."""
        planes = packed(intensity_planes(stokes) if intensity is None else intensity, polarization_planes(stokes))
        no_prior = planes.new_zeros(1, PRIOR_CHANNELS, 1, 1)
        return self.segmenter(planes, no_prior, 0).glass_logit


def vote(logit: Tensor) -> Tensor:
    """Its logits [B, 1, H, W] to what they add to the prior's logit of glass, [B, 1, H/4, W/4]."""
    logit = functional.avg_pool2d(logit, 4)
    return _WEIGHT_FOR * logit.clamp(min=0) + _WEIGHT_AGAINST * logit.clamp(max=0)


def with_vote(prior: Tensor, logit: Tensor) -> Tensor:
    """The prior's logits [B, PRIOR_CHANNELS, H/4, W/4], with the vote of its logits [B, 1, H, W] added."""
    # A pane in a frame mostly lies beyond what it can see, so it has no say there.
    say = torch.sigmoid(-prior[:, Surface.PANE : Surface.PANE + 1]) ** 2
    return stacked([prior[:, :1] + say * vote(logit), prior[:, 1:]])
