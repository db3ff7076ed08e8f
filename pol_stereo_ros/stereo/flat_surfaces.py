"""Depth for benches, walls and panes from their planes, where there is nothing on them to match."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..network.layers import local_mean
from .coarse_grid import COLUMNS, ROWS, as_grid, averaged, enlarged, sampled, spread
from .photometry import TEXTURED, Textures
from .surface_planes import Matches, SurfacePlanes

_BEST_CONFIDENCE = 0.95
_OFF_PLANE_PX = 3.0
_BELIEVED_CONFIDENCE = 0.45  # from which no plane replaces a match that is measured, or may be an obstacle
_CONTRADICTING_TRUST = 0.15  # from which a match off a plane may be a reflection or a guess
_BETTER_AGREEMENT = 0.1
_SAG_PX = 10.0  # a measured match further behind a plane is more often a reflection than a hollow
_SURROUNDING_CELLS = 7
_STANDS_OUT = 1.5  # times brighter or darker than its surroundings
_OPEN_COST, _FRAME_COST = 0.02, 4.0  # of carrying a pane over a cell
_PANE_SHARE = 0.22  # of a framed opening, from which all of it is taken for glazed
_LOOSE_PANE_SHARE = 0.5  # likewise, of a piece of glass without a frame
_PANE_SETBACK = 0.005  # of its distance: a pane lies a few millimetres behind the face of its frame
_GLASS_MARGIN_PX = 2  # the mask can be this much too small
_FRAME_CELLS = 0.5  # that must lie on each side of a framed opening


def _stands_out(intensity: Tensor, surfaces: Tensor) -> Tensor:
    """[S, H, W] bool: the pixel is much brighter or darker than each of the surfaces [S, N] around it.

    A bar before a bench is, and the prior, which is coarse, would take it for a mark.
    """
    weights = surfaces**4 + 1e-4
    sums = local_mean(as_grid(torch.stack([weights * averaged(intensity[None]), weights])), _SURROUNDING_CELLS)
    around = enlarged((sums[0] / sums[1]).flatten(1), intensity)
    return (intensity > around * _STANDS_OUT) | (intensity * _STANDS_OUT < around)


def _surely_opaque(transparency: Tensor) -> Tensor:
    """[H, W]: the probability that neither the pixel nor those around it are glass, and 0 where that is unlikely."""
    around = functional.max_pool2d(transparency[None, None], 2 * _GLASS_MARGIN_PX + 1, 1, _GLASS_MARGIN_PX)[0, 0]
    return torch.where(around < 0.5, 1 - around, 0)


class _Pixels(NamedTuple):
    """What the images say of each pixel and one plane: [H, W] bool."""

    stands_out: Tensor
    textured: Tensor  # the views agree at its match
    measured: Tensor  # and clearly better than at the plane


def _with_plane(matches: Matches, on_plane_px: Tensor, trust: Tensor, pixels: _Pixels) -> tuple[Matches, Tensor]:
    """The matches with a plane where it is the better, and where that is. `trust` [H, W] is that a pixel shows it."""
    disparity_px, confidence, transparency = matches
    nearer_px = disparity_px - on_plane_px
    believed = (confidence > _BELIEVED_CONFIDENCE) & (pixels.measured | (nearer_px > _OFF_PLANE_PX))
    uneven = pixels.measured & (nearer_px.abs() < _SAG_PX)
    reflected = (nearer_px < -_OFF_PLANE_PX) & ~uneven
    guessed = (nearer_px > _OFF_PLANE_PX) & ~pixels.textured & ~pixels.stands_out
    confidence = torch.where((reflected | guessed) & (trust > _CONTRADICTING_TRUST), 0, confidence)
    plane_confidence = _BEST_CONFIDENCE * trust
    filled = (plane_confidence > confidence) & ~(believed | uneven | pixels.stands_out)
    # A surface that is nearly flat also rules out the other matches that a faint texture would allow.
    confidence = torch.where(filled | uneven, torch.maximum(confidence, plane_confidence), confidence)
    return Matches(torch.where(filled, on_plane_px, disparity_px), confidence, transparency), filled


def _between(frame: Tensor, count: int) -> Tensor:
    """[A, B] bool: cells with a frame on both sides along the last axis, which has `count` cells."""
    before = frame @ torch.ones(count, count, device=frame.device).triu()
    return torch.minimum(before - frame, before[:, -1:] - before) > _FRAME_CELLS


def _sums_within(values: list[Tensor], barrier: Tensor) -> Tensor:
    """[C, N]: each of the C values [N], summed over the cells that no `barrier` [N] parts from a cell."""
    return spread(torch.stack(values)[None], (_OPEN_COST + _FRAME_COST * barrier)[None])[0]


def _glazed(pane: Tensor, frame: Tensor, in_front: Tensor) -> Tensor:
    """[N]: the probability that a cell lies in a framed opening with a pane. Glass often shows on part of one only."""
    opening = (1 - frame) * (1 - in_front)
    paned, whole = _sums_within([pane * opening, opening], frame)
    framed = _between(as_grid(frame), COLUMNS) | _between(as_grid(frame).T, ROWS).T
    return framed.flatten() * (paned / (whole + 1e-6) / (2 * _PANE_SHARE)).clamp(max=1)


def _mostly_pane(pane: Tensor, glass: Tensor, like: Tensor) -> Tensor:
    """[H, W] bool: most of the glass around a pixel looks like a pane. A bottle's label may, but not the bottle."""
    glass = torch.maximum(glass, pane)
    paned, whole = enlarged(glass * _sums_within([pane, glass], 1 - glass), like)
    return paned > _LOOSE_PANE_SHARE * whole


def with_flat_surfaces(
    matches: Matches, planes: SurfacePlanes, surfaces: Tensor, intensity: Tensor, textures: Textures
) -> tuple[Matches, Tensor, Tensor]:
    """The matches with the planes filled in; and as [H, W] bool, where they are, and what looks like the bare bench.

    `surfaces` [4, H, W] holds the probability of each `Surface` after OTHER; `intensity` [H, W] is the left view's.
    """
    like = matches.disparity_px
    opaque = _surely_opaque(matches.transparency)
    bench, wall, pane, frame = sampled(surfaces)
    cell_px, cell_confidence, cell_glass = (sampled(image[None])[0] for image in matches)
    in_front = (cell_px > planes.disparity_px[2] + _OFF_PLANE_PX) * cell_confidence * planes.trust[2]
    on_plane_px = enlarged(planes.disparity_px[:3], like)
    trust = enlarged(planes.trust[:3], like)
    glazed = enlarged(_glazed(pane, frame, in_front)[None], like)[0] * (1 - surfaces[3])

    stands_out = _stands_out(intensity, torch.stack([bench, wall]) * (1 - cell_glass))
    agreement = enlarged(torch.cat([textures.of_matches[None], textures.agreement(on_plane_px[:2])]), like)
    textured = agreement[0] > TEXTURED
    measured = textured & (agreement[:1] > agreement[1:] + _BETTER_AGREEMENT)
    nowhere = torch.zeros_like(textured)
    filled = nowhere
    for i in range(2):
        pixels = _Pixels(stands_out[i], textured, measured[i])
        matches, here = _with_plane(matches, on_plane_px[i], trust[i] * surfaces[i] * opaque, pixels)
        filled = filled | here
    # A frame is too thin for the agreement's window.
    matches, here = _with_plane(matches, on_plane_px[2], trust[2] * surfaces[3], _Pixels(nowhere, ~nowhere, nowhere))
    # A pane gets its frame's plane, or no depth.
    before_pane = (matches.disparity_px > on_plane_px[2] + _OFF_PLANE_PX) & (matches.confidence > 0.5)
    loose = surfaces[2] * _mostly_pane(pane, cell_glass, like)
    pane = torch.maximum(loose, glazed) * ~(before_pane & (trust[2] > 0.5))
    matches = Matches(
        torch.where(pane > 0.5, on_plane_px[2] / (1 + _PANE_SETBACK), matches.disparity_px),
        torch.where(pane > 0.5, _BEST_CONFIDENCE * torch.sqrt(trust[2]), matches.confidence),
        torch.maximum(matches.transparency, pane),
    )
    return matches, filled | here | (pane > 0.5), (surfaces[0] * opaque > 0.5) & ~stands_out[0]
