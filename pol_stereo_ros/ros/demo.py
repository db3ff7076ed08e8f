"""The demo: the player and the stereo node as processes, and a subscriber that collects their results."""

import time
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from ..base.assets import demo_sample
from ..base.errors import InputError
from ..io.buffers import decode_image, stamp_ns
from ..io.pictures import summary_sheet
from .processes import isolate, node_process

_TOPICS = ("polarization/preview", "transparency/overlay", "depth/image", "objects/overlay")
_RESULTS = 8
_TIMEOUT_S = 900  # building a TensorRT engine takes minutes


class DemoResult(NamedTuple):
    picture: np.ndarray
    rate_hz: float
    latency_ms: float


def run_demo(backend: str, rate_hz: float) -> DemoResult:
    isolate()
    by_stamp: dict[int, dict[str, Image]] = defaultdict(dict)
    results: list[tuple[int, int]] = []  # the stamp, and when the last of its topics came

    def collect(topic: str, image: Image) -> None:
        by_stamp[stamp_ns(image)][topic] = image
        if len(by_stamp[stamp_ns(image)]) == len(_TOPICS):
            results.append((stamp_ns(image), time.time_ns()))

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = rclpy.create_node("demo")
        for topic in _TOPICS:
            node.create_subscription(Image, topic, partial(collect, topic), 2)
        with (
            node_process("stereo_node", backend=backend) as stereo,
            node_process("player_node", source=str(demo_sample()), rate_hz=rate_hz) as player,
        ):
            deadline_s = time.monotonic() + _TIMEOUT_S
            while len(results) < _RESULTS:
                if stereo.poll() is not None or player.poll() is not None or time.monotonic() > deadline_s:
                    raise InputError("the nodes gave no result; their log above says why")
                rclpy.spin_once(node, timeout_sec=0.1)
    finally:
        rclpy.shutdown()
    stamps_ns, arrivals_ns = np.array(results[2:]).T  # the first ones waited for the graph to be built
    picture = summary_sheet(*(decode_image(by_stamp[results[-1][0]][topic]) for topic in _TOPICS))
    return DemoResult(picture, 1e9 / np.diff(arrivals_ns).mean(), float(np.median(arrivals_ns - stamps_ns)) / 1e6)
