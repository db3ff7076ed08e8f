"""What the stereo and the polarization node share: from image topics to a worker thread, and saying why not."""

import logging
import time
import traceback
from collections.abc import Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ..base.errors import InputError
from ..diagnostics.findings import WithheldPairError
from ..geometry.camera import Camera
from ..io.buffers import camera_from_info, decode_image, same_pixels, stamp_ns
from ..io.files import ANGLE_NAMES, stack_angles
from ..io.pairing import ClockFollower, Pairer
from ..polarization.frames import standard_frame
from ..polarization.stokes import StokesImage, compute_stokes
from .health import Health, Rate
from .parameters import Parameters
from .settings import DEFAULT_FRAME, CameraNodeSettings
from .subscriptions import MatchedSubscription
from .worker import NewestWins

Settings = TypeVar("Settings", bound=CameraNodeSettings)
_PATIENCE_S = 3.0  # discovery alone can take 2.5 s
_IDLE_PERIOD_S = 1.0  # without subscribers, this often a frame is still checked, for the diagnostics


class Arrival(NamedTuple):
    image: Image
    stamp_ns: int
    taken_after_ns: int  # on this node's clock: the exposure was not earlier


class _LogRelay(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


class CameraNode(Node, Generic[Settings]):
    """Subclasses give `wanted` and `process`. The latter runs on the worker thread."""

    def __init__(self, name: str, settings: type[Settings], camera_prefixes: Sequence[str]) -> None:
        super().__init__(name)
        core_log = logging.getLogger("pol_stereo_ros")
        core_log.handlers, core_log.propagate = [_LogRelay(self)], False
        core_log.setLevel(logging.INFO)
        self.parameters = Parameters(self, settings)
        self.health = Health(self)
        self.silence = ""  # why no pairs come, if none do
        self.problem = ""  # that, or whatever else the diagnostics last said
        current = self.parameters.current
        names = [f"angle_{angle}/image_raw" for angle in ANGLE_NAMES] if current.angle_topics else ["image_raw"]
        topics = [prefix + name for prefix in camera_prefixes for name in names]
        self.cameras: list[Camera | None] = [None] * len(camera_prefixes)
        self._pairer = Pairer[Arrival](
            len(topics), current.max_stamp_offset_s, lambda a, b: same_pixels(a.image, b.image)
        )
        self._followers, self._rates = [ClockFollower() for _ in topics], [Rate() for _ in topics]
        self._previous_ns = [0] * len(topics)
        self._pair_rate, self._output_rate, self._refused = Rate(), Rate(), 0
        self._worker = NewestWins[Sequence[Arrival]](self._work)
        self._submitted_s = -np.inf
        self._listening_s = np.inf  # since when; loading a network can take a subclass longer than the patience lasts
        self.stamp_age_s = 0.0  # of the last image, on its arrival
        self._images = [
            MatchedSubscription(self, Image, topic, partial(self._on_image, i), current.reliability)
            for i, topic in enumerate(topics)
        ]
        self.image_topics = [subscription.name for subscription in self._images[:: len(names)]]  # one a camera
        self.infos = [
            MatchedSubscription(self, CameraInfo, f"{prefix}camera_info", partial(self._on_info, i), latched=True)
            for i, prefix in enumerate(camera_prefixes)
        ]
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(0.2, self.poll, clock=steady)
        self.create_timer(0.5, self._report, clock=steady)

    def wanted(self) -> bool:
        raise NotImplementedError

    def process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        """One frame of each camera."""
        raise NotImplementedError

    def poll(self) -> None:
        for subscription in (*self._images, *self.infos):
            subscription.follow()

    def unrectified(self, frame: np.ndarray) -> StokesImage:
        """The first camera's Stokes image, which needs no calibration."""
        camera = self.cameras[0]
        return compute_stokes(frame, self.parameters.current, offset_px=camera.roi_px[:2] if camera else (0, 0))

    def destroy_node(self) -> None:
        if self._worker.close(timeout_s=0.8):
            super().destroy_node()

    def _on_info(self, camera: int, info: CameraInfo) -> None:
        self.cameras[camera] = camera_from_info(info)

    def _on_image(self, stream: int, image: Image) -> None:
        now_ns, stamp = self.get_clock().now().nanoseconds, stamp_ns(image)
        if self.parameters.current.restamp:
            stamp = self._followers[stream](stamp, now_ns)
        # Many drivers stamp on arrival or by another clock. A frame is surely no older than the one before it.
        previous_ns, on_our_clock = self._previous_ns[stream], abs(now_ns - stamp) < 10**10
        self._previous_ns[stream] = min(stamp, now_ns) if on_our_clock else now_ns
        self.stamp_age_s = (now_ns - stamp) / 1e9 * on_our_clock
        self._rates[stream].tick()
        if arrivals := self._pairer.add(
            stream, stamp, Arrival(image, stamp, min(previous_ns, self._previous_ns[stream]))
        ):
            self._pair_rate.tick()
            if self.wanted() or time.monotonic() - self._submitted_s > _IDLE_PERIOD_S:
                self._submitted_s = time.monotonic()
                self._worker.submit(arrivals)

    def _work(self, arrivals: Sequence[Arrival]) -> None:
        settings, first, start_s = self.parameters.current, arrivals[0], time.monotonic()
        frame_id = first.image.header.frame_id
        frame_id = settings.frame_id or (frame_id if frame_id and not frame_id.isdigit() else DEFAULT_FRAME)
        try:
            header = Header(stamp=Time(nanoseconds=max(first.stamp_ns, 0)).to_msg(), frame_id=frame_id)
            frames = [decode_image(arrival.image, settings.sensor, settings.bit_depth) for arrival in arrivals]
            if settings.angle_topics:
                frames = [stack_angles(frames[i : i + 4], "the four angle topics") for i in range(0, len(frames), 4)]
            frames = [standard_frame(frame, settings) for frame in frames]
            self.process(frames, header, min(arrival.taken_after_ns for arrival in arrivals))
        except WithheldPairError:
            self._refused += 1
            return
        except Exception as error:  # no frame may stop the node
            self._refused += 1
            self.health.fail(str(error) if isinstance(error, InputError) else f"internal error: {error!r}")
            if not isinstance(error, InputError):
                self.get_logger().error(traceback.format_exc(), throttle_duration_sec=30)
            return
        self._output_rate.tick()
        self.health.values["processing_ms"] = 1000 * (time.monotonic() - start_s)
        self.health.values["latency_ms"] = (self.get_clock().now().nanoseconds - first.stamp_ns) / 1e6

    def _why_silent(self) -> str:
        now_s = time.monotonic()
        self._listening_s = min(self._listening_s, now_s)
        if now_s - self._listening_s < _PATIENCE_S:
            return ""
        if silent := [
            x for x, rate in zip(self._images, self._rates, strict=True) if now_s - rate.last_s > _PATIENCE_S
        ]:
            return "; ".join(subscription.why_silent() for subscription in silent)
        if all(rate.last_s - self._pair_rate.last_s > _PATIENCE_S for rate in self._rates):
            return self._pairer.why_unpaired()
        return ""

    def _report(self) -> None:
        self.health.values.update(
            {f"{x.name} Hz": rate.hz() for x, rate in zip(self._images, self._rates, strict=True)}
        )
        self.health.values.update(
            output_hz=self._output_rate.hz(),
            unpaired=max(self._pairer.received) - self._pairer.paired,
            dropped_while_busy=self._worker.dropped,
            refused=self._refused,
        )
        self.silence = self._why_silent()
        self.problem = self.health.report(self.silence)
