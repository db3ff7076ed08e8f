"""How well the objects, their whole shapes and their best grasps agree with scenes that have true meshes."""

import functools
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import trimesh
from scipy.spatial import cKDTree

from ..grasping.gripper import gripper_for
from ..grasping.picks import PairObjects
from ..grasping.settings import GripperSettings
from ..io.files import read_image
from ..io.meshes import read_named_meshes
from ..objects.glass import Grasp
from ..objects.shapes import Mesh
from ..simulation import bvh

_MIN_TRUE_PX = 150
_SAMPLES, _QUERIES = 60_000, 6000
_CONTACT_M = 0.0003  # points this near to a pad touch it
_FRICTION_COSINE = np.cos(np.radians(25))
_MAX_PUSH_M = 0.01
_MAX_LEVER_M = 0.04
_WAY_STEPS = 25
_WAY_RAYS = 1000
_LIFT_OFF_M = 0.004  # a glass touches what it rests on for this long

Meshes = dict[str, trimesh.Trimesh]


class ObjectErrors(NamedTuple):
    """Of one scene."""

    n_true: int
    n_found: int
    chamfers_m: list[float]  # of the objects that match a true one
    verdicts: list[str]  # of each offered grasp: holds, slips or collides
    n_grasped: int


@functools.lru_cache(maxsize=32)
def _samples(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray]:
    points_m, faces = trimesh.sample.sample_surface(mesh, _SAMPLES, seed=0)[:2]
    return points_m, mesh.face_normals[faces]


def chamfer_m(mesh: Mesh, truth: trimesh.Trimesh) -> float:
    """The mean distance from each surface to the other, hidden side and inside included."""
    ours, theirs = _samples(trimesh.Trimesh(*mesh, process=False))[0], _samples(truth)[0]
    pairs = (ours, theirs), (theirs, ours)
    return float(np.mean([cKDTree(a, balanced_tree=False).query(b[:_QUERIES])[0].mean() for a, b in pairs]))


def _overlapping(triangles_m: np.ndarray, box_m: np.ndarray) -> np.ndarray:
    """The triangles [N, 3, 3] whose bounds meet the box between two corners [2, 3]."""
    a, b, c = triangles_m.transpose(1, 0, 2)
    low_m = np.minimum(np.minimum(a, b), c)
    high_m = np.maximum(np.maximum(a, b), c)
    return triangles_m[((low_m <= box_m[1]) & (high_m >= box_m[0])).all(1)]


def _meets(triangles_m: np.ndarray, box_m: np.ndarray) -> bool:
    """Whether a triangle [N, 3, 3] reaches into the box between two corners [2, 3]: no direction parts them."""
    near = _overlapping(triangles_m, box_m) - box_m.mean(0)
    sides = near[:, [1, 2, 0]] - near
    directions = np.cross(sides[:, :, None], np.eye(3)).reshape(-1, 9, 3)
    directions = np.concatenate([directions, np.cross(sides[:, :1], sides[:, 1:2])], 1)
    shadows = np.einsum("ndc,nvc->ndv", directions, near)
    half = np.abs(directions) @ np.ptp(box_m, axis=0) / 2
    return not ((shadows.min(2) > half) | (shadows.max(2) < -half)).any(1).all()


def _gripper_boxes_m(finger_m: np.ndarray, palm_m: np.ndarray, opening_m: float) -> list[np.ndarray]:
    finger_m = finger_m + np.array([0, opening_m / 2, 0])
    return [finger_m, np.sort(finger_m * [1, -1, 1], axis=0), palm_m]


def judge_grasp(grasp: Grasp, target: str | None, meshes: Meshes, settings: GripperSettings) -> str:
    """'collides' if the open gripper strikes anything on its approach, and otherwise 'holds' or 'slips'.

    It holds if only the target is between the pads, both contacts face them, and closing hardly moves it.
    """
    gripper, rotation, origin_m = gripper_for(settings), grasp.pose[:3, :3], grasp.pose[:3, 3]
    local_m = {name: (mesh.triangles - origin_m) @ rotation for name, mesh in meshes.items()}
    solids_m = _gripper_boxes_m(gripper.swept_finger_m, gripper.swept_palm_m, grasp.opening_m)
    if any(_meets(triangles_m, box_m) for triangles_m in local_m.values() for box_m in solids_m):
        return "collides"
    half_m = np.array([gripper.pad_m, grasp.opening_m, gripper.pad_m]) / 2
    others_m = [triangles_m for name, triangles_m in local_m.items() if name != target]
    if target not in meshes or any(_meets(triangles_m, np.stack([-half_m, half_m])) for triangles_m in others_m):
        return "slips"
    points_m, normals = _samples(meshes[target])
    points_m = (points_m - origin_m) @ rotation
    held = (np.abs(points_m) <= half_m).all(1)
    if held.sum() < 2:
        return "slips"
    across_m, square = points_m[held, 1], np.abs(normals[held] @ rotation[:, 1]) > _FRICTION_COSINE
    ends_m = across_m.min(), across_m.max()
    gripped = all(square[np.abs(across_m - end_m) < _CONTACT_M].any() for end_m in ends_m)
    return "holds" if gripped and abs(np.mean(ends_m)) <= _MAX_PUSH_M else "slips"


def judge_pick(grasp: Grasp, target: str | None, meshes: Meshes, settings: GripperSettings) -> str:
    """As `judge_grasp`, but one that holds 'swings' on a long lever, is 'blocked' on its way out, or is 'picked'.

    The frame's z must be up.
    """
    if (verdict := judge_grasp(grasp, target, meshes, settings)) != "holds":
        return verdict
    assert target
    gripper = gripper_for(settings)
    if abs(np.cross(meshes[target].centroid - grasp.pose[:3, 3], [0, 0, 1]) @ grasp.pose[:3, 1]) > _MAX_LEVER_M:
        return "swings"
    others_m = np.vstack([mesh.triangles for name, mesh in meshes.items() if name != target])
    reach_m = gripper.radius_m + meshes[target].scale
    others_m = _overlapping(others_m, grasp.pose[:3, 3] + np.array([[-reach_m], [reach_m]]))
    local_m = (others_m - grasp.pose[:3, 3]) @ grasp.pose[:3, :3]
    solids_m = _gripper_boxes_m(gripper.finger_m, gripper.palm_m, grasp.width_m)
    way_m = settings.retreat_m * grasp.retreat @ grasp.pose[:3, :3]
    for box_m in solids_m:
        near_m = _overlapping(local_m, np.sort([box_m, box_m + way_m], axis=0)[[0, 1], [0, 1]])
        if any(_meets(near_m, box_m + share * way_m) for share in np.linspace(0, 1, _WAY_STEPS)[1:]):
            return "blocked"
    tree = bvh.build(np.ascontiguousarray(others_m))[0]
    starts_m = _samples(meshes[target])[0][:_WAY_RAYS] + _LIFT_OFF_M * grasp.retreat
    stack = np.zeros(bvh.STACK_SIZE, np.int32)
    free_m = min(bvh.intersect(tree, tuple(start_m), tuple(grasp.retreat), stack)[1] for start_m in starts_m)
    return "picked" if free_m > settings.retreat_m - _LIFT_OFF_M else "blocked"


def compare_objects(objects: PairObjects, folder: Path) -> ObjectErrors | None:
    """Against a scene's truth_labels.png and truth_meshes.npz, where label n is the mesh glass_n, if it has them."""
    if not ((folder / "truth_meshes.npz").is_file() and (folder / "truth_labels.png").is_file()):
        return None
    truth, meshes = read_image(folder / "truth_labels.png"), read_named_meshes(folder / "truth_meshes.npz")
    labels = cv2.resize(objects.labels, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    true_px = np.bincount(truth.ravel())
    chamfers_m, verdicts, grasped = [], [], set()
    glasses = objects.glasses
    for glass in glasses:
        shared_px = np.bincount(truth[labels == glass.label], minlength=len(true_px))
        n = int(shared_px.argmax())
        name = f"glass_{n}" if n else None
        union_px = shared_px.sum() + true_px[n] - shared_px[n]
        if name in meshes and true_px[n] >= _MIN_TRUE_PX and shared_px[n] > union_px / 2:
            chamfers_m.append(chamfer_m(glass.shape.mesh, meshes[name]))
        for grasp in glass.grasps[:1]:
            verdicts.append(judge_grasp(grasp, name, meshes, objects.gripper))
            grasped |= {n} if verdicts[-1] == "holds" else set()
    n_true = np.count_nonzero(true_px[1:] >= _MIN_TRUE_PX)
    return ObjectErrors(int(n_true), len(glasses), chamfers_m, verdicts, len(grasped))


def object_figures(scenes: list[ObjectErrors | None]) -> dict[str, float]:
    """Over all scenes that have a truth. A figure that nothing measures is left out."""
    known = [scene for scene in scenes if scene]
    n_true, n_found = sum(scene.n_true for scene in known), sum(scene.n_found for scene in known)
    chamfers_m = [x for scene in known for x in scene.chamfers_m]
    verdicts = [x for scene in known for x in scene.verdicts]
    figures: dict[str, float] = {}
    if n_true + n_found:
        figures |= {"true_objects": n_true, "found_objects": n_found, "grasps": len(verdicts)}
        figures["instance_f1"] = 2 * len(chamfers_m) / (n_true + n_found)
    if chamfers_m:
        figures["shape_mm"] = 1000 * float(np.median(chamfers_m))
    if verdicts:
        figures["grasp_success"] = verdicts.count("holds") / len(verdicts)
        figures["grasp_collides"] = verdicts.count("collides") / len(verdicts)
    if n_true:
        figures["objects_grasped"] = sum(scene.n_grasped for scene in known) / n_true
    return {name: round(value, 4) for name, value in figures.items()}
