"""What a node knows of its own state, for the log and /diagnostics."""

import time
from collections import deque
from collections.abc import Iterable

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ..diagnostics.findings import Finding, Level, describe

_REPEAT_S = 10.0
_WINDOW_S = 5.0
_FAILURE_SHOWN_S = 2.5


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


class Health:
    """Any thread writes to this, and the executor's timer reports it."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged, self._logged_s = "", -np.inf
        self._failure, self._failure_s = "", -np.inf
        self._findings: dict[str, tuple[Finding, ...]] = {}
        self.values: dict[str, object] = {}

    def set(self, source: str, findings: Iterable[Finding]) -> None:
        """These stay in the report until the same source sets others."""
        self._findings[source] = tuple(findings)

    def fail(self, cause: str) -> None:
        """A frame could not be used. This stays in the report long enough to be seen between good frames."""
        self._failure, self._failure_s = cause, time.monotonic()

    def report(self, silence: str) -> str:
        """Publish the state. `silence` says why no frames come, if none do. Returns the problem, if there is one."""
        findings = [finding for of_source in self._findings.copy().values() for finding in of_source]
        failure = self._failure if time.monotonic() - self._failure_s < _FAILURE_SHOWN_S else ""
        error = silence or failure or describe(findings, Level.ERROR)
        warning = describe(findings, Level.WARNING)
        self._log(error, warning)
        text = "; ".join(filter(None, (error, warning)))
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if error else DiagnosticStatus.WARN if warning else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message=text or "OK",
            values=self._key_values(findings),
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)
        return text

    def _key_values(self, findings: list[Finding]) -> list[KeyValue]:
        values = self.values.copy()
        if shares := [x.values["saturated_share"] for x in findings if "saturated_share" in x.values]:
            values["saturated_share"] = max(shares)
        for finding in findings:
            values[finding.name] = f"{finding.level.value}: {finding.text}"
            values |= {f"{finding.name}/{key}": value for key, value in finding.values.items()}
        return [KeyValue(key=key, value=f"{x:.4g}" if isinstance(x, float) else str(x)) for key, x in values.items()]

    def _log(self, error: str, warning: str) -> None:
        # Counts and angles change from one report to the next, so the words alone decide what is a repeat.
        words = "".join(filter(str.isalpha, error or warning))
        if words == self._logged and (not words or time.monotonic() - self._logged_s < _REPEAT_S):
            return
        self._logged, self._logged_s = words, time.monotonic()
        if error:
            self._node.get_logger().error(error)
        elif warning:
            self._node.get_logger().warning(warning)
        else:
            self._node.get_logger().info("all is in order")
