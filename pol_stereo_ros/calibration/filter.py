"""A Kalman filter over the right view's rotation and the lenses' errors, with a test for a change.

The rotation is taken to be exactly that of the calibration until the test fails. Then it is freed and estimated anew,
while what has been learned of the lenses stays.
"""

from dataclasses import dataclass, replace

import numpy as np

from .gaussian import Gaussian, noise
from .measurement import LENS_ERRORS

CHANGE_SIGMAS = 4.0
_KEEP_SIGMAS = 3.0  # a correction that no longer stands out by this much is dropped
_AXIS_SIGMAS = 2.5  # once the rig has moved, an axis is corrected if it stands out by this much
_KNOCK = noise(np.ones(3))  # in degrees
_CALIBRATED = noise(np.r_[np.full(3, 1e-6), np.ones(LENS_ERRORS)])
# What a moving rig seems to be rotated by, in degrees, if its two exposures are some milliseconds apart.
OUT_OF_STEP = noise(np.full(3, 0.08))


def _change_sigmas(expected: Gaussian, measured: Gaussian) -> float:
    """How clearly a rotation is needed to explain a measurement."""
    innovation = measured.minus(expected)
    is_lens = np.arange(len(innovation.mean)) >= 3
    return innovation.given_zero(is_lens).head(3).sigmas_from_zero()


def rotation_of_one_pair_deg(measured: Gaussian) -> Gaussian:
    """Given the lens errors that any calibration may have."""
    return _CALIBRATED.plus(_KNOCK).fused(measured).head(3)


@dataclass(frozen=True)
class RotationFilter:
    """A value, so that a thread may work on one."""

    prior: Gaussian = _CALIBRATED  # the state straight after the last change
    evidence: Gaussian | None = None  # the views since then, fused

    @property
    def _state(self) -> Gaussian:
        return self.prior.fused(self.evidence) if self.evidence else self.prior

    @property
    def rotation_deg(self) -> Gaussian:
        return self._state.head(3)

    @property
    def correction_deg(self) -> np.ndarray:
        """[3]: the rotation, without the axes that the evidence does not carry. The weakest goes first."""
        rotation = self.rotation_deg
        dropped = np.zeros(3, bool)
        while not dropped.all():
            rest = rotation.given_zero(dropped)
            sigmas = np.divide(np.abs(rest.mean), rest.sigma, out=np.full(3, np.inf), where=~dropped)
            if sigmas.min() > _AXIS_SIGMAS:
                return rest.mean
            dropped[sigmas.argmin()] = True
        return np.zeros(3)

    def is_contradicted_by(self, measured: Gaussian) -> bool:
        return _change_sigmas(self._state, measured) > CHANGE_SIGMAS

    def restarted(self, measured: Gaussian) -> "RotationFilter":
        """After a knock of unknown size, which `measured` shows."""
        return RotationFilter(self._state.plus(_KNOCK), measured)._unless_needless()

    def shifted(self, step_deg: Gaussian) -> "RotationFilter":
        """After a knock that was seen to happen."""
        return RotationFilter(self._state.plus(step_deg))._unless_needless()

    def with_view(self, measured: Gaussian) -> "RotationFilter":
        """Views complete each other, but do not average: an arm that comes back to a place repeats its errors."""
        if self.evidence:
            measured = self.evidence.intersected(measured)
        if _change_sigmas(self.prior, measured) > CHANGE_SIGMAS:
            return RotationFilter(self.prior).restarted(measured)
        return replace(self, evidence=measured)._unless_needless()

    def _unless_needless(self) -> "RotationFilter":
        return self if self.rotation_deg.sigmas_from_zero() > _KEEP_SIGMAS else replace(self, prior=_CALIBRATED)
