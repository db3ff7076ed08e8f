"""Scenes as tensors, taken through the same front end as live frames. Only the latest stay in memory."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..io.scenes import Scene
from ..polarization.stokes import compute_stokes
from ..stereo.frontend import Frontend, frame_size_px

_LIMIT_PX = (1280, 1024)
CACHE_BYTES = 3e9
FIRST_OPAQUE = 256  # in `thing`, glasses are numbered below this and other objects from it on
UNKNOWN = -1


class LoadedScene(NamedTuple):
    """Both views; a scene with one has it twice."""

    stokes: Tensor  # [2, 3, H, W] float16
    match_px: Tensor  # [2, 1, H, W], NaN where unknown
    glass: Tensor  # [2, 1, H, W] bool; float16 NaN for a scene without a mask
    thing: Tensor  # [2, 1, H, W] int16: each object's number, 0 for none, or UNKNOWN
    surface: Tensor  # [2, 1, H, W] int8: a Surface, or UNKNOWN
    cx_offset_px: float
    focal_px: float
    has_right_truth: bool


def _numbers(scene: Scene, size_px: tuple[int, int], right: bool) -> tuple[np.ndarray, np.ndarray]:
    labels, opaque, surface = (scene.numbers(name, size_px, right) for name in ("labels", "opaque", "surfaces"))
    unknown = np.full(size_px[::-1], UNKNOWN, np.int16)
    thing = unknown if labels is None else labels.astype(np.int16)
    if opaque is not None:
        thing = np.where(opaque > 0, opaque + np.int16(FIRST_OPAQUE), thing)
    return thing, (unknown if surface is None else surface).astype(np.int8)


def load_scene(scene: Scene, edge_guard: bool = True, limit_px: tuple[int, int] = _LIMIT_PX) -> LoadedScene:
    cpu, cx_offset_px, focal_px, disparity_px_m = torch.device("cpu"), 0.0, 600.0, torch.nan
    if scene.is_pair:
        frames = scene.frames()
        frontend = Frontend(scene.cameras(), frame_size_px(*frames), scene.sensor, limit_px, cpu)
        rig = frontend.rig
        cx_offset_px, focal_px, disparity_px_m = rig.cx_offset_px, rig.focal_px, rig.focal_px * rig.baseline_m
        stokes = torch.stack([view.stokes for view in frontend(*frames, edge_guard=edge_guard).images])
    else:
        stokes = compute_stokes(scene.left_frame(), scene.sensor, cpu, edge_guard=edge_guard).stokes[None]
        scale = min(1, limit_px[0] / stokes.shape[3], limit_px[1] / stokes.shape[2])
        stokes = functional.interpolate(stokes, scale_factor=scale, mode="area").expand(2, -1, -1, -1)
    size_px = stokes.shape[3], stokes.shape[2]
    # Training mirrors a scene that has both truths, which would swap a crossed rig's filters.
    both = scene.has_right_truth and scene.has_mask and scene.sensor.sensor != "crossed"
    truths = [(*scene.truth(size_px, right), *_numbers(scene, size_px, right)) for right in (False, both)]
    depth_m, glass, thing, surface = (torch.from_numpy(np.stack(part))[:, None] for part in zip(*truths, strict=True))
    match_px = disparity_px_m / depth_m - cx_offset_px
    if not scene.has_mask:
        glass = torch.full_like(glass, torch.nan, dtype=torch.float16)
    return LoadedScene(stokes.half(), match_px, glass, thing, surface, cx_offset_px, focal_px, both)


class SceneCache:
    def __init__(
        self, scenes: list[Scene], limit_px: tuple[int, int] = _LIMIT_PX, most_bytes: float = CACHE_BYTES
    ) -> None:
        self._scenes = scenes
        self._limit_px = limit_px
        self._most_bytes = most_bytes
        self._loaded: OrderedDict[Scene, LoadedScene] = OrderedDict()
        self._bytes = 0

    def __getitem__(self, index: int) -> LoadedScene:
        scene = self._scenes[index]
        if scene not in self._loaded:
            # Cameras that demosaic for themselves have no edge guard, and the network must serve them too.
            self._loaded[scene] = load_scene(scene, self._scenes.index(scene) % 4 > 0, self._limit_px)
            self._bytes += _size_bytes(self._loaded[scene])
        self._loaded.move_to_end(scene)
        while self._bytes > self._most_bytes and len(self._loaded) > 1:
            self._bytes -= _size_bytes(self._loaded.popitem(last=False)[1])
        return self._loaded[scene]


def _size_bytes(scene: LoadedScene) -> int:
    return sum(part.nbytes for part in scene if isinstance(part, Tensor))
