"""Random stereo rigs, and what stands or floats in front of them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from . import objects
from .shapes import box, lathe
from .textures import log_uniform, sky
from .world import World, WorldBuilder


@dataclass(frozen=True)
class Rig:
    """A rectified pair. Pixels are working pixels, each a 2x2 cell of the mosaic."""

    size_px: tuple[int, int]
    focal_px: float
    baseline_m: float
    cx_offset_px: float  # right minus left
    world_from_cam: np.ndarray  # [3, 3]
    left_eye_m: np.ndarray  # [3]

    def point(self, x_share: float, y_share: float, depth_m: float) -> np.ndarray:
        """The world point at a place in the left image, given as shares of its size."""
        x, y = (np.array([x_share, y_share]) - 0.5) * self.size_px / self.focal_px
        return self.left_eye_m + self.world_from_cam @ [x, y, 1] * depth_m


def _turn(*axis_rad: float) -> np.ndarray:
    return cv2.Rodrigues(np.array(axis_rad, float))[0]


def _rig(rng: Generator, size_px: tuple[int, int]) -> tuple[Rig, float]:
    """A rig that looks at the origin, and its distance."""
    focal_px = log_uniform(rng, 330, 800) if rng.random() < 0.75 else log_uniform(rng, 800, 2000)
    distance_m = max(focal_px / log_uniform(rng, 480, 1300), 0.33)
    pitch_rad = np.radians(rng.triangular(3, 35, 88))
    rotation = _turn(-np.pi / 2 - pitch_rad, 0, 0) @ _turn(0, 0, rng.normal(0, 0.06 if rng.random() < 0.85 else 0.8))
    baseline_m = distance_m * log_uniform(rng, 0.05, 0.16)
    cx_offset_px = focal_px * baseline_m / distance_m * rng.uniform(0.6, 1)
    eye_m = np.array([0, 0, 0.05]) - rotation[:, 2] * distance_m
    return Rig(size_px, focal_px, baseline_m, cx_offset_px, rotation, eye_m), distance_m


def _bench(rng: Generator, world: WorldBuilder, rig: Rig, distance_m: float, glass_share: float) -> None:
    pixel_m = distance_m / rig.focal_px
    reach_m = pixel_m * rig.size_px[0] / 2
    heading, depth_m = _turn(0, 0, rng.normal(0, 0.4)), rng.uniform(0.25, 1.0)
    table = box((rng.uniform(0.8, 4), 2 * depth_m, 0.03)).moved(heading, np.array([0, 0, -0.0302]))
    top = objects.paint(rng, pixel_m, blank=0.1)
    world.add(table, top._replace(dark=top.dark + (top.bright - top.dark) * rng.choice([0, rng.uniform(0.2, 0.7)])))
    world.add(
        box((60, 60, 0.1)).moved(heading, np.array([0, 0, -rng.uniform(0.2, 0.9)])), objects.paint(rng, 2 * pixel_m)
    )
    wall_m = depth_m + rng.choice([0, rng.uniform(0, 1.5)])
    wall = box((30, 0.02, rng.uniform(1.5, 3))).moved(heading, heading @ [0, wall_m, -1])
    world.add(wall, objects.paint(rng, 1.5 * pixel_m, blank=0.25)._replace(roughness=2))

    taken: list[tuple[np.ndarray, float]] = []
    for _ in range(int(rng.uniform(4, 10) + 16 * reach_m)):
        transparent = rng.random() < glass_share
        parts = objects.thing(rng, transparent, pixel_m)
        pose = _turn(0, 0, rng.uniform(0, 2 * np.pi)) @ _turn(
            rng.choice([0, np.pi / 2, np.pi], p=[0.85, 0.1, 0.05]), 0, 0
        )
        corners = np.concatenate([mesh.corners for mesh, _ in parts]).reshape(-1, 3) @ pose.T
        low, high = corners.min(0), corners.max(0)
        centre = (low + high) / 2
        radius_m = np.linalg.norm((corners - centre)[:, :2], axis=1).max()
        for place in rng.uniform(-1, 1, (12, 2)) * [reach_m, min(max(reach_m, 0.2), depth_m, 0.45 * distance_m)]:
            if all(np.linalg.norm(place - other) > 0.95 * (radius_m + size) for other, size in taken):
                taken.append((place, radius_m))
                for mesh, material in parts:
                    world.add(mesh.moved(pose, np.r_[place - centre[:2], -low[2]]), material)
                shade_m = min(radius_m, (high - low)[2] / 2) * (rng.uniform(0, 0.5) if transparent else 1)
                world.shades.append((*place, shade_m + 0.005, shade_m))
                break


def _jumble(rng: Generator, world: WorldBuilder, rig: Rig, distance_m: float, glass_share: float) -> None:
    """Things afloat at every depth and slant, so that the matcher cannot learn the layout of a table."""
    far_m = distance_m * log_uniform(rng, 1.3, 6)
    slant = rig.world_from_cam @ _turn(*rng.normal(0, 0.4, 2), rng.uniform(0, 6))
    backdrop = objects.paint(rng, far_m / rig.focal_px)._replace(roughness=2)
    world.add(box((80, 80, 0.01)).moved(slant, rig.point(0.5, 0.5, far_m)), backdrop)
    for _ in range(rng.integers(8, 30)):
        depth_m = 1 / rng.uniform(1 / far_m, 1.3 / distance_m)
        pixel_m, draw = depth_m / rig.focal_px, rng.random()
        if draw < 0.35:
            parts = objects.thing(rng, rng.random() < glass_share, pixel_m)
        elif draw < 0.55:
            rod = box(
                (log_uniform(rng, 3, 20) * pixel_m, log_uniform(rng, 3, 20) * pixel_m, rng.uniform(80, 300) * pixel_m)
            )
            parts = [(rod, objects.paint(rng, pixel_m, blank=0.4))]
        else:
            radius_m, height_m = log_uniform(rng, 12, 110) * pixel_m, log_uniform(rng, 2, 90) * pixel_m
            profile_m = np.array([[0, 0], [radius_m, 0], [radius_m * rng.uniform(0.5, 1), height_m], [0, height_m]])
            slab = lathe(profile_m) if draw < 0.65 else box((2 * radius_m, radius_m * rng.uniform(0.5, 3), height_m))
            parts = [(slab, objects.paint(rng, pixel_m, blank=0.25))]
        pose, place = (
            _turn(*rng.normal(0, 1.5, 3)),
            rig.point(rng.uniform(-0.05, 1.05), rng.uniform(-0.05, 1.05), depth_m),
        )
        for mesh, material in parts:
            world.add(mesh.moved(pose, place), material)


def random_scene(rng: Generator, size_px: tuple[int, int], textures: np.ndarray, glass: float) -> tuple[World, Rig]:
    """`textures` is [objects.N_TEXTURES, levels, size, size]. `glass` scales the share of things that are glass."""
    world = WorldBuilder()
    rig, distance_m = _rig(rng, size_px)
    if rng.random() < 0.72:
        _bench(rng, world, rig, distance_m, glass * rng.choice([0, 0.45, 0.7], p=[0.08, 0.5, 0.42]))
    else:
        _jumble(rng, world, rig, distance_m, glass * rng.choice([0, 0, 0.6]))
    towards_sun = np.array([*rng.normal(0, 0.7, 2), 1])
    sun = np.r_[towards_sun / np.linalg.norm(towards_sun), rng.choice([0, log_uniform(rng, 0.1, 2)])]
    return world.build(textures, sky(rng), sun, max_bounces=int(rng.integers(10, 20))), rig
