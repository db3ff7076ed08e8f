"""What the pipeline returns. Anything that takes time to derive is derived on first use."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..diagnostics.findings import Finding
from ..geometry.cloud import cropped, parse_box, points_from_depth
from ..geometry.pair import RectifiedPair
from ..geometry.rig import StereoRig
from ..io.pictures import overlay_picture
from ..objects.drawing import objects_picture
from ..objects.finding import GlassObjects
from ..objects.sight import Sight
from ..polarization.view import PolarizationView
from ..settings import StereoSettings


def _absent() -> np.ndarray:
    return np.zeros(0, np.float32)


@dataclass(frozen=True)
class StereoResult:
    """Every image is [H, W] and covers the left rectified view, which `rig.left` describes."""

    settings: StereoSettings
    pair: RectifiedPair
    disparity_px: np.ndarray  # NaN where unknown; depth is rig.focal_px * rig.baseline_m / disparity
    confidence: np.ndarray  # probability that the disparity is within 2 px
    occlusion: np.ndarray  # probability that the right camera does not see the pixel
    transparency: np.ndarray  # probability of glass
    guessed_disparity_px: np.ndarray  # at every pixel, however doubtful
    broken_share: float  # of pixels, for which the network gave NaN
    # Zeros for weights that do not predict them:
    instance_edge: np.ndarray = field(default_factory=_absent)  # probability of a glass object's outline
    centre_offset_px: np.ndarray = field(default_factory=_absent)  # [2, H, W]: x, y to its object's centroid
    right_transparency: np.ndarray = field(default_factory=_absent)  # probability of glass in the right view
    # The surface is very probably no nearer than this, even where it has no depth. Infinite if nothing bounds it.
    nearest_disparity_px: np.ndarray = field(default_factory=_absent)
    findings: tuple[Finding, ...] = ()  # what the checks found in this pair

    def __post_init__(self) -> None:
        for name, channels in (("instance_edge", ()), ("centre_offset_px", (2,)), ("right_transparency", ())):
            if not getattr(self, name).size:
                object.__setattr__(self, name, np.zeros((*channels, *self.transparency.shape), np.float32))
        if not self.nearest_disparity_px.size:
            object.__setattr__(self, "nearest_disparity_px", np.full_like(self.transparency, np.inf))

    @property
    def rig(self) -> StereoRig:
        return self.pair.rig

    @cached_property
    def view(self) -> PolarizationView:
        """The left view's intensity and polarization."""
        return PolarizationView(self.pair.left, self.settings)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.transparency > self.settings.transparency_threshold

    @cached_property
    def depth_m(self) -> np.ndarray:
        return self.rig.depth_m(self.disparity_px)

    @cached_property
    def points_m(self) -> np.ndarray:
        """[H, W, 3], NaN where unknown or outside the workspace."""
        return cropped(points_from_depth(self.depth_m, self.rig.left), parse_box(self.settings.workspace_m))

    @cached_property
    def objects(self) -> GlassObjects:
        """The separate glasses: their `labels` and `boxes`, their `support`, and `glasses` with shapes and grasps."""
        sight = Sight(
            self.rig,
            self.settings.transparency_threshold,
            self.transparency,
            self.right_transparency,
            self.disparity_px,
            self.guessed_disparity_px,
            self.instance_edge,
            self.centre_offset_px,
            self.nearest_disparity_px,
        )
        return GlassObjects(sight, self.settings)

    @cached_property
    def objects_overlay(self) -> np.ndarray:
        """[H, W, 3] RGB: the left view with each glass's whole shape and best grasp."""
        return objects_picture(self.view.intensity, self.rig.left, self.objects.glasses, self.settings)

    @cached_property
    def overlay(self) -> np.ndarray:
        """[H, W, 3] RGB: the left view with its glass tinted."""
        return overlay_picture(self.view.intensity, self.mask)
