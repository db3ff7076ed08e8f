"""A wide look at the refined match, between two local refinements.

The local refiner sees a few pixels. Whether a blank patch is a bin's side, or a glass's mouth is open, shows only in
the shape of the whole. Like the refiners, this sees differences of disparity and never its value.
"""

from torch import Tensor, nn
from torch.nn import functional

from .encoder import CHANNELS
from .layers import FeatureModule, Residual, conv, conv_relu, doubled, neighbours, packed, squashed, zeroed
from .segmenter import FEATURE_CHANNELS
from .sinkhorn import look_up

_EIGHTH, _SIXTEENTH = 56, 96
_OFFSETS = [(reach * dy, reach * dx) for reach in (1, 4, 12) for dy, dx in ((-1, 0), (0, -1), (0, 1), (1, 0))]
_N_FITS = 3  # the similarity at the match, and on either side


class _Hourglass(FeatureModule):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.eighth = nn.Sequential(conv_relu(inputs, _EIGHTH, 2, 2), conv_relu(_EIGHTH, _EIGHTH))
        self.sixteenth = nn.Sequential(
            conv_relu(_EIGHTH, _SIXTEENTH, 2, 2),
            Residual(_SIXTEENTH),
            Residual(_SIXTEENTH, dilation=3),
            conv(_SIXTEENTH, _EIGHTH, 1),
        )
        self.merge = nn.Sequential(conv_relu(_EIGHTH, _EIGHTH), zeroed(conv(_EIGHTH, CHANNELS + 1, 1)))

    def forward(self, planes: Tensor) -> Tensor:
        eighth = self.eighth(planes)
        return self.merge(eighth + doubled(self.sixteenth(eighth)))


class HourglassRefiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hourglass = _Hourglass(CHANNELS + FEATURE_CHANNELS + len(_OFFSETS) + _N_FITS + 1)
        self.gate = conv(2 * CHANNELS, 1, 1, gain=0.1)

    def forward(
        self, match: Tensor, hidden: Tensor, similarity: Tensor, glass: Tensor, seen: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The corrected match [B, 1, h, w], and what the hidden state [B, C, h, w] gains.

        `glass` is [B, 1, h, w], and `seen` is the segmenter's features of the left view, if it ran.
        """
        match = match.detach()
        fits = look_up(similarity, packed(match - 2, match, match + 2))
        slopes = squashed(2 * (neighbours(match, _OFFSETS) - match))
        planes = packed(hidden, 0 * hidden if seen is None else seen / 2, slopes, 2 * fits, 2 * glass)
        found = functional.interpolate(self.hourglass(planes), scale_factor=2.0, mode="bilinear")
        gain, step = found.split([CHANNELS, 1], 1)
        # The step is smooth, so a gate at the finer size keeps it off the edges of what is already right.
        return match + 2 * step * self.gate(packed(hidden, gain)).sigmoid(), gain
