"""The plane that the glasses stand on."""

import numpy as np

from ..geometry.plane import Plane, SurfacePlane
from ..geometry.surfaces import Surface
from .sight import Sight

UP_IN_CAMERA = np.array([0, -0.9, -0.44])  # a guess, for a view with neither a support nor a pose
_CONTACT_M = 0.025
_PASSING_WEIGHT = 2.0
_BENCH_MERIT = 0.5
_TELLING_SHARE = 0.1  # of the image
_ON_PLANE_PX = 1.0
_STRIDE = 8


def find_support(sight: Sight, clouds_m: list[np.ndarray]) -> Plane | None:
    """Of the view's planes, the one that the glasses' points [N, 3] reach down to, and do not pass.

    So a bin's floor wins over the table around it, and a shelf over the wall behind it, whichever way up the camera is.
    """
    rows, columns = _STRIDE * np.indices(sight.mask[::_STRIDE, ::_STRIDE].shape).reshape(2, -1)
    rays = sight.rays(np.stack([columns, rows], 1))
    opaque_px = np.where(sight.mask[rows, columns], np.nan, sight.disparity_px[rows, columns])

    def merit(candidate: SurfacePlane) -> float:
        surface, plane = candidate
        on_plane_px = -rays @ plane.normal * sight.rig.disparity_px(plane.offset_m)
        share = np.mean(np.abs(opaque_px - on_plane_px) < _ON_PLANE_PX)
        lowest_m = np.array([np.partition(plane.height_m(x), len(x) // 30)[len(x) // 30] for x in clouds_m])
        contacts = np.exp(-((lowest_m / _CONTACT_M) ** 4)).sum()
        contacts *= min(share / _TELLING_SHARE, 1)  # a plane through a few stray matches may lie anywhere
        contacts -= _PASSING_WEIGHT * np.count_nonzero(lowest_m < -1.5 * _CONTACT_M)
        return float(contacts / max(len(clouds_m), 1) + np.sqrt(share) + _BENCH_MERIT * (surface == Surface.BENCH))

    candidates = [x for x in sight.planes if x.surface != Surface.FRAME]
    return max(candidates, key=merit).plane if candidates else None
