"""Fitting a surface of revolution to evidence from any number of views, by robust Gauss-Newton steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.cloud import unit
from ..geometry.plane import Plane
from .equations import BEND_COST, FINEST_STEP_M, normal_equations
from .evidence import HIDDEN, OUTLINE, SHARED, SURFACE, Evidence
from .residuals import N_POSE, residuals
from .shapes import UNSEEN_MOUTH, Revolution, Shape

N_RINGS = 24
MIN_RADIUS_M, MIN_LENGTH_M = 0.0015, 0.005
COARSE, FINE = (6.0, 4.0, 3.0, 2.0, 1.5), (2.5, 1.5, 1.5)  # each step's outlier scale, in sigmas
SETTLING = (4.0, 2.5, 1.5, 1.5, 1.5)  # after a glass is put on the support
ON_OUTLINE = 2.5  # sigmas
_CONTACT_SIGMA_M = 0.0015
_DEEP_MOUTH_SIGMAS = 1.5  # in a shallower mouth, the depth cannot tell a lid from the inside


class Stance(NamedTuple):
    """What is believed of the axis, besides the evidence."""

    direction: np.ndarray  # [3]
    sigma_rad: float
    across: bool = False  # the axis is square to the direction, and not along it
    rests_on: Plane | None = None
    cost: float = 0.0  # of being rarer than a round glass that stands on the support

    def moved(self, new_from_old: np.ndarray) -> "Stance":
        plane = self.rests_on and self.rests_on.moved(new_from_old)
        return self._replace(direction=new_from_old[:3, :3] @ self.direction, rests_on=plane)

    def towards(self, other: "Stance", share: float) -> "Stance":
        """This share of the way to `other`. Both must rest on a plane, whose normal is then their direction."""
        assert self.rests_on
        assert other.rests_on
        mixed = self.direction + share * (other.direction - self.direction)
        offset_m = self.rests_on.offset_m + share * (other.rests_on.offset_m - self.rests_on.offset_m)
        plane = Plane(unit(mixed), offset_m / float(np.linalg.norm(mixed)))
        return other._replace(direction=plane.normal, rests_on=plane)


class Fit(NamedTuple):
    shape: Shape
    stance: Stance
    cost: float  # to compare fits to the same evidence
    explained: float  # the share of the visible outline that the shape runs along
    visible: float  # the share of the outline that nothing hides
    depth_error: float  # the median, in pixels of disparity
    errors: np.ndarray  # [N], in sigmas
    own_covariance_m2: np.ndarray  # [3, 3] of its place, in the shape's own frame, if all rays erred independently


def ray_residuals(shape: Revolution, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rays = evidence.origins_m, evidence.directions, evidence.kinds, evidence.ranges_m
    return residuals(shape.pose, *rays, shape.length_m, shape.radii_m)


def lowest_point(shape: Revolution, plane: Plane) -> tuple[int, float]:
    """The ring of a lying shape that reaches farthest down, and its height above the plane."""
    rise = float(plane.normal @ shape.axis)
    heights_m = rise * shape.heights_m - math.sqrt(max(1 - rise**2, 0)) * shape.radii_m
    ring = int(heights_m.argmin())
    return ring, float(heights_m[ring] + plane.height_m(shape.pose[:3, 3]))


def _stance_rows(shape: Revolution, stance: Stance) -> np.ndarray:
    """[M, 1 + N_POSE]: errors in sigmas, each with its derivatives."""
    x, y, z = (stance.direction @ shape.pose[:3, :3] / stance.sigma_rad).tolist()
    rows = [[z, 0, 0, -y, x, 0, 0]] if stance.across else [[x, 0, 0, 0, -z, 0, 0], [y, 0, 0, z, 0, 0, 0]]
    if plane := stance.rests_on:
        x, y, z = (plane.normal @ shape.pose[:3, :3] / _CONTACT_SIGMA_M).tolist()
        if stance.across:
            ring, height_m = lowest_point(shape, plane)
            lever_m = shape.heights_m[ring]
            rows.append([height_m / _CONTACT_SIGMA_M, x, y, -y * lever_m, x * lever_m, 0, 0])
        else:
            rows.append([float(plane.height_m(shape.pose[:3, 3])) / _CONTACT_SIGMA_M, x, y, 0, 0, z, 0])
    return np.array(rows)


def robust_weights(errors_m: np.ndarray, evidence: Evidence, scale: float) -> np.ndarray:
    """[N] in 1 / m^2, under a Cauchy loss whose `scale` is in sigmas."""
    return evidence.weights / (evidence.sigmas_m**2 + (errors_m / scale) ** 2)


def _stepped(shape: Revolution, evidence: Evidence, stance: Stance, scale: float) -> Revolution:
    errors_m, jacobian, _ = ray_residuals(shape, evidence)
    weights = robust_weights(errors_m, evidence, scale)
    rows = _stance_rows(shape, stance)
    hessian, gradient = normal_equations(errors_m, jacobian, weights, rows, shape.length_m, shape.radii_m)
    step = cv2.solve(hessian, -gradient[:, None], flags=cv2.DECOMP_CHOLESKY)[1][:, 0]
    change = np.eye(4)
    change[:3, :3] = cv2.Rodrigues(np.array([step[2], step[3], 0]))[0]
    change[:3, 3] = step[0], step[1], step[4]
    length_m = max(shape.length_m + float(step[5] - step[4]), MIN_LENGTH_M)
    return Revolution(
        shape.pose @ change, length_m, np.maximum(shape.radii_m + step[N_POSE:], MIN_RADIUS_M), shape.measured
    )


def refined(shape: Revolution, evidence: Evidence, stance: Stance, scales: Sequence[float]) -> Revolution:
    for scale in scales:
        shape = _stepped(shape, evidence, stance, scale)
    return shape


def openness(inside_m: np.ndarray, evidence: Evidence) -> float:
    """From [N, 2]: how far each point lies past the mouth that its ray enters, and how far it could."""
    past_m, room_m = inside_m[inside_m[:, 1] > _DEEP_MOUTH_SIGMAS * evidence.sigmas_m].T
    return float(np.clip(past_m @ room_m / (room_m @ room_m), 0, 1)) if len(room_m) >= 3 else UNSEEN_MOUTH


def _on_outline(errors: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """[N] bool each: the rays that should graze the shape, and those of them that do."""
    outline = (evidence.kinds == OUTLINE) | ((evidence.kinds == SHARED) & (errors > -ON_OUTLINE))
    return outline, outline & (np.abs(errors) < ON_OUTLINE)


def explained_share(errors: np.ndarray, evidence: Evidence) -> float:
    """Of the visible outline, that a shape with these errors [N] in sigmas runs along."""
    outline, on_outline = _on_outline(errors, evidence)
    strays = np.count_nonzero((evidence.kinds == HIDDEN) & (errors > ON_OUTLINE))
    return float(on_outline.sum() / max(outline.sum() + strays, 1))


def fit_from_errors(
    shape: Shape, stance: Stance, evidence: Evidence, errors: np.ndarray, prior_cost: float, covariance_m2: np.ndarray
) -> Fit:
    """For any kind of shape, from its errors [N] in sigmas. In the cost, an outlier counts little."""
    surface = evidence.kinds == SURFACE
    outline = _on_outline(errors, evidence)[0]
    counted = np.where(evidence.kinds == SHARED, errors.clip(min=-ON_OUTLINE), errors)
    misfit = FINE[-1] ** 2 * evidence.weights @ np.log1p((counted / FINE[-1]) ** 2)
    return Fit(
        shape,
        stance,
        float(misfit + prior_cost + stance.cost),
        explained_share(errors, evidence),
        outline.sum() / max((~surface).sum(), 1),
        float(np.median(np.abs(errors[surface]))) if surface.any() else 0.0,
        errors,
        covariance_m2,
    )


def _place_covariance_m2(hessian: np.ndarray, length_m: float) -> np.ndarray:
    """[3, 3]: the mean of the covariances of its lower and its upper half."""
    covariance = cv2.invert(hessian, flags=cv2.DECOMP_CHOLESKY)[1][:N_POSE, :N_POSE]
    low_m, high_m = length_m / 4, 3 * length_m / 4
    lower = np.array([[1, 0, 0, low_m, 0, 0], [0, 1, -low_m, 0, 0, 0], [0, 0, 0, 0, 1, 0]])
    upper = np.array([[1, 0, 0, high_m, 0, 0], [0, 1, -high_m, 0, 0, 0], [0, 0, 0, 0, 0, 1]])
    return (lower @ covariance @ lower.T + upper @ covariance @ upper.T) / 2


def judged(shape: Revolution, evidence: Evidence, stance: Stance) -> Fit:
    """How well a shape explains the evidence, and what the evidence says of its mouth."""
    errors_m, jacobian, inside_m = ray_residuals(shape, evidence)
    errors = errors_m / evidence.sigmas_m
    rows = _stance_rows(shape, stance)
    weights = robust_weights(errors_m, evidence, FINE[-1])
    hessian = normal_equations(errors_m, jacobian, weights, rows, shape.length_m, shape.radii_m)[0]
    touches = np.abs(jacobian[(evidence.kinds == OUTLINE) & (np.abs(errors) < ON_OUTLINE), N_POSE:]).sum(0)
    measured = np.convolve(touches, np.ones(3), "same") > 0.5
    bends = np.abs(np.diff(shape.radii_m, 2)).sum() / max(shape.length_m / (N_RINGS - 1), FINEST_STEP_M)
    prior_cost = 2 * BEND_COST * bends + np.square(rows[:, 0]).sum()
    shape = replace(shape, measured=measured, openness=openness(inside_m, evidence))
    return fit_from_errors(shape, stance, evidence, errors, prior_cost, _place_covariance_m2(hessian, shape.length_m))
