"""The glasses of one pair. Each stage runs on first use: labels, then shapes, then grasps."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.cloud import cropped, parse_box
from ..geometry.plane import Plane
from .boxes import Box, visible_box
from .cuboids import fit_cuboid
from .evidence import SURFACE, Evidence, gather, surface_points_m
from .fitting import LEAST_MISFIT, fit_revolution
from .free_space import FreeSpace
from .glass import Glass
from .grasps import with_grasps
from .instances import Region, enlarged, find_regions
from .joining import Samples, join_pieces, sample_pieces
from .refining import Fit
from .settings import ObjectSettings
from .sight import Sight
from .splitting import STRIDE, Pieces, split_mask
from .support import find_support

_CLOUD_POINTS = 400
_MIN_EXPLAINED = 0.6  # of the outline; a glass whose surface of revolution explains less gets a box
_BOX_SCORE = 0.3
_BOX_COST = 35.0  # most glasses are round
_PLAINLY_ROUND = 0.9  # of the outline
_NECKED = 0.6  # of the widest radius
_WELL_VISIBLE, _ALL_VISIBLE = 0.7, 0.9  # of the outline
_STUBBY = 1.5  # diameters
_PIECE_SCORE = 0.7
_DEPTH_ERROR_PX = 2.6  # at which the score halves
_DOUBT_PX, _STANDING_DOUBT_PX = 1.1, 0.55  # of disparity; the support fixes the distance of a base that is seen
_STRAY_SIGMAS = 4.0
_STRAY_DEPTHS_M = np.array([-0.02, 0, 0.02])  # an outline does not say how far away such a part is


class Observation(NamedTuple):
    """One glass in one pair, in the left camera's frame."""

    glass: Glass  # without grasps
    probability: float
    evidence: Evidence
    fit: Fit | None  # None for a box


def score_of(fit: Fit, probability: float) -> float:
    visible = min(fit.visible / _WELL_VISIBLE, 1)
    stubby = fit.shape.length_m < _STUBBY * fit.shape.size_m[0]
    if stubby and not fit.stance.rests_on and fit.visible < _ALL_VISIBLE:  # probably a piece of a larger glass
        visible *= _PIECE_SCORE
    return float(probability * fit.explained * visible / (1 + (fit.depth_error / _DEPTH_ERROR_PX) ** 2))


def _stands(fit: Fit) -> bool:
    return fit.stance.rests_on is not None and not fit.stance.across


def _doubt_px(fit: Fit) -> float:
    """An outline that runs along the rows matches at any depth, which about doubles the error of a glass in a heap."""
    if fit.stance.rests_on is None:
        return _DOUBT_PX * (1 + abs(float(fit.shape.axis[0])))
    return _STANDING_DOUBT_PX if _stands(fit) and fit.shape.measured[0] else _DOUBT_PX


def _may_be_square(fit: Fit) -> bool:
    """A box's outline is much like a lying cylinder's, but not like a standing glass's or a bottle's."""
    if fit.explained < _MIN_EXPLAINED:
        return True
    if fit.cost < _BOX_COST + LEAST_MISFIT:
        return False
    if fit.explained < _PLAINLY_ROUND:
        return True
    radii_m = fit.shape.radii_m
    return not _stands(fit) and bool(radii_m[3:-3].min() > _NECKED * radii_m.max())


def _strays_m(fit: Fit, evidence: Evidence) -> np.ndarray:
    rays = evidence.only((evidence.kinds != SURFACE) & (fit.errors > _STRAY_SIGMAS))
    ranges_m = ((fit.shape.centre_m - rays.origins_m) * rays.directions).sum(1) + _STRAY_DEPTHS_M[:, None]
    return (rays.origins_m + rays.directions * ranges_m[..., None]).reshape(-1, 3)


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

    def _observe(self, label: int, region: Region, points_m: np.ndarray) -> Observation:
        evidence = gather(self.sight, self._instances[0], region, points_m, self.support)
        fit = fit_revolution(evidence, self.support)
        if _may_be_square(fit):
            box = fit_cuboid(evidence, points_m, self.support)
            if (
                fit.explained < _MIN_EXPLAINED
                or fit.depth_error > 2 * _DEPTH_ERROR_PX
                or box.cost + _BOX_COST < fit.cost
            ):
                glass = Glass(label, label, _BOX_SCORE * region.probability, box.shape, np.zeros((0, 3)))
                return Observation(glass, region.probability, evidence, None)
        doubt_m = _doubt_px(fit) * self.sight.depth_step_m(fit.shape.centre_m[2])
        glass = Glass(label, label, score_of(fit, region.probability), fit.shape, _strays_m(fit, evidence), doubt_m)
        return Observation(glass, region.probability, evidence, fit)

    @cached_property
    def observations(self) -> list[Observation]:
        pairs = zip(self._instances[1], self._clouds_m, strict=True)
        return [self._observe(label, *pair) for label, pair in enumerate(pairs, 1)]

    @cached_property
    def boxes(self) -> list[Box]:
        """Around the visible points of each glass that lie in the workspace."""
        boxes = []
        for (glass, *_), points_m in zip(self.observations, self._clouds_m, strict=True):
            inside = np.isfinite(cropped(points_m, self._box_m)[:, 2])
            boxes.append(visible_box(glass.label, points_m[inside] if inside.any() else points_m, glass.shape))
        return boxes

    @cached_property
    def free_space(self) -> FreeSpace:
        return FreeSpace(self.sight, self._instances[0], self.support, self._clouds_m)

    @cached_property
    def glasses(self) -> list[Glass]:
        """With their whole shapes and their grasps, in the order of their labels."""
        return with_grasps([seen.glass for seen in self.observations], self.free_space, self.settings)
