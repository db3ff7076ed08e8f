"""Where a parallel gripper could hold a surface of revolution, if nothing were in the way.

Everything is in the glass's own frame, turned so that x points at the camera.
"""

import functools
from typing import NamedTuple

import numpy as np

from .gripper import LEAST_CLEARANCE_M, Gripper
from .shapes import WALL_M, Revolution

_MAX_FLARE = np.tan(np.radians(18))  # of the wall where a pad touches it; friction must hold it
_FRICTION_SINE = 0.35  # a round wall may be touched this share of its radius away from its widest line
_HEIGHT_SLACK_M = 0.002
_HEIGHT_STEP_M = 0.007
_MOST_HEIGHTS = 12
_PALM_ROOM_M = 0.02
_MOST_SETBACK = 0.3  # on a thick glass the pads stop short of the axis, by up to this share of their width
_AZIMUTHS_RAD = np.radians([0, 15, -15, 35, -35, 60, -60, 90, -90])  # about the axis, from the camera's side
_ELEVATIONS_RAD = np.radians([-20, 0, 15, 30, 50, 70, 90])  # towards the end that faces up, or the camera
_RIM_AZIMUTHS_RAD = np.radians([90, -90, 70, -70, 110, -110, 45, -45, 135, -135])
_RIM_TILTS_RAD = np.radians([0, 25, 45])  # along the wall, towards the camera
_RIM_MERIT = 0.5  # the wall is thin, and the vessel hangs off it
_SEEN_OPEN = 0.6
_LEAST_WIDENING = 1.15


class Candidates(NamedTuple):
    positions_m: np.ndarray  # [G, 3]
    approaches: np.ndarray  # [G, 3]
    closings: np.ndarray  # [G, 3]
    widths_m: np.ndarray  # [G]
    merits: np.ndarray  # [G], from 0 to 1


_NONE = Candidates(*np.zeros((3, 0, 3)), *np.zeros((2, 0)))


@functools.cache
def _combinations(*counts: int) -> np.ndarray:
    return np.indices(counts).reshape(len(counts), -1)


def _under_pad(shape: Revolution, heights_m: np.ndarray, pad_m: float, slack_m: float) -> tuple[np.ndarray, np.ndarray]:
    """For a pad at each height [N], give or take the slack: the glass's width, and the wall's flare where they touch.

    A pad touches a wall that widens past it with its edge. The flare is infinite where the wall was never seen.
    """
    edge_m = pad_m / 2 + slack_m * np.array([-1.0, 0, 1])
    radii_m = shape.radius_m(heights_m[:, None] + np.r_[-edge_m[::-1], 0, edge_m])
    flares = np.maximum(np.diff(radii_m[:, 4:]), -np.diff(radii_m[:, :3])).max(1).clip(min=0) / slack_m
    measured = np.interp(heights_m, shape.heights_m, shape.measured) > 0
    return 2 * radii_m.max(1), np.where(measured, flares, np.inf)


def across_body(
    shape: Revolution, gripper: Gripper, towards_mouth: bool, doubt_m: np.ndarray, spare_m: float
) -> Candidates:
    """A pad on each side, at least `spare_m` away when open. The glass may lie `doubt_m` [3] from its shape."""
    end_m = min(gripper.pad_m / 2, shape.length_m / 2)
    heights_m = np.linspace(end_m, shape.length_m - end_m, int(shape.length_m / _HEIGHT_STEP_M) + 1)
    widths_m, flares = _under_pad(shape, heights_m, gripper.pad_m, _HEIGHT_SLACK_M + abs(doubt_m[2]))
    setbacks_m = (widths_m / 2 + _PALM_ROOM_M - gripper.reach_m).clip(0, _MOST_SETBACK * gripper.pad_m)
    usable = (flares < _MAX_FLARE) & (widths_m + 2 * spare_m < gripper.max_opening_m)
    usable &= abs(doubt_m[0]) + setbacks_m < gripper.pad_m / 2 + _FRICTION_SINE * widths_m / 2
    levels = np.flatnonzero(usable)
    levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), _MOST_HEIGHTS)).round().astype(int)]

    # Best near the centre of mass, on a straight wall, and well away from the ends.
    balance_m = shape.heights_m @ shape.radii_m / shape.radii_m.sum()
    merits = 1 - 0.3 * np.abs(heights_m - balance_m) / shape.length_m
    merits *= 1 - 0.4 * np.minimum(flares / _MAX_FLARE, 1) ** 2
    merits *= 0.8 + 0.2 * np.minimum(np.minimum(heights_m, shape.length_m - heights_m) / gripper.pad_m, 1)

    level, turn, tilt = _combinations(len(levels), len(_AZIMUTHS_RAD), len(_ELEVATIONS_RAD))
    level = levels[level]
    x, y = np.cos(_AZIMUTHS_RAD)[turn], np.sin(_AZIMUTHS_RAD)[turn]
    flat = np.cos(_ELEVATIONS_RAD)[tilt]
    steep = np.sin(_ELEVATIONS_RAD)[tilt] * (1 if towards_mouth else -1)
    setback_m = setbacks_m[level] * flat
    return Candidates(
        np.stack([x * setback_m, y * setback_m, heights_m[level]], 1),
        -np.stack([x * flat, y * flat, steep], 1),
        np.stack([-y, x, np.zeros_like(x)], 1),
        widths_m[level],
        merits[level],
    )


def on_rim(shape: Revolution, gripper: Gripper) -> Candidates:
    """One finger goes inside a wide vessel whose mouth was seen to be open."""
    is_open = shape.is_open and shape.openness > _SEEN_OPEN and shape.measured[-2]
    # The depth of a clear base often looks like a mouth, so the outline must also say that it is not upside down.
    widens = shape.radii_m[-2] > _LEAST_WIDENING * shape.radii_m[2]
    if not (is_open and widens) or shape.radii_m[-1] < 1.5 * gripper.pad_m:
        return _NONE
    room_m = shape.length_m - shape.floor_m - 2 * LEAST_CLEARANCE_M
    sunk_m = min(room_m, 0.8 * gripper.pad_m)  # the finger's tip, below the rim
    height_m = shape.length_m - sunk_m + gripper.pad_m / 2
    low_m, rim_m = shape.radius_m(np.array([shape.length_m - gripper.pad_m, shape.length_m]))
    lean_rad = float(np.arctan((rim_m - low_m) / gripper.pad_m))
    if sunk_m < gripper.pad_m / 3:
        return _NONE

    turn, tilt = _combinations(len(_RIM_AZIMUTHS_RAD), len(_RIM_TILTS_RAD))
    x, y, one = np.cos(_RIM_AZIMUTHS_RAD)[turn], np.sin(_RIM_AZIMUTHS_RAD)[turn], np.ones(len(turn))
    radius_m = rim_m - np.tan(lean_rad) * (shape.length_m - height_m) - WALL_M
    sine, cosine = np.sin(lean_rad), np.cos(lean_rad)
    up_the_wall = np.stack([x * sine, y * sine, one * cosine], 1)
    along_the_rim = np.stack([y, -x, 0 * one], 1) * np.sign(y)[:, None]
    tilt_rad = _RIM_TILTS_RAD[tilt, None]
    return Candidates(
        np.stack([x * radius_m, y * radius_m, one * height_m], 1),
        -up_the_wall * np.cos(tilt_rad) - along_the_rim * np.sin(tilt_rad),
        np.stack([x * cosine, y * cosine, -one * sine], 1),
        one * WALL_M,
        one * _RIM_MERIT,
    )
