"""The graphs that the TensorRT backend builds, collected without a GPU by sending a pair down its path."""

import onnx
import torch

from ..base.options import parse_size
from ..runtime.backends import Choice
from ..runtime.exporting import Graph, Runner, Shapes
from ..settings import StereoSettings
from ..stereo.frontend import Frontend, frame_size_px
from ..stereo.matching import Matching
from .frames import full_size_pair


def _zeros(output: onnx.ValueInfoProto) -> torch.Tensor:
    kind = output.type.tensor_type
    dtype = torch.bool if kind.elem_type == onnx.TensorProto.BOOL else torch.float32
    return torch.zeros([side.dim_value for side in kind.shape.dim], dtype=dtype)


def tensorrt_graphs(settings: StereoSettings) -> dict[str, bytes]:
    """ONNX files for two 8-bit 2448x2048 mosaics, named by their order and their first output."""
    files: dict[str, bytes] = {}

    def collect(graph: Graph, shapes: Shapes) -> Runner:
        model = graph.for_tensorrt(shapes)
        files[f"{len(files) + 1}_{graph.outputs[0]}.onnx"] = model
        outputs = [_zeros(output) for output in onnx.load_from_string(model).graph.output]
        return lambda *_: outputs

    matching = Matching(settings, choice=Choice("tensorrt", settings.precision, on_gpu=True, collector=collect))
    (left, right), cameras = full_size_pair()
    limit_px = parse_size(settings.working_size, "working_size")
    frontend = Frontend(cameras, frame_size_px(left, right), settings, limit_px, matching.device, matching.executor)
    matching.on_device(frontend(left, right), settings)
    return files
