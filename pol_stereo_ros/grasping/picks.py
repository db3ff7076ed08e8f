"""A scene to what an arm should do next: which glass to take and how, where to look, or that all is done."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.cloud import in_box, parse_box
from ..objects.finding import GlassObjects
from ..objects.glass import Glass
from ..objects.hand_eye import same_aim
from ..objects.scene import Scene, SceneFusion
from ..objects.settings import ObjectSettings
from ..objects.sight import Sight
from .collision import around, obstacles_of
from .grasps import NoGrasp, Plan, plan_grasps
from .gripper import gripper_for
from .hiding_places import hiding_places_m
from .next_view import Interest, allowed_views, best_view, visible
from .settings import GripperSettings, ViewSettings

_POINTS_A_GLASS = 8
_SOME_HIDING_PLACES = 48  # while glasses are left, and these only steer the camera
_MOST_HIDING_PLACES = 600
_GRASPED_WEIGHT = 0.3  # of a glass that has a grasp, beside one that has none
_HEADROOM_M = np.array([0.08, 0.16])  # above a glass, where a gripper will pass
_CLOSE_UPS = 2
_SETTLED_POSE_M = 0.0015


def _some(points_m: np.ndarray, most: int) -> np.ndarray:
    return points_m[np.linspace(0, len(points_m) - 1, min(len(points_m), most)).astype(int)]


class _Points(NamedTuple):
    """A part of an `Interest`."""

    points_m: np.ndarray  # [N, 3]
    weight: float  # of all together
    owner: int = -1
    on_surface: bool = False


def _interest(parts: list[_Points]) -> Interest:
    counts = [len(part.points_m) for part in parts]
    return Interest(
        np.vstack([part.points_m for part in parts]),
        np.repeat([part.weight / max(len(part.points_m), 1) for part in parts], counts),
        np.repeat([part.owner for part in parts], counts),
        np.repeat([part.on_surface for part in parts], counts),
    )


class Picks:
    """All is in the scene's fixed frame. Each part is worked out on first use, which must come before the next view."""

    def __init__(
        self,
        scene: Scene,
        gripper: GripperSettings,
        views: ViewSettings | None = None,
        passed_over: Collection[int] = (),
    ) -> None:
        """The glasses with the ids `passed_over` were offered first, and stayed. They now come after the others."""
        self._passed_over = passed_over
        self.scene = scene
        self._gripper = gripper_for(gripper)
        self._views = views or ViewSettings()
        self._workspace_m = parse_box(scene.settings.world_workspace_m)
        self._inside = [i for i, glass in enumerate(scene.glasses) if in_box(glass.shape.centre_m, self._workspace_m)]
        centres_m = [scene.glasses[i].shape.centre_m for i in self._inside]
        self._middle_m = np.mean(centres_m, axis=0) if centres_m else scene.occupancy.box_m.mean(1)
        self._pose_covariance_m2 = scene.hand_eye.covariance_at_m2(self._middle_m, scene.world_from_cam)
        self._obstacles = obstacles_of(scene, self._pose_covariance_m2)

    @cached_property
    def _plans(self) -> dict[int, Plan]:
        """By the glass's place in the scene's list, with the best grasp first."""
        # A camera that has turned can check its poses, and so it must. One that stands still is taken at its word.
        has_turned = any(not same_aim(place, self.scene.world_from_cam) for place in self.scene.places)
        if self.scene.pose_mistake or (has_turned and not self.scene.hand_eye.agreed):
            return dict.fromkeys(self._inside, Plan((), NoGrasp.POSES.value))
        plans = {}
        for i in self._inside:
            obstacles = around(self._obstacles, i, self._gripper.radius_m)
            plans[i] = plan_grasps(
                self.scene.glasses[i], self.scene, obstacles, self._gripper, self._pose_covariance_m2
            )

        def rank(i: int) -> tuple[bool, bool, float]:
            grasps = plans[i].grasps
            return not grasps, self.scene.glasses[i].id in self._passed_over, -grasps[0].quality if grasps else 0

        return {i: plans[i] for i in sorted(plans, key=rank)}

    @cached_property
    def glasses(self) -> list[Glass]:
        """Those in the workspace, with the best grasp first."""
        glasses = self.scene.glasses
        return [replace(glasses[i], grasps=plan.grasps, no_grasp=plan.no_grasp) for i, plan in self._plans.items()]

    @cached_property
    def _all_hiding_places_m(self) -> np.ndarray | None:
        return hiding_places_m(self.scene)

    @cached_property
    def _hiding_places_m(self) -> np.ndarray:
        found_m = self._all_hiding_places_m
        most = _SOME_HIDING_PLACES if self._inside else _MOST_HIDING_PLACES
        return np.zeros((0, 3)) if found_m is None else _some(found_m, most)

    @cached_property
    def _allowed_views(self) -> np.ndarray:
        """[V, 4, 4]: of everything, and close-ups of a few glasses that have no grasp."""
        if not self.scene.places or self.scene.pose_mistake:
            return np.zeros((0, 4, 4))
        waiting = [glass.shape.centre_m for glass in self.glasses if not glass.grasps]
        middle_m = self._middle_m
        if not self._inside and len(self._hiding_places_m):
            middle_m = (self._hiding_places_m.min(0) + self._hiding_places_m.max(0)) / 2
        return allowed_views(self.scene, [middle_m, *waiting[:_CLOSE_UPS]], self._views)

    @cached_property
    def _holds_workspace(self) -> bool:
        held_m = self.scene.occupancy.box_m
        return not self.scene.settings.world_workspace_m or bool(in_box(self._workspace_m.T, held_m).all())

    @cached_property
    def clear(self) -> bool:
        """No glass is left, and no place is unseen that could hide one and that an allowed view could show."""
        if self._inside or self.scene.pose_mistake or not self._holds_workspace or self._all_hiding_places_m is None:
            return False
        poses = np.concatenate([self.scene.world_from_cam[None], self._allowed_views])
        interest = _interest([_Points(self._hiding_places_m, 1)])
        return not visible(self.scene, self._obstacles, poses, interest).any()

    @cached_property
    def next_view(self) -> np.ndarray | None:
        """[4, 4]: a pose to look from after the best grasp, if there is one, has been taken."""
        if self.clear or not len(self._allowed_views):
            return None
        parts = [_Points(self._hiding_places_m, 1.0 if len(self._plans) < 2 else _GRASPED_WEIGHT)]
        for i, plan in self._plans.items():
            shape = self.scene.glasses[i].shape
            weight = _GRASPED_WEIGHT if plan.grasps else 1
            top_m = shape.centre_m + self.scene.up * ((shape.surface_m - shape.centre_m) @ self.scene.up).max()
            parts.append(_Points(_some(shape.surface_m[::7], _POINTS_A_GLASS), 2 * weight, i, on_surface=True))
            parts.append(_Points(top_m + _HEADROOM_M[:, None] * self.scene.up, weight / 2, i))
            parts.append(_Points(_some(plan.unseen_m, _POINTS_A_GLASS), weight))
        unsettled = not self.scene.hand_eye.checked or np.trace(self._pose_covariance_m2) > _SETTLED_POSE_M**2
        return best_view(self.scene, self._obstacles, self._allowed_views, _interest(parts), bool(unsettled))

    @cached_property
    def warnings(self) -> list[str]:
        scene = self.scene
        found = []
        angle_deg = np.degrees(np.arccos(min((np.trace(scene.hand_eye.correction[:3, :3]) - 1) / 2, 1)))
        if scene.pose_mistake:
            found.append(f"the poses cannot be used, so there are no grasps: {scene.pose_mistake}")
        elif scene.places and not scene.hand_eye.checked and scene.hand_eye.covariance.any():
            found.append("two views disagree about a glass: it has moved, or the hand-eye calibration is off")
        elif scene.places and not scene.hand_eye.agreed and self._inside:
            found.append("the poses are unchecked until a second place agrees: look from next_view before you pick")
        elif scene.hand_eye.corrects:
            found.append(f"the hand-eye calibration is off by {angle_deg:.2f} degrees, and is corrected here")
        if (target := scene.settings.target_id) and all(glass.id != target for glass in self.glasses):
            found.append(f"no glass has the target_id {target} now")
        if self._all_hiding_places_m is None:
            found.append("no table has been seen in the workspace")
        if not self._holds_workspace:
            found.append("world_workspace_m is too large to be seen clear: keep it within about a metre")
        return found


class PairObjects(GlassObjects):
    """The glasses of one pair alone, with their grasps."""

    def __init__(self, sight: Sight, settings: ObjectSettings, gripper: GripperSettings) -> None:
        super().__init__(sight, settings)
        self.gripper = gripper

    @cached_property
    def glasses(self) -> list[Glass]:
        """In the order of their labels, which are their ids."""
        planned = {glass.label: glass for glass in Picks(SceneFusion().update(self, 0), self.gripper).glasses}
        pieces = (replace(seen.glass, no_grasp=NoGrasp.UNCERTAIN.value) for seen in self.observations)
        return [planned.get(piece.label, piece) for piece in pieces]
