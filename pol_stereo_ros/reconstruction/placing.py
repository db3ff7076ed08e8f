"""Placing a stored surface in the world by the views' silhouettes, for a checkpoint that does not say where it lies."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import least_squares
from skimage.measure import marching_cubes
from torch import Tensor

from ..geometry.bounds import Bounds
from .field import interpolate, resampled
from .hull import largest_piece
from .subject import Subject
from .views import ObjectView

_ANGLES_RAD = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES_RAD), np.sin(_ANGLES_RAD)])  # [2, D] in the image
_MOST_POINTS = 3000
_OUTLIER = 0.02  # in box units; a frame may cut the object, and a mask may be wrong
_MISFIT_PERCENTILE = 75


class PlacedSurface(NamedTuple):
    values: Tensor  # [X, Y, Z]: signed distances, in the units of `box`
    box: Bounds
    misfit: float  # how far its outlines lie from the masks', in box units

    def on_grid(self, bounds: Bounds, cells: int) -> Tensor:
        """Its distances [X, Y, Z] on the grid of another box, and in that one's units."""
        points = torch.tensor((bounds.points(cells) - self.box.centre) / self.box.half_size, dtype=torch.float32)
        return interpolate(self.values[None], torch.ones(3), points)[..., 0] * (self.box.unit / bounds.unit)


def _reach_px(pixels: np.ndarray) -> np.ndarray:
    """[D]: how far the pixels [N, 2] go in each direction."""
    return (pixels @ _DIRECTIONS).max(0)


def _surface_points(values: np.ndarray) -> np.ndarray:
    """[N, 3], from -1 to 1 along each axis of the grid."""
    without_specks = np.where(largest_piece(values < 0), values, np.abs(values))
    vertices = marching_cubes(without_specks, 0)[0]
    return 2 * vertices[:: len(vertices) // _MOST_POINTS + 1] / (np.array(values.shape) - 1) - 1


def _outline_errors(view: ObjectView, mask_reach_px: np.ndarray, points: np.ndarray) -> np.ndarray:
    """[D], in the world's unit."""
    pixels, depth = view.project(points)
    return (_reach_px(pixels) - mask_reach_px) * depth.mean() / view.intrinsics[0, 0]


def place_surface(coefficients: Tensor, subject: Subject, bounds: Bounds) -> PlacedSurface | None:
    """The box in which a field's `coefficients` [X, Y, Z] best fit the masks; None if they hold no surface.

    `bounds` is the first guess, since every release puts its box around the visual hull.
    """
    values = resampled(coefficients, coefficients.shape)
    if not values.min() < 0 < values.max():
        return None
    surface = _surface_points(values.numpy())
    mask_reaches_px = [_reach_px(np.argwhere(view.inside)[:, ::-1]) + 0.5 for view in subject.views]
    sides = np.array(values.shape) - 1
    proportions = sides / sides.max()

    def box_of(shift_and_stretch: np.ndarray) -> Bounds:
        shift, stretch = shift_and_stretch.reshape(2, 3)
        return Bounds(bounds.centre + bounds.unit * shift, bounds.unit * proportions * np.exp(stretch))

    def errors(shift_and_stretch: np.ndarray) -> np.ndarray:
        box = box_of(shift_and_stretch)
        points = box.centre + box.half_size * surface
        of_views = [_outline_errors(*seen, points) for seen in zip(subject.views, mask_reaches_px, strict=True)]
        return np.concatenate(of_views) / bounds.unit

    def with_proportions(shift_and_stretch: np.ndarray) -> np.ndarray:
        """The grid gives them to half a cell. A fit that needs others is of another object."""
        stretch = shift_and_stretch[3:]
        excess = (np.abs(stretch - np.median(stretch)) - 1 / sides).clip(min=0)
        return np.concatenate([errors(shift_and_stretch), len(subject.views) * _DIRECTIONS.size * excess])

    best = least_squares(with_proportions, np.zeros(6), loss="soft_l1", f_scale=_OUTLIER).x
    return PlacedSurface(values, box_of(best), float(np.percentile(np.abs(errors(best)), _MISFIT_PERCENTILE)))
