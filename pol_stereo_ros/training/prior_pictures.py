"""What the prior's head learns from: rendered scenes, real photographs without glass, and panes made of photographs."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..geometry.surfaces import Surface
from ..network.prior import PRIOR_CHANNELS
from ..simulation.library import Library, read_panorama, read_photo
from ..simulation.textures import log_uniform
from .scene_cache import UNKNOWN, LoadedScene

SIZE_PX = (448, 336)
_ROLLED_SHARE, _ROLL_DEG = 0.15, 30.0  # a camera on a wrist is seldom level
# Light [H, W] at SIZE_PX, and the truth [PRIOR_CHANNELS, H, W] in [0, 1], NaN where unknown.
Picture = tuple[np.ndarray, Tensor]


def truth_planes(glass: Tensor, surface: Tensor) -> Tensor:
    """Glass and surfaces [..., H, W] as the prior's channels [..., PRIOR_CHANNELS, H, W], NaN where unknown."""
    surfaces = [torch.where(surface == UNKNOWN, torch.nan, surface == kind) for kind in list(Surface)[1:]]
    return torch.stack([glass.float(), *surfaces], -3)


def _window(rng: Generator, shape: Sequence[int], smallest: float) -> tuple[slice, slice]:
    """A random part of an image, about as wide for its height as SIZE_PX."""
    height, width = shape
    aspect = SIZE_PX[0] / SIZE_PX[1] * log_uniform(rng, 0.85, 1.15)
    span_y = min(height, width / aspect) * min(1, log_uniform(rng, smallest, 1.3))
    rows, columns = int(span_y), int(span_y * aspect)
    y, x = rng.integers([height - rows + 1, width - columns + 1])
    return slice(y, y + rows), slice(x, x + columns)


def _fitted(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, SIZE_PX, interpolation=cv2.INTER_AREA if len(image) > SIZE_PX[1] else cv2.INTER_CUBIC)


def from_view(rng: Generator, stokes: Tensor, truth: Tensor) -> Picture:
    """A part of a Stokes image [3, H, W], and of any planes [C, H, W] that go with it."""
    rows, columns = _window(rng, stokes.shape[1:], smallest=0.65)
    s0, s1, _ = stokes[:, rows, columns].float().numpy()
    behind_filter = rng.choice([0, -1, 1], p=[0.86, 0.07, 0.07])
    planes = functional.interpolate(truth[None, :, rows, columns], SIZE_PX[::-1])[0]
    return _fitted(s0 + np.float32(behind_filter) * s1), planes


def from_scene(rng: Generator, scene: LoadedScene, view: int) -> Picture:
    return from_view(rng, scene.stokes[view], truth_planes(scene.glass[view, 0], scene.surface[view, 0]))


def _photo(rng: Generator, library: Library) -> np.ndarray:
    photo = read_photo(library.photos[rng.integers(len(library.photos))])
    return _fitted(photo[_window(rng, photo.shape, smallest=0.4)])


def from_photo(rng: Generator, library: Library) -> Picture:
    truth = torch.full((PRIOR_CHANNELS, *SIZE_PX[::-1]), torch.nan)
    truth[[0, Surface.PANE, Surface.FRAME]] = 0
    return _photo(rng, library), truth


def _place(rng: Generator, library: Library) -> np.ndarray:
    """A view of somewhere real, at a mean of 1."""
    if library.panoramas and rng.random() < 0.6:
        panorama = read_panorama(library.panoramas[rng.integers(len(library.panoramas))])
        horizon = np.roll(panorama, rng.integers(panorama.shape[1]), 1)[len(panorama) // 5 : -len(panorama) // 5]
        view = _fitted(horizon[_window(rng, horizon.shape, smallest=0.7)].clip(max=8 * np.median(horizon) + 1e-3))
    else:
        view = _photo(rng, library)
    return view.clip(min=0) / (view.mean() + 1e-6)


def from_two_places(rng: Generator, library: Library) -> Picture:
    """Panes in a frame, which show one real place through the reflection of another."""
    width, height = SIZE_PX
    reflection = cv2.GaussianBlur(_place(rng, library), (0, 0), rng.uniform(0.3, 1.2))
    share = rng.uniform(0.2, 0.5)
    seen = log_uniform(rng, 0.4, 1.2) * ((1 - share) * _place(rng, library) + share * reflection)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    placed = (
        0.5 + (corners - 0.5) * rng.uniform(0.5, 1.3, 2) + rng.normal(0, 0.08, 2) + rng.normal(0, 0.03, (4, 2))
    ) * SIZE_PX
    to_window = cv2.getPerspectiveTransform(placed.astype(np.float32), corners.astype(np.float32))
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    at, bar = cv2.perspectiveTransform(pixels, to_window), rng.uniform(0.008, 0.035)
    counts = np.array([rng.integers(1, 5), rng.choice([1, 1, 2])])
    from_bar = (np.abs(at * counts - np.round(at * counts)) / counts).min(-1)
    inside = (np.abs(at - 0.5) < 0.5 + bar).all(-1)
    frame = inside & (from_bar < bar)
    pane = inside & ~frame
    paint = log_uniform(rng, 0.1, 2.5) * (1 + rng.uniform(-0.4, 0.4) * (from_bar > bar * 0.7))
    wall = _photo(rng, library)
    wall = 1 + rng.uniform(0, 1) * (wall / (wall.mean() + 1e-6) - 1)
    light = cv2.GaussianBlur(np.where(frame, paint, np.where(pane, seen, wall)).astype(np.float32), (0, 0), 0.6)
    truth = truth_planes(torch.from_numpy(pane), torch.from_numpy(Surface.PANE * pane + Surface.FRAME * frame))
    truth[[Surface.BENCH, Surface.WALL]] = torch.nan
    return light, truth


def _rolled(picture: Picture, roll_deg: float) -> Picture:
    """Turned about its middle, and enlarged so that few corners need filling."""
    zoom = 1 + 0.4 * abs(np.sin(np.radians(roll_deg)))
    turn = cv2.getRotationMatrix2D((SIZE_PX[0] / 2, SIZE_PX[1] / 2), roll_deg, zoom)
    light, *truth = (
        cv2.warpAffine(plane, turn, SIZE_PX, borderMode=cv2.BORDER_REFLECT)
        for plane in (picture[0], *picture[1].numpy())
    )
    return light, torch.from_numpy(np.stack(truth))


def as_another_camera(rng: Generator, picture: Picture) -> tuple[Tensor, Tensor]:
    """Light [1, 1, H, W] and its truth, with a random focus, noise and response, and mirrored or rolled at times."""
    light, truth = _rolled(picture, rng.normal(0, _ROLL_DEG)) if rng.random() < _ROLLED_SHARE else picture
    light = light.clip(min=0) / (light.mean() + 1e-6)
    if rng.random() < 0.5:
        light = cv2.GaussianBlur(light, (0, 0), log_uniform(rng, 0.4, 1.3))
    shading = cv2.resize(
        rng.normal(0, rng.uniform(0, 0.4), (3, 3)).astype(np.float32), SIZE_PX, interpolation=cv2.INTER_CUBIC
    )
    light = (light * np.exp(shading)) ** np.float32(log_uniform(rng, 0.45, 1.6))
    light += (
        np.float32(rng.choice([0, log_uniform(rng, 0.003, 0.03)]))
        * np.sqrt(light)
        * rng.standard_normal(light.shape, np.float32)
    )
    flips = [-1] * (rng.random() < 0.5)
    return torch.from_numpy(light)[None, None].flip(flips), truth.flip(flips)
