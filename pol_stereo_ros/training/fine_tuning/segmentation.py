"""Tuning the prior's head and the polarization segmenter, while the rest of the network learns the glass's depth.

Neither half needs the other. Such small networks gain far more from a second process than from a second thread.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import NamedTuple

import torch
from torch import multiprocessing

from ...base.errors import InputError, one_line
from ...io.scenes import Scene
from ...io.weights import load_weights, save_weights
from ..loop import TrainSettings
from .polarization_tuning import tune_polarization_segmenter
from .prior_tuning import tune_prior
from .settings import TuneSettings


class SegmentationJob(NamedTuple):
    start: Path  # weights files
    result: Path
    own: list[Scene]
    rendered: list[Scene]
    settings: TrainSettings
    tuning: TuneSettings


def _work(_: int, job: SegmentationJob, n_threads: int) -> None:
    torch.set_num_threads(n_threads)
    torch.set_flush_denormal(True)
    try:
        model = load_weights(job.start)
        with redirect_stderr(io.StringIO()):  # its progress bars would overwrite the other process's
            for tune in (tune_prior, tune_polarization_segmenter):
                tune(model, job.own, job.rendered, job.settings, job.tuning)
        save_weights(job.result, model)
    except (InputError, OSError) as error:
        sys.exit(f"pol-stereo: {one_line(error)}")


@contextmanager
def segmentation_meanwhile(job: SegmentationJob) -> Iterator[None]:
    """Does the job in another process, on half of the threads. The block's end waits for it."""
    n_threads = torch.get_num_threads()
    half = max(n_threads // 2, 1)
    worker = multiprocessing.spawn(_work, (job, half), join=False)  # it dies with this process
    torch.set_num_threads(max(n_threads - half, 1))
    try:
        yield
        if not worker.join(0):
            print("Waiting for the prior and the polarization segmenter, which learn in another process.")
            worker.join()
    except multiprocessing.ProcessExitedException as error:
        raise InputError(
            f"the prior and the polarization segmenter were not tuned ({error}): the same command resumes"
        ) from None
    finally:
        torch.set_num_threads(n_threads)
        for process in worker.processes:
            process.kill()
            process.join()
