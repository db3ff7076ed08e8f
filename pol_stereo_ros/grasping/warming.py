"""Compiling the object code ahead of the first glass. That takes seconds once, and is then loaded from disk."""

import numpy as np

from ..geometry.camera import Camera
from ..geometry.cloud import pack_cloud, parse_box
from ..geometry.rig import StereoRig
from ..objects.cuboids import fit_cuboid
from ..objects.scene import SceneFusion
from ..objects.settings import ObjectSettings
from ..objects.sight import Sight
from .collision import glass_leaves, gripper_leaves, obstacles_of
from .gripper import gripper_for
from .picks import PairObjects, Picks
from .settings import GripperSettings

_SIDE_PX = 64


def warm_up() -> int:
    """Finds a rod in front of a wall, and packs a cloud. Returns the number of glasses, which is 1."""
    intrinsics = np.array([[200.0, 0, _SIDE_PX / 2], [0, 200, _SIDE_PX / 2], [0, 0, 1]])
    rig = StereoRig(*(Camera.ideal((_SIDE_PX, _SIDE_PX), intrinsics, baseline_m) for baseline_m in (0, 0.05)))
    rod, nothing = np.zeros((2, _SIDE_PX, _SIDE_PX), np.float32)
    rod[12:52, 26:38] = 1
    disparity_px = 15 + 5 * rod
    offsets_px = np.stack([nothing, nothing])
    sight = Sight(
        rig, 0.5, rod, nothing, disparity_px, disparity_px, nothing, offsets_px, disparity_px + 1, rod < 0, rod < 0
    )
    rgb = np.zeros((*rod.shape, 3), np.uint8)
    pack_cloud(disparity_px, rig.left, parse_box(""), rgb, None, np.empty(4 * rod.size, np.float32))
    objects = PairObjects(sight, ObjectSettings(), GripperSettings())
    evidence = objects.observations[0].evidence
    fit_cuboid(evidence, evidence.points_m, None)
    # The rod may have no free approach, so the ways out are called by hand.
    scene = SceneFusion().update(objects, 0, np.eye(4))
    obstacles = tuple(obstacles_of(scene, np.zeros((3, 3))))
    gripper = gripper_for(GripperSettings())
    gripper_leaves(obstacles, gripper.surface_m, np.eye(4), 0.0, np.ones(3), np.zeros((1, 3)))
    glass_leaves(obstacles, np.zeros((1, 3)), np.ones(3), np.zeros((1, 3)))
    _ = Picks(scene, GripperSettings()).next_view
    return len(objects.glasses)
