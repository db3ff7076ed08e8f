"""Point clouds as PLY files."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

_VERTEX = np.dtype([(name, "<f4") for name in "xyz"] + [(name, "u1") for name in ("red", "green", "blue")])


def write_cloud(path: Path, points_m: np.ndarray, rgb: np.ndarray) -> None:
    """Write the points [..., 3] that are not NaN, with their colours [..., 3]."""
    vertices = unstructured_to_structured(np.concatenate([points_m, rgb], -1)[np.isfinite(points_m[..., 2])], _VERTEX)
    properties = [f"property {'float' if name in 'xyz' else 'uchar'} {name}" for name in _VERTEX.names or ()]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}", *properties, "end_header\n"]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
