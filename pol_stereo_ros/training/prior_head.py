"""Training the prior's head. The backbone is frozen, so its features are computed once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm, trange

from ..io.scenes import Scene
from ..network.backbone import Backbone
from ..network.prior import CELLS_PER_PATCH, PriorHead, prior_picture
from ..simulation.library import Library
from . import prior_pictures
from .precision import autocast
from .scene_cache import load_scene

MOST_PICTURES = 2000  # their features take 1.8 MB each
_PHOTO_SHARE, _PANE_SHARE = 0.28, 0.1  # of the rendered pictures' count
_BATCH = 8
_FEATURE_DROPOUT, _FEATURE_NOISE = 0.15, 0.3  # against leaning on the few features that only renders have
_SURFACE_WEIGHT = 0.4


class Examples(NamedTuple):
    features: Tensor  # [N, C, h, w] bfloat16
    truth: Tensor  # [N, PRIOR_CHANNELS, 4 h, 4 w] float16, NaN where unknown


def _pictures(
    rng: np.random.Generator, scenes: list[Scene], library: Library, count: int
) -> Iterator[prior_pictures.Picture]:
    order = rng.permutation(len(scenes))
    for number in range(count):
        scene = load_scene(scenes[order[number % len(scenes)]])
        yield prior_pictures.from_scene(rng, scene, view=number // len(scenes) % 2 * scene.has_right_truth)
        if library.photos and rng.random() < _PHOTO_SHARE:
            yield prior_pictures.from_photo(rng, library)
        if library.photos and rng.random() < _PANE_SHARE:
            yield prior_pictures.from_two_places(rng, library)


@torch.no_grad()
def features_of(backbone: Backbone, pictures: Iterable[prior_pictures.Picture], rng: np.random.Generator) -> Examples:
    """Each picture as some other camera would take it."""
    device = backbone.positions.device
    features, truths = [], []
    for picture in tqdm(pictures, "features", unit="picture", mininterval=1):
        light, truth = prior_pictures.as_another_camera(rng, picture)
        with autocast(device):
            features.append(backbone(prior_picture(light.to(device)))[0].bfloat16())
        cells = [CELLS_PER_PATCH * side for side in features[-1].shape[1:]]
        truths.append(functional.interpolate(truth[None], cells, mode="area")[0].half().to(device))
    return Examples(torch.stack(features).contiguous(memory_format=torch.channels_last), torch.stack(truths))


def examples(backbone: Backbone, scenes: list[Scene], library: Library, count: int, seed: int) -> Examples:
    """Features of `count` views of the scenes, and of photographs in proportion."""
    rng = np.random.default_rng(seed)
    return features_of(backbone, _pictures(rng, scenes, library, min(count, MOST_PICTURES)), rng)


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    known, target = truth.isfinite(), truth.nan_to_num()
    entropy = (functional.binary_cross_entropy_with_logits(logits, target, reduction="none") * known).mean((0, 2, 3))
    glass, slack = torch.sigmoid(logits[:, 0]), 0.02
    overlap = (glass * target[:, 0]).mean((1, 2))
    dice = 1 - (2 * overlap + slack) / ((glass + target[:, 0]).mean((1, 2)) + slack)
    return entropy[0] + 0.3 * dice.mean() + _SURFACE_WEIGHT * entropy[1:].sum()


def head_logits(head: nn.Module, features: Tensor) -> Tensor:
    """Stored features [B, C, h, w] to float32 logits, computed in bfloat16 where the device has it."""
    with autocast(features.device):
        return head(features if torch.is_autocast_enabled(features.device.type) else features.float()).float()


def jittered(features: Tensor, random: torch.Generator) -> Tensor:
    """[B, C, h, w], with some channels dropped and all of them shifted."""
    per_channel = *features.shape[:2], 1, 1
    kept = (torch.rand(per_channel, generator=random) > _FEATURE_DROPOUT) / (1 - _FEATURE_DROPOUT)
    shift = _FEATURE_NOISE * torch.randn(per_channel, generator=random)
    return torch.addcmul(shift.to(features), features, kept.to(features))


def _train_one(head: nn.Module, data: Examples, steps: int, learning_rate: float, seed: int) -> float:
    device = data.features.device
    head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(head.parameters(), learning_rate, (0.9, 0.98), weight_decay=0.1)
    random, mean = torch.Generator().manual_seed(seed), 0.0
    for step in (bar := trange(steps, desc="prior", mininterval=1)):
        chosen = torch.randint(len(data.features), (_BATCH,), generator=random)
        loss = _loss(head_logits(head, jittered(data.features[chosen], random)), data.truth[chosen].float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.param_groups[0]["lr"] = learning_rate * min((step + 1) / 30, 1, 1.5 * (1 - step / steps))
        optimizer.step()
        mean += (loss.item() - mean) * max(0.01, 1 / (step + 1))
        bar.set_postfix(loss=mean, refresh=False)
    return mean


def train_head(head: PriorHead, data: Examples, steps: int, learning_rate: float, seed: int) -> float:
    """Train each of `head`'s readers in place, by itself. Returns the mean of their last losses."""
    count = len(head.readers)
    losses = [_train_one(x, data, steps, learning_rate, count * seed + i) for i, x in enumerate(head.readers)]
    return sum(losses) / count
