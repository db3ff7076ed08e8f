"""What each pair may teach the filter, given how the rig has moved."""

from dataclasses import dataclass, field, replace

from .filter import CHANGE_SIGMAS, OUT_OF_STEP, RotationFilter
from .gaussian import Gaussian
from .motion import MatchedPair, step_since

_PAIRS_AT_REST = 3  # it takes this many to show that the reference was not taken in motion


@dataclass(frozen=True)
class Estimator:
    """A value, so that a thread may work on one."""

    filter: RotationFilter = field(default_factory=RotationFilter)
    reference: MatchedPair | None = None
    still_pairs: int = 0  # since the reference
    unconfirmed_deg: Gaussian | None = None  # a small step: a knock, or the start of a motion with one camera late
    jumped: bool = False  # the last pair showed a change

    def updated(self, pair: MatchedPair, measured: Gaussian | None) -> "Estimator":
        """`measured` is the state that the pair's vertical errors give, if it has enough matches."""
        followed, moving = self._following(pair)
        if measured is None or followed.unconfirmed_deg:
            return followed
        if moving:
            measured = measured.plus(OUT_OF_STEP)
        if followed.filter.is_contradicted_by(measured):
            return replace(followed, filter=followed.filter.restarted(measured), jumped=True)
        # Motion in one direction errs the same way every time, so it may refine a correction but not start one.
        if moving and not followed.filter.correction_deg.any():
            return followed
        updated = followed.filter.with_view(measured)
        jumped = followed.jumped or updated.prior is not followed.filter.prior
        return replace(followed, filter=updated, jumped=jumped)

    def _following(self, pair: MatchedPair) -> tuple["Estimator", bool]:
        """After a comparison with the reference, and whether the rig may be in motion."""
        in_new_place = Estimator(self.filter, pair)
        if self.reference is None:
            return in_new_place, False
        step_deg = step_since(self.reference, pair)
        if step_deg is None:
            return in_new_place, True
        if not step_deg.mean.any():
            return replace(self, still_pairs=self.still_pairs + 1, unconfirmed_deg=None, jumped=False), False
        if step_deg.plus(OUT_OF_STEP).sigmas_from_zero() > CHANGE_SIGMAS or self._confirms(step_deg):
            return Estimator(self.filter.shifted(step_deg), pair, self.still_pairs, jumped=True), False
        if self.still_pairs >= _PAIRS_AT_REST and self.unconfirmed_deg is None:
            return replace(self, unconfirmed_deg=step_deg, jumped=False), False
        return in_new_place, True

    def _confirms(self, step_deg: Gaussian) -> bool:
        return bool(self.unconfirmed_deg and step_deg.minus(self.unconfirmed_deg).sigmas_from_zero() < CHANGE_SIGMAS)
