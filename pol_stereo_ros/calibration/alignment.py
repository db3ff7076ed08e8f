"""The verdict on one pair: whether its views are in line and in the right order, and what correction they need."""

from typing import NamedTuple

import numpy as np

from ..diagnostics.findings import Finding, Level
from .estimator import Estimator
from .filter import RotationFilter, rotation_of_one_pair_deg
from .gaussian import Gaussian
from .matches import Views, find_matches
from .measurement import AXES, MIN_MATCHES, Measurement, measure
from .motion import MatchedPair

_MAX_ROTATION_DEG = 2.0  # beyond this the mount is loose, and the baseline has probably moved too
_MAX_MISFIT_PX = 1.5
_COSTLY_MISFIT_PX = 1.0
_MAX_YAW_ERROR_DEG = 0.2  # a correction that is less sure than this would itself give wrong depth
_MAX_HIDDEN_YAW_DEG = 0.25  # about 30 mm at half a metre
_BEHIND_PX = -2.0  # of disparity
_STRAY_SHARE = 0.15  # of the unique matches may be wrong
_CLEARLY_BETTER = 4.0
_RECALIBRATE = "tighten the mount and calibrate again"
_SHOW_TEXTURE = "hold it still before a scene with texture into the corners"
_UNKNOWN = Finding("alignment", Level.UNKNOWN, "the views have too little texture in common")
SWAPPED = Finding("order", Level.ERROR, "left and right are swapped: exchange the two cameras' topics or files")


class Alignment(NamedTuple):
    estimator: Estimator  # to go on with
    findings: list[Finding]
    measurement: Measurement | None

    @property
    def is_known(self) -> bool:
        return _UNKNOWN not in self.findings


def _behind_share(disparities_px: np.ndarray) -> float:
    """NaN if there are too few to tell."""
    return float(np.mean(disparities_px < _BEHIND_PX)) if len(disparities_px) >= MIN_MATCHES else np.nan


def _order(views: Views, disparities_px: np.ndarray) -> Finding:
    if _behind_share(disparities_px) > 1 - _STRAY_SHARE:
        text = (
            "the scene seems to lie behind the cameras: see that left is left, and that the calibration is this rig's"
        )
        return Finding("order", Level.ERROR, text)
    crossing_px = views[1].intrinsics[0, 2] - views[0].intrinsics[0, 2]
    if _behind_share(disparities_px) < _STRAY_SHARE < _behind_share(2 * crossing_px - disparities_px):
        return Finding("order", Level.OK, "left is left")
    return Finding(
        "order", Level.UNKNOWN, "either order fits this view: show the rig something near, that does not repeat"
    )


def _values(rotation: RotationFilter, measurement: Measurement | None) -> dict[str, float]:
    by_axis = {"correction": rotation.correction_deg}
    values = {}
    if measurement:
        values["vertical_error_px"] = measurement.vertical_error_px(rotation.correction_deg)
        values["matches"] = len(measurement.left)
        measured_deg = rotation_of_one_pair_deg(measurement.state)
        by_axis |= {"measured": measured_deg.mean, "sigma": measured_deg.sigma}
    for name, angles_deg in by_axis.items():
        values |= {f"{axis}_{name}_deg": float(x) for axis, x in zip(AXES, angles_deg, strict=True)}
    return values


def _moved(correction_deg: np.ndarray) -> str:
    angles = ", ".join(f"{axis} {angle:+.2f}" for axis, angle in zip(AXES, correction_deg, strict=True) if angle)
    return f"the rig has moved since its calibration, by {angles} degrees"


def _yaw_error_deg(estimate_deg: Gaussian, correction_deg: np.ndarray) -> float:
    """How far the correction's yaw may well be off."""
    return float(max(estimate_deg.sigma[1], abs(estimate_deg.mean[1] - correction_deg[1])))


def _of_correction(rotation: RotationFilter, self_rectify: bool) -> tuple[Level, str]:
    correction_deg = rotation.correction_deg
    moved = _moved(correction_deg)
    yaw_error_deg = _yaw_error_deg(rotation.rotation_deg, correction_deg)
    hidden_yaw_deg = min(yaw_error_deg, np.abs(correction_deg).max())  # a knock hides about as much as it shows
    if hidden_yaw_deg > (_MAX_YAW_ERROR_DEG if correction_deg[1] else _MAX_HIDDEN_YAW_DEG):
        return Level.ERROR, f"the rig has moved, and this view cannot tell how far: {_SHOW_TEXTURE}"
    if not self_rectify:
        return Level.ERROR, f"{moved}: turn self_rectify on, or {_RECALIBRATE}"
    if hidden_yaw_deg > _MAX_YAW_ERROR_DEG:
        hidden = f"this view could hide {hidden_yaw_deg:.1f} degrees of yaw, which shifts all depth"
        return Level.WARNING, f"{moved}. That is corrected, but {hidden}: {_SHOW_TEXTURE}"
    return Level.WARNING, f"{moved}. That is corrected: tighten the mount, and save the corrected calibration"


def _refusal(views: Views, measurement: Measurement, correction_deg: np.ndarray) -> Finding | None:
    """For a pair that no correction would set right."""
    advice = f"see that the calibration is this rig's; if it is, {_RECALIBRATE}"
    if measurement.misfit_px > _MAX_MISFIT_PX:
        text = f"the views are {measurement.misfit_px:.1f} px out of line, which no rotation explains: {advice}"
        return Finding("alignment", Level.ERROR, text, {"vertical_error_px": measurement.misfit_px})
    if np.abs(correction_deg).max() > _MAX_ROTATION_DEG:
        text = f"the views are {np.abs(correction_deg).max():.1f} degrees apart, too far out of line to correct"
        return Finding("alignment", Level.ERROR, f"{text}: {advice}")
    order = _order(views, measurement.disparities_px(correction_deg))
    return order if order.level is Level.ERROR else None


def check_alignment(views: Views, applied_deg: np.ndarray, before: Estimator, self_rectify: bool) -> Alignment:
    """`views` were rectified with the rotation `applied_deg` [3]. A pair that is past correcting teaches nothing."""
    matches = find_matches(views)
    measurement = measure(views, matches, applied_deg)
    estimator = before.updated(MatchedPair(views, matches, applied_deg), measurement.state if measurement else None)
    correction_deg = estimator.filter.correction_deg
    if measurement and (refusal := _refusal(views, measurement, correction_deg)):
        return Alignment(before, [refusal], measurement)
    values = _values(estimator.filter, measurement)
    if correction_deg.any():
        level, text = _of_correction(estimator.filter, self_rectify)
    elif measurement is None:
        return Alignment(estimator, [_UNKNOWN], None)
    elif measurement.misfit_px > _COSTLY_MISFIT_PX:
        level = Level.WARNING
        text = f"the vertical error is {measurement.misfit_px:.2f} px at the working size, which costs accuracy"
        text += f": {_RECALIBRATE}"
    else:
        level = Level.OK
        text = f"the vertical error is {values['vertical_error_px']:.2f} px at the working size"
    findings = [Finding("alignment", level, text, values)]
    if measurement:
        findings.insert(0, _order(views, measurement.disparities_px(correction_deg)))
        if _yaw_error_deg(rotation_of_one_pair_deg(measurement.state), correction_deg) > _MAX_YAW_ERROR_DEG:
            findings.append(Finding("yaw", Level.UNKNOWN, "it needs texture in the view's corners, and a short lens"))
    return Alignment(estimator, findings, measurement)


def fit_better(exchanged: Views, applied_deg: np.ndarray, given: Measurement | None) -> bool:
    """Whether the views of the exchanged frames are in line, and clearly more so than those that were given.

    Swapped frames get each other's calibration, so they may look like a knock.
    """
    measurement = measure(exchanged, find_matches(exchanged), applied_deg)
    if measurement is None or given is None:
        return False
    given_px, exchanged_px = (
        x.vertical_error_px(applied_deg) if _behind_share(x.disparities_px(applied_deg)) < 0.5 else np.inf
        for x in (given, measurement)
    )
    return exchanged_px < min(_COSTLY_MISFIT_PX, given_px / _CLEARLY_BETTER)
