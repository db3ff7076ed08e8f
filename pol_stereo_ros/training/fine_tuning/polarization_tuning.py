"""Tuning the polarization segmenter. It would learn a few scenes by heart, so their glass is also pasted in others."""

import copy

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import trange

from ...base.options import parse_size
from ...io.scenes import Scene
from ...network.model import PolS2M2
from ..augment import photometric
from ..crops import crop_of
from ..loop import LARGEST_GRADIENT, TrainSettings, optimizers_for, training_device
from ..losses import harm_loss, mask_loss
from ..precision import bfloat16_features
from ..scene_cache import SceneCache
from .cutouts import Cutout, cutouts_of, pasted
from .settings import TuneSettings

_LEARNING_RATE = 1e-3
_TUNED, _HELD = 3, 3  # crops in a step
_PASTED_SHARE = 0.67  # of the tuned crops
_OPAQUE_WEIGHT = 1.5
_HOLD = 0.4
_SUREST_LOGIT = 8.0


class _Crops:
    def __init__(self, own: list[Scene], rendered: list[Scene], size_px: tuple[int, int], tuning: TuneSettings) -> None:
        limit_px = parse_size(tuning.working_size, "working_size")
        self._cache = SceneCache(own + rendered, limit_px, 1e9 * tuning.memory_gb)
        self._own, self._rendered = range(len(own)), range(len(own), len(own) + len(rendered))
        self._cutouts = cutouts_of(own, limit_px)
        self._size_px = size_px

    def _crop(self, rng: Generator, numbers: range, cutout: Cutout | None = None) -> tuple[Tensor, Tensor]:
        crop = crop_of(rng, self._cache[int(rng.choice(numbers))], self._size_px)
        stokes, glass = crop.stokes[0], crop.glass[0]
        if cutout is not None:
            stokes, glass = pasted(rng, cutout, stokes, glass)
        return photometric(rng, stokes.expand(2, -1, -1, -1), polarized=True)[0], glass[None]

    def _tuned(self, rng: Generator) -> tuple[Tensor, Tensor]:
        if self._cutouts and rng.random() < _PASTED_SHARE:
            return self._crop(rng, self._rendered, self._cutouts[rng.integers(len(self._cutouts))])
        return self._crop(rng, self._own)

    def batch(self, rng: Generator) -> list[Tensor]:
        """Stokes images [B, 3, H, W] and masks [B, 1, H, W]: the tuned crops, and then rendered ones as they are."""
        crops = [self._tuned(rng) for _ in range(_TUNED)] + [self._crop(rng, self._rendered) for _ in range(_HELD)]
        return [torch.stack(part) for part in zip(*crops, strict=True)]


def _bounded(logits: Tensor) -> Tensor:
    return logits.clamp(-_SUREST_LOGIT, _SUREST_LOGIT)


def tune_polarization_segmenter(
    model: PolS2M2, own: list[Scene], rendered: list[Scene], settings: TrainSettings, tuning: TuneSettings
) -> None:
    """Train the polarization segmenter in place, on those of the user's scenes that have polarization and a mask."""
    own = [scene for scene in own if scene.has_mask and scene.sensor.measures_polarization]
    steps = min(tuning.witness_steps, settings.steps)
    if model.witness is None or not (model.config.see_polarization and own and steps):
        return
    schedule, device = TrainSettings(steps=steps, learning_rate=_LEARNING_RATE), training_device()
    segmenter = model.witness.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    earlier, optimizers = copy.deepcopy(segmenter).requires_grad_(False), optimizers_for(segmenter)
    crops, rng = _Crops(own, rendered, parse_size(settings.crop, "crop"), tuning), np.random.default_rng(settings.seed)
    with bfloat16_features(segmenter, device), bfloat16_features(earlier, device):
        for step in trange(steps, desc="polarization", mininterval=1):
            stokes, glass = (part.to(device) for part in crops.batch(rng))
            logits = segmenter(stokes)
            drift = _bounded(logits[_TUNED:]) - _bounded(earlier(stokes[_TUNED:]))
            loss = mask_loss(logits, glass, _OPAQUE_WEIGHT) + _HOLD * harm_loss(drift, glass[_TUNED:])
            segmenter.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(segmenter.parameters(), LARGEST_GRADIENT)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = schedule.learning_rate_at(step)
                optimizer.step()
    segmenter.zero_grad()
