import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from pol_stereo_ros.base.errors import BackendError
from pol_stereo_ros.io.weights import load_model, with_guidance
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.runtime import cache, handover, open_vino, sized, sources
from pol_stereo_ros.runtime.exporting import Graph, function_graph
from pol_stereo_ros.runtime.precision import cpu_has_bfloat16
from pol_stereo_ros.settings import StereoSettings
from pol_stereo_ros.stereo.matching import _sample_inputs


@pytest.fixture
def cache_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pol_stereo_ros"


@pytest.mark.parametrize(("backend", "polarization"), [("openvino", True), ("openvino", False), ("onnxruntime", True)])
def test_backends_agree_with_pytorch(sample, backend, polarization):
    options = {"polarization": polarization, "working_size": "500x500", "precision": "float32"}  # which needs padding
    ours, theirs = (
        StereoPipeline(StereoSettings(backend=x, **options))(*sample.frames, sample.cameras) for x in (backend, "torch")
    )
    assert np.percentile(np.abs(ours.guessed_disparity_px - theirs.guessed_disparity_px), 99) < 0.05
    assert np.percentile(np.abs(ours.transparency - theirs.transparency), 99) < 0.01


@pytest.mark.parametrize("has_bfloat16", [True, False])  # without it, the prior is int8
def test_reduced_precision_keeps_the_depth_and_the_mask(sample, monkeypatch, has_bfloat16):
    if has_bfloat16 and not cpu_has_bfloat16():
        pytest.skip("needs a processor with bfloat16")
    monkeypatch.setattr(sized, "cpu_has_bfloat16", lambda: has_bfloat16)
    settings = StereoSettings(backend="openvino", working_size="500x500")
    model = with_guidance(load_model("")).eval()
    reduced = StereoPipeline(settings, model)
    exact = StereoPipeline(replace(settings, backend="torch", precision="float32"), model)
    ours, theirs = (pipeline(*sample.frames, sample.cameras) for pipeline in (reduced, exact))
    assert reduced.matching.executor.precision == ("bfloat16" if has_bfloat16 else "float32")
    assert 0 < np.percentile(np.abs(ours.guessed_disparity_px - theirs.guessed_disparity_px), 99) < 0.25
    assert np.mean(ours.mask != theirs.mask) < 0.002


def test_a_cache_key_follows_every_import(tmp_path, monkeypatch):
    files = {
        "a/top": "from ..b.middle import x",
        "b/middle": "def f():\n from . import low",
        "b/low": "",
        "b/other": "",
    }
    for name, text in files.items():
        (tmp_path / "package" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "package" / f"{name}.py").write_text(text)
    monkeypatch.setattr(sources, "_ROOT", tmp_path)
    monkeypatch.setattr(sources, "_read", sources._read.__wrapped__)

    def digest_after_changing(name):
        (tmp_path / "package" / f"{name}.py").write_text(files[name] + "\n# changed")
        return sources.code_digest.__wrapped__("package.a.top")

    digests = [digest_after_changing(name) for name in files]
    assert len(set(digests[:3])) == 3
    assert digests[3] == digests[2]


def test_operators_that_are_rewritten_for_openvino_keep_their_values(cache_folder):
    def work(image, columns):
        sizes = [(10, 14), (20, 28), (3, 11)]
        resized = [functional.interpolate(image, size, mode="bilinear") for size in sizes]
        cornered = functional.interpolate(image, (9, 9), mode="bilinear", align_corners=True)
        pooled = [functional.avg_pool2d(resized[1], *options) for options in ([4], [3], [3, 1, 1])]
        return *resized, cornered, *pooled, image.gather(-1, columns)

    generator = torch.Generator().manual_seed(0)
    inputs = torch.rand(2, 3, 5, 7, generator=generator), torch.randint(7, (2, 3, 5, 4), generator=generator)
    graph = function_graph(work, inputs, list("abcdefgh"), open_vino.__name__)
    runner = open_vino.OpenVinoRunner(graph, {name: tuple(x.shape) for name, x in graph.inputs.items()})
    for found, expected in zip(runner(*inputs), work(*inputs), strict=True):
        assert torch.allclose(found, expected, atol=1e-5)


def test_a_compiled_graph_is_kept_until_its_weights_change_or_its_file_is_damaged(cache_folder, monkeypatch):
    exports, export = [], Graph.export
    monkeypatch.setattr(Graph, "export", lambda graph: exports.append(graph) or export(graph))
    layer, x = torch.nn.Linear(2, 2).requires_grad_(False), torch.ones(1, 2)

    def exports_after_a_start():
        runner = open_vino.OpenVinoRunner(Graph(layer, {"x": x}, ("y",), open_vino.__name__), {"x": (1, 2)})
        assert torch.allclose(runner(x)[0], layer(x), atol=1e-6)
        return len(exports)

    assert [exports_after_a_start() for _ in range(2)] == [1, 1]
    layer.weight[0, 0] += 1
    assert [exports_after_a_start() for _ in range(2)] == [2, 2]
    for path in cache_folder.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert [exports_after_a_start() for _ in range(2)] == [3, 3]


def test_the_cache_drops_what_was_used_longest_ago(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    first, second, third = map(cache.path_for, range(3))
    for age_s, path in enumerate((first, second)):
        cache.write(path, bytes(1000))
        os.utime(path, (age_s, age_s))
    assert cache.read(first) == bytes(1000)
    cache.write(third, bytes(1000))
    assert set(cache_folder.iterdir()) == {first, third}


def test_a_stream_that_changes_size_does_not_wait_for_the_compiler(monkeypatch):
    release, answers = threading.Event(), []

    class Delayed(open_vino.OpenVinoRunner):
        def __init__(self, *arguments):
            assert release.wait(60)
            super().__init__(*arguments)

        def __call__(self, *inputs):
            answers.append("compiled")
            return super().__call__(*inputs)

    monkeypatch.setattr(open_vino, "OpenVinoRunner", Delayed)
    settings = StereoSettings(backend="openvino", prior=False, precision="float32")
    network = StereoPipeline(settings, streaming=True).matching.executor
    network._has_run = True
    left, right, rig = _sample_inputs()
    inputs = left[..., 200:260, :150], right[..., 200:260, :150], rig
    meanwhile = [network(*inputs).match_px for _ in range(2)]
    assert not answers
    release.set()
    handover._compiler.submit(int).result()
    assert (network(*inputs).match_px - meanwhile[1]).abs().quantile(0.99) < 0.01
    assert answers == ["compiled"]


def test_a_stream_whose_image_shrinks_a_little_keeps_its_graph():
    network = StereoPipeline(StereoSettings(backend="torch", prior=False), streaming=True).matching.executor
    left, right, rig = _sample_inputs()

    def maps(height):
        return network(left[..., :height, :256], right[..., :height, :256], rig).match_px[0, 0, :height]

    whole, shorter = maps(256), maps(220)
    assert list(network._sized) == [(256, 256)]
    assert (shorter - whole[:220]).abs().median() < 0.1
    maps(128)
    assert list(network._sized) == [(256, 256), (128, 256)]


def test_a_compiler_that_fails_in_the_background_is_not_passed_over():
    def build():
        raise BackendError("no room")

    runner = handover.Handover(lambda x: x, build)
    assert runner(1) == 1
    handover._compiler.submit(int).result()
    with pytest.raises(BackendError, match="no room"):
        runner(1)


def test_openvino_starts_without_its_telemetry():
    script = "import sys, pol_stereo_ros.runtime.open_vino; print([x for x in sys.modules if 'telemetry' in x])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_named_backend_never_falls_back(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BackendError, match="'tensorrt' cannot start: PyTorch sees no NVIDIA GPU"):
        StereoPipeline(StereoSettings(backend="tensorrt"))
