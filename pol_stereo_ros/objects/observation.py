"""What one pair shows of one glass, the kind of shape that fits it, and how sure that shape is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry.plane import Plane
from .cuboids import BOX_COST, cuboid_errors_m, fit_cuboid, judged_cuboid, refined_cuboid
from .evidence import Evidence
from .fitting import LEAST_MISFIT, fit_revolution
from .glass import Glass
from .refining import Fit, Stance, judged, ray_residuals, refined
from .shapes import Cuboid, Revolution, Shape

_MIN_EXPLAINED = 0.6  # of the outline; a glass whose surface of revolution explains less gets a box
_PLAINLY_ROUND = 0.9  # of the outline
_NECKED = 0.6  # of the widest radius
_WELL_VISIBLE = 0.7  # of the outline
_ALL_VISIBLE = 0.9
_STUBBY = 1.5  # diameters
_PIECE_SCORE = 0.7
_DEPTH_ERROR_PX = 2.6  # at which the score halves
# The rays of one view share their errors, so a shape is less sure than its fit says. These fit rendered benches.
_SIGMA_FACTOR = 1.5
_SURFACE_SIGMA_M = 0.0005
_UNEXPLAINED_SIGMA_M = 0.006  # more, for an outline that the shape does not follow at all


class Observation(NamedTuple):
    """One glass in one pair, in the left camera's frame."""

    label: int
    probability: float  # of glass
    evidence: Evidence
    fit: Fit

    @property
    def glass(self) -> Glass:
        return glass_of(self.label, self.label, self.fit, self.probability)


def _score(fit: Fit, probability: float) -> float:
    visible = min(fit.visible / _WELL_VISIBLE, 1)
    stubby = fit.shape.size_m[2] < _STUBBY * fit.shape.size_m[0]
    if stubby and not fit.stance.rests_on and fit.visible < _ALL_VISIBLE:  # probably a piece of a larger glass
        visible *= _PIECE_SCORE
    return float(probability * fit.explained * visible / (1 + (fit.depth_error / _DEPTH_ERROR_PX) ** 2))


def glass_of(number: int, label: int, fit: Fit, probability: float) -> Glass:
    surface_sigma_m = _SURFACE_SIGMA_M + _UNEXPLAINED_SIGMA_M * (1 - fit.explained)
    covariance_m2 = _SIGMA_FACTOR**2 * fit.own_covariance_m2 + surface_sigma_m**2 * np.eye(3)
    return Glass(number, label, _score(fit, probability), fit.shape, covariance_m2)


def _may_be_square(fit: Fit) -> bool:
    """A box's outline is much like a lying cylinder's, but not like a standing glass's or a bottle's."""
    assert isinstance(fit.shape, Revolution)
    if fit.explained < _MIN_EXPLAINED:
        return True
    if fit.cost < BOX_COST + LEAST_MISFIT:
        return False
    if fit.explained < _PLAINLY_ROUND:
        return True
    stands = fit.stance.rests_on and not fit.stance.across
    return not stands and bool(fit.shape.radii_m[3:-3].min() > _NECKED * fit.shape.radii_m.max())


def fit_shape(evidence: Evidence, points_m: np.ndarray, support: Plane | None) -> Fit:
    """A surface of revolution or a box, for one pair's evidence and the glass's surface points [N, 3]."""
    round_fit = fit_revolution(evidence, support)
    if not _may_be_square(round_fit):
        return round_fit
    box_fit = fit_cuboid(evidence, points_m, support)
    failed = round_fit.explained < _MIN_EXPLAINED or round_fit.depth_error > 2 * _DEPTH_ERROR_PX
    return box_fit if failed or box_fit.cost < round_fit.cost else round_fit


def errors_of(shape: Shape, evidence: Evidence) -> np.ndarray:
    """[N] in sigmas: by how much each ray misses either kind of shape."""
    errors_m = cuboid_errors_m(shape, evidence) if isinstance(shape, Cuboid) else ray_residuals(shape, evidence)[0]
    return errors_m / evidence.sigmas_m


def refit(shape: Shape, stance: Stance, evidence: Evidence, scales: Sequence[float] = ()) -> Fit:
    """Either kind of shape after one step for each outlier scale; with none, the shape as it is."""
    if isinstance(shape, Cuboid):
        return judged_cuboid(refined_cuboid(shape, evidence, scales), evidence)
    return judged(refined(shape, evidence, stance, scales), evidence, stance)
