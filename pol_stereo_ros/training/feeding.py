"""Each step's minibatch, made here or ahead of time by other processes. A step gets the same one either way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import DataLoader, Dataset

from .data import Batch


class Minibatch(NamedTuple):
    """What one step learns from."""

    batch: Batch
    sensor: str  # of the first crop, which chooses the path through the network for all
    segmenter_only: bool
    relative_depth_weight: float = 1.0
    vote: bool = False  # the polarization segmenter runs and learns; otherwise the mock prior stands for it too


# The first generator is the same in every process. It chooses the path, so that all have gradients for the same
# weights. The second is each process's own, for the crops.
Minibatches = Callable[[np.random.Generator, np.random.Generator], Minibatch]


@dataclass(frozen=True)
class _Steps(Dataset[Minibatch]):
    minibatches: Minibatches
    seed: int
    rank: int

    def __getitem__(self, step: int) -> Minibatch:
        common, own = map(np.random.default_rng, ([self.seed, step], [self.seed, step, self.rank + 1]))
        return self.minibatches(common, own)


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def fed(minibatches: Minibatches, steps: range, seed: int, rank: int, n_loaders: int) -> Iterable[Minibatch]:
    """With `n_loaders`, `minibatches` runs in that many forked processes, and so must not use a GPU."""
    dataset = _Steps(minibatches, seed, rank)
    if not n_loaders:
        return map(dataset.__getitem__, steps)
    return DataLoader(
        dataset,
        batch_size=None,
        sampler=steps,
        num_workers=n_loaders,
        worker_init_fn=_use_one_thread,
        multiprocessing_context="fork",
    )
