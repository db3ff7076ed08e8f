"""What a node knows of its own state, for the log and /diagnostics."""

import time
from collections import deque

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ..polarization.stokes import StokesImage

_REPEAT_S = 10.0
_WINDOW_S = 5.0


class Rate:
    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=256)
        self.last_s = time.monotonic()

    def tick(self) -> None:
        self.last_s = time.monotonic()
        self._times_s.append(self.last_s)

    def hz(self) -> float:
        now_s = time.monotonic()
        recent = [x for x in tuple(self._times_s) if now_s - x < _WINDOW_S]
        return (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0


def exposure(images: list[StokesImage], bit_depth_in_doubt: bool) -> tuple[float, str]:
    """The worst view's share of saturated pixels, and a warning if the exposure is unusable."""
    saturated = max(image.saturated[::4, ::4].float().mean().item() for image in images)
    brightest = min(image.stokes[0, ::4, ::4].max().item() for image in images) / 2
    if saturated > 0.25:
        return saturated, "over a quarter of the image is saturated: shorten the exposure"
    if bit_depth_in_doubt and brightest <= 1 / 16:
        return (
            saturated,
            "the image is black, or has 12 bits in the low end of 16: check the lens cap, or set bit_depth to 12",
        )
    return saturated, "the image is black: check the lens cap and the exposure" if brightest < 0.03 else ""


class Health:
    """The worker thread writes the attributes, and the executor's timer reports them."""

    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged, self._logged_s = "", -np.inf
        self._error, self._error_s = "", -np.inf
        self.warning = ""
        self.values: dict[str, object] = {}

    def fail(self, cause: str) -> None:
        """A frame could not be used. This stays in the report long enough to be seen between good frames."""
        self._error, self._error_s = cause, time.monotonic()

    def report(self, silence: str) -> str:
        """Publish the state. `silence` says why no frames come, if none do. Returns the problem, if there is one."""
        now_s = time.monotonic()
        error = silence or (self._error if now_s - self._error_s < 2.5 else "")
        text = error or self.warning
        level = DiagnosticStatus.ERROR if error else DiagnosticStatus.WARN if text else DiagnosticStatus.OK
        # Counts change from one report to the next, so the opening words decide what is a repeat.
        if text[:24] != self._logged[:24] or (text and now_s - self._logged_s > _REPEAT_S):
            self._logged, self._logged_s = text, now_s
            if error:
                self._node.get_logger().error(text)
            elif text:
                self._node.get_logger().warning(text)
            else:
                self._node.get_logger().info("working again")
        values = [
            KeyValue(key=key, value=f"{x:.4g}" if isinstance(x, float) else str(x))
            for key, x in self.values.copy().items()
        ]
        status = DiagnosticStatus(
            level=level, name=self._node.get_fully_qualified_name(), message=text or "OK", values=values
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        return text
