"""Four angle images that a camera sends as the quarters of one frame."""

from itertools import combinations

import cv2
import numpy as np

_THUMBNAIL_PX = (64, 48)
_READ_PX = 256  # rows of a quarter that are read, at most twice over
_FLAT = 0.004  # the contrast of a thumbnail's detail that is mere noise
_ALIKE = 0.3  # the correlation that unrelated quarters stay below
_SAME = 0.35  # the phase correlation, which is near 1 for tiles and near 0 for any other frame
_BROAD = 0.02  # a scene's median power over its mean; a repeating pattern has all of it in a few frequencies


def split_tiles(frame: np.ndarray) -> np.ndarray:
    """[H, W] with even sides to [H/2, W/2, 4], row by row."""
    return np.dstack(_quarters(frame))


def _quarters(frame: np.ndarray) -> list[np.ndarray]:
    height = len(frame) // 2
    width = frame.shape[1] // 2
    return [frame[y : y + height, x : x + width] for y in (0, height) for x in (0, width)]


def _details(frame: np.ndarray) -> list[np.ndarray]:
    """Each quarter's thumbnail, as its contrast against the light around."""
    details = []
    for quarter in _quarters(frame):
        step = len(quarter) // _READ_PX | 1  # odd, so that it meets every filter of a mosaic
        small = cv2.resize(quarter[::step, ::step].astype(np.float32), _THUMBNAIL_PX, interpolation=cv2.INTER_AREA)
        around = cv2.blur(small, (7, 7))
        details.append((small - around) / (small + around + 1))
    return details


def may_be_tiles(frame: np.ndarray) -> bool:
    """False if the quarters of a frame [H, W] show different things. A blank frame may be anything."""
    details = np.reshape(_details(frame), (4, -1))
    if details.std(1).max() < _FLAT:
        return True
    details /= np.linalg.norm(details, axis=1, keepdims=True) + 1e-9
    return bool(np.mean([first @ second for first, second in combinations(details, 2)]) > _ALIKE)


def are_tiles(frame: np.ndarray) -> bool:
    """True if the quarters of a frame [H, W] show one and the same scene, by their phase correlation."""
    spectra = np.fft.rfft2(_details(frame))
    sizes = np.abs(spectra)
    if np.median(sizes**2) <= _BROAD * np.mean(sizes**2):
        return False
    phases = spectra / (sizes + 1e-9)
    agreements = [np.mean((first * second.conj()).real) for first, second in combinations(phases, 2)]
    return bool(np.median(agreements) > _SAME)
