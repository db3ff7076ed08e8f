"""The training loop. It resumes from its folder, and shares the work when started by torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from tqdm import tqdm

from ..base.errors import InputError
from ..base.options import Options, option, parse_size
from ..io.scenes import Scene
from ..network.model import SIZE_MULTIPLE, PolS2M2
from . import checkpoints
from .data import Batch, CropSampler
from .feeding import Minibatch, Minibatches, fed
from .losses import losses
from .muon import Muon
from .precision import bfloat16_features
from .scene_cache import CACHE_BYTES, SceneCache

LARGEST_GRADIENT = 5.0
# Of the steps. The polarization segmenter is nearly always right on renders, so with more, its vote would be obeyed.
_VOTE_SHARE = 0.3
_LONGEST_WAIT = timedelta(hours=2)  # for the first process, which prepares a fine-tuning alone


@dataclass(frozen=True)
class TrainSettings(Options):
    steps: int = option(
        8000, "The step to stop at; the learning rate falls to zero over the last half", between=(1, 10**8)
    )
    batch: int = option(3, "Crops in a step, for each process", between=(1, 1024))
    crop: str = option("256x192", "Size of the crops in working pixels; multiples of 32")
    learning_rate: float = option(2e-3, "The peak learning rate", between=(0.0, 1.0))
    plain_share: float = option(0.25, "Share of the crops as ordinary cameras see them", between=(0.0, 1.0))
    crossed_share: float = option(0.05, "Share of the steps as a crossed rig sees them", between=(0.0, 1.0))
    segmenter_only: bool = option(
        False, "Train the segmenter alone, which shows it several times as many pixels a second"
    )
    learn_norms: float = option(
        0.8, "Share of the run in which batch norms adapt; 0 keeps those of the first weights", between=(0.0, 1.0)
    )
    loaders: int = option(
        0, "Processes that cut the crops. With a GPU, give most of your cores; fine-tuning uses none", between=(0, 256)
    )
    save_every: int = option(100, "Steps between checkpoints", between=(1, 10**8))
    seed: int = option(0, "Seeds the first weights and the crops", between=(0, 2**31 - 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(side % SIZE_MULTIPLE for side in parse_size(self.crop, "crop")):
            raise InputError(f"crop must be a multiple of {SIZE_MULTIPLE} each way, not {self.crop}")

    def learning_rate_at(self, step: int) -> float:
        warmup = min(60, self.steps / 10)
        return self.learning_rate * min((step + 1) / warmup, 1, 2 * (1 - step / self.steps))


class Team(NamedTuple):
    """The processes that torchrun started, or this one alone."""

    rank: int
    size: int

    def wait_for_all(self) -> None:
        if self.size > 1:
            distributed.barrier()


def optimizers_for(model: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers; Adam for biases, inputs and narrow heads, which have no spectrum to even out."""
    hidden = {name for name, x in model.named_parameters() if x.ndim > 1 and min(x.shape[:2]) >= 16}
    groups = [[x for name, x in model.named_parameters() if (name in hidden) == side] for side in (True, False)]
    return [Muon(groups[0], lr=0), torch.optim.AdamW(groups[1], lr=0, betas=(0.9, 0.98), weight_decay=0)]


@contextmanager
def joined_team() -> Iterator[Team]:
    if "WORLD_SIZE" not in os.environ:
        yield Team(0, 1)
        return
    distributed.init_process_group("nccl" if training_device().type == "cuda" else "gloo", timeout=_LONGEST_WAIT)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _average_gradients(model: PolS2M2, n_processes: int) -> None:
    gradients = [x.grad for x in model.parameters() if x.grad is not None]
    flat = torch.cat([x.flatten() for x in gradients]) / n_processes
    distributed.all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([x.numel() for x in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))


def draw_sensors(rng: np.random.Generator, settings: TrainSettings, plain_share: float, guided: bool) -> list[str]:
    """Each crop's sensor. A crossed rig takes a whole step, and so does a plain one that bypasses the segmenter."""
    if guided and plain_share < 1 and not settings.segmenter_only and rng.random() < settings.crossed_share:
        return ["crossed"] * settings.batch
    draws = rng.random(settings.batch) if guided else np.full(settings.batch, rng.random())
    return ["plain" if draw < plain_share else "mono" for draw in draws]


def _loss_terms(model: PolS2M2, minibatch: Minibatch, device: torch.device) -> dict[str, Tensor]:
    batch = Batch(*(x.to(device) for x in minibatch.batch))
    if minibatch.segmenter_only:
        return losses(model(batch.left, prior=batch.priors[:, 0], vote=minibatch.vote), batch)
    # A guided network takes plain crops among polarized ones: their S1 and S2 are 0.
    polarization = {"crossed": "crossed", "plain": "stokes" if model.config.guided else "none"}
    output = model(
        batch.left, batch.right, batch.search, batch.prior, polarization.get(minibatch.sensor, "stokes"), minibatch.vote
    )
    return losses(output, batch)


def drawn_minibatches(scenes: list[Scene], settings: TrainSettings, guided: bool, team: Team) -> Minibatches:
    """Crops of all scenes alike, as each sensor would see them. Each process takes its own share of the scenes."""
    if len(scenes) < team.size:
        raise InputError(f"{team.size} processes need at least as many scenes, and there are {len(scenes)}")
    if settings.segmenter_only and not any(scene.has_mask for scene in scenes):
        raise InputError("the segmenter needs scenes with a truth_transparent.png")
    shards = [scenes[i :: team.size] for i in range(team.size)]
    plain_share = 0 if settings.segmenter_only and not guided else settings.plain_share
    if not all(any(scene.sensor.measures_polarization for scene in shard) for shard in shards):
        plain_share = 1
    cache = SceneCache(shards[team.rank], most_bytes=CACHE_BYTES / max(settings.loaders, 1))  # each has its own
    sampler, size_px = CropSampler(shards[team.rank], guided, cache), parse_size(settings.crop, "crop")

    def minibatch(common: np.random.Generator, own: np.random.Generator) -> Minibatch:
        vote = guided and plain_share < 1 and common.random() < _VOTE_SHARE
        sensors = draw_sensors(common, settings, 0 if vote else plain_share, guided)
        batch = sampler.batch(own, size_px, sensors, not settings.segmenter_only)
        return Minibatch(batch, sensors[0], settings.segmenter_only, vote=vote)

    return minibatch


def training_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    return device


def run_steps(
    model: PolS2M2,
    minibatches: Minibatches,
    folder: Path,
    settings: TrainSettings,
    team: Team,
    weights_name: str = checkpoints.WEIGHTS_NAME,
) -> dict[str, float]:
    """Train `model` in place, from the checkpoint in `folder` if it has one. Returns the running mean of each loss."""
    device = training_device()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = optimizers_for(model)
    first = checkpoints.resume(folder, model, optimizers)
    means: dict[str, float] = {}
    steps = range(first, settings.steps)
    bar = tqdm(steps, "train", settings.steps, initial=first, disable=team.rank > 0, mininterval=1)
    with bfloat16_features(model, device):
        for step, minibatch in zip(
            bar, fed(minibatches, steps, settings.seed, team.rank, settings.loaders), strict=True
        ):
            # Batch statistics of a few crops are noisy: finish on the fixed ones that inference uses.
            model.train(step < settings.learn_norms * settings.steps)
            terms = _loss_terms(model, minibatch, device)
            if "relative_depth" in terms:
                terms["relative_depth"] = minibatch.relative_depth_weight * terms["relative_depth"]
            model.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            if team.size > 1:
                _average_gradients(model, team.size)
            if not torch.nn.utils.clip_grad_norm_(model.parameters(), LARGEST_GRADIENT).isfinite():
                raise InputError(f"training diverged at step {step + 1}: lower --learning-rate, and give a new --out")
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = settings.learning_rate_at(step)
                optimizer.step()

            for name, term in terms.items():
                mean = means.get(name, term.item())
                means[name] = mean + (term.item() - mean) * max(0.01, 1 / (step - first + 1))
            bar.set_postfix(means, refresh=False)
            if team.rank == 0 and ((step + 1) % settings.save_every == 0 or step + 1 == settings.steps):
                checkpoints.save(folder, model, optimizers, step + 1, weights_name)
    return means


def train(model: PolS2M2, scenes: list[Scene], folder: Path, settings: TrainSettings) -> dict[str, float]:
    """A plain run on all of `scenes`, with checkpoints in `folder`. Returns the running mean of each loss."""
    with joined_team() as team:
        minibatches = drawn_minibatches(scenes, settings, model.config.guided, team)
        return run_steps(model, minibatches, folder, settings, team)
