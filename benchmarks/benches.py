"""Rendered places to clear, from which glasses can be taken one at a time."""

from collections.abc import Callable
from itertools import compress

import numpy as np
import trimesh

from pol_stereo_ros.geometry.camera import Camera
from pol_stereo_ros.simulation import camera, labware, textures, things, workplaces
from pol_stereo_ros.simulation.dataset import calibration
from pol_stereo_ros.simulation.library import Library
from pol_stereo_ros.simulation.placing import scatter
from pol_stereo_ros.simulation.rigs import PlacedRig
from pol_stereo_ros.simulation.shapes import hollow, lathe, turn
from pol_stereo_ros.simulation.stage import Stage
from pol_stereo_ros.simulation.world import Material, WorldBuilder

SIZE_PX = 512, 384
FOCAL_PX = 600.0
BASELINES_PER_DISTANCE = 0.1
AIM_M = np.array([0, 0, 0.05])
REACH_M = 0.2, 0.15  # of the glasses from the middle, along x and y
ROD_SIZE_M = 0.008, 0.008, 0.25


def _bench(stage: Stage) -> None:
    workplaces.empty_bench(stage)
    items = [labware.vessel(stage.rng, stage.pixel_m) for _ in range(6)]
    scatter(stage.rng, stage.world, [*items, stage.grocery(), stage.grocery()], REACH_M, tumble=0.05)


def _rack(stage: Stage) -> None:
    """Tubes of unequal length in two rows of square holes, and two other glasses."""
    rng = stage.rng
    workplaces.empty_bench(stage)
    pitch_m = rng.uniform(0.028, 0.036)
    radius_m = rng.uniform(0.007, 0.01)
    bar_m = pitch_m - 2 * radius_m - 0.003
    bars = [labware.placed_box((bar_m, 2 * pitch_m, 0.04), x * pitch_m, 0, 0) for x in range(-3, 4)]
    bars += [labware.placed_box((6 * pitch_m, bar_m, 0.04), 0, y * pitch_m, 0) for y in range(-1, 2)]
    finish = things.paint(rng, stage.pixel_m, blank=0.8)
    parts = things.as_one(rng, [(bar, finish) for bar in bars])
    glass = labware.clean_glass(rng)
    for x, y in rng.permutation([(x, y) for x in np.arange(-2.5, 3) for y in (-0.5, 0.5)])[:7]:
        length_m = rng.uniform(0.12, 0.17)
        outline_m = np.array([(radius_m / 3, 0), (radius_m, radius_m), (radius_m, length_m / 2), (radius_m, length_m)])
        tube = lathe(hollow(outline_m, 0.001, 0.002), 16).moved(np.eye(3), np.array([x, y, 0]) * pitch_m)
        parts += things.as_one(rng, [(tube, glass)])
    others = [labware.vessel(rng, stage.pixel_m) for _ in range(2)]
    scatter(rng, stage.world, [parts, *others], (0.15, 0.1), tumble=0)


def _crate(stage: Stage) -> None:
    """A row of lying bottles in a crate, and two more across them."""
    rng = stage.rng
    workplaces.empty_bench(stage)
    finish = things.paint(rng, stage.pixel_m, blank=0.5)
    for mesh in labware.open_box(np.array([0.45, 0.32, 0.11]), 0.003):
        stage.world.add(mesh, finish)
    glass = labware.clean_glass(rng)
    places = [(x_m, 0.0, 0.036, rng.choice([0, np.pi])) for x_m in np.linspace(-0.165, 0.165, 5)]
    places += [(rng.uniform(-0.07, 0.07), y_m, 0.103, np.pi / 2 + rng.normal(0, 0.15)) for y_m in (-0.065, 0.065)]
    for *middle_m, heading_rad in places:
        radius_m = rng.uniform(0.027, 0.033)
        outline_m = np.array([(radius_m, 0), (radius_m, 0.07), (radius_m, 0.13), (0.013, 0.18), (0.013, 0.21)])
        lying = turn(0, 0, heading_rad) @ turn(np.pi / 2, 0, 0)
        bottle = lathe(hollow(outline_m, 0.001, 0.003)).moved(lying, middle_m - 0.1 * lying[:, 2])
        stage.world.add(*things.as_one(rng, [(bottle, glass)])[0])


# How each is built, and the first view's pitch in degrees and distance in metres.
KINDS: dict[str, tuple[Callable[[Stage], None], float, float]] = {
    "bench": (_bench, 40, 0.65),
    "rack": (_rack, 40, 0.5),
    "low bench": (_bench, 12, 0.7),
    "crate": (_crate, 75, 0.7),
}


class Bench:
    """Its top is z = 0 of the world. The seed chooses the kind, and all else."""

    def __init__(self, seed: int) -> None:
        self.kind = list(KINDS)[seed % len(KINDS)]
        build, pitch_deg, distance_m = KINDS[self.kind]
        self._rng = np.random.default_rng(seed)
        self._baseline_m = BASELINES_PER_DISTANCE * distance_m
        self.first_pose = np.eye(4)
        self.first_pose[:3, :3] = turn(-np.radians(90 + pitch_deg), 0, 0)
        self.first_pose[:3, 3] = AIM_M - distance_m * self.first_pose[:3, 2]
        pictures = [textures.texture(self._rng) for _ in range(things.N_TEXTURES)]
        stage = Stage(self._rng, WorldBuilder(), self.rig(self.first_pose), distance_m, 1.0, Library(), pictures)
        build(stage)
        self._builder = stage.world
        self._light = np.stack(pictures), textures.sky(self._rng), np.array([0.3, -0.3, np.sqrt(0.82), 0.2])

    def rig(self, world_from_cam: np.ndarray) -> PlacedRig:
        return PlacedRig(SIZE_PX, FOCAL_PX, self._baseline_m, 0.0, world_from_cam[:3, :3], world_from_cam[:3, 3])

    def _names(self) -> list[str]:
        return [f"glass_{x.thing}" if x.transparent else f"solid_{i}" for i, x in enumerate(self._builder.materials)]

    def meshes(self) -> dict[str, trimesh.Trimesh]:
        """In the world, as glass_N and solid_N."""
        parts: dict[str, list[np.ndarray]] = {}
        for name, mesh in zip(self._names(), self._builder.meshes, strict=True):
            parts.setdefault(name, []).append(mesh.corners)
        return {name: trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.vstack(x))) for name, x in parts.items()}

    def remove(self, name: str) -> None:
        kept = [other != name for other in self._names()]
        self._builder.meshes = list(compress(self._builder.meshes, kept))
        self._builder.materials = list(compress(self._builder.materials, kept))

    def stand_rod(self, x_m: float, y_m: float) -> None:
        self._builder.add(labware.placed_box(ROD_SIZE_M, x_m, y_m, 0), Material(dark=0.1, bright=0.1))

    def photograph(self, world_from_cam: np.ndarray) -> tuple[list[np.ndarray], tuple[Camera, Camera]]:
        """Two mosaics, and their calibrations."""
        rig = self.rig(world_from_cam)
        world = self._builder.build(*self._light)
        views = [camera.stokes_image(world, rig, right) for right in (False, True)]
        return camera.expose(self._rng, views, linear=True), (calibration(rig, False), calibration(rig, True))
