"""ONNX Runtime on the CPU."""

import os
import tempfile

import onnx
import torch
from torch import Tensor

from .graph import INPUT_NAMES, OPSET, OUTPUT_NAME

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; a robot's perception should not phone home
import onnxruntime


def _options(shape: tuple[int, int]) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    for name, size in zip(("height", "width"), shape, strict=True):
        options.add_free_dimension_override_by_name(name, size)
    return options


def fixed_shape(model: bytes, shape: tuple[int, int]) -> bytes:
    """The model for one (height, width), with its shape arithmetic done: TensorRT needs pads and axes as constants."""
    options = _options(shape)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        folded = onnx.load(options.optimized_model_filepath)
    del folded.opset_import[:]  # it lists ONNX Runtime's own domains, which the graph does not use
    folded.opset_import.append(onnx.helper.make_opsetid("", OPSET))
    return folded.SerializeToString()


class OnnxRunner:
    def __init__(self, model: bytes, shape: tuple[int, int]) -> None:
        options = _options(shape)
        options.intra_op_num_threads = torch.get_num_threads()
        options.enable_mem_pattern = False  # it takes 200 MB, and gains no time
        # Spinning threads would take the cores from the front end and from ROS between frames.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, *inputs: Tensor) -> Tensor:
        feed = {name: tensor.numpy() for name, tensor in zip(INPUT_NAMES, inputs, strict=True)}
        return torch.from_numpy(self._session.run([OUTPUT_NAME], feed)[0])
