"""Which scenes a fine-tuning learns from, and which judge it."""

import zlib
from pathlib import Path
from typing import NamedTuple

import torch
from tqdm.contrib.concurrent import thread_map

from ...base.errors import InputError
from ...io.scenes import Scene
from ...simulation.dataset import SceneSettings, render_scene
from ..scene_checks import checked_scenes

_MOST_HELD_OUT = 24
_RENDERED_JUDGES, _RENDERED_LEARNT = 16, 80
_LEAST_RENDERED = 8
_MOST_RENDERERS = 8  # each holds a scene in memory
_FIRST_SEED = 2 * 10**9  # far from any scene that the bundled weights or a user's `render` would have


class Split(NamedTuple):
    learnt: list[Scene]
    held_out: list[Scene]


def scene_name(scene: Scene) -> str:
    """It stays the same when the folder of scenes moves."""
    return f"{scene.folder.absolute().parent.name}/{scene.folder.name}"


def _shuffled(scenes: list[Scene]) -> list[Scene]:
    """Each scene once, in an order that depends on their names alone."""
    distinct = {scene.folder.resolve(): scene for scene in scenes}
    return sorted(distinct.values(), key=lambda scene: zlib.crc32(scene.folder.name.encode()))


def split_own(scenes: list[Scene], share: float, held_out_names: list[str] | None = None) -> Split:
    """A run that resumes gives the names that it held out before. A single scene has to judge itself."""
    if held_out_names is None:
        held_out: list[Scene] = []
        for has_depth in (True, False):  # so that both kinds of truth have a judge
            kind = [scene for scene in _shuffled(scenes) if scene.has_depth == has_depth]
            held_out += kind[: min(max(round(share * len(kind)), 1), len(kind) - 1, _MOST_HELD_OUT)]
    else:
        held_out = [scene for scene in _shuffled(scenes) if scene_name(scene) in held_out_names]
        if missing := set(held_out_names) - set(map(scene_name, held_out)):
            raise InputError(f"this run held out the scene {min(missing)}, which is gone: give a new --out")
    folders = {scene.folder.resolve() for scene in held_out}
    return Split([scene for scene in scenes if scene.folder.resolve() not in folders], held_out)


def render_missing(folder: Path, steps: int) -> None:
    """A run of a few steps gets no more scenes than it can use."""
    seeds = range(_FIRST_SEED, _FIRST_SEED + min(_LEAST_RENDERED + steps, _RENDERED_JUDGES + _RENDERED_LEARNT))

    def render(seed: int) -> None:
        if not (folder / f"scene{seed}").exists():
            render_scene(folder / f"scene{seed}", seed, SceneSettings())

    thread_map(render, seeds, max_workers=min(torch.get_num_threads(), _MOST_RENDERERS), desc="render")


def split_rendered(folder: Path) -> Split:
    scenes = [scene for scene in _shuffled(checked_scenes([folder])) if scene.has_depth and scene.has_mask]
    scenes = [scene for scene in scenes if scene.sensor.measures_polarization]
    if len(scenes) < 2:
        raise InputError(f"{folder} must hold two or more polarized scenes with a depth and a mask, as `render` writes")
    count = min(_RENDERED_JUDGES, len(scenes) // 2)
    return Split(scenes[count:], scenes[:count])
