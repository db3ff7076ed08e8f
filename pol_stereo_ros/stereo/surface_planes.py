"""The planes of a view's benches, walls and frames, and where each can be trusted.

A blank bench is held by its edges, by the feet and shadows of things, and by the normal that its polarization gives.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .cells import Lens, averaged, cell_rays, sampled, spread
from .plane_fits import Cells, Planes, closeness, edge_on, fit_planes, polarization_tangents

_CLEAR_DOLP = 0.012
_LEAST_CONFIDENCE = 0.45
_BEST_ERROR_PX, _ERROR_PER_DOUBT_PX = 0.25, 5.0
_SAME_PLANE_PX = 4.0
_STEP_COST, _CROSSING_COST = 0.06, 0.2  # of a cell on the surface, and the extra for one off it
_LEAST_SUPPORT = 0.02  # cells
_LEAST_CELLS = 30.0
_RIVAL_TRUST = 0.3
_BEHIND_VOTES = (0.3, 0.1, 1.0)  # of a match behind a bench, a wall and a frame
_LEAN_RAD, _LEANING_SIGMAS = 0.015, 4.0
_HALF_SURE_PX = 1.1  # the uncertainty at which a plane's trust is one half


class SurfacePlanes(NamedTuple):
    """Each [S, N]: at every cell, whatever it shows, the plane of each surface that holds best there."""

    disparity_px: Tensor
    trust: Tensor  # in [0, 1]


def _cells(disparity_px: Tensor, confidence: Tensor, stokes: Tensor, rays: Tensor) -> Cells:
    s0, s1, s2 = averaged(stokes)
    clearness = ((s1 * s1 + s2 * s2) / (s0 * s0 * _CLEAR_DOLP**2 + 1e-12)).clamp(max=1e3) ** 2
    error_px = _BEST_ERROR_PX + _ERROR_PER_DOUBT_PX * (1 - confidence)
    return Cells(rays, disparity_px, 1 / error_px**2, polarization_tangents(rays, s1, s2), clearness / (clearness + 1))


def _planes(cells: Cells, matched: Tensor, polarized: Tensor) -> Planes:
    """[S, 2, ...]: a bench and the floor, or two walls. The second takes the matches that the first leaves."""
    first = fit_planes(cells, matched, polarized)
    errors_px = first.coefficients_px @ cells.rays.T - cells.disparity_px
    second = fit_planes(cells, matched * (1 - closeness(errors_px, 2 * _SAME_PLANE_PX)), polarized)
    return Planes(*(torch.stack(both, 1) for both in zip(first, second, strict=True)))


def _with_upright_walls(planes: Planes) -> Planes:
    """Most walls are square to the bench. That holds one which is matched only along its foot, or along one edge."""
    coefficients_px, covariance_px2 = planes
    bench_px, walls_px, walls_px2 = coefficients_px[0, 0], coefficients_px[1], covariance_px2[1]
    size_px2 = (bench_px * bench_px).sum() + 1
    up = bench_px / torch.sqrt(size_px2)
    lean_px, gain_px2 = walls_px @ up, walls_px2 @ up
    of_bench_px2 = ((walls_px @ covariance_px2[0, 0]) * walls_px).sum(-1) / size_px2
    variance_px2 = gain_px2 @ up + of_bench_px2 + _LEAN_RAD**2 * (walls_px * walls_px).sum(-1) + 1e-6
    # A wall that plainly leans is left as it is.
    weight = (lean_px * lean_px < _LEANING_SIGMAS**2 * variance_px2) / variance_px2
    walls_px = walls_px - gain_px2 * (weight * lean_px)[:, None]
    walls_px2 = walls_px2 - gain_px2[:, :, None] * gain_px2[:, None] * weight[:, None, None]
    return Planes(
        torch.stack([coefficients_px[0], walls_px, coefficients_px[2]]),
        torch.stack([covariance_px2[0], walls_px2, covariance_px2[2]]),
    )


def surface_planes(
    disparity_px: Tensor, confidence: Tensor, surfaces: Tensor, extents: Tensor, stokes: Tensor, lens: Lens
) -> SurfacePlanes:
    """From matches [H, W] and the left Stokes image [3, H, W].

    `surfaces` [3, N] is the probability that a cell's match is of the bench, a wall or a frame. `extents` [3, N] is the
    probability that the cell lies in that surface's plane, which carries trust across it.
    """
    rays = cell_rays(disparity_px, lens)
    disparity_px, confidence = sampled(disparity_px[None])[0], sampled(confidence[None])[0]
    cells = _cells(disparity_px, confidence, stokes, rays)
    sure = (2 * surfaces - 1).clamp(min=0)
    matched = sure * (10 * (confidence - _LEAST_CONFIDENCE)).clamp(0, 1)
    planes = _with_upright_walls(_planes(cells, matched, sure))

    on_plane_px = planes.coefficients_px @ rays.T
    votes = (matched * torch.sqrt(cells.precision_per_px2))[:, None]
    votes_for = votes * closeness(on_plane_px - disparity_px, _SAME_PLANE_PX * 1.5)
    # A match behind a plane may be of a reflection, so it says less against the plane than one before it.
    behind = zip(disparity_px < on_plane_px, _BEHIND_VOTES, strict=True)
    votes_against = (votes - votes_for) * torch.stack([torch.where(is_behind, vote, 1.0) for is_behind, vote in behind])
    costs = _STEP_COST + _CROSSING_COST * (1 - extents)
    support, doubt = spread(torch.cat([votes_for, votes_against], 1), costs).chunk(2, 1)
    share = support / (support + doubt + _LEAST_SUPPORT)
    variance_px2 = ((rays @ planes.covariance_px2) * rays).sum(-1)
    trust = share / (1 + (variance_px2 / _HALF_SURE_PX**2) ** 2)
    inliers = (matched[:, None] * closeness(on_plane_px - disparity_px, _SAME_PLANE_PX)).sum(-1, keepdim=True)
    trust = trust * (inliers / _LEAST_CELLS).clamp(max=1) * ~edge_on(planes.coefficients_px[:, :, None], on_plane_px)
    first_px, second_px = on_plane_px.unbind(1)
    first, second = trust.unbind(1)
    # Where two planes both have support and disagree, neither is trusted.
    rivalry = (torch.minimum(first, second) > _RIVAL_TRUST) & ((first_px - second_px).abs() > 2 * _SAME_PLANE_PX)
    trust = torch.maximum(first, second) * ~rivalry
    return SurfacePlanes(torch.where(first >= second, first_px, second_px), trust)
