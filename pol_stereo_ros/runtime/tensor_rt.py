"""TensorRT 10.3 and later: building, caching and running an engine.

The network is strongly typed, so precision is the ONNX graph's, and no call here is one that version 11 removed.
"""

import logging

import tensorrt as trt
import torch
from torch import Tensor

from ..base.errors import BackendError
from . import cache
from .exporting import Graph, Shapes

_log = logging.getLogger(__name__)
_trt_log = trt.Logger(trt.Logger.WARNING)
_TYPES = {
    trt.DataType.FLOAT: torch.float32,
    trt.DataType.BOOL: torch.bool,
    trt.DataType.INT32: torch.int32,
    trt.DataType.INT64: torch.int64,
}


def build_engine(model: bytes) -> bytes:
    """A serialized engine for this GPU and this version of TensorRT."""
    builder = trt.Builder(_trt_log)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _trt_log)
    if not parser.parse(model):
        raise BackendError(
            "TensorRT cannot parse the network: "
            + "; ".join(parser.get_error(i).desc() for i in range(parser.num_errors))
        )
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # its 10-bit mantissa is too coarse for sums of disparities
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise BackendError("TensorRT could not build an engine; its own log says why")
    return bytes(engine)


def _load_engine(runtime: trt.Runtime, graph: Graph, shapes: Shapes) -> "trt.ICudaEngine | None":
    gpu = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    path = cache.path_for("tensorrt", trt.__version__, gpu, graph.digest(), shapes)
    serialized = cache.read(path)
    engine = runtime.deserialize_cuda_engine(serialized) if serialized else None  # None if stale
    if engine is not None:
        return engine
    _log.info("building a TensorRT engine for %s, once, which can take minutes: %s", graph.outputs[0], path)
    serialized = build_engine(graph.for_tensorrt(shapes))
    cache.write(path, serialized)
    return runtime.deserialize_cuda_engine(serialized)


class TensorRtRunner:
    """Runs on PyTorch's current stream, straight from and into its tensors, so a CUDA graph can record it."""

    def __init__(self, graph: Graph, shapes: Shapes) -> None:
        self._runtime = trt.Runtime(_trt_log)
        self._engine = engine = _load_engine(self._runtime, graph, shapes)
        context = None if engine is None else engine.create_execution_context()
        if engine is None or context is None:
            raise BackendError("TensorRT cannot load the engine; the GPU may be out of memory")
        self._context = context
        self._inputs = list(graph.inputs)
        # An export leaves out the inputs that it does not use.
        self._bound = [engine.get_tensor_name(number) for number in range(engine.num_io_tensors)]
        self._outputs = {
            name: (tuple(engine.get_tensor_shape(name)), _TYPES[engine.get_tensor_dtype(name)])
            for name in graph.outputs
        }

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        outputs = {name: inputs[0].new_empty(shape, dtype=dtype) for name, (shape, dtype) in self._outputs.items()}
        tensors = {name: tensor.contiguous() for name, tensor in zip(self._inputs, inputs, strict=True)} | outputs
        for name in self._bound:
            self._context.set_tensor_address(name, tensors[name].data_ptr())
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise BackendError("TensorRT failed to run the engine")
        return list(outputs.values())
