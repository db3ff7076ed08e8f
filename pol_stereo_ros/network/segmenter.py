"""The glass segmenter: one view in, its glass probability out."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from .inputs import INTENSITY_CHANNELS, POLARIZATION_CHANNELS
from .layers import Residual, conv, conv_relu, doubled

_CHANNELS = (16, 32, 56, 80, 112)  # at 1/2 to 1/32
FEATURE_CHANNELS = _CHANNELS[1]


class Segmenter(nn.Module):
    """A U-Net that sees far, because the middle of a pane is glass only by virtue of its rim."""

    def __init__(self) -> None:
        super().__init__()
        half, quarter, eighth, sixteenth, coarsest = _CHANNELS
        self.down = nn.ModuleList(
            [
                conv_relu(INTENSITY_CHANNELS + POLARIZATION_CHANNELS, half, 4, 2),
                nn.Sequential(conv_relu(half, quarter, 4, 2), Residual(quarter)),
                nn.Sequential(conv_relu(quarter, eighth, 4, 2), Residual(eighth)),
                nn.Sequential(conv_relu(eighth, sixteenth, 4, 2), Residual(sixteenth)),
                nn.Sequential(conv_relu(sixteenth, coarsest, 2, 2), Residual(coarsest)),
            ]
        )
        self.narrow = nn.ModuleList(conv(coarse, fine, 1) for coarse, fine in pairwise(_CHANNELS[::-1]))
        self.up = nn.ModuleList([Residual(sixteenth), Residual(eighth), conv_relu(quarter, quarter), conv_relu(half, half)])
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
