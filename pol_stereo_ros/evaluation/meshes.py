"""A mesh against the true one."""

from collections.abc import Sequence

import numpy as np
import trimesh
from scipy.spatial import cKDTree

from ..base.errors import InputError
from ..geometry.posed_camera import PosedCamera

Framed = tuple[PosedCamera, tuple[int, int]]  # with its image's width and height

_SAMPLES, _QUERIES, _BINS = 400_000, 30_000, 160
_EDGE_ON = 0.15  # the cosine below which a camera does not count as seeing a surface


def _visible(points: np.ndarray, normals: np.ndarray, views: Sequence[Framed]) -> np.ndarray:
    """Which of a surface's dense samples [N, 3] some view shows."""
    visible = np.zeros(len(points), bool)
    for view, size_px in views:
        pixels, depth = view.project(points)
        framed = np.flatnonzero((depth > 0) & ((pixels >= 0) & (pixels < size_px)).all(1))
        if not framed.size:
            continue
        # A depth buffer so coarse that the samples leave no gaps in it.
        bin_px = np.ptp(pixels[framed], axis=0).max() / _BINS + 1e-9
        x, y = ((pixels[framed] - pixels[framed].min(0)) / bin_px).astype(int).T
        nearest = np.full((_BINS + 1, _BINS + 1), np.inf)
        np.minimum.at(nearest, (y, x), depth[framed])
        towards = view.eye - points[framed]
        facing = (towards * normals[framed]).sum(1) > _EDGE_ON * np.linalg.norm(towards, axis=1)
        visible[framed] |= facing & (depth[framed] * (1 - 6 * bin_px / view.intrinsics[0, 0]) < nearest[y, x])
    return visible


def compare_meshes(mesh: trimesh.Trimesh, truth: trimesh.Trimesh, views: Sequence[Framed] = ()) -> dict[str, float]:
    """Distances are in the meshes' unit. With `views`, they are taken only from the surface that those show."""
    surfaces = []
    for seed, shape in enumerate((mesh, truth)):
        points, faces = trimesh.sample.sample_surface(shape, _SAMPLES, seed=seed)[:2]
        normals = shape.face_normals[faces]
        counted = np.flatnonzero(_visible(points, normals, views)) if views else np.arange(_SAMPLES)
        if not counted.size:
            raise InputError("the views show nothing of the mesh or of the truth: all must share one frame and unit")
        surfaces.append((points, normals, counted[:_QUERIES]))
    distances, angles_deg = [], []
    for (points, normals, counted), (others, other_normals, _) in (surfaces, surfaces[::-1]):
        apart, nearest = cKDTree(others, compact_nodes=False, balanced_tree=False).query(points[counted])
        # To the neighbour's tangent plane where that is near, so that the spacing of samples does not count as error.
        across = np.abs(((points[counted] - others[nearest]) * other_normals[nearest]).sum(1))
        spacing = 2 * np.sqrt(max(mesh.area, truth.area) / _SAMPLES)
        distances.append(np.maximum(across, apart - spacing).mean())
        cosines = (normals[counted] * other_normals[nearest]).sum(1).clip(-1, 1)
        angles_deg.append(np.degrees(np.arccos(np.abs(cosines))).mean())
    return {
        "chamfer": float(np.mean(distances)),
        "mesh_to_truth": float(distances[0]),
        "truth_to_mesh": float(distances[1]),
        "normal_error_deg": float(angles_deg[1]),
    }
