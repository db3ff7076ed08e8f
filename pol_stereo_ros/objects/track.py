"""One glass over many views, in the fixed frame: one shape that is fitted to all of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry.cloud import unit
from .evidence import Evidence, joined
from .glass import Glass
from .observation import Observation, glass_of, refit
from .refining import Fit, Stance, explained_share
from .shapes import Shape

_MOST_VIEWS = 6
_AVERAGED_SUPPORTS = 20
_SAME_VIEWPOINT_M = 0.03
_POSE_SIGMA_M = 0.0008  # of a ray at the glass, from the error of its pose
_FUSING_SCALES = (5.0, 2.5, 1.5)
_SETTLING_SCALES = _FUSING_SCALES * 3
_LEAST_GAIN = 0.05  # of the cost, from a known viewpoint; a shape that followed smaller gains would tremble and creep
_WHOLLY_VISIBLE = 0.95  # of the outline
_SIDE_COSINE = 0.8
_SAME_AXIS_COSINE = 0.95
_OTHER_LENGTH_SIGMAS = 5.0
_DISAGREEMENT = 0.12  # the share of a view's outline that its own shape may explain, and the fused one not


class _View(NamedTuple):
    evidence: Evidence
    world_from_cam: np.ndarray  # [4, 4]
    explained: float  # by its own shape
    visible: float


def _viewpoint_distances_m(views: list[_View]) -> np.ndarray:
    eyes_m = np.array([view.world_from_cam[:3, 3] for view in views])
    return np.linalg.norm(eyes_m[:, None] - eyes_m, axis=2)


def _thinned(views: list[_View]) -> list[_View]:
    """At most `_MOST_VIEWS`. The oldest that has a close neighbour goes first."""
    if len(views) <= _MOST_VIEWS:
        return views
    nearest_m = np.sort(_viewpoint_distances_m(views), axis=1)[:-1, 1]
    dropped = int(np.argmin(nearest_m.clip(min=_SAME_VIEWPOINT_M)))
    return views[:dropped] + views[dropped + 1 :]


def _pooled(views: list[_View]) -> Evidence:
    """Views from one place share their errors, so together they weigh as one."""
    repeats = (_viewpoint_distances_m(views) < _SAME_VIEWPOINT_M).sum(1)
    parts = [view.evidence for view in views]
    pooled = joined([part._replace(weights=part.weights / n) for part, n in zip(parts, repeats, strict=True)])
    return pooled._replace(sigmas_m=np.hypot(pooled.sigmas_m, _POSE_SIGMA_M * (repeats.min() < len(views))))


def _mouths_differ(a: Glass, b: Glass) -> bool:
    """In height. A fit can hide such a change from the outlines, in a horn or a cone that no view shows."""
    if not (a.trusted and b.trusted and type(a.shape) is type(b.shape)):
        return False
    if a.shape.axis @ b.shape.axis < _SAME_AXIS_COSINE:
        return False
    rise_m = (b.shape.centre_m - a.shape.centre_m) @ a.shape.axis + (b.shape.size_m[2] - a.shape.size_m[2]) / 2
    sigma_m = np.sqrt(2 * (a.own_covariance_m2[2, 2] + b.own_covariance_m2[2, 2]))
    return bool(min(abs(rise_m), abs(b.shape.size_m[2] - a.shape.size_m[2])) > _OTHER_LENGTH_SIGMAS * sigma_m)


def _from_the_side(shape: Shape, eye_m: np.ndarray) -> bool:
    """Only such a view shows a length."""
    return bool(abs(unit(shape.centre_m - eye_m) @ shape.axis) < _SIDE_COSINE)


class Track:
    def __init__(self, number: int, seen: Observation, world_from_cam: np.ndarray, time_s: float) -> None:
        self.seen_s = time_s
        self.frames_gone = 0
        self.missed = False  # the last view saw through it, but may have erred
        self.born_s = time_s
        self.votes = 1  # the views that mask it, less those that show it without
        self._sightings = 0
        self._views = [self._view_of(seen, world_from_cam)]
        self.stance = seen.fit.stance.moved(world_from_cam)
        self._probability = seen.probability
        # One frame's quick fit stops a little early. Later frames would finish it, and a still glass would creep.
        shape = seen.fit.shape.moved(world_from_cam)
        fit = refit(shape, self.stance, seen.evidence.moved(world_from_cam), _SETTLING_SCALES)
        self.glass = glass_of(number, seen.label, fit, seen.probability)

    @property
    def n_places(self) -> int:
        return int(np.sum(~np.tril(_viewpoint_distances_m(self._views) < _SAME_VIEWPOINT_M, -1).any(1)))

    def _view_of(self, seen: Observation, world_from_cam: np.ndarray) -> _View:
        """Every other ray is enough, and halves the time."""
        rays = seen.evidence.only(slice(self._sightings % 2, None, 2)).moved(world_from_cam)
        rays = rays._replace(weights=2 * rays.weights)
        return _View(rays, world_from_cam, seen.fit.explained, seen.fit.visible)

    def _averaged(self, newest: Stance) -> Stance:
        """A blank bench's plane trembles from frame to frame."""
        if newest.rests_on and self.stance.rests_on and newest.across == self.stance.across:
            return self.stance.towards(newest, 1 / min(self._sightings + 2, _AVERAGED_SUPPORTS))
        return self.stance

    def _glass(self, label: int, fit: Fit) -> Glass:
        best_visible = max(view.visible for view in self._views)
        return glass_of(self.glass.id, label, fit._replace(visible=best_visible), self._probability)

    def has_other_height(self, seen: Observation, world_from_cam: np.ndarray) -> bool:
        """Whether this view and an earlier one both show the height well, and plainly differ."""
        side_views = [_from_the_side(self.glass.shape, view.world_from_cam[:3, 3]) for view in self._views]
        comparable = any(side_views) and _from_the_side(self.glass.shape, world_from_cam[:3, 3])
        whole = seen.fit.visible > _WHOLLY_VISIBLE
        return comparable and whole and _mouths_differ(self.glass, seen.glass.moved(world_from_cam))

    def fuse(
        self, seen: Observation, world_from_cam: np.ndarray, time_s: float, allowed: Callable[[Glass], bool]
    ) -> bool:
        """Take in a view, if one `allowed` shape explains it and the earlier ones. Returns whether one does."""
        if self.has_other_height(seen, world_from_cam):
            return False
        view = self._view_of(seen, world_from_cam)
        views = _thinned([*self._views, view])
        evidence = _pooled(views)
        new_stance = seen.fit.stance.moved(world_from_cam)
        stance = self._averaged(new_stance)
        fit = refit(self.glass.shape, stance, evidence, _FUSING_SCALES)
        from_known_place = bool(_viewpoint_distances_m([view, *self._views])[0, 1:].min() < _SAME_VIEWPOINT_M)
        if from_known_place:
            held = refit(self.glass.shape, stance, evidence)
            fit = fit if fit.cost < (1 - _LEAST_GAIN) * held.cost else held
        else:  # the earlier views may have had the kind of shape wrong, or its stance
            rival = refit(seen.fit.shape.moved(world_from_cam), new_stance, evidence, _FUSING_SCALES * 2)
            fit = min(refit(fit.shape, stance, evidence, _FUSING_SCALES), rival, key=lambda x: x.cost)
        errors = np.split(fit.errors, np.cumsum([len(x.evidence.kinds) for x in views[:-1]]))
        pairs = zip(views, errors, strict=True)
        agreeing = [x for x, own in pairs if explained_share(own, x.evidence) > x.explained - _DISAGREEMENT]
        outvoted = 2 * len(agreeing) <= len(views) or agreeing[-1] is not view
        if outvoted or not allowed(replace(self.glass, shape=fit.shape)):
            return False
        self._views = agreeing
        self._sightings += 1
        self.votes = min(self.votes + (self.votes > 0 or not from_known_place), _MOST_VIEWS)
        self._probability = max(self._probability, seen.probability)
        self.stance = fit.stance
        self.glass = self._glass(seen.label, fit)
        self.seen_s = time_s
        self.frames_gone = 0
        self.missed = False
        return True

    def correct_poses(self, old_from_new: np.ndarray) -> None:
        """Multiply each view's pose on the right by [4, 4]."""
        for i, view in enumerate(self._views):
            pose = view.world_from_cam @ old_from_new
            shift = pose @ np.linalg.inv(view.world_from_cam)
            self._views[i] = view._replace(evidence=view.evidence.moved(shift), world_from_cam=pose)
        self.stance = self.stance.moved(shift)
        fit = refit(self.glass.shape.moved(shift), self.stance, _pooled(self._views), _FUSING_SCALES)
        self.glass = self._glass(self.glass.label, fit)
