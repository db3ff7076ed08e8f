"""The compact matcher: S2M2's stages, at a size that a CPU can run and train."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .config import NetworkConfig
from .correlation import Correlation
from .encoder import CHANNELS, Encoder
from .hourglass import HourglassRefiner
from .injections import PolarizationCue
from .layers import conv, conv_relu, packed, pooled, split_conv, squashed, zeroed
from .output import MatcherOutput
from .refiners import GlobalRefiner, LocalRefiner
from .sinkhorn import best_matches, look_up, transport
from .upsampler import Upsampler

_RIVAL_GAP_PX = 7


def _rivals(similarity: Tensor, match: Tensor, candidate_px: Tensor, out_of_range: Tensor) -> Tensor:
    """[B, 3, h, w]: how well the best nearer match fits, and how much worse than the chosen one.

    A repeating pattern or a level rail fits nearly as well at a depth that would be in the robot's way.
    """
    nearer = (candidate_px > 4 * match[:, 0, ..., None] + _RIVAL_GAP_PX) & ~out_of_range
    rival = torch.where(nearer, similarity, 0).amax(-1)[:, None]
    margin = look_up(similarity, match) - rival
    return packed(2 * rival, 2 * margin, torch.tanh(10 * margin))


def _quantile_head() -> nn.Sequential:
    """It reads the hidden state and the logits of confidence and occlusion."""
    return nn.Sequential(
        conv_relu(CHANNELS + 2, CHANNELS, 1), conv_relu(CHANNELS, 16, dilation=2), conv(16, 1, 1, gain=0.1)
    )


class CompactMatcher(nn.Module):
    always_takes_cue = False

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.refinements = config.refinements
        self.encoder = Encoder(config.inject_input, config.inject_fusion)
        self.context = nn.ModuleList([conv_relu(CHANNELS, CHANNELS), conv(CHANNELS, 3 * CHANNELS, 1)])
        self.correlation = Correlation(config.inject_correlation)
        self.global_refiner, self.local_refiner, self.upsampler = GlobalRefiner(), LocalRefiner(), Upsampler()
        self.from_rivals = zeroed(conv(3, CHANNELS)) if config.guided else None
        # Weights files give these two their names.
        self.survey = HourglassRefiner() if config.guided else None
        self.leeway = _quantile_head() if config.guided else None

    def prepared(self, stokes: Tensor, intensity: Tensor) -> Tensor:
        """What `forward` sees of the Stokes images and their intensity planes."""
        return intensity

    def forward(self, intensity: Tensor, search: Tensor, cue: PolarizationCue | None) -> MatcherOutput:
        """intensity is both views' planes [2B, 2, H, W]; search is [B, 4], as `PolS2M2.forward` describes."""
        search = search[:, :, None, None]
        glass = cue.glass if cue is not None else torch.zeros_like(intensity[:, :1])
        coarse_glass = functional.avg_pool2d(glass, 4)
        left_glass = coarse_glass.chunk(2)[0]
        half, features = self.encoder(intensity, cue)
        for_scores, for_global, for_local = split_conv(
            cast(nn.Conv2d, self.context[1]), self.context[0](features.chunk(2)[0]), 3
        )
        scores, similarity = self.correlation(intensity, features, for_scores, coarse_glass, cue)

        x_px = 4 * torch.arange(scores.shape[-1], device=scores.device, dtype=scores.dtype)
        candidate_px = x_px[:, None] - x_px
        out_of_range = (candidate_px < search[:, :1] - 4) | (candidate_px > search[:, 1:2] + 4)
        plan = transport(scores - 1e4 * out_of_range)
        found = best_matches(plan, radius=1)

        similarity = similarity.detach().contiguous()
        relative_depth = cue.relative_depth.chunk(2)[0] if cue is not None else torch.zeros_like(left_glass)
        match, hidden = self.global_refiner(found, similarity, for_global, left_glass, relative_depth, search)
        stages = [found.match, match]
        if self.from_rivals is not None:
            for_local = for_local + self.from_rivals(_rivals(similarity, match.detach(), candidate_px, out_of_range))
        hints = torch.cat(
            [2 * found.confidence, 2 * found.visibility, squashed(match - found.match), 2 * left_glass], 1
        ).detach()
        fine, detail = self.local_refiner.fine_features(half), intensity[:, 1:].contiguous()
        for turn in range(self.refinements):
            if turn == 1 and self.survey is not None:
                seen = cue.features.chunk(2)[0] if cue is not None and self.encoder.inject_fusion else None
                match, gain = self.survey(match, hidden, similarity, left_glass, seen)
                hidden, for_local = hidden + gain, for_local + gain
                stages.append(match)
            match, hidden = self.local_refiner(match, hidden, for_local, hints, similarity, fine, detail)
            stages.append(match)
        match_px, verdict = self.upsampler(match, hidden, hints, half.chunk(2)[0], glass.chunk(2)[0])
        upper_quantile = None
        if self.leeway is not None:
            upper_quantile = 2 + 2 * self.leeway(packed(hidden, pooled(verdict.detach(), 4) / 2))
        stages_px = [4 * stage for stage in stages]
        return MatcherOutput(match_px, verdict[:, :1], verdict[:, 1:], plan, stages_px, upper_quantile)
