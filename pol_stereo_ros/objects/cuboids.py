"""A box for a glass that is not round: drawn around its points, then fitted to its outline."""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import frame_around
from ..geometry.plane import Plane
from .evidence import HIDDEN, SURFACE, Evidence
from .refining import FINE, Fit, Stance, fit_from_errors, openness, robust_weights
from .residuals import Vector
from .shapes import Cuboid, pose_from

BOX_COST = 35.0  # most glasses are round
_TRIM_PERCENT = 2
_THINNEST_M = 0.004
_REACHES_SUPPORT_M = 0.04
_FLAT_SIGMAS = 0.8  # points that lie this near to one plane are a pane
_SCALES = (12.0, 6.0, 4.0, 2.5, 1.5)  # each step's outlier scale, in sigmas
_INSIDE = 0.7  # the weight of a point's distance from within, because the box may be open
_NUDGE = 1e-4
_NUDGES = _NUDGE * np.eye(8, 7, -1)  # none, and then each parameter in turn
_STEP_SIGMAS = np.r_[np.full(6, 0.015), 0.2]  # of the low and the high corner, and of the turn about z


def _around(points_m: np.ndarray, sigma_m: float, support: Plane | None) -> tuple[np.ndarray, np.ndarray]:
    """Axes [3, 3], and along them the corners [2, 3] of a box: square on the support, unless it is a pane."""
    variances, axes = np.linalg.eigh(np.cov(points_m.T))
    is_pane = variances[0] < min((_FLAT_SIGMAS * sigma_m) ** 2, variances[1] / 100)
    if support and not is_pane:
        rotation = frame_around(support.normal, np.array([1.0, 0, 0]))
        turn_rad = np.radians(cv2.minAreaRect((1000 * points_m @ rotation[:, :2]).astype(np.float32))[2])
        rotation = frame_around(support.normal, rotation[:, :2] @ [np.cos(turn_rad), np.sin(turn_rad)])
    else:
        flat = (1000 * points_m @ axes[:, 1:]).astype(np.float32)
        turn_rad = np.radians(cv2.minAreaRect(flat)[2]) + np.array([0, np.pi / 2])
        sides = (axes[:, 1:] @ [np.cos(turn_rad), np.sin(turn_rad)]).T
        upward = sides[np.abs(sides[:, 1]).argmax()]
        rotation = frame_around(upward * (-1 if upward[1] > 0 else 1), axes[:, 0])
    trimmed = len(points_m) * _TRIM_PERCENT // 100
    corners_m = np.sort(points_m @ rotation, axis=0)[[trimmed, -1 - trimmed]]
    corners_m += np.array([[-0.5], [0.5]]) * _THINNEST_M
    if support and not is_pane and corners_m[0, 2] + support.offset_m < _REACHES_SUPPORT_M:
        corners_m[0, 2] = min(-support.offset_m, corners_m[1, 2] - _THINNEST_M)
    return rotation, corners_m


@compiled
def _passing(point: Vector, direction: Vector, halves: Vector) -> float:
    """By how much a ray misses a box about the origin: the widest gap that shows along one of the box's axes."""
    widest = -np.inf
    for a in range(3):
        b = (a + 1) % 3
        gap = abs(point[a] * direction[b] - point[b] * direction[a])
        gap -= halves[a] * abs(direction[b]) + halves[b] * abs(direction[a])
        widest = max(widest, gap / math.sqrt(direction[a] ** 2 + direction[b] ** 2 + 1e-12))
    return widest


@compiled
def _errors_m(boxes: np.ndarray, points_m: np.ndarray, directions: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """[B, N]: by how much rays through the points miss the boxes [B, 7], each two corners and a turn about z."""
    errors_m = np.zeros((len(boxes), len(kinds)))
    for n in range(len(boxes)):
        box = boxes[n]
        cosine, sine = math.cos(box[6]), math.sin(box[6])
        halves = (box[3] - box[0]) / 2, (box[4] - box[1]) / 2, (box[5] - box[2]) / 2
        for i in range(len(kinds)):
            x = cosine * points_m[i, 0] + sine * points_m[i, 1] - box[0] - halves[0]
            y = cosine * points_m[i, 1] - sine * points_m[i, 0] - box[1] - halves[1]
            z = points_m[i, 2] - box[2] - halves[2]
            if kinds[i] == SURFACE:
                outside_m = max(abs(x) - halves[0], abs(y) - halves[1], abs(z) - halves[2])
                errors_m[n, i] = max(outside_m, _INSIDE * outside_m)
            else:
                a, b, c = directions[i, 0], directions[i, 1], directions[i, 2]
                missing_m = _passing((x, y, z), (cosine * a + sine * b, cosine * b - sine * a, c), halves)
                errors_m[n, i] = max(missing_m, 0.0) if kinds[i] == HIDDEN else missing_m
    return errors_m


def _parameters(shape: Cuboid) -> np.ndarray:
    return np.r_[shape.size_m * [-0.5, -0.5, 0], shape.size_m * [0.5, 0.5, 1], 0]


def _normal_equations(box: np.ndarray, rays: Evidence, scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The errors [N] in metres, the Hessian [7, 7] and the gradient [7]."""
    table_m = _errors_m(box + _NUDGES, rays.points_m, rays.directions, rays.kinds)
    jacobian = (table_m[1:] - table_m[0]) / _NUDGE
    weighted = jacobian * robust_weights(table_m[0], rays, scale)
    return table_m[0], weighted @ jacobian.T + np.diag(_STEP_SIGMAS**-2), weighted @ table_m[0]


def cuboid_errors_m(shape: Cuboid, evidence: Evidence) -> np.ndarray:
    rays = evidence.moved(np.linalg.inv(shape.pose))
    return _errors_m(_parameters(shape)[None], rays.points_m, rays.directions, rays.kinds)[0]


def refined_cuboid(shape: Cuboid, evidence: Evidence, scales: Sequence[float]) -> Cuboid:
    rays = evidence.moved(np.linalg.inv(shape.pose))
    box = _parameters(shape)
    for scale in scales:
        _, hessian, gradient = _normal_equations(box, rays, scale)
        box -= np.linalg.solve(hessian, gradient)
        box[3:6] = np.maximum(box[3:6], box[:3] + _THINNEST_M)
    rotation = cv2.Rodrigues(np.array([0, 0, box[6]]))[0]
    base_m = rotation @ np.r_[(box[:2] + box[3:5]) / 2, box[2]]
    return Cuboid(shape.pose @ pose_from(rotation, base_m), box[3:6] - box[:3])


def _inside_m(box: np.ndarray, rays: Evidence) -> np.ndarray:
    """[N, 2] for `openness`; zeros but for the surface's rays that enter through the top."""
    corners_m = box[:6].reshape(2, 1, 3)
    crossings_m = np.sort((corners_m - rays.origins_m) / (rays.directions + 1e-12), axis=0)
    entry_m = crossings_m[0].max(1)
    through_top = (crossings_m[0].argmax(1) == 2) & (rays.directions[:, 2] < 0) & (rays.kinds == SURFACE)
    return np.stack([rays.ranges_m - entry_m, crossings_m[1].min(1) - entry_m], 1) * through_top[:, None]


def judged_cuboid(shape: Cuboid, evidence: Evidence) -> Fit:
    rays = evidence.moved(np.linalg.inv(shape.pose))
    box = _parameters(shape)
    errors_m, hessian, _ = _normal_equations(box, rays, FINE[-1])
    faces_m2 = np.linalg.inv(hessian).diagonal()[:6].reshape(2, 3)
    shape = replace(shape, openness=openness(_inside_m(box, rays), rays))
    stance = Stance(shape.axis, np.pi, cost=BOX_COST)
    return fit_from_errors(shape, stance, rays, errors_m / rays.sigmas_m, 0.0, np.diag(faces_m2.mean(0)))


def fit_cuboid(evidence: Evidence, points_m: np.ndarray, support: Plane | None) -> Fit:
    """For one pair's evidence, and the glass's surface points [N, 3]."""
    rotation, (low_m, high_m) = _around(points_m, float(evidence.sigmas_m[-1]), support)
    base_m = np.r_[(low_m + high_m)[:2] / 2, low_m[2]]
    first = Cuboid(pose_from(rotation, rotation @ base_m), high_m - low_m)
    return judged_cuboid(refined_cuboid(first, evidence, _SCALES), evidence)
