"""Each glass's best grasps: the candidates that the gripper reaches without striking anything."""

from dataclasses import replace

import numpy as np

from ..geometry.cloud import frame_around, unit
from .candidates import Candidates, across_body, on_rim
from .clearance import Obstacles, checked
from .free_space import FreeSpace, FreeView, stacked
from .glass import Glass, Grasp
from .gripper import AMPLE_CLEARANCE_M, LEAST_CLEARANCE_M, Gripper, gripper_for
from .settings import GripperSettings
from .shapes import Revolution, pose_from

MIN_SCORE = 0.5  # of a glass whose shape stands for it as an obstacle
_GRASP_SCORE = 0.72  # below this, most grasps on rendered scenes fail
_LEAST_QUALITY = 0.42  # below this, a quarter of the grasps on rendered scenes fail
_OUTLINE_DOUBT_PX = 2.0
_KEPT, _CHECKED = 5, 12
_UPRIGHT_COSINE = 0.7
_SEEN_THROUGH_M = 0.02  # past a glass's axis


def _is_sure(glass: Glass) -> bool:
    return isinstance(glass.shape, Revolution) and glass.label > 0 and glass.score >= MIN_SCORE


def _obstacles(target: Glass, glasses: list[Glass], space: FreeSpace, gripper: Gripper) -> Obstacles:
    centres_m = np.array([glass.shape.centre_m for glass in glasses])
    radii_m = np.linalg.norm([glass.shape.size_m for glass in glasses], axis=1) / 2
    own = glasses.index(target)
    near = np.linalg.norm(centres_m - centres_m[own], axis=1) < gripper.radius_m + radii_m + radii_m[own]
    others = [glass for glass, is_near in zip(glasses, near, strict=True) if is_near and glass is not target]
    support = space.support
    return Obstacles(
        target.shape.surface_m.copy(),
        np.vstack([target.strays_m, *(x for glass in others for x in (glass.shape.surface_m, glass.strays_m))]),
        np.array([*support.normal, support.offset_m] if support else [0.0, 0, 0, 1]),
        target.doubt_m * unit(centres_m[own]),
    )


def free_view(glasses: list[Glass], space: FreeSpace) -> FreeView:
    """The camera sees through a glass whose shape is sure."""
    through_m = np.zeros(space.n_labels + 1)
    for glass in filter(_is_sure, glasses):
        shape = glass.shape
        through_m[glass.label] = shape.centre_m[2] + abs(shape.axis[2]) * shape.size_m[2] / 2 + _SEEN_THROUGH_M
    return space.view(through_m)


def _candidates(shape: Revolution, doubt_m: float, space: FreeSpace, gripper: Gripper) -> Candidates:
    """In the camera's frame, the most promising first."""
    rotation = frame_around(shape.axis, -shape.centre_m)
    view = unit(shape.centre_m) @ rotation
    upright = space.support and space.support.normal @ shape.axis > _UPRIGHT_COSINE
    spare_m = max(_OUTLINE_DOUBT_PX * shape.centre_m[2] / space.sight.rig.focal_px, LEAST_CLEARANCE_M)
    families = (
        across_body(shape, gripper, bool(upright or view[2] < 0), doubt_m * view, spare_m),
        on_rim(shape, gripper),
    )
    found = Candidates(*(np.concatenate(columns) for columns in zip(*families, strict=True)))
    # A glass's distance is less sure than its direction, so the fingers should close across the line of sight.
    merits = found.merits * (1 - 0.3 * np.abs(found.closings @ view)) * (0.9 + 0.1 * found.approaches @ view)
    order = np.argsort(-merits, kind="stable")
    positions_m, approaches, closings = (vectors[order] @ rotation.T for vectors in found[:3])
    return Candidates(positions_m + shape.pose[:3, 3], approaches, closings, found.widths_m[order], merits[order])


def _grasps(glass: Glass, glasses: list[Glass], space: FreeSpace, gripper: Gripper, seen: tuple) -> tuple[Grasp, ...]:
    if not isinstance(glass.shape, Revolution) or not _is_sure(glass) or glass.score < _GRASP_SCORE:
        return ()
    found = _candidates(glass.shape, glass.doubt_m, space, gripper)
    frames = np.stack([np.cross(found.closings, found.approaches), found.closings, found.approaches], 2)
    obstacles = _obstacles(glass, glasses, space, gripper)
    clearances_m, openings_m = checked(
        frames, found.positions_m, found.widths_m, gripper.solid, seen, tuple(obstacles), _CHECKED
    )
    qualities = glass.score * found.merits * np.sqrt(clearances_m / AMPLE_CLEARANCE_M)
    free = np.flatnonzero(qualities >= _LEAST_QUALITY)
    return tuple(
        Grasp(
            pose_from(frames[i], found.positions_m[i]),
            float(openings_m[i]),
            float(found.widths_m[i]),
            float(qualities[i]),
        )
        for i in free[np.argsort(-qualities[free], kind="stable")[:_KEPT]]
    )


def with_grasps(
    glasses: list[Glass], space: FreeSpace, settings: GripperSettings, views: list[FreeView] | None = None
) -> list[Glass]:
    """The glasses, in the camera's frame, each with its best grasps. `views` stand in for the pair's `free_view`."""
    gripper = gripper_for(settings)
    seen = stacked(views or [free_view(glasses, space)])
    return [replace(glass, grasps=_grasps(glass, glasses, space, gripper, seen)) for glass in glasses]
