"""Folders of scenes with their truth, rendered or real."""

import logging
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from ..base.errors import InputError, other_format, yaml_fault
from ..polarization.frames import standard_frame
from ..polarization.sensor import SensorSettings
from .calibration import Cameras, read_calibration, write_camera
from .files import ANGLE_NAMES, angle_paths, read_frame, read_image, write_image
from .masks import read_mask

_log = logging.getLogger(__name__)
FORMAT_VERSION = 1
DESCRIPTION_NAME = "scene.yaml"
_SIDES = ("left", "right")
_EMPTY, _TWIN = "empty", "twin"
_READOUT_KEYS = ("left_roi_px", "right_roi_px", "binning")  # ROS's YAML has no place for what a driver reads out
_OTHER_KEYS = ("version", *_READOUT_KEYS)  # than the sensor's
_FARTHEST_M = 100.0  # of a median depth
_SHAPE_TOLERANCE = 0.02  # of a truth's width over its height


def _write_yaml(folder: Path, description: dict[str, Any]) -> None:
    content = {"version": FORMAT_VERSION} | description
    (folder / DESCRIPTION_NAME).write_text(yaml.safe_dump(content, sort_keys=False))


def write_description(folder: Path, sensor: str) -> None:
    _write_yaml(folder, {"sensor": sensor})


def _write_frame(folder: Path, name: str, frame: np.ndarray, sensor: SensorSettings) -> None:
    if sensor.sensor == "angles":
        for angle, image in zip(ANGLE_NAMES, frame.transpose(2, 0, 1), strict=True):
            write_image(folder / f"{name}_{angle}.png", image)
    else:
        write_image(folder / f"{name}.png", frame.squeeze())


def write_other_takes(folder: Path, empty: np.ndarray, twin: np.ndarray, sensor: SensorSettings) -> None:
    """The left camera's frames without the glass, and with its twin."""
    _write_frame(folder, _EMPTY, empty, sensor)
    _write_frame(folder, _TWIN, twin, sensor)


def write_frames(folder: Path, frames: list[np.ndarray], cameras: Cameras | None, sensor: SensorSettings) -> None:
    """All of a scene but its truth: the left frame or both, their calibration, and what the sensor is."""
    description = asdict(sensor.sensor_settings())
    for side, frame in zip(_SIDES, frames, strict=False):
        _write_frame(folder, side, frame, sensor)
    if cameras:
        for side, camera in zip(_SIDES, cameras, strict=True):
            write_camera(folder / f"{side}.yaml", camera, side)
        readout = cameras[0].roi_px, cameras[1].roi_px, cameras[0].binning
        description |= {key: [int(x) for x in value] for key, value in zip(_READOUT_KEYS, readout, strict=True)}
    _write_yaml(folder, description)


def write_truth(folder: Path, depth_m: np.ndarray | None, glass: np.ndarray, right: bool = False) -> None:
    write_image(Scene(folder).truth_path("transparent", right), glass * np.uint8(255))
    if depth_m is not None:
        write_image(Scene(folder).truth_path("depth", right), depth_m.astype(np.float32))


def _read_description(path: Path) -> dict[str, Any]:
    try:
        description = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is damaged: {yaml_fault(error)}") from None
    if not isinstance(description, dict) or "sensor" not in description:
        raise InputError(f"{path} must name the sensor, with a line such as 'sensor: mono'")
    if (version := description.get("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise other_format(path, version, FORMAT_VERSION)
    known = [declared.name for declared in fields(SensorSettings)]
    if unknown := [key for key in description if key not in (*known, *_OTHER_KEYS)]:
        raise InputError(f"{path} has the unknown key '{unknown[0]}': it takes {', '.join(known)}")
    return description


def _as_setting(value: Any, default: Any, name: str) -> Any:
    """People quote numbers, and write a layout as a list."""
    if isinstance(default, bool) and not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not '{value}'")
    return type(default)(",".join(map(str, value)) if isinstance(value, list) else value)


def _check_shape(path: Path, image: np.ndarray, size_px: tuple[int, int]) -> None:
    """A truth may have any scale, but it must cover the whole view."""
    height, width = image.shape[:2]
    if abs(width / height * size_px[1] / size_px[0] - 1) > _SHAPE_TOLERANCE:
        raise InputError(
            f"{path} is {width}x{height}, which is not the shape of its frame ({size_px[0]}x{size_px[1]}): "
            "it may be scaled, but not cropped or turned"
        )


def _resized(path: Path, image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    _check_shape(path, image, size_px)
    return cv2.resize(np.atleast_3d(image)[..., 0], size_px, interpolation=cv2.INTER_NEAREST_EXACT)


def _frame_path(folder: Path, side: str) -> Path | None:
    if (folder / f"{side}.png").exists():
        return folder / f"{side}.png"
    pattern = folder / f"{side}_{{angle}}.png"
    return pattern if angle_paths(pattern)[0].exists() else None


@dataclass(frozen=True)
class Scene:
    folder: Path
    defaults: SensorSettings = field(default_factory=SensorSettings)  # for what its description leaves out

    def truth_path(self, name: str, right: bool = False) -> Path:
        return self.folder / f"truth_{name}{'_right' * right}.{'tiff' if name == 'depth' else 'png'}"

    @cached_property
    def description_path(self) -> Path | None:
        """The scene's own description, or else one for the whole folder of scenes. Release 0.2.0 had neither."""
        paths = (home / DESCRIPTION_NAME for home in (self.folder, self.folder.parent))
        return next((path for path in paths if path.exists()), None)

    @cached_property
    def _description(self) -> dict[str, Any]:
        return _read_description(self.description_path) if self.description_path else {}

    @cached_property
    def sensor(self) -> SensorSettings:
        if not self.description_path:  # the layout of release 0.2.0, in which only mosaics have a mask
            return self.defaults if self.has_mask else replace(self.defaults, sensor="plain")
        stated = {key: value for key, value in self._description.items() if key not in _OTHER_KEYS}
        try:
            settings = {key: _as_setting(value, getattr(SensorSettings, key), key) for key, value in stated.items()}
            return replace(self.defaults, **settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.description_path}: {error}") from None

    @property
    def has_mask(self) -> bool:
        return self.truth_path("transparent").exists()

    @property
    def has_depth(self) -> bool:
        return self.truth_path("depth").exists()

    @property
    def has_meshes(self) -> bool:
        return (self.folder / "truth_meshes.npz").exists()

    @property
    def has_right_truth(self) -> bool:
        return (
            self.truth_path("depth", True).exists() and self.truth_path("transparent", True).exists() == self.has_mask
        )

    @property
    def is_pair(self) -> bool:
        return _frame_path(self.folder, "right") is not None

    @property
    def has_empty(self) -> bool:
        return _frame_path(self.folder, _EMPTY) is not None

    def empty_frame(self) -> np.ndarray:
        """The left camera's, without the glass."""
        return self._frame(_EMPTY)

    @property
    def has_twin(self) -> bool:
        return _frame_path(self.folder, _TWIN) is not None

    def twin_frame(self) -> np.ndarray:
        """The left camera's, with an opaque twin in the place of each glass."""
        return self._frame(_TWIN)

    def _frame(self, side: str) -> np.ndarray:
        path = _frame_path(self.folder, side) or self.folder / f"{side}.png"
        frame = read_frame(path, self.sensor.is_mosaic)
        return standard_frame(frame, self.sensor) if self.description_path else frame  # else its sensor is a guess

    def left_frame(self) -> np.ndarray:
        return self._frame("left")

    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        return self._frame("left"), self._frame("right")

    def cameras(self) -> Cameras:
        left, right = read_calibration(self.folder / "left.yaml", self.folder / "right.yaml")
        if not self._description.keys() >= set(_READOUT_KEYS):
            return left, right
        left_roi_px, right_roi_px, binning = (tuple(self._description[key]) for key in _READOUT_KEYS)
        return replace(left, roi_px=left_roi_px, binning=binning), replace(right, roi_px=right_roi_px, binning=binning)

    def mask(self, right: bool = False) -> np.ndarray:
        """[H, W] bool, at the file's size. In a scene that `render` or `label` wrote, white is glass for certain."""
        return read_mask(self.truth_path("transparent", right), may_fill_view="version" in self._description)

    def truth(self, size_px: tuple[int, int], right: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """A rectified view's depth in metres (NaN where unknown) and glass mask (empty without one), each [H, W]."""
        depth_m, glass = np.zeros(size_px[::-1], np.float32), np.zeros(size_px[::-1], bool)
        if self.has_depth:
            path = self.truth_path("depth", right)
            if (stored := read_image(path)).dtype != np.float32:
                raise InputError(f"{path} holds {stored.dtype}; it must be float32 metres")
            depth_m = _resized(path, stored, size_px)
            known_m = depth_m[(depth_m > 0) & np.isfinite(depth_m)]
            if known_m.size and np.median(known_m) > _FARTHEST_M:
                raise InputError(f"{path} has a median of {np.median(known_m):.0f}; it must be metres, not millimetres")
        if self.has_mask:
            path = self.truth_path("transparent", right)
            glass = _resized(path, self.mask(right).view(np.uint8), size_px) > 0
        return np.where((depth_m > 0) & np.isfinite(depth_m), depth_m, np.float32("nan")), glass

    def numbers(self, name: str, size_px: tuple[int, int], right: bool = False) -> np.ndarray | None:
        """[H, W], if the scene has it: "labels" numbers each glass, "opaque" each other thing, "surfaces" a Surface."""
        path = self.truth_path(name, right)
        return _resized(path, read_image(path), size_px) if path.exists() else None


def find_scenes(root: Path, defaults: SensorSettings | None = None) -> list[Scene]:
    # A name with a leading dot is a scene that is still being written.
    folders = [folder for folder in sorted(root.glob("[!.]*/")) if _frame_path(folder, "left")]
    if not folders and _frame_path(root, "left"):
        folders = [root.resolve()]
    framed = [Scene(folder, defaults or SensorSettings()) for folder in folders]
    scenes = [scene for scene in framed if scene.has_depth or scene.has_mask]
    if not scenes:
        raise InputError(
            f"{root} holds no scenes: expected folders with left.png, and with truth_depth.tiff or "
            "truth_transparent.png. `pol-stereo label` makes them from recordings"
        )
    if len(scenes) < len(framed):
        first = next(scene.folder for scene in framed if scene not in scenes)
        _log.warning("left out %d folder(s) with frames and no truth, such as %s", len(framed) - len(scenes), first)
    return scenes
