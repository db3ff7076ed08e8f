"""Tracked glasses as messages. Each maker takes a `FrameScene`, and a header that names the fixed frame."""

import json
from typing import Any, NamedTuple

import cv2
import numpy as np
from geometry_msgs.msg import PoseArray, Vector3
from sensor_msgs.msg import Image, PointCloud2
from shape_msgs.msg import Mesh, MeshTriangle, Plane
from std_msgs.msg import ColorRGBA, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from ..diagnostics.findings import Level
from ..geometry.cloud import in_box, moved, parse_box
from ..grasping.description import describe_picks
from ..grasping.drawing import GRASP_RGB, colour_rgb, gripper_lines_m, objects_picture
from ..grasping.picks import Picks
from ..objects.glass import Glass
from ..objects.scene import Scene
from ..objects.shapes import Shape, pose_from
from ..stereo.result import StereoResult
from .messages import cloud_message, image_message, mesh_message, point_messages, pose_from_matrix

_LINE_M, _TEXT_M = 0.004, 0.015
_TARGET_MARGIN_M = 0.01
_BLEED_SHARE, _BLEED_M = 0.012, 0.04  # a glass's depth bleeds over its outline, by this share of the image's width
_SHAPE_GREY = 200
_TOLD = Level.WARNING, Level.ERROR


class FrameScene(NamedTuple):
    picks: Picks
    result: StereoResult
    camera_header: Header

    @property
    def scene(self) -> Scene:
        return self.picks.scene

    @property
    def target(self) -> Glass | None:
        return next((glass for glass in self.picks.glasses if glass.id == self.scene.settings.target_id), None)


def stamp_text(header: Header) -> str:
    return f"{header.stamp.sec}.{header.stamp.nanosec:09d}"


def json_message(frame: FrameScene, header: Header) -> String:
    everything = {"frame_id": header.frame_id, "stamp": stamp_text(header), **describe_picks(frame.picks)}
    everything["warnings"] = [*everything["warnings"], *(x.text for x in frame.result.findings if x.level in _TOLD)]
    return String(data=json.dumps(everything, separators=(",", ":")))


def grasps_message(frame: FrameScene, header: Header) -> PoseArray:
    glasses = [frame.target] if frame.scene.settings.target_id else frame.picks.glasses
    grasps = sorted((x for glass in glasses if glass for x in glass.grasps), key=lambda grasp: -grasp.quality)
    return PoseArray(header=header, poses=[pose_from_matrix(grasp.pose) for grasp in grasps])


def _colour(rgb: Any, alpha: float) -> ColorRGBA:
    return ColorRGBA(r=float(rgb[0]), g=float(rgb[1]), b=float(rgb[2]), a=alpha)


def markers_message(frame: FrameScene, header: Header) -> MarkerArray:
    """A marker that clears the last ones, then each glass's mesh, id, and best grasp or why it has none."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for glass in frame.picks.glasses:
        mesh = mesh_message(*glass.shape.mesh, header)
        mesh.ns, mesh.color = "shapes", _colour(colour_rgb(glass.id), 0.8 if glass.label else 0.35)
        above_m = glass.shape.centre_m + glass.shape.axis * (glass.shape.size_m[2] / 2 + _TEXT_M)
        text = Marker(header=header, ns="ids", type=Marker.TEXT_VIEW_FACING)
        text.text = f"{glass.id}\n{glass.no_grasp}".strip()
        text.pose = pose_from_matrix(pose_from(np.eye(3), above_m))
        text.scale.z = _TEXT_M
        text.color = _colour([1] * 3, 1.0)
        own = [mesh, text]
        for grasp in glass.grasps[:1]:
            lines = Marker(header=header, ns="grasps", type=Marker.LINE_LIST)
            lines.points = point_messages(gripper_lines_m(grasp, frame.result.settings).reshape(-1, 3))
            lines.scale.x, lines.color = _LINE_M, _colour(np.array(GRASP_RGB) / 255, 1.0)
            own.append(lines)
        for marker in own:
            marker.id = glass.id
        markers += own
    return MarkerArray(markers=markers)


def overlay_message(frame: FrameScene, _: Header) -> Image:
    result, cam_from_world = frame.result, np.linalg.inv(frame.scene.world_from_cam)
    glasses = [glass.moved(cam_from_world) for glass in frame.picks.glasses]
    picture = objects_picture(result.view.intensity, result.rig.left, glasses, result.settings)
    return image_message(picture, frame.camera_header)


def support_message(frame: FrameScene, _: Header) -> Plane:
    """All zeros where none is found."""
    support = frame.scene.support
    return Plane(coef=np.r_[support.normal, support.offset_m]) if support else Plane()


def target_message(frame: FrameScene, _: Header) -> Mesh:
    return shape_message(frame.target.shape) if frame.target else Mesh()


def shape_message(shape: Shape) -> Mesh:
    vertices_m, faces = shape.mesh
    triangles = [MeshTriangle(vertex_indices=face) for face in faces.astype(np.uint32)]
    return Mesh(vertices=point_messages(vertices_m), triangles=triangles)


def _pixels_of(target: Glass, frame: FrameScene) -> np.ndarray:
    """[H, W] bool: a glass's label, and the pixels just around it that took on its depth."""
    result = frame.result
    own = result.objects.labels == target.label
    side_px = 2 * round(_BLEED_SHARE * own.shape[1]) + 1
    around = cv2.dilate(own.view(np.uint8), np.ones((side_px, side_px), np.uint8)).view(bool) & ~own
    points_m = moved(result.points_m[around], frame.scene.world_from_cam)
    bled = target.shape.holds(points_m, _BLEED_M)
    if support := frame.scene.support:
        bled &= support.height_m(points_m) > _TARGET_MARGIN_M
    own[around] = bled
    return own


def obstacles_message(frame: FrameScene, _: Header) -> PointCloud2:
    """The measured points, and the whole shapes, of everything but the target.

    It is in the camera's frame, because an occupancy map clears space along the rays from its cloud's origin.
    """
    result, target, world_from_cam = frame.result, frame.target, frame.scene.world_from_cam
    keep = np.isfinite(result.points_m[..., 2])
    if target and target.label:
        keep &= ~_pixels_of(target, frame)
    shapes_m = [glass.shape.surface_m for glass in frame.picks.glasses if glass is not target]
    world_m = np.vstack([moved(result.points_m[keep], world_from_cam), *shapes_m])
    rgb = np.full(world_m.shape, _SHAPE_GREY, np.uint8)
    rgb[: np.count_nonzero(keep)] = result.overlay[keep]
    wanted = in_box(world_m, parse_box(frame.scene.settings.world_workspace_m))
    if target:
        measured = slice(np.count_nonzero(keep))
        on_support = (
            frame.scene.support.height_m(world_m[measured]) < _TARGET_MARGIN_M if frame.scene.support else False
        )
        wanted[measured] &= on_support | ~target.shape.holds(world_m[measured], _TARGET_MARGIN_M)
    points_m = moved(world_m, np.linalg.inv(world_from_cam)).astype(np.float32)
    return cloud_message(points_m[None], rgb[None], frame.camera_header, wanted[None])


def detections_message(frame: FrameScene, header: Header) -> Any:
    from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

    detections = []
    for glass in frame.picks.glasses:
        shape, guess = glass.shape, ObjectHypothesisWithPose()
        guess.hypothesis.class_id = "glass"
        guess.hypothesis.score = glass.score
        guess.pose.pose = pose_from_matrix(shape.pose)
        detection = Detection3D(header=header, id=str(glass.id), results=[guess])
        detection.bbox.center = pose_from_matrix(pose_from(shape.pose[:3, :3], shape.centre_m))
        detection.bbox.size = Vector3(**dict(zip("xyz", shape.size_m.tolist(), strict=True)))
        detections.append(detection)
    return Detection3DArray(header=header, detections=detections)
