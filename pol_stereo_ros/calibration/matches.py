"""Points that both rectified views show, found without the network and wherever they lie in the other view."""

from typing import NamedTuple

import cv2
import numpy as np
from torch.nn import functional

from ..geometry.camera import resizing
from ..geometry.pair import RectifiedPair

_MAX_WIDTH_PX = 800  # wider views are shrunk, which keeps the cost the same at any working size
_RADIUS_PX = 8  # of a patch
_MARGIN_PX = _RADIUS_PX + 3
_LEFT_CELL_PX, _RIGHT_CELL_PX = 12, 8  # each cell gives one corner; the right view offers more, so as to miss few
_MIN_SIMILARITY = 0.7
_MAX_RIVALRY = 0.6  # the best match's dissimilarity over the second best's; a repeating pattern is near 1
_MAX_MISFIT = 0.45  # what a fitted patch leaves unexplained, over its own contrast
_MAX_STEP_PX = 3.0
_MIN_SIGMA_PX, _MAX_SIGMA_PX = 0.03, 0.4
_NOISE_AREA_PX = 8.0  # smoothing makes about this many neighbours share their noise


class GreyView(NamedTuple):
    image: np.ndarray  # [H, W] float32
    usable: np.ndarray  # [H, W] uint8: 1 where the sensor sees
    intrinsics: np.ndarray  # [3, 3]


class Matches(NamedTuple):
    """Points are (x, y) on the plane z = 1 of their rectified view."""

    left: np.ndarray  # [N, 2]
    right: np.ndarray  # [N, 2]
    sigma_px: np.ndarray  # [N]: the uncertainty of the vertical error
    focal_px: float
    descriptors: np.ndarray  # [N, P]: what each left point looks like; P is 0 for matches that are not corners

    def only(self, kept: np.ndarray) -> "Matches":
        return Matches(self.left[kept], self.right[kept], self.sigma_px[kept], self.focal_px, self.descriptors[kept])


def grey_views(pair: RectifiedPair) -> tuple[GreyView, GreyView]:
    """Both views on the host. This waits for the device."""
    factor = -(-pair.rig.left.size_px[0] // _MAX_WIDTH_PX)
    left, right = (
        GreyView(
            # The root evens out the photon noise of bright and dark parts.
            functional.avg_pool2d(image.stokes[:1], factor)[0].clamp(min=0).sqrt().cpu().numpy(),
            (functional.avg_pool2d(covered[None].float(), factor)[0] == 1).byte().cpu().numpy(),
            resizing(1 / factor, 1 / factor) @ camera.intrinsics,
        )
        for image, covered, camera in zip(pair.images, pair.covered, (pair.rig.left, pair.rig.right), strict=True)
    )
    return left, right


def _corners_px(image: np.ndarray, usable: np.ndarray, cell_px: int) -> np.ndarray:
    """The strongest corner of each cell that has one: [N, 2] of whole (x, y)."""
    strength = cv2.cornerMinEigenVal(image, 5)
    window = np.ones((2 * _MARGIN_PX + 1,) * 2, np.uint8)
    inside = cv2.erode(usable, window, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    strength *= (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & inside.view(bool)
    rows, columns = image.shape[0] // cell_px, image.shape[1] // cell_px
    grid = strength[: rows * cell_px, : columns * cell_px].reshape(rows, cell_px, columns, cell_px)
    cells = grid.swapaxes(1, 2).reshape(rows, columns, cell_px**2)
    row, column = np.nonzero(cells.max(2) > 1e-10)
    y, x = np.divmod(cells[row, column].argmax(1), cell_px)
    return np.c_[column * cell_px + x, row * cell_px + y]


def _offsets_px(step: int) -> tuple[np.ndarray, np.ndarray]:
    """The x and the y [P] of a patch's samples."""
    y, x = np.mgrid[-_RADIUS_PX : _RADIUS_PX + 1 : step, -_RADIUS_PX : _RADIUS_PX + 1 : step]
    return x.ravel(), y.ravel()


def _patches(image: np.ndarray, points_px: np.ndarray, step: int = 1) -> np.ndarray:
    """[N, P] around whole points."""
    x, y = _offsets_px(step)
    width = image.shape[1]
    return image.take((points_px[:, 1:] * width + points_px[:, :1]) + (y * width + x))


def _normalized(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches [N, P] with a mean of 0 and a length of 1, and the lengths [N, 1] that they had."""
    centred = patches - patches.mean(1, keepdims=True)
    lengths = np.sqrt(np.einsum("np,np->n", centred, centred))[:, None] + np.float32(1e-9)
    return centred / lengths, lengths


def alike(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices [K] into two sets of descriptors [N, P] and [M, P], for each of the first that one alone resembles."""
    similarity = first @ second.T
    each, best = np.arange(len(first)), similarity.argmax(1)
    highest = similarity[each, best]
    similarity[each, best] = -1
    distinct = (highest > _MIN_SIMILARITY) & (1.01 - highest < _MAX_RIVALRY * (1.01 - similarity.max(1)))
    return each[distinct], best[distinct]


def _paired_corners(
    images: list[np.ndarray], views: tuple[GreyView, GreyView]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left corners [N, 2], the right corner [N, 2] that alone resembles each, and the left descriptors [N, P]."""
    corners = [
        _corners_px(image, view.usable, cell_px)
        for image, view, cell_px in zip(images, views, (_LEFT_CELL_PX, _RIGHT_CELL_PX), strict=True)
    ]
    if min(map(len, corners)) < 2:
        return corners[0][:0], corners[1][:0], np.zeros((0, 0))
    # Without their shading, patches on one edge or gradient do not all look alike.
    details = (image - cv2.blur(image, (9, 9)) for image in images)
    left, right = (_normalized(_patches(x, points, step=2))[0] for x, points in zip(details, corners, strict=True))
    in_left, in_right = alike(left, right)
    return corners[0][in_left], corners[1][in_right], left[in_left]


def _refined(images: list[np.ndarray], left_px: np.ndarray, right_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade: the right points [N, 2] to a fraction of a pixel, and their sigma in y [N], infinite if lost.

    A patch may also shear and stretch along x, as a slanted surface does. Else its slant would leak into y.
    """
    x, y = (offsets.astype(np.float32) for offsets in _offsets_px(1))
    template, lengths = _normalized(_patches(images[0], left_px))
    along_x, along_y = (
        _patches(cv2.Sobel(images[0], cv2.CV_32F, *order, scale=1 / 8), left_px) / lengths for order in ((1, 0), (0, 1))
    )
    jacobian = np.stack([along_x, along_y, along_x * x, along_x * y], 1)  # [N, 4, P]
    jacobian -= jacobian.mean(2, keepdims=True)
    jacobian -= (jacobian @ template[..., None]) * template[:, None]  # a change of gain is no motion
    inverse = np.linalg.inv(jacobian @ jacobian.swapaxes(1, 2) + 1e-6 * np.eye(4)).astype(np.float32)
    warp = np.c_[right_px, np.zeros_like(right_px)].astype(np.float32)  # x, y, stretch, shear
    for _ in range(6):
        columns = warp[:, :1] + (1 + warp[:, 2:3]) * x + warp[:, 3:] * y
        sampled = cv2.remap(images[1], columns, warp[:, 1:2] + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        error = _normalized(sampled)[0] - template
        step = (inverse @ (jacobian @ error[..., None]))[..., 0]
        warp -= step
    misfit = np.linalg.norm(error, axis=1)
    sigma_px = np.hypot(misfit * np.sqrt(np.abs(inverse[:, 1, 1]) * _NOISE_AREA_PX / len(x)), _MIN_SIGMA_PX)
    settled = (np.abs(step[:, :2]).max(1) < 0.05) & (np.abs(warp[:, :2] - right_px).max(1) < _MAX_STEP_PX)
    return warp[:, :2], np.where(settled & (misfit < _MAX_MISFIT), sigma_px, np.inf)


def matches_from_pixels(
    views: tuple[GreyView, GreyView], left_px: np.ndarray, right_px: np.ndarray, sigma_px: np.ndarray
) -> Matches:
    left, right = (
        (points_px - view.intrinsics[:2, 2]) / np.diag(view.intrinsics)[:2]
        for points_px, view in zip((left_px, right_px), views, strict=True)
    )
    return Matches(left, right, sigma_px, float(views[0].intrinsics[1, 1]), np.zeros((len(left), 0)))


def find_matches(views: tuple[GreyView, GreyView]) -> Matches:
    """Precise matches, of views that are turned by a few degrees at most. Some are wrong."""
    images = [cv2.GaussianBlur(view.image, (0, 0), 0.9) for view in views]
    left_px, right_px, descriptors = _paired_corners(images, views)
    sigma_px = np.zeros(0)
    if len(left_px):
        right_px, sigma_px = _refined(images, left_px, right_px)
    matches = matches_from_pixels(views, left_px, right_px, sigma_px)._replace(descriptors=descriptors)
    return matches.only(sigma_px < _MAX_SIGMA_PX)


def find_rough_matches(views: tuple[GreyView, GreyView]) -> Matches:
    """Fewer and slower matches, which survive any turn or zoom. They all fit one epipolar geometry."""
    sift = cv2.SIFT.create(1500)
    (left_keys, left_codes), (right_keys, right_codes) = (
        sift.detectAndCompute(cv2.convertScaleAbs(view.image, alpha=255 / max(view.image.max(), 1e-6)), view.usable)
        for view in views
    )
    enough = min(len(left_keys), len(right_keys)) > 1
    candidates = cv2.BFMatcher().knnMatch(left_codes, right_codes, 2) if enough else []
    found = {best.trainIdx: best.queryIdx for best, second in candidates if best.distance < 0.6 * second.distance}
    left_px = np.reshape([left_keys[i].pt for i in found.values()], (-1, 2))
    right_px = np.reshape([right_keys[i].pt for i in found], (-1, 2))
    fitting = cv2.findFundamentalMat(left_px, right_px, cv2.FM_RANSAC, 1.5)[1] if len(found) >= 15 else None
    kept = np.zeros(len(found), bool) if fitting is None else fitting[:, 0] > 0
    return matches_from_pixels(views, left_px, right_px, np.full(len(found), _MAX_SIGMA_PX)).only(kept)
