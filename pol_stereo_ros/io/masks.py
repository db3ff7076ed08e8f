"""Masks, as labelling tools write them: every class but the background is the object."""

from pathlib import Path

import cv2
import numpy as np

from ..base.errors import InputError
from .decoding import decode_file

_MOST_LABELS = 63  # a grey mask with no higher value holds object numbers, and not shades
_BLACK_LEVELS = 4  # by which JPEG lifts black
_SOLID_SHARE = 0.25  # of a class's pixels lie inside it; the shades of a soft edge have no inside
_NOISE_SHARE = 1 / 8  # of the highest contrast, which JPEG's ripples stay below
_BACKGROUND_SHARE = 0.5  # of the border, for a colour to be taken for the background
_DOUBTFUL_SHARE = 0.9  # of the border, for the object to look like the background


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _background(image: np.ndarray, name: str) -> np.ndarray:
    """[C]: black, or a grey mask's darkest shade. Among colours without black, the one that runs round the image."""
    darkest = image.min() if image.shape[2] == 1 and np.ptp(image) else 0
    is_dark = image.max(2) <= darkest + _BLACK_LEVELS
    if is_dark.any() and not _border(is_dark).any():
        return np.median(image[is_dark], axis=0)
    candidates = _border(image)[_border(is_dark)] if is_dark.any() else _border(image)
    colours, counts = np.unique(candidates, axis=0, return_counts=True)
    if is_dark.any() or (image.shape[2] > 1 and counts.max() >= _BACKGROUND_SHARE * counts.sum()):
        return colours[counts.argmax()]
    if image.shape[2] == 1:
        return np.zeros(1, np.float32)  # one shade all over, and it is not black
    raise InputError(f"{name} has no black, and no colour runs round it: make its background black or transparent")


def _differing(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    """[H, W] bool: each solid class but the background, and each soft edge or thin line down to half its contrast."""
    contrast = np.abs(image - background).max(2)
    count, blobs = cv2.connectedComponents((contrast > 0).view(np.uint8))
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, blobs[contrast > 0], contrast[contrast > 0])
    strong = contrast > np.maximum(peaks[blobs] / 2, _NOISE_SHARE * peaks.max())
    weak = (contrast > 0) & ~strong
    inside = cv2.morphologyEx(contrast, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    classes = np.unique(contrast[weak], return_inverse=True)[1]
    is_solid = np.bincount(classes, inside[weak]) > _SOLID_SHARE * np.bincount(classes)
    strong[weak] = is_solid[classes]
    return strong


def mask_from(image: np.ndarray, name: str, may_fill_view: bool = False) -> np.ndarray:
    """[H, W] bool from a mask's pixels [H, W] or [H, W, C].

    White all round the border may be a pane, or the paper behind a black object. It is refused unless `may_fill_view`.
    """
    is_integer = image.dtype.kind in "iu"
    image = np.nan_to_num(np.atleast_3d(image).astype(np.float32))
    if image.shape[2] in (2, 4):
        alpha = image[..., -1:]
        if alpha.min() <= alpha.max() / 2:
            return _differing(alpha, alpha.min((0, 1)))
        image = image[..., :-1]
    if (image == image[..., :1]).all():
        image = image[..., :1]
        if is_integer and image.max() <= _MOST_LABELS:
            return image[..., 0] > 0
    if not is_integer and image.max() <= 1:  # probabilities
        return image.max(2) > 0.5
    mask = _differing(image, _background(image, name))
    if not may_fill_view and mask.mean() > 0.5 and _border(mask).mean() > _DOUBTFUL_SHARE:
        raise InputError(
            f"{name} is {mask.mean():.0%} light, out to its border, so its background may be the light part: "
            "if so, invert it. If the object does fill the view, save the mask as 0 and 1, or on a clear background"
        )
    return mask


def read_mask(path: Path, may_fill_view: bool = False) -> np.ndarray:
    """[H, W] bool. Tools save the object as 1, as 255, as object numbers, in colours, or in the alpha channel."""
    return mask_from(decode_file(path.read_bytes(), str(path)), str(path), may_fill_view)
