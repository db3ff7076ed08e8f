"""How far one camera has turned since an earlier pair that shows the same things.

This reads yaw from the shift along x, so it is far more precise than the vertical errors are, and it works with a long
lens and on a bare bench. It only knows changes.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from .matches import Matches, alike

_SAME_CORNER_PX = 1.6  # noise moves a corner to a neighbouring pixel
_MIN_CORNERS = 8
_MIN_SHARE = 0.25
_MAX_APPROACH_PX = 0.1  # of disparity
_MAX_MISFIT_PX = 0.4
_MIN_FOLLOWED_CORNERS = 15
_MIN_DISPARITY_PX = 1.0


def _rays(points: np.ndarray) -> np.ndarray:
    rays = np.c_[points, np.ones(len(points))]
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _rotation_deg(source: np.ndarray, target: np.ndarray, focal_px: float) -> np.ndarray | None:
    """The turn [3] that takes most points [N, 2] to their targets, if one does."""
    source, target = _rays(source), _rays(target)
    misfits_px = focal_px * np.linalg.norm(target - source - np.median(target - source, axis=0), axis=1)
    for scale_px in (2.0, 0.5, 0.25, 0.25):
        turn = Rotation.align_vectors(target, source, weights=(1 + (misfits_px / scale_px) ** 2) ** -2)[0]
        misfits_px = focal_px * np.linalg.norm(turn.apply(source) - target, axis=1)
    return turn.as_rotvec(degrees=True) if np.median(misfits_px) < _MAX_MISFIT_PX else None


def _same_corners(before: Matches, now: Matches, side: int) -> tuple[Matches, Matches] | None:
    """The matches that have kept their place in the left (0) or the right (1) view, if that view stands still."""
    distances, nearest = KDTree(before[side]).query(now[side])
    stayed = distances * now.focal_px < _SAME_CORNER_PX
    if stayed.sum() < max(_MIN_CORNERS, _MIN_SHARE * min(len(before.left), len(now.left))):
        return None
    before, now = before.only(nearest[stayed]), now.only(stayed)
    # A rig that creeps towards the scene changes every disparity, as yaw does. But it also magnifies the view.
    points = (before.left, before.right)[side]
    spread = points - points.mean(0)
    magnification = np.sum(spread * ((now.left, now.right)[side] - points)) / (np.sum(spread**2) + 1e-12)
    disparity_px = now.focal_px * np.median(before.left[:, 0] - before.right[:, 0])
    return (before, now) if abs(magnification * disparity_px) < _MAX_APPROACH_PX else None


def turn_while_still(before: Matches, now: Matches) -> np.ndarray | None:
    """The turn [3] of the right view that puts the views as they were to each other. None if neither stands still."""
    if same := _same_corners(before, now, 0):
        old, new = same
        return _rotation_deg(new.right, old.right + new.left - old.left, now.focal_px)
    if same := _same_corners(before, now, 1):
        old, new = same
        return _rotation_deg(old.left + new.right - old.right, new.left, now.focal_px)
    return None


def turn_after_moving(before: Matches, now: Matches) -> np.ndarray | None:
    """The turn [3] that brings `now` into line, given corners `before` that are in line. The rig may have moved.

    The left view shows how the rig has moved, and so where the right view should see each corner.
    """
    before = before.only((before.left - before.right)[:, 0] * before.focal_px > _MIN_DISPARITY_PX)
    if min(len(before.left), len(now.left)) < _MIN_FOLLOWED_CORNERS:
        return None
    in_before, in_now = alike(before.descriptors, now.descriptors)
    if len(in_now) < _MIN_FOLLOWED_CORNERS:
        return None
    before, now = before.only(in_before), now.only(in_now)
    points = np.c_[before.left, np.ones(len(in_now))] / (before.left - before.right)[:, :1]  # in baselines
    tolerance = _SAME_CORNER_PX / now.focal_px
    found, turn_rad, shift, inliers = cv2.solvePnPRansac(
        points, now.left, np.eye(3), np.zeros(4), np.zeros(3), np.zeros(3), True, reprojectionError=tolerance
    )
    if not found or len(inliers) < _MIN_FOLLOWED_CORNERS:
        return None
    now = now.only(inliers.ravel())
    depths = (Rotation.from_rotvec(turn_rad.ravel()).apply(points[inliers.ravel()]) + shift.ravel())[:, 2:]
    return _rotation_deg(now.right, now.left - [1, 0] / depths, now.focal_px)
