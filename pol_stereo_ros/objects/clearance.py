"""Checking grasps: how far the open gripper stays from everything, all along its approach."""

import math
from typing import NamedTuple

import numpy as np

from ..base.compiled import compiled
from .gripper import AMPLE_CLEARANCE_M, LEAST_CLEARANCE_M

_SIDE_GAPS_M = (0.015, 0.009, 0.005)  # between the glass and each open pad
_FIRST_PALM_POINTS = 24
_WIDER_M = 0.0015  # for all but the target's sides, which its outline shows best


class Obstacles(NamedTuple):
    own_m: np.ndarray  # [N, 3] on the target, which alone may lie between the fingers
    others_m: np.ndarray  # [M, 3]
    plane: np.ndarray  # [4]: the support's normal and offset
    doubt_m: np.ndarray  # [3]: the glasses may be shifted by this, or by its opposite


@compiled
def _is_free(seen: tuple, frame: np.ndarray, origin_m: np.ndarray, points_m: np.ndarray, gap_m: float) -> bool:
    """Whether the points [N, 3] of a grasp's frame [3, 3] are free, each moved by `gap_m` away from the plane y = 0.

    `seen` holds the fields of some `FreeView`s, stacked. It is enough that one of them shows a point free.
    """
    lenses, depths_m = seen
    n_views, height, width = depths_m.shape
    for i in range(len(points_m)):
        a, b, c = points_m[i, 0], points_m[i, 1] + math.copysign(gap_m, points_m[i, 1]), points_m[i, 2]
        x = frame[0, 0] * a + frame[0, 1] * b + frame[0, 2] * c + origin_m[0]
        y = frame[1, 0] * a + frame[1, 1] * b + frame[1, 2] * c + origin_m[1]
        z = frame[2, 0] * a + frame[2, 1] * b + frame[2, 2] * c + origin_m[2]
        for v in range(n_views):
            depth_m = lenses[v, 2, 0] * x + lenses[v, 2, 1] * y + lenses[v, 2, 2] * z + lenses[v, 2, 3]
            column = (lenses[v, 0, 0] * x + lenses[v, 0, 1] * y + lenses[v, 0, 2] * z + lenses[v, 0, 3]) / depth_m + 0.5
            row = (lenses[v, 1, 0] * x + lenses[v, 1, 1] * y + lenses[v, 1, 2] * z + lenses[v, 1, 3]) / depth_m + 0.5
            if 0 <= column < width and 0 <= row < height and 0 < depth_m <= depths_m[v, int(row), int(column)]:
                break
        else:
            return False
    return True


@compiled
def _along(frame: np.ndarray, axis: int, vector: np.ndarray) -> float:
    return frame[0, axis] * vector[0] + frame[1, axis] * vector[1] + frame[2, axis] * vector[2]


@compiled
def _clearance_m(
    frame: np.ndarray,
    origin_m: np.ndarray,
    box_m: np.ndarray,
    doubt_m: np.ndarray,
    points_m: np.ndarray,
    wider_m: float,
) -> float:
    """From a box [2, 3] of a grasp's frame, and its mirror image in y, to the nearest of the points [N, 3].

    It is 0 as soon as one is too near. That point is then moved forward, because it is likely to block the next grasp.
    """
    dx, dy, dz = abs(_along(frame, 0, doubt_m)), abs(_along(frame, 1, doubt_m)), abs(_along(frame, 2, doubt_m))
    dx, dy, dz = dx + wider_m, dy + wider_m, dz + wider_m
    nearest = AMPLE_CLEARANCE_M**2
    for i in range(len(points_m)):
        a, b, c = points_m[i, 0] - origin_m[0], points_m[i, 1] - origin_m[1], points_m[i, 2] - origin_m[2]
        x = max(abs(frame[0, 0] * a + frame[1, 0] * b + frame[2, 0] * c) - box_m[1, 0] - dx, 0.0)
        if x > AMPLE_CLEARANCE_M:
            continue
        y = abs(frame[0, 1] * a + frame[1, 1] * b + frame[2, 1] * c)
        z = frame[0, 2] * a + frame[1, 2] * b + frame[2, 2] * c
        y = max(box_m[0, 1] - y - dy, y - box_m[1, 1] - dy, 0.0)
        z = max(box_m[0, 2] - z - dz, z - box_m[1, 2] - dz, 0.0)
        nearest = min(nearest, x * x + y * y + z * z)
        if nearest < LEAST_CLEARANCE_M**2:
            for axis in range(3):
                points_m[i, axis], points_m[i // 16, axis] = points_m[i // 16, axis], points_m[i, axis]
            return 0.0
    return math.sqrt(nearest)


@compiled
def _height_m(frame: np.ndarray, origin_m: np.ndarray, box_m: np.ndarray, plane: np.ndarray) -> float:
    """Of the lowest corner of a box [2, 3] of a grasp's frame and its mirror image in y, above a plane [4]."""
    height_m = plane[0] * origin_m[0] + plane[1] * origin_m[1] + plane[2] * origin_m[2] + plane[3]
    height_m -= abs(_along(frame, 0, plane)) * box_m[1, 0] + abs(_along(frame, 1, plane)) * box_m[1, 1]
    rise = _along(frame, 2, plane)
    return height_m + min(rise * box_m[0, 2], rise * box_m[1, 2])


@compiled
def checked(
    frames: np.ndarray,
    origins_m: np.ndarray,
    widths_m: np.ndarray,
    solid: tuple,
    seen: tuple,
    obstacles: tuple,
    enough: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The clearance [G] of grasps in turn, 0 where blocked, and the opening [G] that gives it, until `enough` are free.

    `solid` is `Gripper.solid`, and `obstacles` is an `Obstacles`, whose points this reorders.
    """
    boxes_m, finger_points_m, palm_points_m, max_opening_m = solid
    own_m, others_m, plane, doubt_m = obstacles
    found_m, openings_m = np.zeros(len(frames)), np.zeros(len(frames))
    palm_m, finger_m = boxes_m[1], boxes_m[0].copy()
    for g in range(len(frames)):  # the cheapest refusals come first
        frame, origin_m = frames[g], origins_m[g]
        room_m = _height_m(frame, origin_m, palm_m, plane)
        if room_m < LEAST_CLEARANCE_M or not _is_free(seen, frame, origin_m, palm_points_m[:_FIRST_PALM_POINTS], 0.0):
            continue
        room_m = min(room_m, _clearance_m(frame, origin_m, palm_m, doubt_m, own_m, _WIDER_M))
        best_m = LEAST_CLEARANCE_M
        for side_m in _SIDE_GAPS_M:
            gap_m = min(widths_m[g] / 2 + side_m, max_opening_m / 2)
            if min(room_m, side_m) <= best_m:
                break
            finger_m[0, 1], finger_m[1, 1] = 0.0, gap_m + boxes_m[0, 1, 1]
            clear_m = min(room_m, _height_m(frame, origin_m, finger_m, plane))
            if clear_m <= best_m or not _is_free(seen, frame, origin_m, finger_points_m, gap_m):
                continue
            clear_m = min(clear_m, _clearance_m(frame, origin_m, finger_m, doubt_m, others_m, _WIDER_M))
            finger_m[0, 1] = gap_m
            if clear_m > best_m:
                clear_m = min(clear_m, _clearance_m(frame, origin_m, finger_m, doubt_m, own_m, 0.0))
            if clear_m > best_m:
                best_m, openings_m[g] = clear_m, 2 * gap_m
        if openings_m[g] and _is_free(seen, frame, origin_m, palm_points_m, 0.0):
            found_m[g] = min(best_m, _clearance_m(frame, origin_m, palm_m, doubt_m, others_m, _WIDER_M))
            enough -= found_m[g] > 0
            if enough == 0:
                break
    return found_m, openings_m
