"""Planes in space."""

from typing import NamedTuple

import numpy as np

from .surfaces import Surface


class Plane(NamedTuple):
    """The points x with normal . x + offset_m = 0."""

    normal: np.ndarray  # [3], of length 1
    offset_m: float

    def height_m(self, points_m: np.ndarray) -> np.ndarray:
        return points_m @ self.normal + self.offset_m

    def moved(self, new_from_old: np.ndarray) -> "Plane":
        normal = new_from_old[:3, :3] @ self.normal
        return Plane(normal, float(self.offset_m - normal @ new_from_old[:3, 3]))


class SurfacePlane(NamedTuple):
    """A large flat surface of a view. Its normal faces the camera."""

    surface: Surface
    plane: Plane
