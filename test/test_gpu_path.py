"""The GPU's path, on a CPU: TensorRT-RTX builds each graph, and ONNX Runtime runs it. `make gpu` tests the rest."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from engines import FLOAT, HALF, Engine
from support import cameras, wall
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pol_stereo_ros.base.errors import BackendError
from pol_stereo_ros.io.weights import load_model
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.model import PolS2M2
from pol_stereo_ros.network.output import Predictions
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.polarization.sensor import SensorSettings
from pol_stereo_ros.runtime import backends, executor, replay
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.stereo.frontend import Frontend
from pol_stereo_ros.stereo.matching import Matching

SMALL = StereoSettings(prior=False, check_rig=False, working_size="120x60")
WALL = *wall(40), cameras()


@pytest.fixture
def tensorrt(monkeypatch):
    """A machine with a GPU, whose memory is the host's. A test may replace `TensorRtRunner`."""
    module = SimpleNamespace(trt=SimpleNamespace(__version__="10.3.0"), engines=[])

    def start(graph, shapes):
        module.engines.append(Engine(graph, shapes))
        return module.engines[-1]

    module.TensorRtRunner = start
    monkeypatch.setitem(sys.modules, "pol_stereo_ros.runtime.tensor_rt", module)
    monkeypatch.setattr(backends, "_cuda_fault", lambda: "")
    monkeypatch.setattr(backends.Choice, "device", torch.device("cpu"))
    return module


def refuse(*_):
    raise RuntimeError("out of memory\nand a long trace")


def assert_wall(result):
    assert np.nanmedian(result.depth_m) == pytest.approx(0.9, rel=0.02)


def test_engines_alone_give_pytorchs_result(tensorrt, sample):
    settings = replace(SMALL, prior=True, working_size="400x400", matching_size="250x250")  # which needs padding
    model = load_model("")
    pipeline = StereoPipeline(settings, model)
    found = pipeline(*sample.frames, sample.cameras)
    assert (pipeline.matching.executor.backend, pipeline.matching.executor.notes) == ("tensorrt", [])
    _front_end, _pictures, prior, network, _filters, _refinement = tensorrt.engines
    assert set(prior.convolutions) == {HALF}
    assert network.convolutions.count(FLOAT) <= 2  # two fixed filters

    plain = StereoPipeline(replace(settings, backend="torch", precision="float32"), model)
    expected = plain(*sample.frames, sample.cameras)
    assert 0 < np.percentile(np.abs(found.guessed_disparity_px - expected.guessed_disparity_px), 99) < 0.25
    assert np.mean(np.isnan(found.depth_m) != np.isnan(expected.depth_m)) < 0.01
    assert np.mean(found.mask != expected.mask) < 0.002


@pytest.mark.parametrize(
    ("sensor", "channels", "dtype", "limit_px"),
    [
        ("mono", 1, np.uint8, (64, 64)),
        ("mono", 1, np.uint16, (20, 20)),  # by a factor that does not divide the size
        ("color", 1, np.uint16, (32, 32)),
        ("angles", 4, np.uint8, (128, 128)),
        ("plain", 3, np.uint8, (64, 64)),
    ],
)
def test_the_front_ends_engine_gives_the_cpus_stokes(tensorrt, sensor, channels, dtype, limit_px):
    settings = SensorSettings(sensor=sensor, gamma=0.5, black_level=0.1, clockwise=True, bit_depth=12)
    white = min(np.iinfo(dtype).max, 4095)
    frames = np.random.default_rng(0).integers(int(0.9 * white), size=(2, 64, 128, channels)).astype(dtype)
    frames[:, 20:30, 40:60] = white
    distorted = tuple(replace(x, distortion=np.array([-0.2, 0.1, 0, 0, 0])) for x in cameras((128, 64), 100))
    recipe = distorted, (128, 64), settings, limit_px, torch.device("cpu")
    host = StereoPipeline(SMALL).matching.executor
    found, expected = Frontend(*recipe, host)(*frames), Frontend(*recipe)(*frames)
    assert (len(tensorrt.engines), host.notes) == (1, [])
    for ours, theirs in zip(found.images, expected.images, strict=True):
        assert torch.allclose(ours.stokes, theirs.stokes, atol=1e-4)
        assert theirs.saturated.any()
        assert (ours.saturated != theirs.saturated).float().mean() < 0.01


def test_the_filters_engine_gives_pytorchs_result(tensorrt, sample):
    start = tensorrt.TensorRtRunner
    tensorrt.TensorRtRunner = lambda graph, shapes: (
        start(graph, shapes) if "disparity_px" in graph.outputs else lambda *inputs: tree_leaves(graph.module(*inputs))
    )
    settings, model = replace(SMALL, precision="float32", working_size="250x250"), load_model("")
    pipeline, plain = StereoPipeline(settings, model), StereoPipeline(replace(settings, backend="torch"), model)
    # The limits and the frames are inputs: the engine was built for others.
    for frames, max_depth_m in [([np.zeros_like(sample.frames[0])] * 2, 100.0), (sample.frames, 0.6)]:
        for each in (pipeline, plain):
            each.configure(replace(each.settings, max_depth_m=max_depth_m))
        found, expected = pipeline(*frames, sample.cameras), plain(*frames, sample.cameras)
        assert (len(tensorrt.engines), pipeline.matching.executor.notes) == (1, [])
        assert np.isclose(found.depth_m, expected.depth_m, atol=1e-3, equal_nan=True).mean() > 0.995
    assert 0.1 < np.isfinite(found.depth_m).mean() < 0.9


def test_a_new_calibration_needs_no_new_engine(tensorrt):
    host = StereoPipeline(SMALL).matching.executor
    for pair in (cameras(), cameras(focal_px=500, cx_offset_px=9)):
        Frontend(pair, (512, 256), SensorSettings(), (64, 32), torch.device("cpu"), host)(*WALL[:2])
    first, second = (engine.graph.digest() for engine in tensorrt.engines)
    assert first == second


def test_auto_steps_down_to_pytorch_when_no_engine_builds(tensorrt):
    tensorrt.TensorRtRunner = refuse
    pipeline = StereoPipeline(SMALL)
    assert_wall(pipeline(*WALL))
    host = pipeline.matching.executor
    assert (host.backend, host.precision) == ("torch", "float16")
    assert host.notes == [
        "using PyTorch for the demosaic and the remap, which is slower, because TensorRT failed: out of memory",
        "using torch in float16, because tensorrt in float16 failed: out of memory",
    ]


def test_auto_steps_down_to_float32_when_float16_gives_nan(tensorrt, monkeypatch):
    tensorrt.trt.__version__ = "8.6.1"
    monkeypatch.setattr(torch.nn.Conv2d, "forward", overflowing(torch.nn.Conv2d.forward))
    pipeline = StereoPipeline(SMALL)
    assert_wall(pipeline(*WALL))
    host = pipeline.matching.executor
    assert (host.backend, host.precision) == ("torch", "float32")
    assert "TensorRT 8.6.1 is older than 10.3" in host.notes[0]
    assert "using torch in float32, because torch in float16 failed: on the bundled pair" in host.notes[1]


def overflowing(forward):
    return lambda layer, x: forward(layer, x) * (torch.inf if x.dtype == torch.float16 else 1)


def test_a_front_end_engine_that_is_wrong_is_not_used(tensorrt):
    tensorrt.TensorRtRunner = lambda graph, _: lambda *inputs: graph.module(inputs[0] / 2, *inputs[1:])
    pipeline = StereoPipeline(SMALL)
    found = pipeline.rectification.unchecked(*WALL)
    expected = StereoPipeline(replace(SMALL, backend="torch")).rectification.unchecked(*WALL)
    assert torch.allclose(found.left.stokes, expected.left.stokes, atol=1e-4)
    assert "of its left_stokes differs from PyTorch's" in pipeline.matching.executor.notes[0]


def test_tensorrt_by_name_fails_once_and_then_refuses_at_once(tensorrt):
    tried = []
    tensorrt.TensorRtRunner = lambda graph, _: refuse(tried.append(graph.outputs[0]))
    pipeline = StereoPipeline(replace(SMALL, backend="tensorrt"))
    for _ in range(2):
        with pytest.raises(BackendError, match="tensorrt in float16 failed: out of memory"):
            pipeline(*WALL)
    assert tried.count("match_px") == 1


@pytest.mark.parametrize(
    ("cuda", "cause"), [(None, "is built without CUDA"), ("13.0", "built for CUDA 13.0, says: out of memory")]
)
def test_a_gpu_that_pytorch_cannot_use_gets_a_warning(monkeypatch, tmp_path, caplog, cuda, cause):
    monkeypatch.setattr(backends, "_GPU_FILES", [tmp_path])
    monkeypatch.setattr(backends, "_run_a_kernel", refuse)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (note,) = StereoPipeline(SMALL).matching.executor.notes
    assert note.startswith("this machine's NVIDIA GPU is not used")
    assert cause in note
    assert [record.levelname for record in caplog.records if record.message == note] == ["WARNING"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # then it is the user's choice
    assert StereoPipeline(SMALL).matching.executor.notes == []


@pytest.mark.parametrize("fault", [1.0, torch.nan])
def test_a_network_that_disagrees_is_refused(fault):
    reference = Predictions(*torch.zeros(len(Predictions._fields), 1, 1, 8, 8))
    executor.check_agreement(Predictions(*(x + 0.01 for x in reference)), reference)
    with pytest.raises(BackendError, match="disagrees"):
        executor.check_agreement(reference._replace(match_px=reference.match_px + fault), reference)


class OnTheDeviceAlone(TorchDispatchMode):
    """Meta tensors hold no values, so whatever would wait for a GPU fails by itself. This refuses uploads too."""

    def __torch_dispatch__(self, operator, _, arguments=(), options=None):
        given = [x for argument in arguments for x in (argument if isinstance(argument, list) else [argument])]
        assert not any(isinstance(x, torch.Tensor) and x.is_cpu and x.ndim for x in given), operator
        return operator(*arguments, **(options or {}))


@pytest.fixture
def recording(monkeypatch):
    """PyTorch on a GPU that holds no values. Work runs once to build, and then as a CUDA graph's recording needs."""

    def record(_, work, *inputs):
        inputs = [x.to("meta") for x in inputs]
        work(*inputs)
        with OnTheDeviceAlone():
            return work(*inputs)

    monkeypatch.setattr(backends, "_cuda_fault", lambda: "")
    monkeypatch.setattr(backends.Choice, "device", torch.device("meta"))
    monkeypatch.setattr(executor.Executor, "_verify", lambda *_: None)
    monkeypatch.setattr(replay.Replay, "__call__", torch.no_grad()(record))


@pytest.mark.parametrize(("sensor", "channels"), [("mono", 1), ("color", 1), ("angles", 4), ("plain", 3)])
def test_the_front_end_can_be_recorded_as_a_cuda_graph(recording, sensor, channels):
    settings = SensorSettings(sensor=sensor, gamma=0.5, black_level=0.1, clockwise=True)
    frontend = Frontend(cameras(), (512, 256), settings, (84, 42), torch.device("meta"))
    frame = np.zeros((256, 512, channels), np.uint16)
    assert [view.stokes.shape for view in frontend(frame, frame).images] == [(3, 42, 84)] * 2


@pytest.mark.parametrize("matcher", ["compact", "S"])
def test_the_prior_the_network_and_its_filters_can_be_recorded_as_a_cuda_graph(recording, matcher):
    settings = replace(SMALL, backend="torch", prior=matcher == "compact", matching_size="80x40")
    matching = Matching(settings, PolS2M2(NetworkConfig(matcher=matcher, refinements=1)).eval())
    pair = Frontend(cameras(), (512, 256), settings, (120, 60), matching.device)(*WALL[:2])
    disparity_px = matching.on_device(pair, settings)[0].disparity_px
    assert (disparity_px.shape, disparity_px.dtype) == ((60, 120), torch.float32)


def test_little_memory_traffic_is_left_outside_the_engines():
    traffic = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/traffic.py"))["traffic"]
    assert 0.1 < traffic("tensorrt")["traffic_gb"] < 0.5
