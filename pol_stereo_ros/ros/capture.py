"""The ~/capture service: one result, from frames that were taken after the call."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger


class _Call(NamedTuple):
    called_ns: int
    called_s: float
    answer: Future


class CaptureService:
    """A call waits as a coroutine, so the executor goes on receiving frames."""

    def __init__(self, node: Node) -> None:
        self._node, self._lock = node, threading.Lock()
        self._calls: list[_Call] = []
        node.create_service(Trigger, "~/capture", self._serve, callback_group=ReentrantCallbackGroup())

    def waiting(self, before_ns: float = float("inf")) -> bool:
        return any(call.called_ns <= before_ns for call in self._calls)

    def succeed(self, before_ns: int, text: str) -> None:
        self._answer(lambda call: call.called_ns <= before_ns, True, text)

    def expire(self, timeout_s: float, cause: str) -> None:
        text = f"no result within {timeout_s:g} s: {cause or 'the network is still starting or is too slow'}"
        self._answer(lambda call: time.monotonic() - call.called_s > timeout_s, False, text)

    def _answer(self, due: Callable[[_Call], bool], success: bool, text: str) -> None:
        with self._lock:
            answered = [call for call in self._calls if due(call)]
            self._calls = [call for call in self._calls if call not in answered]
        for call in answered:
            call.answer.set_result(Trigger.Response(success=success, message=text))

    async def _serve(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        call = _Call(self._node.get_clock().now().nanoseconds, time.monotonic(), Future(executor=self._node.executor))
        with self._lock:
            self._calls = [*self._calls, call]
        return await call.answer
