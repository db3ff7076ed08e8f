"""The free space that a moving camera saw a moment ago, from other places."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.cloud import moved
from .free_space import FreeSpace, FreeView
from .sight import sampled, square

_MOST_PLACES = 6
_SAME_PLACE_M = 0.04
_SAME_AIM_COSINE = np.cos(np.radians(6))
_POSE_ERROR_M = 0.004  # by which an earlier view's obstacles grow
_STRIDE_PX = 4
_INTRUSION_M = 0.025  # a surface this far inside what was free is new, and no error of the depth
_INTRUDER_M = 0.015  # the side of the smallest such patch that counts; outlines never agree exactly


@dataclass
class _Glimpse:
    view: FreeView  # of the fixed frame
    px_per_m: float
    time_s: float

    @cached_property
    def narrowed(self) -> FreeView:
        depth_m = cv2.erode(self.view.depth_m, square(self.px_per_m * _POSE_ERROR_M))
        return self.view._replace(depth_m=depth_m - np.float32(_POSE_ERROR_M))


class _Place(NamedTuple):
    """Its pose stays that of its first glimpse, or a slow camera would drag it along."""

    world_from_cam: np.ndarray
    latest: _Glimpse

    def holds(self, world_from_cam: np.ndarray) -> bool:
        near = np.linalg.norm(world_from_cam[:3, 3] - self.world_from_cam[:3, 3]) < _SAME_PLACE_M
        return bool(near and world_from_cam[:3, 2] @ self.world_from_cam[:3, 2] > _SAME_AIM_COSINE)


def _solid_points_m(space: FreeSpace) -> np.ndarray:
    """[h, w, 3]: what a pair measured apart from its glasses, whose shapes stand for them. NaN elsewhere."""
    sight, thinned = space.sight, np.s_[::_STRIDE_PX, ::_STRIDE_PX]
    disparity_px = np.where(space.owners[thinned] > 0, np.nan, sight.disparity_px[thinned])
    pixels = _STRIDE_PX * np.indices(disparity_px.shape)[::-1].reshape(2, -1).T
    return sight.points_m(pixels, disparity_px.ravel()).reshape(*disparity_px.shape, 3)


def _is_outdated(view: FreeView, points_m: np.ndarray, px_per_m: float) -> bool:
    """Whether something with these points [h, w, 3] stands in its free space. How far back that reaches is unknown."""
    scaled = np.nan_to_num(moved(points_m, view.pixel_from_point).reshape(-1, 3))
    depth_m = scaled[:, 2]
    pixels = scaled[:, :2] / np.maximum(depth_m[:, None], _POSE_ERROR_M)
    inside = (depth_m > 0) & ((pixels >= 0) & (pixels < view.depth_m.shape[::-1])).all(1)
    intruding = inside & (depth_m + _INTRUSION_M < sampled(view.depth_m, pixels))
    patch = square(max(px_per_m * _INTRUDER_M / _STRIDE_PX / 2, 1))
    return bool(cv2.erode(intruding.reshape(points_m.shape[:2]).view(np.uint8), patch, borderValue=0).any())


class FreeMemory:
    def __init__(self) -> None:
        self._places: list[_Place] = []

    def update(
        self, space: FreeSpace, view: FreeView, world_from_cam: np.ndarray, time_s: float, memory_s: float
    ) -> list[FreeView]:
        """Take in a pair's `view` of its own frame. Returns the earlier ones that still hold, of that frame too."""
        here = next((place for place in self._places if place.holds(world_from_cam)), None)
        recent = [place for place in self._places if time_s - place.latest.time_s < memory_s]
        others = [place for place in recent if place is not here][1 - _MOST_PLACES :]
        if others:
            points_m = moved(_solid_points_m(space), world_from_cam)
            others = [place for place in others if not _is_outdated(place.latest.narrowed, points_m, space.px_per_m)]
        glimpse = _Glimpse(view.moved(world_from_cam), space.px_per_m, time_s)
        self._places = [*others, _Place(here.world_from_cam if here else world_from_cam, glimpse)]
        return [place.latest.narrowed.moved(np.linalg.inv(world_from_cam)) for place in reversed(others)]
