"""A made-up prior for a crop: its truth, as coarse and as often wrong as the real prior is on frames it has not seen.

The real prior is nearly perfect on the renders that it learned from, and so is the segmenter, so training on it would
teach nothing about which to believe. Here a doubtful prior is often wrong, which leaves the answer to the picture.
A very sure one is right: a few objects swap their truth between glass and opaque, and it alone reveals that.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..geometry.surfaces import Surface
from ..network.prior import PRIOR_CHANNELS
from ..simulation.textures import log_uniform
from .crops import Crop
from .prior_pictures import truth_planes
from .scene_cache import FIRST_OPAQUE

_N_NUMBERS = 2 * FIRST_OPAQUE + 1  # the last stands for UNKNOWN
_LARGEST_SWAP = 0.25  # of the crop
_SWAP_LOGITS = (7.0, 10.0)
_BACKGROUND_LOGITS = (-10.0, -5.0)
_MIRAGE_SHARE = 0.3  # of the crops, in which patches of the background look like glass
_OVERLOOKED_SHARE = 0.4  # of the obstacles, which it takes for marks on a bench or a wall
_DOUBTED_SURFACE_SHARES = (0.15, 0.3, 0.15, 0.2)


class _Habits(NamedTuple):
    """Each pair is for glass and for opaque things."""

    mean_logits: tuple[float, float]
    spread: float
    swapped_shares: tuple[float, float]


# Without polarization, the picture is poor evidence on real frames, and the prior must have the last word.
_BESIDE_POLARIZATION, _ALONE = _Habits((5.5, -5.5), 3.4, (0.01, 0.015)), _Habits((4.5, -5.0), 2.8, (0.03, 0.06))


def _smooth_noise(rng: Generator, shape: tuple[int, int], channels: int, cell: float) -> np.ndarray:
    knots = rng.standard_normal((int(shape[0] / cell) + 2, int(shape[1] / cell) + 2, channels), np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC).reshape(*shape, channels)


def _coarsened(rng: Generator, planes: np.ndarray, blur: float) -> np.ndarray:
    """[H, W, C] at a quarter of the size, a little bent and blurred."""
    small = cv2.resize(planes, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    height, width = small.shape[:2]
    bent = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.4 * blur * _smooth_noise(
        rng, (height, width), 2, 4
    )
    small = cv2.remap(small, bent.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cv2.GaussianBlur(small, (0, 0), blur)


def _verdicts(rng: Generator, crop: Crop, habits: _Habits) -> tuple[np.ndarray, np.ndarray]:
    """For each thing's number: the prior's logit of glass, and whether its truth is swapped."""
    numbers = np.arange(_N_NUMBERS)
    is_glass = numbers < FIRST_OPAQUE
    is_object = (numbers > 0) & (numbers < _N_NUMBERS - 1)
    areas = np.bincount(crop.thing.flatten() % _N_NUMBERS, minlength=_N_NUMBERS)
    swapped = rng.random(_N_NUMBERS) < np.where(is_glass, *habits.swapped_shares)
    swapped &= is_object & (areas < _LARGEST_SWAP * crop.thing.numel())
    logits = rng.normal(np.where(is_glass, *habits.mean_logits), habits.spread)
    logits = np.where(swapped, np.where(is_glass, -1, 1) * rng.uniform(*_SWAP_LOGITS, _N_NUMBERS), logits)
    return np.where(is_object, logits, np.nan).astype(np.float32), swapped


def with_mock_prior(rng: Generator, crop: Crop, obstacle: Tensor, polarized: bool) -> tuple[Crop, Tensor]:
    """The crop, with its swaps, and logits [2, PRIOR_CHANNELS, H/4, W/4]. `obstacle` [1, H, W] is of the left view."""
    habits = _BESIDE_POLARIZATION if polarized else _ALONE
    by_thing, swapped = _verdicts(rng, crop, habits)
    swap = torch.from_numpy(swapped)[crop.thing] & (crop.surface == Surface.OTHER)
    crop = crop._replace(glass=torch.where(swap, 1 - crop.glass, crop.glass))
    overlooked = obstacle & (rng.random() < _OVERLOOKED_SHARE) & torch.tensor([True, False])[:, None, None]
    surface = torch.where(overlooked, int(rng.choice([Surface.BENCH, Surface.WALL], p=[0.7, 0.3])), crop.surface)
    truth = truth_planes(crop.glass, surface).permute(0, 2, 3, 1).numpy()
    doubted = rng.random(PRIOR_CHANNELS - 1) < _DOUBTED_SURFACE_SHARES
    sureness = rng.uniform(3, 7) * np.where(doubted, rng.uniform(0.1, 0.5), 1)
    background = rng.uniform(*_BACKGROUND_LOGITS)
    unnumbered_glass = rng.normal(habits.mean_logits[0], habits.spread)
    mirage = (rng.random() < _MIRAGE_SHARE) * rng.uniform(4, 6 - background) * (1 if polarized else 0.6)
    blur = log_uniform(rng, 0.8, 2.6)
    views = []
    for planes, thing in zip(truth, crop.thing.numpy(), strict=True):
        glass = np.where(np.isnan(by_thing[thing]), np.where(planes[..., 0] > 0, unnumbered_glass, background), 0)
        glass = (glass + np.nan_to_num(by_thing)[thing]) * np.isfinite(planes[..., 0])
        # Blurred as a tempered probability, so that a sure background does not eat a doubtful glass.
        tempered = np.tanh(np.dstack([glass, np.nan_to_num(2 * planes[..., 1:] - 1) * sureness]) / 6)
        logits = 6 * np.arctanh(_coarsened(rng, tempered.astype(np.float32), blur))
        shape = logits.shape[0], logits.shape[1]
        # Patches in which it is less sure, or even wrong, and noise all over.
        logits *= 1 - 0.9 * (_smooth_noise(rng, shape, 1, rng.uniform(5, 14)) - 1).clip(0, 1)
        logits[..., :1] += mirage * (1.5 * _smooth_noise(rng, shape, 1, rng.uniform(8, 22)) - 1).clip(0, 1)
        logits[..., :1] += rng.uniform(0, 2) * _smooth_noise(rng, shape, 1, rng.uniform(6, 18))
        logits += rng.uniform(0.4, 1) * _smooth_noise(rng, shape, PRIOR_CHANNELS, rng.uniform(3, 9))
        views.append(logits.transpose(2, 0, 1))
    return crop, torch.from_numpy(np.stack(views)).float()
