"""The prior: what a network that knows real photographs takes for glass, a bench, a wall, a pane and its frame."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..geometry.surfaces import Surface
from .backbone import PATCH_PX, TOKEN_CHANNELS, Backbone
from .layers import FeatureModule, conv

PRIOR_CHANNELS = len(Surface)  # glass in the place of Surface.OTHER, then each surface at its own value
CELLS_PER_PATCH = 4  # along each side
_PATCHES = 768  # in a picture of any shape: 448x336 pixels at 4:3
_HIDDEN = 128
_HEADS = 2
_GAMMA = 0.6  # between a linear camera's 0.45 and an ordinary one's 1, so that neither needs telling apart
_MID_GREY, _CONTRAST = 0.45, 0.2


def patch_grid(height: int, width: int) -> tuple[int, int]:
    """The rows and columns of patches that an image is seen in."""
    scale = (_PATCHES / (height * width)) ** 0.5
    return max(round(height * scale), 1), max(round(width * scale), 1)


def _resize_weights(before: int, after: int) -> Tensor:
    """[after, before]: an antialiased bilinear resize along one axis."""
    scale = before / after
    distance = (torch.arange(before) + 0.5 - scale * (torch.arange(after)[:, None] + 0.5)).abs()
    weights = (1 - distance / max(scale, 1)).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)


def _resized_for_prior(light: Tensor) -> Tensor:
    height, width = map(int, light.shape[2:])
    size = [PATCH_PX * count for count in patch_grid(height, width)]
    if torch.jit.is_tracing():  # TensorRT has no antialiased resize
        return _resize_weights(height, size[0]) @ light @ _resize_weights(width, size[1]).T
    return functional.interpolate(light, size, mode="bilinear", antialias=True)


def prior_picture(light: Tensor) -> Tensor:
    """Intensity [B, 1, H, W] at any exposure, as the well-exposed photograph [B, 1, 14 h, 14 w] that the prior sees."""
    light = _resized_for_prior(light.clamp(min=0))
    grey = (light / (light.mean((2, 3), keepdim=True) + 1e-7)).clamp(max=8) ** _GAMMA
    # A flat picture is stretched only part of the way, or its noise would fill the range.
    spread = torch.sqrt(grey.var((2, 3), keepdim=True) + 0.15**2)
    return (_MID_GREY + _CONTRAST * (grey - grey.mean((2, 3), keepdim=True)) / spread).clamp(0, 1)


class DecoderHead(FeatureModule):
    """It is small, so that it cannot learn what renders look like."""

    def __init__(self) -> None:
        super().__init__()
        self.read = conv(TOKEN_CHANNELS, _HIDDEN, 1, gain=0.5)
        self.context = nn.ModuleList(conv(_HIDDEN, _HIDDEN, dilation=reach, gain=0.3) for reach in (1, 2))
        self.cells = conv(_HIDDEN, PRIOR_CHANNELS * CELLS_PER_PATCH**2, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        """The backbone's features [B, C, h, w] to logits [B, PRIOR_CHANNELS, 4 h, 4 w]."""
        hidden = self.read(features)
        for layer in self.context:
            hidden = hidden + layer(functional.gelu(hidden))
        return functional.pixel_shuffle(self.cells(functional.gelu(hidden)), CELLS_PER_PATCH) - 2


class PriorHead(FeatureModule):
    """The only part of the prior that is trained here: the mean of decoder heads, each of which errs in its own way."""

    def __init__(self) -> None:
        super().__init__()
        self.readers = nn.ModuleList(DecoderHead() for _ in range(_HEADS))

    def forward(self, features: Tensor) -> Tensor:
        first, *others = (head(features) for head in self.readers)
        return sum(others, first) / _HEADS


class Prior(nn.Module):
    def __init__(self, backbone: Backbone, head: PriorHead) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.eval()

    def forward(self, picture: Tensor, positions: Tensor | None = None) -> Tensor:
        """What `prior_picture` gives, to logits [B, PRIOR_CHANNELS, 4 h, 4 w]."""
        return self.head(self.backbone(picture, positions))


def at_quarter_size(logits: Tensor, height: int, width: int) -> Tensor:
    """The prior's logits as the segmenter takes them for an image of this size: [B, PRIOR_CHANNELS, H/4, W/4]."""
    return functional.interpolate(logits, (height // 4, width // 4), mode="bilinear")
