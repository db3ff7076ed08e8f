"""`demosaic.stokes_from_cells` as one compiled pass over a mono mosaic, for the CPU.

As tensor operations it takes sixty passes through memory. Here three rows of cells stay in the cache.
"""

import numpy as np
from numba import njit

from .demosaic import WEAK_EDGE

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_A, _B, _C, _D, _TOP, _BOTTOM, _PEAK = range(7)
_ZERO, _QUARTER, _HALF, _MOST, _WEAK = (np.float32(x) for x in (0, 0.25, 0.5, 0.75, WEAK_EDGE))


@_compiled
def _load(frame: np.ndarray, levels: np.ndarray, y: int, row: np.ndarray) -> None:
    """Fill `row` [7, w + 2] from the cells of row `y`, repeating the border."""
    upper, lower, width = frame[2 * y], frame[2 * y + 1], row.shape[1] - 2
    a, b, c, d, top, bottom, peak = row[_A], row[_B], row[_C], row[_D], row[_TOP], row[_BOTTOM], row[_PEAK]
    for x in range(width):
        a[x + 1], b[x + 1] = levels[upper[2 * x]], levels[upper[2 * x + 1]]
        c[x + 1], d[x + 1] = levels[lower[2 * x]], levels[lower[2 * x + 1]]
    for plane in range(4):
        row[plane, 0], row[plane, -1] = row[plane, 1], row[plane, -2]
    for x in range(width):
        top[x] = _MOST * (a[x + 1] + b[x + 1]) + _QUARTER * (a[x + 2] + b[x])
    for x in range(width):
        bottom[x] = _MOST * (c[x + 1] + d[x + 1]) + _QUARTER * (c[x + 2] + d[x])
    for x in range(width + 2):
        peak[x] = max(max(a[x], b[x]), max(c[x], d[x]))


@_compiled
def _differences(first: tuple, second: tuple, guard: np.float32, out: np.ndarray) -> None:
    """`demosaic._centred_difference`, given the rows before, at and after each cell. A `guard` of 0 turns it off."""
    (first0, first1, first2), (second0, second1, second2) = first, second
    for x in range(len(out)):
        inside, before, after = second1[x] - first1[x], second0[x] - first1[x], second1[x] - first2[x]
        bilinear = _HALF * inside + _QUARTER * (before + after)
        median = min(max(inside, min(before, after)), max(before, after))
        agreed = min(max(bilinear, min(median, _ZERO)), max(median, _ZERO))
        light = first1[x] + second1[x]
        step = abs(first2[x] + second2[x] - light) + abs(first0[x] + second0[x] - light)
        leak = guard * max(step - _WEAK * light, _ZERO)
        out[x] = min(max(agreed, bilinear - leak), bilinear + leak)


@_compiled
def _column_sums(upper: np.ndarray, lower: np.ndarray, below: np.ndarray, above: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = _MOST * (upper[x] + lower[x]) + _QUARTER * (below[x] + above[x])


@_compiled
def stokes_from_mosaic(
    frame: np.ndarray, levels: np.ndarray, clipped: np.float32, mix: np.ndarray, guard: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """A mosaic [2h, 2w] to Stokes [3, h, w], and the cells [h, w] that are at or beside the level `clipped`.

    `levels` maps raw values to light; `mix` [2, 2] maps the differences across and down a cell to S1 and S2.
    """
    height, width = frame.shape[0] // 2, frame.shape[1] // 2
    stokes, saturated = np.empty((3, height, width), np.float32), np.empty((height, width), np.bool_)
    rows, work = np.empty((3, 7, width + 2), np.float32), np.empty((5, width + 2), np.float32)
    left, right, peak, across, down = work[0], work[1], work[2], work[3, :width], work[4, :width]
    _load(frame, levels, 0, rows[0])
    for y in range(height):
        if y + 1 < height:
            _load(frame, levels, y + 1, rows[(y + 1) % 3])
        above, here, below = rows[max(y - 1, 0) % 3], rows[y % 3], rows[min(y + 1, height - 1) % 3]
        _column_sums(here[_A], here[_C], below[_A], above[_C], left)
        _column_sums(here[_B], here[_D], below[_B], above[_D], right)
        _differences((left, left[1:], left[2:]), (right, right[1:], right[2:]), guard, across)
        _differences(
            (above[_TOP], here[_TOP], below[_TOP]), (above[_BOTTOM], here[_BOTTOM], below[_BOTTOM]), guard, down
        )
        s0, flags = stokes[0, y], saturated[y]
        for x in range(width):
            s0[x] = _HALF * (_MOST * (left[x + 1] + right[x + 1]) + _QUARTER * (left[x + 2] + right[x]))
        for i in range(2):
            out, of_across, of_down = stokes[1 + i, y], mix[i, 0], mix[i, 1]
            for x in range(width):
                out[x] = of_across * across[x] + of_down * down[x]
        peak0, peak1, peak2 = above[_PEAK], here[_PEAK], below[_PEAK]
        for x in range(width + 2):
            peak[x] = max(max(peak0[x], peak1[x]), peak2[x])
        for x in range(width):
            flags[x] = max(max(peak[x], peak[x + 1]), peak[x + 2]) >= clipped
    return stokes, saturated
