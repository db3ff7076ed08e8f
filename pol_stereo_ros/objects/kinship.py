"""What speaks for and against two pieces of the mask being one glass."""

import math

import numpy as np

from ..base.compiled import compiled

# The columns of a piece's sums. Bearing and range are level with the support, as seen from the camera.
AREA, X, Y, XX, XY, YY, VOTE_X, VOTE_Y, DISPARITY, BEARING, BEARING_SQUARED, RANGE = range(12)
DISPARITY_X, DISPARITY_Y, DISPARITY_SQUARED, VOTE_SQUARED = range(12, 16)
# The columns of a border's sums. The outline and the step are weighted.
LENGTH, WEIGHT, OUTLINE, STEP = range(4)

N_CLUES = 32
_PANE_PX, _PANE_ROUGHNESS_PX = 8000, 0.5  # the least area, and the most that its disparity strays from a plane


@compiled
def _spread(sums: np.ndarray) -> tuple[float, float, float]:
    """The covariance of a piece's pixels: xx, xy, yy."""
    x, y = sums[X] / sums[AREA], sums[Y] / sums[AREA]
    return sums[XX] / sums[AREA] - x * x + 1, sums[XY] / sums[AREA] - x * y, sums[YY] / sums[AREA] - y * y + 1


@compiled
def _reach_px(spread: tuple[float, float, float], x: float, y: float) -> float:
    """From a piece's middle to its end, in the unit direction x, y."""
    return math.sqrt(3 * (spread[0] * x * x + 2 * spread[1] * x * y + spread[2] * y * y))


@compiled
def _short_axis(spread: tuple[float, float, float]) -> tuple[float, float]:
    angle = math.atan2(2 * spread[1], spread[0] - spread[2]) / 2
    return -math.sin(angle), math.cos(angle)


@compiled
def _vote_miss_px(voter: np.ndarray, piece: np.ndarray) -> float:
    x = voter[VOTE_X] / voter[AREA] - piece[X] / piece[AREA]
    y = voter[VOTE_Y] / voter[AREA] - piece[Y] / piece[AREA]
    return math.sqrt(x * x + y * y) + 3


@compiled
def _half_width_rad(sums: np.ndarray) -> float:
    return math.sqrt(3 * max(sums[BEARING_SQUARED] / sums[AREA] - (sums[BEARING] / sums[AREA]) ** 2, 1e-6))


@compiled
def _ellipse_px(spread: tuple[float, float, float]) -> float:
    return math.sqrt(spread[0] * spread[2] - spread[1] ** 2)


@compiled
def _slenderness(spread: tuple[float, float, float]) -> float:
    """The log of a piece's length over its width."""
    x, y = _short_axis(spread)
    return math.log(_reach_px(spread, y, -x) / _reach_px(spread, x, y))


@compiled
def _vote_scatter_px(sums: np.ndarray) -> float:
    mean_squared = (sums[VOTE_X] ** 2 + sums[VOTE_Y] ** 2) / sums[AREA] ** 2
    return math.sqrt(max(sums[VOTE_SQUARED] / sums[AREA] - mean_squared, 0.0)) + 2


@compiled
def _roughness_px(sums: np.ndarray) -> float:
    """The root mean square of what a plane leaves of a piece's disparity."""
    xx, xy, yy = _spread(sums)
    mean_px = sums[DISPARITY] / sums[AREA]
    x, y = (sums[DISPARITY_X] - mean_px * sums[X]) / sums[AREA], (sums[DISPARITY_Y] - mean_px * sums[Y]) / sums[AREA]
    explained = (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy)
    return math.sqrt(max(sums[DISPARITY_SQUARED] / sums[AREA] - mean_px**2 - explained, 0.0))


@compiled
def fill_clues(first: np.ndarray, second: np.ndarray, border: np.ndarray, clues: np.ndarray) -> bool:
    """Writes `clues` [N_CLUES] from the sums of two pieces and of their border.

    Returns whether they belong together in any case, as parts of one pane.
    """
    small, large = (first, second) if first[AREA] < second[AREA] else (second, first)
    both, apart = np.empty(len(small)), np.empty(len(small))
    for i in range(len(small)):
        both[i], apart[i] = small[i] + large[i], small[i] / small[AREA] - large[i] / large[AREA]
    small_spread, large_spread, both_spread = _spread(small), _spread(large), _spread(both)
    distance_px = math.sqrt(apart[X] ** 2 + apart[Y] ** 2) + 1e-6
    x, y = apart[X] / distance_px, apart[Y] / distance_px
    gap_px = max(distance_px - _reach_px(small_spread, x, y) - _reach_px(large_spread, x, y), 0.0)
    votes_px = math.sqrt(apart[VOTE_X] ** 2 + apart[VOTE_Y] ** 2)
    half_width_rad = max(_half_width_rad(small), _half_width_rad(large))
    beside = abs(apart[BEARING]) / half_width_rad
    behind = abs(apart[RANGE]) / (half_width_rad * abs(large[RANGE]) / large[AREA] + 0.01)
    x, y = _short_axis(large_spread)
    half_width_px = _reach_px(large_spread, x, y)
    both_x, both_y = _short_axis(both_spread)

    clues[0] = 1.0
    # Their border, the gap between them, and their sizes.
    clues[1] = 1.0 if border[LENGTH] > 0 else 0.0
    clues[2] = min(border[LENGTH] / math.sqrt(small[AREA]), 2.0)
    clues[3] = border[OUTLINE] / (border[WEIGHT] + 2)
    clues[4] = math.log(1 + border[STEP] / (border[WEIGHT] + 2))
    clues[5] = math.log(1 + gap_px / half_width_px)
    clues[6] = math.log(small[AREA] / 1000)
    clues[7] = math.log(large[AREA] / 1000)
    # Where they vote for their centres to be.
    clues[8] = math.log(1 + votes_px / 10)
    clues[9] = min(votes_px / (distance_px + 4), 1.5)
    clues[10] = math.log(_vote_miss_px(small, both) / _vote_miss_px(small, small))
    clues[11] = math.log(_vote_miss_px(large, both) / _vote_miss_px(large, large))
    # Whether they share an upright axis, or the larger one's long axis, or a depth.
    clues[12] = math.log(1 + 5 * min(beside, 2.0))
    clues[13] = math.log(1 + behind)
    clues[14] = math.exp(-((beside / 0.25) ** 2) - (behind / 1.5) ** 2)
    clues[15] = math.log(1 + 3 * min(abs(apart[X] * x + apart[Y] * y) / half_width_px, 3.0))
    clues[16] = math.log(1 + abs(apart[DISPARITY]))
    # Whether together they sprawl, and are wider.
    clues[17] = math.log(_ellipse_px(both_spread) / (_ellipse_px(small_spread) + _ellipse_px(large_spread)))
    clues[18] = math.log(_reach_px(both_spread, both_x, both_y) / half_width_px)
    # A long outline; a bowl above its stem; a neck at a bottle's end; votes across the axis; a narrow touch.
    clues[19] = clues[2] * clues[3]
    clues[20] = math.exp(-((beside / 0.2) ** 2) - (behind / 2) ** 2) * min(distance_px / half_width_px / 2, 1.0)
    clues[20] /= 1 + (gap_px / (4 * half_width_px)) ** 2
    off_axis = (apart[X] * x + apart[Y] * y) / (0.3 * half_width_px + 0.1 * distance_px)
    clues[21] = math.exp(-(off_axis**2) - (gap_px / half_width_px) ** 2 - (apart[DISPARITY] / 5) ** 2)
    clues[22] = math.log(1 + 3 * abs(apart[VOTE_X] * both_x + apart[VOTE_Y] * both_y) / half_width_px)
    clues[23] = clues[1] * clues[20] * math.exp(-clues[2])
    # Their shapes, alone and together, and whether their long axes are parallel.
    clues[24] = _slenderness(small_spread)
    clues[25] = _slenderness(large_spread)
    clues[26] = _slenderness(both_spread)
    small_x, small_y = _short_axis(small_spread)
    clues[27] = (small_x * x + small_y * y) ** 2
    clues[28] = math.log(_reach_px(small_spread, x, y) / half_width_px)
    # How much the votes scatter together, against apart; and whether one plane holds both.
    clues[29] = math.log(_vote_scatter_px(both) / _vote_scatter_px(large))
    clues[30] = math.log(_vote_scatter_px(both) / _vote_scatter_px(small))
    roughness_px = _roughness_px(both)
    clues[31] = math.log((roughness_px + 0.2) / (_roughness_px(large) + 0.2))
    return border[LENGTH] > 0 and both[AREA] > _PANE_PX and roughness_px < _PANE_ROUGHNESS_PX
