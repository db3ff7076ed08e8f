"""The places on the support where a glass could stand without having been seen."""

import cv2
import numpy as np

from ..geometry.cloud import frame_around, in_box, parse_box
from ..objects.occupancy import CELL_M
from ..objects.scene import Scene
from .next_view import in_frame

_HEIGHT_M = 0.02  # above the support, that the smallest glass reaches
_SPACING_M = 0.01
_FOOTPRINT = np.ones((4, 4), np.uint8)  # in those steps: the smallest glass, with the margin that the grid gives it
_OVERHEAD_M = np.arange(0, 0.25, 2 * CELL_M)


def hiding_places_m(scene: Scene) -> np.ndarray | None:
    """[N, 3], in the workspace; without one, in the present view. None if no support lies there."""
    if not scene.support:
        return None
    grid = scene.occupancy
    middle_m = grid.box_m.mean(1)
    middle_m += (_HEIGHT_M - scene.support.height_m(middle_m)) * scene.up
    reach_m = np.linalg.norm(np.ptp(grid.box_m, axis=1)) / 2
    steps_m = np.arange(-reach_m, reach_m, _SPACING_M)
    axes = frame_around(scene.up, np.array([1.0, 0, 0]))
    points_m = (middle_m + steps_m[:, None, None] * axes[:, 0] + steps_m[:, None] * axes[:, 1]).reshape(-1, 3)
    workspace_m = parse_box(scene.settings.world_workspace_m)
    wanted = in_box(points_m, workspace_m) & in_box(points_m, grid.box_m)
    if not scene.settings.world_workspace_m:
        wanted &= in_frame(scene, scene.world_from_cam[None], points_m)[0]
    if not wanted.any():
        return None
    oldest = grid.oldest_stamp(scene.settings.object_memory_s)
    wanted[wanted] = np.abs(grid.at(points_m[wanted])) < oldest
    # Under a surface that was seen is the inside of an opaque thing.
    columns_m = points_m[wanted, None] + _OVERHEAD_M[:, None] * scene.up
    covered = (grid.at(columns_m.reshape(-1, 3)) <= -oldest).reshape(columns_m.shape[:2])
    wanted[wanted] = ~(covered & in_box(columns_m, workspace_m)).any(1)
    roomy = cv2.erode(wanted.reshape(len(steps_m), -1).view(np.uint8), _FOOTPRINT, borderValue=0)
    return points_m[roomy.ravel() > 0]
