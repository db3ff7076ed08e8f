"""Grouping the frames that were taken together."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Generic, TypeVar

Frame = TypeVar("Frame")
_KEPT = 8  # frames a stream; at 5 MB each, a dead camera must not let the other's pile up


class Pairer(Generic[Frame]):
    """Emits one frame of every stream as soon as their stamps agree, and forgets all older frames."""

    def __init__(self, n_streams: int, tolerance_s: float) -> None:
        self._tolerance_ns = tolerance_s * 1e9
        self._waiting: list[deque[tuple[int, Frame]]] = [deque(maxlen=_KEPT) for _ in range(n_streams)]
        self._stamps_ns: list[deque[int]] = [deque(maxlen=_KEPT) for _ in range(n_streams)]
        self.received, self.paired = [0] * n_streams, 0

    def offset_s(self) -> float:
        """How far the last stream's newest stamp is ahead of the first stream's."""
        first, last = self._stamps_ns[0], self._stamps_ns[-1]
        return (last[-1] - first[-1]) / 1e9 if first and last else math.nan

    def _allowed_ns(self) -> float:
        """Under half the frame period, so that neighbours never pair, however fast the cameras run."""
        periods_ns = [b - a for stamps in self._stamps_ns for a, b in pairwise(stamps) if b > a]
        return min(self._tolerance_ns, 0.4 * min(periods_ns, default=math.inf))

    def add(self, stream: int, stamp_ns: int, frame: Frame) -> Sequence[Frame] | None:
        self.received[stream] += 1
        stamps_ns = self._stamps_ns[stream]
        if stamps_ns and stamp_ns <= stamps_ns[-1]:
            # A looping bag or a restarted camera. Other streams may have jumped already: those frames stay.
            stamps_ns.clear()
            self._waiting[stream].clear()
        stamps_ns.append(stamp_ns)
        self._waiting[stream].append((stamp_ns, frame))
        if not all(self._waiting):
            return None
        nearest = [min(waiting, key=lambda entry: abs(entry[0] - stamp_ns)) for waiting in self._waiting]
        if max(stamp for stamp, _ in nearest) - min(stamp for stamp, _ in nearest) > self._allowed_ns():
            return None
        for waiting, chosen in zip(self._waiting, nearest, strict=True):
            while waiting.popleft() is not chosen:
                pass
        self.paired += 1
        return [frame for _, frame in nearest]


class ClockFollower:
    """Moves a camera's own clock onto ours, keeping its steady timing and not the jitter of arrival."""

    _DRIFT = 2e-4  # the most that two clocks run apart
    _JUMP_NS = 5 * 10**8

    def __init__(self) -> None:
        self._last_ns, self._offset_ns = -1, 0

    def __call__(self, stamp_ns: int, arrival_ns: int) -> int:
        delay_ns = arrival_ns - stamp_ns
        if 0 <= self._last_ns < stamp_ns and delay_ns - self._offset_ns < self._JUMP_NS:
            # The quickest delivery tells the offset best.
            delay_ns = min(delay_ns, self._offset_ns + int(self._DRIFT * (stamp_ns - self._last_ns)))
        self._last_ns, self._offset_ns = stamp_ns, delay_ns
        return stamp_ns + delay_ns
