"""Running fixed tensor work with the least overhead that the device allows."""

import functools
import gc
import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from .backends import first_line

_log = logging.getLogger(__name__)
Work = Callable[..., Sequence[Tensor]]
_WARM_UPS = 2  # cuDNN chooses its kernels, and TensorRT sets itself up, on calls that cannot be recorded


class Replay:
    """On a GPU, `work` is recorded once as a CUDA graph and replayed on a stream of its own. On the CPU it just runs.

    So `work` must not wait for the GPU or copy from the host, must be the same at every call,
    and its inputs must keep their shapes and types.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._graph: torch.cuda.CUDAGraph | None = None
        self._tried_recording = False
        self._inputs: list[Tensor] = []
        self._outputs: Sequence[Tensor] = []
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def _record(self, work: Work) -> None:
        for _ in range(_WARM_UPS):
            work(*self._inputs)
        # PyTorch no longer does this itself, and freeing an old engine or graph during a recording breaks it.
        gc.collect()
        self._tried_recording = True
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs = work(*self._inputs)
            self._graph = graph
        except Exception as error:  # the work has just run, so only recording it is at fault
            _log.warning(
                "running without a CUDA graph, which is slower, because recording failed: %s", first_line(error)
            )

    @torch.no_grad()
    def __call__(self, work: Work, *inputs: Tensor) -> Sequence[Tensor]:
        """Inputs may be on the host. The outputs are on the device, and later calls leave them alone."""
        if self._stream is None:
            return work(*(tensor.to(self._device) for tensor in inputs))
        callers = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(callers)
        with torch.cuda.stream(self._stream):
            self._inputs = self._inputs or [torch.empty_like(tensor, device=self._device) for tensor in inputs]
            for fixed, tensor in zip(self._inputs, inputs, strict=True):
                fixed.copy_(tensor if tensor.is_cuda else tensor.pin_memory(), non_blocking=True)
            if not self._tried_recording:
                self._record(work)
            if self._graph is None:
                self._outputs = work(*self._inputs)
            else:
                self._graph.replay()
        callers.wait_stream(self._stream)
        return [tensor.clone() for tensor in self._outputs]


def stream_for_readers(device: torch.device) -> torch.cuda.Stream | None:
    """Waits for the device's work so far. Reading its results on the returned stream will not wait for later work."""
    if device.type != "cuda":
        return None
    torch.cuda.current_stream(device).synchronize()
    return _reading_stream(device)


@functools.cache
def _reading_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def download(tensor: Tensor, stream: torch.cuda.Stream | None) -> np.ndarray:
    """`stream` is from `stream_for_readers`."""
    if stream is None:
        return tensor.numpy()
    with torch.cuda.stream(stream):
        copy = tensor.to("cpu", non_blocking=True)  # into pinned memory
    stream.synchronize()
    return copy.numpy()
