"""The glass segmenter: one view in, its glass probability and the glass's shape out."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from .heads import PartHeads, Parts
from .inputs import INTENSITY_CHANNELS, POLARIZATION_CHANNELS
from .layers import FeatureModule, Residual, conv, conv_relu, doubled, zeroed
from .prior import PRIOR_CHANNELS

_CHANNELS = (16, 32, 56, 80, 112)  # at 1/2 to 1/32
FEATURE_CHANNELS = _CHANNELS[1]
_SUREST_LOGIT = 9.0
_conv, _residual = partial(conv_relu, batch_norm=True), partial(Residual, batch_norm=True)


class Segmentation(NamedTuple):
    glass_logit: Tensor  # [B, 1, H, W]
    # [B, 1, H/4, W/4]: nearness in pixel widths, up to a constant for each object; this is the same for any rig.
    relative_depth: Tensor
    features: Tensor  # [B, FEATURE_CHANNELS, H/4, W/4]
    parts: Parts | None  # of the left views, from a guided segmenter


class Segmenter(FeatureModule):
    """A U-Net that sees far, because the middle of a pane is glass only by virtue of its rim."""

    def __init__(self, guided: bool) -> None:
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
        self.relief_heads = nn.ModuleList(conv(n, 1, gain=0.02) for n in (sixteenth, eighth, quarter))
        self.guided = guided
        if guided:
            self.deeper = Residual(coarsest, silent=True)
            self.wider = Residual(sixteenth, silent=True)
            self.from_prior = zeroed(conv(PRIOR_CHANNELS, quarter))
            self.prior_to_glass = zeroed(conv(PRIOR_CHANNELS, 1, 1))
            self.part_heads = PartHeads(half, quarter, eighth, sixteenth)

    def forward(self, planes: Tensor, prior: Tensor, n_left: int) -> Segmentation:
        """`planes` is [B, 5, H, W], and its first `n_left` views get their `parts`.

        `prior` holds logits [B, PRIOR_CHANNELS, H/4, W/4]; zeros say nothing either way.
        """
        prior = prior.clamp(-_SUREST_LOGIT, _SUREST_LOGIT)
        skips: list[Tensor] = []
        for stage in self.down:
            planes = stage(planes)
            if self.guided and len(skips) == 1:
                planes = planes + self.from_prior(prior / 2)
            skips.append(planes)
        decoded = [self.deeper(skips.pop()) if self.guided else skips.pop()]
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            planes = stage(skips.pop() + doubled(narrow(decoded[-1])))
            decoded.append(self.wider(planes) if self.guided and len(decoded) == 1 else planes)
        relative_depth = self.relief_heads[0](decoded[1])
        for head, features in zip(self.relief_heads[1:], decoded[2:4], strict=True):
            enlarged = functional.interpolate(relative_depth, scale_factor=2.0, mode="bilinear")
            relative_depth = 2 * enlarged + head(features)
        # A pixel shuffle, written out: from channels-last it is one transposition.
        cells = (2 * self.head(decoded[4]) - 2).permute(0, 2, 3, 1)
        batch, height, width = cells.shape[:3]
        glass_logit = cells.reshape(batch, height, width, 2, 2).transpose(2, 3).reshape(batch, 1, 2 * height, -1)
        parts = None
        if self.guided:
            steer = 0.4 * prior[:, :1] + self.prior_to_glass(prior)
            glass_logit = glass_logit + functional.interpolate(steer, scale_factor=4.0, mode="bilinear")
            parts = self.part_heads(*(x[:n_left] for x in (*decoded[:0:-1], prior)))
        return Segmentation(glass_logit, 3 * relative_depth, decoded[3], parts)
