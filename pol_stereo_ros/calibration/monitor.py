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
from .alignment import SWAPPED, Alignment, check_alignment, fit_better
from .estimator import Estimator
from .matches import grey_views

Rectify = Callable[[Sequence[np.ndarray], np.ndarray], RectifiedPair]  # from both frames and a correction
_TIME_SHARE = 0.03  # that routine checks may take
_MAX_PERIOD_S = 1.5
_AVERAGED_PAIRS = 30
_LOPSIDED_PERIOD_S = 2.0  # a hand or a lamp may change one view alone, pair after pair


class _Inspection(NamedTuple):
    of_frames: list[Finding]
    alignment: Alignment | None  # None if the frames themselves are at fault
    cpu_s: float

    @property
    def is_amiss(self) -> bool:
        if self.alignment is None:
            return True
        estimator = self.alignment.estimator
        return estimator.jumped or estimator.unconfirmed_deg is not None or _has_error(self.alignment.findings)


def _has_error(findings: Sequence[Finding]) -> bool:
    return bool(describe(findings, Level.ERROR))


class RigMonitor:
    """One rig with one calibration, whose pairs come in order. Use it from one thread.

    With `background`, a rig that is in order is inspected now and then on another thread. Whenever something is
    amiss, and always without `background`, a pair is inspected before it is let through.
    """

    def __init__(self, sensor: SensorSettings, self_rectify: bool, background: bool = False) -> None:
        self._sensor = sensor
        self._self_rectify = self_rectify
        self._thread = ThreadPoolExecutor(1, "checks") if background else None
        self._running: Future[_Inspection] | None = None
        self._changes = Changes()
        self._estimator = Estimator()
        self.correction_deg = np.zeros(3)  # the rotation that is applied to the right view
        self._of_frames: list[Finding] = []
        self._of_alignment: list[Finding] = []
        self._alert = True
        self._due_s = -np.inf
        self._lopsided_s = -np.inf
        self._spent_s: deque[float] = deque([0.0], maxlen=_AVERAGED_PAIRS)

    @property
    def cpu_s_per_pair(self) -> float:
        """What the checks have cost of late, on all threads."""
        return sum(self._spent_s) / len(self._spent_s)

    @property
    def findings(self) -> tuple[Finding, ...]:
        frozen = self._changes.frozen()
        return *([frozen] if frozen else []), *self._of_frames, *self._of_alignment

    def admit(self, frames: Sequence[np.ndarray], rectify: Rectify, check_now: bool = False) -> RectifiedPair:
        """The corrected pair, or a `RigError`. With `check_now`, this very pair is inspected first."""
        self._collect()
        pair = rectify(frames, self.correction_deg)
        self._compare_with_last(frames)
        if self._thread and not (self._alert or check_now):
            if self._running is None and time.monotonic() >= self._due_s:
                self._running = self._thread.submit(self._inspection(frames, pair, self.correction_deg))
            return pair
        applied_deg = self.correction_deg
        self._running = None  # what it finds is older than this pair
        inspection = self._inspection(frames, pair, applied_deg)()
        if inspection.alignment and inspection.is_amiss:
            inspection = self._second_look(inspection, inspection.alignment, frames, rectify)
        self._adopt(inspection)
        self._alert = _has_error(self.findings) or self._estimator.unconfirmed_deg is not None
        self._raise_if_alert()
        return pair if np.array_equal(applied_deg, self.correction_deg) else rectify(frames, self.correction_deg)

    def confirm(self) -> None:
        """Raise if the other thread has found a fault or a knock since the last pair was admitted."""
        self._collect()
        self._raise_if_alert()

    def _raise_if_alert(self) -> None:
        if self._alert:
            raise_errors(self.findings)
            raise WithheldPairError("the rig moved while this pair was taken")

    def _compare_with_last(self, frames: Sequence[np.ndarray]) -> None:
        start_s = time.thread_time()
        self._changes.add(frames)
        self._spent_s.append(time.thread_time() - start_s)
        if self._changes.lopsided:
            self._alert |= time.monotonic() - self._lopsided_s > _LOPSIDED_PERIOD_S or self._changes.repeated
            self._lopsided_s = time.monotonic()
        if frozen := self._changes.frozen():
            raise RigError([frozen])
        if self._changes.repeated:
            raise WithheldPairError("one camera sent its last frame again")

    def _inspection(
        self, frames: Sequence[np.ndarray], pair: RectifiedPair, applied_deg: np.ndarray
    ) -> Callable[[], _Inspection]:
        """The work for one pair. It touches neither the device nor this object's state, so any thread may do it."""
        start_s = time.thread_time()
        views = grey_views(pair)
        estimator = self._estimator
        download_s = time.thread_time() - start_s

        def inspect() -> _Inspection:
            start_s = time.thread_time()
            of_frames = check_raw_frames(frames, self._sensor)
            alignment = None
            if not _has_error(of_frames):
                alignment = check_alignment(views, applied_deg, estimator, self._self_rectify)
            return _Inspection(of_frames, alignment, download_s + time.thread_time() - start_s)

        return inspect

    def _second_look(
        self, first: _Inspection, alignment: Alignment, frames: Sequence[np.ndarray], rectify: Rectify
    ) -> _Inspection:
        """Tries the frames exchanged. If that does not help, a new correction must hold on the views that it gives."""
        exchanged = grey_views(rectify(frames[::-1], self.correction_deg))
        if fit_better(exchanged, self.correction_deg, alignment.measurement):
            return first._replace(alignment=Alignment(self._estimator, [SWAPPED], None))
        if not alignment.estimator.jumped:
            return first
        proposed_deg = alignment.estimator.filter.correction_deg
        return self._inspection(frames, rectify(frames, proposed_deg), proposed_deg)()

    def _collect(self) -> None:
        """What the other thread finds amiss is not acted on, but makes the next pair wait for its own inspection."""
        if not (self._running and self._running.done()):
            return
        inspection = self._running.result()
        self._running = None
        if inspection.is_amiss:
            self._spent_s[-1] += inspection.cpu_s
            self._alert = True
        else:
            self._adopt(inspection)

    def _adopt(self, inspection: _Inspection) -> None:
        self._spent_s[-1] += inspection.cpu_s
        self._due_s = time.monotonic() + min(inspection.cpu_s / _TIME_SHARE, _MAX_PERIOD_S)
        self._of_frames = inspection.of_frames
        if (alignment := inspection.alignment) is None:
            return
        self._estimator = alignment.estimator
        if self._self_rectify and not _has_error(alignment.findings):
            self.correction_deg = self._estimator.filter.correction_deg
        # A bare view does not clear a fault.
        if alignment.is_known or not _has_error(self._of_alignment):
            self._of_alignment = alignment.findings
