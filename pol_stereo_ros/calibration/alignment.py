"""Whether the two views are in line, in the right order, and whether a turn of the right one mends them."""

from typing import NamedTuple

import numpy as np

from ..diagnostics.findings import Finding, Level
from .correction import MAX_SIGMA_DEG, Correction
from .matches import GreyView, Matches, find_matches, find_rough_matches
from .rotation import AXES, MIN_MATCHES, fit_turn, misfit_px, turned, vertical_errors_px
from .sharpening import sharpened

MAX_TURN_DEG = 2.0  # beyond this the mount is loose, and the baseline has probably moved too
_MAX_MISFIT_PX = 1.5
_DOUBTFUL_MISFIT_PX = 0.5
_MAX_HIDDEN_YAW_DEG = 0.25  # about 30 mm at half a metre
_FAR_OUT_PX = 4.0
_MANY_MATCHES = 60
_FEW_MATCHES = 10
_SHARP_YAW_DEG = 0.06
_SUSPECT_SIGMAS = 2.5
_BEHIND_PX = -2.0  # of disparity
_RECALIBRATE = "tighten the mount and calibrate again"
SWAPPED = Finding("order", Level.ERROR, "left and right are swapped: exchange the two cameras' topics or files")
_UNKNOWN = Finding("alignment", Level.UNKNOWN, "the views have too little texture in common")


class Alignment(NamedTuple):
    correction: Correction
    findings: list[Finding]

    @property
    def is_known(self) -> bool:
        return _UNKNOWN not in self.findings

    @property
    def vertical_error_px(self) -> float:
        """What is left after the correction."""
        return min(finding.values.get("vertical_error_px", np.inf) for finding in self.findings)


def _angles(turn_deg: np.ndarray) -> str:
    return ", ".join(f"{axis} {angle:+.2f}" for axis, angle in zip(AXES, turn_deg, strict=True) if angle) + " degrees"


def _are_swapped(matches: Matches) -> bool:
    """Whether the scene lies behind the cameras."""
    in_line = matches.only(np.abs(vertical_errors_px(matches)) < _FAR_OUT_PX)
    disparities_px = in_line.focal_px * (in_line.left - in_line.right)[:, 0]
    return len(disparities_px) >= _FEW_MATCHES and bool(np.mean(disparities_px < _BEHIND_PX) > 0.7)


def _order(matches: Matches, views: tuple[GreyView, GreyView]) -> Finding:
    """For matches in front of the cameras. Where the views cross before the scene, either order puts them there."""
    disparities_px = matches.focal_px * (matches.left - matches.right)[:, 0]
    crossing_px = views[1].intrinsics[0, 2] - views[0].intrinsics[0, 2]
    if np.mean(disparities_px > crossing_px) > 0.1:
        return Finding("order", Level.OK, "left is left")
    top, bottom = (np.median(half) for half in np.array_split(disparities_px[matches.left[:, 1].argsort()], 2))
    if top > bottom - _BEHIND_PX:
        text = "left and right may be swapped: the scene lies beyond where the views cross, and leans towards them"
        return Finding("order", Level.WARNING, text)
    return Finding("order", Level.UNKNOWN, "show the rig something nearer than where its views cross")


def _far_out(error_px: float) -> Finding:
    text = f"the views are {error_px:.1f} px out of line, which no small turn explains: "
    text += f"see that the calibration is this rig's; if it is, {_RECALIBRATE}"
    return Finding("alignment", Level.ERROR, text, {"vertical_error_px": error_px})


def _without_fit(views: tuple[GreyView, GreyView], corners: Matches, thorough: bool) -> Finding:
    if _are_swapped(corners):
        return SWAPPED
    if thorough or len(corners.left) >= _MANY_MATCHES:
        errors_px = np.abs(vertical_errors_px(find_rough_matches(views)))
        if len(errors_px) >= MIN_MATCHES and np.percentile(errors_px, 30) > _FAR_OUT_PX:
            return _far_out(float(np.median(errors_px)))
    return _UNKNOWN


def _values(correction: Correction, corners: Matches) -> dict[str, float]:
    values = {"vertical_error_px": misfit_px(corners, correction.turn_deg), "matches": len(corners.left)}
    values |= {f"{axis}_correction_deg": float(x) for axis, x in zip(AXES, correction.turn_deg, strict=True)}
    if measured := correction.measured:
        values |= {f"{axis}_measured_deg": float(x) for axis, x in zip(AXES, measured.turn_deg, strict=True)}
        values |= {f"{axis}_sigma_deg": float(x) for axis, x in zip(AXES, measured.sigma_deg, strict=True)}
    return values


def _yaw_doubt_deg(correction: Correction) -> float:
    """How far the yaw in use may be off, going by the vertical errors."""
    if (measured := correction.measured) is None:
        return 0.0
    difference_deg = abs(measured.turn_deg[1] - correction.turn_deg[1])
    return float(difference_deg if difference_deg > _SUSPECT_SIGMAS * measured.sigma_deg[1] else measured.sigma_deg[1])


def _hidden_yaw_deg(correction: Correction) -> float:
    """Of a knock that shows in pitch or roll alone. It may hide about as much yaw as it shows of those."""
    if correction.estimated[1] or not correction.estimated.any():
        return 0.0
    return min(_yaw_doubt_deg(correction), float(np.abs(correction.turn_deg).max()))


def _verdict(correction: Correction, values: dict[str, float], mending: bool) -> tuple[Level, str]:
    moved = f"the rig has moved since its calibration, by {_angles(correction.turn_deg)}"
    error = f"{values['vertical_error_px']:.2f} px"
    if np.abs(correction.turn_deg).max() > MAX_TURN_DEG:
        return Level.ERROR, f"{moved}, which is too far out of line to correct: {_RECALIBRATE}"
    hidden_yaw_deg = _hidden_yaw_deg(correction)
    if not correction.is_sure or hidden_yaw_deg > _MAX_HIDDEN_YAW_DEG:
        return Level.ERROR, "the rig has moved, and this view cannot tell how far: show it texture into the corners"
    if correction.turn_deg.any() and not mending:
        return Level.ERROR, f"{moved}: turn self_rectify on, or {_RECALIBRATE}"
    if values["matches"] >= _MANY_MATCHES and values["vertical_error_px"] > _DOUBTFUL_MISFIT_PX:
        return Level.WARNING, f"the vertical error is {error} at the working size, which costs accuracy: {_RECALIBRATE}"
    if not correction.turn_deg.any():
        return Level.OK, f"the vertical error is {error} at the working size, over {values['matches']} matches"
    if hidden_yaw_deg > MAX_SIGMA_DEG:
        doubt = f"this view could hide {hidden_yaw_deg:.1f} degrees of yaw, which shifts all depth"
        return Level.WARNING, f"{moved}. That is corrected, but {doubt}: show the rig texture into the corners"
    return Level.WARNING, f"{moved}. That is corrected: tighten the mount, and save the mended calibration"


def _needs_sharpening(before: Correction, after: Correction, thorough: bool) -> bool:
    if after.estimated.any():
        return thorough or after.knocked
    measured = after.measured
    if not thorough or measured is None or after.view == before.view:
        return False
    sigma_deg = measured.sigma_deg[1]
    return bool(sigma_deg > _SHARP_YAW_DEG or abs(measured.turn_deg[1] - after.turn_deg[1]) > 2 * sigma_deg)


def check_alignment(
    views: tuple[GreyView, GreyView], applied_deg: np.ndarray, before: Correction, mending: bool, thorough: bool
) -> Alignment:
    """`views` were rectified with the turn `applied_deg`. `thorough` spends some 100 ms more on a doubtful pair."""
    corners = turned(find_matches(views), -applied_deg)
    fit = fit_turn(corners)
    left_over_px = misfit_px(corners, fit.estimate.turn_deg) if fit else 0.0
    if left_over_px > _MAX_MISFIT_PX and len(corners.left) >= _MANY_MATCHES:
        return Alignment(before, [_far_out(left_over_px)])
    if len(corners.left) < _FEW_MATCHES:
        return Alignment(before, [_without_fit(views, corners, thorough)])
    correction = before.updated(corners, fit)
    if fit is None and correction.view != before.view:  # not even an earlier pair of this view to go by
        finding = _without_fit(views, corners, thorough)
        return Alignment(correction if finding.level is Level.UNKNOWN else before, [finding])
    if _are_swapped(turned(corners, correction.turn_deg)):
        return Alignment(before, [SWAPPED])
    if fit and _needs_sharpening(before, correction, thorough):
        correction = before.updated(corners, sharpened(views, applied_deg, fit, before.turn_deg[1]))
    values = _values(correction, corners)
    level, text = _verdict(correction, values, mending)
    if not correction.pool and level is Level.OK:
        return Alignment(correction, [_UNKNOWN])
    findings = [_order(corners, views), Finding("alignment", level, text, values)]
    if _yaw_doubt_deg(correction) > MAX_SIGMA_DEG:
        findings.append(Finding("yaw", Level.UNKNOWN, "it needs texture in the corners of the view, and a short lens"))
    too_far = np.abs(correction.turn_deg).max() > MAX_TURN_DEG
    return Alignment(before if too_far else correction, findings)
