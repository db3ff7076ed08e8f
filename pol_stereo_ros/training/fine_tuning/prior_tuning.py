"""Tuning the prior's head. The network follows a sure prior, so it cannot learn glass that the prior denies.

It learns to outvote the untuned polarization segmenter, whose own tuning may not carry over to a new scene.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, cycle, islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from ...base.options import parse_size
from ...io.backbone import load_backbone
from ...io.scenes import Scene
from ...network.model import PolS2M2
from ...network.polarization_segmenter import PolarizationSegmenter, vote
from ...polarization.stokes import compute_stokes
from ...runtime.graph import padded_shape
from ..loop import TrainSettings, training_device
from ..losses import harm_loss
from ..prior_head import Examples, features_of, head_logits, jittered
from ..prior_pictures import Picture, from_view
from ..scene_cache import load_scene
from .cutouts import Cutout, cutouts_of, pasted
from .settings import TuneSettings

_LEARNING_RATE = 1e-3
_MOST_PICTURES = 120  # of the user's scenes; there are as many of rendered ones, and half as many of twins
_VIEWS_OF_A_SCENE = 6
_PASTED_FOR_A_VIEW = 1.5  # pictures of its glass before rendered scenes
_TUNED, _HELD = 3, 5  # pictures in a step
_HOLD, _HOLD_SURFACES = 1.5, 4.0


@torch.no_grad()
def _adverse_vote(segmenter: PolarizationSegmenter, stokes: Tensor, glass: Tensor) -> Tensor:
    """[H, W]: what the segmenter adds to the logits of a view [3, H, W], where that is against the truth [H, W]."""
    height, width = glass.shape
    rows, columns = padded_shape(height, width)
    padding = 0, columns - width, 0, rows - height
    logit = vote(segmenter(functional.pad(stokes[None].float(), padding, "replicate")))
    logit = functional.interpolate(logit, scale_factor=4.0, mode="bilinear")[0, 0, :height, :width]
    return torch.where(glass, logit.clamp(max=0), logit.clamp(min=0))


def _dealt(scenes: list[Scene], count: int) -> Counter[Scene]:
    """How many of `count` pictures each scene gives."""
    return Counter(islice(cycle(scenes), count))


def _with_truth(stokes: Tensor, glass: Tensor, segmenter: PolarizationSegmenter | None) -> tuple[Tensor, Tensor]:
    """The view [3, H, W], and planes [2, H, W] of its glass and of the polarization segmenter's adverse vote."""
    adverse = torch.zeros(glass.shape) if segmenter is None else _adverse_vote(segmenter, stokes, glass)
    return stokes, torch.stack([glass.float(), adverse])


def _scene_pictures(
    rng: Generator, scenes: list[Scene], count: int, segmenter: PolarizationSegmenter | None
) -> Iterator[Picture]:
    for scene, n_pictures in _dealt(scenes, count).items():
        loaded, voter = load_scene(scene), segmenter if scene.sensor.measures_polarization else None
        views = [_with_truth(loaded.stokes[i], loaded.glass[i, 0], voter) for i in range(1 + loaded.has_right_truth)]
        yield from (from_view(rng, *view) for view in islice(cycle(views), n_pictures))


def _pasted_pictures(
    rng: Generator, cutouts: list[Cutout], rendered: list[Scene], count: int, segmenter: PolarizationSegmenter | None
) -> Iterator[Picture]:
    for scene, n_pictures in _dealt(rendered, count).items():
        loaded = load_scene(scene)
        for view in islice(cycle(range(1 + loaded.has_right_truth)), n_pictures):
            cutout = cutouts[rng.integers(len(cutouts))]
            stokes, glass = pasted(rng, cutout, loaded.stokes[view].float(), loaded.glass[view, 0].float())
            yield from_view(rng, *_with_truth(stokes, glass > 0, segmenter))


def _twin_pictures(rng: Generator, scenes: list[Scene], count: int) -> Iterator[Picture]:
    """A twin has the glass's shape and place, so it shows that neither makes glass."""
    for scene, n_pictures in _dealt([scene for scene in scenes if scene.has_twin], count).items():
        stokes = compute_stokes(scene.twin_frame(), scene.sensor, torch.device("cpu")).stokes
        yield from (from_view(rng, stokes, torch.zeros(2, *stokes.shape[1:])) for _ in range(n_pictures))


def _loss(logits: Tensor, earlier: Tensor, truth: Tensor) -> Tensor:
    """Logits [B, PRIOR_CHANNELS, h, w] and truth [B, 2, h, w]: the tuned pictures, then those that are only held."""
    glass, adverse_vote = truth.unbind(1)
    of_glass = functional.binary_cross_entropy_with_logits((logits[:, 0] + adverse_vote)[:_TUNED], glass[:_TUNED])
    # Logits are held, and not probabilities: a vote is added to them, so a sure "no" must stay as sure.
    of_surfaces = functional.smooth_l1_loss(logits[:, 1:], earlier[:, 1:])
    return of_glass + _HOLD * harm_loss(logits[:, 0] - earlier[:, 0], glass) + _HOLD_SURFACES * of_surfaces


def _tune_head(head: nn.Module, data: Examples, n_tuned: int, steps: int, rng: Generator) -> None:
    head.to(data.features.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    with torch.no_grad():
        earlier = torch.cat([head_logits(head, features) for features in data.features.split(_TUNED + _HELD)])
    optimizer = torch.optim.Adam(head.parameters(), betas=(0.9, 0.98))
    random = torch.Generator().manual_seed(int(rng.integers(2**31)))
    for step in trange(steps, desc="prior", mininterval=1):
        chosen = np.r_[rng.integers(n_tuned, size=_TUNED), rng.integers(n_tuned, len(earlier), _HELD)].tolist()
        features = data.features[chosen]
        features[:_TUNED] = jittered(features[:_TUNED], random)
        optimizer.zero_grad()
        _loss(head_logits(head, features), earlier[chosen], data.truth[chosen].float()).backward()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min((step + 1) / 20, 1, 1.5 * (1 - step / steps))
        optimizer.step()
    head.zero_grad()


def tune_prior(
    model: PolS2M2, own: list[Scene], rendered: list[Scene], settings: TrainSettings, tuning: TuneSettings
) -> None:
    """Train the head in place. Outside the user's glass it is held to what it said before."""
    own, steps = [scene for scene in own if scene.has_mask], min(tuning.prior_steps, settings.steps)
    if model.prior_head is None or not (own and steps):
        return
    rng, count = np.random.default_rng(settings.seed), min(_VIEWS_OF_A_SCENE * len(own), _MOST_PICTURES)
    segmenter = model.eval().witness if model.config.see_polarization else None
    cutouts = cutouts_of(own, parse_size(tuning.working_size, "working_size"))
    n_pasted = round(_PASTED_FOR_A_VIEW * count) if cutouts else 0
    polarized = any(scene.sensor.measures_polarization for scene in own)
    pictures = chain(
        _scene_pictures(rng, own, count, segmenter),
        _pasted_pictures(rng, cutouts, rendered, n_pasted, segmenter if polarized else None),
        _twin_pictures(rng, own, count // 2),
        _scene_pictures(rng, rendered, count, None),
    )
    data = features_of(load_backbone(tuning.prior_folder).to(training_device()), pictures, rng)
    for head in model.prior_head.readers:
        _tune_head(head, data, count + n_pasted, steps, rng)
