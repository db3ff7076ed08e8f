"""What the pipeline returns. Anything that takes time to derive is derived on first use."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch

from ..diagnostics.findings import Finding
from ..geometry.cloud import cropped, parse_box, points_from_depth
from ..geometry.pair import RectifiedPair
from ..geometry.plane import SurfacePlane
from ..geometry.rig import StereoRig
from ..grasping.drawing import objects_picture
from ..grasping.picks import PairObjects
from ..io.pictures import overlay_picture
from ..network.output import Predictions
from ..objects.sight import Sight
from ..polarization.view import PolarizationView
from ..runtime.replay import download
from ..settings import StereoSettings
from .depth_filters import FilteredMaps
from .surface_planes import in_space


@dataclass(frozen=True)
class StereoResult:
    """Every image is [H, W] and covers the left rectified view, which `rig.left` describes."""

    settings: StereoSettings
    pair: RectifiedPair
    _filtered: FilteredMaps  # both stay on the device, and an image is downloaded when it is first read
    _predictions: Predictions
    _stream: torch.cuda.Stream | None = None
    findings: tuple[Finding, ...] = ()  # what the checks found in this pair

    def predicted(self, name: str) -> np.ndarray:
        """A field of the network's `Predictions`, unfiltered: [H, W], or [C, H, W] if it has several planes."""
        planes = np.nan_to_num(download(getattr(self._predictions, name)[0], self._stream))
        size_px = self.rig.left.size_px
        if planes.shape[:0:-1] != size_px:
            scale = size_px[0] / planes.shape[2] if name.endswith("_px") else 1
            planes = np.stack([cv2.resize(scale * plane, size_px) for plane in planes])
        return planes[0] if len(planes) == 1 else planes

    @cached_property
    def disparity_px(self) -> np.ndarray:
        """NaN where unknown. Depth is rig.focal_px * rig.baseline_m / disparity."""
        return download(self._filtered.disparity_px, self._stream)

    @cached_property
    def filled(self) -> np.ndarray:
        """Bool: the depth is that of a bench's, a wall's or a frame's plane, and not the pixel's own match."""
        return download(self._filtered.filled, self._stream)

    @cached_property
    def planes(self) -> tuple[SurfacePlane, ...]:
        """The view's large flat surfaces, in the left optical frame. The filled depths lie on these."""
        return in_space(download(self._filtered.planes, self._stream), self.rig)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability that the disparity is within 2 px."""
        return download(self._filtered.confidence, self._stream)

    @cached_property
    def occlusion(self) -> np.ndarray:
        """The probability that the right camera does not see the pixel."""
        return download(self._filtered.occlusion, self._stream)

    @cached_property
    def transparency(self) -> np.ndarray:
        """The probability of glass."""
        return download(self._filtered.transparency, self._stream)

    @cached_property
    def right_transparency(self) -> np.ndarray:
        """The probability of glass in the right view."""
        return download(self._filtered.right_transparency, self._stream)

    @cached_property
    def guessed_disparity_px(self) -> np.ndarray:
        """At every pixel, however uncertain."""
        return download(self._filtered.guessed_disparity_px, self._stream)

    @cached_property
    def nearest_disparity_px(self) -> np.ndarray:
        """The surface is very probably no nearer than this, even where it has no depth. Infinite if unbounded."""
        return download(self._filtered.nearest_disparity_px, self._stream)

    @cached_property
    def broken_share(self) -> float:
        """Of the pixels, for which the network gave NaN."""
        return float(download(self._filtered.broken_share, self._stream))

    @cached_property
    def instance_edge(self) -> np.ndarray:
        """The probability of a glass object's outline."""
        return self.predicted("instance_edge")

    @cached_property
    def centre_offset_px(self) -> np.ndarray:
        """[2, H, W]: x and y from a glass pixel to its object's centroid."""
        return self.predicted("centre_offset_px")

    @property
    def rig(self) -> StereoRig:
        return self.pair.rig

    @cached_property
    def view(self) -> PolarizationView:
        """The left view's intensity and polarization."""
        return PolarizationView(self.pair.left, self.settings, self._stream)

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
    def objects(self) -> PairObjects:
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
            self.filled,
            download(self._filtered.bench, self._stream),
            self.planes,
        ).without(self.view.saturated)
        return PairObjects(sight, self.settings, self.settings)

    @cached_property
    def objects_overlay(self) -> np.ndarray:
        """[H, W, 3] RGB: the left view with each glass's whole shape and best grasp."""
        return objects_picture(self.view.intensity, self.rig.left, self.objects.glasses, self.settings)

    @cached_property
    def overlay(self) -> np.ndarray:
        """[H, W, 3] RGB: the left view with its glass tinted."""
        return overlay_picture(self.view.intensity, self.mask)
