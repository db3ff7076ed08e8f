"""The error of the hand-eye calibration, from views that disagree about where still glasses stand.

The true pose is `given @ correction`. Each glass's centre is a landmark, which is solved for beside the correction.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.cloud import moved
from .glass import Glass
from .shapes import pose_from
from .tracking import same_size

_MOST_SIGHTINGS = 60
_PRIOR_SIGMAS = np.repeat([0.03, 0.005], 3)  # of the rotation in radians, and of the shift in metres
_POSE_SIGMA_M = 0.002  # of one pose's own error, at the glasses
_RANGE_SIGMA = 0.015  # as a share of the distance: one view's glasses may all be too near, or too far
_LENGTH_SIGMA = 0.05  # as a share of the length: one view's mask often loses a glass's end
_SCALES = (30.0, 10.0, 5.0, 3.0, 3.0, 3.0)  # each step's outlier scale, in sigmas
_INLIER_SIGMAS = 4.0
_LEAST_GAIN = 14.0  # in chi squared, that a correction must bring
_HARMLESS_M = 0.01  # views that could hide a larger error at the glasses do not agree
_LEAST_REPEATS = 2  # one glass that disagrees with itself may have been moved
_SAME_AIM_RAD = np.radians(20)  # views that are nearer than this say little about the error
_WIDEST_OFFSET_M = 0.1
_WIDEST_LONE_OFFSET_M = 0.04  # one glass that seems to have gone further is probably another
_LONE_VOTES = 1.5
_MATCH_M = 0.012
_UNMOVED_VOTES = 0.3


class _Sighting(NamedTuple):
    glass_id: int
    given: np.ndarray  # [4, 4]: world_from_cam
    centre_cam_m: np.ndarray  # [3]
    whitening: np.ndarray  # [3, 3]: turns an error in the camera's frame into sigmas


class HandEye(NamedTuple):
    correction: np.ndarray  # [4, 4]; the identity unless the views plainly need another
    covariance: np.ndarray  # [6, 6] of its rotation vector and shift; zero with the identity
    agreed: bool  # two places have agreed about a glass, after the correction
    checked: bool  # and they lay so that an error in either direction across the view would have shown

    @property
    def corrects(self) -> bool:
        return self.checked and bool(self.covariance.any())

    @property
    def sigma_deg(self) -> float:
        return float(np.degrees(np.sqrt(self.covariance.diagonal()[:3].max())))

    def covariance_at_m2(self, point_m: np.ndarray, world_from_cam: np.ndarray) -> np.ndarray:
        """[3, 3]: how far off the fixed frame may be at a point [3] of it."""
        slopes = world_from_cam[:3, :3] @ _slopes(moved(point_m, np.linalg.inv(world_from_cam)))
        return slopes @ self.covariance @ slopes.T


UNCHECKED = HandEye(np.eye(4), np.zeros((6, 6)), False, False)


def _slopes(point_m: np.ndarray) -> np.ndarray:
    """[3, 6]: of a point of the camera's frame, by a small rotation vector and a shift."""
    x, y, z = point_m
    return np.array([[0, z, -y, 1, 0, 0], [-z, 0, x, 0, 1, 0], [y, -x, 0, 0, 0, 1]])


def _matrix(twist: np.ndarray) -> np.ndarray:
    return pose_from(Rotation.from_rotvec(twist[:3]).as_matrix(), twist[3:])


def same_aim(a: np.ndarray, b: np.ndarray) -> bool:
    """Of two poses [4, 4]."""
    return bool(np.trace(a[:3, :3].T @ b[:3, :3]) > 1 + 2 * np.cos(_SAME_AIM_RAD))


def matched_despite_offset(known: list[Glass], seen: list[Glass]) -> list[tuple[Glass, Glass]]:
    """Pairs of glasses in one frame. A wrong pose shifts all that a view shows alike, so the commonest shift is its."""
    pairs = [(a, b) for a in known for b in seen if a.trusted and b.trusted and same_size(a.shape, b.shape)]
    offsets_m = np.array([b.shape.centre_m - a.shape.centre_m for a, b in pairs]).reshape(-1, 3)
    trials_m = np.vstack([np.zeros(3), offsets_m[np.linalg.norm(offsets_m, axis=1) < _WIDEST_OFFSET_M]])
    misses = np.linalg.norm(offsets_m - trials_m[:, None], axis=2) / _MATCH_M
    votes = np.exp(-(misses**2) / 2).sum(1)
    votes[0] += _UNMOVED_VOTES
    votes *= (np.linalg.norm(trials_m, axis=1) < _WIDEST_LONE_OFFSET_M) | (votes > _LONE_VOTES)
    matches: list[tuple[Glass, Glass]] = []
    best = misses[votes.argmax()]
    for i in np.argsort(best)[: np.count_nonzero(best < 2)]:
        if not any(pairs[i][0] is a or pairs[i][1] is b for a, b in matches):
            matches.append(pairs[i])
    return matches


def _solve(sightings: list[_Sighting], prior_sigmas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The twist [6], its covariance [6, 6], and each sighting's error [N] in sigmas."""
    owners = np.unique([x.glass_id for x in sightings], return_inverse=True)[1]
    given = np.array([x.given for x in sightings])
    centres_cam_m = np.array([x.centre_cam_m for x in sightings])
    from_world = np.array([x.whitening @ x.given[:3, :3].T for x in sightings])
    jacobian = np.zeros((len(sightings), 3, 6 + 3 * (owners.max() + 1)))
    for rows, owner, sighting, whitening in zip(jacobian, owners, sightings, from_world, strict=True):
        rows[:, :6] = sighting.whitening @ _slopes(sighting.centre_cam_m)
        rows[:, 6 + 3 * owner : 9 + 3 * owner] = -whitening
    prior = np.r_[prior_sigmas**-2, np.zeros(jacobian.shape[2] - 6)]

    def centres_m(twist: np.ndarray) -> np.ndarray:
        return np.einsum("nij,nj->ni", given[:, :3, :3], moved(centres_cam_m, _matrix(twist))) + given[:, :3, 3]

    state = np.zeros(jacobian.shape[2])
    landmarks_m = state[6:].reshape(-1, 3)
    landmarks_m[owners] = centres_m(state[:6])
    for scale in _SCALES:
        errors = np.einsum("nij,nj->ni", from_world, centres_m(state[:6]) - landmarks_m[owners])
        roots = 1 / np.sqrt(1 + (errors**2).sum(1, keepdims=True) / scale**2)
        weighted = (jacobian * roots[..., None]).reshape(-1, len(state))
        covariance = np.linalg.inv(weighted.T @ weighted + np.diag(prior))
        state -= covariance @ (weighted.T @ (errors * roots).ravel() + prior * state)
    return state[:6], covariance[:6, :6], np.linalg.norm(errors, axis=1)


def _misfit(errors: np.ndarray) -> float:
    """Like chi squared, but a glass that was moved or mistaken counts only so much."""
    return float(np.square(errors.clip(max=_INLIER_SIGMAS)).sum())


def _repeats(sightings: list[_Sighting], errors: np.ndarray) -> int:
    """How many sightings agree with an earlier one of their glass."""
    inliers = [x.glass_id for x, error in zip(sightings, errors, strict=True) if error < _INLIER_SIGMAS]
    return len(inliers) - len(set(inliers))


class HandEyeEstimator:
    def __init__(self) -> None:
        self._sightings: deque[_Sighting] = deque(maxlen=_MOST_SIGHTINGS)
        self.estimate = UNCHECKED

    def add(self, glass_id: int, given: np.ndarray, seen_cam: Glass) -> bool:
        """Note where a view with the pose `given` saw a glass. Returns False if such a view of it is known."""
        if any(x.glass_id == glass_id and same_aim(x.given, given) for x in self._sightings):
            return False
        covariance_m2 = seen_cam.covariance_m2 + _POSE_SIGMA_M**2 * np.eye(3)
        covariance_m2 += _RANGE_SIGMA**2 * np.outer(seen_cam.shape.centre_m, seen_cam.shape.centre_m)
        covariance_m2 += (_LENGTH_SIGMA * seen_cam.shape.size_m[2]) ** 2 * np.outer(*[seen_cam.shape.axis] * 2)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance_m2))
        self._sightings.append(_Sighting(glass_id, given, seen_cam.shape.centre_m, whitening))
        return True

    def add_first(self, glass_id: int, given: np.ndarray, seen_cam: Glass) -> None:
        if all(x.glass_id != glass_id for x in self._sightings):
            self.add(glass_id, given, seen_cam)

    def solve(self) -> None:
        sightings = list(self._sightings)
        twist, covariance, errors = _solve(sightings, _PRIOR_SIGMAS)
        uncorrected = _solve(sightings, _PRIOR_SIGMAS * 1e-6)[2]
        gain = _misfit(uncorrected) - _misfit(errors) - np.square(twist / _PRIOR_SIGMAS).sum()
        if gain < _LEAST_GAIN and not (self.estimate.corrects and gain > 0):
            slopes = _slopes(sightings[-1].centre_cam_m)[:2]  # across the view, where a rotation shows
            least_m, most_m = np.sqrt(np.linalg.eigvalsh(slopes @ covariance @ slopes.T))
            small = np.linalg.norm(slopes @ twist) + least_m < _HARMLESS_M and _repeats(sightings, uncorrected) > 0
            agreed = self.estimate.agreed or bool(small)
            checked = self.estimate.checked or bool(small and most_m < _HARMLESS_M)
            self.estimate = UNCHECKED._replace(agreed=agreed, checked=checked)
        elif _repeats(sightings, errors) >= _LEAST_REPEATS:
            self.estimate = HandEye(_matrix(twist), covariance, True, True)
        elif not self.estimate.checked:  # either the glass or the poses are off, by this much
            self.estimate = HandEye(np.eye(4), covariance + np.outer(twist, twist), False, False)
