"""Runs the checks on a rig's pairs, keeps its correction, and holds back the pairs that would give wrong depth."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..diagnostics.findings import Finding, Level, RigError, WithheldPairError, describe, raise_errors
from ..diagnostics.registry import check_raw_frames
from ..diagnostics.streams import Changes
from ..geometry.pair import RectifiedPair
from ..polarization.sensor import SensorSettings
from .alignment import SWAPPED, Alignment, check_alignment
from .correction import Correction
from .matches import grey_views

Rectify = Callable[[Sequence[np.ndarray], np.ndarray], RectifiedPair]  # from both frames, and the right view's turn
_TIME_SHARE = 0.03  # that routine checks may take
_MAX_PERIOD_S = 1.5
_AVERAGED_PAIRS = 30
_IN_LINE_PX = 0.25
_LOPSIDED_PERIOD_S = 2.0  # a hand or a lamp may change one view alone, pair after pair


class _Inspection(NamedTuple):
    of_frames: list[Finding]
    alignment: Alignment | None  # None if the frames themselves are at fault
    cpu_s: float


def _has_error(findings: Sequence[Finding]) -> bool:
    return bool(describe(findings, Level.ERROR))


class RigMonitor:
    """One rig with one calibration, whose pairs come in order. Use it from one thread.

    With `background`, a rig that is in order is inspected now and then on another thread. Whenever there is doubt, and
    always without `background`, a pair is inspected before it is let through.
    """

    def __init__(self, sensor: SensorSettings, mending: bool, background: bool = False) -> None:
        self._sensor = sensor
        self._mending = mending
        self._thread = ThreadPoolExecutor(1, "checks") if background else None
        self._running: Future[_Inspection] | None = None
        self._changes = Changes()
        self._correction = Correction()
        self._of_frames: list[Finding] = []
        self._of_alignment: list[Finding] = []
        self._in_doubt = True
        self._due_s = self._lopsided_s = -np.inf
        self._spent_s: deque[float] = deque([0.0], maxlen=_AVERAGED_PAIRS)

    @property
    def turn_deg(self) -> np.ndarray:
        """[3]: the turn that is applied to the right view."""
        return self._correction.turn_deg if self._mending and self._correction.is_sure else np.zeros(3)

    @property
    def cpu_s_per_pair(self) -> float:
        """What the checks have cost of late, on all threads."""
        return sum(self._spent_s) / len(self._spent_s)

    @property
    def findings(self) -> tuple[Finding, ...]:
        frozen = self._changes.frozen()
        return *([frozen] if frozen else []), *self._of_frames, *self._of_alignment

    def admit(self, frames: Sequence[np.ndarray], rectify: Rectify, insist: bool = False) -> RectifiedPair:
        """The corrected pair, or a `RigError`. With `insist`, this very pair is inspected first."""
        self._collect()
        pair = rectify(frames, self.turn_deg)
        self._compare_with_last(frames)
        if self._thread and not (self._in_doubt or insist):
            if self._running is None and time.monotonic() >= self._due_s:
                self._running = self._thread.submit(self._inspection(frames, pair, thorough=False))
            return pair
        applied_deg = self.turn_deg
        self._running = None  # what it finds is older than this pair
        self._adopt(self._with_order_tried(self._inspection(frames, pair, thorough=True)(), frames, rectify))
        self._in_doubt = _has_error(self.findings)
        raise_errors(self.findings)
        return pair if np.array_equal(applied_deg, self.turn_deg) else rectify(frames, self.turn_deg)

    def confirm(self) -> None:
        """Raise if the other thread has found a fault or a knock since the last pair was admitted."""
        self._collect()
        if self._in_doubt:
            raise_errors(self.findings)
            raise WithheldPairError("the rig moved while this pair was taken")

    def _compare_with_last(self, frames: Sequence[np.ndarray]) -> None:
        start_s = time.thread_time()
        self._changes.add(frames)
        self._spent_s.append(time.thread_time() - start_s)
        if self._changes.lopsided:
            self._in_doubt |= time.monotonic() - self._lopsided_s > _LOPSIDED_PERIOD_S or self._changes.repeated
            self._lopsided_s = time.monotonic()
        if frozen := self._changes.frozen():
            raise RigError([frozen])
        if self._changes.repeated:
            raise WithheldPairError("one camera sent its last frame again")

    def _inspection(
        self, frames: Sequence[np.ndarray], pair: RectifiedPair, thorough: bool
    ) -> Callable[[], _Inspection]:
        """The work for one pair. It touches neither the device nor this object's state, so any thread may do it."""
        start_s = time.thread_time()
        views, applied_deg, correction = grey_views(pair), self.turn_deg, self._correction
        download_s = time.thread_time() - start_s

        def inspect() -> _Inspection:
            start_s = time.thread_time()
            of_frames = check_raw_frames(frames, self._sensor)
            alignment = None
            if not _has_error(of_frames):
                alignment = check_alignment(views, applied_deg, correction, self._mending, thorough)
            return _Inspection(of_frames, alignment, download_s + time.thread_time() - start_s)

        return inspect

    def _with_order_tried(self, inspection: _Inspection, frames: Sequence[np.ndarray], rectify: Rectify) -> _Inspection:
        """Swapped frames get each other's calibration, and so may look like a knock. Exchanged, they are in line."""
        alignment = inspection.alignment
        if alignment is None or SWAPPED in alignment.findings:
            return inspection
        newly_moved = alignment.correction.knocked and alignment.correction.estimated.any()
        if not (newly_moved or _has_error(alignment.findings)):
            return inspection
        views = grey_views(rectify(frames[::-1], self.turn_deg))
        exchanged = check_alignment(views, self.turn_deg, Correction(self.turn_deg), self._mending, thorough=False)
        in_line = exchanged.vertical_error_px < _IN_LINE_PX and not exchanged.correction.knocked
        return inspection._replace(alignment=Alignment(self._correction, [SWAPPED])) if in_line else inspection

    def _collect(self) -> None:
        if self._running and self._running.done():
            running, self._running = self._running, None
            self._adopt(running.result())
            self._in_doubt |= _has_error(self.findings)

    def _adopt(self, inspection: _Inspection) -> None:
        self._spent_s[-1] += inspection.cpu_s
        self._due_s = time.monotonic() + min(inspection.cpu_s / _TIME_SHARE, _MAX_PERIOD_S)
        self._of_frames = inspection.of_frames
        if (alignment := inspection.alignment) is None:
            return
        self._in_doubt |= alignment.correction is not self._correction and alignment.correction.knocked
        self._correction = alignment.correction
        # A bare view neither clears a fault nor hides a correction.
        if alignment.is_known or all(x.level in (Level.OK, Level.UNKNOWN) for x in self._of_alignment):
            self._of_alignment = alignment.findings
