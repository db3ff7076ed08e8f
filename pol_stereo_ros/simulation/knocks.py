"""What a knocked camera would have recorded, for the tests and the soak."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..geometry.camera import Camera


def knocked(mosaic: np.ndarray, camera: Camera, rotation_deg: Sequence[float]) -> np.ndarray:
    """The mosaic [H, W] of an undistorted camera, with the scene rotated about its x, y and z axes."""
    rotation = cv2.Rodrigues(np.radians(rotation_deg))[0]
    homography = camera.intrinsics @ rotation @ np.linalg.inv(camera.intrinsics)
    result = np.empty_like(mosaic)
    for row, column in np.ndindex(2, 2):
        mosaic_from_plane = np.array([[2, 0, column], [0, 2, row], [0, 0, 1.0]])
        plane = np.ascontiguousarray(mosaic[row::2, column::2])
        of_plane = np.linalg.inv(mosaic_from_plane) @ homography @ mosaic_from_plane
        result[row::2, column::2] = cv2.warpPerspective(
            plane, of_plane, plane.shape[::-1], borderMode=cv2.BORDER_REPLICATE
        )
    return result
