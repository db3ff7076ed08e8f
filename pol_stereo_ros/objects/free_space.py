"""The space that a pair shows to be empty. What lies behind a surface, or out of view, is unknown and not free."""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.plane import Plane
from .sight import Sight, square

SAMPLE_SPACING_M = 0.01  # of the points that stand for a solid; obstacles are widened to catch them
_HALO_PX = 3  # a glass's depth bleeds this far over its outline
_HOLE_M = 0.03  # a hole in the depth up to this wide, such as a stereo shadow, counts as its nearest edge
_BAR_PX = 5  # rows; a thinner hole is only the seam between two surfaces
_OPAQUE_MARGIN_PX, _GLASS_MARGIN_PX = 0.3, 1.0  # of disparity


class FreeView(NamedTuple):
    """A point is free if it falls on the image, and is nearer than the depth there."""

    pixel_from_point: np.ndarray  # [3, 4]: gives x * z, y * z and z
    depth_m: np.ndarray  # [H, W]

    def moved(self, new_from_old: np.ndarray) -> "FreeView":
        return self._replace(pixel_from_point=self.pixel_from_point @ np.linalg.inv(new_from_old))


def stacked(views: list[FreeView]) -> tuple[np.ndarray, np.ndarray]:
    """Their fields, as [V, 3, 4] and [V, H, W] of the largest size."""
    depths_m = np.zeros((len(views), *np.max([view.depth_m.shape for view in views], axis=0)), np.float32)
    for padded_m, (_, depth_m) in zip(depths_m, views, strict=True):
        padded_m[: len(depth_m), : depth_m.shape[1]] = depth_m
    return np.stack([view.pixel_from_point for view in views]), depths_m


class FreeSpace:
    """The nearest disparities of opaque things and of glass, each [H, W]."""

    def __init__(self, sight: Sight, labels: np.ndarray, support: Plane | None, clouds_m: list[np.ndarray]) -> None:
        self.sight = sight
        self.support = support
        self.n_labels = len(clouds_m)
        depth_m = float(np.median([x[len(x) // 2, 2] for x in clouds_m])) if clouds_m else 1.0
        self.px_per_m = px_per_m = min(sight.rig.focal_px / depth_m, 4000)
        guessed_px = sight.guessed_disparity_px.astype(np.float32)
        mask = sight.mask.view(np.uint8)
        halo = cv2.dilate(mask, square(_HALO_PX)).view(bool)
        unknown = np.isnan(sight.disparity_px) & ~halo
        opaque_px = np.where(halo | unknown, np.float32(0), sight.disparity_px).astype(np.float32)
        across_hole = square(px_per_m * _HOLE_M / 2)
        edge_px = cv2.dilate(opaque_px, across_hole)
        # A hole that runs along the rows is no shadow. It may be a bin's rim, which matches at any depth.
        wide = cv2.morphologyEx(unknown.view(np.uint8), cv2.MORPH_OPEN, across_hole[:_BAR_PX]).view(bool)
        filled_px = np.where((edge_px > 0) & ~wide, np.maximum(edge_px, guessed_px), np.float32(1e9))
        # A reflection can fool the network's own bound, so the hole's edges must agree.
        bounded_px = np.maximum(edge_px, sight.nearest_disparity_px)
        np.copyto(opaque_px, np.minimum(filled_px, bounded_px), where=unknown)
        widen = square(px_per_m * SAMPLE_SPACING_M / 2)
        self.opaque_px = cv2.dilate(opaque_px, widen) + np.float32(_OPAQUE_MARGIN_PX)
        self.glass_px = cv2.dilate(guessed_px * mask, square(_HALO_PX)) + np.float32(_GLASS_MARGIN_PX)
        # Whose glass each pixel of `glass_px` is; 0 for glass that is no object.
        self.owners: np.ndarray = cv2.copyTo(labels, mask, cv2.dilate(labels, square(_HALO_PX)))

    def view(self, seen_through_m: np.ndarray) -> FreeView:
        """Of the camera's frame. For each label, up to `seen_through_m` a glass hides nothing but its own shape."""
        rig = self.sight.rig
        before_glass_m = np.maximum(rig.depth_m(self.glass_px), seen_through_m.astype(np.float32).take(self.owners))
        depth_m = np.minimum(rig.depth_m(self.opaque_px), before_glass_m)
        return FreeView(np.c_[rig.left.intrinsics, np.zeros(3)], depth_m)
