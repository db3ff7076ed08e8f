"""The space that a pair shows to be empty. What lies behind a surface, or out of view, is unknown and not free."""

import cv2
import numpy as np

from ..geometry.plane import Plane
from .sight import Sight, square

SAMPLE_SPACING_M = 0.01  # of the points that stand for a solid; obstacles are widened to catch them
_HALO_PX = 3  # a glass's depth bleeds this far over its outline
_HOLE_M = 0.03  # a hole in the depth up to this wide, such as a stereo shadow, counts as its nearest edge
_BAR_PX = 5  # rows; a thinner hole is only the seam between two surfaces
_OPAQUE_MARGIN_PX, _GLASS_MARGIN_PX = 0.3, 1.0  # of disparity


class FreeSpace:
    """A point is free if its disparity is above both images' at its pixel."""

    def __init__(self, sight: Sight, labels: np.ndarray, support: Plane | None, clouds_m: list[np.ndarray]) -> None:
        self.sight = sight
        self.support = support
        self.n_labels = len(clouds_m)
        depth_m = float(np.median([x[len(x) // 2, 2] for x in clouds_m])) if clouds_m else 1.0
        px_per_m = min(sight.rig.focal_px / depth_m, 4000)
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
        self.owners = cv2.copyTo(labels, mask, cv2.dilate(labels, square(_HALO_PX)))
        intrinsics = sight.rig.left.intrinsics
        self.lens = np.array([*np.diag(intrinsics)[:2], *intrinsics[:2, 2], sight.rig.disparity_px(1.0)])
