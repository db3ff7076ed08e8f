"""A parallel gripper in a grasp's frame: z is the approach, y the closing, and the origin lies between the pads."""

import functools

import numpy as np

from ..objects.shapes import box_surface
from .settings import GripperSettings

_FINGER_SPACING_M = 0.005
_PALM_SPACING_M = 0.009


def _shuffled(points_m: np.ndarray, sides: np.ndarray | float) -> np.ndarray:
    """[N, 4]: x, y, z, and the share of half the opening by which each moves along y. So mixed, a hit comes early."""
    return np.random.default_rng(0).permutation(np.c_[points_m, np.broadcast_to(sides, len(points_m))])


def _fingers_m(box_m: np.ndarray, spacing_m: float) -> np.ndarray:
    one_m = box_surface(box_m[0], box_m[1], spacing_m)
    return _shuffled(np.vstack([one_m, one_m * [1, -1, 1]]), np.repeat([1.0, -1.0], len(one_m)))


def _palm_m(box_m: np.ndarray, spacing_m: float) -> np.ndarray:
    return _shuffled(box_surface(box_m[0], box_m[1], spacing_m), 0.0)


class Gripper:
    def __init__(self, settings: GripperSettings) -> None:
        self.settings = settings
        self.max_opening_m = settings.gripper_opening_m
        self.pad_m = settings.finger_width_m
        tip_m = self.pad_m / 2
        self.reach_m = settings.finger_length_m - tip_m  # from the origin back to the palm
        back_m = self.reach_m + settings.palm_length_m
        half_palm_m = np.array([settings.palm_thickness_m, settings.palm_width_m]) / 2
        self.radius_m = float(np.linalg.norm([*half_palm_m, back_m + max(settings.approach_m, settings.retreat_m)]))

        # Boxes [2, 3] as their low and high corner. The finger is that on the side of +y, when closed.
        self.finger_m = np.array([[-tip_m, 0, -self.reach_m], [tip_m, settings.finger_thickness_m, tip_m]])
        self.palm_m = np.array([[*-half_palm_m, -back_m], [*half_palm_m, -self.reach_m]])
        way_in_m = np.array([[0, 0, -settings.approach_m], [0, 0, 0]])
        self.swept_finger_m = self.finger_m + way_in_m
        self.swept_palm_m = self.palm_m + way_in_m
        self.swept_points_m = (
            _fingers_m(self.swept_finger_m, _FINGER_SPACING_M),
            _palm_m(self.swept_palm_m, _PALM_SPACING_M),
        )
        # On the way out, the steps fill the gaps between coarser points.
        coarse_m = _fingers_m(self.finger_m, 2 * _FINGER_SPACING_M), _palm_m(self.palm_m, 1.5 * _PALM_SPACING_M)
        self.surface_m = np.vstack(coarse_m)


@functools.lru_cache(maxsize=4)
def gripper_for(settings: GripperSettings) -> Gripper:
    return Gripper(settings)
