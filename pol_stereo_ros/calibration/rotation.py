"""The turn of the right view that brings matches into line.

A turn is a rotation vector [3] in degrees, about the rectified x, y and z axes: pitch, yaw and roll.
It shows in the matches' vertical errors: pitch as a constant, yaw in proportion to x times y, and roll to x.
No calibration is exact, so the lenses' small errors are fitted beside it. Else a focal length's would be taken for yaw.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from .matches import Matches

AXES = ("pitch", "yaw", "roll")
MIN_MATCHES = 20
_TRIALS = 128
_AGREEING_PX = 1.0
_OUTLIER_SIGMAS = 4.0
_REGIONS = 4  # a side
_MIN_REGIONS = 4
# How far a sound calibration may be off: the relative focal length, and each lens's radial distortion k1.
_LENS_SIGMAS = np.array([0.004, 0.01, 0.01])
_PRIOR_INFORMATION = np.diag([1e-3, 1e-3, 1e-3, 1, 1, 1])  # of the turn in degrees, and the lens errors in sigmas


class Estimate(NamedTuple):
    turn_deg: np.ndarray  # [3]
    covariance: np.ndarray  # [3, 3], in degrees squared

    @property
    def sigma_deg(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


class Fit(NamedTuple):
    estimate: Estimate
    inliers: Matches
    px_per_deg: np.ndarray  # [3]: the typical vertical error that a degree about each axis makes in these matches


def rotation(turn_deg: np.ndarray) -> Rotation:
    return Rotation.from_rotvec(turn_deg, degrees=True)


def turned(matches: Matches, turn_deg: np.ndarray) -> Matches:
    rays = rotation(turn_deg).apply(np.c_[matches.right, np.ones(len(matches.right))])
    return matches._replace(right=rays[:, :2] / rays[:, 2:])


def vertical_errors_px(matches: Matches) -> np.ndarray:
    return matches.focal_px * (matches.right[:, 1] - matches.left[:, 1])


def misfit_px(matches: Matches, turn_deg: np.ndarray) -> float:
    """The median vertical error that is left after a turn."""
    return float(np.median(np.abs(vertical_errors_px(turned(matches, turn_deg)))))


def _slopes_px_per_deg(matches: Matches) -> np.ndarray:
    """[N, 3]: how far each right point moves in y, for a degree about each axis."""
    x, y = matches.right.T
    return np.radians(matches.focal_px) * np.c_[-1 - y * y, x * y, x]


def _lens_slopes_px(matches: Matches) -> np.ndarray:
    """[N, 3]: the vertical error that one sigma of each lens error makes."""
    y = matches.right[:, 1]
    radial = [y * np.sum(points**2, axis=1) for points in (matches.left, matches.right)]
    return matches.focal_px * _LENS_SIGMAS * np.column_stack([y, *radial])


def _regions(matches: Matches) -> np.ndarray:
    """Numbers [N] the cells of a grid over the matches."""
    low, span = matches.left.min(0), np.ptp(matches.left, axis=0) + 1e-9
    column, row = (_REGIONS * (matches.left - low) / span).astype(int).T
    return row * _REGIONS + column


def _consensus_deg(matches: Matches) -> np.ndarray:
    """RANSAC over pitch and roll. Yaw moves too little to hide the consensus, and would follow a few wrong matches."""
    slopes, errors_px = _slopes_px_per_deg(matches)[:, ::2], vertical_errors_px(matches)
    chosen = np.random.default_rng(0).integers(len(errors_px), size=(_TRIALS, 2))
    trials_deg = -(np.linalg.pinv(slopes[chosen]) @ errors_px[chosen, None])[..., 0]
    costs = np.minimum(np.abs(errors_px + trials_deg @ slopes.T), 2 * _AGREEING_PX).sum(1)
    return np.insert(trials_deg[costs.argmin()], 1, 0)


def _covariance(matches: Matches, slopes: np.ndarray, errors_px: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Neighbouring matches err together: behind glass, on a highlight, or where the lens model is off.

    So the noise's covariance is widened by how far the fit moves when each region is left out.
    """
    members = np.eye(_REGIONS**2)[_regions(matches)] * weights[:, None]
    information = np.einsum("nr,ni,nj->rij", members, slopes, slopes, optimize=True)
    pulls = members.T @ (slopes * errors_px[:, None])
    total = information.sum(0) + _PRIOR_INFORMATION
    shifts_deg = np.linalg.solve(total - information, pulls[..., None])[..., 0]
    return np.linalg.inv(total) + shifts_deg.T @ shifts_deg


def fit_turn(matches: Matches) -> Fit | None:
    """None if too few matches agree on one turn."""
    if len(matches.left) < MIN_MATCHES:
        return None
    turn_deg = _consensus_deg(matches)
    lens = np.zeros(len(_LENS_SIGMAS))
    for slack_px in _AGREEING_PX * np.array([1, 0.5, 0.25, 0.1, 0.05, 0, 0]):
        moved = turned(matches, turn_deg)
        slopes = np.c_[_slopes_px_per_deg(moved), _lens_slopes_px(moved)]
        errors_px = vertical_errors_px(moved) + slopes[:, 3:] @ lens
        near = np.abs(errors_px) < _OUTLIER_SIGMAS * _AGREEING_PX
        if near.sum() < MIN_MATCHES:
            return None
        spread = max(1.48 * np.median(np.abs(errors_px / matches.sigma_px)[near]), 1)
        sigma_px = np.hypot(np.minimum(spread * matches.sigma_px, _AGREEING_PX), slack_px)
        weights = np.maximum(1 - (errors_px / (_OUTLIER_SIGMAS * sigma_px)) ** 2, 0) ** 2 / sigma_px**2  # Tukey's
        weighted = slopes.T * weights
        step = -np.linalg.solve(weighted @ slopes + _PRIOR_INFORMATION, weighted @ errors_px + np.r_[0, 0, 0, lens])
        lens += step[3:]
        turn_deg = (rotation(step[:3]) * rotation(turn_deg)).as_rotvec(degrees=True)
    kept = weights > 0
    inliers = matches.only(kept)
    if kept.sum() < MIN_MATCHES or len(set(_regions(inliers))) < _MIN_REGIONS:
        return None
    covariance = _covariance(inliers, slopes[kept], errors_px[kept], weights[kept])[:3, :3]
    return Fit(Estimate(turn_deg, covariance), inliers, np.sqrt(np.mean(slopes[kept, :3] ** 2, 0)))
