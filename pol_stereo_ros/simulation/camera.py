"""What a polarization camera records of a world, and the truth beside it."""

import cv2
import numpy as np
from numpy.random import Generator

from .rigs import PlacedRig
from .textures import log_uniform
from .tracer import trace_stokes, trace_truth
from .world import World

_RAYS_PER_PX = 1.5  # along each axis; a lens blurs what lies between this and the mosaic's 2


def _eye(rig: PlacedRig, right: bool) -> tuple:
    return tuple(rig.left_eye_m + right * rig.baseline_m * rig.world_from_cam[:, 0])


def _rays(rig: PlacedRig, world_from_cam: np.ndarray, density: float, centre_px: tuple[float, float]) -> np.ndarray:
    """World directions [H, W, 3] whose length along the optical axis is 1. `centre_px` shifts the principal point."""
    x, y = (
        ((np.arange(round(side * density)) + 0.5) / density - side / 2 - shift) / rig.focal_px
        for side, shift in zip(rig.size_px, centre_px, strict=True)
    )
    across, down, forward = world_from_cam.T
    return x[None, :, None] * across + (y[:, None, None] * down + forward)


def stokes_image(world: World, rig: PlacedRig, right: bool, drop_px: float = 0.0) -> np.ndarray:
    """Stokes [2H, 2W, 3] on the sensor, which is misaligned vertically by `drop_px`."""
    pose = rig.world_from_cam @ rig.rectified_from_right if right else rig.world_from_cam
    rays = _rays(rig, pose, _RAYS_PER_PX, (rig.cx_offset_px * (right and not rig.verged), -drop_px))
    stokes = trace_stokes(
        world, _eye(rig, right), tuple(pose[:, 0]), rays.reshape(-1, 3), 1 / (rig.focal_px * _RAYS_PER_PX)
    )
    return cv2.resize(stokes.reshape(rays.shape), (2 * rig.size_px[0], 2 * rig.size_px[1]))


def first_surface(world: World, rig: PlacedRig, right: bool) -> tuple[np.ndarray, ...]:
    """In the rectified view, each [H, W]: depth in metres, and the material's `transparent`, `thing` and `surface`."""
    rays = _rays(rig, rig.world_from_cam, 1, (rig.cx_offset_px * right, 0))
    depth_m, material = (x.reshape(rays.shape[:2]) for x in trace_truth(world, _eye(rig, right), rays.reshape(-1, 3)))
    hit = material >= 0
    return depth_m, *(world.materials[name][material] * hit for name in ("transparent", "thing", "surface"))


def truth(world: World, rig: PlacedRig, right: bool) -> tuple[np.ndarray, np.ndarray]:
    """Depth in metres [H, W] of the first surface in the rectified view, and whether its object is transparent."""
    depth_m, transparent, *_ = first_surface(world, rig, right)
    return depth_m, transparent


def defocused(stokes: np.ndarray, depth_m: np.ndarray, focus_m: float, blur_px: float) -> np.ndarray:
    """Stokes [2H, 2W, 3], blurred by up to `blur_px` where `depth_m` [H, W] lies well behind the focus."""
    behind = np.nan_to_num((1 - 1.3 * focus_m / depth_m) * 3, nan=1).clip(0, 1)
    behind = cv2.resize(cv2.erode(behind.astype(np.float32), np.ones((3, 3))), stokes.shape[1::-1])[..., None]
    # Weighted, so that sharp things in front do not bleed into the background.
    weight = cv2.GaussianBlur(behind, (0, 0), blur_px).reshape(behind.shape) + 1e-6
    return stokes + behind * (cv2.GaussianBlur(stokes * behind, (0, 0), blur_px) / weight - stokes)


def expose(rng: Generator, views: list[np.ndarray], linear: bool = False, binning: int = 1) -> list[np.ndarray]:
    """8-bit mosaics [H, W] of Stokes images [H, W, 3], through one random lens and sensor.

    Each pixel gathers the light of `binning` x `binning` of that sensor's.
    """
    gain = log_uniform(rng, 0.35, 1.1) / np.percentile(views[0][::4, ::4, 0], 97)
    blur_px, efficiency = log_uniform(rng, 0.35, 1.2), rng.uniform(0.88, 1)
    full_well, read_noise = binning**2 * log_uniform(rng, 1500, 11000), binning * rng.uniform(2, 5)
    gamma = 1 if rng.random() < 0.8 or linear else rng.uniform(0.45, 0.85)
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
