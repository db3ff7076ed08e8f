"""Timing several pieces of work in turns, so that a machine's changing load falls on all of them alike."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

Spread = dict[str, float]


def spread(times_ms: Sequence[float]) -> Spread:
    return {"median_ms": round(float(np.median(times_ms)), 2), "p99_ms": round(float(np.percentile(times_ms, 99)), 2)}


def _time_ms(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start_s)


def in_turns(works: Mapping[str, Callable[[], object]], rounds: int, warm_ups: int = 2) -> dict[str, Spread]:
    times_ms = [[_time_ms(work) for work in works.values()] for _ in range(warm_ups + rounds)][warm_ups:]
    return {name: spread(column) for name, column in zip(works, zip(*times_ms, strict=True), strict=True)}


def peak_memory_mb() -> int:
    """The most that this process has held so far. `getrusage` would count the process that started it too."""
    (size_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(size_kb) // 1024
