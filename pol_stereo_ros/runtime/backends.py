"""Choosing a backend, and running it on images of any size."""

import functools
import importlib
import logging
import re
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import BackendError
from ..network.model import PolS2M2
from .graph import InferenceGraph, Runner, export_onnx, padded_shape

_log = logging.getLogger(__name__)
_OLDEST_TENSORRT = (10, 3)
_AGREEMENT_PX = 0.25

# Inputs for the network, unpadded: a real pair, on which a new engine must agree with PyTorch.
Probe = Callable[[], tuple[Tensor, Tensor, Tensor]]


def _obstacle(name: str) -> str:
    """Why the backend cannot start here; empty if it can."""
    if name == "torch":
        return ""
    if name == "tensorrt" and not torch.cuda.is_available():
        return "PyTorch sees no NVIDIA GPU"
    try:
        importlib.import_module(f"{__package__}.onnx_runtime")  # it also prepares TensorRT's graph
        module = importlib.import_module(name)
    except ImportError as error:
        return str(error)
    if name == "tensorrt" and tuple(map(int, re.findall(r"\d+", module.__version__)[:2])) < _OLDEST_TENSORRT:
        return f"TensorRT {module.__version__} is older than 10.3"
    return ""


def choose_backend(wanted: str) -> str:
    if wanted != "auto":
        if obstacle := _obstacle(wanted):
            raise BackendError(f"backend '{wanted}' cannot start: {obstacle}")
        return wanted
    best = "tensorrt" if torch.cuda.is_available() else "onnxruntime"
    if obstacle := _obstacle(best):
        _log.warning("%s would be faster, but cannot start: %s", best, obstacle)
        return "torch"
    return best


def check_agreement(maps: Tensor, reference: Tensor) -> None:
    """Engines that built cleanly have been seen to return NaN or wrong depth. Both are [1, 4, H, W]."""
    wrong = ((maps - reference).abs().amax(1) > _AGREEMENT_PX).float().mean().item()
    if wrong > 0.02 or not maps.isfinite().all():
        raise BackendError(
            f"the TensorRT engine gives NaN or disagrees with PyTorch ({wrong:.0%} of pixels); use backend 'torch'"
        )


class Network:
    """One model on one backend. It pads to what the network needs, and keeps a graph for each recent shape."""

    def __init__(self, model: PolS2M2, polarized: bool, backend: str, probe: Probe) -> None:
        self.backend = choose_backend(backend)
        on_gpu = self.backend != "onnxruntime" and torch.cuda.is_available()
        self.device = torch.device("cuda" if on_gpu else "cpu")
        self._graph, self._probe = InferenceGraph(model, polarized), probe
        self._runner = functools.lru_cache(maxsize=2)(self._build)
        _log.info("backend: %s on %s", self.backend, torch.cuda.get_device_name() if on_gpu else "the CPU")

    @functools.cached_property
    def _onnx(self) -> bytes:
        return export_onnx(self._graph)

    def _build(self, shape: tuple[int, int]) -> Runner | BackendError:
        """A failure is returned, so that it is cached and a build of minutes is not repeated for every frame."""
        if self.backend == "torch":
            return self._graph.to(self.device)
        if self.backend == "onnxruntime":
            from .onnx_runtime import OnnxRunner

            return OnnxRunner(self._onnx, shape)
        from .onnx_runtime import fixed_shape
        from .tensor_rt import TensorRtRunner

        *views, rig = self._probe()
        left, right = (functional.interpolate(view, shape, mode="bilinear") for view in views)
        rig = rig * shape[1] / views[0].shape[3]
        try:
            runner = TensorRtRunner(fixed_shape(self._onnx, shape))
            # The reference runs on the CPU, because cuDNN rounds to TF32 by default.
            maps = runner(*(tensor.to(self.device) for tensor in (left, right, rig)))
            check_agreement(maps.cpu(), self._graph(left, right, rig))
        except BackendError as error:
            return error
        return runner

    @torch.no_grad()
    def __call__(self, left: Tensor, right: Tensor, rig: Tensor) -> Tensor:
        """Stokes [1, 3, H, W] twice and rig [1, 4], to the maps [4, H, W] that `InferenceGraph` describes."""
        height, width = left.shape[2:]
        shape = padded_shape(height, width)
        runner = self._runner(shape)
        if isinstance(runner, BackendError):
            raise BackendError(str(runner))
        left, right = (
            functional.pad(view, (0, shape[1] - width, 0, shape[0] - height), "replicate") for view in (left, right)
        )
        return runner(left, right, rig)[0, :, :height, :width]
