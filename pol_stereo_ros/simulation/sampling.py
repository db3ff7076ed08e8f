"""Reading a texture or the sky between its pixels."""

import math

import numpy as np

from .vector import Vec, compiled


@compiled
def bilinear(images: np.ndarray, i: int, j: int, x: float, y: float) -> float:
    """Sample the repeating image `images[i, j]`, whose size is a power of two."""
    wrap = images.shape[2] - 1
    x0, y0 = math.floor(x), math.floor(y)
    a, b = x - x0, y - y0
    x0, x1, y0, y1 = x0 & wrap, (x0 + 1) & wrap, y0 & wrap, (y0 + 1) & wrap
    top = images[i, j, y0, x0] * (1 - a) + images[i, j, y0, x1] * a
    return top * (1 - b) + (images[i, j, y1, x0] * (1 - a) + images[i, j, y1, x1] * a) * b


@compiled
def sky_light(sky: np.ndarray, ray: Vec, blur: int) -> float:
    radius = (sky.shape[2] - 1) / 2
    k = radius / (1 + abs(ray[2]))
    return bilinear(sky, blur, int(ray[2] < 0), radius + k * ray[0], radius + k * ray[1])
