"""Which backends this machine can start, fastest first."""

import importlib
import os
import platform
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from ..base.errors import BackendError
from .exporting import Graph, Runner, Shapes

_OLDEST_TENSORRT = (10, 3)
_MODULES = {"tensorrt": "tensor_rt", "openvino": "open_vino", "onnxruntime": "onnx_runtime", "torch": "graph"}
_GPU_FILES = (Path("/dev/nvidiactl"), Path("/etc/nv_tegra_release"), Path("/usr/lib/wsl/lib/libcuda.so.1"))
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"


class Choice(NamedTuple):
    backend: str
    precision: str  # as the setting names it
    on_gpu: bool
    # Takes each graph in TensorRT's place, on a machine that need have no GPU. Its results are not checked.
    collector: Callable[[Graph, Shapes], Runner] | None = None

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if self.on_gpu and not self.collector else "cpu")

    def engine(self, graph: Graph, shapes: Shapes) -> Runner:
        if self.collector:
            return self.collector(graph, shapes)
        from .tensor_rt import TensorRtRunner

        return TensorRtRunner(graph, shapes)

    def __str__(self) -> str:
        return f"{self.backend} in {self.precision}" if self.on_gpu else f"{self.backend} on the CPU"


def require(backend: str) -> None:
    """Raise a `BackendError` unless the backend's library is there and is new enough."""
    if backend == "tensorrt" and (fault := _cuda_fault()):
        raise BackendError(f"backend 'tensorrt' cannot start: PyTorch sees no NVIDIA GPU that it can use ({fault})")
    try:
        module = importlib.import_module(f"{__package__}.{_MODULES[backend]}")
    except ImportError as error:
        raise BackendError(f"backend '{backend}' cannot start: {error}") from None
    if backend == "tensorrt":
        version = module.trt.__version__
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_TENSORRT:
            raise BackendError(f"backend 'tensorrt' cannot start: TensorRT {version} is older than 10.3")


def _has_nvidia_gpu() -> bool:
    return any(path.exists() for path in _GPU_FILES) or any(
        (device / "vendor").read_text().startswith(_NVIDIA_VENDOR)
        and (device / "class").read_text().startswith(_DISPLAY_CLASS)
        for device in _PCI_DEVICES.glob("*")
    )


def _run_a_kernel() -> None:
    """A GPU that is too old or too new for PyTorch's build counts as available, and fails only here."""
    torch.ones(1, device="cuda").item()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _cuda_fault() -> str:
    """Why PyTorch cannot compute on a GPU; empty if it can."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the error below says the same
        available = torch.cuda.is_available()
        if not available and torch.version.cuda is None:
            return f"PyTorch {torch.__version__} is built without CUDA"
        try:
            _run_a_kernel()
        except RuntimeError as error:
            return f"PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}, says: {first_line(error)}"
    return "" if available else "PyTorch does not see it"


def choices(backend: str, precision: str) -> tuple[list[Choice], list[str]]:
    """What to try, in order, and notes on a GPU that is passed over. Only `auto` changes the backend."""
    if backend in ("openvino", "onnxruntime"):
        return [Choice(backend, precision, on_gpu=False)], []
    if backend == "tensorrt":
        return [Choice(backend, precision, on_gpu=True)], []
    fault, notes = _cuda_fault(), []
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if fault and not hidden and _has_nvidia_gpu():
        notes.append(f"this machine's NVIDIA GPU is not used, because {fault}; see docs/install.md")
    if fault:
        names = ["openvino"] * (platform.machine() == "x86_64") + ["onnxruntime"] if backend == "auto" else []
        return [Choice(name, precision, on_gpu=False) for name in (*names, "torch")], notes
    steps = [("tensorrt", precision)] * (backend == "auto") + [("torch", precision), ("torch", "float32")]
    return [Choice(*step, on_gpu=True) for step in dict.fromkeys(steps)], notes
