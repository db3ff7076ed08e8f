"""The checks that need nothing but one pair of frames. To add one, write it in this folder and list it here."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..polarization.sensor import SensorSettings
from .findings import SIDES, Finding
from .frame_layout import check_layout
from .levels import check_exposure
from .mosaic import check_mosaic
from .streams import check_two_cameras

# A check returns None where it does not apply.
FRAME_CHECKS: tuple[Callable[[np.ndarray, SensorSettings], Finding | None], ...] = (
    check_exposure,
    check_layout,
    check_mosaic,
)
PAIR_CHECKS: tuple[Callable[[Sequence[np.ndarray]], Finding | None], ...] = (check_two_cameras,)


def of_side(side: str, finding: Finding) -> Finding:
    return replace(finding, name=f"{side} {finding.name}")


def check_raw_frames(frames: Sequence[np.ndarray], settings: SensorSettings) -> list[Finding]:
    """`frames` are the left and the right one, of one size."""
    findings = [
        of_side(side, finding)
        for check in FRAME_CHECKS
        for side, frame in zip(SIDES, frames, strict=True)
        if (finding := check(frame, settings))
    ]
    return findings + [finding for pair_check in PAIR_CHECKS if (finding := pair_check(frames))]
