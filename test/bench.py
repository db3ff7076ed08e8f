"""A test bench: stands in for the camera drivers and for the consumers, over real DDS."""

import itertools
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from pol_stereo_ros.io.buffers import encode_image, stamp_ns
from pol_stereo_ros.ros.messages import buffer_message, info_message
from pol_stereo_ros.ros.subscriptions import RELIABILITY

TIMEOUT_S = 60
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_numbers = itertools.count()


def pixels(image):
    kind = {"32F": np.float32, "16U": np.uint16}.get(image.encoding[:3], np.uint8)
    return np.frombuffer(image.data, kind).reshape(image.height, image.width, -1).squeeze()


class Bench:
    def __init__(self, context, namespace):
        self.namespace = namespace
        self.node = rclpy.create_node(f"bench{next(_numbers)}", namespace=namespace, context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.heard, self.statuses, self._publishers = defaultdict(list), [], {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _on_diagnostics(self, message):
        self.statuses += [x for x in message.status if x.name.startswith(f"{self.namespace}/")]

    def listen(self, *topics, kind=Image, qos=5):
        for topic in topics:
            self.node.create_subscription(kind, topic, self.heard[topic].append, qos)

    def publisher(self, topic, kind=Image, reliability="reliable", qos=None):
        if topic not in self._publishers:
            qos = qos or QoSProfile(depth=5, reliability=RELIABILITY[reliability])
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos)
        return self._publishers[topic]

    def unplug(self):
        while self._publishers:
            self.node.destroy_publisher(self._publishers.popitem()[1])

    def send(
        self,
        frames,
        cameras=None,
        stamp=None,
        late_ns=0,
        frame_id="optical",
        topics=("left/image_raw", "right/image_raw"),
    ):
        """One frame a topic: arrays, buffers, or None for one that is lost. Returns the first one's stamp."""
        stamp = stamp or time.time_ns()
        for side, camera in zip(("left", "right"), cameras or (), strict=False):
            self.publisher(f"{side}/camera_info", CameraInfo).publish(info_message(camera, Header()))
        for i, (topic, frame) in enumerate(zip(topics, frames, strict=True)):
            if frame is not None:
                header = Header(stamp=Time(nanoseconds=stamp + i * late_ns).to_msg(), frame_id=frame_id)
                self.publisher(topic).publish(
                    buffer_message(encode_image(frame) if isinstance(frame, np.ndarray) else frame, header)
                )
        return stamp

    def until(self, done, tick=lambda: None, period_s=0.15):
        """Spin, calling `tick` now and then, until `done` returns something."""
        deadline_s, next_s = time.monotonic() + TIMEOUT_S, 0
        while not (result := done()):
            assert time.monotonic() < deadline_s, [status.message for status in self.statuses[-1:]]
            if time.monotonic() > next_s:
                tick()
                next_s = time.monotonic() + period_s
            self.executor.spin_once(timeout_sec=0.01)
        return result

    def stream(self, *arguments, **options):
        """Send the same frames until every topic has answered one of them; returns those messages by topic."""
        sent = []

        def answered():
            for stamp in sent[1:]:  # the first may have overtaken its camera_info
                found = {topic: x for topic, heard in self.heard.items() for x in heard if stamp_ns(x) == stamp}
                if len(found) == len(self.heard):
                    return found
            return None

        return self.until(answered, lambda: sent.append(self.send(*arguments, **options)))

    def diagnosed(self, text, tick=lambda: None):
        self.statuses.clear()
        return self.until(lambda: next((x for x in self.statuses if text in x.message), None), tick)

    def call(self, kind, service, request, tick=lambda: None):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready, tick)
        future = client.call_async(request)
        self.until(future.done, tick)
        return future.result()


@contextmanager
def open_bench(namespace):
    context = rclpy.Context()
    context.init(args=[])
    bench = Bench(context, namespace)
    try:
        yield bench
    finally:
        bench.executor.shutdown()
        bench.node.destroy_node()
        context.shutdown()
