"""Teaching the witness. Its opinion is added to the prior's, so it could deny glass that the prior has learnt."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from ..base.options import parse_size
from ..io.scenes import Scene
from ..network.witness import Witness
from ..training.data import Batch, CropSampler
from ..training.loop import training_device
from ..training.scene_cache import SceneCache
from .settings import TuneSettings

_LEARNING_RATE = 5e-4
_HOLD = 0.3
_CROP_PX = (192, 160)
_SENSORS = ["mono"] * 2  # a step has this many crops of the user's scenes, and as many of rendered ones


def _loss(logits: Tensor, earlier: Tensor, glass: Tensor) -> Tensor:
    """The logits [2B, 1, h, w] are of the user's crops, whose truth is `glass` [B, 1, h, w], then of rendered ones."""
    count = len(glass)
    # Logits are held, and not probabilities: they are added to the prior's, so a sure "no" must stay as sure.
    held = torch.cat([(glass == 0) & (earlier[:count] < 0), torch.ones_like(glass, dtype=torch.bool)])
    drift = functional.smooth_l1_loss(logits, earlier, reduction="none")
    return functional.binary_cross_entropy_with_logits(logits[:count], glass) + _HOLD * (held * drift).mean()


def _sampler(scenes: list[Scene], tuning: TuneSettings) -> CropSampler:
    cache = SceneCache(scenes, parse_size(tuning.working_size, "working_size"), 1e9 * tuning.memory_gb / 2)
    return CropSampler(scenes, guided=False, cache=cache)


def tune_witness(
    witness: Witness, own: list[Scene], rendered: list[Scene], steps: int, tuning: TuneSettings, seed: int
) -> None:
    """Train `witness` in place. On rendered scenes it is held to what it said before, not to their truth."""
    own = [scene for scene in own if scene.has_mask and scene.sensor.measures_polarization]
    if not (own and steps):
        return
    device, rng = training_device(), np.random.default_rng(seed)
    before = copy.deepcopy(witness.to(device).eval())
    samplers = _sampler(own, tuning), _sampler(rendered, tuning)
    optimizer = torch.optim.Adam(witness.parameters())
    for step in trange(steps, desc="witness", mininterval=1):
        batches = (sampler.batch(rng, _CROP_PX, _SENSORS, for_matcher=False) for sampler in samplers)
        new, known = (Batch(*(x.to(device) for x in batch)) for batch in batches)
        views = torch.cat([new.left, known.left])
        with torch.no_grad():
            earlier = before.glass_logit(views)
        optimizer.zero_grad()
        _loss(witness.glass_logit(views), earlier, functional.avg_pool2d(new.glass[:, :1], 4)).backward()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 10, 1, 2 * (1 - step / steps))
        optimizer.step()
    witness.zero_grad()
