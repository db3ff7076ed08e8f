"""Which space is free, occupied or unknown: one grid in the fixed frame, fused over views.

A cell holds the time at which it was last seen: positive if it was free then, negative if occupied, and 0 if never.
Glass is unknown here. It is carved from its outlines in all views, and its fitted shape stands for it.
"""

import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import unit
from ..geometry.plane import Plane

CELL_M = 0.005
_THICKNESS_M = 0.02  # behind a surface, that counts as occupied
_PRESUMED_AGE_S = 0.5  # so that a planner takes presumed space for remembered, and prefers what is seen
_BEHIND_M = CELL_M * np.arange(3)  # the least thickness of a thing
_DROPS_M = np.arange(0, 0.3, CELL_M)
_MOST_COLUMNS = 300
_MOST_CELLS = 12_000_000
_SLACK_CELLS = 8  # by which the grid grows beyond need, so that it seldom has to


@compiled
def _integrate(cells: np.ndarray, pixel_from_cell: np.ndarray, depths_m: np.ndarray, stamp: float) -> None:
    """`depths_m` [h, w, 4] is as `ray_depths_m` gives it."""
    height, width = depths_m.shape[:2]
    (ux, uy, uz, u0), (vx, vy, vz, v0), (zx, zy, zz, z0) = pixel_from_cell
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            u_row = ux * i + uy * j + u0
            v_row = vx * i + vy * j + v0
            z_row = zx * i + zy * j + z0
            for k in range(cells.shape[2]):
                u = u_row + uz * k
                v = v_row + vz * k
                z = z_row + zz * k
                if u <= 0 or v <= 0 or u >= width * z or v >= height * z:
                    continue
                row = np.uint32(v / z)
                column = np.uint32(u / z)
                if z < depths_m[row, column, 0]:
                    cells[i, j, k] = stamp
                elif 0 <= z - depths_m[row, column, 2] < _THICKNESS_M:
                    cells[i, j, k] = -stamp
                elif z < depths_m[row, column, 1] and cells[i, j, k] >= 0:
                    cells[i, j, k] = stamp - _PRESUMED_AGE_S
                elif z > depths_m[row, column, 3] and cells[i, j, k] > 0:
                    cells[i, j, k] = 0


def fits_in_grid(box_m: np.ndarray) -> bool:
    return bool(np.prod(np.ptp(box_m, axis=1) / CELL_M) <= _MOST_CELLS)


class Occupancy:
    def __init__(self) -> None:
        self.cells = np.zeros((1, 1, 1), np.float32)
        self._first = np.zeros(3, int)  # the first cell's place in the lattice of all space
        self._epoch_s: float | None = None
        self.stamp = 1.0  # of the last view
        self._blocked = np.zeros(0, int), np.zeros(0)  # flat indices, and the values that they had

    @property
    def low_m(self) -> np.ndarray:
        return self._first * CELL_M

    @property
    def box_m(self) -> np.ndarray:
        return np.stack([self._first, self._first + self.cells.shape], 1) * CELL_M

    def cover(self, box_m: np.ndarray) -> None:
        """Hold at least this box [3, 2], and as much of what is held already as fits."""
        held_m = self.box_m
        if (held_m[:, 0] <= box_m[:, 0]).all() and (held_m[:, 1] >= box_m[:, 1]).all():
            return
        both_m = np.stack([np.minimum(held_m, box_m)[:, 0], np.maximum(held_m, box_m)[:, 1]], 1)
        box_m = both_m if self.cells.size > 1 and fits_in_grid(both_m) else box_m
        first, end = (box_m.T // CELL_M).astype(int) + np.array([[-_SLACK_CELLS], [_SLACK_CELLS]]) // 2
        cells = np.zeros(end - first, np.float32)
        shared = np.maximum(first, self._first), np.minimum(end, self._first + self.cells.shape)
        if (shared[0] < shared[1]).all():
            cells[tuple(map(slice, *(shared - first)))] = self.cells[tuple(map(slice, *(shared - self._first)))]
        self.cells = cells
        self._first = first

    def _indices(self, points_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flat indices [N] of the cells of points [N, 3], and which of them [N] lie in the grid."""
        indices = np.floor(points_m / CELL_M).astype(int) - self._first
        inside = ((indices >= 0) & (indices < self.cells.shape)).all(1)
        return np.ravel_multi_index(tuple(indices.T), self.cells.shape, mode="clip"), inside

    def at(self, points_m: np.ndarray) -> np.ndarray:
        """The cells' values [N]."""
        indices, inside = self._indices(points_m)
        return self.cells.ravel()[indices] * inside

    def oldest_stamp(self, memory_s: float) -> float:
        """Cells of a smaller magnitude are unknown to one who remembers this long."""
        return float(np.float32(max(self.stamp - memory_s - _PRESUMED_AGE_S, _PRESUMED_AGE_S / 2)))

    def _part(self, box_m: np.ndarray, inward: bool) -> np.ndarray:
        """The cells that lie wholly in a box, or that touch it."""
        low, high = box_m.T / CELL_M - self._first
        ends = (np.ceil(low), np.floor(high)) if inward else (np.floor(low) - 1, np.ceil(high) + 1)
        return self.cells[tuple(map(slice, *np.clip(ends, 0, self.cells.shape).astype(int)))]

    def declare(self, free_m: list[np.ndarray], fixtures_m: list[np.ndarray], memory_s: float) -> None:
        """Boxes [3, 2]. A declaration of free space gives way to what was seen in it."""
        for box_m in free_m:
            part = self._part(box_m, inward=True)
            oldest = self.oldest_stamp(memory_s)
            part[np.abs(part) < oldest] = oldest
        for box_m in fixtures_m:
            self._part(box_m, inward=False)[:] = -self.stamp

    def occupy_below(self, points_m: np.ndarray, eye_m: np.ndarray, support: Plane) -> None:
        """A thing that has arrived at these points [N, 3] may stand on the support, behind a glass that hides it."""
        points_m = points_m[:: len(points_m) // _MOST_COLUMNS + 1]
        points_m = (points_m + unit(points_m - eye_m) * _BEHIND_M[:, None, None]).reshape(-1, 3)
        columns_m = points_m[:, None] - _DROPS_M[:, None] * support.normal
        indices, inside = self._indices(columns_m[support.height_m(columns_m) > 2 * CELL_M])
        values = self.cells.ravel()[indices]
        remembered = (values > 0) & (values < self.stamp - _PRESUMED_AGE_S)
        self.cells.ravel()[indices[inside & remembered]] = -self.stamp

    def block(self, points_m: np.ndarray) -> None:
        """Mark the cells around points [N, 3] as occupied, until `unblock`."""
        corners_m = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * CELL_M
        indices, inside = self._indices((points_m[:, None] + corners_m).reshape(-1, 3))
        self._blocked = indices[inside], self.cells.ravel()[indices[inside]]
        self.cells.ravel()[indices[inside]] = -self.stamp

    def unblock(self) -> None:
        self.cells.ravel()[self._blocked[0]] = self._blocked[1]
        self._blocked = np.zeros(0, int), np.zeros(0)

    def integrate(self, depths_m: np.ndarray, pixel_from_world: np.ndarray, time_s: float) -> None:
        """Take in a view's `ray_depths_m` [h, w, 4], with its projection [3, 4]."""
        self._epoch_s = time_s - 1 if self._epoch_s is None else self._epoch_s
        self.stamp = float(np.float32(time_s - self._epoch_s))
        world_from_cell = np.diag([CELL_M, CELL_M, CELL_M, 1])
        world_from_cell[:3, 3] = self.low_m + CELL_M / 2
        _integrate(self.cells, pixel_from_world @ world_from_cell, depths_m - np.float32(CELL_M / 2), self.stamp)
