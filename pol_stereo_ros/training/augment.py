"""Changes of light, lens and sensor that leave a pair's geometry alone."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..network.layers import local_mean


def _noise(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def _field(rng: Generator, views: int, channels: int, size: torch.Size) -> Tensor:
    """Smooth noise [views, channels, H, W]."""
    return functional.interpolate(_noise(rng, views, channels, 3, 4), size, mode="bilinear", align_corners=True)


def _normals(disparity_px: Tensor, focal_px: float) -> Tensor:
    """[2, 1, H, W] to unit normals [2, 3, H, W], taking every ray to run along z. They are NaN where depth is."""
    down, across = (focal_px * slope / disparity_px for slope in torch.gradient(disparity_px, dim=(2, 3)))
    return torch.cat([across, down, torch.ones_like(down)], 1) * torch.rsqrt(1 + across * across + down * down)


def with_sheen(rng: Generator, stokes: Tensor, disparity_px: Tensor, glass: Tensor, focal_px: float) -> Tensor:
    """Both views [2, 3, H, W], with lamps' broad highlights on what is opaque. The other two are [2, 1, H, W].

    A rough surface polarizes a lamp's light at one angle all over, whatever its own normal, and so does any surface
    under polarized light. The renderer draws neither, and without this only glass would ever do it.
    """
    normals, glow = _normals(disparity_px, focal_px), torch.zeros_like(stokes)
    grain = 1 + rng.choice([0, rng.uniform(0, 1)]) * local_mean(_noise(rng, *glass.shape), 3)
    for _ in range(rng.integers(1, 4)):
        tilt_rad, azimuth_rad = rng.uniform(0, 1), rng.uniform(0, 2 * np.pi)
        halfway = [np.sin(tilt_rad) * np.cos(azimuth_rad), np.sin(tilt_rad) * np.sin(azimuth_rad), np.cos(tilt_rad)]
        facing = (normals * torch.tensor(halfway, dtype=torch.float32)[:, None, None]).sum(1, keepdim=True)
        lobe = torch.exp(np.exp(rng.uniform(0, 3.3)) * (facing - 1)).nan_to_num()
        if glass.any():  # the table shows through glass, where it would not change
            lobe = (lobe - lobe[0, 0, ::8, ::8].median()).clamp(min=0)
        degree, doubled_rad = np.sin(1.5 * tilt_rad) ** 2, np.pi - 2 * azimuth_rad
        if rng.random() < 0.5:
            degree, doubled_rad = rng.uniform(0.3, 1), rng.uniform(0, 2 * np.pi)
        lamp = torch.tensor([1, degree * np.cos(doubled_rad), degree * np.sin(doubled_rad)], dtype=torch.float32)
        glow += rng.uniform(0.15, 0.65) ** 2 * lobe * lamp[:, None, None]
    return stokes + stokes[:, 0].mean() * glow * grain.clamp(min=0) * (1 - glass)


def photometric(rng: Generator, stokes: Tensor, polarized: bool) -> Tensor:
    """Both views' Stokes images [2, 3, H, W], as another camera in another light would record them."""
    size = stokes.shape[2:]
    if rng.random() < 0.4:
        softness = torch.tensor(rng.uniform(-1, 0.8) + rng.normal(0, 0.15, 2), dtype=torch.float32)
        stokes = stokes + softness[:, None, None, None] * (local_mean(stokes, 3) - stokes)
    light = stokes[:, :1].clamp(min=1e-3)
    ratios = stokes[:, 1:] / light * rng.uniform(0.6, 1.2)
    if rng.random() < 0.35:
        ratios = local_mean(local_mean(ratios, 3), 3).lerp(ratios, rng.uniform(0, 0.5))  # a large frame, scaled down
    if rng.random() < 0.4:
        ratios = ratios + rng.uniform(0, 0.27) ** 2 * _field(rng, 1, 2, size)  # partly polarized light
    gamma = rng.uniform(0.6, 1.5) if polarized else rng.uniform(0.4, 1.5)
    light = light**gamma * torch.exp(
        rng.uniform(0, 0.4) * _field(rng, 1, 1, size) + rng.uniform(0, 0.08) * _field(rng, 2, 1, size)
    )
    light = light / light.mean() + rng.choice([0, rng.uniform(0, 0.3)])
    stokes = torch.cat([light, light * ratios], 1)
    if rng.random() < 0.5:
        stokes = stokes + rng.uniform(0, 0.14) ** 2 * light.sqrt() * _noise(rng, *stokes.shape)
    return stokes


def blinded(rng: Generator, stokes: Tensor, glass: Tensor) -> tuple[Tensor, Tensor]:
    """The pair with a cap on one lens or on both, or with one camera pointing elsewhere."""
    stokes, glass = stokes.clone(), glass.clone()
    if rng.random() < 0.3:
        stokes[1], glass[1] = stokes[1].flip(1, 2), glass[1].flip(0, 1)
        return stokes, glass
    for view in ([0], [1], [0, 1], [0, 1])[rng.integers(4)]:
        stokes[view] = rng.uniform(0, 0.6) ** 3 * _noise(rng, *stokes.shape[1:])
        stokes[view, 0] += 1
        glass[view] = 0
    return stokes, glass
