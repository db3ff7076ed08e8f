"""Vertical errors from every textured block of two views that are nearly in line.

Edges and faint texture count here, where `matches` needs corners, so this halves the uncertainty in a bare scene.
"""

import cv2
import numpy as np

from .matches import GreyView, Matches, matches_from_pixels
from .rotation import rotation, turned

_BLOCK_PX = 12
_MIN_CORRELATION = 0.5
_MIN_SIGMA_PX, _MAX_SIGMA_PX = 0.02, 0.6
_NOISE_AREA_PX = 8.0  # smoothing makes about this many neighbours share their noise
_BEYOND_CORNERS_PX = (24, 40)  # how much farther and nearer than the corners the search goes


def _detail(view: GreyView) -> np.ndarray:
    smooth = cv2.GaussianBlur(view.image, (0, 0), 0.9)
    return smooth - cv2.GaussianBlur(smooth, (0, 0), 5)


def _gradients(image: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(image, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))]


def _shifts_px(left: np.ndarray, right: np.ndarray, span_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A smooth x_left - x_right [H, W] by semi-global matching at half the size, and where it is known."""
    lowest = int(span_px[0] / 2)
    count = 16 * (int(span_px[1] / 2 - lowest) // 16 + 1)
    before, after = max(lowest + count, 0), max(-lowest, 0)  # OpenCV leaves out columns that lack the whole range
    gain = 40 / (np.percentile(np.abs(left[::4, ::4]), 90) + 1e-9)
    halves = [cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for image in (left, right)]
    padded = [np.pad((128 + gain * half).clip(0, 255).astype(np.uint8), [(0, 0), (before, after)]) for half in halves]
    matcher = cv2.StereoSGBM.create(lowest, count, 5, P1=800, P2=6400, disp12MaxDiff=1, uniquenessRatio=5)
    shifts = matcher.compute(padded[0], padded[1])[:, before : before + halves[0].shape[1]]
    shifts = cv2.medianBlur(shifts.astype(np.float32) / 16, 5)
    known = (shifts >= lowest).astype(np.float32)
    smooth = cv2.GaussianBlur(shifts * known, (0, 0), 2) / (cv2.GaussianBlur(known, (0, 0), 2) + np.float32(1e-6))
    return 2 * cv2.resize(smooth, left.shape[::-1]), cv2.resize(known, left.shape[::-1]) > 0.99


def _local_mean(image: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.blur(image, (7, 7)), (7, 7))


def _block_matches(
    left: np.ndarray, right: np.ndarray, columns: np.ndarray, rows: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Left points [N, 2], right points [N, 2] and sigmas [N], given each left pixel's place in the right view."""
    left_x, left_y = _gradients(left)
    planes = [right, *_gradients(right)]
    for polish in (True, True, False):
        warped, right_x, right_y = (cv2.remap(plane, columns, rows, cv2.INTER_LINEAR) for plane in planes)
        error, along_x, along_y = warped - left, (left_x + right_x) / 2, (left_y + right_y) / 2
        if polish:
            damped = _local_mean(along_x**2 + 0.05 * error**2) + 1e-12
            columns = columns - (_local_mean(along_x * error) / damped).clip(-1, 1)
    height, width = (side // _BLOCK_PX for side in left.shape)

    def mean(image: np.ndarray) -> np.ndarray:
        whole_blocks = (image * usable)[: height * _BLOCK_PX, : width * _BLOCK_PX]
        return cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA).ravel().astype(float)

    # A block may still be off in x, so only the part of its y gradient that no x gradient explains is used.
    slant = mean(along_x * along_y) / (mean(along_x**2) + 1e-14)
    pull = mean(along_y * error) - slant * mean(along_x * error)
    energy = mean(along_y**2) - slant * mean(along_x * along_y)
    # The two views' noise is independent, so products across them hold the scene's share of that energy.
    shared = mean(left_y * right_y) - slant * mean(left_x * right_y + left_y * right_x)
    shared += slant**2 * mean(left_x * right_x)
    correlation = mean(left * warped) / np.sqrt(mean(left**2) * mean(warped**2) + 1e-20)
    filled = mean(np.ones_like(left))
    good = (filled > 0.7) & (correlation > _MIN_CORRELATION) & (shared > _MIN_CORRELATION * np.abs(energy))
    filled, shared = filled[good], shared[good]
    left_columns = np.indices(left.shape, np.float32)[1]
    left_x_px, right_x_px, y_px, noise = (mean(x)[good] / filled for x in (left_columns, columns, rows, error**2))
    sigma_px = np.sqrt(noise * np.abs(energy[good]) * _NOISE_AREA_PX) / (_BLOCK_PX * shared)
    return np.c_[left_x_px, y_px], np.c_[right_x_px, y_px - pull[good] / shared], np.hypot(sigma_px, _MIN_SIGMA_PX)


def find_dense_matches(views: tuple[GreyView, GreyView], corners: Matches, turn_deg: np.ndarray) -> Matches:
    """`corners` are matches of these views, and `turn_deg` [3] brings them into line to half a pixel."""
    left, right = views
    size_px = left.image.shape[::-1]
    homography = right.intrinsics @ rotation(turn_deg).as_matrix() @ np.linalg.inv(right.intrinsics)
    images = _detail(left), cv2.warpPerspective(_detail(right), homography, size_px)
    inside = [cv2.erode(view.usable, np.ones((7, 7), np.uint8), borderValue=0) for view in views]
    right_inside = cv2.warpPerspective(inside[1], homography, size_px, flags=cv2.INTER_NEAREST)
    corner_shifts_px = left.intrinsics[0, 0] * (corners.left - turned(corners, turn_deg).right)[:, 0]
    corner_shifts_px += left.intrinsics[0, 2] - right.intrinsics[0, 2]
    span_px = np.percentile(corner_shifts_px, [2, 98]) + np.multiply(_BEYOND_CORNERS_PX, [-1, 1])
    shifts_px, known = _shifts_px(*images, span_px)
    grid = np.indices(left.image.shape).astype(np.float32)
    rows, left_columns = grid[0], grid[1]
    columns = left_columns - shifts_px
    usable = known & (inside[0] > 0) & (cv2.remap(right_inside, columns, rows, cv2.INTER_NEAREST) > 0)
    matches = matches_from_pixels(views, *_block_matches(*images, columns, rows, usable))
    return turned(matches.only(matches.sigma_px < _MAX_SIGMA_PX), -turn_deg)
