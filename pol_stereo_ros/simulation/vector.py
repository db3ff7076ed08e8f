"""3-vectors as tuples, which Numba keeps in registers."""

import math

import numpy as np
from numba import njit

Vec = tuple[float, float, float]
allocating = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
# Per-ray code allocates nothing, and counting references to the scene's arrays would double its time.
compiled = njit(cache=True, fastmath=True, error_model="numpy", forceinline=True, _nrt=False)  # type: ignore[call-overload]


@compiled
def load(array: np.ndarray, start: int) -> Vec:
    return np.float64(array[start]), np.float64(array[start + 1]), np.float64(array[start + 2])


@compiled
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def scaled(a: Vec, k: float) -> Vec:
    return a[0] * k, a[1] * k, a[2] * k


@compiled
def along(a: Vec, b: Vec, k: float) -> Vec:
    """a + k b."""
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@compiled
def unit(a: Vec) -> Vec:
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-30))
