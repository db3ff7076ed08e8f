"""The usual mistakes in a camera's poses, and the report of a hand-eye correction."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

_OPENGL = np.diag([1.0, -1, -1, 1])
_BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
# What is wrong with the poses, and what undoes it.
MISTAKES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "they are inverted: camera-to-world and world-to-camera are swapped": np.linalg.inv,
    "they have OpenGL's axes (y up, z back), and must have OpenCV's (y down, z forward)": lambda x: x @ _OPENGL,
    "they have a body frame's axes (x forward), and must be of the optical frame": lambda x: x @ _BODY_FROM_OPTICAL,
    "they are inverted, and have OpenGL's axes (y up, z back)": lambda x: np.linalg.inv(x) @ _OPENGL,
}


def hand_eye_report(correction: np.ndarray, sigma_deg: float) -> dict[str, Any]:
    """For a matrix [4, 4] that multiplies the camera's poses on the right."""
    rotation = Rotation.from_matrix(correction[:3, :3])
    return {
        "angle_deg": round(float(np.degrees(rotation.magnitude())), 3),
        "uncertainty_deg": round(sigma_deg, 3),
        "xyz": correction[:3, 3].round(6).tolist(),
        "rpy_rad": rotation.as_euler("xyz").round(6).tolist(),
        "quaternion_xyzw": rotation.as_quat().round(7).tolist(),
        "matrix": correction.round(8).tolist(),
    }
