"""A surer turn from dense matches, and the doubt that comes from where their search starts."""

import numpy as np

from .dense_matches import find_dense_matches
from .matches import GreyView
from .rotation import Estimate, Fit, fit_turn, turned

_ROUNDS = 4
_SETTLED_DEG = 0.03
_AGREEING_SIGMAS = 2.0


def _settled(views: tuple[GreyView, GreyView], applied_deg: np.ndarray, fit: Fit, start_deg: np.ndarray) -> Fit:
    corners = turned(fit.inliers, applied_deg)
    for _ in range(_ROUNDS):  # each round goes only part of the way from where it starts
        fit = fit_turn(turned(find_dense_matches(views, corners, start_deg - applied_deg), -applied_deg)) or fit
        if np.abs(fit.estimate.turn_deg - start_deg).max() < _SETTLED_DEG:
            break
        start_deg = fit.estimate.turn_deg
    return fit


def _halfway(fit: Fit, gap_deg: np.ndarray) -> Fit:
    """Between this fit and a second opinion that is `gap_deg` [3] away, and unsure enough to cover both."""
    turn_deg, covariance = fit.estimate
    return fit._replace(estimate=Estimate(turn_deg + gap_deg / 2, covariance + np.outer(gap_deg, gap_deg) / 4))


def sharpened(views: tuple[GreyView, GreyView], applied_deg: np.ndarray, fit: Fit, usual_yaw_deg: float) -> Fit:
    """Improves on the `fit` of corners. `views` were rectified with `applied_deg`.

    Where a scene has edges but little texture, dense matches confirm whatever yaw they start from. So a yaw other than
    the usual one counts only as far as the corners, and a search that starts from the usual one, find it too.
    """
    dense = _settled(views, applied_deg, fit, fit.estimate.turn_deg)
    best = min(fit, dense, key=lambda x: np.linalg.det(x.estimate.covariance))
    turn_deg, covariance = best.estimate
    agreeing_deg = _AGREEING_SIGMAS * best.estimate.sigma_deg[1]
    if abs(turn_deg[1] - usual_yaw_deg) < agreeing_deg:
        return best
    gap_deg = fit.estimate.turn_deg - turn_deg
    corners_allow_deg = max(_AGREEING_SIGMAS * fit.estimate.sigma_deg[1], abs(fit.estimate.turn_deg[1] - usual_yaw_deg))
    if abs(gap_deg[1]) > corners_allow_deg:
        return _halfway(best, gap_deg)
    unmoved_deg = turn_deg + covariance[1] / covariance[1, 1] * (usual_yaw_deg - turn_deg[1])
    gap_deg = _settled(views, applied_deg, fit, unmoved_deg).estimate.turn_deg - turn_deg
    return best if abs(gap_deg[1]) < max(agreeing_deg, _SETTLED_DEG) else _halfway(best, gap_deg)
