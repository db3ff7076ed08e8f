"""One glass's best grasps: the candidates that the gripper reaches, holds and leaves with, striking nothing."""

from enum import Enum
from typing import NamedTuple

import numpy as np

from ..base.compiled import compiled
from ..geometry.cloud import moved, parse_direction, unit
from ..objects.glass import Glass, Grasp
from ..objects.scene import Scene
from .candidates import Candidates, candidates_for
from .collision import ACROSS, AMPLE_M, FREE, SIGMAS, UNSEEN, Obstacles, glass_leaves, gripper_leaves, gripper_room
from .gripper import Gripper

_SIDE_GAPS_M = (0.014, 0.011, 0.008, 0.006, 0.004, 0.0025)  # between the glass and each open pad
_MAX_LEVER_M = 0.03  # of the glass's weight, about the line between the pads
_UPRIGHT_COSINE = 0.8  # only a vessel that stands hangs well from its rim
_MAX_PUSH_M = 0.01  # by which closing may move the glass
_CHECKED = 12  # free approaches, of which the best with a way out are kept
_KEPT = 5
_MOST_UNSEEN = 64  # points of one approach
_FIRST_PALM_POINTS = 24
_MOST_SURVEYED = 6  # approaches whose unknown points are counted
_LEAST_RISE = 0.2  # the sine of the flattest way out


class NoGrasp(str, Enum):
    """Why a glass has no grasp."""

    POSES = "doubtful poses"
    HIDDEN = "out of view"
    UNCERTAIN = "uncertain shape"
    NO_HOLD = "no hold for this gripper"
    OUT_OF_REACH = "out of reach"
    NO_ROOM = "no room"
    UNSEEN_SPACE = "unseen space"
    NO_WAY_OUT = "no way out"


class Plan(NamedTuple):
    grasps: tuple[Grasp, ...]
    no_grasp: str = ""
    unseen_m: np.ndarray = np.zeros((0, 3))  # [N, 3]: unknown space that alone stands in a grasp's way


@compiled
def _best_opening(
    obstacles: tuple,
    fingers_m: np.ndarray,
    pose: np.ndarray,
    width_m: float,
    hold: int,
    widest_m: float,
    unseen_m: np.ndarray,
) -> tuple[float, float, int, int]:
    """The opening that suits the fingers best, with what `gripper_room` gives for it. Seen space comes before room."""
    best = 0.0, -np.inf, len(unseen_m), 0
    last_m = np.inf
    for gap_m in _SIDE_GAPS_M:
        opening_m = min(width_m + 2 * gap_m, widest_m)
        if opening_m == last_m:
            continue
        last_m = opening_m
        spare_m, n_unseen, n_old = gripper_room(obstacles, fingers_m, pose, opening_m, hold, unseen_m)
        counted = n_unseen == 0 or len(unseen_m) > 1
        if spare_m >= 0 and counted and (n_unseen, -spare_m) < (best[2], -best[1]):
            best = opening_m, spare_m, n_unseen, n_old
        if not best[2] and best[1] > min(gap_m / 2, AMPLE_M / 2):
            break
    return best


@compiled
def _approach(
    obstacles: tuple, points_m: tuple, poses: np.ndarray, widths_m: np.ndarray, holds: np.ndarray, widest_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Tries grasps [G] in turn, until enough are free. `points_m` are the fingers' and the palm's.

    Returns for each [G, 3] its spare room, which is negative if it is not free, its opening, and the share of its way
    that only earlier views showed. Also returns the unknown points [N, 3] of the grasp that has the fewest.
    """
    fingers_m, palm_m = points_m[0].copy(), points_m[1].copy()
    found = np.full((len(poses), 3), -1.0)
    buffer_m = np.zeros((2 * _MOST_UNSEEN, 3))
    fewest_m = buffer_m[:0]
    n_free, n_surveyed = 0, 0
    for g in range(len(poses)):
        surveying = n_surveyed < _MOST_SURVEYED and not n_free
        unseen_m = buffer_m[: _MOST_UNSEEN if surveying else 1]
        spare_m, n_unseen, _ = gripper_room(obstacles, palm_m[:_FIRST_PALM_POINTS], poses[g], 0.0, holds[g], unseen_m)
        if spare_m < 0 or n_unseen == len(unseen_m):
            continue
        opening_m, spare_m, n_unseen, n_old = _best_opening(
            obstacles, fingers_m, poses[g], widths_m[g], holds[g], widest_m, unseen_m
        )
        if spare_m < 0:
            continue
        if n_unseen:  # the buffer holds the points of the last opening that was tried
            gripper_room(obstacles, fingers_m, poses[g], opening_m, holds[g], unseen_m)
        rest_m = buffer_m[n_unseen : n_unseen + len(unseen_m)]
        palm_spare_m, n_palm_unseen, n_palm_old = gripper_room(obstacles, palm_m, poses[g], 0.0, holds[g], rest_m)
        n_unseen += n_palm_unseen
        if palm_spare_m >= 0 and not n_unseen:
            found[g, 0], found[g, 1] = min(spare_m, palm_spare_m), opening_m
            found[g, 2] = (n_old + n_palm_old) / (len(fingers_m) + len(palm_m))
            n_free += 1
            if n_free == _CHECKED:
                break
        elif palm_spare_m >= 0 and surveying:
            n_surveyed += 1
            if not len(fewest_m) or n_unseen < len(fewest_m):
                fewest_m = buffer_m[:n_unseen].copy()
    return found, fewest_m


def _sigmas_m(covariance_m2: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.sqrt(((directions @ covariance_m2) * directions).sum(-1))


def _ranked(
    glass: Glass, scene: Scene, gripper: Gripper, pose_covariance_m2: np.ndarray
) -> tuple[Candidates, NoGrasp | None]:
    """The candidates that would hold, in the fixed frame and the most promising first; or why there are none."""
    shape = glass.shape
    rotation = shape.pose[:3, :3]
    covariance_m2 = glass.own_covariance_with_m2(pose_covariance_m2)
    found = candidates_for(shape, gripper, SIGMAS / 2 * np.sqrt(covariance_m2[2, 2]))
    up = scene.up @ rotation
    to_mass_m = np.array([0, 0, shape.mass_height_m]) - found.positions_m
    levers_m = np.abs((np.cross(to_mass_m, up) * found.closings).sum(1))
    holding = (levers_m < _MAX_LEVER_M) & ((found.holds == ACROSS) | (up[2] > _UPRIGHT_COSINE))
    axis = parse_direction(gripper.settings.approach_axis, "")
    cosines = found.approaches @ (-up if axis is None else axis @ rotation)
    reachable = holding & (cosines >= np.cos(np.radians(gripper.settings.max_approach_angle_deg)) - 1e-3)
    across_m = SIGMAS * _sigmas_m(covariance_m2, found.closings)
    beside_m = _sigmas_m(covariance_m2, np.cross(found.closings, [0, 0, 1]))
    sure = reachable & (across_m < _MAX_PUSH_M) & (SIGMAS * beside_m < found.slack_m)
    sure &= found.widths_m + 2 * across_m < gripper.max_opening_m
    stages = (holding, NoGrasp.NO_HOLD), (reachable, NoGrasp.OUT_OF_REACH), (sure, NoGrasp.UNCERTAIN)
    reason = next((reason for left, reason in stages if not left.any()), None)

    # The camera's side is the best known, and a glass's distance is less sure than its direction.
    view = unit(shape.centre_m - scene.world_from_cam[:3, 3]) @ rotation
    merits = found.merits * (1 - 0.3 * across_m / _MAX_PUSH_M) * (0.85 + 0.15 * found.approaches @ view)
    merits *= (1 - 0.3 * (levers_m / _MAX_LEVER_M) ** 2) * (1 - 0.2 * np.abs(to_mass_m[:, 2]) / shape.size_m[2])
    order = np.flatnonzero(sure)[np.argsort(-merits[sure], kind="stable")]
    found = found._replace(merits=merits).only(order)
    return found._replace(
        positions_m=moved(found.positions_m, shape.pose),
        approaches=found.approaches @ rotation.T,
        closings=found.closings @ rotation.T,
    ), reason


class _WaysOut:
    """Straight up, or else back the way that the gripper came. The glass's own way is checked once for each."""

    def __init__(self, glass: Glass, scene: Scene, obstacles: Obstacles, gripper: Gripper) -> None:
        self._surface_m = np.ascontiguousarray(glass.shape.surface_m)
        self._up = scene.up
        self._can_look = scene.moves
        self._obstacles = tuple(obstacles)
        self._retreat_m = gripper.settings.retreat_m
        self._gripper_m = gripper.surface_m.copy()
        self._verdicts: dict[bytes, int] = {}
        self._point_m = np.zeros((1, 3))
        self.unseen_m: list[np.ndarray] = []

    def _verdict(self, direction: np.ndarray, pose: np.ndarray, width_m: float) -> int:
        way_m = self._retreat_m * direction
        key = direction.round(2).tobytes()
        if key not in self._verdicts:
            self._verdicts[key] = glass_leaves(self._obstacles, self._surface_m, way_m, self._point_m)
            if self._verdicts[key] == UNSEEN:
                self.unseen_m.append(self._point_m[0].copy())
        if self._verdicts[key] != FREE:
            return self._verdicts[key]
        verdict = gripper_leaves(self._obstacles, self._gripper_m, pose, width_m, way_m, self._point_m)
        if verdict == UNSEEN:
            self.unseen_m.append(self._point_m[0].copy())
        return verdict

    def __call__(self, pose: np.ndarray, width_m: float) -> np.ndarray | None:
        back = -pose[:3, 2]
        back = unit(back + max(_LEAST_RISE - back @ self._up, 0) * self._up)
        unseen = []
        for way in (self._up, back):
            if (verdict := self._verdict(way, pose, width_m)) == FREE:
                return way
            unseen += [way] * (verdict == UNSEEN)
        # A camera that stays in one place cannot go and look, so for it a way must only be clear of all that it sees.
        return None if self._can_look or not unseen else unseen[0]


def plan_grasps(
    glass: Glass, scene: Scene, obstacles: Obstacles, gripper: Gripper, pose_covariance_m2: np.ndarray
) -> Plan:
    """`obstacles` has this glass first."""
    if not (glass.in_view and glass.trusted):
        return Plan((), (NoGrasp.UNCERTAIN if glass.in_view else NoGrasp.HIDDEN).value)
    found, reason = _ranked(glass, scene, gripper, pose_covariance_m2)
    if reason:
        return Plan((), (NoGrasp.POSES if reason is NoGrasp.UNCERTAIN and pose_covariance_m2.any() else reason).value)
    poses = np.tile(np.eye(4), (len(found.merits), 1, 1))
    sideways = np.cross(found.closings, found.approaches)
    poses[:, :3] = np.stack([sideways, found.closings, found.approaches, found.positions_m], 2)
    outcomes, unseen_m = _approach(
        tuple(obstacles), gripper.swept_points_m, poses, found.widths_m, found.holds, gripper.max_opening_m
    )
    spare_m, openings_m, remembered = outcomes.T
    free = np.flatnonzero(spare_m > 0)
    if not len(free):
        return Plan((), (NoGrasp.UNSEEN_SPACE if len(unseen_m) else NoGrasp.NO_ROOM).value, unseen_m)
    # What the present pair shows is safer than what is remembered.
    qualities = glass.score * found.merits * (0.4 + 0.6 * np.sqrt(spare_m.clip(0) / AMPLE_M)) * (1 - remembered / 2)
    ways_out = _WaysOut(glass, scene, obstacles, gripper)
    grasps: list[Grasp] = []
    for i in free[np.argsort(-qualities[free], kind="stable")]:
        width_m = float(found.widths_m[i])
        if len(grasps) < _KEPT and (retreat := ways_out(poses[i], width_m)) is not None:
            grasps.append(Grasp(poses[i], float(openings_m[i]), width_m, float(qualities[i]), retreat))
    if grasps:
        return Plan(tuple(grasps))
    reason = NoGrasp.UNSEEN_SPACE if ways_out.unseen_m else NoGrasp.NO_WAY_OUT
    return Plan((), reason.value, np.reshape(ways_out.unseen_m, (-1, 3)))
