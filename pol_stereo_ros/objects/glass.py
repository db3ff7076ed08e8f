"""One glass, as a pipeline gets it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .shapes import Shape

TRUSTED_SCORE = 0.6


class Grasp(NamedTuple):
    pose: np.ndarray  # [4, 4]: the origin lies midway between the pads, z is the approach, and y the closing direction
    opening_m: float  # to approach with
    width_m: float  # of the glass between the pads
    quality: float  # from 0 to 1
    retreat: np.ndarray  # [3]: the direction in which to leave with the glass

    def moved(self, new_from_old: np.ndarray) -> "Grasp":
        return self._replace(pose=new_from_old @ self.pose, retreat=new_from_old[:3, :3] @ self.retreat)


@dataclass(frozen=True, eq=False)
class Glass:
    id: int  # steady over frames where glasses are tracked, and otherwise the label
    label: int  # in this frame's label image; 0 if it has no region of its own there
    score: float  # from 0 to 1: how surely it is glass, and has this shape
    shape: Shape
    own_covariance_m2: np.ndarray  # [3, 3] of its surface's place, in the shape's own frame
    in_view: bool = True  # this frame shows glass where it stands
    grasps: tuple[Grasp, ...] = ()  # the best first
    no_grasp: str = ""  # why it has none

    @property
    def covariance_m2(self) -> np.ndarray:
        rotation = self.shape.pose[:3, :3]
        return rotation @ self.own_covariance_m2 @ rotation.T

    def own_covariance_with_m2(self, pose_covariance_m2: np.ndarray) -> np.ndarray:
        """[3, 3] in the shape's own frame, with the poses' uncertainty [3, 3] of the outer frame added."""
        rotation = self.shape.pose[:3, :3]
        return self.own_covariance_m2 + rotation.T @ pose_covariance_m2 @ rotation

    @property
    def trusted(self) -> bool:
        """Whether its shape accounts for all the glass that was seen there."""
        return self.score >= TRUSTED_SCORE

    def moved(self, new_from_old: np.ndarray) -> "Glass":
        grasps = tuple(grasp.moved(new_from_old) for grasp in self.grasps)
        return replace(self, shape=self.shape.moved(new_from_old), grasps=grasps)
