"""What one pair says of the space along each of its rays, for the occupancy grid. Images are thinned to [h, w]."""

import cv2
import numpy as np

from ..geometry.cloud import moved
from ..geometry.plane import Plane
from .finding import GlassObjects
from .occupancy import Occupancy
from .shapes import Shape
from .sight import Sight, square

_STRIDE_PX = 2
_THINNED = np.s_[::_STRIDE_PX, ::_STRIDE_PX]
_INFLATION_M = 0.006  # of all that a view shows, for a cell's size and a pose's error
_NEAREST_RANGE_M = 0.25  # at which that is worked out in pixels
_HALO_PX = 3  # a glass's depth bleeds this far over its outline
_OPAQUE_ERROR_PX = 0.3  # of disparity
_GUESS_ERROR_PX = 1.0  # likewise, of glass and of guesses
_ON_SUPPORT_M = 0.006
_ON_SHAPE_M = 0.004
_SEAM = np.ones((3, 3), np.uint8)  # in strides


def projection(sight: Sight, world_from_cam: np.ndarray) -> np.ndarray:
    """[3, 4]: a point to x z, y z and z, where the whole parts of x and y name its thinned pixel."""
    to_thinned = np.array([[1, 0, _STRIDE_PX / 2], [0, 1, _STRIDE_PX / 2], [0, 0, _STRIDE_PX]]) / _STRIDE_PX
    return to_thinned @ sight.rig.left.intrinsics @ np.linalg.inv(world_from_cam)[:3]


def _with_halo(image: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """[H, W] of the glass, grown and thinned. Beyond the halo lies a seam of pixels without a depth."""
    halo, seam = (cv2.dilate(image, square(x))[_THINNED] for x in (_HALO_PX, 2 * _HALO_PX))
    return np.where(measured | (halo > 0), halo, seam)


def _stereo_shadow_px(known_px: np.ndarray) -> np.ndarray:
    """The disparity below which something to its right hides a pixel from the right camera.

    A nearer surface would have been seen by both cameras, and so this bounds a pixel that has no depth for that reason.
    """
    columns_px = _STRIDE_PX * np.arange(known_px.shape[1], dtype=np.float32)
    return np.maximum.accumulate((known_px - columns_px)[:, ::-1], axis=1)[:, ::-1] + columns_px


def _without_seams(bound_px: np.ndarray, guessed_px: np.ndarray) -> np.ndarray:
    """The network's bound spikes on the thin seams between surfaces, where the nearer one's guess serves."""
    seam_px = cv2.dilate(guessed_px, _SEAM) + np.float32(_GUESS_ERROR_PX)
    return np.minimum(bound_px, np.maximum(seam_px, cv2.morphologyEx(bound_px, cv2.MORPH_OPEN, _SEAM)))


def _enclosed_px(known_px: np.ndarray) -> np.ndarray:
    """A blank face is no nearer than its nearest edge. Infinite where it leaves the image, or is known (not 0)."""
    holes = cv2.morphologyEx((known_px == 0).view(np.uint8), cv2.MORPH_OPEN, _SEAM)
    count, found = cv2.connectedComponents(holes)
    labels = found.astype(np.intp)
    edges_px = cv2.dilate(known_px, _SEAM, iterations=2)
    on_edge = (labels > 0) & (edges_px > 0)
    nearest_px = np.zeros(count, np.float32)
    np.maximum.at(nearest_px, labels[on_edge], edges_px[on_edge])
    nearest_px[np.r_[0, labels[0], labels[-1], labels[:, 0], labels[:, -1]]] = np.inf
    return np.where(nearest_px > 0, nearest_px + np.float32(_GUESS_ERROR_PX), np.float32("inf"))[labels]


def on_shapes(points_m: np.ndarray, shapes: list[Shape], margin_m: float) -> np.ndarray:
    """[N] bool, for points [N, 3]: they lie in a shape, or this near to one."""
    found = np.zeros(len(points_m), bool)
    x, y, z = np.ascontiguousarray(points_m.T, np.float32)
    for shape in shapes:
        a, b, c = shape.centre_m.tolist()
        reach_m = float(np.linalg.norm(shape.size_m)) / 2 + margin_m
        near = np.flatnonzero((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 < reach_m**2)
        found[near] |= shape.holds(points_m[near], margin_m)
    return found


def _just_above_px(sight: Sight, plane: Plane) -> np.ndarray:
    """The disparity of a support of the camera's frame, and of what is too flat to be told from it."""
    slopes = -plane.normal @ np.linalg.inv(sight.rig.left.intrinsics) * sight.rig.disparity_px(1.0)
    a, b, c = (slopes / max(plane.offset_m - _ON_SUPPORT_M, _ON_SUPPORT_M)).tolist()
    rows, columns = (np.arange(0, side, _STRIDE_PX, dtype=np.float32) for side in sight.mask.shape)
    return a * columns + (b * rows + c)[:, None]


def ray_depths_m(
    objects: GlassObjects, world_from_cam: np.ndarray, shapes: list[Shape], support: Plane | None, grid: Occupancy
) -> tuple[np.ndarray, np.ndarray]:
    """[h, w, 4]: up to where each ray is free; up to where it is presumed so, unless known to be occupied; where its
    opaque surface is; and from where memory fails on it. Also points [N, 3] of the opaque things that have arrived.

    The trusted glasses' `shapes`, the `support` and the `grid` so far are of the fixed frame.
    """
    sight = objects.sight
    guessed_px = np.ascontiguousarray(sight.guessed_disparity_px[_THINNED], np.float32)
    measured = np.isfinite(sight.disparity_px[_THINNED])
    bench = sight.bench[_THINNED]
    glass_px = _with_halo((sight.guessed_disparity_px * sight.mask).astype(np.float32), measured)
    on_object = _with_halo(objects.reduced_labels, measured) > 0
    planes = filter(None, (objects.support, support and support.moved(np.linalg.inv(world_from_cam))))
    supports_px = [_just_above_px(sight, plane) for plane in planes]
    raised = np.logical_and.reduce([~on_object & (measured | ~bench), *(guessed_px > x for x in supports_px)])
    points_m = moved(sight.points_m(_STRIDE_PX * np.argwhere(raised)[:, ::-1], guessed_px[raised]), world_from_cam)
    unmasked = np.zeros(raised.shape, np.uint8)
    unmasked[raised] = on_shapes(points_m, shapes, _ON_SHAPE_M)  # a mask may miss a glass whose depth is right
    with_halo = cv2.dilate(cv2.morphologyEx(unmasked, cv2.MORPH_OPEN, _SEAM), square(_HALO_PX / _STRIDE_PX))
    on_object |= (unmasked | with_halo).view(bool)
    solid = raised & ~on_object & measured & (glass_px == 0)
    # A thing that stands where space was free is new, and how far back it reaches is unknown.
    arrived = np.zeros_like(raised)
    arrived[raised] = (grid.at(points_m) > 0) & ~on_object[raised]

    known_px = np.where(measured | sight.mask[_THINNED], guessed_px, np.float32(0))
    free_px = np.where(measured, guessed_px + _OPAQUE_ERROR_PX, sight.nearest_disparity_px[_THINNED].astype(np.float32))
    shadow_px = _stereo_shadow_px(known_px)
    free_px = np.where(~measured & (guessed_px < shadow_px), np.minimum(free_px, shadow_px), free_px)
    # A blank surface has no depth, but its edges may have, and the bench's plane may be known from other views.
    presumed_px = np.where(np.isinf(free_px), free_px, np.minimum(free_px, _enclosed_px(known_px)))
    if support:
        presumed_px = np.where(bench & ~raised, np.minimum(presumed_px, supports_px[-1].clip(min=0)), presumed_px)
    before_glass_px = np.maximum(glass_px, guessed_px) + np.float32(_GUESS_ERROR_PX)
    loose = sight.mask[_THINNED] & ~on_object & ~measured  # glass with no shape and no depth may be anywhere
    before_glass_px = np.where(loose, np.maximum(before_glass_px, free_px), before_glass_px)
    bounds_px = [np.where(glass_px > 0, before_glass_px, _without_seams(x, guessed_px)) for x in (free_px, presumed_px)]

    range_m = max(float(np.linalg.norm(grid.box_m.mean(1) - world_from_cam[:3, 3])), _NEAREST_RANGE_M)
    inflation = square(sight.rig.focal_px * _INFLATION_M / range_m / _STRIDE_PX)

    def inflated(chosen: np.ndarray, disparity_px: np.ndarray) -> np.ndarray:
        return cv2.dilate(np.where(chosen, disparity_px, np.float32(0)), inflation)

    # An object is not inflated, because its shape has a margin of its own.
    layers_px = [np.maximum(x, inflated(~on_object, x)) for x in bounds_px]
    layers_px += [inflated(solid, bounds_px[0]), inflated(arrived, guessed_px + np.float32(_GUESS_ERROR_PX))]
    new_things = cv2.morphologyEx((arrived & solid).view(np.uint8), cv2.MORPH_OPEN, _SEAM[:2, :2]).view(bool)
    return sight.rig.depth_m(cv2.merge(layers_px).clip(1e-3, 1e9)).astype(np.float32), points_m[new_things[raised]]
