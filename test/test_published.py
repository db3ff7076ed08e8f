import logging
import pickle
import zlib

import numpy as np
import pytest
import torch
from huggingface_hub import constants

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.io.weights import load_model
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.injections import PolarizationCue
from pol_stereo_ros.network.published import checkpoint
from pol_stereo_ros.network.published.matcher import PublishedMatcher
from pol_stereo_ros.pipeline import StereoPipeline
from pol_stereo_ros.settings import StereoSettings

RIG = torch.tensor([[0, 1e4, 0, 600]])


def made_up(name, shape):
    x = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return torch.from_numpy(x * np.sqrt(2 / np.prod(shape[1:]))).float()
    return torch.from_numpy(1 + 0.1 * x if name.endswith("weight") else 0.02 * x).float()


@pytest.fixture(scope="module")
def tensors():
    """Size S under our names, which the reader leaves as they are. It tells the size by one of the authors'."""
    with torch.device("meta"):
        matcher = PublishedMatcher(NetworkConfig(matcher="S"))
    ours = checkpoint.our_additions(matcher)
    tensors = {name: made_up(name, x.shape) for name, x in matcher.state_dict().items() if name not in ours}
    tensors["disp_init.layer_norm.weight"] = tensors.pop("norm.weight")
    return tensors


@pytest.fixture(scope="module")
def path(tensors, tmp_path_factory):
    path = tmp_path_factory.mktemp("s2m2") / "CH128NTR1.pth"
    torch.save({"state_dict": tensors}, path)
    return path


@pytest.mark.parametrize("injected", [False, True])
def test_size_s_gives_the_authors_outputs(data, tmp_path, injected):
    rows = (line.split("\t") for line in (data / "s2m2/tensors_s.tsv").read_text().splitlines())
    path = tmp_path / "CH128NTR1.pth"
    torch.save({"state_dict": {name: made_up(name, tuple(map(int, shape.split("x")))) for name, shape in rows}}, path)
    reference = {name: torch.from_numpy(x) for name, x in np.load(data / "s2m2/reference_s.npz").items()}
    images = torch.cat([reference["left"], reference["right"]]) / 127.5 - 1
    torch.manual_seed(0)
    cue = PolarizationCue(torch.randn(2, 3, 96, 160), torch.zeros(2, 1, 96, 160), None, torch.randn(2, 32, 24, 40))
    with torch.no_grad():
        output = load_model(str(path)).matcher(images, RIG, cue if injected else None)
    assert (output.match_px - reference["disparity"]).abs().max() < 0.01
    assert (output.confidence_logit.sigmoid() - reference["confidence"]).abs().max() < 0.001
    assert (1 - output.occlusion_logit.sigmoid() - reference["visibility"]).abs().max() < 0.001


@pytest.mark.parametrize(("size", "millions"), [("S", 26.5), ("M", 80.4), ("L", 181), ("XL", 406)])
def test_every_size_has_the_published_number_of_parameters(size, millions):
    with torch.device("meta"):
        matcher = PublishedMatcher(NetworkConfig(matcher=size))
    ours = checkpoint.our_additions(matcher)
    count = sum(x.numel() for name, x in matcher.state_dict().items() if name not in ours)
    assert count / 1e6 == pytest.approx(millions, rel=0.004)


def test_deeper_sizes_number_their_bottlenecks_on():
    assert checkpoint.our_name("feat_pyramid.dec3s.5.ffn.ffn.0.bias", 3) == "pyramid.bottom.11.layer.feed.0.bias"
    theirs = "transformer.uformer_list.2.dec_attn3s.1.cross_attn.attn.q.weight"
    assert checkpoint.our_name(theirs, 3) == "transformers.2.bottom.3.layers.0.query.weight"


def test_glass_is_masked_and_gets_no_depth_and_the_licence_is_named(path, sample, caplog):
    with caplog.at_level(logging.WARNING):
        pipeline = StereoPipeline(
            StereoSettings(weights=str(path), backend="torch", min_confidence=0.01, working_size="256x192")
        )
    assert "CC BY-NC 4.0" in caplog.text
    result = pipeline(*sample.frames, sample.cameras)
    glass = sample.glass[::2, ::2]
    assert (result.mask & glass).sum() / (result.mask | glass).sum() > 0.5
    assert np.isnan(result.depth_m[result.mask]).all()
    assert np.isfinite(result.depth_m[~result.mask]).any()


def test_openvino_runs_them_as_pytorch_does(path, sample):
    def matches_px(backend):
        # Before the filters: planes through made-up weights' matches are a matter of chance.
        pipeline = StereoPipeline(StereoSettings(weights=str(path), backend=backend, working_size="150x150"))
        pair = pipeline.rectification.unchecked(*sample.frames, sample.cameras)
        return pipeline.matching.executor(pair.left.stokes[None], pair.right.stokes[None], RIG).match_px.numpy()

    assert np.percentile(np.abs(matches_px("openvino") - matches_px("torch")), 99) < 0.05


def test_training_starts_from_them_and_moves_every_injection(path, sample, tmp_path):
    (tmp_path / "scenes").mkdir()
    (tmp_path / "scenes/table").symlink_to(sample.folder)
    flags = ["--steps", "2", "--batch", "1", "--crop", "96x64", "--plain-share", "0", "--learning-rate", "1e-4"]
    flags += ["--no-safeguards"]
    main(["train", str(tmp_path / "scenes"), "--start-from", str(path), "--out", str(tmp_path / "run"), *flags])
    tuned = load_model(str(tmp_path / "run/weights.safetensors")).matcher
    for weight in (tuned.stem.input_injection.conv.weight, tuned.pyramid.joins[0].pol_mix.weight):
        assert weight.abs().max() > 1e-6
    assert tuned.pol_weight.strengths.abs().max() > 1e-6


@pytest.mark.parametrize("change", ["missing", "extra", "misshapen"])
def test_loading_is_strict(tensors, tmp_path, change):
    changed = tensors | {"context.0.bias" if change == "misshapen" else "surplus": torch.zeros(3)}
    if change == "missing":
        del changed["surplus"], changed["context.0.bias"]
    torch.save({"state_dict": changed}, tmp_path / "x.pth")
    with pytest.raises(InputError, match="does not fit the network"):
        load_model(str(tmp_path / "x.pth"))


def test_pickled_code_is_not_run(tmp_path):
    class Intruder:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "x.pth").write_bytes(pickle.dumps({"state_dict": Intruder()}, protocol=2))
    with pytest.raises(InputError, match="pickled code"):
        load_model(str(tmp_path / "x.pth"))
    assert not (tmp_path / "ran").exists()


def test_a_size_is_taken_from_the_hubs_cache_or_named_as_missing(path, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    folder, commit = tmp_path / "models--minimok--s2m2", "0" * 40
    for part in ("refs", f"snapshots/{commit}"):
        (folder / part).mkdir(parents=True)
    (folder / "refs/main").write_text(commit)
    (folder / f"snapshots/{commit}/CH128NTR1.pth").symlink_to(path)
    assert load_model("s2m2-s").config.matcher == "S"
    with pytest.raises(InputError, match=r"cannot fetch CH384NTR3\.pth"):
        load_model("S2M2-XL")
