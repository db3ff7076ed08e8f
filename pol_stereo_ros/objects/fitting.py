"""From one view's evidence to a whole shape: the ways in which a glass may lie, and the one that explains the most."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.cloud import cross, frame_around, unit
from ..geometry.plane import Plane
from .evidence import HIDDEN, SURFACE, Evidence
from .refining import (
    COARSE,
    FINE,
    MIN_LENGTH_M,
    MIN_RADIUS_M,
    N_RINGS,
    SETTLING,
    Fit,
    Stance,
    judged,
    lowest_point,
    refined,
)
from .shapes import Revolution, pose_from

_UPRIGHT_SIGMA_RAD, _LYING_SIGMA_RAD, _FREE_SIGMA_RAD = np.radians([1.0, 8.0, 25.0])
_CONTACT_SIGMAS = 1.2  # a base that is nearer to the support, in steps of depth, stands on it
_MAY_STAND_SIGMAS = 3.0  # a narrow base hides under its bowl, which then seems to float
_SUNK_SIGMAS = 4.0  # a glass that reaches farther below the support lies on something else
_LYING_COST, _AFLOAT_COST = 25.0, 20.0  # most glasses stand on the support
LEAST_MISFIT = 15.0  # about what noise leaves of even a right shape
_CONVINCING = 0.9  # of the outline, explained by a standing shape; then no other stance is tried
_END_ON = 0.4  # the sine of the angle between the view and the axis, below which the outline shows no length
_LEAST_COSINE = 0.2  # of that angle; seen more squarely, the hull would swell between two rays
_HULL_LEVELS = 64
_END_TOLERANCE_SIGMAS = 3.0
_STANDING_COSINE = 0.7
_NECK = 0.6  # an end that is narrower than this share of the body is a bottle's mouth


class _Seen:
    """The left view's evidence, as a first guess needs it."""

    def __init__(self, evidence: Evidence) -> None:
        self.points_m = evidence.points_m[evidence.kinds == SURFACE]
        border = evidence.only((evidence.kinds != SURFACE) & ~evidence.origins_m.any(1))
        self.directions = border.directions
        self.hidden = border.kinds == HIDDEN
        self.pixel_m = float(border.sigmas_m[0])
        self.depth_step_m = float(evidence.sigmas_m[-1])
        self.view = unit(self.directions.mean(0))
        self.range_m = float(np.median(self.points_m @ self.view))

    def touches(self, height_m: float) -> bool:
        """Whether a glass whose lowest point seems to be this high above the support rests on it."""
        return -_SUNK_SIGMAS < height_m / self.depth_step_m < _CONTACT_SIGMAS


def _first_guess(seen: _Seen, axis: np.ndarray, support: Plane | None) -> Revolution:
    """The largest shape about this axis that stays inside the outline, less the cones that this leaves on its ends."""
    rotation = frame_around(axis, -seen.view)
    sine = float(np.sqrt(max(1 - (axis @ seen.view) ** 2, 0)))
    across = seen.directions @ rotation[:, 1] * seen.range_m
    range_m = seen.range_m + sine**2 * float(np.abs(across - across.mean()).mean())
    origin_m = seen.view * range_m + rotation[:, 1] * (across.min() + across.max()) / 2
    # Each ray passes the axis at the distance `side`, and crosses the axis' image at `level`.
    local, eye_m = seen.directions @ rotation, -origin_m @ rotation
    sines = np.maximum(np.hypot(local[:, 0], local[:, 1]), 1e-4)
    cosines = np.maximum(np.abs(local[:, 2]), _LEAST_COSINE)
    side = (eye_m[1] * local[:, 0] - eye_m[0] * local[:, 1]) / sines
    level = sines * eye_m[2] - local[:, 2] * (local[:, :2] @ eye_m[:2]) / sines
    along_m = (seen.points_m - origin_m) @ axis
    floor_m = -float(support.height_m(origin_m)) if support else -np.inf
    if sine < _END_ON:
        high_m = float(along_m.max())
        low_m = floor_m if support else float(along_m.min())
        heights_m = np.linspace(min(low_m, high_m - MIN_LENGTH_M), high_m, N_RINGS)
        radii_m = np.full(N_RINGS, np.median(np.hypot(side, (level - high_m * sines) / cosines)))
    else:
        top, bottom = np.argmax(level / sines), np.argmin(level / sines)
        levels_m = np.linspace(level[bottom] / sines[bottom], level[top] / sines[top], _HULL_LEVELS)
        distances_m = np.hypot(side, (level - levels_m[:, None] * sines) / cosines)
        halves_m = [distances_m[:, half].min(1) for half in (side < 0, side >= 0) if half.any()]
        hull_m = np.max(halves_m, 0) if seen.hidden.any() else np.mean(halves_m, 0)
        hull_m = hull_m.clip(max=np.abs(side).max())  # where the outline has a gap, nothing else bounds it
        tolerance_m = _END_TOLERANCE_SIGMAS * seen.pixel_m
        high_m = levels_m[np.argmax(levels_m * sines[top] + hull_m * cosines[top] >= level[top] - tolerance_m)]
        reaches_bottom = levels_m * sines[bottom] - hull_m * cosines[bottom] <= level[bottom] + tolerance_m
        low_m = levels_m[::-1][np.argmax(reaches_bottom[::-1])]
        if high_m - low_m < MIN_LENGTH_M:
            low_m, high_m = (low_m + high_m - MIN_LENGTH_M) / 2, (low_m + high_m + MIN_LENGTH_M) / 2
        lowest = (level < level[bottom] + 0.15 * np.ptp(level)) & (np.abs(side) < 0.5 * np.abs(side).max())
        goes_on = support and lowest.any() and seen.hidden[lowest].mean() > 0.5
        heights_m = np.linspace(min(floor_m, low_m) if goes_on else low_m, high_m, N_RINGS)
        radii_m = np.interp(heights_m.clip(min=low_m), levels_m, hull_m)
    pose = pose_from(rotation, origin_m + axis * heights_m[0])
    return Revolution(pose, float(np.ptp(heights_m)), radii_m.clip(min=MIN_RADIUS_M), np.zeros(N_RINGS, bool))


def _upright(seen: _Seen, evidence: Evidence, support: Plane) -> Fit:
    afloat = Stance(support.normal, _UPRIGHT_SIGMA_RAD, cost=_AFLOAT_COST)
    shape = refined(_first_guess(seen, support.normal, support), evidence, afloat, COARSE)
    height_m = float(support.height_m(shape.pose[:3, 3]))
    fits = []
    if -_SUNK_SIGMAS < height_m / seen.depth_step_m < _MAY_STAND_SIGMAS:
        standing = afloat._replace(rests_on=support, cost=0.0)
        fits.append(judged(refined(shape, evidence, standing, SETTLING), evidence, standing))
    if not seen.touches(height_m):
        fits.append(judged(refined(shape, evidence, afloat, FINE), evidence, afloat))
    return min(fits, key=lambda fit: fit.cost)


def _other_stances(seen: _Seen, support: Plane | None) -> Iterator[tuple[np.ndarray, Stance]]:
    """Axes to start from. An elongated outline is symmetric about its long direction."""
    offsets = seen.directions - np.outer(seen.directions @ seen.view, seen.view)
    lengthwise = np.linalg.eigh(offsets.T @ offsets)[1][:, 2]
    if support:
        axis = cross(cross(lengthwise, seen.view), support.normal)
        if axis @ axis > 0.01:
            yield unit(axis), Stance(support.normal, _LYING_SIGMA_RAD, across=True)
            return
    centred_m = seen.points_m - seen.points_m.mean(0)
    along_m = centred_m @ lengthwise
    axis = unit(lengthwise + seen.view * (along_m @ centred_m @ seen.view) / (along_m @ along_m + 1e-12))
    yield axis, Stance(axis, _FREE_SIGMA_RAD)
    flattest = np.linalg.eigh(centred_m.T @ centred_m)[1][:, 0]  # the axis of a dish
    yield flattest, Stance(flattest, _FREE_SIGMA_RAD)


def _mouth_last(shape: Revolution, support: Plane | None) -> Revolution:
    """The shape with its z towards the mouth: the end that points up, a neck, or else the wider end."""
    rise = float(shape.axis @ (support.normal if support else np.array([0, -0.8, -0.6])))
    base_m, mouth_m = shape.radii_m[:3].mean(), shape.radii_m[-3:].mean()
    necked = min(base_m, mouth_m) < _NECK * shape.radii_m.max()
    in_order = rise > 0 if abs(rise) > _STANDING_COSINE else (mouth_m < base_m) == necked
    if in_order:
        return shape
    turned = pose_from(np.diag([1.0, -1, -1]), np.array([0, 0, shape.length_m]))
    return replace(shape, pose=shape.pose @ turned, radii_m=shape.radii_m[::-1].copy())


def _convinces(upright: Fit) -> bool:
    """Whether no other stance is worth the time."""
    stands_well = upright.stance.rests_on and upright.explained > _CONVINCING and upright.depth_error < 1
    return bool(stands_well or upright.cost < _LYING_COST + LEAST_MISFIT)


def fit_revolution(evidence: Evidence, support: Plane | None) -> Fit:
    """The best surface of revolution for the evidence of one pair, in its left camera's frame."""
    seen = _Seen(evidence)
    fits = [_upright(seen, evidence, support)] if support else []
    if fits and _convinces(fits[0]):
        return fits[0]
    for axis, stance in _other_stances(seen, support):
        shape = refined(_first_guess(seen, axis, None), evidence, stance, COARSE)
        if support and stance.across and seen.touches(lowest_point(shape, support)[1]):
            stance = stance._replace(rests_on=support)
        shape = refined(shape, evidence, stance, FINE)
        fits.append(judged(_mouth_last(shape, support), evidence, stance._replace(cost=_LYING_COST)))
    return min(fits, key=lambda fit: fit.cost)
