"""The rectified stereo pair at the working resolution, and disparity's relation to depth."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from torch import Tensor

from ..errors import InputError
from .camera import Camera, resizing

_MAX_BASELINE_M = 3.0
Values = TypeVar("Values", float, np.ndarray, Tensor)


@dataclass(frozen=True)
class StereoRig:
    """Each view keeps its own cx, so a *match*, x_left - x_right, is signed.

    *Disparity* is the match plus `cx_offset_px`, and depth is `focal_px * baseline_m / disparity`.
    """

    left: Camera  # both ideal, and of the working size
    right: Camera

    @property
    def focal_px(self) -> float:
        return float(self.left.intrinsics[0, 0])

    @property
    def baseline_m(self) -> float:
        return float(-self.right.projection[0, 3] / self.right.projection[0, 0])

    @property
    def cx_offset_px(self) -> float:
        return float(self.right.intrinsics[0, 2] - self.left.intrinsics[0, 2])

    def disparity_px(self, depth_m: Values) -> Values:
        return self.focal_px * self.baseline_m / depth_m

    def depth_m(self, disparity_px: Values) -> Values:
        return self.focal_px * self.baseline_m / disparity_px


def check_pair(left: Camera, right: Camera) -> None:
    """Refuse calibrations that are not those of one side-by-side rig, naming the likely mistake."""
    left.check("left")
    right.check("right")
    baseline_m = -right.projection[0, 3] / right.projection[0, 0]
    if left.projection[0, 3] != 0:
        raise InputError("the left calibration has a baseline (P[3] is not 0): the two calibrations are probably swapped")
    if baseline_m == 0 and right.projection[1, 3] != 0:
        raise InputError("the calibration is of cameras one above the other; only side-by-side rigs are supported")
    if baseline_m == 0:
        raise InputError("the right calibration has no baseline (P[3] is 0): calibrate the two cameras as a stereo pair")
    if baseline_m < 0:
        raise InputError("the right calibration's P[3] is positive: the cameras were swapped when they were calibrated")
    if baseline_m > _MAX_BASELINE_M:
        raise InputError(f"the baseline is {baseline_m:.4g} m: the calibration is probably in millimetres, and must be in metres")
    shared = [0, 1, 1], [0, 1, 2]
    if not np.allclose(left.projection[shared], right.projection[shared], rtol=1e-3, atol=0.05):
        raise InputError("the projection matrices differ in focal length or cy: they are not from one stereo calibration")


def working_rig(left: Camera, right: Camera, size_px: tuple[int, int]) -> StereoRig:
    """The rectified rig of two cameras of one image size, resized to `size_px`."""
    resize = resizing(size_px[0] / left.size_px[0], size_px[1] / left.size_px[1])
    left_intrinsics = resize @ left.projection[:, :3]
    right_intrinsics = left_intrinsics.copy()  # rows stay aligned even if the two ROIs differ
    right_intrinsics[0, 2] = (resize @ right.projection)[0, 2]
    baseline_m = -right.projection[0, 3] / right.projection[0, 0]
    return StereoRig(Camera.ideal(size_px, left_intrinsics), Camera.ideal(size_px, right_intrinsics, baseline_m))
