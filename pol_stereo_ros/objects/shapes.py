"""The whole shape of a glass: a surface of revolution, or a box for anything else."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.cloud import moved

WALL_M = 0.002  # assumed, as is the floor: neither can be measured from outside
_FLOOR_M = 0.006
_STEM_RADIUS_M = 0.009
_OPEN = 0.25
UNSEEN_MOUTH = 0.5  # the openness of a mouth that no view looks into
_SIDES = 24
_MESH_TOLERANCE_M = 0.0003
_POINT_SPACING_M = 0.008
_MOST_POINTS_A_SIDE = 40


class Mesh(NamedTuple):
    vertices_m: np.ndarray  # [V, 3]
    faces: np.ndarray  # [F, 3], counter-clockwise from outside


def _circles(profile_m: np.ndarray, sides: int) -> np.ndarray:
    """Radii and heights [P, 2], turned about z: [P * sides, 3]."""
    angles = np.arange(sides) * (2 * np.pi / sides)
    points_m = np.empty((len(profile_m), sides, 3))
    points_m[..., 0] = profile_m[:, :1] * np.cos(angles)
    points_m[..., 1] = profile_m[:, :1] * np.sin(angles)
    points_m[..., 2] = profile_m[:, 1:]
    return points_m.reshape(-1, 3)


def _lathed(profile_m: np.ndarray) -> Mesh:
    """The closed surface of a profile [P, 2] that starts and ends on the axis."""
    rings = np.arange((len(profile_m) - 2) * _SIDES).reshape(-1, _SIDES)
    index = np.vstack([np.full(_SIDES, rings.size), rings, np.full(_SIDES, rings.size + 1)])
    turned = np.roll(index, -1, 1)
    lower = np.stack([index[:-1], turned[:-1], turned[1:]], -1)[1:]
    upper = np.stack([index[:-1], turned[1:], index[1:]], -1)[:-1]
    vertices_m = np.vstack([_circles(profile_m[1:-1], _SIDES), _circles(profile_m[[0, -1]], 1)])
    return Mesh(vertices_m, np.vstack([lower.reshape(-1, 3), upper.reshape(-1, 3)]))


def _simplified(profile_m: np.ndarray) -> np.ndarray:
    in_tolerances = (profile_m / _MESH_TOLERANCE_M).astype(np.float32)
    return cv2.approxPolyDP(in_tolerances, 1, False)[:, 0].astype(float) * _MESH_TOLERANCE_M


def _count(length_m: float) -> int:
    return int(min(np.ceil(length_m / _POINT_SPACING_M) + 1, _MOST_POINTS_A_SIDE))


def box_surface(low_m: np.ndarray, high_m: np.ndarray, spacing_m: float = _POINT_SPACING_M) -> np.ndarray:
    """A grid of points [N, 3] on the faces of the box between two corners."""
    counts = np.array([_count(side_m * _POINT_SPACING_M / spacing_m) for side_m in high_m - low_m]).clip(min=2)
    shares = np.indices(tuple(counts)).reshape(3, -1).T / (counts - 1)
    return low_m + shares[(shares % 1 == 0).any(1)] * (high_m - low_m)


@dataclass(frozen=True, eq=False)
class Revolution:
    """Its own z is the axis, from the base at the origin to the mouth."""

    pose: np.ndarray  # [4, 4]: the outer frame from its own
    length_m: float
    radii_m: np.ndarray  # [K], at even steps from the base to the mouth
    measured: np.ndarray  # [K] bool: an outline was seen near this height
    openness: float = UNSEEN_MOUTH  # 1 where the depth reaches into the mouth, 0 where it ends on a lid

    @property
    def is_open(self) -> bool:
        return bool(self.openness >= _OPEN and self.radii_m[-1] > 2 * WALL_M and self.length_m > 1.2 * _FLOOR_M)

    @property
    def axis(self) -> np.ndarray:
        return self.pose[:3, 2]

    @cached_property
    def centre_m(self) -> np.ndarray:
        return self.pose[:3, 3] + self.axis * self.length_m / 2

    @cached_property
    def size_m(self) -> np.ndarray:
        return np.array([2 * self.radii_m.max(), 2 * self.radii_m.max(), self.length_m])

    @cached_property
    def heights_m(self) -> np.ndarray:
        return np.arange(len(self.radii_m)) * (self.length_m / (len(self.radii_m) - 1))

    @property
    def mass_height_m(self) -> float:
        """Of the centre of mass of an even wall and its base."""
        wall_m2 = 2 * self.radii_m * self.length_m / len(self.radii_m)
        return float(self.heights_m @ wall_m2 / (wall_m2.sum() + self.radii_m[0] ** 2))

    def radius_m(self, heights_m: np.ndarray) -> np.ndarray:
        return np.interp(heights_m, self.heights_m, self.radii_m)

    def moved(self, new_from_old: np.ndarray) -> "Revolution":
        return replace(self, pose=new_from_old @ self.pose)

    def holds(self, points_m: np.ndarray, margin_m: float) -> np.ndarray:
        """[N] bool: the points [N, 3] lie inside it or near it."""
        x, y, z = ((points_m - self.pose[:3, 3]) @ self.pose[:3, :3]).T
        return (np.hypot(x, y) < self.radius_m(z) + margin_m) & (z > -margin_m) & (z < self.length_m + margin_m)

    @property
    def floor_m(self) -> float:
        """The height at which an open vessel's inside ends: above its base, or above its stem."""
        below_widest = np.arange(len(self.radii_m)) < np.argmax(self.radii_m * (self.heights_m > self.length_m / 2))
        stem = below_widest & (self.radii_m < min(_STEM_RADIUS_M, 0.4 * self.radii_m.max()))
        return min(float(self.heights_m[stem].max(initial=0)) + _FLOOR_M, 0.9 * self.length_m)

    @cached_property
    def mesh(self) -> Mesh:
        outside_m = _simplified(np.stack([self.radii_m, self.heights_m], 1))
        inside_m = np.zeros((0, 2))
        if self.is_open:
            heights_m = np.r_[self.floor_m, outside_m[outside_m[:, 1] > self.floor_m, 1]][::-1]
            radii_m = np.interp(heights_m, outside_m[:, 1], outside_m[:, 0])
            inside_m = np.stack([np.maximum(radii_m - WALL_M, radii_m / 2), heights_m], 1)
        top_m = self.floor_m if self.is_open else self.length_m
        vertices_m, faces = _lathed(np.vstack([[0, 0], outside_m, inside_m, [0, top_m]]))
        return Mesh(moved(vertices_m, self.pose), faces)

    @cached_property
    def surface_m(self) -> np.ndarray:
        """Points [N, 3] all over the outside, about 8 mm apart."""
        top_m = [] if self.is_open else [[0, self.length_m]]
        profile_m = np.vstack([[0, 0], np.stack([self.radii_m, self.heights_m], 1), *top_m])
        arc_m = np.r_[0, np.hypot(*np.diff(profile_m, axis=0).T).cumsum()]
        steps_m = np.linspace(0, arc_m[-1], _count(arc_m[-1]))
        even_m = np.stack([np.interp(steps_m, arc_m, column) for column in profile_m.T], 1)
        return moved(_circles(even_m, max(_count(2 * np.pi * self.radii_m.max()), 8)), self.pose)


@dataclass(frozen=True, eq=False)
class Cuboid:
    """Its own origin is the middle of its base, and z runs up from there."""

    pose: np.ndarray  # [4, 4]: the outer frame from its own
    size_m: np.ndarray  # [3]
    openness: float = UNSEEN_MOUTH  # of its top, as a `Revolution`'s

    @property
    def axis(self) -> np.ndarray:
        return self.pose[:3, 2]

    @cached_property
    def centre_m(self) -> np.ndarray:
        return self.pose[:3, 3] + self.axis * self.size_m[2] / 2

    @property
    def mass_height_m(self) -> float:
        return float(self.size_m[2] / 2)

    def moved(self, new_from_old: np.ndarray) -> "Cuboid":
        return replace(self, pose=new_from_old @ self.pose)

    def holds(self, points_m: np.ndarray, margin_m: float) -> np.ndarray:
        """[N] bool: the points [N, 3] lie inside it or near it."""
        return (np.abs((points_m - self.centre_m) @ self.pose[:3, :3]) < self.size_m / 2 + margin_m).all(-1)

    @cached_property
    def mesh(self) -> Mesh:
        corners_m = (np.indices((2, 2, 2)).reshape(3, -1).T - [0.5, 0.5, 0]) * self.size_m
        quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
        return Mesh(moved(corners_m, self.pose), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3))

    @cached_property
    def surface_m(self) -> np.ndarray:
        return moved(box_surface(self.size_m * [-0.5, -0.5, 0], self.size_m * [0.5, 0.5, 1]), self.pose)


Shape = Revolution | Cuboid


def pose_from(rotation: np.ndarray, origin_m: np.ndarray) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = origin_m
    return pose
