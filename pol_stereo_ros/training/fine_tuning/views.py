"""What each camera sees of a still scene: its light, and the matches on which both cameras agree."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ...geometry.pair import RectifiedPair
from ...pipeline import StereoPipeline
from ...polarization.stokes import StokesImage

_AGREEMENT_PX = 1.0


class View(NamedTuple):
    """Each is [H, W] and rectified."""

    light: np.ndarray
    disparity_px: np.ndarray  # NaN unless it is confident, and the other view gives the same


def mean_pair(pairs: list[RectifiedPair]) -> RectifiedPair:
    """Pairs of a still scene as one with less noise."""
    left, right = (
        images[0]._replace(stokes=torch.stack([image.stokes for image in images]).mean(0))
        for images in zip(*(pair.images for pair in pairs), strict=True)
    )
    return replace(pairs[0], left=left, right=right)


def _flipped(image: StokesImage) -> StokesImage:
    signs = image.stokes.new_tensor([1, 1, -1])[:, None, None]
    return StokesImage(image.stokes.flip(-1) * signs, image.saturated.flip(-1))


def _mirrored(pair: RectifiedPair) -> RectifiedPair:
    """In a mirror the right view is a left one, and every match keeps its value."""
    left_covered, right_covered = pair.right_covered.flip(-1), pair.left_covered.flip(-1)
    left, right = _flipped(pair.right), _flipped(pair.left)
    return replace(pair, left=left, right=right, left_covered=left_covered, right_covered=right_covered)


def _agreed(disparity_px: np.ndarray, shift_px: np.ndarray, other_px: np.ndarray) -> np.ndarray:
    width = disparity_px.shape[1]
    columns = np.rint(np.arange(width) + np.nan_to_num(shift_px)).clip(0, width - 1).astype(int)
    agrees = np.abs(np.take_along_axis(other_px, columns, 1) - disparity_px) <= _AGREEMENT_PX
    return np.where(agrees, disparity_px, np.float32("nan"))


def light_of(image: StokesImage) -> np.ndarray:
    return image.stokes[0].cpu().numpy()


def both_views(pipeline: StereoPipeline, pair: RectifiedPair) -> tuple[View, View]:
    left = pipeline.matching(pair, pipeline.settings)
    mirrored = pipeline.matching(_mirrored(pair), pipeline.settings)
    right_px, offset_px = mirrored.disparity_px[:, ::-1], pair.rig.cx_offset_px
    left_px = _agreed(left.disparity_px, offset_px - left.disparity_px, mirrored.guessed_disparity_px[:, ::-1])
    right_px = _agreed(right_px, right_px - offset_px, left.guessed_disparity_px)
    return View(light_of(pair.left), left_px), View(light_of(pair.right), right_px)
