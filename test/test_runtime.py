import importlib.util

import numpy as np
import onnx
import pytest
import torch

from pol_stereo_ros.cli.main import main
from pol_stereo_ros.errors import BackendError
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.runtime import backends
from pol_stereo_ros.settings import StereoSettings

# Operators that onnx-tensorrt lists as supported in TensorRT 10.
TENSORRT_OPERATORS = """
Abs Add And ArgMax AveragePool Cast Clip Concat Conv DepthToSpace Div Erf Exp Floor Gather GatherElements Gemm Greater
GridSample LayerNormalization Less Log MatMul Mul Neg Or Pad Pow Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape
Resize Sigmoid Slice Softmax Softplus Split Sqrt Sub Tanh Transpose Unsqueeze Where
"""

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
needs_tensorrt = pytest.mark.skipif(not importlib.util.find_spec("tensorrt"), reason="needs TensorRT")


@pytest.mark.parametrize(
    ("backend", "polarization", "limit_px"),
    [
        ("onnxruntime", True, 0.05),
        ("onnxruntime", False, 0.05),
        pytest.param("tensorrt", True, 0.25, marks=[needs_gpu, needs_tensorrt]),
    ],
)
def test_backends_agree_with_pytorch(sample, backend, polarization, limit_px):
    options = {"polarization": polarization, "working_size": "500x500"}  # which needs padding
    ours, theirs = (
        StereoPipeline(StereoSettings(backend=x, **options))(*sample.frames, sample.cameras) for x in (backend, "torch")
    )
    assert np.percentile(np.abs(ours.guessed_disparity_px - theirs.guessed_disparity_px), 99) < limit_px
    assert np.percentile(np.abs(ours.transparency - theirs.transparency), 99) < 0.01


@needs_gpu
def test_pytorch_runs_on_the_gpu(pipeline, sample):
    assert pipeline.network.device.type == "cuda"
    sample.assert_depth(pipeline(*sample.frames, sample.cameras).depth_m)


def test_the_exported_graph_is_one_that_tensorrt_parses(tmp_path):
    main(["export", "--size", "90x64", "--out", str(tmp_path / "net.onnx")])
    model = onnx.load(tmp_path / "net.onnx")
    onnx.checker.check_model(model)
    assert {node.op_type for node in model.graph.node} <= set(TENSORRT_OPERATORS.split())
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type in ("Pad", "ReduceSum", "Reshape", "Resize", "Slice", "Split", "Unsqueeze", "Conv", "Clip"):
            assert all(name in constants for name in node.input[1:] if name), node.name
        if node.op_type == "Clip":
            assert all(constants[name].data_type == onnx.TensorProto.FLOAT for name in node.input[1:] if name)
    assert [side.dim_value for side in model.graph.input[0].type.tensor_type.shape.dim] == [1, 3, 64, 96]


@pytest.mark.parametrize(
    ("gpu", "missing", "expected"),
    [
        (True, (), "tensorrt"),
        (True, ("tensorrt",), "torch"),
        (False, (), "onnxruntime"),
        (False, ("onnxruntime",), "torch"),
    ],
)
def test_auto_takes_the_fastest_backend_there_is(monkeypatch, gpu, missing, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(backends, "_obstacle", lambda name: "not installed" * (name in missing))
    assert backends.choose_backend("auto") == expected


def test_a_named_backend_never_falls_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BackendError, match="'tensorrt' cannot start: PyTorch sees no NVIDIA GPU"):
        backends.choose_backend("tensorrt")


@pytest.mark.parametrize("fault", [1.0, torch.nan])
def test_an_engine_that_disagrees_is_refused(fault):
    reference = torch.zeros(1, 4, 8, 8)
    backends.check_agreement(reference + 0.01, reference)
    with pytest.raises(BackendError, match="disagrees"):
        backends.check_agreement(reference + fault, reference)
