"""Reading folders of views: the PolRef layout, the PANDORA layout, and our own scans."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..base.errors import InputError
from ..geometry.camera import resizing
from ..geometry.posed_camera import PosedCamera
from ..io.files import read_image
from ..io.masks import read_mask
from ..io.scans import read_view, view_folders
from .hull import bounding_sphere
from .poses import refine_poses
from .progress import Progress
from .scan_subject import subject_of_scan
from .selection import best_spread
from .settings import PRESETS, ReconstructionSettings
from .subject import Subject
from .tangents import Tangents
from .views import ObjectView


class _Listed(NamedTuple):
    """A view whose images have not been read."""

    world_from_cam: np.ndarray
    read: Callable[[], ObjectView]


_Listing = dict[str, _Listed | None]  # by name; None for a view without a pose


def _shares(path: Path) -> np.ndarray:
    """[H, W, 3] in [0, 1]."""
    image = np.atleast_3d(read_image(path))
    white = np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1
    return np.broadcast_to(image, (*image.shape[:2], 3)).astype(np.float32) / white


def _array(path: Path, largest: float, unit: str) -> np.ndarray:
    try:
        array = np.load(path).astype(np.float32).squeeze()
    except (ValueError, EOFError, AttributeError):
        raise InputError(f"{path} is damaged or is not a NumPy array") from None
    array = np.nan_to_num(array, posinf=0, neginf=0)
    if array.ndim != 2 or np.percentile(np.abs(array), 75) > largest:
        raise InputError(f"{path} must be one plane of {unit}")
    return array


def _same_size(name: str, **images: np.ndarray) -> None:
    if len({image.shape[:2] for image in images.values()}) > 1:
        sizes = ", ".join(f"{kind} {image.shape[1]}x{image.shape[0]}" for kind, image in images.items())
        raise InputError(f"the files of view {name} differ in size: {sizes}")


def _polref_cameras(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    try:
        cameras = json.loads(path.read_bytes())
        intrinsics = np.array(cameras["intrinsic"], float)[:3, :3].reshape(3, 3)
        poses = {
            key.removeprefix("w2c_mat_"): np.linalg.inv(np.vstack([np.array(value, float)[:3], [0, 0, 0, 1]]))
            for key, value in cameras.items()
            if re.fullmatch(r"w2c_mat_\d+", key)
        }
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    except (ValueError, KeyError, TypeError, IndexError):
        raise InputError(
            f"{path} must be JSON with a 3x3 'intrinsic' and an invertible 4x4 'w2c_mat_<i>' for each view"
        ) from None
    if not np.isfinite(intrinsics).all() or min(np.diag(intrinsics)) <= 0:
        raise InputError(f"the intrinsic matrix in {path} must be finite, with positive focal lengths")
    return intrinsics, poses


def _polref_view(folder: Path, name: str, camera: PosedCamera) -> ObjectView:
    colour = _shares(folder / f"images/{name}.png")
    mask = read_mask(folder / f"masks/{name}.png").astype(np.float32)
    aop_rad = _array(folder / f"aop/{name}.npy", 2 * np.pi, "angles in radians")
    dop = _array(folder / f"dop/{name}.npy", 1.5, "degrees of polarization from 0 to 1").clip(0, 1)
    paths = [folder / f"{spelling}/{name}.png" for spelling in ("mask_ignore", "masks_ignore")]
    ignore = next((read_mask(path, may_fill_view=True) for path in paths if path.exists()), np.zeros_like(mask, bool))
    _same_size(name, image=colour, mask=mask, aop=aop_rad, dop=dop, ignore=ignore)
    polarization = (dop * ~ignore)[..., None] * np.dstack([np.cos(2 * aop_rad), np.sin(2 * aop_rad)])
    return ObjectView(camera.intrinsics, camera.world_from_cam, name, colour, polarization, mask)


def _polref(folder: Path) -> _Listing:
    intrinsics, poses = _polref_cameras(folder / "cameras.json")
    if unposed := sorted({path.stem for path in folder.glob("images/[0-9]*.png")} - poses.keys()):
        raise InputError(f"view {unposed[0]} has no pose: {folder / 'cameras.json'} lacks w2c_mat_{unposed[0]}")
    return {
        name: _Listed(poses[name], partial(_polref_view, folder, name, PosedCamera(intrinsics, poses[name])))
        for name in sorted(poses, key=int)
    }


def _radiance(path: Path) -> np.ndarray:
    data = np.frombuffer(path.read_bytes(), np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    if image is None:
        raise InputError(f"{path} is damaged or is not a Radiance image")
    return image[..., ::-1]


def _pandora_projections(path: Path) -> dict[int, np.ndarray]:
    try:
        with np.load(path) as file:
            # scale_mat only moves the object into a unit sphere, and we find the bounds ourselves.
            return {
                int(key[10:]): file[key][:3].reshape(3, 4).astype(float)
                for key in file
                if re.fullmatch(r"world_mat_\d+", key)
            }
    except Exception:  # zipfile, zlib and NumPy each have their own
        raise InputError(f"{path} is damaged, or its world_mat_<name> are not 4x4") from None


def _decomposed(projection: np.ndarray) -> PosedCamera:
    sign = np.sign(np.linalg.det(projection[:, :3]))
    intrinsics, rotation, eye = cv2.decomposeProjectionMatrix(sign * projection)[:3]
    return PosedCamera(intrinsics / intrinsics[2, 2], np.vstack([np.c_[rotation.T, eye[:3] / eye[3]], [0, 0, 0, 1]]))


def _pandora_view(folder: Path, name: str, camera: PosedCamera, calibrated_rows: int | None) -> ObjectView:
    s0, s0_s1, s0_s2 = (_radiance(folder / f"images_stokes/{name}_{part}.hdr") for part in ("s0", "s0p1", "s0p2"))
    paths = [folder / f"{kind}/{name}.png" for kind in ("mask_corrections", "masks", "mask")]
    mask: np.ndarray = read_mask(next((path for path in paths if path.exists()), paths[-1])).astype(np.float32)
    if abs(mask.shape[1] * len(s0) / len(mask) - s0.shape[1]) < len(s0) / len(mask) + 1:
        mask = cv2.resize(mask, s0.shape[1::-1], interpolation=cv2.INTER_AREA)
    _same_size(name, s0=s0, s0p1=s0_s1, s0p2=s0_s2, mask=mask)
    grey = s0.mean(2)
    polarization = np.dstack([(x.mean(2) - grey) / np.maximum(grey, 1e-9) for x in (s0_s1, s0_s2)])
    scale = len(s0) / (calibrated_rows or len(s0))
    intrinsics = resizing(scale, scale) @ camera.intrinsics
    return ObjectView(intrinsics, camera.world_from_cam, name, (s0 / (1 + s0)) ** (1 / 2.2), polarization, mask)


def _pandora(folder: Path) -> _Listing:
    """Its cameras come from COLMAP, which ran on `images/` at their own size, and skipped some views."""
    projections = _pandora_projections(folder / "cameras.npz")
    pictures = sorted(path for path in folder.glob("images/*") if path.suffix.lower() in (".png", ".jpg", ".jpeg"))
    calibrated_rows = len(read_image(pictures[0])) if pictures else None
    listing: _Listing = {}
    for path in sorted(folder.glob("images_stokes/[0-9]*_s0.hdr")):
        name = path.name.removesuffix("_s0.hdr")
        listing[name] = None
        if name.isdecimal() and int(name) in projections:
            camera = _decomposed(projections[int(name)])
            listing[name] = _Listed(
                camera.world_from_cam, partial(_pandora_view, folder, name, camera, calibrated_rows)
            )
    return listing


def _listing(folder: Path) -> _Listing:
    for marker, read in (("cameras.json", _polref), ("cameras.npz", _pandora)):
        if (folder / marker).exists():
            return read(folder)
    raise InputError(
        f"{folder} holds no views: expected cameras.json (PolRef), cameras.npz (PANDORA), or a scan's view_* folders"
    )


def read_viewpoints(folder: Path) -> list[tuple[PosedCamera, tuple[int, int]]]:
    """Each view's camera as given, and its image's (width, height). A scan's are the left rectified ones."""
    if not (folders := view_folders(folder)):
        views = (listed.read() for listed in _listing(folder).values() if listed)
        return [(PosedCamera(view.intrinsics, view.world_from_cam), view.mask.shape[::-1]) for view in views]
    stored = map(read_view, folders)
    return [(PosedCamera(x.cameras[0].projection[:, :3], x.world_from_rectified), x.cameras[0].size_px) for x in stored]


def _subject_of_listing(listing: _Listing, settings: ReconstructionSettings, progress: Progress) -> Subject:
    posed = {name: listed for name, listed in listing.items() if listed}
    names = list(posed)
    given = np.array([listed.world_from_cam for listed in posed.values()]).reshape(-1, 4, 4)
    chosen = [names[index] for index in best_spread(given, settings.max_views)]
    views = [posed[name].read().cropped(settings.plan.object_px) for name in progress.over("read views", chosen)]
    centre, radius = bounding_sphere(views)
    distance = float(np.median([np.linalg.norm(view.eye - centre) for view in views]))
    # Every preset judges by the fast one's pixels.
    focal_px = float(np.median([view.intrinsics[0, 0] for view in views]))
    pixel_rad = max(1 / focal_px, 2 * radius / distance / PRESETS["fast"].object_px)
    poses = refine_poses(
        {view.name: view.world_from_cam for view in views},
        [Tangents(dict(enumerate(views)))],
        distance,
        pixel_rad,
        correct=settings.refine_poses,
        masks_given=True,
    )
    return Subject(
        [view.corrected(poses.corrections[view.name]) for view in views if view.name in poses.corrections],
        poses,
        unused=tuple(name for name in names if name not in chosen),
        without_pose=tuple(name for name in listing if name not in posed),
    )


def read_subject(folder: Path, settings: ReconstructionSettings, progress: Progress | None = None) -> Subject:
    """At most `max_views` views, so that a set of any size fits in memory."""
    if folders := view_folders(folder):
        return subject_of_scan(folders, settings, progress or Progress())
    return _subject_of_listing(_listing(folder), settings, progress or Progress())
