"""Folders of scenes, as release 0.2.0 documents them and as people make them by hand."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from support import quantized, texture

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.io.scenes import write_description
from pol_stereo_ros.training import scene_cache
from pol_stereo_ros.training.scene_checks import checked_scenes

RELEASED_FILES = ("left.png", "right.png", "left.yaml", "right.yaml", "truth_depth.tiff", "truth_transparent.png")
SIZE_PX = (512, 384)


@pytest.fixture
def folder(sample, tmp_path):
    """The bundled pair, with the files that a scene had in release 0.2.0."""
    (tmp_path / "one").mkdir()
    for name in RELEASED_FILES:
        shutil.copyfile(sample.folder / name, tmp_path / "one" / name)
    return tmp_path / "one"


def read(folder):
    return checked_scenes([folder.parent])[0]


def make_ordinary(folder):
    for side in ("left", "right"):
        mosaic = cv2.imread(str(folder / f"{side}.png"), cv2.IMREAD_UNCHANGED)
        noise = np.random.default_rng(0).normal(0, 2, mosaic.shape)
        cv2.imwrite(str(folder / f"{side}.png"), np.uint8((cv2.blur(mosaic, (4, 4)) + noise).clip(0, 255)))


def test_scenes_of_release_0_2_0_read(folder, sample):
    loaded = scene_cache.load_scene(read(folder))
    assert read(folder).sensor.sensor == "mono"
    assert np.array_equal(loaded.glass[0, 0], sample.glass)
    focal_px_m = -sample.cameras[1].projection[0, 3] / 2
    assert focal_px_m / loaded.match_px[0, 0].numpy() == pytest.approx(sample.depth_m, rel=1e-3, nan_ok=True)

    make_ordinary(folder)
    (folder / "truth_transparent.png").unlink()
    assert read(folder).sensor.sensor == "plain"


def test_one_scene_may_be_named_by_its_own_folder(folder):
    assert checked_scenes([folder]) == [read(folder)]


def test_a_mosaic_without_a_mask_must_name_its_sensor(folder):
    (folder / "truth_transparent.png").unlink()
    with pytest.raises(InputError, match="sensor: mono"):
        read(folder)
    (folder / "scene.yaml").write_text("sensor: mono\n")
    loaded = scene_cache.load_scene(read(folder))
    assert loaded.stokes[:, 1:].any()
    assert loaded.glass.isnan().all()


def test_an_ordinary_pair_with_a_mask_must_name_its_sensor(folder):
    make_ordinary(folder)
    with pytest.raises(InputError, match="sensor: plain"):
        read(folder)
    (folder.parent / "scene.yaml").write_text("sensor: plain\n")
    loaded = scene_cache.load_scene(read(folder))
    assert not loaded.stokes[:, 1:].any()
    assert loaded.glass.any()


def test_a_description_as_people_type_it(folder):
    text = '\ufeffsensor: mono\r\nbit_depth: "12"\r\nangle_layout: [0, 45, 135, 90]\r\n'
    (folder / "scene.yaml").write_bytes(text.encode())
    assert (read(folder).sensor.bit_depth, read(folder).sensor.angle_layout) == (12, "0,45,135,90")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must name the sensor"),
        ("sensor: mono\nGAMMA: 2", "unknown key 'GAMMA'"),
        ("sensor: polarized", "sensor must be"),
        ("sensor: mono\n\tgamma: 2", "damaged"),
        ("sensor: mono\nclockwise: 'no'", "true or false"),
        ("version: 2\nsensor: mono", "version"),
    ],
)
def test_a_faulty_description_is_refused(folder, text, cause):
    (folder / "scene.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(folder)


@pytest.mark.parametrize(
    ("background", "paint"),
    [
        (0, 1),
        ((0, 0, 0), (0, 255, 0)),
        ((0, 0, 0), (0, 0, 128)),
        ((255, 255, 255, 0), (0, 0, 0, 255)),
        (255, (0, 255, 0)),
    ],
)
def test_masks_from_any_drawing_tool(folder, sample, background, paint):
    drawn = np.uint8(np.where(sample.glass[..., None], paint, background))
    cv2.imwrite(str(folder / "truth_transparent.png"), drawn.repeat(2, 0).repeat(2, 1))
    assert np.array_equal(read(folder).truth(SIZE_PX)[1], sample.glass)


def test_a_mask_that_was_saved_with_its_photograph_is_refused(folder, sample):
    canvas = quantized(texture((384, 512)), 8)[..., None]
    cv2.imwrite(str(folder / "truth_transparent.png"), np.uint8(np.where(sample.glass[..., None], (0, 255, 0), canvas)))
    with pytest.raises(InputError, match="a photograph"):
        read(folder)


def test_white_all_round_is_glass_only_in_a_scene_that_we_wrote(folder, sample):
    cv2.imwrite(str(folder / "truth_transparent.png"), np.uint8(255) * ~sample.glass)
    (folder / "scene.yaml").write_text("sensor: mono")
    with pytest.raises(InputError, match="background may be the light part"):
        read(folder)
    write_description(folder, "mono")
    assert np.array_equal(read(folder).truth(SIZE_PX)[1], ~sample.glass)


def test_a_cropped_mask_and_depth_in_millimetres_are_refused(folder, sample):
    cv2.imwrite(str(folder / "truth_transparent.png"), np.uint8(sample.glass[:, :400]))
    with pytest.raises(InputError, match="not cropped"):
        read(folder).truth(SIZE_PX)
    for kind in (np.uint16, np.float32):
        cv2.imwrite(str(folder / "truth_depth.tiff"), kind(1000 * np.nan_to_num(sample.depth_m)))
        with pytest.raises(InputError, match="metres"):
            read(folder).truth(SIZE_PX)


def test_the_cache_reads_scenes_again_to_stay_within_its_memory(scenes, monkeypatch):
    found, loads, load = checked_scenes([scenes]), [], scene_cache.load_scene
    monkeypatch.setattr(scene_cache, "load_scene", lambda scene, *rest: loads.append(scene) or load(scene, *rest))
    cache = scene_cache.SceneCache(found, most_bytes=1.5e6)  # each takes 1.1 MB
    first, _, _, again = (cache[index] for index in (0, 0, 1, 0))
    assert loads == [found[0], found[1], found[0]]
    assert torch.equal(first.stokes, again.stokes)
