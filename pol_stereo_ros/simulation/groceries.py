"""Printed cans and cartons. They stand among glass wherever it is picked, and a can has a tumbler's outline."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from .shapes import Mesh, box, lathe, solid
from .textures import SIZE, log_uniform

_N_FONTS = 8


def package_print(rng: Generator) -> np.ndarray:
    """[SIZE, SIZE] in [0, 1]: bands, badges and words of a few sizes on a plain ground."""
    image = np.full((SIZE, SIZE), rng.integers(60 if rng.random() < 0.5 else 256), np.uint8)
    for _ in range(rng.integers(2, 9)):
        centre, axes = rng.integers(SIZE, size=2).tolist(), rng.integers(15, 130, 2).tolist()
        thickness = int(rng.choice([-1, int(rng.integers(2, 10))]))
        cv2.ellipse(image, centre, axes, rng.uniform(0, 180), 0, 360, int(rng.integers(256)), thickness, cv2.LINE_AA)
    for _ in range(rng.integers(6, 30)):
        scale, corner = log_uniform(rng, 0.4, 3), rng.integers(-40, SIZE, 2).tolist()
        word = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 10)))
        ink = int(rng.choice([255, 255, 0, int(rng.integers(256))]))
        cv2.putText(image, word, corner, int(rng.integers(_N_FONTS)), scale, ink, 1 + int(2 * scale), cv2.LINE_AA)
    return np.rot90(image, rng.choice([0, 0, 1])) / np.float32(255)


def can(rng: Generator) -> tuple[Mesh, Mesh]:
    """Its printed wall, and its bare lid."""
    radius_m, height_m, taper_m = rng.uniform(0.025, 0.042), rng.uniform(0.06, 0.17), rng.uniform(0, 0.006)
    top_m = radius_m - taper_m
    wall = [(top_m, 0), (radius_m, 0.008), (radius_m, height_m / 2), (radius_m, height_m - 0.012), (top_m, height_m)]
    lid = [(top_m, 0), (top_m, 0.004), (top_m - 0.002, 0.004), (top_m - 0.003, 0.0005), (0, 0.001)]
    return lathe(solid(np.array(wall))), lathe(np.array(lid) + np.array([0, height_m]))


def carton(rng: Generator) -> Mesh:
    return box((rng.uniform(0.04, 0.16), rng.uniform(0.03, 0.07), rng.uniform(0.08, 0.22)))
