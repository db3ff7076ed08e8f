"""Glasses and their support as plain values, for JSON. Lengths are in metres."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.plane import Plane
from ..geometry.poses import hand_eye_report
from ..objects.glass import Glass, Grasp
from ..objects.shapes import Revolution, Shape
from .picks import Picks

_DECIMALS = 5


def plain(values: np.ndarray | float) -> Any:
    return np.round(np.asarray(values, float), _DECIMALS).tolist()


def _pose(pose: np.ndarray) -> dict[str, Any]:
    return {"position_m": plain(pose[:3, 3]), "orientation_xyzw": plain(Rotation.from_matrix(pose[:3, :3]).as_quat())}


def _grasp(grasp: Grasp) -> dict[str, Any]:
    return _pose(grasp.pose) | {
        "approach": plain(grasp.pose[:3, 2]),
        "closing": plain(grasp.pose[:3, 1]),
        "retreat": plain(grasp.retreat),
        "opening_m": plain(grasp.opening_m),
        "width_m": plain(grasp.width_m),
        "quality": plain(grasp.quality),
    }


def _shape(shape: Shape) -> dict[str, Any]:
    common = _pose(shape.pose) | {
        "centre_m": plain(shape.centre_m),
        "axis": plain(shape.axis),
        "size_m": plain(shape.size_m),
    }
    if not isinstance(shape, Revolution):
        return {"shape": "box", **common}
    rim = {"centre_m": plain(shape.pose[:3, 3] + shape.length_m * shape.axis), "radius_m": plain(shape.radii_m[-1])}
    return {
        "shape": "revolution",
        **common,
        "profile_m": plain(np.stack([shape.radii_m, shape.heights_m], 1)),
        "open": shape.is_open,
        "rim": rim if shape.is_open else None,
    }


def describe_glass(glass: Glass) -> dict[str, Any]:
    grasps = [_grasp(grasp) for grasp in glass.grasps]
    return {
        "id": glass.id,
        "label": glass.label,
        "score": plain(glass.score),
        **_shape(glass.shape),
        "sigma_m": plain(np.sqrt(glass.own_covariance_m2.diagonal())),
        "grasps": grasps,
        "no_grasp": glass.no_grasp or None,
    }


def describe_support(support: Plane | None) -> dict[str, Any] | None:
    return {"normal": plain(support.normal), "offset_m": plain(support.offset_m)} if support else None


def describe_picks(picks: Picks) -> dict[str, Any]:
    """With each glass's mesh."""
    hand_eye = picks.scene.hand_eye
    objects = []
    for glass in picks.glasses:
        vertices_m, faces = glass.shape.mesh
        objects.append(describe_glass(glass) | {"mesh": {"vertices_m": plain(vertices_m), "faces": faces.tolist()}})
    return {
        "clear": picks.clear,
        "next_view": None if picks.next_view is None else _pose(picks.next_view),
        "poses_checked": hand_eye.agreed,
        "hand_eye": hand_eye_report(hand_eye.correction, hand_eye.sigma_deg) if hand_eye.corrects else None,
        "warnings": picks.warnings,
        "support": describe_support(picks.scene.support),
        "objects": objects,
    }
