"""Which glass of a new pair is which known one. What the pair shows outvotes what is remembered."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from ..geometry.cloud import moved, unit
from ..geometry.plane import Plane
from .evidence import SURFACE, Evidence
from .finding import GlassObjects
from .glass import Glass
from .observation import Observation, errors_of
from .shapes import Shape
from .sight import sampled, square
from .track import Track

_GATE_M = 0.03  # how far a glass's centre may jump between two sightings
_GATE_SIZES = 0.5  # or this share of its size
_ALONG_VIEW = 0.4  # a jump along the line of sight counts less, because distance is less sure
_SAME_SIZE = 0.15  # as a share
_BEHIND_PX = 1.5  # of disparity
_BEHIND_GLASS_PX = 6.0
_ON_SUPPORT_M = 0.005
_FLAT_M = 0.025
_MASK_SLACK_PX = 2
_SEEN_EMPTY = 0.15  # of a shape's surface, from which it is not there
_SEEN_THERE = 0.6  # of a shape's surface, from which it is in view
_STRAY_SIGMAS = 4.0
_NOVEL = 0.1  # of an outline, that no known shape accounts for
_STRAY_DEPTHS_M = np.linspace(-0.02, 0.02, 5)  # an outline does not say how far away such a part is
_CORE = 0.1  # a shape is shrunk by this share, so that one surface that both run along counts as shared
_OVERLAP = 0.5  # of a shape that lies in another
_PART_SIZE = 0.65  # of the whole
_PART_GAP_M = 0.008
_OPAQUE_VOTES = -2
_SEEN_NOW = 0.25  # counts as this much score
_PER_PLACE = 0.03  # likewise, each place that a glass was seen from
_GRACE_FRAMES = 3  # for which a glass that is gone may come back under its id


class _Frame:
    """One pair at its pose, as a test of shapes of the fixed frame."""

    def __init__(self, objects: GlassObjects, world_from_cam: np.ndarray, support: Plane | None) -> None:
        self._sight = objects.sight
        self._knows_bench = objects.sight.bench.any()
        self._cam_from_world = np.linalg.inv(world_from_cam)
        self._support = support.moved(self._cam_from_world) if support else objects.support
        self._mask = cv2.dilate(self._sight.mask.view(np.uint8), square(_MASK_SLACK_PX)).view(bool)
        self._nearest_px = cv2.dilate(self._sight.guessed_disparity_px, square(_MASK_SLACK_PX))

    def shares(self, glass: Glass) -> tuple[float, float]:
        """Of its surface: the share that the camera sees past, and the share that may be what it sees."""
        sight = self._sight
        points_m = moved(glass.shape.surface_m[::3], self._cam_from_world)
        pixels = sight.pixels(points_m)
        own_px = sight.rig.disparity_px(points_m[:, 2].clip(min=1e-3))
        seen_px = sampled(self._nearest_px, pixels)
        on_glass = sampled(self._mask, pixels)
        # The depth of an open vessel is that of its far wall, and that of a glass before others may be theirs.
        past = own_px - seen_px > np.where(on_glass, _BEHIND_GLASS_PX + np.ptp(own_px), _BEHIND_PX)
        hidden = sampled(sight.guessed_disparity_px, pixels) > own_px.max() + _BEHIND_PX
        measured = np.isfinite(sampled(sight.disparity_px, pixels))
        if self._support:  # the depth cannot tell a flat dish from the table, but the picture can
            on_table = self._support.height_m(sight.points_m(pixels, seen_px)) < _ON_SUPPORT_M
            bare = sampled(sight.bench, pixels) & (on_table | ~measured) if self._knows_bench else on_table
            flat = self._support.height_m(points_m) < _FLAT_M
            past = (bare & ~on_glass) | (~flat & (past | (on_table & ~on_glass)))
        shown = (on_glass | measured) & ~hidden & ~past
        inside = sight.inside(pixels)
        return float(np.mean(inside & past)), float(np.mean(inside & shown))

    def allows(self, glass: Glass) -> bool:
        return self.shares(glass)[0] < _SEEN_EMPTY


def _jump(before: Shape, after: Shape, eye_m: np.ndarray) -> float:
    """In gates."""
    offset_m = after.centre_m - before.centre_m
    view = unit(after.centre_m - eye_m)
    offset_m = offset_m - (1 - _ALONG_VIEW) * (offset_m @ view) * view
    return float(np.linalg.norm(offset_m) / max(_GATE_M, _GATE_SIZES * max(*before.size_m, *after.size_m)))


def same_size(a: Shape, b: Shape) -> bool:
    return bool((np.abs(a.size_m - b.size_m) < _SAME_SIZE * np.maximum(a.size_m, b.size_m).max()).all())


def _overlap(a: Shape, b: Shape) -> bool:
    if np.linalg.norm(a.centre_m - b.centre_m) > np.linalg.norm(a.size_m + b.size_m) / 2:
        return False
    cores_m = (x.surface_m[::5] + (x.centre_m - x.surface_m[::5]) * _CORE for x in (a, b))
    return any(x.holds(core_m, 0).mean() > _OVERLAP for x, core_m in zip((b, a), cores_m, strict=True))


def _hangs_on(part: Shape, whole: Shape) -> bool:
    """As a handle does. Its distance is unsure, so it need only come near."""
    small = part.size_m.max() < _PART_SIZE * whole.size_m.max()
    return bool(small and whole.holds(part.surface_m, _PART_GAP_M).any())


def _stray_rays(outline: Evidence, tracks: list[Track]) -> Evidence:
    """The rays of an outline that pass no trusted shape."""
    for shape in (track.glass.shape for track in tracks if track.glass.trusted):
        if len(outline.kinds):
            outline = outline.only(errors_of(shape, outline) > _STRAY_SIGMAS)
    return outline


def _has_shrunk(seen: Observation, track: Track, world_from_cam: np.ndarray) -> bool:
    """A lower glass lies within the outline of the known one, so the camera sees past only a little of that."""
    return seen.fit.shape.size_m[2] < track.glass.shape.size_m[2] and track.has_other_height(seen, world_from_cam)


def _outdoes(seen: Observation, track: Track) -> bool:
    """Of two shapes that no one fit explains: the new one explains its own view better than the old one its views."""
    return seen.fit.visible > _SEEN_THERE and seen.glass.score > track.glass.score + _PER_PLACE * track.n_places


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.strays_m = np.zeros((0, 3))  # where the last pair shows glass that no shape holds, such as a handle
        self.last_id = 0

    @property
    def present(self) -> list[Track]:
        return [track for track in self.tracks if not track.frames_gone]

    def _matches(self, shapes: list[Shape], eye_m: np.ndarray) -> dict[int, Track]:
        jumps = np.array([[_jump(track.glass.shape, shape, eye_m) for track in self.tracks] for shape in shapes])
        jumps = jumps.reshape(len(shapes), len(self.tracks))
        pairs = zip(*linear_sum_assignment(jumps.clip(max=1)), strict=True)
        return {i: self.tracks[j] for i, j in pairs if jumps[i, j] < 1}

    def update(
        self, objects: GlassObjects, world_from_cam: np.ndarray, support: Plane | None, time_s: float, memory_s: float
    ) -> None:
        frame = _Frame(objects, world_from_cam, support)
        observations = objects.observations
        shapes = [seen.fit.shape.moved(world_from_cam) for seen in observations]
        matches = self._matches(shapes, world_from_cam[:3, 3])
        for track in self.tracks:
            track.glass = replace(track.glass, label=0)
        fused = {i for i, track in matches.items() if track.fuse(observations[i], world_from_cam, time_s, frame.allows)}
        for i, track in matches.items():
            if i not in fused and _has_shrunk(observations[i], track, world_from_cam):
                track.frames_gone = max(track.frames_gone, 1)
        self._check_unseen(frame, list(matches.values()), time_s, memory_s)
        known = self.present
        outlines = [seen.evidence.only(seen.evidence.kinds != SURFACE).moved(world_from_cam) for seen in observations]
        for i in sorted(set(range(len(observations))) - fused):
            if i in matches and _outdoes(observations[i], matches[i]):
                matches[i].frames_gone = 1
            known = [track for track in known if not track.frames_gone]
            if len(_stray_rays(outlines[i], known).kinds) >= _NOVEL * len(outlines[i].kinds):
                self._begin(observations[i], matches.get(i), world_from_cam, time_s)
            elif i in matches:  # it is several known glasses, or a piece of one: a poor view does not undo good ones
                matches[i].glass = replace(matches[i].glass, label=observations[i].label)
        self._drop_pieces()
        strays = [
            _stray_rays(outline, sorted(self.present, key=lambda track: track.glass.label != seen.label))
            for seen, outline in zip(observations, outlines, strict=True)
        ]
        points_m = [x.points_m + x.directions * _STRAY_DEPTHS_M[:, None, None] for x in strays]
        self.strays_m = np.vstack([np.zeros((0, 3)), *(x.reshape(-1, 3) for x in points_m)])
        self.tracks = [track for track in self.tracks if track.frames_gone <= _GRACE_FRAMES]

    def _check_unseen(self, frame: _Frame, matched: list[Track], time_s: float, memory_s: float) -> None:
        vanished = []
        for track in self.tracks:
            if track.glass.label:
                continue
            empty, there = frame.shares(track.glass)
            # A thing that most views show, but do not mask, is opaque. A flat dish is often missed.
            track.votes = max(track.votes - (there > _SEEN_THERE and track not in matched), _OPAQUE_VOTES)
            track.glass = replace(track.glass, in_view=there > _SEEN_THERE)
            is_opaque = track.votes == _OPAQUE_VOTES and track.glass.shape.size_m.min() > _FLAT_M
            seen_past = empty > _SEEN_EMPTY
            if track.frames_gone or is_opaque or time_s - track.seen_s > memory_s:
                track.frames_gone += 1
            elif seen_past and (track in matched or track.missed or not track.glass.trusted):
                track.frames_gone = 1
            elif seen_past:
                vanished.append(track)
        # An arm takes one glass at a time. When several vanish, the network may have missed them, so they get a view.
        for track in vanished:
            track.missed = True
            track.frames_gone = int(len(vanished) == 1)
            track.glass = replace(track.glass, in_view=False)

    def _begin(self, seen: Observation, before: Track | None, world_from_cam: np.ndarray, time_s: float) -> None:
        """A glass that has moved keeps its id. One of another size is another glass."""
        if before and same_size(before.glass.shape, seen.fit.shape):
            self.tracks.remove(before)
            number = before.glass.id
        else:
            self.last_id += 1
            number = self.last_id
        self.tracks.append(Track(number, seen, world_from_cam, time_s))

    def _drop_pieces(self) -> None:
        """Two glasses cannot share a place: the weaker is a piece of the other, or was exchanged for it."""

        def strength(track: Track) -> float:
            return track.glass.score + _SEEN_NOW * bool(track.glass.label) + _PER_PLACE * track.n_places

        kept: list[Shape] = []
        for track in sorted(self.present, key=strength, reverse=True):
            if any(_overlap(track.glass.shape, shape) for shape in kept):
                track.frames_gone = 1
            elif track.glass.trusted:
                kept.append(track.glass.shape)
        for track in self.present:
            if not track.stance.rests_on and any(_hangs_on(track.glass.shape, shape) for shape in kept):
                track.frames_gone = 1
