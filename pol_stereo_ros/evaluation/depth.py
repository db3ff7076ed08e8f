"""Accuracy against a true depth and mask, pooled over scenes."""

from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from ..geometry.occlusion import hidden_from_right
from ..geometry.pair import RectifiedPair
from ..io.pictures import as_bytes, depth_picture, depth_span_m, grey_picture, overlay_picture, sheet
from ..network.output import TOLERANCE_PX
from ..polarization.view import PolarizationView
from ..stereo.result import StereoResult

_WRONG_MM = 30
_SGBM_SPAN_PX = 176
_BINS = 10


class Errors(NamedTuple):
    """One value a pixel. Errors are NaN where no depth was given."""

    depth_mm: np.ndarray
    disparity_px: np.ndarray
    scored: np.ndarray  # the truth is known, and both cameras see it
    glass: np.ndarray
    masked: np.ndarray
    confidence: np.ndarray
    guessed_right: np.ndarray  # the network's disparity is within 2 px, whether it was reported or not
    in_view: np.ndarray  # the truth is known, and lies inside the right image
    called_hidden: np.ndarray
    labelled: np.ndarray  # the scene has a mask, so `glass` is known


def compare(result: StereoResult, depth_m: np.ndarray, glass: np.ndarray, labelled: bool = True) -> Errors:
    true_px = result.rig.disparity_px(depth_m)
    match_px = true_px - result.rig.cx_offset_px
    planes = Errors(
        1000 * (result.depth_m - depth_m),
        result.disparity_px - true_px,
        ~hidden_from_right(torch.from_numpy(match_px)).numpy(),
        glass,
        result.mask,
        result.confidence,
        np.abs(result.guessed_disparity_px - true_px) <= TOLERANCE_PX,
        np.abs(np.arange(match_px.shape[1]) - match_px - (match_px.shape[1] - 1) / 2) < match_px.shape[1] / 2,
        result.occlusion > 0.5,
        np.full(glass.shape, labelled),
    )
    return Errors(*(plane.ravel() for plane in planes))


def compare_masks(mask: np.ndarray, glass: np.ndarray) -> Errors:
    """For a single view, which has no depth."""
    unknown, nowhere = np.full(glass.size, np.nan, np.float32), np.zeros(glass.size, bool)
    return Errors(
        unknown, unknown, nowhere, glass.ravel(), mask.ravel(), unknown, nowhere, nowhere, nowhere, labelled=~nowhere
    )


def reliability(confidence: np.ndarray, right: np.ndarray) -> list[dict[str, float]]:
    """For each tenth of the confidence scale that has pixels: their share, mean confidence, and how many are right."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    counts, claimed, found = (np.bincount(bins, weights, _BINS) for weights in (None, confidence, right))
    return [
        {"share": round(n / len(bins), 4), "confidence": round(a / n, 3), "within_2px": round(b / n, 3)}
        for n, a, b in zip(counts.tolist(), claimed.tolist(), found.tolist(), strict=True)
        if n
    ]


def _area_under_roc(confidence: np.ndarray, right: np.ndarray) -> float:
    """The chance that a right pixel is more confident than a wrong one."""
    good, bad = (np.bincount(as_bytes(confidence[x]), minlength=256).astype(float) for x in (right, ~right))
    return good @ (bad.cumsum() - bad / 2) / (good.sum() * bad.sum()) if good.any() and bad.any() else np.nan


def figures(scenes: list[Errors]) -> dict[str, Any]:
    """A pixel without a depth misses every `within` figure, but is not `wrong`. A median is None if half have none."""
    errors = Errors(*(np.concatenate(part) for part in zip(*scenes, strict=True)))
    table: dict[str, float] = {}
    curves = {}
    for name, region in (("glass", errors.scored & errors.glass), ("opaque", errors.scored & ~errors.glass)):
        if region.any():
            size_mm = np.abs(errors.depth_mm[region])
            table[f"{name}_with_depth"] = np.isfinite(size_mm).mean()
            table[f"{name}_median_mm"] = np.median(np.where(np.isnan(size_mm), np.inf, size_mm))
            table[f"{name}_within_20mm"] = np.mean(size_mm <= 20)
            table[f"{name}_within_2px"] = np.mean(np.abs(errors.disparity_px[region]) <= TOLERANCE_PX)
            table[f"{name}_over_2px"] = np.mean(np.abs(errors.disparity_px[region]) > TOLERANCE_PX)
            table[f"{name}_wrong"] = np.mean(size_mm > _WRONG_MM)
            curve = curves[f"{name}_reliability"] = reliability(errors.confidence[region], errors.guessed_right[region])
            table[f"{name}_calibration_error"] = sum(x["share"] * abs(x["confidence"] - x["within_2px"]) for x in curve)
    if (errors.scored & errors.glass).any():
        table["glass_seen_through"] = np.mean(errors.depth_mm[errors.scored & errors.glass] > _WRONG_MM)
    masked, opaque = errors.masked & errors.labelled, ~errors.glass & errors.labelled
    if errors.glass.any():
        table["mask_iou"] = (masked & errors.glass).sum() / (masked | errors.glass).sum()
    table["false_glass"] = masked[opaque].mean() if opaque.any() else np.nan
    table["confidence_auc"] = _area_under_roc(errors.confidence[errors.scored], errors.guessed_right[errors.scored])
    hidden, called = errors.in_view & ~errors.scored, errors.in_view & errors.called_hidden
    if hidden.any():
        table["occlusion_f1"] = 2 * (hidden & called).sum() / (hidden.sum() + called.sum())
    return {name: round(float(value), 4) if np.isfinite(value) else None for name, value in table.items()} | curves


def sgbm_depth_m(pair: RectifiedPair) -> np.ndarray:
    """OpenCV's semi-global matching on the intensity, for comparison: [H, W], NaN where it gives up."""
    left, right = (
        np.pad(as_bytes((view.stokes[0] / 2).clamp(0, 1).cpu().numpy()), [(0, 0), (_SGBM_SPAN_PX, 0)])
        for view in pair.images
    )
    rig = pair.rig
    lowest = -min(int(max(rig.cx_offset_px, 0)), _SGBM_SPAN_PX // 2)
    matcher = cv2.StereoSGBM.create(lowest, _SGBM_SPAN_PX, 5, 200, 800, 1, uniquenessRatio=10)
    match_px = matcher.compute(left, right)[:, _SGBM_SPAN_PX:] / 16
    return rig.depth_m(np.where(match_px > max(lowest, -rig.cx_offset_px), match_px + rig.cx_offset_px, np.nan))


def mask_sheet(view: PolarizationView, mask: np.ndarray, glass: np.ndarray) -> np.ndarray:
    panels = {
        "Input (hue is the angle)": view.preview,
        "True mask": overlay_picture(view.intensity, glass),
        "Mask": overlay_picture(view.intensity, mask),
    }
    return sheet(panels, columns=3)


def comparison_sheet(result: StereoResult, sgbm_m: np.ndarray, depth_m: np.ndarray, glass: np.ndarray) -> np.ndarray:
    span_m = depth_span_m(depth_m)
    error_px = np.abs(result.disparity_px - result.rig.disparity_px(depth_m))
    panels = {
        "Input (hue is the angle)": result.view.preview,
        "True mask": overlay_picture(result.view.intensity, glass),
        "True depth": depth_picture(depth_m, span_m),
        "SGBM": depth_picture(sgbm_m, span_m),
        "Confidence": grey_picture(as_bytes(result.confidence)),
        "Mask": result.overlay,
        "Depth": depth_picture(result.depth_m, span_m),
        "Error (white is 4 px)": grey_picture(as_bytes(np.nan_to_num(error_px / 4).clip(0, 1))),
    }
    return sheet(panels, columns=4)
