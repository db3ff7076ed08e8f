"""Patches that both rectified views show, matched without the network.

The search runs at half the size: first for the rows that correspond, and then along each row. The rows in use are kept
unless others are clearly better, so a repeating pattern cannot lead the search away from a sound calibration.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, uniform_filter
from torch.nn import functional

from ..geometry.camera import resizing
from ..geometry.pair import RectifiedPair

_MAX_WIDTH_PX = 800  # wider views are shrunk, which bounds the cost at any working size
_BLUR_PX = 0.9
_RADIUS = 4  # of a patch, in samples, which are 2 px apart
_WIDE_RADIUS = 6  # along x, once the patch may follow a slant
_CELL = 6  # each cell of this many samples a side gives one patch
_MIN_SCORE = 0.35  # a squared correlation
_MIN_LEAD = 0.15
_MIN_VOTE = 0.7  # a correlation
_VOTERS = 64  # patches that are also searched for on other rows
_SEARCHED_SHARE = 0.25  # of the height, above and below a voter
_MAX_SLOPE = 0.2  # 11 degrees of roll
_CLEARLY_BETTER = 2.0  # other rows must get this many times the votes of the present ones
_MOST_MATCHES = 700
_ITERATIONS = 4
_SETTLED_PX = 0.15
_MIN_SIGMA_PX = 0.03
_MAX_SIGMA_PX = 0.6
_NOISE_SAMPLES = 2.0  # the blur makes about this many share their noise


class GreyView(NamedTuple):
    image: np.ndarray  # [H, W] float32
    usable: np.ndarray  # [H, W] uint8: 1 where a whole patch is on the sensor
    intrinsics: np.ndarray  # [3, 3]

    @property
    def focal_px(self) -> float:
        return float(self.intrinsics[1, 1])

    def normalized(self, points_px: np.ndarray) -> np.ndarray:
        """Pixels [N, 2] as (x, y) on the plane z = 1."""
        return (points_px - self.intrinsics[:2, 2]) / np.diag(self.intrinsics)[:2]


Views = tuple[GreyView, GreyView]


class Matches(NamedTuple):
    left_px: np.ndarray  # [N, 2] of (x, y)
    right_px: np.ndarray  # [N, 2]
    sigma_px: np.ndarray  # [N]: the uncertainty of the vertical error
    unique: np.ndarray  # [N] bool: nothing else on the row looks like it, so its disparity is right too


_NO_MATCHES = Matches(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool))


def grey_views(pair: RectifiedPair) -> Views:
    """Both views on the host. This waits for the device."""
    factor = -(-pair.rig.left.size_px[0] // _MAX_WIDTH_PX)
    patch = np.ones((4 * _RADIUS + 3, 4 * _WIDE_RADIUS + 3), np.uint8)
    views = []
    for image, covered, camera in zip(pair.images, pair.covered, (pair.rig.left, pair.rig.right), strict=True):
        # The root evens out the photon noise of bright and dark parts.
        grey = functional.avg_pool2d(image.stokes[:1], factor)[0].clamp(min=0).sqrt().cpu().numpy()
        seen = (functional.avg_pool2d(covered[None].float(), factor)[0] == 1).byte().cpu().numpy()
        usable = cv2.erode(seen, patch, borderValue=0)
        intrinsics = resizing(1 / factor, 1 / factor) @ camera.intrinsics
        views.append(GreyView(cv2.GaussianBlur(grey, (0, 0), _BLUR_PX), usable, intrinsics))
    return views[0], views[1]


def _coarse(image: np.ndarray) -> np.ndarray:
    """At half the size, and without shading, which makes all patches on one edge or gradient look alike."""
    half = cv2.pyrDown(image)
    return half - cv2.blur(half, (_RADIUS + 1,) * 2)


def _corners(strength: np.ndarray, cell: int) -> np.ndarray:
    """[rows, columns, 2] of whole (x, y): the strongest place on the middle row of each cell of a grid."""
    rows = strength[cell // 2 :: cell, : strength.shape[1] // cell * cell]
    cells = rows.reshape(len(rows), -1, cell)
    row, column = np.indices(cells.shape[:2])
    return np.dstack([column * cell + cells.argmax(2), row * cell + cell // 2])


def _patches(image: np.ndarray) -> np.ndarray:
    """A view [H, W, S, S] of the patch around each pixel."""
    return sliding_window_view(np.pad(image, _RADIUS), (2 * _RADIUS + 1,) * 2)


def _unit(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Patches [N, P] with a mean of 0 and a length of 1, and the lengths [N, 1] that they had."""
    centred = patches - patches.mean(1, keepdims=True)
    lengths = np.sqrt(np.einsum("np,np->n", centred, centred))[:, None] + np.float32(1e-9)
    return centred / lengths, lengths


def _correlations(left: np.ndarray, right: np.ndarray, points: np.ndarray, reach: int) -> np.ndarray:
    """[N, 2 * reach + 1, W]: each left patch against all right ones on the rows around its own."""
    x, y = points.T
    templates = _unit(_patches(left)[y, x].reshape(len(y), -1))[0]
    band = np.arange(2 * reach + 1)
    rows = np.unique(y[:, None] + band)
    windows = _patches(np.pad(right, [(reach, reach), (0, 0)])).transpose(0, 2, 3, 1)[rows]
    windows = windows.reshape(len(rows), templates.shape[1], -1)
    lengths = np.sqrt(np.einsum("rpw,rpw->rw", windows, windows)) + np.float32(1e-9)
    result = np.empty((len(y), len(band), right.shape[1]), np.float32)
    for row in np.unique(y):
        near = slice(*np.searchsorted(rows, [row, row + len(band)]))
        result[y == row] = (templates[y == row] @ windows[near]).swapaxes(0, 1) / lengths[near]
    return result


def _row_offsets(left: np.ndarray, right: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """[3]: a patch lies this times (x, y, 1) lower in the right view. By a Hough transform."""
    if np.median(_correlations(left, right, voters, reach=0).max(2)) > _MIN_VOTE:
        return np.zeros(3)  # most are on their own rows, which saves the search
    reach = int(_SEARCHED_SHARE * len(left))
    correlations = _correlations(left, right, voters, reach)
    best = correlations.max(2)
    voter, row = np.nonzero(best > _MIN_VOTE)
    middle = np.array(left.shape[::-1]) / 2
    places = np.c_[correlations[voter, row].argmax(1), voters[voter, 1]] - middle
    steps = np.arange(-int(_MAX_SLOPE * left.shape[1]), int(_MAX_SLOPE * left.shape[1]) + 1) / left.shape[1]
    slopes = np.vstack([np.outer(steps, axis) for axis in np.eye(2)])  # a roll, or else a zoom
    offsets = np.linspace(-reach, reach, 4 * reach + 1)
    bins = np.rint(2 * (row - slopes @ places.T)).astype(int)  # [slopes, places]
    slope, vote = np.nonzero((bins >= 0) & (bins < len(offsets)))
    votes = np.zeros((len(voters), len(slopes), len(offsets)), np.float32)  # so that none votes twice for the same
    votes[voter[vote], slope, bins[slope, vote]] = best[voter, row][vote] - _MIN_VOTE
    totals = gaussian_filter1d(votes.sum(0), 1.0)
    if totals.max() <= _CLEARLY_BETTER * totals[len(steps) // 2, 2 * reach]:
        return np.zeros(3)
    # A repeating pattern fits on many rows, of which the nearest are the likeliest.
    distances = np.hypot(offsets, (slopes @ middle)[:, None])
    chosen = np.unravel_index((totals / (2 + distances / reach)).argmax(), totals.shape)
    return np.r_[slopes[chosen[0]], offsets[chosen[1]] - slopes[chosen[0]] @ middle]


def _best_shifts(left: np.ndarray, right: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point of the grid, [N] each: its shift along the row, the score of that, and its lead over any other.

    Half of a score comes from the neighbouring cells, which carries the search over faint texture and repeats.
    """
    points = grid.reshape(-1, 2)
    each = np.arange(len(points))
    reach = left.shape[1] // 2
    along_row = np.pad(_correlations(left, right, points, reach=0)[:, 0], [(0, 0), (reach, reach)])
    own = sliding_window_view(along_row, 2 * reach + 1, axis=1)[each, points[:, 0]].clip(min=0) ** 2
    slanted = cv2.dilate(own, np.ones((1, 3), np.uint8)).reshape(*grid.shape[:2], -1)
    scores = (own + uniform_filter(slanted, (3, 3, 0)).reshape(own.shape)) / 2
    best = scores.argmax(1)
    highest = scores[each, best]
    scores[np.abs(np.arange(scores.shape[1]) - best[:, None]) <= _RADIUS // 2] = 0
    return best - reach, highest, highest - scores.max(1)


def _sampled(image: np.ndarray, warps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Patches [N, P] at `warps` [N, 4] of x, y, stretch and shear, and their samples' offsets [P] in x and y."""
    y, x = 2 * np.mgrid[-_RADIUS : _RADIUS + 1, -_WIDE_RADIUS : _WIDE_RADIUS + 1].reshape(2, -1).astype(np.float32)
    columns = warps[:, :1] + (1 + warps[:, 2:3]) * x + warps[:, 3:] * y
    return cv2.remap(image, columns, warps[:, 1:2] + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), x, y


def _jacobians(image: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """[N, 4, P]: how each patch of length 1 changes with its warp."""
    patches, x, y = _sampled(image, warps)
    patches, lengths = _unit(patches)
    along_x = _sampled(cv2.Sobel(image, -1, 1, 0, scale=1 / 8), warps)[0] / lengths
    along_y = _sampled(cv2.Sobel(image, -1, 0, 1, scale=1 / 8), warps)[0] / lengths
    slopes = np.stack([along_x, along_y, along_x * x, along_x * y], 1)
    slopes -= slopes.mean(2, keepdims=True)
    return slopes - (slopes @ patches[..., None]) * patches[:, None]


def _refined(
    left: np.ndarray, right: np.ndarray, left_px: np.ndarray, right_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lucas-Kanade: the right points [N, 2] to a fraction of a pixel, and their sigma in y [N], infinite if lost.

    A patch may shear and stretch along x, as a slanted surface does. Else its slant would leak into y.
    """
    in_left = np.c_[left_px, np.zeros_like(left_px)].astype(np.float32)
    warps = np.c_[right_px, np.zeros_like(right_px)].astype(np.float32)
    templates = _unit(_sampled(left, in_left)[0])[0]
    jacobians = _jacobians(left, in_left)
    for near in (False, True):
        # Noise has gradients too, which hold a patch where it started. Products across the views are free of them.
        others = _jacobians(right, warps) if near else jacobians
        solvers = np.linalg.inv(jacobians @ others.swapaxes(1, 2) + 1e-6 * np.eye(4)).astype(np.float32) @ jacobians
        for _ in range(_ITERATIONS):
            errors = _unit(_sampled(right, warps)[0])[0] - templates
            steps = (solvers @ errors[..., None])[..., 0]
            warps -= steps
    variances = _NOISE_SAMPLES * np.mean(errors**2, axis=1) * np.sum(solvers[:, 1] ** 2, axis=1)
    sigma_px = np.sqrt(variances + _MIN_SIGMA_PX**2)
    settled = np.abs(steps[:, :2]).max(1) < _SETTLED_PX
    stayed = np.abs(warps[:, :2] - right_px).max(1) < _RADIUS
    return warps[:, :2].astype(float), np.where(settled & stayed, sigma_px, np.inf).astype(float)


def find_matches(views: Views) -> Matches:
    """Matches to a fraction of a pixel, in front of the cameras or behind them. A few are wrong."""
    left, right = views
    coarse_left = _coarse(left.image)
    strength = cv2.cornerMinEigenVal(coarse_left, _RADIUS + 1) * left.usable[::2, ::2]
    if not strength.any():
        return _NO_MATCHES
    grid = _corners(strength, _CELL)
    voters = _corners(strength, 2 * _CELL).reshape(-1, 2)
    voters = voters[np.argsort(-strength[voters[:, 1], voters[:, 0]])[:_VOTERS]]
    offsets_px = _row_offsets(coarse_left, _coarse(right.image), voters) * [1, 1, 2]
    right_from_aligned = np.eye(2, 3) + np.outer([0, 1], offsets_px)
    size_px = right.image.shape[::-1]
    aligned = cv2.warpAffine(right.image, right_from_aligned, size_px, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
    usable = cv2.warpAffine(right.usable, right_from_aligned, size_px, flags=cv2.WARP_INVERSE_MAP)
    shifts, scores, leads = _best_shifts(coarse_left, _coarse(aligned), grid)
    left_px = 2 * grid.reshape(-1, 2)
    aligned_px = (left_px + np.outer(2 * shifts, [1, 0])).clip(0, np.subtract(size_px, 1))
    seen = left.usable[left_px[:, 1], left_px[:, 0]] & usable[aligned_px[:, 1], aligned_px[:, 0]]
    found = np.flatnonzero(seen * scores > _MIN_SCORE)
    if not len(found):
        return _NO_MATCHES
    found = found[np.linspace(0, len(found) - 1, min(len(found), _MOST_MATCHES)).astype(int)]
    aligned_px, sigma_px = _refined(left.image, aligned, left_px[found], aligned_px[found])
    right_px = aligned_px @ right_from_aligned[:, :2].T + right_from_aligned[:, 2]
    matches = left_px[found], right_px, sigma_px, leads[found] > _MIN_LEAD
    return Matches(*(values[sigma_px < _MAX_SIGMA_PX] for values in matches))
