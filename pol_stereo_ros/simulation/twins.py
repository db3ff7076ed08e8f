"""Recordings as a still rig takes them for `pol-stereo label`: the empty scene, the glass, and its opaque twin."""

import shutil
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ..base.errors import InputError
from ..base.options import parse_size
from ..io.calibration import write_camera
from ..io.files import write_image
from ..io.scenes import write_truth
from . import camera, things
from .dataset import SceneSettings, calibration, in_chosen_light
from .finishes import refinished
from .library import Library
from .scenes import random_scene
from .stage import Stage
from .world import World, WorldBuilder

_LEAST_GLASS = 0.04  # of the left view
_TRIES = 30


def _is_under_glass(stage: Stage) -> np.ndarray:
    """[S] bool, for each of the world's shades."""
    shades = np.array(stage.world.shades).reshape(-1, 4)
    under = np.zeros(len(shades), bool)
    for mesh, material in zip(stage.world.meshes, stage.world.materials, strict=True):
        if material.transparent:
            low, high = mesh.corners.min((0, 1))[:2], mesh.corners.max((0, 1))[:2]
            under |= ((shades[:, :2] >= low) & (shades[:, :2] <= high)).all(1)
    return under


def _emptied(world: World, stage: Stage) -> World:
    builder = WorldBuilder(shades=world.shades[~_is_under_glass(stage)].tolist(), recesses=stage.world.recesses)
    for mesh, material in zip(stage.world.meshes, stage.world.materials, strict=True):
        if not material.transparent:
            builder.add(mesh, material)
    return builder.build(world.textures, world.sky, world.sun, world.max_bounces)


def _painted(rng: Generator, world: World, stage: Stage) -> World:
    """The glass under matte, patterned paint, which also makes its shadows deeper."""
    materials, shades = world.materials.copy(), world.shades.copy()
    paint = things.paint(rng, stage.pixel_m)._replace(dark=0.1, bright=0.9, coat=0.0, texels_per_m=1.5 / stage.pixel_m)
    materials[materials["transparent"]] = tuple(paint)
    shades[_is_under_glass(stage), 2:] *= 2
    return world._replace(materials=materials, shades=shades)


def _scene_with_glass(rng: Generator, seed: int, settings: SceneSettings, library: Library) -> tuple[World, Stage]:
    size_px = parse_size(settings.size, "size")
    for _ in range(_TRIES):
        world, stage = random_scene(rng, seed, size_px, settings.glass, settings.layout or "workbench", library)
        if camera.truth(world, stage.rig, False)[1].mean() >= _LEAST_GLASS:
            return refinished(world, settings.finish), stage
    raise InputError("these settings give almost no glass to record: raise --glass, or choose another --layout")


def render_twins(folder: Path, seed: int, settings: SceneSettings, library: Library) -> None:
    """Write the recording that `seed` names, whole or not at all. Its exact/ folder is only there to compare with."""
    rng = np.random.default_rng([seed, 3])
    world, stage = _scene_with_glass(rng, seed, settings, library)
    # The exposure is set on the first, because a twin that is burnt out has no pattern to match.
    takes = {"twin": _painted(rng, world, stage), "glass": world, "empty": _emptied(world, stage)}
    lit = [in_chosen_light(take, seed, settings) for take in takes.values()]
    views = [camera.stokes_image(take, stage.rig, right) for take in lit for right in (False, True)]
    mosaics = iter(camera.expose(rng, views, linear=True))

    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    for name in takes:
        (partial / name).mkdir(parents=True)
        for right, side in enumerate(("left", "right")):
            write_image(partial / name / f"{side}.png", next(mosaics))
            write_camera(partial / name / f"{side}.yaml", calibration(stage.rig, bool(right)), side)
    (partial / "exact").mkdir()
    write_truth(partial / "exact", *camera.truth(world, stage.rig, False))
    partial.rename(folder)
