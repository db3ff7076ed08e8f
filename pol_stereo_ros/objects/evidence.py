"""What is measured of one glass: the rays along its outline in both cameras, and points on its near side."""

from typing import NamedTuple

import cv2
import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import moved, unit
from ..geometry.plane import Plane
from .instances import Region
from .sight import Sight, sampled

_OUTLINE_RAYS = 96
_POINTS = 96
_TANGENT_REACH_PX = 3
_ERROR_LENGTH_PX = 8.0  # a mask's errors are alike over this much of an outline, so closer rays add nothing
_INDEPENDENT_POINTS = 6.0  # the depth of a glass is mostly off as a whole
_NEARER_PX = 1.0  # of disparity, by which a neighbour must be nearer to hide a glass
_ON_SUPPORT_M = 0.008
_SIDEWAYS = 0.5  # an outline whose normal has less of x than this cannot be found along a row
_SHIFT_REACH_PX = 6
_MATCH_REACH_PX = 3


class Evidence(NamedTuple):
    """Rays [N] from the cameras. Each grazes the outline, borders on something in front, or ends on the surface."""

    origins_m: np.ndarray  # [N, 3]
    directions: np.ndarray  # [N, 3], of length 1
    kinds: np.ndarray
    ranges_m: np.ndarray  # to the surface; only about that for the rays along the outline
    sigmas_m: np.ndarray  # across the ray for the outline, and along it for the surface
    weights: np.ndarray  # the share of an independent measurement that each is worth

    def moved(self, new_from_old: np.ndarray) -> "Evidence":
        directions = self.directions @ new_from_old[:3, :3].T
        return self._replace(origins_m=moved(self.origins_m, new_from_old), directions=directions)

    def only(self, chosen: np.ndarray | slice) -> "Evidence":
        return Evidence(*(column[chosen] for column in self))

    @property
    def points_m(self) -> np.ndarray:
        return self.origins_m + self.directions * self.ranges_m[:, None]


# A shared border, with another glass or with a thing that it touches, is probably this one's outline. But the depth
# may have their order wrong, and a tube may go on into its rack.
OUTLINE, HIDDEN, SURFACE, SHARED = range(4)


def joined(parts: list[Evidence]) -> Evidence:
    return Evidence(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


@compiled
def _crossings(
    probability: np.ndarray, threshold: float, pixels: np.ndarray, outward: np.ndarray, reach_px: int
) -> np.ndarray:
    """The x [N] nearest to each pixel at which its row leaves the glass in the direction `outward`, or NaN."""
    found = np.full(len(pixels), np.nan)
    for i in range(len(pixels)):
        row, nearest_px = probability[int(pixels[i, 1])], np.inf
        start = int(pixels[i, 0])
        for x in range(max(start - reach_px, 1), min(start + reach_px + 1, len(row) - 2)):
            before, after = row[x] - threshold, row[x + 1] - threshold
            if (before > 0) != (after > 0) and (before > 0) == (outward[i] > 0):
                crossing = x + before / (before - after)
                if abs(crossing - pixels[i, 0]) < nearest_px:
                    found[i], nearest_px = crossing, abs(crossing - pixels[i, 0])
    return found


def _outline(region: Region) -> tuple[np.ndarray, np.ndarray, float]:
    """Pixels [N, 2] along a region's outer borders, their outward normals [N, 2], and their spacing."""
    contours = cv2.findContours(region.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=region.corner_px)[0]
    step = max(round(sum(map(len, contours)) / _OUTLINE_RAYS), 1)
    pixels, tangents = [], []
    for contour in contours:
        chosen = np.arange(0, len(contour), step)
        pixels.append(contour[chosen, 0])
        ahead = contour[(chosen + _TANGENT_REACH_PX) % len(contour), 0]
        tangents.append(ahead - contour[(chosen - _TANGENT_REACH_PX) % len(contour), 0])
    return np.vstack(pixels).astype(float), unit(np.vstack(tangents)[:, ::-1] * [-1.0, 1.0]), step


def _kinds(
    sight: Sight, labels: np.ndarray, support: Plane | None, pixels: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """[N], of an outline's pixels. It is hidden at the image's border, and where something lies in front."""
    guessed_px = sight.guessed_disparity_px
    inner_px = sampled(guessed_px, pixels - 4 * normals)
    beyond = pixels + 6 * normals
    # The lesser of two, because a near thing's disparity bleeds over its outline.
    outer_px = np.minimum(sampled(guessed_px, pixels + 3 * normals), sampled(guessed_px, beyond))
    in_front = outer_px > inner_px + _NEARER_PX
    resting = np.zeros(len(pixels), bool)
    if support:
        raised = support.height_m(sight.points_m(beyond, outer_px)) > _ON_SUPPORT_M
        in_front &= raised
        resting = raised & (sampled(guessed_px, beyond) > inner_px - _NEARER_PX)
    touching = pixels + 2 * normals
    on_glass = sampled(sight.mask, touching) & (sampled(labels, touching) != sampled(labels, pixels))
    hidden = in_front | (on_glass & (outer_px > inner_px - _NEARER_PX)) | ~sight.inside(touching)
    return np.where(hidden, HIDDEN, np.where(on_glass | resting, SHARED, OUTLINE))


def _right_columns(sight: Sight, pixels: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Where the right mask's outline crosses the rows of the left outline's pixels [N, 2]; NaN where it does not."""
    inner = pixels - 2 * normals
    expected = pixels.copy()
    expected[:, 0] -= sampled(sight.guessed_disparity_px, inner) - sight.rig.cx_offset_px
    found = _crossings(sight.right_transparency, sight.threshold, expected, normals[:, 0].copy(), _SHIFT_REACH_PX)
    if np.isfinite(found).sum() < 4:
        return found * np.nan
    shift_px = found - expected[:, 0]
    return np.where(np.abs(shift_px - np.median(shift_px[np.isfinite(found)])) < _MATCH_REACH_PX, found, np.nan)


def surface_points_m(sight: Sight, region: Region, most: int) -> np.ndarray:
    """Up to about `most` of a region's points [N, 3] that have a depth, evenly spread."""
    step = max(int(np.sqrt(len(region.known_pixels) / most)), 1)
    pixels = region.known_pixels[(region.known_pixels % step == 0).all(1)]
    pixels = pixels if len(pixels) >= 8 else region.known_pixels[:: step * step]
    return sight.points_m(pixels, sampled(sight.disparity_px, pixels))


def gather(sight: Sight, labels: np.ndarray, region: Region, points_m: np.ndarray, support: Plane | None) -> Evidence:
    """The evidence of one region of `labels` [H, W], given its surface points [N, 3]."""
    points_m = points_m[:: -(-len(points_m) // _POINTS)]
    depth_m = float(np.median(points_m[:, 2]))
    pixels, normals, spacing_px = _outline(region)
    left_kinds = _kinds(sight, labels, support, pixels, normals)
    sideways = (left_kinds == OUTLINE) & (np.abs(normals[:, 0]) > _SIDEWAYS)
    columns = _crossings(sight.transparency, sight.threshold, pixels, normals[:, 0].copy(), 1)
    sideways &= np.isfinite(columns)
    left = np.where(sideways[:, None], np.stack([columns, pixels[:, 1]], 1), pixels + 0.5 * normals)
    right = left[sideways]
    right[:, 0] = _right_columns(sight, right, normals[sideways]) - sight.rig.cx_offset_px
    right = right[np.isfinite(right[:, 0])]

    rays = np.vstack([sight.rays(np.vstack([left, right])) * depth_m, points_m])
    counts = len(left), len(right), len(points_m)
    origins_m = np.zeros_like(rays)
    origins_m[:, 0] = np.repeat([0, sight.rig.baseline_m, 0], counts)
    kinds = np.repeat([OUTLINE, OUTLINE, SURFACE], counts)
    kinds[: len(left)] = left_kinds
    pixel_m, ray_weight = depth_m / sight.rig.focal_px, min(spacing_px / _ERROR_LENGTH_PX, 1)
    return Evidence(
        origins_m,
        unit(rays),
        kinds,
        np.linalg.norm(rays, axis=1),
        np.repeat([pixel_m, pixel_m, sight.depth_step_m(depth_m)], counts),
        np.repeat([ray_weight, ray_weight, _INDEPENDENT_POINTS / len(points_m)], counts),
    )
