"""Random things: glassware, and opaque things of the same shapes, so that shape alone never means glass."""

import numpy as np
from numpy.random import Generator

from . import outlines
from .shapes import Mesh, box, hollow, lathe, solid
from .textures import log_uniform
from .world import GLASS, METAL, SCREEN, Material

N_TEXTURES = 8
Parts = list[tuple[Mesh, Material]]


def paint(rng: Generator, pixel_m: float, blank: float = 0.15) -> Material:
    """A textured dielectric, from matte to gloss. `pixel_m` is what one pixel covers at its distance."""
    bright = rng.uniform(0.15, 0.95)
    dark = bright * (rng.uniform(0.85, 1) if rng.random() < blank else rng.uniform(0.02, 0.6))
    dark, bright = rng.permutation([dark, bright])
    return Material(
        texture=int(rng.integers(N_TEXTURES)),
        dark=dark,
        bright=bright,
        texels_per_m=log_uniform(rng, 0.4, 2.2) / pixel_m,
        refractive_index=rng.uniform(1.35, 1.7),
        coat=rng.choice([0, rng.uniform(0, 0.4), rng.uniform(0.3, 1), 1]),
        roughness=rng.choice([0, 1, 1, 2]),
    )


def opaque(rng: Generator, pixel_m: float) -> Material:
    material, draw = paint(rng, pixel_m, blank=0.25), rng.random()
    if draw < 0.22:
        albedo = log_uniform(rng, 0.005, 0.15)
        return material._replace(dark=albedo, bright=albedo, coat=1.0, roughness=rng.choice([0, 0, 1]))
    if draw < 0.33:
        albedo = rng.uniform(0.4, 0.95)
        return material._replace(kind=METAL, dark=albedo, bright=albedo, roughness=rng.choice([0, 1, 1]))
    if draw < 0.35:
        return material._replace(kind=SCREEN, stress_rad=rng.uniform(0, np.pi))
    if draw < 0.5:
        return material._replace(ripple=rng.uniform(0, 0.25), ripples_per_m=log_uniform(rng, 60, 600))
    return material


def _clear(rng: Generator) -> Material:
    transmission = 1 - rng.choice([0, 0, 0, 0.01, log_uniform(rng, 0.01, 0.2)])
    plastic = rng.random() < 0.3
    return Material(
        kind=GLASS,
        dark=transmission,
        bright=transmission,
        refractive_index=rng.uniform(1.35, 1.6) if plastic else rng.uniform(1.45, 1.55),
        haze=rng.choice([0, 0, log_uniform(rng, 0.003, 0.06)]),
        absorption_per_m=rng.choice([0, log_uniform(rng, 0.5, 12)]),
        stress_rad=plastic * rng.uniform(0, 2),
        ripple=rng.choice([0, log_uniform(rng, 0.005, 0.15 if plastic else 0.03)]),
        ripples_per_m=log_uniform(rng, 60, 500),
        transparent=True,
    )


def _sleeve(outline_m: np.ndarray, low_m: float, high_m: float, gap_m: float) -> np.ndarray:
    """A profile that clears the outline between two heights."""
    covered = (outline_m[:, 1] > low_m) & (outline_m[:, 1] < high_m)
    heights = np.r_[low_m, outline_m[covered, 1], high_m]
    return np.stack([np.interp(heights, outline_m[:, 1], outline_m[:, 0]) + gap_m, heights], 1)


def _vessel(rng: Generator, material: Material, pixel_m: float) -> Parts:
    points_m, floor_m, necked = outlines.vessel(rng)
    height_m, wall_m = points_m[-1, 1], log_uniform(rng, 0.0006, 0.005)
    floor_m += wall_m + rng.choice([0.0005, rng.uniform(0, 0.015)])
    if rng.random() < 0.25:
        floor_m += (height_m - floor_m) * rng.uniform(0.2, 0.9)  # liquid, given the wall's index
    sides = 36 if rng.random() < 0.93 else int(rng.integers(4, 12))
    parts = [(lathe(hollow(points_m, wall_m, floor_m), sides), material)]
    trim = [paint(rng, pixel_m, blank)._replace(transparent=material.transparent) for blank in (0, 0.8)]
    if necked and rng.random() < 0.35:
        low_m = height_m * rng.uniform(0.1, 0.4)
        parts.append((lathe(_sleeve(points_m, low_m, low_m + height_m * rng.uniform(0.12, 0.3), 4e-4), sides), trim[0]))
    if necked and rng.random() < 0.4:
        parts.append((lathe(solid(_sleeve(points_m, height_m - 0.012, height_m + 0.004, 0.002)), sides), trim[1]))
    return parts


def thing(rng: Generator, transparent: bool, pixel_m: float) -> Parts:
    """An object of tabletop size, standing on z = 0."""
    material = _clear(rng) if transparent else opaque(rng, pixel_m)
    family = rng.choice(4, p=[0.72, 0.12, 0.08, 0.08] if transparent else [0.42, 0.06, 0.34, 0.18])
    if family == 0:
        return _vessel(rng, material, pixel_m)
    if family == 1:
        return [(box((rng.uniform(0.07, 0.26), rng.uniform(0.002, 0.01), rng.uniform(0.07, 0.22))), material)]
    if family == 2:
        largest_m = 0.1 if transparent else 0.17
        width, depth, height = (log_uniform(rng, 0.025, largest_m) for _ in range(3))
        return [(box((width, depth, height)), material)]
    return [(lathe(outlines.ball(rng) if rng.random() < 0.7 else solid(outlines.tumbler(rng).points_m)), material)]
