"""ONNX Runtime on the CPU."""

import os

import torch
from torch import Tensor

from .graph import INPUT_NAMES, OUTPUT_NAME

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import; a robot's perception should not phone home
import onnxruntime


class OnnxRunner:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        # Spinning threads would take the cores from the front end and from ROS between frames.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, *inputs: Tensor) -> Tensor:
        feed = {name: tensor.numpy() for name, tensor in zip(INPUT_NAMES, inputs, strict=True)}
        return torch.from_numpy(self._session.run([OUTPUT_NAME], feed)[0])
