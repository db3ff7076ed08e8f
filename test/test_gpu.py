"""`make gpu` runs these."""

import importlib.util
import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.stereo.frontend import Frontend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
needs_tensorrt = pytest.mark.skipif(not importlib.util.find_spec("tensorrt"), reason="needs TensorRT")
BACKENDS = ["torch", pytest.param("tensorrt", marks=needs_tensorrt)]


@pytest.fixture(scope="module")
def on_cpu(sample):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        return StereoPipeline(StereoSettings(backend="torch", precision="float32"))(*sample.frames, sample.cameras)


@pytest.mark.parametrize("precision", ["float16", "float32"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_gpu_gives_the_cpus_result(sample, on_cpu, backend, precision):
    pipeline = StereoPipeline(StereoSettings(backend=backend, precision=precision))
    assert pipeline.matching.device.type == "cuda"
    result = pipeline(*sample.frames, sample.cameras)
    executor = pipeline.matching.executor
    assert (executor.backend, executor.precision, executor.notes) == (backend, precision, [])
    sample.assert_depth(result.depth_m)
    sample.assert_mask(result.mask)
    assert np.percentile(np.abs(result.guessed_disparity_px - on_cpu.guessed_disparity_px), 99) < 0.25


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_replay_follows_new_frames_and_settings_and_leaves_old_results(sample, backend, caplog):
    pipeline = StereoPipeline(StereoSettings(backend=backend, check_rig=False))
    first = pipeline(*sample.frames, sample.cameras)
    assert "without a CUDA graph" not in caplog.text
    assert np.isnan(pipeline(*map(np.zeros_like, sample.frames), sample.cameras).depth_m).all()
    sample.assert_depth(first.depth_m)
    assert first.view.intensity.mean() > 20
    pipeline.configure(replace(pipeline.settings, max_depth_m=0.6))
    assert np.nanmax(pipeline(*sample.frames, sample.cameras).depth_m) <= 0.6001


def test_nothing_waits_for_the_gpu_before_the_download(sample):
    pipeline = StereoPipeline(StereoSettings(backend="torch"))
    expected_px = pipeline(*sample.frames, sample.cameras).guessed_disparity_px
    torch.cuda.set_sync_debug_mode("error")
    try:
        judged, _ = pipeline.matching.on_device(
            pipeline.rectification.unchecked(*sample.frames, sample.cameras), pipeline.settings
        )
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.allclose(judged.guessed_disparity_px.cpu(), expected_px, atol=0.01)


def test_sixteen_bit_frames_give_the_cpus_stokes(sample):
    frames, size_px = [x.astype(np.uint16) * 257 for x in sample.frames], sample.cameras[0].size_px
    cpu, gpu = (
        Frontend(sample.cameras, size_px, StereoSettings(), (256, 192), torch.device(x))(*frames)
        for x in ("cpu", "cuda")
    )
    assert torch.allclose(cpu.right.stokes, gpu.right.stokes.cpu(), atol=1e-3)


@needs_tensorrt
def test_a_damaged_engine_is_built_again(sample, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    settings = StereoSettings(backend="tensorrt", prior=False)
    StereoPipeline(settings)(*sample.frames, sample.cameras)
    for cached in (tmp_path / "pol_stereo_ros").iterdir():
        cached.write_bytes(cached.read_bytes()[:-100])
    with caplog.at_level(logging.INFO, "pol_stereo_ros"):
        sample.assert_depth(StereoPipeline(settings)(*sample.frames, sample.cameras).depth_m)
    assert "building a TensorRT engine" in caplog.text
