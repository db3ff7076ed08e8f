"""Where a parallel gripper could hold a shape, if nothing were in the way. All is in the shape's own frame."""

import functools
from typing import NamedTuple

import numpy as np

from ..objects.shapes import WALL_M, Cuboid, Revolution, Shape
from .collision import ACROSS, PINCHED
from .gripper import Gripper

_MAX_FLARE = np.tan(np.radians(18))  # of the wall where a pad touches it; friction must hold it
_LIP_SHARE = 0.7  # of its flare that counts: an edge holds better than a wall
_FRICTION_SINE = 0.3  # a round wall may be touched this share of its radius away from its widest line
_LEAST_SLACK_M = 0.002
_LEAST_OVERLAP_M = 0.004  # of a pad and the glass
_LEAST_PINCH_M = 0.0015
_HEIGHT_STEP_M = 0.008
_MOST_HEIGHTS = 12
_AZIMUTHS_RAD = np.radians(np.arange(0, 360, 15))  # about the axis
_ELEVATIONS_RAD = np.radians([0, 20, 40, 65, 90, -20, -45, -90])  # from the side, towards the mouth
_RIM_TILTS_RAD = np.radians([0, 25, -25, 45, -45])  # along the wall
_RIM_MERIT = 0.6  # the wall is thin, and the vessel hangs off it
_SEEN_OPEN = 0.65
_WIDENING = 1.07  # of a vessel's top over its base, from which it stands the right way up
_SINK = 0.28  # of the depth seen inside a vessel, by which a finger may enter it: a clear liquid does not show
_WALL_PLACES = np.array([0, -0.3, 0.3])  # along a box's side, as shares of it


class Candidates(NamedTuple):
    positions_m: np.ndarray  # [G, 3]
    approaches: np.ndarray  # [G, 3]
    closings: np.ndarray  # [G, 3]
    widths_m: np.ndarray  # [G]
    slack_m: np.ndarray  # [G]: how far the glass may lie beside its shape along the pads, and still be held
    holds: np.ndarray  # [G]: ACROSS or PINCHED
    merits: np.ndarray  # [G], from 0 to 1

    def only(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(*(column[chosen] for column in self))


def _joined(parts: list[Candidates]) -> Candidates:
    none = *np.zeros((3, 0, 3)), np.zeros(0), np.zeros(0), np.zeros(0, int), np.zeros(0)
    return Candidates(*(np.concatenate(columns) for columns in zip(none, *parts, strict=True)))


@functools.cache
def _combinations(*counts: int) -> np.ndarray:
    return np.indices(counts).reshape(len(counts), -1)


def _heights_m(length_m: float, pad_m: float, margin_m: float) -> np.ndarray:
    """Of a pad's middle, from one end to the other. At the ends, only the fingertips hold."""
    end_m = min(_LEAST_OVERLAP_M + margin_m - pad_m / 2, length_m / 2)
    count = min(int((length_m - 2 * end_m) / _HEIGHT_STEP_M) + 2, _MOST_HEIGHTS)
    heights_m = np.linspace(end_m, length_m - end_m, count)
    return np.r_[heights_m, (heights_m[:1] + heights_m[1:2]) / 2, (heights_m[-2:-1] + heights_m[-1:]) / 2]


def _end_merits(heights_m: np.ndarray, length_m: float, pad_m: float) -> np.ndarray:
    return 0.8 + 0.2 * (np.minimum(heights_m, length_m - heights_m) / pad_m).clip(-1, 1)


def _under_pad(
    shape: Revolution, heights_m: np.ndarray, reach_m: np.ndarray, slack_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """For pads [N] that reach so far each way along the axis: the glass's width, and the flare where they touch.

    A pad touches a wall that widens past it with its edge. The flare is infinite where the wall was never seen.
    """
    edges_m = reach_m[:, None] + slack_m * np.array([-1.0, 0, 1])
    radii_m = shape.radius_m(heights_m[:, None] + np.c_[-edges_m[:, ::-1], 0 * reach_m, edges_m])
    flares = np.maximum(np.diff(radii_m[:, 4:]), -np.diff(radii_m[:, :3])).max(1).clip(min=0) / slack_m
    for end, inward in ((0, 1), (-1, -2)):  # where it touches an end's edge, the wall there counts
        lip = (shape.radii_m[end] - shape.radii_m[inward]) / max(shape.heights_m[1], _LEAST_SLACK_M)
        on_edge = (np.abs(heights_m - shape.heights_m[end]) < edges_m[:, 2]) & (radii_m.max(1) <= shape.radii_m[end])
        flares = np.maximum(flares, on_edge * lip * _LIP_SHARE)
    measured = np.interp(heights_m, shape.heights_m, shape.measured) > 0
    return 2 * radii_m.max(1), np.where(measured, flares, np.inf)


def _across_round(shape: Revolution, gripper: Gripper, margin_m: float) -> Candidates:
    levels_m = _heights_m(shape.length_m, gripper.pad_m, margin_m)
    level, tilt = _combinations(len(levels_m), len(_ELEVATIONS_RAD))
    heights_m = levels_m[level]
    flat = np.cos(_ELEVATIONS_RAD[tilt]).round(9)
    steep = np.sin(_ELEVATIONS_RAD[tilt])
    reach_m = gripper.pad_m / 2 * (flat + np.abs(steep))
    widths_m, flares = _under_pad(shape, heights_m, reach_m, _LEAST_SLACK_M + margin_m / 2)
    to_end_m = np.where(steep > 0, shape.length_m - heights_m, heights_m)
    usable = (flares < _MAX_FLARE) & (widths_m < gripper.max_opening_m) & ((flat > 0) | (to_end_m < gripper.reach_m))
    merits = (1 - 0.4 * np.minimum(flares / _MAX_FLARE, 1) ** 2) * _end_merits(heights_m, shape.length_m, gripper.pad_m)
    # Square to the axis, the pads may also stop short of it: on a thick glass, or where the gap beside it narrows.
    rows = np.r_[np.flatnonzero(usable), np.flatnonzero(usable & (steep == 0))]
    setbacks_m = (np.arange(len(rows)) >= usable.sum()) * gripper.pad_m / 2

    pick, around = _combinations(len(rows), len(_AZIMUTHS_RAD))
    row = rows[pick]
    x = np.cos(_AZIMUTHS_RAD)[around]
    y = np.sin(_AZIMUTHS_RAD)[around]
    setback_m = setbacks_m[pick]
    found = Candidates(
        np.stack([x * setback_m, y * setback_m, heights_m[row]], 1),
        -np.stack([x * flat[row], y * flat[row], steep[row]], 1),
        np.stack([-y, x, np.zeros_like(x)], 1),
        widths_m[row],
        gripper.pad_m / 2 - setback_m + _FRICTION_SINE * widths_m[row] / 2,
        np.full(len(row), ACROSS),
        merits[row] * np.where(setback_m > 0, 0.85, 1),
    )
    return found.only((flat[row] > 0) | (_AZIMUTHS_RAD[around] < np.pi))  # along the axis, half a turn is the same


def _across_box(shape: Cuboid, gripper: Gripper, margin_m: float) -> Candidates:
    parts = []
    levels_m = _heights_m(shape.size_m[2], gripper.pad_m, margin_m)
    level, place, around = _combinations(len(levels_m), len(_WALL_PLACES), len(_AZIMUTHS_RAD))
    for closing, along in (np.eye(3)[:2], np.eye(3)[1::-1]):
        if (width_m := shape.size_m @ closing) < gripper.max_opening_m:
            offsets_m = _WALL_PLACES[place] * (shape.size_m @ along)
            angles_rad = _AZIMUTHS_RAD[around, None]
            found = Candidates(
                offsets_m[:, None] * along + levels_m[level, None] * [0, 0, 1],
                np.cos(angles_rad) * along + np.sin(angles_rad) * [0, 0, 1],
                np.tile(closing, (len(level), 1)),
                np.full(len(level), width_m),
                shape.size_m @ along / 2 - np.abs(offsets_m),
                np.full(len(level), ACROSS),
                _end_merits(levels_m, shape.size_m[2], gripper.pad_m)[level],
            )
            parts.append(found)
    return _joined(parts)


def _pinches(
    rim_m: np.ndarray, outward: np.ndarray, lean_rad: float, depth_m: float, gripper: Gripper, margin_m: float
) -> Candidates:
    """At points [R, 3] of a rim with their `outward` normals [R, 3]. A finger may go `depth_m` down inside."""
    place, tilt = _combinations(len(rim_m), len(_RIM_TILTS_RAD))
    tilts_rad = _RIM_TILTS_RAD[tilt, None]
    up_the_wall = np.sin(lean_rad) * outward[place] + [0, 0, np.cos(lean_rad)]
    closings = np.cos(lean_rad) * outward[place] - [0, 0, np.sin(lean_rad)]
    tip_m = gripper.pad_m / 2 * (np.cos(tilts_rad) + np.abs(np.sin(tilts_rad)))
    sunk_m = min(depth_m, gripper.pad_m)
    found = Candidates(
        rim_m[place] - WALL_M / 2 * closings + (tip_m - sunk_m) * up_the_wall,
        -up_the_wall * np.cos(tilts_rad) - np.cross(up_the_wall, closings) * np.sin(tilts_rad),
        closings,
        np.full(len(place), WALL_M),
        np.full(len(place), gripper.pad_m / 2),
        np.full(len(place), PINCHED),
        _RIM_MERIT * np.cos(tilts_rad[:, 0] / 2),
    )
    return found.only(np.full(len(place), sunk_m > _LEAST_PINCH_M + 2 * margin_m))


def _on_round_rim(shape: Revolution, gripper: Gripper, margin_m: float) -> Candidates:
    low_m, rim_m = shape.radius_m(np.array([shape.length_m - gripper.pad_m, shape.length_m]))
    outward = np.stack([np.cos(_AZIMUTHS_RAD), np.sin(_AZIMUTHS_RAD), 0 * _AZIMUTHS_RAD], 1)
    lean_rad = float(np.arctan((rim_m - low_m) / gripper.pad_m))
    depth_m = _SINK * shape.openness * shape.length_m
    return _pinches(rim_m * outward + [0, 0, shape.length_m], outward, lean_rad, depth_m, gripper, margin_m)


def _on_box_rim(shape: Cuboid, gripper: Gripper, margin_m: float) -> Candidates:
    outward = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
    rim_m = (outward / 2 + [0, 0, 1]) * shape.size_m
    return _pinches(rim_m, outward, 0, _SINK * shape.openness * shape.size_m[2], gripper, margin_m)


def _is_open(shape: Shape) -> bool:
    """The depth of a tall vessel's clear lid or base often looks like a mouth, so its outline must agree."""
    shallow = shape.size_m[2] < shape.size_m[:2].max() / 2
    if isinstance(shape, Cuboid):
        return bool(shape.openness > _SEEN_OPEN and shallow)
    if shallow:  # views from above let a dish's fit rise in a cone that is not there
        has_rim = shape.radii_m[-1] > shape.radii_m.max() - WALL_M
    else:
        has_rim = shape.radii_m[-3:].max() > _WIDENING * np.median(shape.radii_m[1:8])
    return bool(shape.openness > _SEEN_OPEN and has_rim)


def candidates_for(shape: Shape, gripper: Gripper, margin_m: float) -> Candidates:
    """Across the shape, and on the rim of one that was seen to be open. Its ends may be `margin_m` off."""
    if isinstance(shape, Revolution):
        parts = [_across_round(shape, gripper, margin_m)]
        parts += [_on_round_rim(shape, gripper, margin_m)] if _is_open(shape) else []
    else:
        parts = [_across_box(shape, gripper, margin_m)]
        parts += [_on_box_rim(shape, gripper, margin_m)] if _is_open(shape) else []
    return _joined(parts)
