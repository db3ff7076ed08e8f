"""The parts of the glass mask that count as objects, each with its pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.cloud import in_box
from .sight import Sight

_MIN_POINTS = 20
_SURE = 0.75  # of the way from the threshold to 1, which an object's mean probability must reach


class Region(NamedTuple):
    """One object's pixels."""

    corner_px: tuple[int, int]  # x, y of the mask's first pixel
    mask: np.ndarray  # [h, w] uint8
    known_pixels: np.ndarray  # [N, 2]: x, y of those with a depth
    probability: float  # of glass, on average


def enlarged(labels: np.ndarray, stride: int, mask: np.ndarray) -> np.ndarray:
    """uint16 labels of every `stride`th pixel, spread over the mask [H, W]."""
    grown = cv2.copyTo(labels, (labels > 0).view(np.uint8), cv2.dilate(labels, np.ones((3, 3), np.uint8)))
    whole = cv2.resize(grown, None, fx=stride, fy=stride, interpolation=cv2.INTER_NEAREST)
    return whole[: mask.shape[0], : mask.shape[1]] * mask


def find_regions(sight: Sight, parts: np.ndarray, min_px: int, box_m: np.ndarray) -> tuple[np.ndarray, list[Region]]:
    """The parts [H, W] that are objects: labels [H, W] from the largest down, and their regions in that order."""
    areas = np.bincount(parts[sight.mask], minlength=1)
    labels = np.zeros(parts.shape, np.uint16)
    regions: list[Region] = []
    for part in np.argsort(-areas[1:], kind="stable")[: np.count_nonzero(areas[1:] >= min_px)] + 1:
        whole = parts == int(part)
        x, y, width, height = cv2.boundingRect(whole.view(np.uint8))
        window = slice(y, y + height), slice(x, x + width)
        mask = whole[window].copy()
        probability = float(sight.transparency[window][mask].mean())
        known = mask & np.isfinite(sight.disparity_px[window])
        pixels = np.stack(np.nonzero(known)[::-1], 1) + np.array([x, y])
        if np.isfinite(box_m).any():
            points_m = sight.points_m(pixels, sight.disparity_px[window][known])
            if in_box(points_m, box_m).sum() < _MIN_POINTS:
                continue
        # A patch that barely passes the threshold is masked, to be safe, but nothing should reach for it.
        if probability >= sight.threshold + _SURE * (1 - sight.threshold) and len(pixels) >= _MIN_POINTS:
            regions.append(Region((x, y), mask.view(np.uint8), pixels, probability))
            labels[window][mask] = len(regions)
    return labels, regions
