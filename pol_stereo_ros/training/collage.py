"""Ordinary stereo pairs made of slanted, layered cut-outs, in milliseconds.

They have what ray-traced mosaics lack: the little noise of a good camera, walls whose only texture is faint shading,
and thickets with large steps of disparity.
"""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from ..simulation import textures
from ..simulation.textures import log_uniform

_N_TEXTURES = 120
_LATTICE_SHARE = 0.3  # of the slats
_MARGIN_PX = 96  # a layer is wider than the crop, because the right view sees it shifted


@functools.cache
def _texture(number: int) -> np.ndarray:
    image = textures.texture(np.random.default_rng([number, 2]))[0]
    return (image - image.mean()) / image.std()


def _surface(rng: Generator, size_px: tuple[int, int], blank: bool) -> np.ndarray:
    """[H, W] of log brightness: a pattern, and shading that belongs to the surface."""
    placed = cv2.getRotationMatrix2D(rng.uniform(0, 512, 2).tolist(), rng.uniform(0, 360), log_uniform(rng, 0.6, 2))
    pattern = cv2.warpAffine(_texture(int(rng.integers(_N_TEXTURES))), placed, size_px, borderMode=cv2.BORDER_REFLECT)
    contrast = log_uniform(rng, 0.001, 0.025) if blank else log_uniform(rng, 0.03, 0.5)
    knots = rng.normal(0, log_uniform(rng, 0.02, 0.25), rng.integers(2, 8, 2)).astype(np.float32)
    return (
        np.float32(rng.uniform(-2, 0))
        + np.float32(contrast) * pattern
        + cv2.resize(knots, size_px, interpolation=cv2.INTER_CUBIC)
    )


def _outline(rng: Generator, size_px: tuple[int, int]) -> np.ndarray:
    """[H, W] in [0, 1]: a board, a blob, slats or a lattice, or twigs with leaves."""
    mask, kind = np.zeros(size_px[::-1], np.uint8), rng.choice(4, p=[0.35, 0.25, 0.15, 0.25])
    centre, angle_deg = rng.uniform(0.15, 0.85, 2) * size_px, 90 * rng.integers(2) + rng.normal(0, rng.choice([6, 50]))

    def board(at: np.ndarray, width: float, height: float) -> None:
        corners = cv2.boxPoints((at.tolist(), (width, height), angle_deg))
        cv2.fillConvexPoly(mask, corners.astype(np.int32), 255, cv2.LINE_AA)

    if kind == 0:
        board(centre, log_uniform(rng, 30, 500), log_uniform(rng, 8, 130))
    elif kind == 2:
        step, width = rng.normal(0, 18, 2), log_uniform(rng, 2, 12)
        crossed = rng.random() < _LATTICE_SHARE
        for i in range(rng.integers(1, 7)):
            board(centre + i * step, width, rng.uniform(100, 300))
            if crossed:
                board(centre + i * step[::-1] * [1, -1], rng.uniform(100, 300), width)
    else:
        radius, count = (log_uniform(rng, 12, 55), 3) if kind == 1 else (log_uniform(rng, 4, 12), rng.integers(5, 25))
        for at in (centre + rng.normal(0, radius / 2 if kind == 1 else 35, (count, 2))).astype(int).tolist():
            axes = (radius * rng.uniform(0.5, 1.3, 2)).astype(int).tolist()
            cv2.ellipse(mask, at, axes, rng.uniform(0, 180), 0, 360, 255, -1, cv2.LINE_AA)
            if kind == 3 and rng.random() < 0.4:
                cv2.line(mask, at, centre.astype(int).tolist(), 255, int(rng.integers(2, 8)), cv2.LINE_AA)
    return mask / np.float32(255)


def collage(rng: Generator, size_px: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Both views' brightness [2, H, W] in [0, 1], and the left one's match [H, W]."""
    width, height = size_px
    wide_px, span_px = (width + 2 * _MARGIN_PX, height), log_uniform(rng, 10, 130)
    x, y = np.arange(width, dtype=np.float32) - width / 2, np.arange(height, dtype=np.float32)[:, None] - height / 2
    views, match_px = np.zeros((2, height, width), np.float32), np.zeros((height, width), np.float32)
    levels_px = np.r_[0, np.sort(rng.uniform(0.1, 1, rng.integers(3, 13)))] * span_px - rng.uniform(0, 0.7) * span_px
    common_slopes, drop_px = rng.normal(0, [0.03, 0.04]), np.clip(rng.normal(0, 0.2), -0.7, 0.7)
    shadow_px, shadow = rng.normal(0, 8, 2), rng.choice([0, rng.uniform(0.1, 0.6)])
    wall, bare = np.zeros(wide_px[::-1], np.float32), np.ones_like(views)
    for i, level_px in enumerate(levels_px):
        across, down = common_slopes + rng.normal(0, [1, 1.5]) * rng.choice([0.01, 0.08]) * min(span_px / 40, 1)
        # From a right pixel to the layer, whose own coordinates are the left view's plus the margin.
        start = level_px - across * width / 2 - down * height / 2
        to_layer = np.array([[1, down, start], [0, 1 - across, drop_px]]) / (1 - across) + [[0, 0, _MARGIN_PX], [0] * 3]
        cover = _outline(rng, wide_px) if i else np.ones(wide_px[::-1], np.float32)
        layer = cv2.merge([_surface(rng, wide_px, rng.random() < (0.35 if i else 0.6)), cover])
        right = cv2.warpAffine(
            layer, to_layer, size_px, None, cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, cv2.BORDER_REFLECT
        )
        left = layer[:, _MARGIN_PX:-_MARGIN_PX]
        if not i:
            wall_to_layer = to_layer
        elif shadow:  # on the wall, where it is often all that there is to match
            wall = np.maximum(wall, cv2.warpAffine(cover, np.c_[np.eye(2), shadow_px], wide_px))
        for view, open_wall, part in zip(views, bare, (left, right), strict=True):
            view += part[..., 1] * (np.exp(part[..., 0]) - view)
            open_wall *= 1 - part[..., 1] * (i > 0)
        match_px = np.where(
            left[..., 1] > 0.5, np.float32(level_px) + np.float32(across) * x + np.float32(down) * y, match_px
        )
    wall = shadow * cv2.GaussianBlur(wall, (0, 0), log_uniform(rng, 1.5, 8))
    views[0] *= 1 - bare[0] * wall[:, _MARGIN_PX:-_MARGIN_PX]
    views[1] *= 1 - bare[1] * cv2.warpAffine(
        wall, wall_to_layer, size_px, None, cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    )
    return _photographed(rng, views), match_px


def _photographed(rng: Generator, views: np.ndarray) -> np.ndarray:
    blur_px, gamma, noise = rng.uniform(0.55, 0.9), rng.uniform(0.5, 1), log_uniform(rng, 0.0007, 0.008)
    gains = rng.uniform(0.6, 1.2) / np.percentile(views[0, ::4, ::4], 97) * np.exp(rng.normal(0, 0.02, 2))
    light = np.stack([cv2.GaussianBlur(view, (0, 0), blur_px) for view in views]) * np.float32(gains[:, None, None])
    # Vignetting and gloss shade each view in their own way, so faint shading is not always a match.
    knots = rng.normal(1, log_uniform(rng, 0.002, 0.04), rng.integers(2, 5, 2)).astype(np.float32)
    light[rng.integers(2)] *= cv2.resize(knots, views.shape[:0:-1], interpolation=cv2.INTER_CUBIC)
    noisy = light.clip(0, 1) ** np.float32(gamma) + np.float32(noise) * rng.standard_normal(light.shape, np.float32)
    return np.rint(255 * noisy.clip(0, 1)) / 255
