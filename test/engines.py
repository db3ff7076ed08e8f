"""TensorRT-RTX compiles graphs without a GPU, but cannot run them. So ONNX Runtime runs the very same files."""

import functools
import runpy
import sys
import warnings
from unittest.mock import patch

import onnx
import pytest
import torch

from pol_stereo_ros.runtime.onnx_runtime import open_session

FLOAT, HALF = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
_KEPT_IN_FLOAT32 = ("GridSample", "LayerNormalization", "InstanceNormalization", "ArgMax", "GatherElements")


@functools.cache
def _build_engine():
    """Our own function, on NVIDIA's compiler."""
    bindings = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX has wheels for x86-64 only")
    with patch.dict(sys.modules, tensorrt=bindings), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sys.modules.pop("pol_stereo_ros.runtime.tensor_rt", None)
        return runpy.run_module("pol_stereo_ros.runtime.tensor_rt")["build_engine"]


def assert_tensorrt_builds(model):
    """Returns the type of each convolution."""
    assert _build_engine()(model.SerializeToString())
    graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    types = {x.name: x.type.tensor_type.elem_type for x in (*graph.input, *graph.value_info, *graph.output)}
    types |= {x.name: x.data_type for x in graph.initializer}
    assert [x.name for x in graph.node if x.op_type in _KEPT_IN_FLOAT32 and types[x.input[0]] == HALF] == []
    # Runtimes differ on what such a pooling divides by.
    assert [x.name for x in graph.node for option in x.attribute if option.name == "ceil_mode" and option.i] == []
    return [types[node.input[1]] for node in graph.node if node.op_type == "Conv"]


class Engine:
    """In the place of `TensorRtRunner`."""

    def __init__(self, graph, shapes):
        model = graph.for_tensorrt(shapes)
        self.convolutions = assert_tensorrt_builds(onnx.load_from_string(model))
        self.graph = graph
        self._session = open_session(model, {})

    def __call__(self, *inputs):
        given = dict(zip(self.graph.inputs, inputs, strict=True))
        feed = {x.name: given[x.name].contiguous().numpy() for x in self._session.get_inputs()}
        return [torch.from_numpy(x) for x in self._session.run(self.graph.outputs, feed)]
