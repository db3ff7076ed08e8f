"""The room around moving points: the glasses and the support by their shapes, and all else by the occupancy grid.

A point's *spare* room is its distance from a shape, less `SIGMAS` of that shape's uncertainty in that direction.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.compiled import compiled
from ..objects.glass import Glass
from ..objects.occupancy import CELL_M
from ..objects.refining import N_RINGS
from ..objects.scene import Scene
from ..objects.shapes import WALL_M, Revolution

SIGMAS = 2.5
AMPLE_M = 0.008  # more spare room makes a grasp no better
_SKIN_M = 0.012  # no view can show the space this near to a glass, so its shape vouches for it
_SUPPORT_ROOM_M = 0.003
_STEP_M = 0.008
# The columns of a row of `Obstacles.solids`. Half of y is 0 for a round glass.
_CENTRE, _RADIUS, _ROTATION, _COVARIANCE, _HALVES, _SKIN, _RADII = 0, 3, 4, 13, 22, 25, 26
FREE, UNSEEN, BLOCKED = range(3)
# The fingers lie on both sides of the target, or of its wall; or they carry it, and it is no obstacle.
ACROSS, PINCHED, CARRIED = range(3)


class Obstacles(NamedTuple):
    """A tuple, because compiled code takes it."""

    solids: np.ndarray  # [G, _RADII + N_RINGS]; a grasp's target comes first
    support: np.ndarray  # [4]: its normal and offset
    cells: np.ndarray  # [X, Y, Z], as `Occupancy` has them
    low_m: np.ndarray  # [3]: the grid's corner
    oldest: float  # the stamp from which a cell is remembered
    latest: float  # the stamp of the present view
    pose_margin_m: float  # for the uncertainty of the hand-eye correction, which shifts the grid too


def _solid(glass: Glass, pose_covariance_m2: np.ndarray) -> np.ndarray:
    shape = glass.shape
    rotation = shape.pose[:3, :3]
    covariance_m2 = SIGMAS**2 * glass.own_covariance_with_m2(pose_covariance_m2)
    reach_m = np.linalg.norm(shape.size_m) / 2 + math.sqrt(np.trace(covariance_m2)) + max(AMPLE_M, _SKIN_M)
    is_round = isinstance(shape, Revolution)
    halves_m = shape.size_m / 2 * [1, not is_round, 1]
    radii_m = shape.radii_m if isinstance(shape, Revolution) else np.zeros(N_RINGS)
    skin_m = _SKIN_M if glass.trusted else -np.inf
    return np.r_[shape.centre_m, reach_m, rotation.ravel(), covariance_m2.ravel(), halves_m, skin_m, radii_m]


def obstacles_of(scene: Scene, pose_covariance_m2: np.ndarray) -> Obstacles:
    grid = scene.occupancy
    return Obstacles(
        np.array([_solid(glass, pose_covariance_m2) for glass in scene.glasses]).reshape(-1, _RADII + N_RINGS),
        np.r_[scene.support.normal, scene.support.offset_m] if scene.support else np.array([0.0, 0, 0, 1]),
        grid.cells,
        grid.low_m,
        grid.oldest_stamp(scene.settings.free_space_memory_s),
        grid.stamp,
        SIGMAS * math.sqrt(scene.up @ pose_covariance_m2 @ scene.up),
    )


def around(obstacles: Obstacles, target: int, radius_m: float) -> Obstacles:
    """With only the glasses that come this near to one of them, and that one first."""
    solids = obstacles.solids
    gaps_m = np.linalg.norm(solids[:, :_RADIUS] - solids[target, :_RADIUS], axis=1) - solids[:, _RADIUS]
    near = np.flatnonzero(gaps_m < radius_m + solids[target, _RADIUS])
    return obstacles._replace(solids=solids[np.r_[target, near[near != target]]])


@compiled
def distance_m(solids: np.ndarray, g: int, px: float, py: float, pz: float, hollow: bool) -> tuple[float, float]:
    """From a point to glass `g`, negative inside, and the margin that its uncertainty asks for there."""
    px, py, pz = px - solids[g, _CENTRE], py - solids[g, _CENTRE + 1], pz - solids[g, _CENTRE + 2]
    if px * px + py * py + pz * pz > solids[g, _RADIUS] ** 2:
        return np.inf, 0.0
    x = solids[g, _ROTATION] * px + solids[g, _ROTATION + 3] * py + solids[g, _ROTATION + 6] * pz
    y = solids[g, _ROTATION + 1] * px + solids[g, _ROTATION + 4] * py + solids[g, _ROTATION + 7] * pz
    z = solids[g, _ROTATION + 2] * px + solids[g, _ROTATION + 5] * py + solids[g, _ROTATION + 8] * pz
    half_z = solids[g, _HALVES + 2]
    if solids[g, _HALVES + 1] == 0:
        place = min(max(z / (2 * half_z) + 0.5, 0.0), 1.0) * (N_RINGS - 1)
        ring = min(int(place), N_RINGS - 2)
        growth = solids[g, _RADII + ring + 1] - solids[g, _RADII + ring]
        flare = growth * (N_RINGS - 1) / (2 * half_z) if abs(z) < half_z else 0.0
        radial = math.sqrt(x * x + y * y) + 1e-9
        side = (radial - solids[g, _RADII + ring] - growth * (place - ring)) / math.sqrt(1 + flare * flare)
        nx, ny, nz = x / radial, y / radial, -flare
    else:
        over_x, over_y = abs(x) - solids[g, _HALVES], abs(y) - solids[g, _HALVES + 1]
        side = math.hypot(over_x, over_y) if min(over_x, over_y) > 0 else max(over_x, over_y)
        nx, ny, nz = 1.0 * (over_x >= over_y), 1.0 * (over_x < over_y), 0.0
    if hollow and side < -WALL_M / 2:
        side = -side - WALL_M
    end = abs(z) - half_z
    if end > side:
        nx, ny, nz = 0.0, 0.0, 1.0
    c = _COVARIANCE
    variance = solids[g, c] * nx * nx + solids[g, c + 4] * ny * ny + solids[g, c + 8] * nz * nz
    variance += 2 * (solids[g, c + 1] * nx * ny + solids[g, c + 2] * nx * nz + solids[g, c + 5] * ny * nz)
    distance = math.sqrt(side * side + end * end) if min(side, end) > 0 else max(side, end)
    return distance, math.sqrt(variance / (nx * nx + ny * ny + nz * nz))


@compiled
def cell_at(cells: np.ndarray, low_m: np.ndarray, x: float, y: float, z: float) -> float:
    i, j, k = (x - low_m[0]) / CELL_M, (y - low_m[1]) / CELL_M, (z - low_m[2]) / CELL_M
    if 0 <= i < cells.shape[0] and 0 <= j < cells.shape[1] and 0 <= k < cells.shape[2]:
        return cells[int(i), int(j), int(k)]
    return 0.0


@compiled
def _placed(pose: np.ndarray, points_m: np.ndarray, n: int, half_opening_m: float) -> tuple[float, float, float]:
    a, b, c = points_m[n, 0], points_m[n, 1] + points_m[n, 3] * half_opening_m, points_m[n, 2]
    return (
        pose[0, 0] * a + pose[0, 1] * b + pose[0, 2] * c + pose[0, 3],
        pose[1, 0] * a + pose[1, 1] * b + pose[1, 2] * c + pose[1, 3],
        pose[2, 0] * a + pose[2, 1] * b + pose[2, 2] * c + pose[2, 3],
    )


@compiled
def gripper_room(
    obstacles: tuple, points_m: np.ndarray, pose: np.ndarray, opening_m: float, hold: int, unseen_m: np.ndarray
) -> tuple[float, int, int]:
    """For a gripper's points [N, 4] at a pose: the least spare room, the number of points in unknown space, and the
    number in space that only an earlier view showed. The room is -inf at the first point that is too near anything.

    The unknown points are written to `unseen_m` [M, 3], and the check ends when that is full.
    The `hold` is ACROSS, PINCHED or CARRIED. This reorders the points.
    """
    solids, support, cells, low_m, oldest, latest, pose_margin_m = obstacles
    pinched = hold == PINCHED
    least_m, n_unseen, n_remembered = AMPLE_M, 0, 0
    for n in range(len(points_m)):
        x, y, z = _placed(pose, points_m, n, opening_m / 2)
        height_m = support[0] * x + support[1] * y + support[2] * z + support[3]
        cell = cell_at(cells, low_m, x, y, z)
        if height_m < _SUPPORT_ROOM_M + pose_margin_m or cell <= -latest:
            return -np.inf, n_unseen, n_remembered
        vouched = height_m < _SKIN_M
        for g in range(len(solids)):
            gap_m, margin_m = distance_m(solids, g, x, y, z, pinched and g == 0)
            vouched = vouched or gap_m - margin_m < solids[g, _SKIN]
            if g > 0 or hold != CARRIED:
                least_m = min(least_m, gap_m - margin_m)
        if least_m < 0:
            for axis in range(4):  # this point is likely to stop the next grasp too
                points_m[n, axis], points_m[n // 16, axis] = points_m[n // 16, axis], points_m[n, axis]
            return -np.inf, n_unseen, n_remembered
        if pinched and not vouched:  # the inside of an open vessel
            vouched = distance_m(solids, 0, x, y, z, False)[0] < 0
        if cell < latest and not vouched:
            if cell <= -oldest:
                return -np.inf, n_unseen, n_remembered
            if cell >= oldest:
                n_remembered += 1
                continue
            unseen_m[n_unseen, 0], unseen_m[n_unseen, 1], unseen_m[n_unseen, 2] = x, y, z
            n_unseen += 1
            if n_unseen == len(unseen_m):
                break
    return least_m, n_unseen, n_remembered


@compiled
def gripper_leaves(
    obstacles: tuple, points_m: np.ndarray, pose: np.ndarray, width_m: float, way_m: np.ndarray, unseen_m: np.ndarray
) -> int:
    """FREE, UNSEEN or BLOCKED: the closed gripper along `way_m` [3]. An unknown point goes to `unseen_m` [1, 3]."""
    n_steps = math.ceil(math.sqrt(way_m[0] ** 2 + way_m[1] ** 2 + way_m[2] ** 2) / _STEP_M)
    shifted = pose.copy()
    verdict = FREE
    for step in range(n_steps, 0, -1):
        for axis in range(3):
            shifted[axis, 3] = pose[axis, 3] + way_m[axis] * step / n_steps
        room_m, n_unseen, _ = gripper_room(obstacles, points_m, shifted, width_m, CARRIED, unseen_m)
        if room_m < 0:
            return BLOCKED
        verdict = UNSEEN if n_unseen else verdict
    return verdict


@compiled
def glass_leaves(obstacles: tuple, points_m: np.ndarray, way_m: np.ndarray, unseen_m: np.ndarray) -> int:
    """As `gripper_leaves`, for the target's surface [N, 3]. It may touch its neighbours now, but come no nearer."""
    solids, support, cells, low_m, oldest, _, _ = obstacles
    length_m = math.sqrt(way_m[0] ** 2 + way_m[1] ** 2 + way_m[2] ** 2) + 1e-9
    along_m = (points_m[:, 0] * way_m[0] + points_m[:, 1] * way_m[1] + points_m[:, 2] * way_m[2]) / length_m
    front_m = along_m.max() + _SKIN_M  # up to here, the glass itself hides its way from a camera
    n_steps = math.ceil(length_m / _STEP_M)
    at_rest_m = np.zeros(len(solids))
    verdict = FREE
    for step in range(n_steps + 1):
        share = step / n_steps
        for n in range(len(points_m)):
            x = points_m[n, 0] + share * way_m[0]
            y = points_m[n, 1] + share * way_m[1]
            z = points_m[n, 2] + share * way_m[2]
            for g in range(1, len(solids)):
                gap_m, margin_m = distance_m(solids, g, x, y, z, False)
                if step == 0:
                    at_rest_m[g] = min(at_rest_m[g], gap_m - margin_m - WALL_M / 2)
                elif gap_m - margin_m < at_rest_m[g]:
                    return BLOCKED
            cell = cell_at(cells, low_m, x, y, z)
            height_m = support[0] * x + support[1] * y + support[2] * z + support[3]
            if cell >= oldest or step == 0 or height_m < _SKIN_M:
                continue
            if _near_a_shape(solids, x, y, z):
                continue
            if cell <= -oldest:
                return BLOCKED
            if along_m[n] + share * length_m > front_m:
                unseen_m[0, 0], unseen_m[0, 1], unseen_m[0, 2] = x, y, z
                verdict = UNSEEN
    return verdict


@compiled
def _near_a_shape(solids: np.ndarray, x: float, y: float, z: float) -> bool:
    for g in range(len(solids)):
        gap_m, margin_m = distance_m(solids, g, x, y, z, False)
        if gap_m - margin_m < solids[g, _SKIN]:
            return True
    return False
