"""What the pipeline returns. Anything that takes time to derive is derived on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .geometry.cloud import points_from_depth
from .geometry.rig import StereoRig
from .pictures import overlay_picture
from .polarization.view import PolarizationView


@dataclass(frozen=True)
class StereoResult:
    """Every image is [H, W] and covers the left rectified view, which `rig.left` describes."""

    rig: StereoRig
    view: PolarizationView
    disparity_px: np.ndarray  # NaN where unknown; depth is rig.focal_px * rig.baseline_m / disparity
    confidence: np.ndarray  # probability that the disparity is within 2 px
    occlusion: np.ndarray  # probability that the right camera does not see the pixel
    transparency: np.ndarray  # probability of glass
    mask: np.ndarray  # bool: glass
    depth_range_m: tuple[float, float]
    broken_share: float  # of pixels, for which the network gave NaN

    @cached_property
    def depth_m(self) -> np.ndarray:
        return self.rig.depth_m(self.disparity_px)

    @cached_property
    def points_m(self) -> np.ndarray:
        """[H, W, 3], NaN where unknown."""
        return points_from_depth(self.depth_m, self.rig.left)

    @cached_property
    def overlay(self) -> np.ndarray:
        """[H, W, 3] RGB: the left view with its glass tinted."""
        return overlay_picture(self.view.intensity, self.mask)
