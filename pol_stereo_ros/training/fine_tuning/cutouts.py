"""The user's glass, lifted off its background, so that a few recordings can show it before many others.

A view of glass is the empty scene, dimmed, plus the glass's own light. Comparing the two takes tells these apart.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...io.scenes import Scene
from ...stereo.frontend import Frontend, frame_size_px
from .twin_truth import blurred

_MOST_CUTOUTS = 40
_DARK = 0.03  # of the mean brightness; added before ratios, which would otherwise swell the noise of dark parts
_PATTERN_PX, _WINDOW_PX = (1.5, 4), 10
_RIM_PX = 2
_FAINT_IN_SCENE, _FAINT_IN_WINDOW = 0.005, 0.01  # a pattern of this contrast counts as much as the guess without it
_LOG_ZOOMS = (-0.35, 0.2)
_LEAST_LIGHT = 0.02  # of the background's brightness


class Cutout(NamedTuple):
    """Each is [C, H, W]."""

    own_light: Tensor  # Stokes, in shares of the background's mean brightness
    passed: Tensor  # the share of the background's light that comes straight through
    cover: Tensor  # the mask, with a soft edge


def _straightness(light: np.ndarray, empty: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """[H, W]: near 1 where the background's pattern stays in place, and near 0 where glass scatters or hides it."""
    seen, behind = (blurred(x, _PATTERN_PX[0]) - blurred(x, _PATTERN_PX[1]) for x in (np.log(light), np.log(empty)))
    inner = cv2.erode(mask.view(np.uint8), np.ones((2 * _RIM_PX + 1,) * 2))
    shared, whole = seen * behind * inner, behind * behind * inner
    doubt = _FAINT_IN_SCENE**2 * mask.sum()
    overall = (shared.sum() + doubt / 2) / (whole.sum() + doubt)
    doubt = _FAINT_IN_WINDOW**2
    return ((blurred(shared, _WINDOW_PX) + doubt * overall) / (blurred(whole, _WINDOW_PX) + doubt)).clip(0, 1)


def cut_out(stokes: Tensor, empty_stokes: Tensor, mask: np.ndarray) -> Cutout:
    """From one view [3, H, W] with the glass and without it, and the glass's mask [H, W], which must not be empty."""
    if not mask.all():  # the exposure may have changed between the takes
        empty_stokes = empty_stokes * (stokes[0] / empty_stokes[0].clamp(min=1e-6))[~mask].median()
    floor = _DARK * empty_stokes[0].mean() + 1e-6
    light, empty = ((view[0].clamp(min=0) + floor).numpy() for view in (stokes, empty_stokes))
    passed = torch.from_numpy(_straightness(light, empty, mask) * (light / empty).clip(max=1)).float()[None]
    own_light = (stokes - passed * empty_stokes) / (empty_stokes[0][mask].mean() + 1e-6)
    return Cutout(own_light, passed, torch.from_numpy(blurred(mask, 0.7))[None])


def cutouts_of(scenes: list[Scene], limit_px: tuple[int, int]) -> list[Cutout]:
    """Of the first scenes that have glass and a frame without it."""
    cutouts: list[Cutout] = []
    for scene in dict.fromkeys(scenes):
        if len(cutouts) < _MOST_CUTOUTS and scene.has_empty and scene.has_mask and scene.is_pair:
            left, right = scene.frames()
            frontend = Frontend(
                scene.cameras(), frame_size_px(left, right), scene.sensor, limit_px, torch.device("cpu")
            )
            views = [frontend(frame, right).left.stokes for frame in (left, scene.empty_frame())]
            mask = scene.truth(frontend.rig.left.size_px)[1]
            if mask.any():
                cutouts.append(cut_out(views[0], views[1], mask))
    return cutouts


def _span(rng: Generator, centre_px: int, length_px: int, limit_px: int) -> slice:
    """About `centre_px`, and within the image."""
    start_px = int(np.clip(centre_px - length_px * rng.uniform(0.25, 0.75), 0, max(limit_px - length_px, 0)))
    return slice(start_px, start_px + length_px)


def pasted(rng: Generator, cutout: Cutout, stokes: Tensor, glass: Tensor) -> tuple[Tensor, Tensor]:
    """A view [3, H, W] and its mask [H, W], with a random part of the cutout in front."""
    size = glass.shape
    places_px = np.argwhere(cutout.cover[0].numpy() >= min(cutout.cover.max().item(), 0.5))
    zoom = max(np.exp(rng.uniform(*_LOG_ZOOMS)), *np.divide(size, cutout.cover.shape[1:]))
    rows, columns = (
        _span(rng, centre_px, round(side / zoom), limit_px)
        for centre_px, side, limit_px in zip(rng.choice(places_px), size, cutout.cover.shape[1:], strict=True)
    )
    part = torch.cat([planes[:, rows, columns] for planes in cutout])
    part = functional.interpolate(part[None], size, mode="bilinear")[0]
    if rng.random() < 0.5:
        part = part.flip(-1)
        part[2] *= -1
    own_light, passed, cover = part.split([3, 1, 1])
    brightness = (stokes[:1] * cover).sum() / (cover.sum() + 1e-6)
    through = passed * stokes + brightness * own_light
    through[0].clamp_(min=_LEAST_LIGHT * brightness)
    return stokes.lerp(through, cover), torch.where(cover[0] > 0.5, 1, glass)
