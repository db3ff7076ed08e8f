"""Writing rendered scenes in the folder layout that training and evaluation read."""

import functools
import shutil
from pathlib import Path

import numpy as np

from ...geometry.camera import Camera
from ...io.calibration import write_camera
from ...io.files import write_image
from . import camera, objects, textures
from .scenes import random_scene


@functools.lru_cache(maxsize=objects.N_TEXTURES)
def _texture(number: int) -> np.ndarray:
    return textures.texture(np.random.default_rng([number, 1]))


def render_scene(folder: Path, seed: int, size_px: tuple[int, int], glass: float = 1.0) -> None:
    """Write the scene that `seed` names, with mosaics of twice `size_px`. The folder appears whole or not at all."""
    rng = np.random.default_rng(seed)
    # Neighbouring seeds share all but one texture, which saves a quarter of the time.
    world, rig = random_scene(rng, size_px, np.stack([_texture(seed + i) for i in range(objects.N_TEXTURES)]), glass)
    drop_px = np.clip(rng.normal(0, 0.25), -1, 1)
    mosaics = camera.expose(
        rng, [camera.stokes_image(world, rig, False), camera.stokes_image(world, rig, True, drop_px)]
    )
    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    for right, (side, suffix) in zip((False, True), (("left", ""), ("right", "_right")), strict=True):
        depth_m, transparent = camera.truth(world, rig, right)
        write_image(partial / f"{side}.png", mosaics[right])
        write_image(partial / f"truth_depth{suffix}.tiff", depth_m)
        write_image(partial / f"truth_transparent{suffix}.png", transparent * np.uint8(255))
        focal, cx, cy = 2 * rig.focal_px, size_px[0] - 0.5 + 2 * right * rig.cx_offset_px, size_px[1] - 0.5
        intrinsics = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
        calibration = Camera.ideal((2 * size_px[0], 2 * size_px[1]), intrinsics, right * rig.baseline_m)
        write_camera(partial / f"{side}.yaml", calibration, side)
    partial.rename(folder)
