"""stereo_node under 2448x2048 pairs at 24 Hz, with faults thrown in. Prints its figures, and fails if one misses."""

import argparse
import itertools
import json
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from pol_stereo_ros.benchmarking.frames import full_size_pair
from pol_stereo_ros.io.buffers import encode_image, stamp_ns
from pol_stereo_ros.ros.messages import buffer_message, info_message
from pol_stereo_ros.ros.processes import isolate, node_process
from pol_stereo_ros.ros.subscriptions import RELIABILITY

PERIOD_S = 1 / 24
FAULTS = ("corrupt", "restart", "resolution", "clock_back", "best_effort_restart", "clock_forward")


class Drivers:
    """Two cameras, and what can go wrong with them."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._modes = {size: full_size_pair(size) for size in ((2448, 2048), (2048, 1536))}
        self._size_px, self._clock_ns = (2448, 2048), 0
        self.sent_s: dict[int, float] = {}
        self._plug("reliable")
        self._load(corrupt=False)

    def _plug(self, reliability: str) -> None:
        qos = rclpy.qos.QoSProfile(depth=2, reliability=RELIABILITY[reliability])
        topics = itertools.product(((CameraInfo, "camera_info"), (Image, "image_raw")), ("left", "right"))
        self._publishers = [self._node.create_publisher(kind, f"{side}/{name}", qos) for (kind, name), side in topics]

    def _load(self, corrupt: bool) -> None:
        frames, cameras = self._modes[self._size_px]
        buffers = [replace(encode_image(x), data=bytes(1000)) if corrupt else encode_image(x) for x in frames]
        self._messages = [info_message(x, Header()) for x in cameras] + [buffer_message(x, Header()) for x in buffers]

    def begin(self, fault: str) -> None:
        if fault.endswith("restart"):
            while self._publishers:
                self._node.destroy_publisher(self._publishers.pop())
        self._clock_ns += {"clock_back": -(10**12), "clock_forward": 10**12}.get(fault, 0)
        self._size_px = (2048, 1536) if fault == "resolution" else (2448, 2048)
        self._load(corrupt=fault == "corrupt")

    def end(self, fault: str) -> None:
        if not self._publishers:
            self._plug("reliable" if fault == "restart" else "best_effort")
        self._load(corrupt=False)

    def send(self) -> None:
        stamp = time.time_ns() + self._clock_ns
        self.sent_s[stamp] = time.monotonic()
        for publisher, message in zip(self._publishers, self._messages, strict=False):
            message.header = Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id="optical")
            publisher.publish(message)


class Run:
    def __init__(self, pid: int) -> None:
        self._node, self._status = rclpy.create_node("soak"), Path(f"/proc/{pid}/status")
        self.drivers, self._next_s = Drivers(self._node), 0.0
        self.results: list[tuple[float, float]] = []  # when the pair was sent, and when its depth came
        self.processing_ms: list[float] = []
        self.memory_mb: list[float] = []
        self._executor = rclpy.executors.SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._node.create_subscription(Image, "depth/image", self._on_depth, 2)
        self._node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 2)

    def _on_depth(self, depth: Image) -> None:
        if np.isfinite(np.frombuffer(depth.data, np.float32)).mean() > 0.5:
            self.results.append((self.drivers.sent_s[stamp_ns(depth)], time.monotonic()))

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self.processing_ms += [float(x.value) for x in message.status[0].values if x.key == "processing_ms"]
        self.memory_mb.append(int(self._status.read_text().split("VmRSS:")[1].split()[0]) / 1024)

    def play(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while (now_s := time.monotonic()) < end_s:
            if now_s >= self._next_s:
                self._next_s = max(self._next_s + PERIOD_S, now_s)
                self.drivers.send()
            self._executor.spin_once(timeout_sec=max(self._next_s - time.monotonic(), 0))

    def cycle(self, seconds: float) -> dict[str, float]:
        """Every fault once. Returns the seconds from each fault's end to the first good result after it."""
        recovery_s = {}
        for fault in FAULTS:
            begun_s = time.monotonic()
            self.drivers.begin(fault)
            self.play(1)
            self.drivers.end(fault)
            ended_s = time.monotonic() if fault == "corrupt" or fault.endswith("restart") else begun_s
            self.play(seconds / len(FAULTS) - 1)
            recovery_s[fault] = min((came for sent, came in self.results if sent >= ended_s), default=np.inf) - ended_s
        return recovery_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--minutes", type=int, default=10, help="each minute has every fault once; the first is the warm-up"
    )
    minutes = max(parser.parse_args().minutes, 2)
    isolate()
    rclpy.init(args=[])
    with node_process("stereo_node") as process:
        run, deadline_s = Run(process.pid), time.monotonic() + 900
        while not run.results and process.poll() is None and time.monotonic() < deadline_s:
            run.play(1)
        cycles, memory_mb, start_s = [], [], time.monotonic()
        for _ in range(minutes):
            run.memory_mb.clear()
            cycles.append(run.cycle(60))
            memory_mb.append(float(np.median(run.memory_mb[-20:])))
        alive, stop_s = process.poll() is None, time.monotonic()
        process.send_signal(signal.SIGTERM)
        exit_code, stop_s = process.wait(), time.monotonic() - stop_s
    rclpy.shutdown()

    ages_ms = [1000 * (came - sent) for sent, came in run.results if sent > start_s]
    inference_ms, age_ms = float(np.median(run.processing_ms)), float(np.percentile(ages_ms, 99))
    recovery_s = {fault: round(max(cycle[fault] for cycle in cycles), 2) for fault in FAULTS}
    growth = max(memory_mb[1:]) / memory_mb[0] - 1
    passed = alive and exit_code == 0 and stop_s < 2
    passed &= max(recovery_s.values()) < 2 and growth < 0.05 and age_ms < 2 * inference_ms + 100
    report = {
        "pairs_sent": len(run.drivers.sent_s),
        "results": len(ages_ms),
        "inference_ms": round(inference_ms),
        "age_p99_ms": round(age_ms),
        "worst_recovery_s": recovery_s,
        "memory_by_minute_mb": [round(x) for x in memory_mb],
        "memory_growth": round(growth, 3),
        "shutdown_s": round(stop_s, 2),
        "passed": passed,
    }
    print(json.dumps(report, indent=1))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
