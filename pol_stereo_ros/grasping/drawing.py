"""Shapes and grasps for people to look at."""

import colorsys

import cv2
import numpy as np

from ..geometry.camera import Camera
from ..geometry.cloud import moved
from ..io.pictures import grey_picture
from ..objects.glass import Glass, Grasp
from .settings import GripperSettings

GRASP_RGB = (60, 255, 60)
_REASON_RGB = (255, 255, 120)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_TURN = 0.618
_OPACITY = 0.6
_SUBPIXEL_BITS = 3


def colour_rgb(number: int) -> tuple[float, float, float]:
    """From 0 to 1. Neighbouring numbers differ well, and none is the grasps' green."""
    return colorsys.hsv_to_rgb((0.48 + 0.7 * ((number - 1) * _GOLDEN_TURN % 1)) % 1, 0.8, 1)


def gripper_lines_m(grasp: Grasp, gripper: GripperSettings) -> np.ndarray:
    """Segments [4, 2, 3]: both fingers, the palm and the wrist."""
    y, tip = grasp.opening_m / 2, gripper.finger_width_m / 2
    palm = tip - gripper.finger_length_m
    ends_m = [[y, tip], [y, palm], [-y, tip], [-y, palm], [y, palm], [-y, palm], [0, palm], [0, 1.6 * palm]]
    return moved(np.c_[np.zeros(8), ends_m], grasp.pose).reshape(4, 2, 3)


def _fixed_point(points_m: np.ndarray, camera: Camera) -> np.ndarray:
    pixels = points_m @ camera.intrinsics[:2].T / np.maximum(points_m[..., 2:], 0.01)
    return np.rint(pixels.clip(-1e4, 1e4) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _paint(picture: np.ndarray, glass: Glass, camera: Camera) -> None:
    """Its faces that look at the camera, from the farthest on, lit from there."""
    corners_m = glass.shape.mesh.vertices_m[glass.shape.mesh.faces]
    centres_m = corners_m.mean(1)
    normals = np.cross(corners_m[:, 1] - corners_m[:, 0], corners_m[:, 2] - corners_m[:, 0])
    ranges_m = np.linalg.norm(centres_m, axis=1)
    facing = -(normals * centres_m).sum(1) / (np.linalg.norm(normals, axis=1) * ranges_m + 1e-18)
    # An open vessel's inside lies behind its outside, wherever the two overlap.
    offsets_m = centres_m - glass.shape.centre_m
    outside = ((offsets_m - np.outer(offsets_m @ glass.shape.axis, glass.shape.axis)) * normals).sum(1) > 1e-10
    shades = np.outer(255 * (0.3 + 0.7 * facing) * np.where(outside, 1, 0.75), colour_rgb(glass.id)).tolist()
    triangles = _fixed_point(corners_m, camera)
    for face in np.lexsort((-ranges_m, outside)):
        if facing[face] > 0:
            cv2.fillConvexPoly(picture, triangles[face], shades[face], cv2.LINE_8, _SUBPIXEL_BITS)


def objects_picture(
    intensity: np.ndarray, camera: Camera, glasses: list[Glass], gripper: GripperSettings
) -> np.ndarray:
    """RGB [H, W, 3]: the view [H, W] under each whole shape, with its id, and its best grasp or why it has none."""
    view = grey_picture(intensity)
    painted = view.copy()
    ahead = [glass for glass in glasses if glass.shape.mesh.vertices_m[:, 2].min() > 0]
    for glass in sorted(ahead, key=lambda glass: -glass.shape.centre_m[2]):
        _paint(painted, glass, camera)
    picture = cv2.addWeighted(painted, _OPACITY, view, 1 - _OPACITY, 0)
    for glass in ahead:
        x, y = (_fixed_point(glass.shape.centre_m, camera) >> _SUBPIXEL_BITS).tolist()
        cv2.putText(picture, str(glass.id), (x - 5, y + 5), _FONT, 0.5, (255,) * 3, 1, cv2.LINE_AA)
        cv2.putText(picture, glass.no_grasp, (x - 30, y + 18), _FONT, 0.35, _REASON_RGB, 1, cv2.LINE_AA)
        for grasp in glass.grasps[:1]:
            lines = list(_fixed_point(gripper_lines_m(grasp, gripper), camera))
            for colour, width_px in (((0, 0, 0), 4), (GRASP_RGB, 2)):
                cv2.polylines(picture, lines, False, colour, width_px, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture
