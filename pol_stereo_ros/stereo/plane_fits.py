"""Robust planes through a grid of matches.

A plane is three numbers p, with disparity = p . (x / z, y / z, 1), so p also points along its normal.
Every shape is fixed and nothing is random, so the work can be recorded or exported with the rest of a frame's.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .coarse_grid import COLUMNS, ROWS, as_grid

_N_GUESSES = 64
_SPREADERS = (0.8191725, 0.6710436, 0.5497005)  # their multiples fill the unit cube evenly
_REFINEMENTS = 3
_GUESS_TOLERANCE_PX, _TOLERANCE_PX = 1.5, 2.5
_CELLS_PER_MATCH = 8.0  # neighbouring cells share their errors
_MOST_MATCHES = 12.0  # and so do cells far apart, when the network has filled them in from the same few edges
_NORMAL_ERROR_RAD = 0.004  # of the mean polarization of a whole surface, across the line of sight
_ALIGNED_RAD = 0.15
_LEAST_POLARIZED_CELLS = 60.0
_RIDGE = 1e-3
_SQUARINGS = 3  # of a covariance, which leave its largest eigenvector
_TILT_STEPS = 14  # each way
_TILT_STEP = 0.05  # of the length of the coefficients
_FIT_LOG_ODDS = 3.0  # that the fitted plane is right as it is
_TAIL = 2.0  # Student's t with three degrees of freedom
_LEAST_FACING = 0.05  # the cosine between a ray and a normal


class Cells(NamedTuple):
    """What the left view shows at each cell."""

    rays: Tensor  # [N, 3]: x / z, y / z, 1
    disparity_px: Tensor  # [N]
    precision_per_px2: Tensor  # [N]: one over the disparity's variance
    # [2, N, 3]: a direction that lies in the surface if its polarization is by reflection, and one if it is by scatter
    tangents: Tensor
    polarized: Tensor  # [N] in [0, 1]: how far those can be believed


class Planes(NamedTuple):
    coefficients_px: Tensor  # [P, 3]
    covariance_px2: Tensor  # [P, 3, 3]


def _cross(a: Tensor, b: Tensor) -> Tensor:
    ax, ay, az = a.unbind(-1)
    bx, by, bz = b.unbind(-1)
    return torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


def _inverse(matrices: Tensor) -> Tensor:
    """Of [..., 3, 3]; finite even for a singular one."""
    a, b, c = matrices.unbind(-2)
    cofactors = torch.stack([_cross(b, c), _cross(c, a), _cross(a, b)], -1)
    determinant = (a * cofactors[..., 0]).sum(-1)[..., None, None]
    return cofactors * determinant / (determinant * determinant + 1e-30)


def _unit(vectors: Tensor) -> Tensor:
    return vectors / torch.sqrt((vectors * vectors).sum(-1, keepdim=True) + 1e-12)


def polarization_tangents(rays: Tensor, s1: Tensor, s2: Tensor) -> Tensor:
    """`Cells.tangents` from rays [N, 3] and Stokes values [N]."""
    cos_doubled = s1 / torch.sqrt(s1 * s1 + s2 * s2 + 1e-12)
    right = torch.sqrt(((1 + cos_doubled) / 2).clamp(min=0))
    down = torch.sqrt(((1 - cos_doubled) / 2).clamp(min=0)) * torch.where(s2 > 0, -1.0, 1.0)
    field = _unit(torch.stack([right, down, -right * rays[:, 0] - down * rays[:, 1]], -1))
    return torch.stack([field, _cross(_unit(rays), field)])


def closeness(error: Tensor, scale: float) -> Tensor:
    """1 for no error, 0.25 at `scale`, and next to 0 at three times that."""
    share = scale**2 / (scale**2 + error * error)
    return share * share


def edge_on(planes_px: Tensor, disparity_px: Tensor) -> Tensor:
    """[...] bool: where planes [..., 3] have these disparities, they are seen too nearly along their length."""
    return torch.sqrt((planes_px * planes_px).sum(-1)) * _LEAST_FACING > disparity_px


def _at_or_before(count: int, device: torch.device) -> Tensor:
    """A product with this is a cumulative sum, which TensorRT would turn into a loop."""
    return torch.ones(count, count, device=device).triu()


def _drawn(weights: Tensor, draws: Tensor) -> Tensor:
    """Cells [P, K] for draws [K] in [0, 1), each as likely as its weight [P, N]: first the row, then the column."""
    in_row = as_grid(weights) @ _at_or_before(COLUMNS, weights.device)
    to_row = in_row[..., -1] @ _at_or_before(ROWS, weights.device)
    targets = draws[:, None] * to_row[:, None, -1:]
    rows = (to_row[:, None] < targets).to(weights.dtype).sum(-1, keepdim=True).long()
    running = (in_row + (to_row - in_row[..., -1])[..., None]).gather(1, rows.expand(-1, -1, COLUMNS))
    columns = (running < targets).to(weights.dtype).sum(-1).clamp(max=COLUMNS - 1).long()
    return rows[..., 0] * COLUMNS + columns


def _best_guess(cells: Cells, weights: Tensor) -> Tensor:
    """[P, 3]: of some planes through three cells, the one that the most of the weights [P, N] agree with."""
    steps = torch.arange(1, _N_GUESSES + 1, device=weights.device, dtype=weights.dtype)
    draws = torch.stack([steps * spreader - torch.floor(steps * spreader) for spreader in _SPREADERS], -1)
    chosen = _drawn(weights, draws.flatten()).reshape(-1, _N_GUESSES, 3)
    guesses_px = (_inverse(cells.rays[chosen]) @ cells.disparity_px[chosen][..., None])[..., 0]
    agreement = closeness(guesses_px @ cells.rays.T - cells.disparity_px, _GUESS_TOLERANCE_PX)
    scores = (agreement @ weights[..., None])[..., 0] * ~edge_on(guesses_px, cells.disparity_px[chosen[..., 0]])
    best = scores.argmax(1)[:, None, None]
    return guesses_px.gather(1, best.expand(-1, 1, 3))[:, 0]


def _by_polarization(cells: Cells, planes_px: Tensor, polarized: Tensor) -> tuple[Tensor, Tensor]:
    """Normal equations [P, 3, 3] and [P, 3, 1] for a step of each plane, from cells with the weights [P, N]."""
    normals = _unit(planes_px)
    errors_rad = cells.tangents @ normals.T
    aligned = polarized.T * closeness(errors_rad, _ALIGNED_RAD)
    total = polarized.sum(-1) + _LEAST_POLARIZED_CELLS
    # Any angles agree with a plane here and there: only a surface that agrees all over says much.
    agreeing = aligned.sum((0, 1)) / total
    size_px = torch.sqrt((planes_px * planes_px).sum(-1) + 1)
    weights = aligned * agreeing**3 / (total * _NORMAL_ERROR_RAD**2)
    # The slopes come from the plane's own tangents: the measured ones are noisy, which would flatten it.
    expected = _unit(_cross(cells.rays, normals[:, None]))
    signs = (cells.tangents[:, None] * expected).sum(-1).transpose(1, 2)
    slopes = expected / size_px[:, None, None]
    information = (slopes * weights.sum(0).T[..., None]).transpose(1, 2) @ slopes
    return information, -slopes.transpose(1, 2) @ (weights * signs * errors_rad).sum(0).T[..., None]


def tilted(plane_px: Tensor, covariance_px2: Tensor) -> tuple[Tensor, Tensor]:
    """A plane [3] turned about the axis that its fit leaves most open: planes [K, 3], and their log prior [K].

    The prior has heavy tails, because the matches that the fit believed may all be one guess.
    """
    spread = covariance_px2 / (covariance_px2 * covariance_px2).sum().sqrt()
    for _ in range(_SQUARINGS):
        spread = spread @ spread
    direction = _unit(spread[:, 0] + spread[:, 1] * torch.where(spread[0, 1] < 0, -1.0, 1.0))
    tilts = _TILT_STEP * torch.arange(-_TILT_STEPS, _TILT_STEPS + 1, device=plane_px.device)
    steps_px = tilts * (plane_px * plane_px).sum().sqrt()
    variance_px2 = ((covariance_px2 @ direction) * direction).sum().clamp(min=_RIDGE)
    log_prior = _FIT_LOG_ODDS * (steps_px == 0) - _TAIL * torch.log(1 + steps_px**2 / (2 * _TAIL * variance_px2))
    return plane_px + steps_px[:, None] * direction, log_prior


def fit_planes(cells: Cells, matched: Tensor, polarized: Tensor) -> Planes:
    """The best plane for each of P surfaces. The weights [P, N] say which cells' matches and polarization are its."""
    planes_px = _best_guess(cells, matched * torch.sqrt(cells.precision_per_px2))
    ridge = _RIDGE * torch.diag(torch.ones(3, device=matched.device))
    for _ in range(_REFINEMENTS):
        errors_px = cells.disparity_px - planes_px @ cells.rays.T
        inliers = matched * closeness(errors_px, _TOLERANCE_PX)
        cells_per_match = _CELLS_PER_MATCH + inliers.sum(-1, keepdim=True) / _MOST_MATCHES
        weighted_rays = cells.rays.T * (inliers * cells.precision_per_px2 / cells_per_match)[:, None]
        by_normal, normal_pull = _by_polarization(cells, planes_px, polarized * cells.polarized)
        covariance_px2 = _inverse(weighted_rays @ cells.rays + by_normal + ridge)
        pull = weighted_rays @ errors_px[..., None] + normal_pull
        planes_px = planes_px + (covariance_px2 @ pull)[..., 0]
    return Planes(planes_px, covariance_px2)
