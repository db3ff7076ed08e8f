"""The training losses. The target is always the first surface, and glass counts for more."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.surfaces import Surface
from ..network.output import TOLERANCE_PX, MatcherOutput, NetworkOutput
from ..network.segmenter import Segmentation
from ..network.sinkhorn import look_up
from .data import Batch
from .part_losses import part_losses

_UPPER_QUANTILE = 0.98
_GLASS_WEIGHT = 2.5
_OBSTACLE_WEIGHT = 4.0  # thin things near the lens have few pixels, and an arm hits them all the same
_OPAQUE_WEIGHT = 2.0  # in the mask, because crops are chosen to hold far more glass than real views do
_UNSEEN_WEIGHT = 0.25  # for occluded pixels, and for glass when there is no polarization to find it by


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.numel()


def _robust(error_px: Tensor) -> Tensor:
    """L1 near zero. It grows slowly after, so that a choice between two surfaces is not settled by their average."""
    return torch.log1p(error_px.abs()) + 0.02 * error_px.abs()


def _quarter(planes: Tensor) -> Tensor:
    return planes[..., 1::4, 1::4]


def _coarse_truth(match_px: Tensor) -> Tensor:
    """The match at each 4x4 block's centre, or on one side of an edge that runs through it."""
    corner, opposite = _quarter(match_px), match_px[..., 2::4, 2::4]
    return torch.where((corner - opposite).abs() < 1, (corner + opposite) / 2, corner)


def _matching_loss(plan: Tensor, coarse_px: Tensor, weights: Tensor, occluded: Tensor) -> Tensor:
    """Cross-entropy of Sinkhorn's plan: at the true match, or at the dustbin for an occluded pixel."""
    match = coarse_px / 4
    low = match.floor()
    log_p = torch.log(look_up(plan, torch.cat([low, low + 1], 1)) + 1e-12)
    matched = torch.lerp(log_p[:, :1], log_p[:, 1:], match - low)
    dustbin = torch.log((1 - plan.sum(-1)[:, None]).clamp(min=1e-4))
    return -_mean(torch.where(occluded > 0, dustbin, matched), weights)


def mask_loss(logit: Tensor, glass: Tensor, opaque_weight: float = _OPAQUE_WEIGHT) -> Tensor:
    """Cross-entropy and Dice of logits [B, 1, H, W] against a mask that is NaN where unknown."""
    known, target = glass.isfinite().float(), glass.nan_to_num()
    probability = torch.sigmoid(logit) * known
    slack = 0.01 * target.numel()
    dice = 1 - (2 * (probability * target).sum() + slack) / (probability.sum() + target.sum() + slack)
    entropy = functional.binary_cross_entropy_with_logits(logit, target, reduction="none")
    return 1.6 * _mean(entropy, known * (opaque_weight + (1 - opaque_weight) * target)) + dice


def harm_loss(drift: Tensor, glass: Tensor) -> Tensor:
    """Of logits that have drifted away from the mask. Drift towards it is free."""
    harm = torch.where(glass > 0, drift.clamp(max=0), drift.clamp(min=0))
    return functional.smooth_l1_loss(harm, torch.zeros_like(harm))


def _pixel_pairs(planes: tuple[Tensor, ...], reaches: tuple[int, ...]) -> Iterator[list[list[Tensor]]]:
    """For each reach, down and then across: the planes [B, 1, h, w] at each pixel, and at the one that far on."""
    for dim, reach in product((2, 3), reaches):
        yield [[x.narrow(dim, start, x.shape[dim] - reach) for x in planes] for start in (0, reach)]


def _relative_depth_loss(relative_depth: Tensor, batch: Batch) -> Tensor:
    """Compares differences between pixels, near and far apart, because each object's depth has a free constant."""
    cx_offset_px, focal_px = batch.search[:, 2:, None, None].chunk(2, 1)
    truth = focal_px * torch.log(_coarse_truth(batch.match_px) + cx_offset_px)
    error, known = relative_depth - truth.nan_to_num(0, 0, 0), truth.isfinite() * (1 - batch.blind)
    glass, total = _quarter(batch.glass[:, :1]), relative_depth.new_zeros(())
    known = known * (_quarter(batch.surface) != Surface.PANE)  # its frame gives its slant
    for here, there in _pixel_pairs((error, known, glass), (1, 3, 7)):
        weights = here[1] * there[1] * (here[2] * there[2] + 0.05 * (1 - here[2]) * (1 - there[2]))
        total = total + _mean(_robust(0.15 * (here[0] - there[0])), weights)
    return total


def _slope_loss(error_px: Tensor, weights: Tensor) -> Tensor:
    """Of errors that differ between nearby pixels [B, 1, h, w]: they bend a wall, and dent a glass."""
    total = error_px.new_zeros(())
    for here, there in _pixel_pairs((error_px, weights), (1, 4)):
        total = total + _mean(_robust(here[0] - there[0]), torch.minimum(here[1], there[1]))
    return total / 4


def _quantile_loss(upper_quantile: Tensor, error_px: Tensor, judged: Tensor) -> Tensor:
    """The pinball loss, against the nearest truth in each 4x4 block. The other two are [B, 1, H, W]."""
    nearer_px = functional.max_pool2d(torch.where(judged > 0, -error_px.detach(), 0).clamp(min=0), 4)
    short = torch.asinh(nearer_px) - upper_quantile
    pinball = torch.maximum(_UPPER_QUANTILE * short, (_UPPER_QUANTILE - 1) * short)
    return _mean(pinball, functional.avg_pool2d(judged, 4))


def _glass_loss(logit: Tensor, batch: Batch) -> Tensor:
    """The logits are of the left views, which the right ones may follow."""
    return 2 * mask_loss(logit, torch.cat(batch.glass.chunk(2, 1))[: len(logit)])


def _segmenter_losses(seen: Segmentation, batch: Batch) -> dict[str, Tensor]:
    terms = {
        "mask": _glass_loss(seen.glass_logit, batch),
        "relative_depth": 2.5 * _relative_depth_loss(seen.relative_depth[: len(batch.left)], batch),
    }
    return terms if seen.parts is None else terms | part_losses(seen.parts, batch)


def _matcher_losses(output: MatcherOutput, batch: Batch, glass_weight: float) -> dict[str, Tensor]:
    known, truth_px = batch.match_px.isfinite().float(), batch.match_px.nan_to_num()
    weights = known * (1 - batch.blind) * torch.where(batch.glass[:, :1] > 0, glass_weight, 1.0)
    weights = weights * torch.where(batch.occluded > 0, _UNSEEN_WEIGHT, 1.0)
    weights = weights * torch.where(batch.obstacle > 0, _OBSTACLE_WEIGHT * (1 - batch.occluded), 1.0)
    judged = known * torch.where(batch.obstacle > 0, _OBSTACLE_WEIGHT, 1.0)
    coarse_px, coarse_weights = _coarse_truth(truth_px), _quarter(weights)
    error_px = output.match_px - truth_px
    right = (error_px.abs() <= TOLERANCE_PX) * (1 - batch.blind)
    refined = output.stages_px[1:]
    entropy = functional.binary_cross_entropy_with_logits
    terms = {
        "matching": 0.4 * _matching_loss(output.plan, coarse_px, coarse_weights, _quarter(batch.occluded)),
        "stages": _mean(_robust(torch.cat(refined, 1) - coarse_px), coarse_weights) / len(refined),
        "disparity": _mean(_robust(error_px), weights),
        "slope": 0.5 * _slope_loss(_quarter(error_px), coarse_weights),
        "confidence": 0.8 * _mean(entropy(output.confidence_logit, right, reduction="none"), judged),
        "occlusion": 0.5
        * _mean(entropy(output.occlusion_logit, batch.occluded, reduction="none"), judged * (1 - batch.blind)),
    }
    if output.upper_quantile is not None:
        terms["quantile"] = 2 * _quantile_loss(output.upper_quantile, error_px, judged)
    return terms


def losses(output: NetworkOutput, batch: Batch) -> dict[str, Tensor]:
    """Named scalar terms for the parts that ran, whose sum is minimized."""
    matches, segmentation, polarization_logit = output
    terms: dict[str, Tensor] = {}
    if matches is not None:
        terms |= _matcher_losses(matches, batch, _UNSEEN_WEIGHT if segmentation is None else _GLASS_WEIGHT)
    if segmentation is not None:
        terms |= _segmenter_losses(segmentation, batch)
    if polarization_logit is not None:
        terms["polarization_mask"] = _glass_loss(polarization_logit, batch)
    return terms
