"""The pipeline's first stage: two frames to a rectified pair that has been checked, and corrected if need be."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..base.options import parse_size
from ..calibration.monitor import RigMonitor
from ..diagnostics.findings import Finding, RigError, WithheldPairError
from ..geometry.camera import Camera
from ..geometry.pair import RectifiedPair
from ..polarization.frames import standard_frame
from ..runtime.executor import Executor
from ..settings import StereoSettings
from .frontend import Frontend, corrected, frame_size_px

Cameras = tuple[Camera, Camera]
PairHandler = Callable[[RectifiedPair], object]


def _rectified(frontend: Frontend, frames: Sequence[np.ndarray], correction_deg: np.ndarray) -> RectifiedPair:
    frontend.correct(correction_deg)
    return frontend(frames[0], frames[1])


class Rectification:
    """Only the right view is ever corrected, so the outputs' frame stays. `StereoPipeline` explains the arguments."""

    def __init__(
        self,
        settings: StereoSettings,
        device: torch.device,
        executor: Executor | None = None,
        streaming: bool = False,
        consecutive: bool = False,
    ) -> None:
        self._settings = settings
        self._device = device
        self._executor = executor
        self._streaming = streaming
        self._consecutive = consecutive or streaming
        self._frontend: Frontend | None = None
        self._monitor = self._new_monitor()

    def configure(self, settings: StereoSettings) -> None:
        before = self._settings
        self._settings = settings
        if (settings.check_rig, settings.self_rectify) != (before.check_rig, before.self_rectify):
            self._monitor = self._new_monitor()

    @property
    def has_started(self) -> bool:
        """Before the first pair, the front end has yet to be compiled."""
        return self._frontend is not None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the checks last found in the frames and the rig."""
        return self._monitor.findings

    @property
    def checks_cpu_s_per_pair(self) -> float:
        return self._monitor.cpu_s_per_pair

    @property
    def correction_deg(self) -> np.ndarray:
        """[3]: the pitch, yaw and roll by which the right view is rotated."""
        return self._monitor.correction_deg

    @property
    def corrected_cameras(self) -> Cameras | None:
        """The last pair's calibration with its correction in it, or None if it needed none."""
        if self._frontend is None or not self.correction_deg.any():
            return None
        left, right = self._frontend.cameras
        return left, corrected(right, self.correction_deg)

    def _new_monitor(self) -> RigMonitor:
        return RigMonitor(self._settings.sensor_settings(), self._settings.self_rectify, background=self._streaming)

    def _frontend_for(self, cameras: Cameras, size_px: tuple[int, int]) -> Frontend:
        limit_px = parse_size(self._settings.working_size, "working_size")
        recipe = cameras, size_px, self._settings.sensor_settings(), limit_px
        if self._frontend is None or self._frontend.recipe != recipe:
            self._frontend = Frontend(*recipe, self._device, self._executor)
            self._monitor = self._new_monitor()
        elif not self._consecutive:
            self._monitor = self._new_monitor()
        return self._frontend

    def unchecked(self, left: np.ndarray, right: np.ndarray, cameras: Cameras) -> RectifiedPair:
        """With the correction that earlier pairs of a sequence have led to."""
        frames = [standard_frame(frame, self._settings) for frame in (left, right)]
        return _rectified(self._frontend_for(cameras, frame_size_px(*frames)), frames, self.correction_deg)

    def __call__(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: Cameras,
        world_from_cam: np.ndarray | None = None,
        check_now: bool = False,
        on_pair: PairHandler | None = None,
    ) -> RectifiedPair:
        frames = [standard_frame(frame, self._settings) for frame in (left, right)]
        rectify = partial(_rectified, self._frontend_for(cameras, frame_size_px(*frames)))
        try:
            if self._settings.check_rig:
                pair = self._monitor.admit(frames, rectify, check_now)
            else:
                pair = rectify(frames, self.correction_deg)
        except (RigError, WithheldPairError):
            if on_pair:
                on_pair(rectify(frames, self.correction_deg))
            raise
        if on_pair:
            on_pair(pair)
        return replace(pair, world_from_cam=world_from_cam)

    def confirm(self) -> None:
        """Raise if the checks on another thread have found something amiss since the last pair."""
        if self._settings.check_rig:
            self._monitor.confirm()
