"""The bundled pair, enlarged to the sensor's size with its mosaic intact."""

import cv2
import numpy as np

from ..base.assets import bundled_sample
from ..geometry.camera import Camera, resizing
from ..io.scenes import Scene


def full_size_pair(size_px: tuple[int, int] = (2448, 2048)) -> tuple[list[np.ndarray], tuple[Camera, Camera]]:
    scene, frames = Scene(bundled_sample()), []
    for small in scene.frames():
        frames.append(np.empty(size_px[::-1], np.uint8))
        for row, column in np.ndindex(2, 2):
            frames[-1][row::2, column::2] = cv2.resize(small[row::2, column::2], (size_px[0] // 2, size_px[1] // 2))
    resize = resizing(*np.divide(size_px, scene.cameras()[0].size_px))
    left, right = (Camera(size_px, resize @ x.intrinsics, resize @ x.projection) for x in scene.cameras())
    return frames, (left, right)
