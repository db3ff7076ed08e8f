"""What one pair's vertical errors say about the right view's rotation.

A rotation is a vector [3] in degrees about the rectified x, y and z axes: pitch, yaw and roll. It is the one that
brings the right view into line. Pitch shows as a constant vertical error, roll as one in proportion to x, and yaw, only
faintly, to x times y. A sound calibration's own errors show in much the same ways, so they are estimated beside it.
The *state* is the rotation, and then those errors, each in units of its usual size.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from .gaussian import Gaussian, noise
from .matches import Matches, Views

AXES = ("pitch", "yaw", "roll")
# How far a sound calibration is off. The first four look like a rotation, and each view adds as much of its own.
_CENTRE_SIGMA_PX = 0.3
_PITCH_SIGMA_DEG = 0.018  # which is more than that through a long lens
_YAW_SIGMA_DEG = 0.035
_ROLL_SIGMA_DEG = 0.07
_FOCAL_SIGMA = 0.004  # one focal length over the other
_RADIAL_SIGMA = 0.01  # the distortion k1
_TANGENTIAL_SIGMA = 0.0005  # the distortion p1; p2 looks like yaw
LENS_ERRORS = 6
_FOCAL = 6  # its place in the state
_BIAS_PX = 0.015  # that all matches may share, as from interpolation
_NOISE_PX = 0.25  # the median vertical error of sound views
_VAGUE = 100.0  # a sigma, in degrees or usual sizes, that says nothing but keeps the equations solvable
MIN_MATCHES = 20
_REGIONS = 5  # a side
_ITERATIONS = 15
_CAUCHY_SIGMAS = 2.0
_MEDIAN_TO_SIGMA = 1.48


class Measurement(NamedTuple):
    state: Gaussian
    left: np.ndarray  # [N, 2]: the matches, as (x, y) on the plane z = 1
    right: np.ndarray  # [N, 2], as the calibration alone would rectify them
    unique: np.ndarray  # [N] bool
    focal_px: float
    misfit_px: float  # the median vertical error that no rotation removes

    def disparities_px(self, rotation_deg: np.ndarray) -> np.ndarray:
        """[K], of the unique matches."""
        return self.focal_px * (self.left - rotated(self.right, rotation_deg))[self.unique, 0]

    def vertical_error_px(self, rotation_deg: np.ndarray) -> float:
        """The median that is left after a rotation."""
        return self.focal_px * float(np.median(np.abs(self.left - rotated(self.right, rotation_deg))[:, 1]))


def rotated(points: np.ndarray, rotation_deg: np.ndarray) -> np.ndarray:
    """Points [N, 2] on the plane z = 1, whose rays are rotated."""
    rays = Rotation.from_rotvec(rotation_deg, degrees=True).apply(np.c_[points, np.ones(len(points))])
    return rays[:, :2] / rays[:, 2:]


def flow_per_deg(points: np.ndarray) -> np.ndarray:
    """[N, 2, 3]: how far points [N, 2] on the plane z = 1 move in x and y, for a degree about each axis."""
    x, y = points.T
    return np.radians([[-x * y, 1 + x * x, -y], [-1 - y * y, x * y, x]]).transpose(2, 0, 1)


def _lens_slopes(points: np.ndarray, usual_deg: np.ndarray) -> np.ndarray:
    """[N, LENS_ERRORS]: the vertical error that each error of a calibration makes at its usual size.

    None depends on the disparity, which is wrong for a patch that has matched its twin in a repeating pattern.
    """
    x, y = points.T
    like_rotation = usual_deg * flow_per_deg(points)[:, 1]
    radial = _RADIAL_SIGMA * y * (x * x + y * y)
    tangential = _TANGENTIAL_SIGMA * (x * x + 3 * y * y)
    return np.column_stack([like_rotation, _FOCAL_SIGMA * y, radial, tangential])


def _regions(points: np.ndarray) -> np.ndarray:
    """[N, R] of 0 and 1: the cell that each point lies in, of a grid over them all."""
    column, row = (_REGIONS * (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9)).astype(int).T
    return np.eye(_REGIONS**2)[row * _REGIONS + column]


def _estimate(slopes: np.ndarray, errors: np.ndarray, weights: np.ndarray, regions: np.ndarray) -> Gaussian:
    """The state for which `slopes` [N, K] cancel `errors` [N].

    Neighbouring matches err together, as behind glass or on a highlight. So the covariance is widened by how far the
    state moves when each region is left out, and must be borne out by the matches that it was not fitted to.
    """
    weighted = (regions * weights[:, None]).T[:, None] * slopes.T  # [R, K, N]
    informations = weighted @ slopes
    pulls = -weighted @ errors
    information = informations.sum(0) + np.eye(slopes.shape[1]) / _VAGUE**2
    state = np.linalg.solve(information, pulls.sum(0))
    shifts = np.linalg.solve(information - informations, (pulls.sum(0) - pulls)[..., None])[..., 0] - state
    return Gaussian(state, np.linalg.inv(information) + shifts.T @ shifts)


def _fitted(
    left: np.ndarray, right: np.ndarray, sigmas: np.ndarray, lens_slopes: np.ndarray, start_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A robust fit: its state [K], and there the vertical errors [N], their slopes [N, K] and their weights [N]."""
    prior = np.diag(np.r_[np.full(3, _VAGUE**-2), np.ones(LENS_ERRORS)])
    state = np.r_[start_deg, np.zeros(LENS_ERRORS)]
    step = np.zeros_like(state)
    for _ in range(_ITERATIONS):
        state = state + step
        moved = rotated(right, state[:3])
        errors = moved[:, 1] - left[:, 1] + lens_slopes @ state[3:]
        slopes = np.c_[flow_per_deg(moved)[:, 1], lens_slopes]
        # The scale shrinks as the fit closes in, so that a far start does not make outliers of all.
        scale = max(_MEDIAN_TO_SIGMA * np.median(np.abs(errors / sigmas)), 1)
        weights = 1 / ((scale * sigmas) ** 2 + (errors / _CAUCHY_SIGMAS) ** 2)
        step = -np.linalg.solve(slopes.T * weights @ slopes + prior, slopes.T * weights @ errors + prior @ state)
    return state, errors, slopes, weights


def measure(views: Views, matches: Matches, applied_deg: np.ndarray) -> Measurement | None:
    """`views` were rectified with the rotation `applied_deg`. None if they have too few matches."""
    if len(matches.sigma_px) < MIN_MATCHES:
        return None
    focal_px = views[0].focal_px
    left = views[0].normalized(matches.left_px)
    right = rotated(views[1].normalized(matches.right_px), -applied_deg)
    usual_pitch_deg = max(np.degrees(_CENTRE_SIGMA_PX / focal_px), _PITCH_SIGMA_DEG)
    usual_deg = np.array([usual_pitch_deg, _YAW_SIGMA_DEG, _ROLL_SIGMA_DEG])
    lens_slopes = _lens_slopes(right, usual_deg)
    state, errors, slopes, weights = _fitted(left, right, matches.sigma_px / focal_px, lens_slopes, applied_deg)
    estimate = _estimate(slopes, errors - slopes @ state, weights, _regions(left))

    # Where the views differ by more than noise explains, as much again may look like a rotation.
    unexplained = max(focal_px * np.median(np.abs(errors)) - _NOISE_PX, _BIAS_PX) / focal_px
    rotation_slopes = slopes[:, :3]
    per_unit_error = np.linalg.pinv(rotation_slopes.T * weights @ rotation_slopes / weights.sum())
    of_this_view = noise(usual_deg).plus(Gaussian(np.zeros(3), unexplained**2 * per_unit_error))

    of_lens = lens_slopes @ state[3:]
    misfits = errors - of_lens + rotation_slopes @ np.linalg.lstsq(rotation_slopes, of_lens, rcond=None)[0]
    # Far from the middle row, a wrong focal length leaves no matches to show its error.
    likeliest = noise(np.ones(len(state))).fused(estimate)
    least_focal_error = abs(likeliest.mean[_FOCAL]) - 2 * likeliest.sigma[_FOCAL]
    zoom_px = least_focal_error * _FOCAL_SIGMA * len(views[0].image) / 4
    misfit_px = float(max(focal_px * np.median(np.abs(misfits)), zoom_px))
    return Measurement(estimate.plus(of_this_view), left, right, matches.unique, focal_px, misfit_px)
