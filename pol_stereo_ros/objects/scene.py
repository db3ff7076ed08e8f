"""All that the views so far say of the workspace: its glasses, its free space, and the error of the poses."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry.camera import Camera
from ..geometry.cloud import in_box, moved, parse_box, parse_boxes
from ..geometry.plane import Plane
from ..geometry.poses import MISTAKES
from .finding import GlassObjects
from .fused_support import FusedSupport
from .glass import TRUSTED_SCORE, Glass
from .hand_eye import UNCHECKED, HandEye, HandEyeEstimator, matched_despite_offset
from .occupancy import Occupancy, fits_in_grid
from .ray_depths import on_shapes, projection, ray_depths_m
from .settings import TrackingSettings
from .support import UP_IN_CAMERA
from .track import Track
from .tracking import Tracker

_GRIPPER_ROOM_M = 0.23  # of the grid, around the glasses
_FOCUS_M = 0.3  # each way from the middle of the glasses, beyond which the grid does not follow them
_EMPTY_FOCUS_M = 0.15
_HANDLE_M = 0.01, 0.04  # from its glass: the nearest and the farthest of it that is remembered
_CONVINCING_SCORE = 0.85
_WAS_OPAQUE = 0.45  # of a shape
_MOST_STRAYS = 1000
_MOST_PLACES = 12
_STILL_S = 20.0  # at one place, after which a camera counts as one that stays there
_SAME_PLACE_M = 0.05
_GRID_SHIFT_M = 0.003  # a new hand-eye correction that moves the glasses by more outdates the grid
_FARTHEST_POSE_M = 100.0  # from the frame's origin; no arm reaches that far
_LEVEL_COSINE = np.cos(np.radians(10))
_SAME_TILT_COSINE = np.cos(np.radians(2))
_TILTED_COSINE = np.cos(np.radians(25))


class Scene(NamedTuple):
    """One instant, in the fixed frame. Its occupancy changes with the next view."""

    glasses: list[Glass]  # with those outside the workspace, because a gripper can strike them too
    support: Plane | None
    occupancy: Occupancy
    camera: Camera
    world_from_cam: np.ndarray  # [4, 4], with the hand-eye correction
    places: list[np.ndarray]  # poses [4, 4] that the camera has looked from, the first first; none without poses
    moves: bool  # the camera has lately gone from one place to another
    hand_eye: HandEye
    pose_mistake: str  # what seems to be wrong with the poses, if anything
    settings: TrackingSettings
    last_id: int  # that any glass has had

    @property
    def up(self) -> np.ndarray:
        if self.support:
            return self.support.normal
        return np.array([0, 0, 1.0]) if self.places else UP_IN_CAMERA


def unplaced_scene(camera: Camera, cause: str) -> Scene:
    """For a pair whose pose is missing: nothing is known, and nothing is clear."""
    return Scene([], None, Occupancy(), camera, np.eye(4), [], False, UNCHECKED, cause, TrackingSettings(), 0)


def _pose_mistake(given: np.ndarray, support_cam: Plane | None) -> str:
    """What one view can tell: in ROS, lengths are in metres and a fixed frame's z is up."""
    if (distance := np.linalg.norm(given[:3, 3])) > _FARTHEST_POSE_M:
        return f"they put the camera {distance:.0f} m from their origin, so they seem to be in millimetres, not metres"
    if support_cam is None or given[2, :3] @ support_cam.normal > _TILTED_COSINE:
        return ""
    rises = {text: undo(given)[2, :3] @ support_cam.normal for text, undo in MISTAKES.items()}
    likeliest = max(rises, key=rises.__getitem__)
    return f"the table is not level in them, as if {likeliest}" if rises[likeliest] > _LEVEL_COSINE else ""


class SceneFusion:
    """Use one from one thread at a time."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._time_s = -np.inf
        self._hand_eye = HandEyeEstimator()
        self._places: deque[np.ndarray] = deque()  # as they were given
        self._forget_space()

    def _forget_space(self) -> None:
        self._tracker.tracks = []
        self._moved_s = -np.inf
        self._strays_m = np.zeros((0, 3))
        self._occupancy = Occupancy()
        self._support = FusedSupport()

    def forget(self) -> None:
        """Call when the fixed frame changes. Ids are not used again."""
        self._forget_space()
        self._hand_eye = HandEyeEstimator()
        self._places.clear()

    def update(
        self,
        objects: GlassObjects,
        time_s: float,
        given: np.ndarray | None = None,
        settings: TrackingSettings | None = None,
    ) -> Scene:
        """Take in one pair. Without a `given` world_from_cam [4, 4], the camera's frame counts as the fixed one."""
        settings = settings or TrackingSettings()
        if time_s < self._time_s:  # a recording started again
            self.forget()
        self._time_s = time_s
        if given is not None:
            objects = self._on_known_support(objects, given)
        self._occupancy.unblock()
        pose = np.eye(4) if given is None else self._corrected(given, objects)
        self._tracker.update(objects, pose, self._support.plane, time_s, settings.object_memory_s)
        new_place = given is not None and self._note_place(given, objects)
        has_moved = new_place and len(self._places) > 1
        self._moved_s = time_s if has_moved else self._moved_s
        glasses = [self._with_vote(track, has_moved) for track in self._tracker.present]
        self._support.update(objects, None if given is None else pose, new_place, glasses)
        self._update_occupancy(objects, glasses, pose, settings)
        hand_eye = self._hand_eye.estimate
        return Scene(
            glasses,
            self._support.plane,
            self._occupancy,
            objects.sight.rig.left,
            pose,
            [place @ hand_eye.correction for place in self._places],
            time_s - self._moved_s < _STILL_S,
            hand_eye,
            "" if given is None or hand_eye.agreed else _pose_mistake(given, objects.support),
            settings,
            self._tracker.last_id,
        )

    def _with_vote(self, track: Track, has_moved: bool) -> Glass:
        """A camera that moves waits for a second view of a new glass that fits poorly, or that was opaque before."""
        if track.born_s == self._time_s and has_moved:
            was_opaque = np.mean(self._occupancy.at(track.glass.shape.surface_m) < 0) > _WAS_OPAQUE
            track.votes -= bool(was_opaque or track.glass.score < _CONVINCING_SCORE)
        return track.glass if track.votes > 0 else replace(track.glass, score=min(track.glass.score, TRUSTED_SCORE / 2))

    def _on_known_support(self, objects: GlassObjects, given: np.ndarray) -> GlassObjects:
        """Where the pair has no support, or one that checked poses speak against."""
        hand_eye = self._hand_eye.estimate
        if not self._support.plane:
            return objects
        known = self._support.plane.moved(np.linalg.inv(given @ hand_eye.correction))
        own = objects.support
        if own and (not hand_eye.checked or own.normal @ known.normal > _SAME_TILT_COSINE):
            return objects
        return objects.on_support(known)

    def _update_occupancy(
        self, objects: GlassObjects, glasses: list[Glass], world_from_cam: np.ndarray, settings: TrackingSettings
    ) -> None:
        grid = self._occupancy
        grid.cover(self._wanted_box_m(glasses, objects, world_from_cam, parse_box(settings.world_workspace_m)))
        shapes = [glass.shape for glass in glasses if glass.trusted]
        depths_m, arrived_m = ray_depths_m(objects, world_from_cam, shapes, self._support.plane, grid)
        grid.integrate(depths_m, projection(objects.sight, world_from_cam), self._time_s)
        if self._support.plane:
            grid.occupy_below(arrived_m, world_from_cam[:3, 3], self._support.plane)
        declared_m = parse_boxes(settings.free_boxes_m, ""), parse_boxes(settings.fixture_boxes_m, "")
        grid.declare(*declared_m, settings.free_space_memory_s)
        # A handle shows in few outlines, so it is remembered until a view carves it away or its glass goes.
        earlier_m = self._strays_m[grid.at(self._strays_m) <= 0]
        near, held = (on_shapes(earlier_m, shapes, margin_m) for margin_m in _HANDLE_M[::-1])
        strays_m = np.vstack([self._tracker.strays_m, earlier_m[near & ~held]])
        self._strays_m = strays_m[:_MOST_STRAYS]
        grid.block(strays_m)

    def _corrected(self, given: np.ndarray, objects: GlassObjects) -> np.ndarray:
        """The pose, after this view has had its say about the hand-eye error."""
        before = self._hand_eye.estimate.correction
        seen_cam = {seen.label: seen.glass for seen in objects.observations}
        seen = [glass.moved(given @ before) for glass in seen_cam.values()]
        matches = matched_despite_offset([track.glass for track in self._tracker.present], seen)
        if not sum(self._hand_eye.add(known.id, given, seen_cam[new.label]) for known, new in matches):
            return given @ before
        self._hand_eye.solve()
        after = self._hand_eye.estimate.correction
        if not np.array_equal(before, after):
            change = np.linalg.inv(before) @ after
            for track in self._tracker.tracks:
                track.correct_poses(change)
            centres_m = np.array([glass.shape.centre_m for glass in seen_cam.values()])
            if np.linalg.norm(moved(centres_m, change) - centres_m, axis=1).max() > _GRID_SHIFT_M:
                self._occupancy = Occupancy()
                self._support = FusedSupport()
        return given @ after

    def _note_place(self, given: np.ndarray, objects: GlassObjects) -> bool:
        """Returns whether the camera has moved."""
        for glass in (track.glass for track in self._tracker.present):
            if glass.label and (seen := objects.observations[glass.label - 1].glass).trusted:
                self._hand_eye.add_first(glass.id, given, seen)
        is_new = not self._places or bool(np.linalg.norm((self._places[-1] - given)[:3, 3]) > _SAME_PLACE_M)
        if is_new:
            self._places.append(given)
        if len(self._places) > _MOST_PLACES:
            del self._places[1]
        return is_new

    @staticmethod
    def _wanted_box_m(
        glasses: list[Glass], objects: GlassObjects, world_from_cam: np.ndarray, workspace_m: np.ndarray
    ) -> np.ndarray:
        """[3, 2]: the workspace if the grid can hold it, or else the glasses, with room for a gripper."""
        room_m = np.array([-_GRIPPER_ROOM_M, _GRIPPER_ROOM_M])
        if fits_in_grid(workspace_m + room_m):
            return workspace_m + room_m
        shapes = [x.shape for x in glasses if x.in_view and in_box(x.shape.centre_m, workspace_m)]
        if not shapes:
            depth_m = objects.sight.rig.depth_m(max(np.median(objects.sight.guessed_disparity_px[::8, ::8]), 1))
            middle_m = moved(np.array([0, 0, depth_m]), world_from_cam)
            return middle_m[:, None] + room_m + [-_EMPTY_FOCUS_M, _EMPTY_FOCUS_M]
        middle_m = np.median([shape.centre_m for shape in shapes], axis=0)
        points_m = np.vstack([shape.surface_m[::8] for shape in shapes]).clip(middle_m - _FOCUS_M, middle_m + _FOCUS_M)
        return np.stack([points_m.min(0), points_m.max(0)], 1) + room_m
