"""Which turn of the right view to apply, given the pairs so far. Only what stands out of its uncertainty changes.

The evidence is the vertical errors, pooled over pairs, and the shift since an earlier pair that shows the same things.
"""

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .earlier_pair import turn_after_moving, turn_while_still
from .matches import Matches
from .rotation import Estimate, Fit, rotation, turned, vertical_errors_px

MAX_SIGMA_DEG = 0.12  # a correction that is less sure than this would itself give wrong depth
# A sound calibration leaves vertical errors of about this size that look like pitch, yaw and roll. No pooling helps.
_SOUND_ERROR_PX = np.array([0.1, 0.025, 0.05])
# One view has errors of its own, as from a rig that moves between its two exposures. These average out over views.
_VIEW_ERROR_PX = np.array([0.2, 0.0, 0.2])
_NOISE_MISFIT_PX = 0.2  # beyond this, the views differ in ways that no turn explains, and the turn is in doubt too
_WRONG_MATCH_PX = 4.0
_POOLED_PAIRS = 20
_STILL_STEP_DEG = 0.03  # the smallest change in a still view that is acted on
_MIN_CHANGE_DEG = 0.015
# What each explanation costs, in squared sigmas.
_KNOCK_COST = 4.0**2
_FURTHER_AXIS_COST = 2.5**2  # a knock seldom keeps to one axis
_BACK_TO_CALIBRATION_COST = 3.0**2
_REFINEMENT_COST = 2.0**2


class _Pooled(NamedTuple):
    view: int  # pairs of one view share their errors, so they count once towards the certainty
    fit: Fit
    unexplained_px: float


class _Reference(NamedTuple):
    """The first pair of the present view."""

    corners: Matches
    fit: Fit | None
    turn_deg: np.ndarray
    estimated: np.ndarray


def _unexplained_px(corners: Matches, fit: Fit) -> float:
    """The vertical error that neither the turn, nor noise, nor wrong matches account for."""
    errors_px = np.abs(vertical_errors_px(turned(corners, fit.estimate.turn_deg)))
    return max(float(np.median(errors_px[errors_px <= errors_px.min() + _WRONG_MATCH_PX])) - _NOISE_MISFIT_PX, 0)


def _widened(estimate: Estimate, errors_deg: np.ndarray) -> Estimate:
    return estimate._replace(covariance=estimate.covariance + np.diag(errors_deg**2))


def _combined(pool: tuple[_Pooled, ...]) -> Estimate:
    information = np.linalg.inv([entry.fit.estimate.covariance for entry in pool])
    covariance = np.linalg.inv(information.sum(0))
    turn_deg = covariance @ np.einsum("nij,nj->i", information, [entry.fit.estimate.turn_deg for entry in pool])
    return Estimate(turn_deg, covariance * len(pool) / len({entry.view for entry in pool}))


def _px_per_deg(pool: tuple[_Pooled, ...]) -> np.ndarray:
    return np.mean([entry.fit.px_per_deg for entry in pool], axis=0)


def _disagree(fit: Fit, other: Estimate, shift_deg: np.ndarray | float = 0.0, axes: slice = slice(None)) -> bool:
    both = _widened(other, _SOUND_ERROR_PX / fit.px_per_deg).covariance + fit.estimate.covariance
    difference_deg = (fit.estimate.turn_deg - other.turn_deg - shift_deg)[axes]
    return bool(difference_deg @ np.linalg.solve(both[axes, axes], difference_deg) > _KNOCK_COST)


@dataclass(frozen=True)
class Correction:
    """A value: `updated` leaves it alone, so a thread may work on one."""

    turn_deg: np.ndarray = field(default_factory=lambda: np.zeros(3))
    estimated: np.ndarray = field(default_factory=lambda: np.zeros(3, bool))  # axes that rest on vertical errors
    knocked: bool = False  # the last update was a jump, and not a refinement
    pool: tuple[_Pooled, ...] = ()
    reference: _Reference | None = None
    view: int = 0

    @property
    def measured(self) -> Estimate | None:
        """What the vertical errors alone say. Its uncertainty includes a sound calibration's own errors."""
        return _widened(_combined(self.pool), _SOUND_ERROR_PX / _px_per_deg(self.pool)) if self.pool else None

    @property
    def is_sure(self) -> bool:
        if not (self.pool and self.estimated.any()):
            return True
        covariance = _combined(self.pool).covariance
        information = np.linalg.inv(covariance)[self.estimated][:, self.estimated]  # with the other axes held
        return bool(np.diag(np.linalg.inv(information)).max() < MAX_SIGMA_DEG**2)

    def updated(self, corners: Matches, fit: Fit | None) -> "Correction":
        """`corners` and `fit` are of one pair, as the calibration alone would rectify it."""
        followed = replace(self, knocked=False)._after_still_view(corners, fit)
        result = followed._after_fit(corners, fit) if fit else followed
        if fit and self.reference and result.knocked and result.view != self.view:
            result = result._after_moving(self.reference, corners, fit)
        if result.reference is None or (result.turn_deg != followed.turn_deg).any():
            return replace(result, reference=_Reference(corners, fit, result.turn_deg, result.estimated))
        return result

    def _after_still_view(self, corners: Matches, fit: Fit | None) -> "Correction":
        reference = self.reference
        step_deg = turn_while_still(reference.corners, corners) if reference else None
        if reference is None or step_deg is None:
            return replace(self, reference=None, view=self.view + 1)
        if fit and reference.fit and _disagree(fit, reference.fit.estimate, step_deg, axes=slice(1, 2)):
            return replace(self, reference=None, view=self.view + 1)
        step_deg = np.where(np.abs(step_deg) > _STILL_STEP_DEG, step_deg, 0)
        turn_deg = (rotation(reference.turn_deg) * rotation(step_deg)).as_rotvec(degrees=True)
        turn_deg[np.abs(turn_deg) < _MIN_CHANGE_DEG] = 0
        if np.abs(turn_deg - self.turn_deg).max() < _STILL_STEP_DEG:
            return self
        return replace(self, turn_deg=turn_deg, estimated=reference.estimated, knocked=True, pool=())

    def _after_moving(self, reference: _Reference, corners: Matches, fit: Fit) -> "Correction":
        """Measures a knock more precisely. It never finds one: in motion, cameras that are out of step look knocked."""
        turn_deg = turn_after_moving(turned(reference.corners, reference.turn_deg), corners)
        if turn_deg is None or _disagree(fit, Estimate(turn_deg, np.zeros((3, 3)))):
            return self
        turn_deg[np.abs(turn_deg) < _STILL_STEP_DEG] = 0
        return replace(self, turn_deg=turn_deg, estimated=reference.estimated)

    def _after_fit(self, corners: Matches, fit: Fit) -> "Correction":
        earlier = () if self.pool and _disagree(fit, _combined(self.pool)) else self.pool
        pool = (*earlier, _Pooled(self.view, fit, _unexplained_px(corners, fit)))[-_POOLED_PAIRS:]
        px_per_deg = _px_per_deg(pool)
        measured = _combined(pool)
        # It takes more to show that the rig has moved than, once it has, to say how.
        unexplained_px = np.median([entry.unexplained_px for entry in pool])
        view_px = np.hypot(_VIEW_ERROR_PX, 1.5 * unexplained_px) / len({entry.view for entry in pool}) ** 0.5
        turn_deg, estimated = self._explanation(measured, np.hypot(_SOUND_ERROR_PX, view_px) / px_per_deg)
        if estimated.any():
            turn_deg, estimated = self._explanation(measured, np.hypot(_SOUND_ERROR_PX, unexplained_px) / px_per_deg)
        change_deg = np.abs(turn_deg - self.turn_deg).max()
        if change_deg < _MIN_CHANGE_DEG:
            return replace(self, pool=pool)
        knocked = self.knocked or change_deg > 2 * _STILL_STEP_DEG
        return replace(self, turn_deg=turn_deg, estimated=estimated, knocked=knocked, pool=pool)

    def _choices(self, axis: int) -> list[tuple[float, float]]:
        """The values that an axis may take, with NaN for the measured one, and the cost of each."""
        if self.estimated[axis]:
            return [(0.0, 0.0), (np.nan, _REFINEMENT_COST)]
        back = [(0.0, _BACK_TO_CALIBRATION_COST)] if self.turn_deg[axis] else []
        return [(self.turn_deg[axis], 0.0), *back, (np.nan, _KNOCK_COST)]

    def _explanation(self, measured: Estimate, errors_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The turn [3] that explains the measurement at the least cost, and which of its axes come from it."""
        mean_deg, covariance = _widened(measured, errors_deg)
        explanations = []
        for choice in itertools.product(*map(self._choices, range(3))):
            values_deg, costs = np.transpose(choice)
            free = np.isnan(values_deg)
            misfit_deg = (values_deg - mean_deg)[~free]
            pull = np.linalg.solve(covariance[~free][:, ~free], misfit_deg)
            cost = costs.sum() + misfit_deg @ pull
            new = free & ~self.estimated
            further = min(np.sum(new & (measured.sigma_deg < MAX_SIGMA_DEG)), max(new.sum() - 1, 0))
            cost -= further * (_KNOCK_COST - _FURTHER_AXIS_COST)
            explanations.append((cost, np.where(free, mean_deg + covariance[:, ~free] @ pull, values_deg), free))
        return min(explanations, key=lambda explanation: explanation[0])[1:]
