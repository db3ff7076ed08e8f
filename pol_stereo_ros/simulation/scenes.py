"""Drawing a random scene: its layout, its rig and its light."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from . import layouts, textures, things, workplaces
from .library import Library, read_panorama
from .rigs import random_rig
from .stage import Stage
from .textures import log_uniform
from .world import World, WorldBuilder

_PHOTOGRAPHED_SKY_SHARE = 0.75


class Layout(NamedTuple):
    build: Callable[[Stage], None]
    weight: float
    px_per_m: tuple[float, float]
    pitch_deg: tuple[float, float, float]  # lowest, likeliest and highest
    glass_shares: dict[float, float]  # with their weights


LAYOUTS = {
    "workbench": Layout(workplaces.workbench, 0.15, (560, 1250), (5, 33, 75), {0: 0.15, 0.5: 0.35, 0.8: 0.5}),
    "crowd": Layout(workplaces.crowd, 0.26, (600, 1100), (3, 28, 55), {0.6: 0.4, 0.85: 0.6}),
    "cabinet": Layout(workplaces.cabinet, 0.08, (450, 1000), (-3, 8, 25), {0: 0.2, 0.6: 0.8}),
    "bin": Layout(workplaces.bin_of_bottles, 0.11, (600, 950), (45, 70, 89), {0.5: 1}),
    "sash": Layout(workplaces.sash, 0.07, (400, 750), (0, 14, 40), {0.3: 1}),
    "shop": Layout(workplaces.shop_front, 0.02, (150, 350), (-8, 2, 15), {0: 1}),
    "close-up": Layout(workplaces.close_up, 0.04, (1300, 3200), (0, 15, 60), {0: 0.35, 0.6: 0.4, 1: 0.25}),
    "table": Layout(layouts.bench, 0.09, (550, 1600), (3, 25, 88), {0: 0.08, 0.45: 0.5, 0.7: 0.42}),
    "room": Layout(layouts.room, 0.11, (130, 400), (-5, 8, 35), {0: 0.85, 0.6: 0.15}),
    "jumble": Layout(layouts.jumble, 0.07, (480, 2000), (3, 25, 88), {0: 0.67, 0.6: 0.33}),
}


@functools.lru_cache(maxsize=things.N_TEXTURES)
def _texture(number: int) -> np.ndarray:
    return textures.texture(np.random.default_rng([number, 1]))


def _sky(rng: Generator, library: Library) -> np.ndarray:
    if library.panoramas and rng.random() < _PHOTOGRAPHED_SKY_SHARE:
        return textures.photographed_sky(rng, read_panorama(library.panoramas[rng.integers(len(library.panoramas))]))
    return textures.sky(rng)


def random_scene(
    rng: Generator, seed: int, size_px: tuple[int, int], glass: float, layout_name: str, library: Library
) -> tuple[World, Stage]:
    """`glass` scales the share of things that are glass. An empty `layout_name` draws one."""
    layout = LAYOUTS[layout_name or rng.choice(list(LAYOUTS), p=[x.weight for x in LAYOUTS.values()])]
    rig, distance_m = random_rig(rng, size_px, log_uniform(rng, *layout.px_per_m), rng.triangular(*layout.pitch_deg))
    share = glass * rng.choice(list(layout.glass_shares), p=list(layout.glass_shares.values()))
    # Neighbouring seeds share all but one texture, which saves a quarter of the time.
    pictures = [_texture(seed + i) for i in range(things.N_TEXTURES)]
    stage = Stage(rng, WorldBuilder(), rig, distance_m, share, library, pictures)
    layout.build(stage)
    towards_sun = np.array([*rng.normal(0, 0.7, 2), 1])
    sun = np.r_[towards_sun / np.linalg.norm(towards_sun), rng.choice([0, 0, log_uniform(rng, 0.05, 1.5)])]
    return stage.world.build(np.stack(pictures), _sky(rng, library), sun, int(rng.integers(12, 22))), stage
