"""Timing stereo_node on full-size pairs: its delay from a driver to a subscriber, and its rate."""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ..base.assets import asset
from ..base.errors import InputError
from ..evaluation.frames import full_size_pair
from ..evaluation.timing import Spread, spread
from ..io.buffers import encode_image, stamp_ns
from .messages import buffer_message, info_message
from .outputs import POLARIZATION, STEREO, TRACKED
from .processes import isolate, node_process

_RESEND_S, _TIMEOUT_S = 10, 1800  # building TensorRT's engines takes minutes
_WARM_UPS = 2
_DEPTH = "depth/image"


def rviz_topics() -> list[str]:
    """What the shipped RViz configuration subscribes to."""
    displays = yaml.safe_load(asset("config/stereo.rviz").read_text())["Visualization Manager"]["Displays"]
    return [display["Topic"]["Value"] for display in displays if display["Enabled"] and "Topic" in display]


class _Driver:
    """Both cameras, and the subscribers. `is_running` says whether the node still is."""

    def __init__(self, is_running: Callable[[], bool]) -> None:
        self._is_running = is_running
        self._node = node = rclpy.create_node("bench")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._outputs = []
        for side, frame, camera in zip(("left", "right"), *full_size_pair(), strict=True):
            self._outputs += [
                (node.create_publisher(CameraInfo, f"{side}/camera_info", 2), info_message(camera, Header())),
                (node.create_publisher(Image, f"{side}/image_raw", 2), buffer_message(encode_image(frame), Header())),
            ]
        self._arrival_ns: dict[int, int] = {}  # of each depth image, by its stamp
        self._counts: dict[str, int] = defaultdict(int)  # of messages, by topic
        self._pipeline_ms: list[float] = []
        node.create_subscription(Image, _DEPTH, self._on_depth, 2)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 2)

    def _on_depth(self, depth: Image) -> None:
        self._arrival_ns[stamp_ns(depth)] = time.time_ns()
        self._count(_DEPTH)

    def _count(self, topic: str, _: bytes = b"") -> None:
        self._counts[topic] += 1

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self._pipeline_ms += [float(x.value) for x in message.status[0].values if x.key == "pipeline_ms"]

    def _send(self) -> int:
        """Returns the pair's stamp."""
        sent_ns = time.time_ns()
        for publisher, message in self._outputs:
            message.header.stamp = Time(nanoseconds=sent_ns).to_msg()
            publisher.publish(message)
        return sent_ns

    def _wait(self, done: Callable[[], object], limit_s: float = _RESEND_S) -> bool:
        deadline_s = time.monotonic() + limit_s
        while not done() and time.monotonic() < deadline_s:
            self._executor.spin_once(timeout_sec=min(0.1, limit_s / 10))
        return bool(done())

    def round_trip_ms(self) -> float:
        """From publishing one pair to receiving its depth. A pair that gets none is sent again."""
        deadline_s = time.monotonic() + _TIMEOUT_S
        while self._is_running() and time.monotonic() < deadline_s:
            self._wait(lambda: all(publisher.get_subscription_count() for publisher, _ in self._outputs))
            sent_ns = self._send()
            if self._wait(partial(self._arrival_ns.get, sent_ns)):
                return (self._arrival_ns[sent_ns] - sent_ns) / 1e6
        raise InputError("stereo_node gave no result; its log above says why")

    def pipeline_ms(self) -> float:
        """The pipeline's own share of the last round trip, from the node's next report."""
        self._pipeline_ms.clear()
        if not self._wait(lambda: self._pipeline_ms):
            raise InputError("stereo_node sends no diagnostics; its log is above")
        return self._pipeline_ms[-1]

    def subscribe(self, topics: list[str]) -> None:
        """Returns once each of them has had a message."""
        table = POLARIZATION | STEREO | TRACKED
        for topic in set(topics) - {_DEPTH}:
            self._node.create_subscription(table[topic][0], topic, partial(self._count, topic), 1, raw=True)
        deadline_s = time.monotonic() + _TIMEOUT_S / 10
        while silent := [topic for topic in topics if not self._counts[topic]]:
            if time.monotonic() > deadline_s:
                raise InputError(f"stereo_node publishes nothing on {silent[0]}; its log is above")
            self.round_trip_ms()

    def _next_depth(self) -> None:
        count = self._counts[_DEPTH]
        if not self._wait(lambda: self._counts[_DEPTH] > count):
            self.round_trip_ms()

    def rates_hz(self, results: int) -> dict[str, float]:
        """Of each topic, over that many depth images, while one pair always waits behind the one in work."""
        lead_s = self.round_trip_ms() / 2000
        self._send()
        self._wait(lambda: False, lead_s)
        for number in range(_WARM_UPS + results):
            if number == _WARM_UPS:
                before, start_s = self._counts.copy(), time.monotonic()
            last_ns = self._send()
            self._next_depth()
        elapsed_s = time.monotonic() - start_s
        rates_hz = {topic: round((count - before[topic]) / elapsed_s, 2) for topic, count in self._counts.items()}
        self._wait(partial(self._arrival_ns.get, last_ns))
        return rates_hz


def _measure(driver: _Driver, rounds: int) -> tuple[dict[str, Spread], dict[str, float]]:
    for _ in range(_WARM_UPS):
        driver.round_trip_ms()
    trips_ms = [(driver.round_trip_ms(), driver.pipeline_ms()) for _ in range(rounds)]
    times = {
        "camera_to_subscriber": spread([whole for whole, _ in trips_ms]),
        "ros_overhead": spread([whole - pipeline for whole, pipeline in trips_ms]),
    }
    alone_hz = driver.rates_hz(rounds)
    driver.subscribe(rviz_topics())
    shown_hz = driver.rates_hz(rounds)
    return times, {
        "depth_alone": alone_hz[_DEPTH],
        "with_rviz_topics": shown_hz[_DEPTH],
        "slowest_rviz_topic": min(shown_hz.values()),
    }


def measure_node(rounds: int, **parameters: object) -> tuple[dict[str, Spread], dict[str, float]]:
    """Times in milliseconds, and rates in hertz. `parameters` are stereo_node's."""
    isolate()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        # The node complains of every pause between pairs, so its log is shown only if it fails.
        with tempfile.TemporaryFile("a+") as log, node_process("stereo_node", "/", log, **parameters) as process:
            try:
                return _measure(_Driver(lambda: process.poll() is None), rounds)
            except InputError:
                log.seek(0)
                sys.stderr.write(log.read())
                raise
    finally:
        rclpy.shutdown()
