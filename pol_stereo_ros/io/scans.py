"""Scans on disk: raw pairs with their poses. A view appears whole or not at all, and nothing here deletes one."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..base.errors import InputError, other_format
from ..geometry.camera import Camera
from ..polarization.sensor import SensorSettings
from .calibration import read_calibration, write_camera
from .files import ANGLE_NAMES, read_frame, write_image
from .masks import read_mask

FORMAT_VERSION = 1
HEADER_NAME = "view.json"
_SIDES = ("left", "right")
T = TypeVar("T")


@dataclass(frozen=True)
class ViewHeader:
    stamp_ns: int
    world_frame: str
    world_from_cam: np.ndarray  # [4, 4] in metres, of the left optical frame
    pose_is_rectified: bool  # that frame is the rectified view's, and not the physical camera's
    sensor: SensorSettings


@dataclass(frozen=True)
class StoredView(ViewHeader):
    frames: tuple[np.ndarray, np.ndarray]
    cameras: tuple[Camera, Camera]
    mask: np.ndarray | None = None  # [H, W] bool at any scale of the left rectified view

    @property
    def world_from_rectified(self) -> np.ndarray:
        pose = self.world_from_cam.copy()
        if not self.pose_is_rectified:
            pose[:3, :3] = pose[:3, :3] @ self.cameras[0].rectified_from_cam.T
        return pose


def numbered_folders(parent: Path, stem: str) -> list[Path]:
    found = (path for path in parent.glob(f"{stem}_*") if path.name.removeprefix(f"{stem}_").isdecimal())
    return sorted(found, key=lambda path: int(path.name.removeprefix(f"{stem}_")))


def next_folder(parent: Path, stem: str) -> Path:
    last = [int(path.name.removeprefix(f"{stem}_")) for path in numbered_folders(parent, stem)[-1:]]
    return parent / f"{stem}_{max(last, default=0) + 1:04d}"


def view_folders(scan: Path) -> list[Path]:
    return numbered_folders(scan, "view")


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_files(folder: Path, view: StoredView) -> None:
    for side, frame, camera in zip(_SIDES, view.frames, view.cameras, strict=True):
        write_camera(folder / f"{side}.yaml", camera, side)
        if view.sensor.sensor == "angles":
            for angle, image in zip(ANGLE_NAMES, frame.transpose(2, 0, 1), strict=True):
                write_image(folder / f"{side}_{angle}.png", image)
        else:
            write_image(folder / f"{side}.png", frame.squeeze())
    if view.mask is not None:
        write_image(folder / "mask.png", view.mask * np.uint8(255))
    header = {
        "version": FORMAT_VERSION,
        "stamp_ns": view.stamp_ns,
        "world_frame": view.world_frame,
        "world_from_cam": view.world_from_cam.tolist(),
        "pose_is_rectified": view.pose_is_rectified,
        "sensor": asdict(view.sensor),
        "readout": [{"roi_px": camera.roi_px, "binning": camera.binning} for camera in view.cameras],
    }
    (folder / HEADER_NAME).write_text(json.dumps(header, indent=1) + "\n")


def write_view(scan: Path, view: StoredView) -> Path:
    """Returns the view's folder once it would survive a power cut."""
    scan.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".partial_", dir=scan))
    try:
        partial = staging / "view"  # mkdtemp's own folder is private to this user
        partial.mkdir()
        _write_files(partial, view)
        for path in (*partial.iterdir(), partial):
            _flush(path)
        folder = partial.rename(next_folder(scan, "view"))  # which fails rather than replace a view
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    for path in (scan, scan.parent):
        _flush(path)
    return folder


def _typed(stored: Any, key: str, kind: type[T]) -> T:
    if type(value := stored[key]) is not kind:
        raise TypeError(f"'{key}' must be of type {kind.__name__}, and is {json.dumps(value)}")
    return value


def _parsed(folder: Path, parse: Callable[[Any], T]) -> T:
    path = folder / HEADER_NAME
    if not path.exists():
        raise InputError(f"{folder} has no pose: its {HEADER_NAME} is missing")
    try:
        stored = json.loads(path.read_bytes())
        if _typed(stored, "version", int) == FORMAT_VERSION:
            return parse(stored)
    except KeyError as error:
        raise InputError(f"{path} lacks {error}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    raise other_format(path, stored["version"], FORMAT_VERSION)


def _header(stored: Any) -> ViewHeader:
    pose, sensor = np.array(stored["world_from_cam"], float).reshape(4, 4), SensorSettings(**stored["sensor"])
    frame, rectified = _typed(stored, "world_frame", str), _typed(stored, "pose_is_rectified", bool)
    return ViewHeader(stored["stamp_ns"], frame, pose, rectified, sensor)


def _read_out(camera: Camera, readout: Any) -> Camera:
    """ROS's YAML has no place for what part of the sensor was read."""
    return replace(camera, roi_px=tuple(readout["roi_px"]), binning=tuple(readout["binning"]))


def read_header(folder: Path) -> ViewHeader:
    return _parsed(folder, _header)


def read_view(folder: Path) -> StoredView:
    header = read_header(folder)
    suffix = "_{angle}.png" if header.sensor.sensor == "angles" else ".png"
    left, right = (read_frame(folder / f"{side}{suffix}") for side in _SIDES)
    mask = read_mask(folder / "mask.png") if (folder / "mask.png").exists() else None
    cameras = read_calibration(folder / "left.yaml", folder / "right.yaml")
    return StoredView(
        **vars(header),
        frames=(left, right),
        cameras=_parsed(
            folder, lambda x: (_read_out(cameras[0], x["readout"][0]), _read_out(cameras[1], x["readout"][1]))
        ),
        mask=mask,
    )
