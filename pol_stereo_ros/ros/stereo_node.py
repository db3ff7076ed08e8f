"""Two raw polarization streams in; depth, masks and clouds out."""

import time
from pathlib import Path

import numpy as np
from std_msgs.msg import Header

from ..errors import InputError
from ..geometry.rig import check_pair
from ..io.calibration import read_calibration
from ..io.recordings import Cameras
from ..pipeline import StereoPipeline
from ..polarization.view import PolarizationView
from .camera_node import CameraNode
from .capture import CaptureService
from .outputs import POLARIZATION, RECTIFIED_INFO, STEREO, Outputs
from .settings import StereoNodeSettings

_INFO_GRACE_S = 2.0  # the first images may overtake their camera_info


class StereoNode(CameraNode[StereoNodeSettings]):
    def __init__(self) -> None:
        super().__init__("stereo_node", StereoNodeSettings, ["left/", "right/"])
        settings = self.parameters.current
        paths = [Path(name).expanduser() for name in (settings.left_info, settings.right_info) if name]
        self._file_cameras = read_calibration(*paths) if paths else None
        if self._file_cameras:
            check_pair(*self._file_cameras)
        self._pipeline, self._warm = StereoPipeline(settings), False
        self.health.values["backend"] = f"{self._pipeline.network.backend} on {self._pipeline.network.device}"
        self._stereo, self._polarization, self._info = (
            Outputs(self, STEREO),
            Outputs(self, POLARIZATION),
            Outputs(self, RECTIFIED_INFO),
        )
        self._snapshot = Outputs(self, STEREO, "snapshot/", latched=True)
        self._snapshot_polarization = Outputs(self, POLARIZATION, "snapshot/", latched=True)
        self._first_frame_s = 0.0
        self._capture = CaptureService(self)

    def wanted(self) -> bool:
        return self._capture.waiting() or any(
            outputs.wanted() for outputs in (self._stereo, self._polarization, self._info)
        )

    def poll(self) -> None:
        super().poll()
        self._capture.expire(self.parameters.current.capture_timeout_s, self.problem)

    def _calibration(self) -> Cameras:
        left, right = self.cameras
        if self._file_cameras:
            return self._file_cameras[0].read_out_as(left), self._file_cameras[1].read_out_as(right)
        if left is None or right is None:
            missing = self.infos[left is not None].name
            raise InputError(
                f"no calibration: nothing has come on {missing}; publish it, or set left_info and right_info"
            )
        return left, right

    def process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        settings = self._pipeline.settings = self.parameters.current
        start_s = time.monotonic()
        self._first_frame_s = self._first_frame_s or start_s
        try:
            frontend, views = self._pipeline.rectify(frames[0], frames[1], self._calibration())
        except InputError:
            if self._polarization.wanted():  # unrectified, so that a rig can be aimed and calibrated
                self._polarization.publish(PolarizationView(self.unrectified(frames[0]), settings), header)
            if None in self.cameras and time.monotonic() - self._first_frame_s < _INFO_GRACE_S:
                return
            raise
        front_end_s = time.monotonic() - start_s
        self.judge_exposure(frames[0], views)
        view, capturing = PolarizationView(views[0], settings), self._capture.waiting(taken_after_ns)
        self._info.publish(frontend.rig.left, header)
        self._polarization.publish(view, header)
        # The first pair always runs, so that the graph is built before anyone waits for it.
        if self._warm and not capturing and not self._stereo.wanted():
            return
        start_s = time.monotonic()
        result, self._warm = self._pipeline.match(frontend, views), True
        self.health.values["pipeline_ms"] = 1000 * (front_end_s + time.monotonic() - start_s)
        if result.broken_share:
            self.health.fail(
                f"the network returned NaN for {result.broken_share:.1%} of the pixels, which have no depth"
            )
        self._stereo.publish(result, header)
        if capturing:
            self._snapshot_polarization.publish(view, header)
            self._snapshot.publish(result, header)
            self._capture.succeed(taken_after_ns, f"{header.stamp.sec}.{header.stamp.nanosec:09d}")
