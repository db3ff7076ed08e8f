"""From recordings to scenes, and fine-tuning that checks its own result."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from bags import write_bag

from pol_stereo_ros.base.assets import bundled_weights
from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.cli.main import main
from pol_stereo_ros.io.backbone import load_prior
from pol_stereo_ros.io.calibration import read_calibration
from pol_stereo_ros.io.files import read_image
from pol_stereo_ros.io.scenes import Scene, find_scenes
from pol_stereo_ros.io.weights import load_weights, save_weights
from pol_stereo_ros.network.polarization_segmenter import with_vote
from pol_stereo_ros.network.prior import at_quarter_size, prior_picture
from pol_stereo_ros.training.fine_tuning import verdict
from pol_stereo_ros.training.fine_tuning.batches import MixedMinibatches
from pol_stereo_ros.training.fine_tuning.cutouts import cut_out, cutouts_of, pasted
from pol_stereo_ros.training.fine_tuning.interpolation import Shares, interpolated
from pol_stereo_ros.training.fine_tuning.polarization_tuning import tune_polarization_segmenter
from pol_stereo_ros.training.fine_tuning.prior_tuning import tune_prior
from pol_stereo_ros.training.fine_tuning.settings import TuneSettings
from pol_stereo_ros.training.fine_tuning.splits import scene_name, split_own
from pol_stereo_ros.training.fine_tuning.twin_checks import check_twin
from pol_stereo_ros.training.fine_tuning.verdict import Marks
from pol_stereo_ros.training.loop import TrainSettings
from pol_stereo_ros.training.scene_cache import load_scene

SIZE_PX = (320, 224)


def run(*words):
    main([str(word) for word in words])


@pytest.fixture(scope="module")
def rendered_recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    run("render", "--twins", "--out", folder, "--count", 1, "--seed", 710001, "--size", "320x224")
    return folder / "recording710001"


@pytest.fixture
def recording(rendered_recording, tmp_path):
    return shutil.copytree(rendered_recording, tmp_path / "recordings/jar")


def frames_of(take):
    return [read_image(take / f"{side}.png") for side in ("left", "right")]


def test_bags_of_a_twin_give_the_true_mask_and_depth(recording, tmp_path):
    empty = frames_of(recording / "empty")[0]
    cameras = read_calibration(recording / "glass/left.yaml", recording / "glass/right.yaml")
    for name, home in (("empty", recording.parent), ("glass", recording), ("twin", recording)):
        frames = frames_of(recording / name)
        shutil.rmtree(recording / name)
        write_bag(home / name, [frames, frames], cameras)
    run("label", recording.parent, "--out", tmp_path / "scenes")

    (scene,) = find_scenes(tmp_path / "scenes")
    (depth_m, mask), (true_m, glass) = scene.truth(SIZE_PX), Scene(recording / "exact").truth(SIZE_PX)
    assert (mask & glass).sum() / (mask | glass).sum() > 0.88
    error_px = np.abs(cameras[1].projection[0, 3] / 2 * (1 / depth_m - 1 / true_m))
    assert np.mean(error_px[glass] <= 2) > 0.65
    assert np.mean(error_px[glass] > 2) < 0.06
    assert np.mean(error_px[~glass] > 2) < 0.02
    assert scene.has_right_truth
    assert np.array_equal(scene.twin_frame().squeeze(), frames[0])
    assert "sensor: mono" in scene.description_path.read_text()

    (cutout,) = cutouts_of([scene, scene], SIZE_PX)
    assert np.mean((cutout.cover[0] > 0.5).numpy() != mask) < 0.005
    assert np.array_equal(scene.empty_frame().squeeze(), empty)
    (scene.folder / "empty.png").unlink()
    assert cutouts_of([scene], SIZE_PX) == []


def test_twins_are_rendered_in_the_light_that_is_asked_for(tmp_path):
    frames = []
    for share in (0, 1):
        run("render", "--twins", "--out", tmp_path / str(share), "--count", 1, "--size", "64x32", "--soft-light", share)
        frames.append([read_image(path) for path in sorted(tmp_path.glob(f"{share}/*/*/left.png"))])
    assert [np.array_equal(*both) for both in zip(*frames, strict=True)] == [False] * 3


@pytest.mark.parametrize("flags", [("--twins", "--meshes"), ("--orbit", 4, "--soft-light", 1)])
def test_a_flag_that_would_have_no_effect_is_refused(tmp_path, flags):
    with pytest.raises(SystemExit, match=f"has no effect with {flags[0]}"):
        run("render", "--out", tmp_path, *flags)


def test_a_rig_that_moved_between_takes_is_refused(recording, tmp_path):
    for side, frame in zip(("left", "right"), frames_of(recording / "twin"), strict=True):
        cv2.imwrite(str(recording / f"twin/{side}.png"), np.roll(frame, 4, 1))
    with pytest.raises(SystemExit, match=r"moved by (1\.[89]|2\.[0-2]) px between 'empty' and 'twin'"):
        run("label", recording.parent, "--out", tmp_path / "scenes")
    assert not (tmp_path / "scenes/jar").exists()


@pytest.mark.parametrize(
    ("twins_x_px", "cause"),
    [((100,), None), ((110,), "from where the glass stood"), ((100, 220), "shows nothing"), ((), "speckled")],
)
def test_a_twin_must_stand_where_the_glass_stood(twins_x_px, cause):
    empty = np.random.default_rng(0).normal(0.5, 0.002, (200, 300)).astype(np.float32)
    glass, mask = cv2.circle(empty.copy(), (100, 100), 30, 0.3, 2), np.zeros(empty.shape, np.uint8)
    for x_px in twins_x_px:
        cv2.circle(mask, (x_px, 100), 31, 1, -1)
    if cause is None:
        assert check_twin(mask > 0, glass, empty, empty + 0.2 * mask) is None
    else:
        with pytest.raises(InputError, match=cause):
            check_twin(mask > 0, glass, empty, empty + 0.2 * mask)


def test_dark_glass_outside_the_mask_is_refused():
    empty = np.random.default_rng(0).normal(0.5, 0.002, (200, 300)).astype(np.float32)
    glass, mask = empty.copy(), np.zeros(empty.shape, bool)
    glass[60:140, 60:140] = 0.2
    mask[58:142, 58:142] = True
    mask[72:128, 72:128] = False
    with pytest.raises(InputError, match="no speckled twin covers"):
        check_twin(mask, glass, empty, empty + 0.2 * mask)


def test_a_recording_without_a_twin_is_for_drawing_on_and_the_drawing_is_kept(recording, tmp_path):
    shutil.rmtree(recording / "twin")
    shutil.rmtree(recording / "empty")
    run("label", recording, "--out", tmp_path / "scenes")
    assert read_image(tmp_path / "scenes/jar/view.png").shape == SIZE_PX[::-1]
    with pytest.raises(InputError, match="holds no scenes"):
        find_scenes(tmp_path / "scenes")
    shutil.copy(recording / "exact/truth_transparent.png", tmp_path / "scenes/jar")
    run("label", recording, "--out", tmp_path / "scenes")
    assert [(scene.has_mask, scene.has_depth) for scene in find_scenes(tmp_path / "scenes")] == [(True, False)]


def test_held_out_scenes_are_never_learnt_and_stay_the_same_as_scenes_are_added():
    scenes = [Scene(Path(f"mine/{number}")) for number in range(30)]
    learnt, held_out = split_own(scenes[:20] * 2, 0.2)
    assert (len(set(learnt)), len(held_out)) == (16, 4)
    assert not set(learnt) & set(held_out)
    names = [scene_name(scene) for scene in held_out]
    assert split_own(scenes, 0.2, names).held_out == held_out
    with pytest.raises(InputError, match="which is gone"):
        split_own(learnt, 0.2, names)


def test_the_verdict_takes_no_trade_of_missing_depth_for_wrong_and_no_forgetting():
    def marks(wrong, missing, rendered):
        return Marks(
            {"glass: wrong depth": wrong, "glass: wrong or no depth": wrong + missing}, {verdict.MASK: rendered}
        )

    start = marks(0.1, 0.5, 0.1)
    assert "wrong depth" in verdict.objection(start, marks(0.15, 0, 0.1))
    assert "rendered" in verdict.objection(start, marks(0, 0, 0.15))
    assert "no better" in verdict.objection(start, start)
    columns = {"before": start, "tuned": marks(0, 0, 0.15), "halfway": marks(0.05, 0.2, 0.11)}
    assert verdict.best(columns, "before") == "halfway"


def test_a_blend_takes_each_half_of_the_network_its_own_share_of_the_way():
    before, tuned = load_weights(bundled_weights()), load_weights(bundled_weights())
    with torch.no_grad():
        for parameter in tuned.parameters():
            parameter += 1
    blend = interpolated(before, tuned, Shares(segmentation=0.9, rest=0.6))
    for part, share in {"prior_head": 0.9, "witness": 0.9, "segmenter": 0.6, "matcher": 0.6}.items():
        pairs = zip(getattr(blend, part).parameters(), getattr(before, part).parameters(), strict=True)
        assert all(torch.allclose(new, old + share, atol=1e-4) for new, old in pairs)


def richest(scenes):
    return max(find_scenes(scenes), key=lambda scene: scene.truth((256, 160))[1].sum())


@pytest.fixture
def drawn(scenes, tmp_path):
    """Two scenes of one frame and a mask of 0 and 1. They are the same, so that one shows what the other teaches."""
    source = richest(scenes)
    for name in ("a", "b"):
        (tmp_path / "drawn" / name).mkdir(parents=True)
        shutil.copy(source.folder / "left.png", tmp_path / "drawn" / name)
        cv2.imwrite(str(tmp_path / "drawn" / name / "truth_transparent.png"), np.uint8(source.truth((256, 160))[1]))
    (tmp_path / "drawn/scene.yaml").write_text("sensor: mono")
    return tmp_path / "drawn"


def test_rendered_scenes_are_mixed_in_and_masks_alone_train_the_segmenter(drawn, scenes):
    settings = TrainSettings(batch=1, crop="32x32")
    minibatches = MixedMinibatches(
        find_scenes(drawn), find_scenes(scenes), settings, TuneSettings(rendered_share=0.3), True
    )
    rng = np.random.default_rng(0)
    own = [minibatch for minibatch in (minibatches(rng, rng) for _ in range(60)) if minibatch.segmenter_only]
    assert 35 <= len(own) <= 49
    assert all(minibatch.batch.match_px.isnan().all() and minibatch.relative_depth_weight < 1 for minibatch in own)


def test_the_prior_learns_to_outvote_a_polarization_segmenter_that_denies_the_glass(drawn):
    own, model = find_scenes(drawn), load_weights(bundled_weights())
    loaded, prior = load_scene(own[0]), load_prior(model)
    view, glass = loaded.stokes[:1].float(), loaded.glass[0, 0, 2::4, 2::4]

    @torch.no_grad()
    def shares_taken_for_glass():
        model.cpu()
        logits = at_quarter_size(prior(prior_picture(view[:, :1])), 160, 256)
        taken = with_vote(logits, model.witness(view))[0, 0] > 0
        return taken[glass].float().mean().item(), taken[~glass].float().mean().item()

    with torch.no_grad():
        model.witness.segmenter.head.weight.zero_()
        model.witness.segmenter.head.bias.fill_(-3)
    assert shares_taken_for_glass()[0] < 0.1
    tune_prior(model, own, own, TrainSettings(steps=60), TuneSettings())
    on_glass, elsewhere = shares_taken_for_glass()
    assert on_glass > 0.5
    assert elsewhere < 0.01


def patterned(seed):
    light = 0.5 * np.exp(cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1.5, (96, 128)), (0, 0), 2))
    return torch.from_numpy(light).float() * torch.tensor([1, 0.1, 0])[:, None, None]


@pytest.mark.parametrize("exposure", [1, 1.6])
@pytest.mark.parametrize("passed", [0.7, 0])
def test_pasted_glass_shows_its_new_background_as_much_as_it_showed_its_old_one(passed, exposure):
    empty, behind, mask = patterned(0), patterned(1), np.zeros((96, 128), bool)
    mask[20:76, 30:98] = True
    glow = torch.tensor([0.0 if passed else 0.4, 0, 0])[:, None, None]
    cutout = cut_out(torch.where(torch.from_numpy(mask), passed * empty + glow, empty), exposure * empty, mask)
    for seed in range(4):
        stokes, glass = pasted(np.random.default_rng(seed), cutout, behind, torch.zeros(96, 128))
        inside, outside = (cv2.erode(np.uint8(glass == side), np.ones((9, 9))) > 0 for side in (1, 0))
        assert inside.mean() > 0.15
        assert torch.allclose(stokes[:, outside], behind[:, outside], atol=1e-3)
        assert (stokes - passed * behind - glow)[:, inside].abs().mean() < 0.015


def test_the_polarization_segmenter_learns_glass_that_it_denied_and_nothing_else_changes(drawn):
    own, model = find_scenes(drawn), load_weights(bundled_weights())
    loaded = load_scene(own[0])
    glass = loaded.glass[0, 0]
    with torch.no_grad():
        model.witness.segmenter.head.weight.mul_(0.1)
        model.witness.segmenter.head.bias.fill_(0)
        assert not (model.witness(loaded.stokes[:1].float()) > 0).any()
    before = {name: x.clone() for name, x in model.state_dict().items() if not name.startswith("witness.")}
    tune_polarization_segmenter(model, own, own, TrainSettings(steps=60, crop="128x96"), TuneSettings())
    taken = model.cpu().witness(loaded.stokes[:1].float())[0, 0] > 0
    assert (taken & glass).sum() / (taken | glass).sum() > 0.6
    assert all(torch.equal(x, model.state_dict()[name]) for name, x in before.items())


def test_fine_tuning_keeps_better_weights_and_a_ruinous_sequel_does_not_replace_them(drawn, scenes, tmp_path, capsys):
    blind = load_weights(bundled_weights(guided=False))
    with torch.no_grad():
        blind.segmenter.head.bias -= 6
        blind.matcher.upsampler.verdict.bias -= 100  # it trusts no depth, so the verdict turns on the mask alone
    save_weights(tmp_path / "blind.safetensors", blind)
    for name in ("a", "b"):
        shutil.copytree(richest(scenes).folder, tmp_path / "rendered" / name)
    out = tmp_path / "run"
    command = ["train", drawn, "--out", out, "--start-from", tmp_path / "blind.safetensors"]
    command += ["--rendered", tmp_path / "rendered", "--segmenter-only", "--crop", "128x96"]

    run(*command, "--steps", 40, "--learning-rate", 1e-3)
    report, kept = json.loads((out / "fine_tuning.json").read_text()), (out / "weights.safetensors").read_bytes()
    before, after = (report["figures"][name]["own"][verdict.MASK] for name in ("before", report["kept"]))
    assert after < before - 0.2
    assert len(report["held_out"]) == 1
    assert f"{before:.1%}" in capsys.readouterr().out
    assert kept == (out / f"{report['kept']}.safetensors").read_bytes()

    run(*command, "--steps", 42, "--learning-rate", 0.1)
    assert (out / "weights.safetensors").read_bytes() == kept
    assert "Kept the earlier weights" in capsys.readouterr().out

    with pytest.raises(SystemExit, match="holds a fine-tuning"):
        run(*command, "--no-safeguards")
    with pytest.raises(SystemExit, match="started from other weights"):
        run(*command, "--start-from", bundled_weights())
    # After an upgrade, "bundled" no longer names the weights that a run started from.
    run(*command, "--steps", 42, "--start-from", "bundled")
    assert (out / "weights.safetensors").read_bytes() == kept


def test_a_run_joins_what_both_processes_learnt_and_resumes_after_one_fails(drawn, scenes, tmp_path, capfd):
    for name in ("a", "b"):
        shutil.copytree(richest(scenes).folder, tmp_path / "rendered" / name)
        (drawn / name / "twin.png").write_bytes(b"damaged")
    out, n_threads = tmp_path / "run", torch.get_num_threads()
    command = ["train", drawn, "--out", out, "--start-from", "bundled", "--rendered", tmp_path / "rendered"]
    command += ["--steps", 3, "--crop", "128x96"]
    with pytest.raises(SystemExit, match="the prior and the polarization segmenter were not tuned"):
        run(*command)
    assert "twin.png" in capfd.readouterr().err
    before = load_weights(bundled_weights()).state_dict()

    def changed_parts(name):
        tensors = load_weights(out / f"{name}.safetensors").state_dict()
        return {key.split(".")[0] for key, x in before.items() if not torch.equal(x, tensors[key])}

    assert changed_parts("weights") == set()
    for path in drawn.glob("*/twin.png"):
        path.unlink()
    run(*command)
    assert changed_parts("spotting") == {"prior_head", "witness"}
    assert changed_parts("tuned") >= {"prior_head", "witness", "segmenter"}
    assert torch.get_num_threads() == n_threads
