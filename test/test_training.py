import io
import json
import lzma
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import iou
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from pol_stereo_ros.base.assets import bundled_weights
from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.evaluation.depth import reliability
from pol_stereo_ros.geometry.occlusion import hidden_from_right
from pol_stereo_ros.io.scenes import find_scenes
from pol_stereo_ros.io.weights import load_weights
from pol_stereo_ros.network.config import NetworkConfig
from pol_stereo_ros.network.model import PolS2M2
from pol_stereo_ros.training import checkpoints, data, loop
from pol_stereo_ros.training.augment import with_sheen
from pol_stereo_ros.training.checkpoints import STATE_NAME, WEIGHTS_NAME
from pol_stereo_ros.training.collage import collage
from pol_stereo_ros.training.losses import losses

RELEASED = Path(__file__).parent / "released"


def fresh():
    torch.manual_seed(0)
    return PolS2M2(NetworkConfig())


def test_the_truth_of_a_crop_warps_one_view_onto_the_other(tmp_path, monkeypatch):
    scenes = tmp_path / "scenes"  # without a bench, whose reflections would match at another depth
    flags = "--count 2 --seed 900001 --size 256x160 --layout jumble --glass 0"
    main(["render", "--out", str(scenes), *flags.split()])
    monkeypatch.setattr(data, "photometric", lambda rng, stokes, polarized: stokes)
    batch = data.CropSampler(find_scenes(scenes)).batch(np.random.default_rng(0), (128, 96), ["mono"] * 12)
    seen = ((batch.occluded + batch.glass[:, :1] + batch.blind) == 0) & batch.match_px.isfinite()

    def mismatch(error_px):
        x = (torch.arange(128) - batch.match_px[:, 0].nan_to_num() - error_px) / 63.5 - 1
        grid = torch.stack([x, torch.linspace(-1, 1, 96)[:, None].expand_as(x)], -1)
        ratio = torch.log(
            functional.grid_sample(batch.right[:, :1], grid, "bilinear", "border", True) / batch.left[:, :1]
        )
        return ratio.diff(dim=3, prepend=ratio[..., :1])[seen].abs().mean()

    assert mismatch(0) < min(mismatch(-0.5), mismatch(0.5))


def test_training_from_scratch_lowers_every_loss_and_finds_glass(scenes, tmp_path):
    model, found = fresh(), find_scenes(scenes)
    batch = data.CropSampler(found).batch(np.random.default_rng(1), (128, 96), ["mono"] * 12)

    def measured():
        with torch.no_grad():
            return losses(model.cpu().eval()(batch.left, batch.right, batch.search, batch.prior), batch)

    before = measured()
    loop.train(model, found, tmp_path, loop.TrainSettings(steps=260, batch=2, crop="128x96"))
    after = measured()
    assert [name for name in before if after[name] >= before[name]] == [], (before, after)
    assert sum(after.values()) < 0.75 * sum(before.values())
    with torch.no_grad():  # as a robot runs it, with the polarization segmenter's vote
        output = model(batch.left, batch.right, batch.search, batch.prior)
    glass = batch.glass[:, :1].numpy() > 0
    print(
        "IOU",
        [iou(x[:12].numpy() > 0, glass) for x in (output.polarization_logit, output.segmentation.glass_logit)],
        before,
        after,
    )
    assert iou(output.segmentation.glass_logit[:12].numpy() > 0, glass) > 0.75


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA's gradients are not repeatable")
def test_an_interrupted_run_resumes_to_the_same_weights(scenes, tmp_path, monkeypatch):
    found, settings = find_scenes(scenes), loop.TrainSettings(steps=6, batch=1, crop="64x64", save_every=3)
    loop.train(fresh(), found, tmp_path / "whole", settings)
    save = checkpoints.save

    def save_and_die(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save", save_and_die)
        with pytest.raises(KeyboardInterrupt):
            loop.train(fresh(), found, tmp_path / "cut", settings)
    loop.train(fresh(), found, tmp_path / "cut", replace(settings, loaders=2))  # which cut the same crops
    whole, cut = (load_weights(tmp_path / name / WEIGHTS_NAME).state_dict() for name in ("whole", "cut"))
    assert all(torch.equal(whole[name], cut[name]) for name in whole)

    (tmp_path / "cut" / STATE_NAME).write_bytes(b"junk")
    with pytest.raises(InputError, match="cannot resume"):
        loop.train(fresh(), found, tmp_path / "cut", settings)


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_a_run_of_an_earlier_release_resumes(scenes, tmp_path, release):
    # That release wrote the file, at step 2. To keep it small, each tensor is stored as its mean, repeated.
    packed = (RELEASED / release / "state.pt.xz").read_bytes()
    hollow = torch.load(io.BytesIO(lzma.decompress(packed)), weights_only=True)
    stored = tree_map_only(torch.Tensor, lambda x: x.clone(memory_format=torch.contiguous_format), hollow)
    torch.save(stored, tmp_path / STATE_NAME)
    flags = ["--steps", "3", "--learning-rate", "0", "--crop", "64x64", "--start-from", str(bundled_weights())]
    main(["train", str(scenes), "--out", str(tmp_path), *flags])

    state = torch.load(tmp_path / STATE_NAME)
    weights = state["model"]
    assert list(load_weights(tmp_path / WEIGHTS_NAME).state_dict()) == list(stored["model"])
    assert [
        name
        for name in weights
        if "running" not in name and "tracked" not in name and not torch.equal(weights[name], stored["model"][name])
    ] == []
    assert state["step"] == 3
    assert max(int(moments["step"]) for moments in state["optimizers"][1]["state"].values()) == 3


def test_eval_scores_depth_and_mask_and_spares_other_files(sample, tmp_path, capsys):
    command = ["eval", str(sample.folder.parent), "--backend", "torch", "--out", str(tmp_path)]
    (tmp_path / "figures.json").write_text("mine")
    with pytest.raises(SystemExit, match="not overwritten"):
        main(command)
    (tmp_path / "figures.json").unlink()
    main(command)
    figures = json.loads(capsys.readouterr().out)
    assert figures == json.loads((tmp_path / "figures.json").read_text())
    assert figures["mask_iou"] > 0.9
    assert figures["glass_median_mm"] < 8
    assert figures["confidence_auc"] > 0.85
    assert figures["occlusion_f1"] > 0.5
    assert figures["opaque_calibration_error"] < 0.05
    assert (tmp_path / f"{sample.folder.name}.png").exists()


def test_eval_counts_the_objects_of_scenes_with_meshes(scenes, capsys):
    main(["eval", str(scenes), "--backend", "torch"])
    figures = json.loads(capsys.readouterr().out)
    areas_px = [np.bincount(scene.numbers("labels", (256, 160)).ravel())[1:] for scene in find_scenes(scenes)]
    assert figures["true_objects"] == (np.concatenate(areas_px) >= 150).sum() > 0
    assert 0 < figures["instance_f1"] <= 1


def test_a_reliability_curve():
    curve = reliability(np.array([0.0, 0.92, 0.98, 1.0]), np.array([False, True, False, True]))
    assert curve == [
        {"share": 0.25, "confidence": 0.0, "within_2px": 0.0},
        {"share": 0.75, "confidence": 0.967, "within_2px": 0.667},
    ]


def test_the_control_cannot_see_polarization():
    torch.manual_seed(0)
    model, stokes = PolS2M2(NetworkConfig(see_polarization=False)).eval(), torch.rand(1, 3, 32, 32)
    unpolarized = stokes * torch.tensor([1, 0, 0])[:, None, None]
    (one, seen, _), (other, blind, _) = (model(x, x, torch.tensor([[0, 30, 0, 100.0]])) for x in (stokes, unpolarized))
    assert torch.equal(one.match_px, other.match_px)
    assert torch.equal(seen.glass_logit, blind.glass_logit)


def test_sheen_is_physical_light_and_spares_glass():
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, 64)] * 2, indexing="ij")
    dome_px, glass = (
        (50 + 2 * torch.sqrt(2.1 - x * x - y * y)).expand(2, 1, 64, 64),
        (x > 0.8).float().expand(2, 1, 64, 64),
    )
    stokes = torch.tensor([1.0, 0, 0])[:, None, None].expand(2, 3, 64, 64)
    for seed in range(8):
        glow = with_sheen(np.random.default_rng(seed), stokes, dome_px, glass, 600.0) - stokes
        assert not (glow * glass).any()
        assert glow[:, 0].max() > 0
        assert (glow[:, 1:].norm(dim=1) <= glow[:, 0] + 1e-6).all()
        assert glow[:, 1:].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_collages_views_agree_at_its_matches(seed):
    (left, right), match_px = collage(np.random.default_rng(seed), (256, 128))
    seen = ~hidden_from_right(torch.from_numpy(match_px)).numpy()
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in (256, 128)))
    errors = [(cv2.remap(right, x - match_px - off, y, cv2.INTER_LINEAR) - left)[seen] for off in (0, -1, 1)]
    true, *wrong = (np.abs(error - np.median(error)).mean() for error in errors)
    assert true < min(wrong)
