"""Putting things down: side by side on a surface, or heaped on each other."""

import numpy as np
from numpy.random import Generator

from . import things
from .shapes import turn
from .world import WorldBuilder

_CELL_M = 0.008  # of a heap's height map
_HIGHEST_LIFT_M = 0.13  # nothing rolls here, so a thing that would lie higher is left out


def scatter(
    rng: Generator, world: WorldBuilder, items: list[things.Parts], reach_m: tuple[float, float], tumble: float
) -> None:
    """Stand things on z = 0 within `reach_m` of the origin. The share `tumble` lie down, and some touch."""
    taken: list[tuple[np.ndarray, float]] = []
    for parts in items:
        tilt_rad = rng.choice([0, np.pi / 2, np.pi], p=[1 - tumble, tumble * 2 / 3, tumble / 3])
        pose = turn(0, 0, rng.uniform(0, 2 * np.pi)) @ turn(tilt_rad, 0, 0)
        corners = np.concatenate([mesh.corners for mesh, _ in parts]).reshape(-1, 3) @ pose.T
        low, high = corners.min(0), corners.max(0)
        centre = (low + high) / 2
        radius_m = np.linalg.norm((corners - centre)[:, :2], axis=1).max()
        places = rng.uniform(-1, 1, (12, 2)) * reach_m
        if taken and rng.random() < 0.2:
            neighbour, size_m = taken[-1]
            places[0] = neighbour + (radius_m + size_m) * turn(0, 0, rng.uniform(0, 7))[:2, 0]
        for place in places:
            if all(np.linalg.norm(place - other) > 0.95 * (radius_m + size) for other, size in taken):
                taken.append((place, radius_m))
                for mesh, material in parts:
                    world.add(mesh.moved(pose, np.r_[place - centre[:2], -low[2]]), material)
                shade_m = min(radius_m, (high - low)[2] / 2) * (rng.uniform(0, 0.5) if parts[0][1].transparent else 1)
                world.shades.append((*place, shade_m + 0.005, shade_m))
                break


def heap(rng: Generator, world: WorldBuilder, items: list[things.Parts], reach_m: np.ndarray, floor_m: float) -> None:
    """Lay things down one after another within `reach_m` [2] of the origin, each on whatever is under it."""
    heights_m = np.full((2 * reach_m / _CELL_M).astype(int) + 2, floor_m)
    for parts in items:
        points_m = np.concatenate(
            [np.vstack([*mesh.corners.transpose(1, 0, 2), mesh.corners.mean(1)]) for mesh, _ in parts]
        )
        places = []
        for _ in range(rng.choice([3, 8, 16])):
            heading_rad = rng.choice([rng.uniform(0, 2 * np.pi), rng.integers(4) * np.pi / 2 + rng.normal(0, 0.1)])
            pose = turn(0, 0, heading_rad) @ turn(np.pi / 2 + rng.normal(0, 0.08), 0, 0)
            lying_m = points_m @ pose.T
            low, high = lying_m.min(0)[:2], lying_m.max(0)[:2]
            offset_m = rng.uniform(-1, 1, 2) * (reach_m - (high - low) / 2).clip(min=0) - (low + high) / 2
            cells = tuple(
                ((lying_m[:, :2] + offset_m + reach_m) / _CELL_M).astype(int).clip(0, np.array(heights_m.shape) - 1).T
            )
            places.append(((heights_m[cells] - lying_m[:, 2]).max(), offset_m, pose, cells, lying_m[:, 2]))
        lift_m, offset_m, pose, cells, above_m = min(places, key=lambda place: place[0])
        if lift_m > _HIGHEST_LIFT_M:
            continue
        np.maximum.at(heights_m, cells, above_m + lift_m)
        for mesh, material in parts:
            world.add(mesh.moved(pose, np.r_[offset_m, lift_m]), material)
