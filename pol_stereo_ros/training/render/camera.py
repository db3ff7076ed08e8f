"""What a polarization camera records of a world, and the truth beside it."""

import cv2
import numpy as np
from numpy.random import Generator

from .scenes import Rig
from .textures import log_uniform
from .tracer import trace_stokes, trace_truth
from .world import World

_RAYS_PER_PX = 1.5  # along each axis; a lens blurs what lies between this and the mosaic's 2


def _rays(rig: Rig, right: bool, density: float, drop_px: float = 0.0) -> tuple[tuple, np.ndarray]:
    """The eye, and world directions [H, W, 3] whose length along the optical axis is 1."""
    width, height = rig.size_px
    x = (np.arange(round(width * density)) + 0.5) / density - width / 2 - right * rig.cx_offset_px
    y = (np.arange(round(height * density)) + 0.5) / density - height / 2 + drop_px
    across, down, forward = rig.world_from_cam.T
    rays = x[None, :, None] / rig.focal_px * across + (y[:, None, None] / rig.focal_px * down + forward)
    return tuple(rig.left_eye_m + right * rig.baseline_m * across), rays


def stokes_image(world: World, rig: Rig, right: bool, drop_px: float = 0.0) -> np.ndarray:
    """Stokes [2H, 2W, 3] on the sensor, which is misaligned vertically by `drop_px`."""
    eye, rays = _rays(rig, right, _RAYS_PER_PX, drop_px)
    stokes = trace_stokes(
        world, eye, tuple(rig.world_from_cam[:, 0]), rays.reshape(-1, 3), 1 / (rig.focal_px * _RAYS_PER_PX)
    )
    return cv2.resize(stokes.reshape(rays.shape), (2 * rig.size_px[0], 2 * rig.size_px[1]))


def truth(world: World, rig: Rig, right: bool) -> tuple[np.ndarray, np.ndarray]:
    """Depth in metres [H, W] of the first surface, and whether it belongs to a transparent thing."""
    eye, rays = _rays(rig, right, 1)
    depth_m, transparent = trace_truth(world, eye, rays.reshape(-1, 3))
    return depth_m.reshape(rays.shape[:2]), transparent.reshape(rays.shape[:2])


def expose(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """8-bit mosaics [H, W] of Stokes images [H, W, 3], through one random lens and sensor."""
    gain = log_uniform(rng, 0.35, 1.1) / np.percentile(views[0][::4, ::4, 0], 97)
    blur_px, efficiency = log_uniform(rng, 0.35, 1.2), rng.uniform(0.88, 1)
    full_well, read_noise = log_uniform(rng, 1500, 11000), rng.uniform(2, 5)
    gamma = 1 if rng.random() < 0.8 else rng.uniform(0.45, 0.85)
    mosaics = []
    for stokes in views:
        stokes = cv2.GaussianBlur(stokes, (0, 0), blur_px * rng.uniform(0.9, 1.1))
        light = np.array(stokes[..., 0], np.float32)
        for row, column, component, sign in ((0, 0, 1, -1), (0, 1, 2, 1), (1, 0, 2, -1), (1, 1, 1, 1)):
            light[row::2, column::2] += sign * efficiency * stokes[row::2, column::2, component]
        electrons = (light * np.float32(gain * rng.uniform(0.9, 1.1) * full_well)).clip(min=0)
        electrons = electrons + np.sqrt(electrons + read_noise**2) * rng.standard_normal(light.shape, np.float32)
        mosaics.append(np.rint(255 * (electrons / full_well).clip(0, 1) ** gamma).astype(np.uint8))
    return mosaics
