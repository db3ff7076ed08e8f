"""Global and local refinement at quarter size. Matches are in quarter-size pixels.

Both refiners see differences of disparity and never its value, so they cannot learn a scene's layout.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from . import geodesic
from .correlation import unit_length
from .encoder import CHANNELS, HALF_CHANNELS
from .layers import (
    conv,
    conv_relu,
    doubled,
    local_mean,
    neighbours,
    packed,
    pooled,
    split_conv,
    squashed,
    stacked,
    warped,
)
from .sinkhorn import Matches, look_up

_NEAR = [(-1, 0), (0, -1), (0, 1), (1, 0)]
_AROUND = _NEAR + [(dy, dx) for dy in (-3, 0, 3) for dx in (-3, 0, 3) if dy or dx]
_FINE_CHANNELS = 8


class GlobalRefiner(nn.Module):
    """Chooses between each pixel's own match and trusted matches from elsewhere on the same object."""

    def __init__(self) -> None:
        super().__init__()
        self.judge = conv(len(_AROUND) + 4, CHANNELS)
        self.controls = conv(CHANNELS, 3, 1, gain=0.1)
        self.compare = conv(19, CHANNELS, 1)
        self.wide = nn.Sequential(conv_relu(CHANNELS, 48, 2, 2), conv_relu(48, 48, dilation=2), conv(48, CHANNELS, 1))
        self.widest = nn.Sequential(
            conv_relu(CHANNELS, 48, 2, 2),
            conv_relu(48, 48, dilation=2),
            conv_relu(48, 48, dilation=3),
            conv(48, CHANNELS, 1, gain=0.1),
        )
        self.choose = conv(CHANNELS, 7, gain=0.1)

    def forward(
        self, found: Matches, similarity: Tensor, context: Tensor, glass: Tensor, relative_depth: Tensor, search: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The refined match [B, 1, h, w] and a hidden state [B, C, h, w]."""
        match, confidence, visibility = (x.detach() for x in found)
        own = look_up(similarity, match)
        evidence = packed(
            squashed(neighbours(match, _AROUND) - match), 2 * confidence, 2 * visibility, 2 * own, 2 * glass
        )
        hidden = functional.relu(context + self.judge(evidence))
        edges, trust = self.controls(hidden).split([2, 1], 1)
        log_trust = 6 * torch.tanh(trust / 2) + 2 * torch.log(confidence + 0.01)
        costs = geodesic.step_costs(2 * edges - 0.5, glass)
        (filled, relative_there), support = geodesic.spread_trusted(
            torch.cat([match, relative_depth], 1), costs, log_trust
        )
        # Glass is matched at its outline and rim, and its shape says how much nearer or farther the rest is.
        # Shape comes in pixel widths; baseline over depth turns those into disparity.
        baseline_over_depth = ((4 * filled[:, :1].detach() + search[:, 2:3]) / search[:, 3:4]).clamp(0, 0.4)
        per_width = glass * baseline_over_depth / 4
        filled = filled + per_width * (relative_depth - relative_there)

        seen = filled.detach()
        agreement = squashed(seen[:, 1:] - seen[:, :1]), squashed(seen - match), 2 * look_up(similarity, seen)
        hidden = hidden + self.compare(packed(*agreement, support / 4, log_trust / 4))
        wide = self.wide(hidden)
        hidden = functional.relu(hidden + doubled(wide + doubled(self.widest(wide))))
        choice, bulge = self.choose(hidden).split([6, 1], 1)
        match = (torch.softmax(2 * choice, 1) * torch.cat([match, filled], 1)).sum(1, keepdim=True)
        return match + 16 * bulge * per_width, hidden


def _photometric_step(left: Tensor, right: Tensor) -> Tensor:
    """Lucas-Kanade steps over two windows, with how well each is founded: [B, 1, H, W] to [B, 6, H/4, W/4]."""
    both = functional.pad(left + right, (1, 1, 0, 0), mode="replicate")
    slope, error = (both[..., 2:] - both[..., :-2]) / 4, right - left
    sums = stacked([functional.avg_pool2d(x, 4) for x in (slope * error, slope * slope, error * error)])
    planes = []
    for window in (sums, local_mean(sums, 3)):
        planes += [(window[:, :1] / (window[:, 1:2] + 0.02)).clamp(-2, 2), torch.sqrt(window[:, 1:] + 1e-4)]
    return torch.cat(planes, 1)


class LocalRefiner(nn.Module):
    """A GRU that checks the match against finer images, borrows from neighbours, and adds a small step."""

    def __init__(self) -> None:
        super().__init__()
        self.describe = conv(HALF_CHANNELS, _FINE_CHANNELS, 1)
        self.read = conv(len(_AROUND) + 20, CHANNELS)
        self.gates = conv(2 * CHANNELS, 2 * CHANNELS, 1, gain=0.5)
        self.propose = conv(CHANNELS, CHANNELS, dilation=2)
        self.head = conv(CHANNELS, len(_AROUND) + 1, 1, gain=0.1)

    def fine_features(self, half: Tensor) -> Tensor:
        return unit_length(self.describe(half), floor=0.1)

    def forward(
        self,
        match: Tensor,
        hidden: Tensor,
        context: Tensor,
        hints: Tensor,
        similarity: Tensor,
        fine: Tensor,
        detail: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """One iteration: the new match [B, 1, h, w] and hidden state.

        hints [B, 4, h, w] are fixed inputs; fine [2B, 8, 2h, 2w] and detail [2B, 1, 4h, 4w] hold both views.
        """
        match = match.detach()
        (fine_left, fine_right), (detail_left, detail_right) = fine.chunk(2), detail.chunk(2)
        shifted, width = functional.pad(warped(fine_right, match), (2, 2)), fine.shape[3]
        correlation = stacked([(fine_left * shifted[..., i : i + width]).sum(1, keepdim=True) for i in range(5)])
        differences = neighbours(match, _AROUND) - match
        evidence = packed(
            squashed(4 * differences),
            2 * look_up(similarity, match + torch.arange(-2, 3, device=match.device)[:, None, None]),
            2 * pooled(correlation, 2),
            _photometric_step(detail_left, warped(detail_right, match)),
            hints,
        )
        reading = functional.relu(context + self.read(evidence))
        update, reset = map(torch.sigmoid, split_conv(self.gates, torch.cat([hidden, reading], 1), 2))
        hidden = hidden + update * (self.propose(reading + reset * hidden) - hidden)
        borrow, step = self.head(hidden + reading).split([len(_AROUND), 1], 1)
        shares = torch.softmax(functional.pad(2 * borrow - 4, (0, 0, 0, 0, 1, 0)), 1)[:, 1:]
        return match + (shares * differences).sum(1, keepdim=True) + step / 8, hidden
