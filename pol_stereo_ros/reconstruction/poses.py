"""Refining the poses: one hand-eye correction, a small one for each view, and the views that fit no pose.

The rays that test the poses come from the images alone, so wrong poses cannot make themselves look right.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..base.errors import InputError
from ..geometry.poses import hand_eye_report
from .adjustment import Adjustment, Evidence, RayPairs, adjust, misses, transforms
from .checks import MIN_VIEWS

MOST_MISS_PX = 1.0  # the median gap between rays that should meet
_FEWEST_PAIRS = 6  # of rays, to judge a view by
_TIMES_TYPICAL = 3  # a view whose rays miss by so much more than the others' does not fit
_MOST_OWN_TURN_RAD = np.radians(3)
_MOST_OWN_SHIFT = 0.05  # of the cameras' distance
_MOST_LEFT_OUT = 1 / 3
_NEGLIGIBLE_PX = 0.25  # a correction that mends no view by this much is not made


@dataclass(frozen=True)
class RefinedPoses:
    """Each correction is a matrix [4, 4] that multiplies a given world_from_cam on the right."""

    corrections: dict[str, np.ndarray]  # of the views that are kept, by name; the hand-eye correction is part of each
    left_out: dict[str, str]  # why, by name
    hand_eye: np.ndarray
    hand_eye_sigma_deg: float  # about its least certain axis
    scatter: float  # the views' median own shift, in the poses' unit
    distance: float  # from the cameras to the object, in that unit
    given_miss_px: float | None  # None if too few views have rays to test
    miss_px: float | None

    def in_frame(self, old_from_new: np.ndarray) -> "RefinedPoses":
        """With the hand-eye correction for poses of another frame of the camera."""
        return replace(self, hand_eye=np.linalg.inv(old_from_new) @ self.hand_eye @ old_from_new)

    def hand_eye_report(self) -> dict[str, Any]:
        return hand_eye_report(self.hand_eye, self.hand_eye_sigma_deg)


def _among(kept: np.ndarray, source: Evidence, poses: np.ndarray) -> RayPairs:
    pairs = source(poses)
    return pairs.where(kept[pairs.views].all(1))


def _misses_rad(sources: Sequence[Evidence], poses: np.ndarray, distance: float) -> np.ndarray:
    """[V]: each view's median miss, by the source that it fits worst; NaN if none tests it."""
    worst = np.full(len(poses), np.nan)
    for source in sources:
        pairs = source(poses)
        found = misses(pairs, poses, distance)
        for index in range(len(poses)):
            offered = np.count_nonzero(pairs.views == index)
            angles_rad = np.abs(found.angles_rad[(found.views == index).any(1)])
            if offered >= _FEWEST_PAIRS:
                meet = len(angles_rad) >= offered / 3
                worst[index] = np.fmax(worst[index], np.median(angles_rad) if meet else 1.0)
    return worst


def _typical(misses_px: np.ndarray) -> float | None:
    return float(np.nanmedian(misses_px)) if np.isfinite(misses_px).mean() > 0.5 else None


def _misfit(own: np.ndarray, miss_px: float, typical_px: float, untested_is_misfit: bool) -> str:
    """Why a view is to be left out; empty if it is not."""
    if np.isnan(miss_px):
        return "its table matches no other view's" if untested_is_misfit else ""
    if miss_px > max(MOST_MISS_PX, _TIMES_TYPICAL * typical_px):
        return "no pose near its own makes it agree with the other views"
    if np.linalg.norm(own[:3]) > _MOST_OWN_TURN_RAD or np.linalg.norm(own[3:]) > _MOST_OWN_SHIFT:
        return "its pose is too far off to be corrected"
    return ""


def refine_poses(
    given: dict[str, np.ndarray],
    sources: Sequence[Evidence],
    distance: float,
    pixel_rad: float,
    *,
    correct: bool,
    masks_given: bool,
) -> RefinedPoses:
    """`given` holds each view's world_from_cam. Without `correct`, the poses are only tested.

    Raises InputError if they cannot be trusted.
    """
    names = list(given)
    poses = np.array(list(given.values()))
    given_px = _misses_rad(sources, poses, distance) / pixel_rad
    kept = np.ones(len(names), bool)
    left_out: dict[str, str] = {}
    found = Adjustment(np.zeros(6), np.zeros((len(names), 6)), np.zeros(6))
    corrected_px = given_px
    while correct and (left_out or _typical(given_px) is not None):
        remaining = [partial(_among, kept, source) for source in sources]
        found = adjust(poses, remaining, distance, pixel_rad)
        corrected = poses @ transforms(found.shared + found.own, distance)
        corrected_px = _misses_rad(remaining, corrected, distance) / pixel_rad
        typical_px = _typical(corrected_px[kept]) or 0.0
        causes = {i: _misfit(found.own[i], corrected_px[i], typical_px, not masks_given) for i in np.flatnonzero(kept)}
        if not (misfits := {i: cause for i, cause in causes.items() if cause}):
            break
        kept[list(misfits)] = False
        left_out |= {names[i]: cause for i, cause in misfits.items()}
        if len(left_out) > _MOST_LEFT_OUT * len(names) or kept.sum() < MIN_VIEWS:
            raise InputError(
                f"{len(left_out)} of {len(names)} views fit no pose ({', '.join(sorted(left_out))}): "
                "check that each pose belongs to its images, and that the object did not move"
            )
    if not (given_px - corrected_px > _NEGLIGIBLE_PX).any():
        found = found._replace(shared=0 * found.shared, own=0 * found.own)
        corrected_px = given_px
    corrections = transforms(found.shared + found.own, distance)
    refined = RefinedPoses(
        corrections={names[i]: corrections[i] for i in np.flatnonzero(kept)},
        left_out=left_out,
        hand_eye=transforms(found.shared[None], distance)[0],
        hand_eye_sigma_deg=float(np.degrees(found.shared_sigma[:3].max())),
        scatter=float(distance * np.median(np.linalg.norm(found.own[kept, 3:], axis=1))),
        distance=distance,
        given_miss_px=_typical(given_px),
        miss_px=_typical(corrected_px[kept]),
    )
    _check(refined.miss_px, correct, masks_given)
    return refined


def _check(miss_px: float | None, corrected: bool, masks_given: bool) -> None:
    if miss_px is None and corrected and not masks_given:
        raise InputError(
            "the poses cannot be checked, because the table's texture does not match between views: use a table with "
            "fine texture, give masks, or turn refine_poses off to trust the poses as they are"
        )
    if miss_px is not None and miss_px > MOST_MISS_PX:
        advice = "check the poses, the calibration and the masks" if corrected else "turn refine_poses on"
        raise InputError(
            f"the views disagree under their poses: rays that should meet miss by {miss_px:.1f} px, "
            f"and the limit is {MOST_MISS_PX:g}; {advice}"
        )
