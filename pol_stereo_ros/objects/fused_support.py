"""The support over several views. One view of a blank bench can have it degrees off, or not at all."""

from collections import deque

import numpy as np
from scipy.optimize import least_squares

from ..geometry.cloud import frame_around, moved, unit
from ..geometry.plane import Plane
from .finding import GlassObjects
from .glass import Glass

_MOST_VIEWS = 6
_STRIDE_PX = 6
_POINTS_A_VIEW = 100
_INDEPENDENT_POINTS = 8  # of a view, whose depth is mostly off as a whole
_NEAR_M = 0.015  # of the plane; other points are of other things
_SHELF_M = 0.1  # a plane this much nearer under the glasses is another shelf, and no rack
_UPRIGHT_COSINE = np.cos(np.radians(15))
_HEIGHT_SIGMA_M = 0.003
_LEVEL_COSINE = np.cos(np.radians(10))  # a support that is nearer to the fixed frame's level is probably on it
_LEVEL_SIGMA_RAD = np.radians(0.7)
_TILT_SIGMA_RAD = np.radians(5)  # of one view's plane


def _measured_points_m(objects: GlassObjects, plane: Plane) -> np.ndarray:
    """[N, 3] near a plane, in the camera's frame."""
    sight = objects.sight
    usable = np.isfinite(sight.disparity_px) & ~sight.filled & ~sight.mask
    rows, columns = _STRIDE_PX * np.array(np.nonzero(usable[::_STRIDE_PX, ::_STRIDE_PX]))
    points_m = sight.points_m(np.stack([columns, rows], 1), sight.disparity_px[rows, columns])
    points_m = points_m[np.abs(plane.height_m(points_m)) < _NEAR_M]
    return points_m[:: len(points_m) // _POINTS_A_VIEW + 1]


def _under_feet(glasses: list[Glass]) -> Plane | None:
    """The level plane on which the lowest upright glasses stand, in a frame whose z is up."""
    feet_m = np.array([x.shape.surface_m[:, 2].min() for x in glasses if abs(x.shape.axis[2]) > _UPRIGHT_COSINE])
    if not len(feet_m):
        return None
    return Plane(np.array([0, 0, 1.0]), -float(np.median(feet_m[feet_m < feet_m.min() + 2 * _NEAR_M])))


def _fitted(points_m: np.ndarray, own: Plane) -> Plane:
    """Through points [N, 3] near a plane. Its tilt leans on the level, or else on that plane."""
    level = own.normal[2] > _LEVEL_COSINE
    axes = frame_around(np.array([0, 0, 1.0]) if level else own.normal, np.array([1.0, 0, 0]))
    middle_m = np.median(points_m, axis=0)
    x, y, z = ((points_m - middle_m) @ axes).T
    # z = a x + b y + c, with a prior on the slopes.
    rows = np.stack([x, y, np.ones(len(x))], 1) / _HEIGHT_SIGMA_M
    prior = np.eye(2, 3) / (_LEVEL_SIGMA_RAD if level else _TILT_SIGMA_RAD)
    prior = np.tile(prior, (_POINTS_A_VIEW // _INDEPENDENT_POINTS, 1))
    design = np.vstack([rows, prior])
    wanted = np.r_[z / _HEIGHT_SIGMA_M, np.zeros(len(prior))]
    a, b, c = least_squares(lambda p: design @ p - wanted, np.zeros(3), lambda _: design, loss="cauchy").x
    normal = axes @ unit(np.array([-a, -b, 1]))
    return Plane(normal, -float(normal @ (middle_m + c * axes[:, 2])))


class FusedSupport:
    def __init__(self) -> None:
        self.plane: Plane | None = None
        self._views: deque[np.ndarray] = deque(maxlen=_MOST_VIEWS)  # each one's points [N, 3] in the fixed frame

    def _chosen(self, own: Plane | None, glasses: list[Glass]) -> Plane | None:
        """The known plane holds until a glass reaches through it, or until the view's `own` is another shelf."""
        if not (self.plane and self._views):
            return own or _under_feet(glasses) or self.plane
        if own is None or not glasses:
            return self.plane
        centres_m = np.array([glass.shape.centre_m for glass in glasses])
        heights_m = self.plane.height_m(centres_m)
        is_higher = heights_m.min() > own.height_m(centres_m).min() + _SHELF_M
        is_passed = min(self.plane.height_m(glass.shape.surface_m).min() for glass in glasses) < -_NEAR_M
        is_lower = own.height_m(centres_m).min() > heights_m.min() + _NEAR_M
        return own if (is_passed and is_lower) or is_higher else self.plane

    def update(
        self, objects: GlassObjects, world_from_cam: np.ndarray | None, new_place: bool, glasses: list[Glass]
    ) -> None:
        """Without a pose [4, 4], the view's own plane is taken as it is."""
        if world_from_cam is None:
            self.plane = objects.support or self.plane
            return
        glasses = [glass for glass in glasses if glass.trusted and glass.in_view]
        own = self.plane = self._chosen(objects.support and objects.support.moved(world_from_cam), glasses)
        if own is None:
            return
        seen_m = moved(_measured_points_m(objects, own.moved(np.linalg.inv(world_from_cam))), world_from_cam)
        if len(seen_m) >= _INDEPENDENT_POINTS:
            if self._views and not new_place:
                self._views.pop()
            self._views.append(seen_m)
        points_m = np.vstack([np.zeros((0, 3)), *self._views])
        points_m = points_m[np.abs(own.height_m(points_m)) < _NEAR_M]
        if len(points_m):
            self.plane = _fitted(points_m, own)
