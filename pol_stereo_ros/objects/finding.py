"""The glasses of one pair. Each stage runs on first use: labels, then shapes."""

from functools import cached_property

import numpy as np

from ..geometry.cloud import in_box, parse_box
from ..geometry.plane import Plane
from .boxes import Box, visible_box
from .evidence import gather, surface_points_m
from .instances import Region, enlarged, find_regions
from .joining import Samples, join_pieces, sample_pieces
from .observation import Observation, fit_shape
from .settings import ObjectSettings
from .sight import Sight
from .splitting import STRIDE, Pieces, split_mask
from .support import find_support

_CLOUD_POINTS = 400


class GlassObjects:
    """Everything is in the left optical frame."""

    def __init__(self, sight: Sight, settings: ObjectSettings) -> None:
        self.settings = settings
        self.sight = sight.reduced()
        self._whole = sight
        self._min_px = -(-settings.min_object_px // sight.stride**2)
        self._box_m = parse_box(settings.workspace_m)

    @cached_property
    def _pieces(self) -> tuple[Pieces, Samples]:
        pieces = split_mask(self.sight)
        return pieces, sample_pieces(self.sight, pieces)

    @cached_property
    def support(self) -> Plane | None:
        """The plane that the glasses stand on. Its normal points up."""
        return find_support(self.sight, self._pieces[1].clouds_m())

    @cached_property
    def _parts(self) -> np.ndarray:
        pieces, samples = self._pieces
        groups = join_pieces(self.sight, pieces, samples, self.support)
        return enlarged(groups[pieces.labels], STRIDE, self.sight.mask)

    @cached_property
    def _instances(self) -> tuple[np.ndarray, list[Region]]:
        return find_regions(self.sight, self._parts, self._min_px, self._box_m)

    @cached_property
    def labels(self) -> np.ndarray:
        """[H, W] uint16: 0 for none, then 1, 2, ... from the largest down."""
        labels, stride = self._instances[0], self._whole.stride
        return labels if stride == 1 else enlarged(labels, stride, self._whole.mask)

    @cached_property
    def _clouds_m(self) -> list[np.ndarray]:
        return [surface_points_m(self.sight, region, _CLOUD_POINTS) for region in self._instances[1]]

    def on_support(self, support: Plane) -> "GlassObjects":
        """The same instances, whose shapes are fitted to a plane that is better known than this pair's."""
        other = GlassObjects(self._whole, self.settings)
        other._instances = self._instances
        other.support = support
        return other

    def _observe(self, label: int, region: Region, points_m: np.ndarray) -> Observation:
        evidence = gather(self.sight, self._instances[0], region, points_m, self.support)
        return Observation(label, region.probability, evidence, fit_shape(evidence, points_m, self.support))

    @cached_property
    def observations(self) -> list[Observation]:
        pairs = zip(self._instances[1], self._clouds_m, strict=True)
        return [self._observe(label, *pair) for label, pair in enumerate(pairs, 1)]

    @cached_property
    def boxes(self) -> list[Box]:
        """Around the visible points of each glass that lie in the workspace."""
        boxes = []
        for seen, points_m in zip(self.observations, self._clouds_m, strict=True):
            inside = in_box(points_m, self._box_m)
            boxes.append(visible_box(seen.label, points_m[inside] if inside.any() else points_m, seen.fit.shape))
        return boxes

    @cached_property
    def reduced_labels(self) -> np.ndarray:
        """`labels` at the size of `sight`."""
        return self._instances[0]
