"""OpenVINO on the CPU."""

import contextlib
import sys

import torch
from torch import Tensor

from . import cache
from .exporting import Graph, Shapes
from .sources import code_digest

# Importing OpenVINO's model converter reports to Intel. We need no converter, and a robot should not phone home.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
import openvino  # noqa: E402

from .open_vino_rewrites import rewrite  # noqa: E402

_REWRITING_CODE = code_digest(__name__)


def _compiled(graph: Graph, shapes: Shapes, bfloat16: bool) -> openvino.CompiledModel:
    core = openvino.Core()
    precision = "bf16" if bfloat16 else "f32"  # always stated, or newer CPUs would take bfloat16 for disparities too
    options = {
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,  # two nodes would pin themselves to the same cores
    }
    cpu = [core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    path = cache.path_for("openvino", openvino.__version__, cpu, options, _REWRITING_CODE, graph.digest(), shapes)
    if stored := cache.read(path):
        with contextlib.suppress(RuntimeError):  # it may have been compiled on a like-named CPU
            return core.import_model(stored, "CPU", options)
    model = core.read_model(graph.onnx())
    model.reshape({x.any_name: list(shapes[x.any_name]) for x in model.inputs})
    rewrite(model)
    compiled = core.compile_model(model, "CPU", options)
    cache.write(path, compiled.export_model().getvalue())
    return compiled


class OpenVinoRunner:
    def __init__(self, graph: Graph, shapes: Shapes, bfloat16: bool = False) -> None:
        """The graph's outputs must be float32. With `bfloat16`, all of it runs in that type."""
        compiled = _compiled(graph, shapes, bfloat16)
        self._request = compiled.create_infer_request()
        self._output_shapes = [tuple(output.shape) for output in compiled.outputs]
        self._inputs = list(graph.inputs)

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        feed = {name: tensor.numpy() for name, tensor in zip(self._inputs, inputs, strict=True)}
        outputs = [torch.empty(shape) for shape in self._output_shapes]  # new ones, so that none needs copying
        for number, output in enumerate(outputs):
            self._request.set_output_tensor(number, openvino.Tensor(output.numpy(), shared_memory=True))
        self._request.infer(feed, share_inputs=True, share_outputs=True)
        return outputs
