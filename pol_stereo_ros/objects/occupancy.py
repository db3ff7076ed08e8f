"""Which space is free, occupied or unknown: one grid in the fixed frame, fused over views.

A cell holds the time at which it was last seen: positive if it was free then, negative if occupied, and 0 if never.
Glass is unknown here. It is carved from its outlines in all views, and its fitted shape stands for it.
"""

import cv2
import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import moved
from .finding import GlassObjects
from .shapes import Shape
from .sight import square

CELL_M = 0.005
_INFLATION_M = 0.006  # of all that a view shows, for a cell's size and a pose's error
_THICKNESS_M = 0.02  # behind a surface, that counts as occupied
_HALO_PX = 3  # a glass's depth bleeds this far over its outline
_OPAQUE_ERROR_PX = 0.3  # of disparity
_GLASS_ERROR_PX = 1.0
_ON_SUPPORT_M = 0.006
_ON_SHAPE_M = 0.004
_NEAREST_RANGE_M = 0.25
_STRIDE_PX = 2
_SEAM = np.ones((3, 3), np.uint8)  # in strides
_MOST_CELLS = 12_000_000
_SLACK_CELLS = 8  # by which the grid grows beyond need, so that it seldom has to


@compiled
def _integrate(cells: np.ndarray, pixel_from_cell: np.ndarray, depths_m: np.ndarray, stamp: float) -> None:
    """`depths_m` [h, w, 3]: up to where each ray is free, where its surface is, and from where memory fails on it."""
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
                elif 0 <= z - depths_m[row, column, 1] < _THICKNESS_M:
                    cells[i, j, k] = -stamp
                elif z > depths_m[row, column, 2] and cells[i, j, k] > 0:
                    cells[i, j, k] = 0


def _with_halo(image: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """[H, W] of the glass, grown and thinned to [h, w]. Beyond the halo lies a seam of pixels without a depth."""
    halo, seam = (cv2.dilate(image, square(x))[::_STRIDE_PX, ::_STRIDE_PX] for x in (_HALO_PX, 2 * _HALO_PX))
    return np.where(measured | (halo > 0), halo, seam)


def _stereo_shadow_px(known_px: np.ndarray) -> np.ndarray:
    """[h, w]: the disparity below which something to its right hides a pixel from the right camera.

    A nearer surface would have been seen by both cameras, and so this bounds a pixel that has no depth for that reason.
    """
    columns_px = _STRIDE_PX * np.arange(known_px.shape[1], dtype=np.float32)
    return np.maximum.accumulate((known_px - columns_px)[:, ::-1], axis=1)[:, ::-1] + columns_px


def _on_shapes(points_m: np.ndarray, shapes: list[Shape]) -> np.ndarray:
    """[N] bool, for points [N, 3]."""
    found = np.zeros(len(points_m), bool)
    x, y, z = np.ascontiguousarray(points_m.T, np.float32)
    for shape in shapes:
        a, b, c = shape.centre_m.tolist()
        reach_m = float(np.linalg.norm(shape.size_m)) / 2 + _ON_SHAPE_M
        near = np.flatnonzero((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < reach_m**2)
        found[near] |= shape.holds(points_m[near], _ON_SHAPE_M)
    return found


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
        return float(np.float32(max(self.stamp - memory_s, 1.0)))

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

    def block(self, points_m: np.ndarray) -> None:
        """Mark the cells around points [N, 3] as occupied, until `unblock`."""
        corners_m = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * CELL_M
        indices, inside = self._indices((points_m[:, None] + corners_m).reshape(-1, 3))
        self._blocked = indices[inside], self.cells.ravel()[indices[inside]]
        self.cells.ravel()[indices[inside]] = -self.stamp

    def unblock(self) -> None:
        self.cells.ravel()[self._blocked[0]] = self._blocked[1]
        self._blocked = np.zeros(0, int), np.zeros(0)

    def _depths_m(self, objects: GlassObjects, shapes: list[Shape], pose: np.ndarray) -> np.ndarray:
        """[h, w, 3] for `_integrate`."""
        sight = objects.sight
        thinned = np.s_[::_STRIDE_PX, ::_STRIDE_PX]
        guessed_px = sight.guessed_disparity_px[thinned]
        measured = np.isfinite(sight.disparity_px[thinned])
        glass_px = _with_halo((sight.guessed_disparity_px * sight.mask).astype(np.float32), measured)
        on_object = _with_halo(objects.reduced_labels, measured) > 0
        bound_px = np.where(measured, guessed_px + _OPAQUE_ERROR_PX, sight.nearest_disparity_px[thinned])
        shadow_px = _stereo_shadow_px(np.where(measured | sight.mask[thinned], guessed_px, np.float32(0)))
        bound_px = np.where(~measured & (guessed_px < shadow_px), np.minimum(bound_px, shadow_px), bound_px)
        # The bound spikes on the thin seams between surfaces, where the nearer one's guess serves.
        seam_px = cv2.dilate(np.ascontiguousarray(guessed_px), _SEAM) + _GLASS_ERROR_PX
        bound_px = np.minimum(bound_px, np.maximum(seam_px, cv2.morphologyEx(bound_px, cv2.MORPH_OPEN, _SEAM)))
        bound_px = np.where(glass_px > 0, np.maximum(glass_px, guessed_px) + _GLASS_ERROR_PX, bound_px)

        pixels = _STRIDE_PX * np.indices(guessed_px.shape)[::-1].reshape(2, -1).T
        points_cam_m = sight.points_m(pixels, guessed_px.ravel())
        raised = ~on_object
        if objects.support:
            raised &= objects.support.height_m(points_cam_m).reshape(raised.shape) > _ON_SUPPORT_M
        points_m = moved(points_cam_m[raised.ravel()], pose)
        of_glass = _on_shapes(points_m, shapes)
        on_object[raised] = of_glass  # a mask may miss a glass whose depth is right
        # A thing that stands where space was free is new, and how far back it reaches is unknown.
        arrived = np.zeros_like(raised)
        arrived[raised] = (self.at(points_m) > 0) & ~of_glass
        solid = raised & ~on_object & measured & (glass_px == 0)
        layers_px = np.dstack([np.where(x, bound_px, np.float32(0)) for x in (~on_object, solid, arrived)])

        # An object is not inflated, because its shape has a margin of its own.
        range_m = max(float(np.linalg.norm(self.box_m.mean(1) - pose[:3, 3])), _NEAREST_RANGE_M)
        layers_px = cv2.dilate(layers_px, square(sight.rig.focal_px * _INFLATION_M / range_m / _STRIDE_PX))
        layers_px[..., 0] = np.maximum(layers_px[..., 0], bound_px)
        return (sight.rig.depth_m(layers_px.clip(1e-3, 1e9)) - CELL_M / 2).astype(np.float32)

    def integrate(self, objects: GlassObjects, shapes: list[Shape], world_from_cam: np.ndarray, time_s: float) -> None:
        """Take in a pair. `shapes` are the trusted glasses, in the fixed frame."""
        self._epoch_s = time_s - 1 if self._epoch_s is None else self._epoch_s
        self.stamp = float(np.float32(time_s - self._epoch_s))
        depths_m = self._depths_m(objects, shapes, world_from_cam)
        to_thinned = np.array([[1, 0, _STRIDE_PX / 2], [0, 1, _STRIDE_PX / 2], [0, 0, _STRIDE_PX]]) / _STRIDE_PX
        world_from_cell = np.diag([CELL_M, CELL_M, CELL_M, 1])
        world_from_cell[:3, 3] = self.low_m + CELL_M / 2
        cam_from_cell = (np.linalg.inv(world_from_cam) @ world_from_cell)[:3]
        _integrate(self.cells, to_thinned @ objects.sight.rig.left.intrinsics @ cam_from_cell, depths_m, self.stamp)
