"""A service that is answered from frames that were taken after the call."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger


class Outcome(NamedTuple):
    success: bool
    message: str
    found: Any = None  # what the message describes


Answer = Callable[..., None]  # takes an `Outcome`'s fields


class _Call(NamedTuple):
    called_ns: int
    called_s: float
    answer: Future


class CaptureService:
    """A call waits as a coroutine, so the executor goes on receiving frames."""

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._lock = node, threading.Lock()
        self._calls: list[_Call] = []
        node.create_service(Trigger, name, self._serve, callback_group=ReentrantCallbackGroup())

    def waiting(self, before_ns: float = float("inf")) -> bool:
        return any(call.called_ns <= before_ns for call in self._calls)

    def claim(self, before_ns: int) -> Answer:
        """Takes the calls that were made by then, so that they no longer expire."""
        return self._take(lambda call: call.called_ns <= before_ns)

    def restart_timeouts(self) -> None:
        """The waiting calls get their whole timeout again."""
        with self._lock:
            self._calls = [call._replace(called_s=time.monotonic()) for call in self._calls]

    def expire(self, timeout_s: float, cause: str) -> None:
        answer = self._take(lambda call: time.monotonic() - call.called_s > timeout_s)
        answer(False, f"no result within {timeout_s:g} s: {cause}")

    def _take(self, due: Callable[[_Call], bool]) -> Answer:
        with self._lock:
            taken = [call for call in self._calls if due(call)]
            self._calls = [call for call in self._calls if call not in taken]

        def answer(*fields: Any) -> None:
            for call in taken:
                call.answer.set_result(Outcome(*fields))

        return answer

    def call(self) -> Future:
        """Its result is an `Outcome`."""
        call = _Call(self._node.get_clock().now().nanoseconds, time.monotonic(), Future(executor=self._node.executor))
        with self._lock:
            self._calls = [*self._calls, call]
        return call.answer

    def cancel(self, answer: Future) -> None:
        self._take(lambda call: call.answer is answer)(False, "cancelled")

    async def _serve(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        outcome = await self.call()
        return Trigger.Response(success=outcome.success, message=outcome.message)
