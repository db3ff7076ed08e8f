"""The glass segmenter: one view in, its glass probability out."""

from functools import partial
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from .inputs import INTENSITY_CHANNELS, POLARIZATION_CHANNELS
from .layers import Residual, conv, conv_relu, doubled

_CHANNELS = (16, 32, 56, 80, 112)  # at 1/2 to 1/32
FEATURE_CHANNELS = _CHANNELS[1]
_conv, _residual = partial(conv_relu, batch_norm=True), partial(Residual, batch_norm=True)


class Segmenter(nn.Module):
    """A U-Net that sees far, because the middle of a pane is glass only by virtue of its rim."""

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = _CHANNELS
        self.down = nn.ModuleList(
            [
                _conv(INTENSITY_CHANNELS + POLARIZATION_CHANNELS, half, 4, 2),
                nn.Sequential(_conv(half, quarter, 4, 2), _residual(quarter)),
                nn.Sequential(_conv(quarter, eighth, 4, 2), _residual(eighth)),
                nn.Sequential(_conv(eighth, sixteenth, 4, 2), _residual(sixteenth)),
                nn.Sequential(_conv(sixteenth, coarsest, 2, 2), _residual(coarsest)),
            ]
        )
        self.narrow = nn.ModuleList(conv(coarse, fine, 1) for coarse, fine in pairwise(_CHANNELS[::-1]))
        self.up = nn.ModuleList([_residual(sixteenth), _residual(eighth), _conv(quarter, quarter), _conv(half, half)])
        self.head = conv(half, 4, 1, gain=0.1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """[B, 5, H, W] to glass logits [B, 1, H, W] and features [B, FEATURE_CHANNELS, H/4, W/4]."""
        skips = []
        for stage in self.down:
            planes = stage(planes)
            skips.append(planes)
        decoded = [skips.pop()]
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            decoded.append(stage(skips.pop() + doubled(narrow(decoded[-1]))))
        return 2 * functional.pixel_shuffle(self.head(decoded[-1]), 2) - 2, decoded[-2]
