"""A parallel gripper in a grasp's frame: z is the approach, y the closing, and the origin lies between the pads."""

import functools

import numpy as np

from ..objects.shapes import box_surface
from .settings import GripperSettings

_FINGER_SPACING_M = 0.004
_PALM_SPACING_M = 0.009


def _surface_m(finger_m: np.ndarray, palm_m: np.ndarray, coarseness: float) -> np.ndarray:
    """[N, 4]: x, y, z, and the share of half the opening by which each point moves along y."""
    one_m = box_surface(finger_m[0], finger_m[1], coarseness * _FINGER_SPACING_M)
    parts_m = one_m, one_m * [1, -1, 1], box_surface(palm_m[0], palm_m[1], coarseness * _PALM_SPACING_M)
    sides = np.repeat([1.0, -1, 0], [len(part) for part in parts_m])
    return np.random.default_rng(0).permutation(np.c_[np.vstack(parts_m), sides])  # so that a hit comes early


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
        self.swept_surface_m = _surface_m(self.swept_finger_m, self.swept_palm_m, 1)
        self.surface_m = _surface_m(self.finger_m, self.palm_m, 2)


@functools.lru_cache(maxsize=4)
def gripper_for(settings: GripperSettings) -> Gripper:
    return Gripper(settings)
