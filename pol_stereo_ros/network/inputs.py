"""What the networks see of a Stokes image. Nothing here depends on exposure or bit depth."""

import torch
from torch import Tensor
from torch.nn import functional

from .layers import local_mean, stacked

INTENSITY_CHANNELS = 2
POLARIZATION_CHANNELS = 3
_LEAST_DEGREE = 0.003  # real scenes show 0.008 or more, and an ordinary camera's frame that is read as a mosaic 0.0014


def noise_floor(stokes: Tensor) -> Tensor:
    """A small share of the mean intensity, below which ratios and logarithms are mostly noise."""
    return 0.03 * stokes[:, :1].mean((2, 3), keepdim=True) + 1e-7


def without_polarization(stokes: Tensor) -> Tensor:
    """[B, C, H, W] to [B, 3, H, W]: S0 alone, as an ordinary camera gives it."""
    return functional.pad(stokes[:, :1], (0, 0, 0, 0, 0, 2))


def shows_polarization(stokes: Tensor) -> Tensor:
    """[B, 3, H, W] to [B, 1, 1, 1]: 1 for a view with any polarization in it, and 0 for one without."""
    blocks = functional.avg_pool2d(stokes, 16)
    ratios = (blocks[:, 1:] / (blocks[:, :1].clamp(min=0) + noise_floor(blocks))).clamp(-0.1, 0.1) / _LEAST_DEGREE
    # Neighbouring blocks share their polarization and not their noise, so the product squares only the former.
    power = 2 * (ratios[..., 1:] * ratios[..., :-1]).mean((1, 2, 3), keepdim=True)
    return (power - 0.5).clamp(0, 1)


def _smooth(x: Tensor) -> Tensor:
    return functional.interpolate(local_mean(functional.avg_pool2d(x, 2), 3), scale_factor=2.0, mode="bilinear")


def intensity_planes(stokes: Tensor) -> Tensor:
    """[B, 3, H, W] to [B, 2, H, W]: log intensity about its mean, and its detail at even contrast."""
    log = torch.log(stokes[:, :1].clamp(min=0) + noise_floor(stokes))
    detail = log - _smooth(log)
    return stacked([log - log.mean((2, 3), keepdim=True), detail / (_smooth(detail.abs()) + 0.02)])


def polarization_planes(stokes: Tensor) -> Tensor:
    """[B, 3, H, W] to [B, 3, H, W]: S1/S0, S2/S0 and DoLP, companded because glass polarizes weakly."""
    ratios = (stokes[:, 1:] / (stokes[:, :1].clamp(min=0) + noise_floor(stokes))).clamp(-1, 1)
    degree = torch.sqrt(ratios[:, :1] ** 2 + ratios[:, 1:] ** 2 + 1e-8)
    gain = 4 / torch.sqrt(degree + 0.04)
    return stacked([ratios * gain, degree * gain])
