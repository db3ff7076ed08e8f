"""Refusing views that would give a wrong mesh without a sign, and naming the likely mistake."""

from pathlib import Path

import cv2
import numpy as np

from ..base.errors import InputError
from ..geometry.poses import MISTAKES
from ..io.calibration import read_calibration
from ..io.scans import read_header
from .views import ObjectView, outline_distance_px

MIN_VIEWS = 6
_MIN_SPREAD_DEG = 30
_SAME_PLACE_RAD = np.radians(2)
_AIM_SLACK_RAD = np.radians(20)  # how far off the optical axis the object may typically be
_RANGE_BASELINES = (1.5, 200)  # where stereo can see an object


def _check_count(count: int) -> None:
    if count < MIN_VIEWS:
        raise InputError(f"too few views: there are {count}, and a mesh needs at least {MIN_VIEWS}")


def _common_point(poses: np.ndarray, aims_cam: np.ndarray, nearest: float) -> tuple[np.ndarray, np.ndarray]:
    """The point nearest to all lines of sight, and the angle by which each misses it."""
    eyes, aims = poses[:, :3, 3], (poses[:, :3, :3] @ aims_cam[..., None])[..., 0]
    aims /= np.linalg.norm(aims, axis=1, keepdims=True)
    across = np.eye(3) - aims[:, :, None] * aims[:, None]
    point = np.linalg.lstsq(across.sum(0), (across @ eyes[..., None]).sum(0)[:, 0], rcond=None)[0]
    offsets = point - eyes
    miss_rad = np.arctan2(np.linalg.norm(np.cross(offsets, aims), axis=1), (offsets * aims).sum(1))
    too_near = np.linalg.norm(offsets, axis=1) <= max(nearest, 1e-9 * np.abs(eyes).max())
    return point, np.where(too_near, np.pi, miss_rad)


def point_of_interest(
    names: list[str], poses: np.ndarray, aims_cam: np.ndarray, slack_rad: np.ndarray, nearest: float = 0
) -> np.ndarray:
    """Where the cameras look. `poses` [N, 4, 4] are world_from_cam; `aims_cam` [N, 3] may be `slack_rad` off.

    An orbit's inverted poses can make another orbit, so it helps to know the `nearest` that the object can be.
    """
    _check_count(len(poses))
    for name, pose in zip(names, poses, strict=True):
        rotation = pose[:3, :3]
        if not np.isfinite(pose).all() or not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-2):
            raise InputError(f"the pose of view {name} is not a rotation and a translation")
        if np.linalg.det(rotation) < 0:
            raise InputError(f"the pose of view {name} is mirrored: its axes must be x right, y down, z forward")
    if np.ptp(poses, axis=0)[:3, :3].max() < _SAME_PLACE_RAD:
        raise InputError("every view has the same orientation: carry the camera round the object, and check the poses")
    point, miss_rad = _common_point(poses, aims_cam, nearest)
    if np.median(miss_rad / slack_rad) > 1:
        misses = {
            text: np.median(_common_point(np.array([mend(x) for x in poses]), aims_cam, nearest)[1] / slack_rad)
            for text, mend in MISTAKES.items()
        }
        likeliest = min(misses, key=lambda text: misses[text])
        cause = likeliest if misses[likeliest] < 1 else "check their convention, and that they belong to these images"
        raise InputError(f"by their poses, the cameras do not look at one object: {cause}")
    sides = poses[:, :3, 3] - point
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    apart_rad = np.arccos((sides @ sides.T).clip(-1, 1))
    distinct = np.sum(~np.tril(apart_rad < _SAME_PLACE_RAD, -1).any(1))
    if distinct < MIN_VIEWS or np.degrees(apart_rad.max()) < _MIN_SPREAD_DEG:
        raise InputError(
            f"too few views: they come from {distinct} directions, at most {np.degrees(apart_rad.max()):.0f} degrees "
            f"apart, and a mesh needs {MIN_VIEWS} directions over {_MIN_SPREAD_DEG} degrees"
        )
    return point


def check_scan(folders: list[Path]) -> np.ndarray:
    """Where a scan's cameras look, judged from the poses alone, which is quick enough for a service to answer."""
    _check_count(len(folders))
    headers = [read_header(folder) for folder in folders]
    if len(frames := sorted({header.world_frame for header in headers})) > 1:
        raise InputError(f"the views' poses are in different frames: {', '.join(frames)}")
    poses, forward = np.array([x.world_from_cam for x in headers]), np.tile([0.0, 0, 1], (len(headers), 1))
    right = read_calibration(folders[0] / "left.yaml", folders[0] / "right.yaml")[1]
    nearest_m, farthest_m = np.array(_RANGE_BASELINES) * abs(right.baseline_m)
    point = point_of_interest([x.name for x in folders], poses, forward, np.full(len(poses), _AIM_SLACK_RAD), nearest_m)
    if (distance := np.median(np.linalg.norm(poses[:, :3, 3] - point, axis=1))) > farthest_m:
        raise InputError(f"by their poses, the cameras are {distance:.0f} m from the object: poses must be in metres")
    return point


def _fit_to_outline(view: ObjectView) -> np.ndarray:
    """Near the outline, light is polarized along or across it: how well that holds, as given and mirrored."""
    distance_px = cv2.GaussianBlur(outline_distance_px(view.inside), (0, 0), 2)
    rim, (down, across) = (distance_px < -1.5) & (distance_px > -5), np.gradient(distance_px)
    s1, s2 = view.polarization[rim].T
    weights, doubled_rad, azimuth_rad = np.hypot(s1, s2), np.arctan2(s2, s1), np.arctan2(down, across)[rim]
    return np.array([*(weights @ np.cos(2 * doubled_rad + sign * 4 * azimuth_rad) for sign in (1, -1)), weights.sum()])


def check_handedness(views: list[ObjectView]) -> None:
    given, mirrored, total = np.sum([_fit_to_outline(view) for view in views], 0)
    if mirrored > max(given, 0) + 0.3 * total:
        raise InputError(
            "the angles of polarization run the wrong way round: they must be counter-clockwise as displayed "
            "(see --mirror-angles)"
        )
