"""Two raw polarization streams in; depth, masks and clouds out."""

import importlib.util
import time
from datetime import datetime
from functools import partial

import numpy as np
from platformdirs import user_data_path
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, Header
from std_srvs.srv import Trigger

from ..base.errors import InputError, one_line
from ..diagnostics.findings import SIDES, Finding, Level, RigError, WithheldPairError, raise_errors
from ..geometry.pair import RectifiedPair
from ..io.calibration import write_camera
from ..io.recordings import Cameras
from ..pipeline import StereoPipeline
from ..polarization.view import PolarizationView
from ..stereo.result import StereoResult
from .capture import CaptureService
from .pair_node import PairNode
from .publishing import Publishing
from .settings import StereoNodeSettings

_INFO_GRACE_S = 2.0  # the first images may overtake their camera_info
_FAULT_PATIENCE_NS = 10**9  # a call fails once a fault has outlasted it by this long
_STARTING = Finding("starting", Level.WARNING, "there has been no result yet; the first pair takes the longest")


class StereoNode(PairNode[StereoNodeSettings]):
    def __init__(self) -> None:
        super().__init__("stereo_node", StereoNodeSettings)
        self._pipeline = StereoPipeline(self.parameters.current, streaming=True)
        self._publishing = Publishing(self)
        self._capture = CaptureService(self, "~/capture")
        self._find = CaptureService(self, "~/find_objects")
        if importlib.util.find_spec("grasping_msgs"):  # it has no wheel, so only a full ROS install has it
            from .graspable_objects import GraspableObjectsServer

            self._action = GraspableObjectsServer(self, self._find)
        self._services_with_frames = self._capture, self._find
        self.create_service(Trigger, "~/save_calibration", self._save_calibration)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._ready = self.create_publisher(Bool, "~/ready", latched)
        self._ready.publish(Bool(data=False))
        self._said_ready = False
        # The worker thread writes these.
        self._working = False  # the last pair was in order, and so was the last result
        self._compiling = False
        self._compiled_size_px = (0, 0)
        self._corrected: Cameras | None = None
        self._first_frame_s = 0.0
        self.health.set("start", [_STARTING])
        self._report_runtime()

    def wanted(self) -> bool:
        called = any(service.waiting() for service in self._services_with_frames)
        return called or self._publishing.wants_polarization() or self._publishing.wants_result()

    def poll(self) -> None:
        super().poll()
        self._publishing.poll()
        for service in self._services_with_frames:
            if self._compiling:
                service.restart_timeouts()
            service.expire(self.parameters.current.capture_timeout_s, self.problem or self._why_late())
        if (ready := self._working and not self.silence) != self._said_ready:
            self._said_ready = ready
            self._ready.publish(Bool(data=ready))

    def _why_late(self) -> str:
        if self.stamp_age_s > self.parameters.current.capture_timeout_s / 2:
            age = f"the frames arrive with stamps that are {self.stamp_age_s:.1f} s old"
            return f"{age}: if the cameras' clock is behind, set restamp"
        return "the network is too slow"

    def destroy_node(self) -> None:
        if self._publishing.close():
            super().destroy_node()

    def process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        self._first_frame_s = self._first_frame_s or time.monotonic()
        try:
            self._process(frames, header, taken_after_ns)
        except WithheldPairError:
            raise
        except InputError as error:
            self._working = False
            if isinstance(error, RigError):
                for service in self._services_with_frames:
                    service.claim(taken_after_ns - _FAULT_PATIENCE_NS)(False, str(error))
            elif None in self.cameras and time.monotonic() - self._first_frame_s < _INFO_GRACE_S:
                return
            raise
        finally:
            self._compiling = False
            self._corrected = self._pipeline.rectification.corrected_cameras
            self.health.set("rig", self._pipeline.rectification.findings)
            self._report_runtime()

    def _process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        self._pipeline.configure(self.parameters.current)
        called = [service for service in self._services_with_frames if service.waiting(taken_after_ns)]
        # Until it has worked, the network runs unasked, so that it is ready before anyone waits for it.
        needs_result = bool(called) or not self._working or self._publishing.wants_result()
        start_s = time.monotonic()
        result = self._run_pipeline(frames, header, needs_result, check_now=bool(called))
        if result is None:
            self.health.set("result", [])
            return
        self._compiled_size_px = result.rig.left.size_px
        self.health.values["pipeline_ms"] = 1000 * (time.monotonic() - start_s)
        self.health.set("start", [])
        self.health.set("result", [x for x in result.findings if x not in self._pipeline.rectification.findings])
        left_camera = self.calibration()[0]
        self._publishing.result(result, header, left_camera)
        if self._find in called:  # a blank bench has next to no depth, and can be seen to be clear all the same
            called.remove(self._find)
            self._publishing.snapshot(result, header, left_camera, self._find.claim(taken_after_ns), describe=True)
        raise_errors(result.findings)
        if result.broken_share:
            self.health.fail(
                f"the network returned NaN for {result.broken_share:.1%} of the pixels, which have no depth"
            )
        self._working = True
        for service in called:
            self._publishing.snapshot(result, header, left_camera, service.claim(taken_after_ns), describe=False)

    def _run_pipeline(
        self, frames: list[np.ndarray], header: Header, needs_result: bool, check_now: bool
    ) -> StereoResult | None:
        """The polarization topics go out whatever is wrong, so that a rig can be aimed and calibrated."""
        left, right = frames
        on_pair = partial(self._on_pair, header)
        try:
            cameras = self.calibration()
            self._compiling = not self._pipeline.rectification.has_started
            if needs_result:
                return self._pipeline(left, right, cameras, check_now=check_now, on_pair=on_pair)
            self._pipeline.rectification(left, right, cameras, on_pair=on_pair)
            return None
        except (RigError, WithheldPairError):
            raise
        except InputError:
            self._compiling = False
            if self._publishing.wants_polarization():
                self._publishing.polarization(PolarizationView(self.unrectified(left), self._pipeline.settings), header)
            raise

    def _on_pair(self, header: Header, pair: RectifiedPair) -> None:
        self._compiling = pair.rig.left.size_px != self._compiled_size_px
        self.health.set("rig", self._pipeline.rectification.findings)
        self._publishing.polarization(PolarizationView(pair.left, self._pipeline.settings), header, pair.rig.left)

    def _report_runtime(self) -> None:
        executor = self._pipeline.matching.executor
        self.health.values["backend"] = f"{executor.backend} on {executor.device}"
        notes = "; ".join(executor.notes)
        self.health.set("runtime", [Finding("runtime", Level.WARNING, notes)] if notes else [])
        self.health.values["checks_ms"] = 1000 * self._pipeline.rectification.checks_cpu_s_per_pair

    def _save_calibration(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if (cameras := self._corrected) is None:
            return Trigger.Response(success=False, message="there is nothing to save: no correction is in use")
        home = user_data_path("pol_stereo_ros") / "calibrations" / self.get_fully_qualified_name().strip("/")
        folder = home / datetime.now().strftime("%Y-%m-%d_%H-%M-%S_%f")
        try:
            folder.mkdir(parents=True)
            for side, camera in zip(SIDES, cameras, strict=True):
                write_camera(folder / f"{side}.yaml", camera, side)
        except OSError as error:
            return Trigger.Response(success=False, message=one_line(error))
        return Trigger.Response(success=True, message=str(folder))
