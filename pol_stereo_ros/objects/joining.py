"""Joining the pieces of one glass: a stem and its bowl, a mouth and its wall, or what an obstacle parts."""

from typing import NamedTuple

import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import cross, unit
from ..geometry.plane import Plane
from .kinship import N_CLUES, fill_clues
from .referee import bundled_referee, odds_apart
from .sight import Sight
from .splitting import STRIDE, Pieces
from .support import UP_IN_CAMERA

_MOST_PIECES = 96
_MIN_PIECE_PX = 40
_SAMPLES = 3000


class Samples(NamedTuple):
    """Evenly spread pixels of the largest pieces."""

    pieces: np.ndarray  # [K]: their labels
    owners: np.ndarray  # [N]: each pixel's place in `pieces`
    pixels: np.ndarray  # [N, 2]
    points_m: np.ndarray  # [N, 3], however doubtful
    area_px: int  # that each stands for

    def clouds_m(self) -> list[np.ndarray]:
        return [self.points_m[self.owners == i] for i in range(len(self.pieces))]


def sample_pieces(sight: Sight, pieces: Pieces) -> Samples:
    inside = np.flatnonzero(pieces.labels)
    step = len(inside) // _SAMPLES + 1
    inside = inside[::step]
    labels = pieces.labels.ravel()[inside]
    counts = np.bincount(labels, minlength=1)
    largest = np.argsort(-counts, kind="stable")[:_MOST_PIECES]
    largest = largest[counts[largest] * step * STRIDE**2 >= _MIN_PIECE_PX]
    places = np.full(len(counts), -1)
    places[largest] = np.arange(len(largest))
    kept = places[labels] >= 0
    y, x = STRIDE * np.array(np.unravel_index(inside[kept], pieces.labels.shape))
    pixels = np.stack([x, y], 1)
    points_m = sight.points_m(pixels, sight.guessed_disparity_px[y, x])
    return Samples(largest, places[labels[kept]], pixels, points_m, step * STRIDE**2)


def piece_sums(sight: Sight, samples: Samples, support: Plane | None) -> np.ndarray:
    """[K, 16]: each piece's sums over its pixels, in the columns that `kinship` names."""
    up = support.normal if support else UP_IN_CAMERA
    right = unit(cross(np.array([0, 0.3, 1.0]), up))
    across_m, ahead_m = samples.points_m @ right, samples.points_m @ cross(up, right)
    bearings_rad = np.arctan2(across_m, ahead_m)
    x, y = samples.pixels.T
    votes = samples.pixels.T + sight.centre_offset_px[:, y, x]
    disparity_px = sight.guessed_disparity_px[y, x].astype(float)
    image = np.ones(len(x)), x, y, x * x, x * y, y * y, *votes, disparity_px
    level = bearings_rad, bearings_rad**2, np.hypot(across_m, ahead_m)
    columns = *image, *level, disparity_px * x, disparity_px * y, disparity_px**2, (votes**2).sum(0)
    return samples.area_px * np.stack([np.bincount(samples.owners, column) for column in columns], 1)


def border_sums(pieces: Pieces, samples: Samples) -> np.ndarray:
    """[K, K, 4]: the sums along the border of each two pieces, in the columns that `kinship` names."""
    size = len(samples.pieces) + 1
    places = np.zeros(pieces.labels.max() + 1, int)
    places[samples.pieces] = np.arange(1, size)
    cells = places[pieces.borders] @ [size, 1]
    weights = pieces.weights
    columns = np.full(len(weights), STRIDE), weights, weights * pieces.outlines, weights * pieces.steps_px
    sums = np.stack([np.bincount(cells, column, size * size) for column in columns], 1).reshape(size, size, -1)[1:, 1:]
    return np.ascontiguousarray(sums + sums.transpose(1, 0, 2), float)


@compiled
def group_pieces(sums: np.ndarray, borders: np.ndarray, hidden: np.ndarray, verdict: np.ndarray) -> np.ndarray:
    """Each piece's group [K], after joining the likeliest pair again and again. It changes the sums.

    `hidden` and `verdict` are a `Referee`'s.
    """
    count = len(sums)
    groups, odds, clues = np.arange(count), np.zeros((count, count)), np.zeros(N_CLUES)
    changed = -1
    while True:
        kept, gone, lowest = -1, -1, 0.0
        for a in range(count):
            for b in range(a + 1, count):
                if groups[a] != a or groups[b] != b:
                    continue
                if changed in (-1, a, b):
                    plainly_one = fill_clues(sums[a], sums[b], borders[a, b], clues)
                    odds[a, b] = odds_apart(clues, hidden, verdict)
                    if plainly_one:  # too rare for the referee to learn
                        odds[a, b] = min(odds[a, b], -1e-6)
                if odds[a, b] < lowest:
                    kept, gone, lowest = a, b, odds[a, b]
        if kept < 0:
            return groups
        for i in range(sums.shape[1]):
            sums[kept, i] += sums[gone, i]
        for other in range(count):
            for i in range(borders.shape[2]):
                borders[kept, other, i] += borders[gone, other, i]
                borders[other, kept, i] = borders[kept, other, i]
            if groups[other] == gone:
                groups[other] = kept
        changed = kept


def join_pieces(sight: Sight, pieces: Pieces, samples: Samples, support: Plane | None) -> np.ndarray:
    """Each piece's object [max label + 1]; 0 for a crumb."""
    objects = np.zeros(pieces.labels.max() + 1, np.uint16)
    if len(samples.pieces):
        sums = piece_sums(sight, samples, support), border_sums(pieces, samples)
        objects[samples.pieces] = 1 + group_pieces(*sums, *bundled_referee(sight.has_cues))
    return objects
