"""A thread that always takes the newest job, so that reception never waits for inference."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class NewestWins(Generic[Job]):
    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work, self._changed = work, threading.Condition()
        self._job: Job | None = None
        self._open = True
        self.dropped = 0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        with self._changed:
            self.dropped += self._job is not None
            self._job = job
            self._changed.notify()

    def close(self, timeout_s: float) -> bool:
        """Whether the thread ended in time."""
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._job is not None or not self._open)
                job, self._job = self._job, None
            if job is None or not self._open:
                return
            self._work(job)
