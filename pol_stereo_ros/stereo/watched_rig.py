"""A front end together with the monitor that checks its pairs and corrects its right view."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..calibration.monitor import RigMonitor
from ..calibration.rotation import rotation
from ..geometry.camera import Camera
from ..geometry.pair import RectifiedPair
from .frontend import Frontend


class WatchedRig:
    """For one calibration, frame size and sensor. Only the right view turns, so the outputs' frame stays."""

    def __init__(self, calibrated: Frontend) -> None:
        self._calibrated = self._mended = calibrated
        self._mended_deg = np.zeros(3)
        self.recipe = calibrated.recipe
        self.monitor = RigMonitor(calibrated.sensor, mending=True)

    def start_afresh(self, mending: bool, background: bool = False) -> None:
        """Forget every earlier pair."""
        self.monitor = RigMonitor(self._calibrated.sensor, mending, background)

    def _cameras(self, turn_deg: np.ndarray) -> tuple[Camera, Camera]:
        left, right = self._calibrated.cameras
        return left, replace(right, rectified_from_cam=rotation(turn_deg).as_matrix() @ right.rectified_from_cam)

    @property
    def mended_cameras(self) -> tuple[Camera, Camera]:
        return self._cameras(self.monitor.turn_deg)

    def rectified(
        self, frames: Sequence[np.ndarray], turn_deg: np.ndarray, world_from_cam: np.ndarray | None = None
    ) -> RectifiedPair:
        """With the right view turned by `turn_deg` [3], and unchecked."""
        if not turn_deg.any():
            return self._calibrated(frames[0], frames[1], world_from_cam)
        if not np.array_equal(turn_deg, self._mended_deg):
            self._mended = self._calibrated.with_cameras(self._cameras(turn_deg))
            self._mended_deg = turn_deg
        return self._mended(frames[0], frames[1], world_from_cam)

    def checked(
        self, frames: Sequence[np.ndarray], world_from_cam: np.ndarray | None = None, insist: bool = False
    ) -> RectifiedPair:
        return self.monitor.admit(frames, partial(self.rectified, world_from_cam=world_from_cam), insist)
