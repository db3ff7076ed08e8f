"""Writing rendered scenes in the folder layout that training and evaluation read."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.random import Generator

from ..base.options import Options, option, parse_size
from ..geometry.camera import Camera
from ..io.calibration import write_camera
from ..io.files import write_image
from ..io.scenes import write_description, write_truth
from . import camera, variations
from .finishes import FINISHES, MIXED, refinished
from .library import Library
from .rigs import PlacedRig
from .scenes import LAYOUTS, random_scene
from .stage import Stage
from .world import World

_SOFT_RAYS = 24
# A large frame that is scaled down has little noise, and shows faint shading that the quick light would get wrong.
_BINNING, _BINNED_SHARE = 4, 0.5


@dataclass(frozen=True)
class SceneSettings(Options):
    glass: float = option(
        1.0, "Scales the share of things that are glass; lower gives more opaque clutter", between=(0.0, 2.0)
    )
    size: str = option("416x320", "The working size in pixels; the mosaics are twice that")
    layout: str = option("", "The kind of place; empty for a mix of all", choices=("", *LAYOUTS))
    finish: str = option("", "The finish of the glass; empty for clear glass", choices=("", *FINISHES, MIXED))
    rolled: float = option(0.0, "Share of the scenes whose rig is turned about its axis", between=(0.0, 1.0))
    patterned: float = option(0.0, "Share of the scenes with a repeating pattern on the bench", between=(0.0, 1.0))
    projector: float = option(0.0, "Share of the scenes under a projector's dots", between=(0.0, 1.0))
    soft_light: float = option(
        0.0, "Share of the scenes with traced soft shadows and blurred reflections, which are slow", between=(0.0, 1.0)
    )
    single: bool = option(False, "Render the left view alone, which is all that the prior learns from")
    meshes: bool = option(False, "Also write each object's mesh, to score shapes and grasps against")


def calibration(rig: PlacedRig, right: bool) -> Camera:
    """The camera that takes the mosaics."""
    width, height = rig.size_px
    centred = np.array([[2 * rig.focal_px, 0, width - 0.5], [0, 2 * rig.focal_px, height - 0.5], [0, 0, 1]])
    rectified = centred.copy()
    rectified[0, 2] += 2 * right * rig.cx_offset_px
    ideal = Camera.ideal((2 * width, 2 * height), rectified, right * rig.baseline_m)
    return (
        replace(ideal, intrinsics=centred, rectified_from_cam=rig.rectified_from_right)
        if right and rig.verged
        else ideal
    )


def _numbered(thing: np.ndarray, known: np.ndarray) -> np.ndarray:
    """[H, W] uint8: each of the sorted `known` things by its place among them, from 1 on, and 0 elsewhere."""
    return ((1 + np.searchsorted(known, thing)).clip(max=255) * np.isin(thing, known)).astype(np.uint8)


def _write_meshes(path: Path, stage: Stage, glasses: np.ndarray) -> None:
    """Every mesh in the left optical frame, as glass_N for the label N, or else as solid_N."""
    groups: dict[str, list[np.ndarray]] = {}
    for i, (mesh, material) in enumerate(zip(stage.world.meshes, stage.world.materials, strict=True)):
        labelled = material.transparent and material.thing in glasses
        name = f"glass_{1 + np.searchsorted(glasses, material.thing)}" if labelled else f"solid_{i + 1}"
        groups.setdefault(name, []).append((mesh.corners - stage.rig.left_eye_m) @ stage.rig.world_from_cam)
    arrays: dict[str, Any] = {}
    for name, corners in groups.items():
        joined = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate(corners)))
        joined.update_faces(joined.nondegenerate_faces())
        arrays |= {f"{name}_vertices": np.float32(joined.vertices), f"{name}_faces": np.int32(joined.faces)}
    np.savez_compressed(path, **arrays)


def in_chosen_light(world: World, seed: int, settings: SceneSettings) -> World:
    """The draw has a generator of its own, so that a seed names one layout in either light."""
    soft = np.random.default_rng([seed, 1]).random() < settings.soft_light
    return world._replace(soft_rays=_SOFT_RAYS * int(soft))


def _varied(world: World, stage: Stage, seed: int, settings: SceneSettings) -> tuple[World, Stage]:
    """These draws have a generator of their own too."""
    rng = np.random.default_rng([seed, 2])
    if rng.random() < settings.rolled:
        stage = stage._replace(rig=variations.rolled(rng, stage.rig))
    if rng.random() < settings.patterned:
        world = variations.patterned(rng, world, stage)
    if rng.random() < settings.projector:
        world = variations.with_projector(rng, world, stage.rig)
    return world, stage


def render_scene(folder: Path, seed: int, settings: SceneSettings, library: Library | None = None) -> None:
    """Write the scene that `seed` names."""
    rng, size_px = np.random.default_rng(seed), parse_size(settings.size, "size")
    world, stage = random_scene(rng, seed, size_px, settings.glass, settings.layout, library or Library())
    world, stage = _varied(world, stage, seed, settings)
    write_scene(folder, rng, in_chosen_light(refinished(world, settings.finish), seed, settings), stage, settings)


def write_scene(folder: Path, rng: Generator, world: World, stage: Stage, settings: SceneSettings) -> None:
    """What the stage's rig sees of the world. The folder appears whole or not at all."""
    rig, sides = stage.rig, (False,) if settings.single else (False, True)
    drop_px = np.clip(rng.normal(0, 0.2), -1, 1)
    views = [camera.stokes_image(world, rig, right, right * drop_px) for right in sides]
    truths = [camera.first_surface(world, rig, right) for right in sides]
    if not rig.verged and rng.random() < 0.3:
        focus_m, blur_px = float(np.linalg.norm(rig.left_eye_m)), rng.uniform(1.5, 6)
        views = [camera.defocused(view, truth[0], focus_m, blur_px) for view, truth in zip(views, truths, strict=True)]
    mosaics = camera.expose(rng, views, binning=_BINNING if world.soft_rays and rng.random() < _BINNED_SHARE else 1)
    _, all_transparent, all_things, _ = (np.stack(part) for part in zip(*truths, strict=True))
    glasses, solids = (np.unique(all_things[(all_things > 0) & (all_transparent == x)]) for x in (True, False))

    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    write_description(partial, "mono")
    for right, mosaic, (depth_m, transparent, thing, surface) in zip(sides, mosaics, truths, strict=True):
        side, suffix = ("right", "_right") if right else ("left", "")
        write_image(partial / f"{side}.png", mosaic)
        write_truth(partial, None if settings.single else depth_m, transparent, right)
        write_image(partial / f"truth_labels{suffix}.png", _numbered(thing * transparent, glasses))
        write_image(partial / f"truth_opaque{suffix}.png", _numbered(thing * ~transparent, solids))
        write_image(partial / f"truth_surfaces{suffix}.png", surface.astype(np.uint8))
        if not settings.single:
            write_camera(partial / f"{side}.yaml", calibration(rig, right), side)
    if settings.meshes:
        _write_meshes(partial / "truth_meshes.npz", stage, glasses)
    partial.rename(folder)
