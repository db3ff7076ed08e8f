"""Where to look next: the allowed view that would show the most of what now holds a pick back."""

import itertools
from typing import NamedTuple

import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import frame_around, in_box, parse_box, unit
from ..objects.scene import Scene
from .collision import Obstacles, cell_at, distance_m
from .settings import ViewSettings

_AZIMUTH_STEP_DEG = 30
_N_ELEVATIONS = 4
_STEP_M = 0.008
_FIRST_STEP_M = 0.008
_LONGEST_RAY_M = 0.3
_BORDER = 0.1  # of the image's width; at the left, the right camera does not see it
_NEW_ANGLE_RAD = np.radians(35)  # between two views of a point, from which the second tells much that is new
_RESOLUTION_POWER = 0.5
_FADING = 0.93  # of an earlier view, with each new place
_ELEVATION_POWER = 0.7
_LEAST_GAIN = 0.005


class Interest(NamedTuple):
    """Points that a view should show."""

    points_m: np.ndarray  # [N, 3]
    weights: np.ndarray  # [N]
    owners: np.ndarray  # [N]: the glass that each is for, which does not hide it; -1 for none
    on_surface: np.ndarray  # [N] bool: it lies on that glass, and not above it


@compiled
def _unhidden(
    obstacles: tuple, points_m: np.ndarray, owners: np.ndarray, eyes_m: np.ndarray, wanted: np.ndarray
) -> None:
    """Clears `wanted` [V, N] where something known lies between an eye [V, 3] and a point [N, 3]."""
    solids, _, cells, low_m, oldest, _, _ = obstacles
    near = np.zeros(len(solids), np.int64)
    for v in range(len(eyes_m)):
        for n in range(len(points_m)):
            if not wanted[v, n]:
                continue
            dx, dy, dz = eyes_m[v, 0] - points_m[n, 0], eyes_m[v, 1] - points_m[n, 1], eyes_m[v, 2] - points_m[n, 2]
            range_m = np.sqrt(dx * dx + dy * dy + dz * dz)
            dx, dy, dz = dx / range_m, dy / range_m, dz / range_m
            n_near = 0
            for g in range(len(solids)):
                a, b, c = solids[g, 0] - points_m[n, 0], solids[g, 1] - points_m[n, 1], solids[g, 2] - points_m[n, 2]
                if g != owners[n] and a * a + b * b + c * c - max(a * dx + b * dy + c * dz, 0) ** 2 < solids[g, 3] ** 2:
                    near[n_near] = g
                    n_near += 1
            way_m = _FIRST_STEP_M
            while way_m < _LONGEST_RAY_M and wanted[v, n]:
                x, y, z = points_m[n, 0] + way_m * dx, points_m[n, 1] + way_m * dy, points_m[n, 2] + way_m * dz
                wanted[v, n] = cell_at(cells, low_m, x, y, z) > -oldest
                for g in near[:n_near]:
                    wanted[v, n] &= distance_m(solids, g, x, y, z, False)[0] > 0
                way_m += _STEP_M


def in_frame(scene: Scene, poses: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """[V, N] bool: the cameras at poses [V, 4, 4] have the points [N, 3] in view, if nothing hides them."""
    scaled = (points_m - poses[:, None, :3, 3]) @ poses[:, :3, :3] @ scene.camera.intrinsics.T
    pixels = scaled[..., :2] / np.maximum(scaled[..., 2:], 1e-6)
    width, height = scene.camera.size_px
    return ((pixels > [_BORDER * width, 0]) & (pixels < [width, height])).all(2) & (scaled[..., 2] > 0)


def visible(scene: Scene, obstacles: Obstacles, poses: np.ndarray, interest: Interest) -> np.ndarray:
    """[V, N] bool, for poses [V, 4, 4]. Unknown space is taken to hide nothing."""
    shown = in_frame(scene, poses, interest.points_m)
    _unhidden(tuple(obstacles), interest.points_m, interest.owners, np.ascontiguousarray(poses[:, :3, 3]), shown)
    return shown


def allowed_views(scene: Scene, aims_m: list[np.ndarray], settings: ViewSettings) -> np.ndarray:
    """Poses [V, 4, 4], upright: from far and halfway at the first of the points [3], and from near at the rest."""
    first = scene.places[0]
    level_from_world = frame_around(scene.up, first[:3, 1] - first[:3, 2])  # x points to the first place's side
    n_azimuths = 2 * int(np.ceil(settings.max_view_azimuth_deg / _AZIMUTH_STEP_DEG)) + 1
    azimuths_deg = np.linspace(-settings.max_view_azimuth_deg, settings.max_view_azimuth_deg, n_azimuths)
    elevations_deg = np.linspace(settings.min_view_elevation_deg, settings.max_view_elevation_deg, _N_ELEVATIONS)
    azimuth, elevation = np.radians(list(itertools.product(azimuths_deg, elevations_deg))).T
    outward = np.stack([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], 1)
    right = np.stack([-np.sin(azimuth), np.cos(azimuth), 0 * azimuth], 1)
    rotations = level_from_world @ np.stack([right, np.cross(right, outward), -outward], 2)
    near_m, far_m = settings.min_view_distance_m, settings.max_view_distance_m
    distances_m = [far_m, (near_m + far_m) / 2] + [near_m] * (len(aims_m) - 1)
    aims_m = [aims_m[0], *aims_m]
    poses = np.tile(np.eye(4), (len(aims_m), len(rotations), 1, 1))
    poses[..., :3, :3] = rotations
    for of_aim, aim_m, range_m in zip(poses, aims_m, distances_m, strict=True):
        of_aim[:, :3, 3] = aim_m - range_m * rotations[:, :, 2]
    poses = poses.reshape(-1, 4, 4)
    return poses[in_box(poses[:, :3, 3], parse_box(settings.view_box_m))]


def novelty(scene: Scene, poses: np.ndarray, points_m: np.ndarray) -> np.ndarray:
    """[V, N] from 0 to 1: how much a view of each point differs from the earlier ones, and most from the last few."""
    places = np.array(scene.places)
    towards = unit(poses[:, None, :3, 3] - points_m)
    earlier = unit(places[:, None, :3, 3] - points_m) * in_frame(scene, places, points_m)[..., None]
    angles_rad = np.arccos(np.einsum("vnc,pnc->pvn", towards, earlier).clip(-1, 1))
    fading = _FADING ** np.arange(len(places))[::-1, None, None]  # picks have changed the scene since
    return (1 - fading * np.exp(-((angles_rad / _NEW_ANGLE_RAD) ** 2))).min(0)


def _pose_gains(scene: Scene, poses: np.ndarray) -> np.ndarray:
    """[V] from 0 to 1: how well the places so far and each new one would show a hand-eye error, in all directions."""
    earlier = np.array(scene.places)[-4:, :3, :3]
    rotations = np.concatenate([np.broadcast_to(earlier, (len(poses), *earlier.shape)), poses[:, None, :3, :3]], 1)
    spread = (rotations - rotations.mean(1, keepdims=True)).reshape(len(poses), -1, 3)
    information = np.linalg.eigvalsh(spread.transpose(0, 2, 1) @ spread)
    return (information / (information + 0.3)).mean(1)


def best_view(
    scene: Scene, obstacles: Obstacles, poses: np.ndarray, interest: Interest, check_poses: bool
) -> np.ndarray | None:
    """Of poses [V, 4, 4]; None if none would show anything new."""
    if not (len(poses) and len(interest.points_m)):
        return None
    is_visible = visible(scene, obstacles, poses, interest)
    shown = is_visible * novelty(scene, poses, interest.points_m)
    ranges_m = np.linalg.norm(poses[:, None, :3, 3] - interest.points_m, axis=2)
    for owner in np.unique(interest.owners[interest.on_surface]):
        own = interest.on_surface & (interest.owners == owner)
        # A shape is fitted to its outline, which must be whole, and shows little end-on.
        glass = scene.glasses[owner]
        axis = glass.shape.axis if glass.trusted else scene.up
        sines = np.linalg.norm(np.cross(unit(glass.shape.centre_m - poses[:, :3, 3]), axis), axis=1)
        shown[:, own] *= (is_visible[:, own].mean(1) ** 2 * sines)[:, None]
    # From low down, glass has glass behind it, or a blank wall.
    shown *= np.abs(poses[:, :3, 2] @ scene.up)[:, None] ** _ELEVATION_POWER
    gains = (shown * (ranges_m.min() / ranges_m) ** _RESOLUTION_POWER) @ interest.weights / interest.weights.sum()
    if check_poses:
        gains *= _pose_gains(scene, poses) ** 2
    return poses[gains.argmax()] if gains.max() > _LEAST_GAIN else None
