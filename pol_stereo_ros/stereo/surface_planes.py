"""The planes of a view's benches, walls, frames and other flat things, and where each can be trusted.

A blank bench is held by its edges, by the feet and shadows of things, by its faintest marks, and by the normal that
its polarization gives.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.plane import Plane, SurfacePlane
from ..geometry.rig import StereoRig
from ..geometry.surfaces import Surface
from .coarse_grid import Lens, as_grid, averaged, cell_rays, sampled, spread
from .photometry import TEXTURED, Textures
from .plane_fits import Cells, Planes, closeness, edge_on, fit_planes, polarization_tangents, tilted

FITTED = (Surface.BENCH, Surface.WALL, Surface.FRAME, Surface.OTHER)
_CLEAR_DOLP = 0.012
_LEAST_CONFIDENCE = 0.45
_BEST_ERROR_PX, _ERROR_PER_UNCERTAINTY_PX = 0.25, 5.0
_SAME_PLANE_PX = 4.0
_STEP_COST, _CROSSING_COST = 0.06, 0.2  # of a cell on the surface, and the extra for one off it
_LEAST_SUPPORT = 0.02  # cells
_LEAST_CELLS = 30.0
_RIVAL_TRUST = 0.3
_BEHIND_VOTES = (0.3, 0.1, 1.0, 1.0)  # of a match behind each of the fitted surfaces
_LEVEL_BAR_CELLS = 4  # each way along a row
_LEAN_RAD, _LEANING_SIGMAS = 0.015, 4.0
_HALF_SURE_PX = 1.1  # the uncertainty at which a plane's trust is one half


class Matches(NamedTuple):
    """Each [H, W]."""

    disparity_px: Tensor
    confidence: Tensor
    transparency: Tensor


class SurfacePlanes(NamedTuple):
    """For each of the S in `FITTED`."""

    coefficients: Tensor  # [S, 2, 3]: two planes, as in `Planes`; zeros for one that too few matches lie on
    disparity_px: Tensor  # [S, N]: at every cell, whatever it shows, on the plane that holds best there
    trust: Tensor  # [S, N] in [0, 1]


def _cells(disparity_px: Tensor, confidence: Tensor, stokes: Tensor, rays: Tensor) -> Cells:
    s0, s1, s2 = averaged(stokes)
    clearness = ((s1 * s1 + s2 * s2) / (s0 * s0 * _CLEAR_DOLP**2 + 1e-12)).clamp(max=1e3) ** 2
    error_px = _BEST_ERROR_PX + _ERROR_PER_UNCERTAINTY_PX * (1 - confidence)
    return Cells(rays, disparity_px, 1 / error_px**2, polarization_tangents(rays, s1, s2), clearness / (clearness + 1))


def _with_swept_bench(planes: Planes, bench: Tensor, textures: Textures, lens: Lens) -> Planes:
    """Things that stand in a row fix a blank bench only along that row. Its faintest marks together give its tilt."""
    candidates_px, log_prior = tilted(planes.coefficients_px[0], planes.covariance_px2[0])
    posterior = torch.softmax((log_prior + textures.log_likelihood(candidates_px, bench, lens))[None], 1)
    return planes._replace(coefficients_px=torch.cat([posterior @ candidates_px, planes.coefficients_px[1:]]))


def _planes(cells: Cells, matched: Tensor, polarized: Tensor, textures: Textures | None, lens: Lens) -> Planes:
    """[S, 2, ...]: a bench and the floor, or two walls. The second takes the matches that the first leaves."""
    first = fit_planes(cells, matched, polarized)
    errors_px = first.coefficients_px @ cells.rays.T - cells.disparity_px
    left_over = matched * (1 - closeness(errors_px, 2 * _SAME_PLANE_PX))
    if textures is not None:
        elsewhere = left_over[0] * (textures.of_matches > TEXTURED)
        first = _with_swept_bench(first, polarized[0] * (1 - elsewhere), textures, lens)
    second = fit_planes(cells, left_over, polarized)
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
        torch.cat([coefficients_px[:1], walls_px[None], coefficients_px[2:]]),
        torch.cat([covariance_px2[:1], walls_px2[None], covariance_px2[2:]]),
    )


def _upright(frame: Tensor) -> Tensor:
    """[N]: the frame without its level bars, which match at any depth."""
    reach = _LEVEL_BAR_CELLS
    padded = functional.pad(as_grid(frame), (reach, reach))
    return frame * (1 - torch.minimum(padded[:, : -2 * reach], padded[:, 2 * reach :]).flatten())


def surface_planes(
    matches: Matches, surfaces: Tensor, stokes: Tensor, textures: Textures | None, lens: Lens
) -> SurfacePlanes:
    """`surfaces` [4, H, W] holds the probability of each `Surface` after OTHER; `stokes` is the left view's."""
    rays = cell_rays(matches.disparity_px, lens)
    disparity_px, confidence, glass = (sampled(image[None])[0] for image in matches)
    bench, wall, pane, frame = sampled(surfaces)
    other = (1 - bench - wall - pane - frame).clamp(min=0)
    # That a cell's match is of each surface; and that the cell lies in its plane, which carries trust across it.
    kinds = torch.stack([bench * (1 - glass), wall * (1 - glass), _upright(frame), other * (1 - glass)])
    extents = torch.stack([kinds[0], kinds[1], torch.maximum(frame, pane), kinds[3]])
    cells = _cells(disparity_px, confidence, stokes, rays)
    sure = (2 * kinds - 1).clamp(min=0)
    matched = sure * (10 * (confidence - _LEAST_CONFIDENCE)).clamp(0, 1)
    planes = _with_upright_walls(_planes(cells, matched, sure, textures, lens))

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
    # Three matches always have a plane.
    coefficients = planes.coefficients_px * (inliers >= _LEAST_CELLS)
    return SurfacePlanes(coefficients, torch.where(first >= second, first_px, second_px), trust)


def in_space(coefficients: np.ndarray, rig: StereoRig) -> tuple[SurfacePlane, ...]:
    """`SurfacePlanes.coefficients` as planes in the left optical frame."""
    return tuple(
        SurfacePlane(surface, Plane(-plane_px / size_px, rig.focal_px * rig.baseline_m / size_px))
        for surface, both_px in zip(FITTED, coefficients.astype(float), strict=True)
        for plane_px in both_px
        if (size_px := float(np.linalg.norm(plane_px))) > 0
    )
