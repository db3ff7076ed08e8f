"""Triangle meshes as files."""

from pathlib import Path

import numpy as np
import trimesh

from ..errors import InputError
from .files import write_atomically


def read_mesh(path: Path) -> trimesh.Trimesh:
    with path.open("rb") as file:
        try:
            mesh = trimesh.load(file, path.suffix[1:].lower(), force="mesh")
        except Exception:  # each format's parser has its own
            mesh = None
    if not isinstance(mesh, trimesh.Trimesh) or not mesh.area > 0:
        raise InputError(f"{path} is damaged, or is not a mesh of triangles in PLY, OBJ or STL")
    return mesh


def write_mesh(path: Path, vertices: np.ndarray, faces: np.ndarray) -> None:
    """PLY of vertices [V, 3] and triangles [F, 3]: single precision, which every tool reads, unless too far out."""
    kind, code = (
        ("double", "<f8") if np.abs(vertices).max() > 100 * np.ptp(vertices, axis=0).max() else ("float", "<f4")
    )
    triangles = np.empty(len(faces), [("count", "u1"), ("corners", "<i4", 3)])
    triangles["count"], triangles["corners"] = 3, faces
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [*(f"property {kind} {name}" for name in "xyz"), f"element face {len(faces)}"]
    header += ["property list uchar int vertex_indices", "end_header\n"]
    write_atomically(path, "\n".join(header).encode() + vertices.astype(code).tobytes() + triangles.tobytes())
