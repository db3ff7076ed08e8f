"""The soft shade inside a bin or a cabinet. It is all that a matcher sees of their blank walls."""

import math

import numpy as np

from .vector import Vec, along, compiled, cross, dot, load, scaled, unit

RECESS_COLUMNS = 11
_FADE_M = 0.01  # behind the mouth, over which the shade sets in


def recess(
    mouth_m: np.ndarray, across_m: np.ndarray, along_m: np.ndarray, depth_m: float, bounced: float
) -> np.ndarray:
    """A box that is lit through one open face, as a row [RECESS_COLUMNS].

    The face has its centre at `mouth_m` and the two half edges, whose cross product points out of the box.
    `bounced` is the share of the light that is left where none of the face can be seen.
    """
    return np.r_[mouth_m, across_m, along_m, depth_m, bounced]


@compiled
def _edge_term(start: Vec, end: Vec, normal: Vec) -> float:
    return math.acos(min(max(dot(start, end), -1.0), 1.0)) * dot(unit(cross(start, end)), normal)


@compiled
def light_share(row: np.ndarray, point: Vec, normal: Vec) -> float:
    """How much of the sky's light reaches a point, by Lambert's formula for a lit polygon. It is 1 outside."""
    to_mouth, across, up = along(load(row, 0), point, -1.0), load(row, 3), load(row, 6)
    inside_m = dot(to_mouth, unit(cross(across, up)))
    beside = abs(dot(to_mouth, across)) > dot(across, across) or abs(dot(to_mouth, up)) > dot(up, up)
    if beside or not 0 < inside_m < row[9]:
        return 1.0
    left, right = along(to_mouth, across, -1.0), along(to_mouth, across, 1.0)
    down = scaled(up, -1.0)
    a, b = unit(along(left, down, 1.0)), unit(along(right, down, 1.0))
    c, d = unit(along(right, up, 1.0)), unit(along(left, up, 1.0))
    edges = _edge_term(a, b, normal) + _edge_term(b, c, normal) + _edge_term(c, d, normal) + _edge_term(d, a, normal)
    seen = max(edges / (2 * math.pi), 0.0)
    return 1 - (1 - row[10]) * (1 - seen) * min(inside_m / _FADE_M, 1.0)
