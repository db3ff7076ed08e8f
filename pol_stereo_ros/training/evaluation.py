"""Accuracy against a true depth and mask, pooled over scenes."""

from typing import NamedTuple

import numpy as np
import torch

from ..geometry.occlusion import hidden_from_right
from ..pictures import as_bytes, depth_picture, depth_span_m, grey_picture, overlay_picture, sheet
from ..result import StereoResult

_WRONG_MM = 30


class Errors(NamedTuple):
    """One value a pixel. Errors are NaN where no depth was given."""

    depth_mm: np.ndarray
    disparity_px: np.ndarray
    scored: np.ndarray  # the truth is known, and both cameras see it
    glass: np.ndarray
    masked: np.ndarray


def compare(result: StereoResult, depth_m: np.ndarray, glass: np.ndarray) -> Errors:
    true_px = result.rig.disparity_px(depth_m)
    hidden = hidden_from_right(torch.from_numpy(true_px - result.rig.cx_offset_px)).numpy()
    planes = 1000 * (result.depth_m - depth_m), result.disparity_px - true_px, ~hidden, glass, result.mask
    return Errors(*(plane.ravel() for plane in planes))


def figures(scenes: list[Errors]) -> dict[str, float | None]:
    """A pixel without a depth misses every `within` figure, but is not `wrong`. A median is None if half have none."""
    errors = Errors(*(np.concatenate(part) for part in zip(*scenes, strict=True)))
    table: dict[str, float] = {}
    for name, region in (("glass", errors.scored & errors.glass), ("opaque", errors.scored & ~errors.glass)):
        if region.any():
            size_mm = np.abs(errors.depth_mm[region])
            table[f"{name}_with_depth"] = np.isfinite(size_mm).mean()
            table[f"{name}_median_mm"] = np.median(np.where(np.isnan(size_mm), np.inf, size_mm))
            table[f"{name}_within_20mm"] = np.mean(size_mm <= 20)
            table[f"{name}_within_2px"] = np.mean(np.abs(errors.disparity_px[region]) <= 2)
            table[f"{name}_wrong"] = np.mean(size_mm > _WRONG_MM)
    if (errors.scored & errors.glass).any():
        table["glass_seen_through"] = np.mean(errors.depth_mm[errors.scored & errors.glass] > _WRONG_MM)
        table["mask_iou"] = (errors.masked & errors.glass).sum() / (errors.masked | errors.glass).sum()
    table["false_glass"] = (errors.masked & ~errors.glass).sum() / max((~errors.glass).sum(), 1)
    return {name: round(float(value), 4) if np.isfinite(value) else None for name, value in table.items()}


def comparison_sheet(result: StereoResult, depth_m: np.ndarray, glass: np.ndarray) -> np.ndarray:
    span_m = depth_span_m(depth_m)
    error_px = np.abs(result.disparity_px - result.rig.disparity_px(depth_m))
    panels = {
        "True mask": overlay_picture(result.view.intensity, glass),
        "True depth": depth_picture(depth_m, span_m),
        "Error (white is 4 px)": grey_picture(as_bytes(np.nan_to_num(error_px / 4).clip(0, 1))),
        "Mask": result.overlay,
        "Depth": depth_picture(result.depth_m, span_m),
        "Confidence": grey_picture(as_bytes(result.confidence)),
    }
    return sheet(panels, columns=3)
