"""Glasses over time, in a fixed frame: each keeps its id, and every new view refines its shape."""

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..geometry.cloud import moved, parse_box, unit
from ..geometry.plane import Plane
from .evidence import Evidence, joined
from .finding import GlassObjects, Observation, score_of
from .free_memory import FreeMemory
from .glass import Glass
from .grasps import MIN_SCORE, free_view, with_grasps
from .refining import Stance, judged, refined
from .settings import TrackingSettings
from .shapes import Revolution, Shape
from .sight import Sight, sampled

_MOST_VIEWS = 6
_AVERAGED_SUPPORTS = 20
_SAME_VIEWPOINT_M = 0.03
_FUSING_SCALES = (5.0, 2.5, 1.5)
_SETTLING_SCALES = _FUSING_SCALES * 6
_LEAST_GAIN = 0.05  # of the cost, from a known viewpoint; a shape that followed smaller gains would tremble and creep
_SIDEWAYS_DOUBT_M = 0.0025  # of an outline from another pose
_AGREEMENT = 0.8  # a fused shape must explain this much of what the new view's own shape does, or the glass has moved
_GATE_M, _GATE_SIZES = 0.03, 0.5  # how far a glass's centre may jump between two sightings
_ALONG_VIEW = 0.4  # a jump along the line of sight counts less, because distance is less sure
_BEHIND_PX = 1.5  # of disparity
_SEEN_EMPTY = 0.25  # of a glass's surface
_GRACE_FRAMES = 3  # for which a glass that is gone may come back under its id


class TrackedScene(NamedTuple):
    """One instant, in the fixed frame."""

    glasses: list[Glass]  # the one with the best grasp first
    support: Plane | None
    world_from_cam: np.ndarray  # [4, 4]


@dataclass
class _Track:
    glass: Glass  # in the fixed frame, as are the views and the stance
    seen_s: float
    views: list[Evidence] = field(default_factory=list)
    stance: Stance | None = None
    sightings: int = 0
    n_fused: int = 0  # views since the shape last began afresh
    frames_gone: int = 0


def _shares(shape: Shape, sight: Sight) -> tuple[float, float]:
    """Of a shape in the camera's frame: the shares that the camera sees past, and that may be the glass it sees."""
    points_m = shape.surface_m[::3]
    pixels = sight.pixels(points_m)
    behind_px = sight.rig.disparity_px(points_m[:, 2]) - sampled(sight.guessed_disparity_px, pixels)
    on_glass, inside = sampled(sight.mask, pixels), sight.inside(pixels)
    past = behind_px > np.where(on_glass, 4 * _BEHIND_PX, _BEHIND_PX)
    return float(np.mean(inside & past)), float(np.mean(inside & on_glass & ~past))


def _is_gone(shape: Shape, sight: Sight) -> bool:
    empty, there = _shares(shape, sight)
    return empty > max(_SEEN_EMPTY, there)


def _jump(before: Shape, after: Shape) -> float:
    """Between two shapes in the camera's frame, in gates."""
    offset_m, view = after.centre_m - before.centre_m, unit(after.centre_m)
    offset_m = offset_m - (1 - _ALONG_VIEW) * (offset_m @ view) * view
    return float(np.linalg.norm(offset_m) / max(_GATE_M, _GATE_SIZES * max(*before.size_m, *after.size_m)))


def _viewpoint_distances_m(views: list[Evidence]) -> np.ndarray:
    eyes_m = np.array([view.origins_m[0] for view in views])
    return np.linalg.norm(eyes_m[:, None] - eyes_m, axis=2)


def _spread(views: list[Evidence]) -> list[Evidence]:
    """At most `_MOST_VIEWS`. The oldest that has a close neighbour goes first."""
    if len(views) <= _MOST_VIEWS:
        return views
    nearest_m = np.sort(_viewpoint_distances_m(views), axis=1)[:-1, 1]
    dropped = int(np.argmin(nearest_m.clip(min=_SAME_VIEWPOINT_M)))
    return views[:dropped] + views[dropped + 1 :]


def _pooled(views: list[Evidence]) -> Evidence:
    """Views from one place share their errors, so together they weigh as one."""
    repeats = (_viewpoint_distances_m(views) < _SAME_VIEWPOINT_M).sum(1)
    return joined([view._replace(weights=view.weights / n) for view, n in zip(views, repeats, strict=True)])


def _triangulated_doubt_m(views: list[Evidence], centre_m: np.ndarray) -> float:
    """How well the other views' outlines fix the distance from the newest."""
    towards = unit(centre_m - np.array([view.origins_m[0] for view in views]))
    sine = np.linalg.norm(np.cross(towards, towards[-1]), axis=1).max()
    return _SIDEWAYS_DOUBT_M / max(float(sine), 1e-6)


def _fuse(track: _Track, seen: Observation, view: Evidence, stance: Stance) -> Glass | None:
    """The glass that explains the old views and the new one, if there is one."""
    shape = track.glass.shape
    if not (seen.fit and track.stance and isinstance(shape, Revolution)):
        return None
    if stance.across != track.stance.across or (track.stance.rests_on and not stance.rests_on):
        stance = track.stance
    elif stance.rests_on and track.stance.rests_on:  # a blank bench's plane trembles from frame to frame
        stance = track.stance.towards(stance, 1 / min(track.n_fused + 2, _AVERAGED_SUPPORTS))
    views = _spread([*track.views, view])
    evidence = _pooled(views)
    fit = judged(refined(shape, evidence, stance, _FUSING_SCALES), evidence, stance)
    if _viewpoint_distances_m([view, *track.views])[0, 1:].min() < _SAME_VIEWPOINT_M:
        held = judged(shape, evidence, stance)
        fit = fit if fit.cost < (1 - _LEAST_GAIN) * held.cost else held
    newest = judged(fit.shape, view, stance)
    if min(fit.explained, newest.explained) < _AGREEMENT * seen.fit.explained:
        return None
    track.views, track.stance = views, stance
    track.n_fused += 1
    score = score_of(newest._replace(visible=max(fit.visible, newest.visible)), seen.probability)
    doubt_m = min(seen.glass.doubt_m, _triangulated_doubt_m(views, fit.shape.centre_m))
    return replace(seen.glass, shape=fit.shape, score=score, doubt_m=doubt_m)


def _settled(glass: Glass, evidence: Evidence, stance: Stance | None) -> Glass:
    """One frame's quick fit stops a little early. Later frames would finish it, and a still glass would creep."""
    if stance is None or not isinstance(glass.shape, Revolution):
        return glass
    return replace(
        glass, shape=judged(refined(glass.shape, evidence, stance, _SETTLING_SCALES), evidence, stance).shape
    )


def _absorb(track: _Track, seen: Observation, sight: Sight, world_from_cam: np.ndarray) -> None:
    seen = seen._replace(glass=replace(seen.glass.moved(world_from_cam), id=track.glass.id))
    view = seen.evidence.only(slice(track.sightings % 2, None, 2)).moved(world_from_cam)
    view = view._replace(weights=2 * view.weights)
    stance = seen.fit.stance.moved(world_from_cam) if seen.fit else None
    track.sightings += 1
    track.frames_gone = 0
    if stance and (fused := _fuse(track, seen, view, stance)):
        track.glass = fused
    elif (
        seen.glass.score < MIN_SCORE
        and len(track.views) > 1
        and _shares(track.glass.shape.moved(np.linalg.inv(world_from_cam)), sight)[0] < _SEEN_EMPTY / 2
    ):  # a poor view, as from behind another glass, does not undo the good ones
        track.glass = replace(seen.glass, shape=track.glass.shape)
    else:
        track.glass = _settled(seen.glass, seen.evidence.moved(world_from_cam), stance)
        track.views, track.stance, track.n_fused = [view], stance, 0


class Tracker:
    """Use one from one thread at a time."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._free_memory = FreeMemory()
        self._ids = itertools.count(1)
        self._time_s = -np.inf

    def forget(self) -> None:
        """Call when the fixed frame changes. Ids are not used again."""
        self._tracks = []
        self._free_memory = FreeMemory()

    def update(
        self,
        objects: GlassObjects,
        time_s: float,
        world_from_cam: np.ndarray | None = None,
        settings: TrackingSettings | None = None,
    ) -> TrackedScene:
        """Take in one pair's objects. Without a pose [4, 4], the camera's frame counts as the fixed one."""
        settings = settings or TrackingSettings()
        world_from_cam = np.eye(4) if world_from_cam is None else world_from_cam
        cam_from_world = np.linalg.inv(world_from_cam)
        if time_s < self._time_s:  # a recording started again
            self.forget()
        self._time_s = time_s
        self._associate(objects, world_from_cam)
        self._age_unseen(objects.sight, cam_from_world, settings.object_memory_s)
        present = [track.glass.moved(cam_from_world) for track in self._tracks if not track.frames_gone]
        space = objects.free_space
        view = free_view(present, space)
        # An earlier view saw through glasses, so it may not outlive their shapes.
        memory_s = min(settings.free_space_memory_s, settings.object_memory_s)
        earlier = self._free_memory.update(space, view, world_from_cam, time_s, memory_s)
        # Glasses outside the workspace are left out only now, because a gripper can strike them too.
        glasses = with_grasps(present, space, objects.settings, [view, *earlier])
        low_m, high_m = parse_box(settings.world_workspace_m).T
        centres_m = [moved(glass.shape.centre_m, world_from_cam) for glass in glasses]
        inside = [bool(((low_m <= x) & (x <= high_m)).all()) for x in centres_m]
        glasses = [glass.moved(world_from_cam) for glass in itertools.compress(glasses, inside)]
        glasses.sort(key=lambda glass: -glass.grasps[0].quality if glass.grasps else glass.id)
        return TrackedScene(glasses, objects.support and objects.support.moved(world_from_cam), world_from_cam)

    def _associate(self, objects: GlassObjects, world_from_cam: np.ndarray) -> None:
        seen, cam_from_world = objects.observations, np.linalg.inv(world_from_cam)
        known = [track.glass.shape.moved(cam_from_world) for track in self._tracks]
        jumps = np.array([[_jump(shape, x.glass.shape) for shape in known] for x in seen]).reshape(
            len(seen), len(known)
        )
        pairs = zip(*linear_sum_assignment(jumps.clip(max=1)), strict=True)
        track_of = {i: self._tracks[j] for i, j in pairs if jumps[i, j] < 1}
        for track in self._tracks:
            track.glass = replace(track.glass, label=0)
        for i, observation in enumerate(seen):
            if i not in track_of:
                track_of[i] = _Track(replace(observation.glass, id=next(self._ids)), self._time_s)
                self._tracks.append(track_of[i])
            track_of[i].seen_s = self._time_s
            _absorb(track_of[i], observation, objects.sight, world_from_cam)

    def _age_unseen(self, sight: Sight, cam_from_world: np.ndarray, memory_s: float) -> None:
        seen = [track.glass.shape for track in self._tracks if track.glass.label]
        for track in self._tracks:
            shape = track.glass.shape
            if not track.glass.label and (
                track.frames_gone
                or self._time_s - track.seen_s > memory_s
                or _is_gone(shape.moved(cam_from_world), sight)
                or any(other.holds(shape.centre_m[None], 0)[0] for other in seen)  # then it was a part of that one
            ):
                track.frames_gone += 1
        self._tracks = [track for track in self._tracks if track.frames_gone <= _GRACE_FRAMES]
