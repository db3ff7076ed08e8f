"""What real cells have and the layouts leave out: a rig at any roll, a repeating pattern, and a projector's dots."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry.surfaces import Surface
from . import textures
from .rigs import PlacedRig
from .shapes import turn
from .stage import Stage
from .textures import log_uniform
from .world import Projector, World

_QUARTER_TURN_SHARE = 0.6  # of the rolled rigs, because a wrist mostly stops near one
_PERIODS = 8  # of a pattern, along each side of its texture
_PERIOD_PX = (10.0, 70.0)
_DOT_SPACING_PX = (5.0, 14.0)
_DOT_SIGMA_PX = (0.5, 1.2)
_DOT_STRENGTH = (0.5, 5.0)  # of a dot's middle, against the open sky
_DOT_TEXELS_PER_PX = 2
_DOTS_SIZE = 1024


def rolled(rng: Generator, rig: PlacedRig) -> PlacedRig:
    """The rig, turned about the left camera's axis."""
    roll_rad = rng.uniform(0, 2 * np.pi)
    if rng.random() < _QUARTER_TURN_SHARE:
        roll_rad = rng.integers(1, 4) * np.pi / 2
    return replace(rig, world_from_cam=rig.world_from_cam @ turn(0, 0, roll_rad))


def _pattern(rng: Generator) -> np.ndarray:
    """[SIZE, SIZE] bool: checks, a breadboard's holes, a mat's grid or stripes."""
    y, x = np.indices((textures.SIZE, textures.SIZE)) * _PERIODS / textures.SIZE % 1
    width = rng.uniform(0.05, 0.3)
    checks = (x < 0.5) == (y < 0.5)
    holes = np.hypot(x - 0.5, y - 0.5) > width
    grid = np.minimum(x, y) > width / 2
    stripes = x > width
    return [checks, holes, grid, stripes][rng.choice(4, p=[0.35, 0.3, 0.25, 0.1])]


def patterned(rng: Generator, world: World, stage: Stage) -> World:
    """The world with one exactly repeating pattern on its benches."""
    materials = world.materials.copy()
    benches = materials["surface"] == Surface.BENCH
    bright = rng.uniform(0.3, 0.9)
    period_m = log_uniform(rng, *_PERIOD_PX) * stage.pixel_m
    materials["texture"][benches] = len(world.textures)
    materials["bright"][benches] = bright
    materials["dark"][benches] = bright * rng.uniform(0.03, 0.6)
    materials["texels_per_m"][benches] = textures.SIZE / _PERIODS / period_m
    pattern = textures.with_levels(_pattern(rng))
    return world._replace(materials=materials, textures=np.concatenate([world.textures, pattern[None]]))


def with_projector(rng: Generator, world: World, rig: PlacedRig) -> World:
    """The world under the random dots of a projector that sits between the cameras."""
    spacing = log_uniform(rng, *_DOT_SPACING_PX) * _DOT_TEXELS_PER_PX
    sigma = rng.uniform(*_DOT_SIGMA_PX) * _DOT_TEXELS_PER_PX
    centres = (rng.random((_DOTS_SIZE, _DOTS_SIZE)) < spacing**-2).astype(np.float32)
    dots = cv2.GaussianBlur(centres, (0, 0), sigma) * np.float32(2 * np.pi * sigma**2)
    eye_m = rig.left_eye_m + rng.uniform(0.2, 0.8) * rig.baseline_m * rig.world_from_cam[:, 0]
    focal = rig.focal_px * _DOT_TEXELS_PER_PX
    texel_from_world = (rig.world_from_cam * [focal, focal, 1]).T
    strength = np.float32(log_uniform(rng, *_DOT_STRENGTH))
    return world._replace(projector=Projector(True, eye_m, texel_from_world.flatten(), strength * dots[None, None]))
