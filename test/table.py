"""A rendered table with glasses whose true shapes are known. The table's top is z = 0 of the world."""

import cv2
import numpy as np
import trimesh

from pol_stereo_ros.geometry.camera import Camera
from pol_stereo_ros.geometry.plane import Plane, SurfacePlane
from pol_stereo_ros.geometry.rig import StereoRig
from pol_stereo_ros.geometry.surfaces import Surface
from pol_stereo_ros.grasping.picks import Picks
from pol_stereo_ros.grasping.settings import GripperSettings
from pol_stereo_ros.objects.finding import GlassObjects
from pol_stereo_ros.objects.scene import SceneFusion
from pol_stereo_ros.objects.settings import ObjectSettings, TrackingSettings
from pol_stereo_ros.objects.shapes import pose_from
from pol_stereo_ros.objects.sight import Sight
from pol_stereo_ros.simulation import camera, textures
from pol_stereo_ros.simulation.dataset import calibration
from pol_stereo_ros.simulation.rigs import PlacedRig
from pol_stereo_ros.simulation.shapes import box, hollow, lathe, turn
from pol_stereo_ros.simulation.world import GLASS, Material, WorldBuilder

TUMBLER = lathe(hollow(np.array([(0.03, 0), (0.032, 0.05), (0.034, 0.1)]), 0.002, 0.006))
BOWL = lathe(hollow(np.array([(0.044, 0), (0.05, 0.04), (0.056, 0.08)]), 0.002, 0.004))
_GOBLET = [(0.03, 0), (0.03, 0.003), (0.005, 0.008), (0.005, 0.07), (0.03, 0.09), (0.036, 0.115), (0.032, 0.15)]
GOBLET = lathe(hollow(np.array(_GOBLET), 0.0015, 0.078))
_BOTTLE = [(0.028, 0), (0.028, 0.05), (0.028, 0.1), (0.012, 0.13), (0.012, 0.16)]
BOTTLE = lathe(hollow(np.array(_BOTTLE), 0.002, 0.005))
LYING_BOTTLE = BOTTLE.moved(turn(0, np.pi / 2, 0), np.array([-0.08, 0, 0.028]))


def at(mesh, x_m, y_m, heading_deg=0):
    return mesh.moved(turn(0, 0, np.radians(heading_deg)), np.array([x_m, y_m, 0.0002]))


def rig_at(heading_deg=0, pitch_deg=30, size_px=(448, 320), distance_m=0.62):
    rotation = turn(0, 0, np.radians(heading_deg)) @ turn(-np.pi / 2 - np.radians(pitch_deg), 0, 0)
    return PlacedRig(size_px, 520.0, 0.07, 0.0, rotation, np.array([0, 0, 0.05]) - distance_m * rotation[:, 2])


def pose_of(rig):
    return pose_from(rig.world_from_cam, rig.left_eye_m)


class Table:
    def __init__(self, *glasses, solids=()):
        rng, builder = np.random.default_rng(0), WorldBuilder()
        top = box((6, 6, 0.02)).moved(np.eye(3), np.array([0, 0, -0.02]))
        self._parts = {f"glass_{n}": mesh for n, mesh in enumerate(glasses, 1)}
        self._parts |= {f"solid_{n}": mesh for n, mesh in enumerate([top, *solids])}
        for n, mesh in enumerate(glasses, 1):
            builder.add(mesh, Material(GLASS, dark=1.0, bright=1.0, haze=0.01, transparent=True, thing=n))
        for mesh in (top, *solids):
            builder.add(mesh, Material(dark=0.1, bright=0.6, texels_per_m=600.0, coat=0.5, roughness=2))
        sun = np.array([0.3, -0.3, np.sqrt(0.82), 0.3])
        self._world = builder.build(textures.texture(rng)[None], textures.sky(rng), sun)

    def meshes(self, rig=None):
        """By name, in the rig's left frame or else the world's."""
        origin_m, rotation = (rig.left_eye_m, rig.world_from_cam) if rig else (0, np.eye(3))
        return {
            name: trimesh.Trimesh(**trimesh.triangles.to_kwargs((mesh.corners - origin_m) @ rotation))
            for name, mesh in self._parts.items()
        }

    def labels(self, rig):
        return camera.first_surface(self._world, rig, False)[2]

    def photographs(self, rig):
        """Two mosaics, and their calibrations."""
        views = [camera.stokes_image(self._world, rig, right) for right in (False, True)]
        cameras = calibration(rig, False), calibration(rig, True)
        return camera.expose(np.random.default_rng(1), views, linear=True), cameras

    def sight(self, rig, cues=True, bias_px=0.0, seed=0):
        """What a good network would report: the truth, blurred, with noise and a bias in the glass's disparity."""
        rng = np.random.default_rng(seed)
        (depth_m, glass, labels, _), right = (camera.first_surface(self._world, rig, side) for side in (False, True))
        width, height = rig.size_px
        intrinsics = np.array([[rig.focal_px, 0, width / 2 - 0.5], [0, rig.focal_px, height / 2 - 0.5], [0, 0, 1]])
        stereo = StereoRig(*(Camera.ideal(rig.size_px, intrinsics, baseline_m) for baseline_m in (0, rig.baseline_m)))

        def blurred(image):
            return cv2.GaussianBlur(np.float32(image), (0, 0), 0.8)

        noise = cv2.resize(rng.normal(size=(height // 16, width // 16)), rig.size_px, interpolation=cv2.INTER_CUBIC)
        disparity_px = blurred(
            np.nan_to_num(stereo.disparity_px(depth_m)) + 0.1 * noise + glass * (bias_px + 0.3 * noise)
        )
        edge = glass & (cv2.morphologyEx(np.uint8(labels), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0)
        counts = np.bincount(labels.ravel()).clip(min=1)
        pixels = np.indices(labels.shape)[::-1]
        offsets_px = [(np.bincount(labels.ravel(), x.ravel()) / counts)[labels] - x for x in pixels]
        learned = blurred(edge) * cues, np.float32(offsets_px) * cues
        masks, unbounded_px = (blurred(glass), blurred(right[1]) * cues), np.full_like(disparity_px, np.inf)
        top = SurfacePlane(Surface.BENCH, Plane(rig.world_from_cam[2], rig.left_eye_m[2]))
        return Sight(
            stereo,
            0.5,
            *masks,
            disparity_px,
            disparity_px,
            *learned,
            unbounded_px,
            *np.zeros((2, *glass.shape), bool),
            (top,),
        )


class Watch:
    """One frame a second. `told` turns the camera's true pose into the one that the arm reports."""

    def __init__(self, told=np.array, gripper=None, views=None, **settings):
        self.fusion, self.time_s, self.picks = SceneFusion(), 0, None
        self._told, self._settings = told, TrackingSettings(**settings)
        self._planning = gripper or GripperSettings(), views

    def __call__(self, table, heading_deg=0, **placing):
        """The glasses from left to right, in the world."""
        self.look(table, rig_at(heading_deg, **placing))
        return sorted(self.picks.glasses, key=lambda glass: glass.shape.centre_m[0])

    def look(self, table, rig, flaw=None):
        self.time_s += 1
        sight = table.sight(rig, seed=self.time_s)
        objects = GlassObjects(flaw(sight) if flaw else sight, ObjectSettings())
        scene = self.fusion.update(objects, self.time_s, self._told(pose_of(rig)), self._settings)
        self.picks = Picks(scene, *self._planning)
        return self.picks
