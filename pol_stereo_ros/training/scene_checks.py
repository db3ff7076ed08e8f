"""Refusing, before any slow work, a scene that would be learnt or scored as something that it is not."""

from pathlib import Path

import numpy as np

from ..base.errors import InputError
from ..diagnostics.findings import Level
from ..diagnostics.mosaic import check_mosaic
from ..io.decoding import decode_file
from ..io.scenes import DESCRIPTION_NAME, Scene, find_scenes
from ..polarization.sensor import SensorSettings

_MOST_EDGES = 0.3  # of a mask's pixels differ from their neighbour


def _check_unnamed_sensor(scene: Scene) -> None:
    """In release 0.2.0's layout a mask stands for a mosaic. The pixels must bear that out."""
    frame, sensor = scene.left_frame(), scene.sensor
    remedy = f"name the sensor in a {DESCRIPTION_NAME}, in that folder or in the one above it, with the line"
    finding = check_mosaic(frame, sensor if sensor.is_mosaic else SensorSettings())
    level = finding.level if finding else Level.UNKNOWN
    is_coloured = frame.ndim == 3 and (frame[..., :1] != frame).any()
    lacks_pattern = finding is not None and "carrier_share" in finding.values and level is not Level.OK
    if sensor.is_mosaic and (is_coloured or lacks_pattern):
        raise InputError(
            f"{scene.folder} has a mask, but its left.png does not show a raw '{sensor.sensor}' mosaic's pattern: "
            f"{remedy} 'sensor: plain' for ordinary cameras, or 'sensor: mono' or 'sensor: color' for a mosaic"
        )
    if not scene.has_mask and not is_coloured and level is Level.OK:
        raise InputError(f"{scene.folder} has no mask, but its left.png is a polarizer mosaic: {remedy} 'sensor: mono'")


def _check_mask(path: Path) -> None:
    """People paint over the photograph, and save all the layers as one."""
    image = np.atleast_3d(decode_file(path.read_bytes(), str(path)))
    if image.shape[2] == 4 and image[..., 3].min() == 0:
        return
    advice = "save the painted layer alone, on black or on a transparent background"
    steps = np.abs(np.diff(image[::4, :, :3].astype(np.float32), axis=1)).max(2)
    if np.mean(steps > 0) > _MOST_EDGES:
        raise InputError(f"{path} shows a photograph, and not a mask: {advice}")


def _check(scene: Scene) -> None:
    if scene.has_mask:
        _check_mask(scene.truth_path("transparent"))
        scene.mask()
    if scene.has_depth and not scene.is_pair:
        raise InputError(f"{scene.folder} has a true depth, but no right.png")
    missing = [name for name in ("left.yaml", "right.yaml") if not (scene.folder / name).exists()]
    if scene.is_pair and missing:
        raise InputError(f"{scene.folder} has two frames, but no {missing[0]}: add the calibration, or keep one frame")
    if scene.description_path:
        scene.sensor  # noqa: B018 - reading it checks the description
    else:
        _check_unnamed_sensor(scene)


def checked_scenes(roots: list[Path], defaults: SensorSettings | None = None) -> list[Scene]:
    scenes = [scene for root in roots for scene in find_scenes(root, defaults)]
    for scene in scenes:
        _check(scene)
    return scenes
