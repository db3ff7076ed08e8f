"""stereo_node under 2448x2048 pairs at 24 Hz, with faults thrown in. Prints its figures, and fails if one misses."""

import argparse
import itertools
import json
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from pol_stereo_ros.base.assets import bundled_sample
from pol_stereo_ros.calibration.measurement import AXES
from pol_stereo_ros.evaluation.frames import full_size_pair
from pol_stereo_ros.io.buffers import encode_image, stamp_ns
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.io.masks import read_mask
from pol_stereo_ros.ros.messages import buffer_message, info_message
from pol_stereo_ros.ros.processes import isolate, node_process
from pol_stereo_ros.ros.subscriptions import RELIABILITY
from pol_stereo_ros.simulation.knocks import knocked

PERIOD_S = 1 / 24
SIZE_PX = 2448, 2048
OTHER_SIZE_PX = 2048, 1536
KNOCK_DEG = 0.5
FOCAL_ERROR = -0.003
PAN_DEG = (0, 0.25, 0.5, 0.75, 1, 0.75, 0.5, 0.25)  # one for each pair
LATE_S = 0.008  # the right camera, in a pan
# The rig is sound through these, so nothing may be said of it. They do shift the depth, for as long as they last.
HARMLESS_FAULTS = ("focal_error", "late_pan")
FAULTS = (
    *("corrupt", "restart", "resolution", *HARMLESS_FAULTS, "clock_back"),
    *("frozen", *AXES, "best_effort_restart", "clock_forward"),
)
# These end after a third of their time. The others last until the next fault, and the node must work through them.
PASSING_FAULTS = ("corrupt", "restart", "frozen", "best_effort_restart", "late_pan")
MAX_DELAY_S = 2.0  # until a fault is named, or until depth is back
MAX_PAIRS_TO_NAME = 5  # of a knock, where pairs take long
MAX_PAIRS_TO_CORRECT = 20
MAX_ADDED_ERROR_MM = 2.0
MAX_CHECKS_SHARE = 0.05
MAX_MEMORY_GROWTH = 0.05


class Drivers:
    """Two cameras, and what can go wrong with them."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._modes = {size: full_size_pair(size) for size in (SIZE_PX, OTHER_SIZE_PX)}
        self._random = np.random.default_rng(0)
        self._clock_ns = 0
        self._pan_px = 0  # of the right camera, while the left one is frozen
        self._panned = self._late_pan()
        self._panning: Iterator[list[Image]] | None = None
        self._is_exact = True
        self.sent_s: dict[int, float] = {}
        self.inexact: set[int] = set()  # the stamps of pairs whose depth a harmless fault shifts
        self._plug("reliable")
        self._load("")

    def _late_pan(self) -> list[list[Image]]:
        frames, cameras = self._modes[SIZE_PX]
        times_s = PERIOD_S * np.arange(len(PAN_DEG))
        late_deg = np.interp(times_s + LATE_S, times_s, PAN_DEG, period=PERIOD_S * len(PAN_DEG))
        return [
            [
                buffer_message(encode_image(knocked(frame, camera, (0, angle_deg, 0))), Header())
                for frame, camera, angle_deg in zip(frames, cameras, angles_deg, strict=True)
            ]
            for angles_deg in zip(PAN_DEG, late_deg, strict=True)
        ]

    def _plug(self, reliability: str) -> None:
        qos = rclpy.qos.QoSProfile(depth=2, reliability=RELIABILITY[reliability])
        topics = itertools.product(((CameraInfo, "camera_info"), (Image, "image_raw")), ("left", "right"))
        self._publishers = [self._node.create_publisher(kind, f"{side}/{name}", qos) for (kind, name), side in topics]

    def _load(self, fault: str) -> None:
        """The frames that are sent from now on, with new noise."""
        (left, right), cameras = self._modes[OTHER_SIZE_PX if fault == "resolution" else SIZE_PX]
        if fault in AXES:
            right = knocked(right, cameras[1], [KNOCK_DEG * (axis == fault) for axis in AXES])
        if fault == "focal_error":
            intrinsics = cameras[1].intrinsics @ np.diag([1 + FOCAL_ERROR, 1 + FOCAL_ERROR, 1])
            cameras = cameras[0], replace(cameras[1], intrinsics=intrinsics)
        self._panning = itertools.cycle(self._panned) if fault == "late_pan" else None
        self._is_exact = fault not in HARMLESS_FAULTS
        self._frames = [x ^ self._random.integers(2, size=x.shape, dtype=np.uint8) for x in (left, right)]
        buffers = [encode_image(frame) for frame in self._frames]
        if fault == "corrupt":
            buffers = [replace(buffer, data=bytes(1000)) for buffer in buffers]
        self._messages = [info_message(x, Header()) for x in cameras] + [buffer_message(x, Header()) for x in buffers]

    def begin(self, fault: str) -> None:
        if fault.endswith("restart"):
            while self._publishers:
                self._node.destroy_publisher(self._publishers.pop())
        self._clock_ns += {"clock_back": -(10**12), "clock_forward": 10**12}.get(fault, 0)
        if fault == "frozen":
            self._pan_px = 12
        else:
            self._load(fault)

    def end(self, fault: str) -> None:
        if not self._publishers:
            self._plug("reliable" if fault == "restart" else "best_effort")
        self._pan_px = 0
        self._load("")

    def send(self) -> None:
        if self._pan_px:
            self._messages[-1] = buffer_message(encode_image(np.roll(self._frames[1], self._pan_px, axis=1)), Header())
            self._pan_px += 2
        if self._panning:
            self._messages[2:] = next(self._panning)
        stamp = time.time_ns() + self._clock_ns
        if not self._is_exact:
            self.inexact.add(stamp)
        self.sent_s[stamp] = time.monotonic()
        for publisher, message in zip(self._publishers, self._messages, strict=False):
            message.header = Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id="optical")
            publisher.publish(message)


class Result(NamedTuple):
    sent_s: float
    came_s: float
    added_error_mm: float  # on the glass, over the first result of its size


class Status(NamedTuple):
    came_s: float
    text: str
    values: dict[str, str]

    def blames_the_rig(self) -> bool:
        return "alignment" in self.text or "order" in self.text

    def names(self, fault: str) -> bool:
        if fault == "frozen":
            return "left camera: it is frozen" in self.text
        correction_deg = float(self.values.get(f"alignment/{fault}_correction_deg", 0))
        return "the rig has moved" in self.text and abs(correction_deg) > KNOCK_DEG / 2


class Run:
    def __init__(self, pid: int) -> None:
        self._node = rclpy.create_node("soak")
        self._process_status = Path(f"/proc/{pid}/status")
        self._next_s = 0.0
        glass = read_mask(bundled_sample() / "truth_transparent.png")
        self._glass_depth_m = np.where(glass, read_image(bundled_sample() / "truth_depth.tiff"), np.nan)
        self._clean_error_mm: dict[tuple[int, int], float] = {}
        self.drivers = Drivers(self._node)
        self.results: list[Result] = []
        self.statuses: list[Status] = []
        self.recovery_s: dict[str, list[float]] = {fault: [] for fault in FAULTS}
        self.named_s: dict[str, list[float]] = {fault: [] for fault in ("frozen", *AXES)}
        self.false_alarms = 0
        self._executor = rclpy.executors.SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._node.create_subscription(Image, "depth/image", self._on_depth, 2)
        self._node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 2)

    def _on_depth(self, depth: Image) -> None:
        size_px = depth.width, depth.height
        truth_m = cv2.resize(self._glass_depth_m, size_px, interpolation=cv2.INTER_NEAREST_EXACT).ravel()
        errors_m = np.abs(np.frombuffer(depth.data, np.float32) - truth_m)[np.isfinite(truth_m)]
        error_mm = 1000 * float(np.median(np.where(np.isnan(errors_m), np.inf, errors_m)))
        added_mm = error_mm - self._clean_error_mm.setdefault(size_px, error_mm)
        if stamp_ns(depth) in self.drivers.inexact:
            added_mm = 0
        self.results.append(Result(self.drivers.sent_s[stamp_ns(depth)], time.monotonic(), added_mm))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        status = message.status[0]
        self.statuses.append(Status(time.monotonic(), status.message, {x.key: x.value for x in status.values}))

    def memory_mb(self) -> float:
        return int(self._process_status.read_text().split("VmRSS:")[1].split()[0]) / 1024

    def median(self, key: str) -> float:
        return float(np.median([float(x.values[key]) for x in self.statuses if key in x.values]))

    def play(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while (now_s := time.monotonic()) < end_s:
            if now_s >= self._next_s:
                self._next_s = max(self._next_s + PERIOD_S, now_s)
                self.drivers.send()
            self._executor.spin_once(timeout_sec=max(self._next_s - time.monotonic(), 0))

    def suffer(self, fault: str, seconds: float) -> None:
        self.drivers.begin(fault)
        begun_s = ended_s = time.monotonic()
        self.play(seconds / 3)
        if fault in PASSING_FAULTS:
            self.drivers.end(fault)
            ended_s = time.monotonic()
        self.play(2 * seconds / 3)
        back_s = min((x.came_s for x in self.results if x.sent_s >= ended_s), default=np.inf)
        self.recovery_s[fault].append(back_s - ended_s)
        if fault in HARMLESS_FAULTS:
            self.false_alarms += sum(x.blames_the_rig() for x in self.statuses if x.came_s > begun_s)
        if fault in self.named_s:
            named_s = min((x.came_s for x in self.statuses if x.came_s > begun_s and x.names(fault)), default=np.inf)
            self.named_s[fault].append(named_s - begun_s)


def judge(run: Run, start_s: float, memory_mb: list[float]) -> tuple[dict[str, object], list[str]]:
    """The figures, and the names of those that miss their limit."""
    ages_ms = [1000 * (x.came_s - x.sent_s) for x in run.results if x.sent_s > start_s]
    inference_ms = run.median("processing_ms")
    age_ms = float(np.percentile(ages_ms, 99))
    recovery_s = {fault: round(max(times_s), 2) for fault, times_s in run.recovery_s.items()}
    named_s = {fault: round(max(times_s), 2) for fault, times_s in run.named_s.items()}
    to_correct_s = dict.fromkeys(AXES, MAX_PAIRS_TO_CORRECT * inference_ms / 1000)
    recovered = all(x < max(MAX_DELAY_S, to_correct_s.get(fault, 0)) for fault, x in recovery_s.items())
    named = max(named_s.values()) < max(MAX_DELAY_S, MAX_PAIRS_TO_NAME * inference_ms / 1000)
    added_mm = float(np.max([x.added_error_mm for x in run.results]))
    checks_share = run.median("checks_ms") / inference_ms
    growth = max(memory_mb[1:]) / memory_mb[0] - 1
    figures = {
        "pairs_sent": (len(run.drivers.sent_s), True),
        "results": (len(ages_ms), True),
        "inference_ms": (round(inference_ms), True),
        "age_p99_ms": (round(age_ms), age_ms < 2 * inference_ms + 100),
        "worst_recovery_s": (recovery_s, recovered),
        "worst_named_s": (named_s, named),
        "worst_added_glass_error_mm": (round(added_mm, 2), added_mm < MAX_ADDED_ERROR_MM),
        "false_alarms": (run.false_alarms, not run.false_alarms),
        "checks_share": (round(checks_share, 3), checks_share < MAX_CHECKS_SHARE),
        "memory_by_minute_mb": ([round(x) for x in memory_mb], True),
        "memory_growth": (round(growth, 3), growth < MAX_MEMORY_GROWTH),
    }
    return {name: x for name, (x, _) in figures.items()}, [name for name, (_, met) in figures.items() if not met]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=int, default=10, help="each minute has every fault once; the first is the warm-up"
    )
    minutes = max(parser.parse_args().minutes, 2)
    isolate()
    rclpy.init(args=[])
    with node_process("stereo_node") as process:
        run = Run(process.pid)
        deadline_s = time.monotonic() + 900
        while not run.results and process.poll() is None and time.monotonic() < deadline_s:
            run.play(1)
        start_s = time.monotonic()
        memory_mb = []
        for _ in range(minutes):
            samples_mb = []
            for fault in FAULTS:
                run.suffer(fault, 60 / len(FAULTS))
                samples_mb.append(run.memory_mb())
            memory_mb.append(float(np.median(samples_mb[-3:])))
        alive = process.poll() is None
        stop_s = time.monotonic()
        process.send_signal(signal.SIGTERM)
        exit_code = process.wait()
        shutdown_s = time.monotonic() - stop_s
    rclpy.shutdown()

    figures, missed = judge(run, start_s, memory_mb)
    if not (alive and exit_code == 0 and shutdown_s < MAX_DELAY_S):
        missed.append("shutdown_s")
    print(json.dumps(figures | {"shutdown_s": round(shutdown_s, 2), "missed": missed, "passed": not missed}, indent=1))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
