"""What has moved since an earlier pair: nothing, one camera, or the whole rig.

Where one view stands still, the other's optical flow gives its rotation. That reads yaw from the shift along x, so it
is far more precise than the vertical errors, even through a long lens.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from .gaussian import Gaussian, noise
from .matches import Matches, Views
from .measurement import MIN_MATCHES, flow_per_deg, rotated

_MOST_POINTS = 100
_STILL_PX = 0.25
_LOPSIDED = 5.0  # a rig that pans or creeps forward moves both views about alike
_SIGMA_PX = 0.04  # of the flow that all points share


class MatchedPair(NamedTuple):
    """A pair, as it is kept to compare later ones with."""

    views: Views
    matches: Matches
    applied_deg: np.ndarray  # [3]: the rotation that the right view was rectified with


def _tracked_px(before: np.ndarray, now: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    gain = 255 / max(float(before.max()), 1e-6)
    images = [cv2.convertScaleAbs(x, alpha=gain * before.mean() / max(x.mean(), 1e-6)) for x in (before, now)]
    start_px = points_px.astype(np.float32)
    return cv2.calcOpticalFlowPyrLK(images[0], images[1], start_px, start_px.copy())[0]


def _rays(points: np.ndarray) -> np.ndarray:
    rays = np.c_[points, np.ones(len(points))]
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _rotation_deg(before: np.ndarray, now: np.ndarray, focal_px: float) -> tuple[np.ndarray, float]:
    """The rotation [3] that takes most points [N, 2] to where they are now, and the median misfit in pixels."""
    misfits_px = focal_px * np.linalg.norm(now - before - np.median(now - before, axis=0), axis=1)
    for _ in range(5):
        scale_px = max(float(np.median(misfits_px)), _SIGMA_PX)
        rotation = Rotation.align_vectors(_rays(now), _rays(before), (1 + (misfits_px / scale_px) ** 2) ** -2)[0]
        misfits_px = focal_px * np.linalg.norm(rotation.apply(_rays(before)) - _rays(now), axis=1)
    return rotation.as_rotvec(degrees=True), float(np.median(misfits_px))


def _flow(reference: MatchedPair, pair: MatchedPair, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the best points [N, 2] of the left (0) or the right (1) view were and are, without any correction."""
    matches = reference.matches
    points_px = (matches.left_px, matches.right_px)[side][np.argsort(matches.sigma_px)[:_MOST_POINTS]]
    view = pair.views[side]
    tracked_px = _tracked_px(reference.views[side].image, view.image, points_px)
    before = rotated(view.normalized(points_px), -side * reference.applied_deg)
    return before, rotated(view.normalized(tracked_px), -side * pair.applied_deg)


def step_since(reference: MatchedPair, pair: MatchedPair) -> Gaussian | None:
    """The further rotation [3] that the right view needs: zero if both views stand still, and None if neither does."""
    if len(reference.matches.sigma_px) < MIN_MATCHES:
        return None
    focal_px = pair.views[0].focal_px
    flows = [_flow(reference, pair, side) for side in (0, 1)]
    less_px, more_px = sorted(focal_px * np.median(np.linalg.norm(now - before, axis=1)) for before, now in flows)
    if more_px < _STILL_PX:
        return noise(np.zeros(3))
    if less_px > min(_STILL_PX, more_px / _LOPSIDED):
        return None
    (left_deg, right_deg), misfits_px = zip(*(_rotation_deg(*flow, focal_px) for flow in flows), strict=True)
    if max(misfits_px) > _STILL_PX:
        return None
    points = flows[1][0]
    slopes = focal_px * flow_per_deg(points).reshape(-1, 3)
    return Gaussian(left_deg - right_deg, _SIGMA_PX**2 * len(points) * np.linalg.inv(slopes.T @ slopes))
