"""The GPU's kernels and memory traffic around the network, for two 2448x2048 mosaics and 1224x1024 outputs.

It needs no GPU: the pipeline runs on meta tensors, and each kernel counts as reading its inputs and writing its outputs
once. The network, the prior and what runs inside a TensorRT engine are left out.
"""

import copy
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from pol_stereo_ros.evaluation.frames import full_size_pair
from pol_stereo_ros.io.weights import load_model
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.runtime.exporting import Graph, Runner
from pol_stereo_ros.settings import StereoSettings

_META = torch.device("meta")
_RUNTIME = "pol_stereo_ros.runtime"


class _Counter(TorchDispatchMode):
    kernels = 0
    traffic_bytes = 0

    def __torch_dispatch__(self, operator: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        result = operator(*arguments, **(options or {}))
        touched = [x for x in tree_leaves((arguments, result)) if isinstance(x, Tensor) and x.is_meta]
        if touched and not operator.is_view:
            self.kernels += 1
            self.traffic_bytes += sum(x.nbytes for x in touched)
        return result


def _engine(graph: Graph, *_: object) -> Runner:
    """Gives outputs of the right shapes, uncounted, after the copies that `TensorRtRunner` makes."""
    module = copy.deepcopy(graph.module).to(_META)
    outputs: list[Tensor] = []

    def run(*inputs: Tensor) -> list[Tensor]:
        dense = [x.contiguous() for x in inputs]
        if not outputs:
            with _disable_current_modes():
                outputs.extend(x.new_empty(x.shape) for x in tree_leaves(module(*dense)))
        return outputs

    return run


@torch.no_grad()
def _replay(_: object, work: Callable[..., Sequence[Tensor]], *inputs: Tensor) -> list[Tensor]:
    """With the copies that `Replay` makes on a GPU, into a recording's inputs and out of its outputs."""
    return [x.clone() for x in work(*(x.to(_META, copy=True) for x in inputs))]


def traffic(backend: str) -> dict[str, float]:
    """For "tensorrt", or for "torch", which runs the same code unfused."""
    stand_ins = {
        "backends._cuda_fault": lambda: "",
        "backends.require": lambda _: None,
        "backends.Choice.device": _META,
        "executor.Executor._verify": lambda *_: None,
        "fusing.check_same": lambda *_: None,
        "replay.Replay.__call__": _replay,
        "sized._start": _engine,
    }
    frames, cameras = full_size_pair()
    settings = StereoSettings(backend=backend, working_size="1224x1024")
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(f"{_RUNTIME}.{name}", stand_in))
        sys.modules[f"{_RUNTIME}.tensor_rt"] = SimpleNamespace(TensorRtRunner=_engine)  # type: ignore[assignment]
        stack.callback(sys.modules.pop, f"{_RUNTIME}.tensor_rt")
        pipeline = StereoPipeline(settings, load_model(""))
        for _ in range(2):  # the first pair builds
            with _Counter() as counter:
                pipeline.matching.on_device(pipeline.rectification.unchecked(frames[0], frames[1], cameras), settings)
    return {"kernels": counter.kernels, "traffic_gb": round(counter.traffic_bytes / 1e9, 2)}


if __name__ == "__main__":
    print(json.dumps({backend: traffic(backend) for backend in ("tensorrt", "torch")}))
