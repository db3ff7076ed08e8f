"""Point clouds in the left rectified optical frame: x right, y down, z forward, in metres."""

import numpy as np

from .camera import Camera


def points_from_depth(depth_m: np.ndarray, camera: Camera) -> np.ndarray:
    """[H, W] to float32 [H, W, 3], all NaN where the depth is."""
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    x = ((np.arange(depth_m.shape[1]) - cx) / fx).astype(np.float32)
    y = ((np.arange(depth_m.shape[0]) - cy) / fy).astype(np.float32)
    return np.dstack([depth_m * x, depth_m * y[:, None], depth_m])
