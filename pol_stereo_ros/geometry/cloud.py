"""Point clouds in the left rectified optical frame: x right, y down, z forward, in metres."""

import numpy as np

from ..base.compiled import compiled
from ..base.errors import InputError
from .camera import Camera


def parse_box(text: str, name: str = "workspace_m") -> np.ndarray:
    """'x_min,x_max,y_min,y_max,z_min,z_max' as [3, 2]; an empty text is all of space."""
    try:
        box_m = np.array(text.split(",") if text else [-np.inf, np.inf] * 3, float).reshape(3, 2)
        if (box_m[:, 0] < box_m[:, 1]).all():
            return box_m
    except ValueError:
        pass
    raise InputError(
        f"{name} must be six numbers, x_min,x_max,y_min,y_max,z_min,z_max, each min below its max, not '{text}'"
    )


def parse_boxes(text: str, name: str) -> list[np.ndarray]:
    """Any number of boxes, separated by semicolons."""
    return [parse_box(part, name) for part in text.split(";") if part.strip()]


def parse_direction(text: str, name: str) -> np.ndarray | None:
    """'x,y,z' as a unit vector [3]; None for an empty text."""
    if not text:
        return None
    try:
        vector = np.array(text.split(","), float).reshape(3)
        if 0 < np.linalg.norm(vector) < np.inf:
            return unit(vector)
    except ValueError:
        pass
    raise InputError(f"{name} must be three numbers, x,y,z, not all zero, and not '{text}'")


def in_box(points_m: np.ndarray, box_m: np.ndarray) -> np.ndarray:
    """[...] bool, for points [..., 3] and a box [3, 2]."""
    return np.asarray(((points_m >= box_m[:, 0]) & (points_m <= box_m[:, 1])).all(-1))


def cropped(points_m: np.ndarray, box_m: np.ndarray) -> np.ndarray:
    """Points [..., 3], with those outside the box [3, 2] set to NaN."""
    if np.isinf(box_m).all():
        return points_m
    return np.where(in_box(points_m, box_m)[..., None], points_m, np.float32("nan"))


def _slopes(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """x / z of each column [W], and y / z of each row [H]."""
    (fx, _, cx), (_, fy, cy), _ = camera.intrinsics
    width, height = camera.size_px
    return ((np.arange(width) - cx) / fx).astype(np.float32), ((np.arange(height) - cy) / fy).astype(np.float32)


def points_from_depth(depth_m: np.ndarray, camera: Camera) -> np.ndarray:
    """[H, W] of the camera's size to float32 [H, W, 3], all NaN where the depth is."""
    x, y = _slopes(camera)
    return np.dstack([depth_m * x, depth_m * y[:, None], depth_m])


@compiled
def _pack(
    depth_m: np.ndarray,
    slopes: tuple[np.ndarray, np.ndarray],
    box_m: np.ndarray,
    rgb: np.ndarray,
    keep: np.ndarray,
    out: np.ndarray,
) -> int:
    colours, count, organized = out.view(np.uint32), 0, keep.size == 0
    x_low, x_high, y_low, y_high, z_low, z_high = box_m.ravel()
    for row in range(depth_m.shape[0]):
        for column in range(depth_m.shape[1]):
            if not (organized or keep[row, column]):
                continue
            z = depth_m[row, column]
            x, y = z * slopes[0][column], z * slopes[1][row]
            if not (z_low <= z <= z_high and x_low <= x <= x_high and y_low <= y <= y_high):
                if not organized:
                    continue
                x = y = z = np.float32(np.nan)
            out[4 * count], out[4 * count + 1], out[4 * count + 2] = x, y, z
            # No alpha: an opaque one would make the colour a NaN as a float, which readers skip.
            colours[4 * count + 3] = rgb[row, column, 0] << 16 | rgb[row, column, 1] << 8 | rgb[row, column, 2]
            count += 1
    return count


def pack_cloud(
    depth_m: np.ndarray, camera: Camera, box_m: np.ndarray, rgb: np.ndarray, keep: np.ndarray | None, out: np.ndarray
) -> int:
    """Write x, y, z and a packed colour for each point into float32 `out` [4 N], in one pass, and count the points.

    Without `keep`, every pixel is a point, NaN where unknown or outside the box [3, 2].
    With `keep` [H, W], only its known points inside the box are written.
    """
    return _pack(depth_m, _slopes(camera), box_m, rgb, np.zeros((0, 0), bool) if keep is None else keep, out)


def moved(points_m: np.ndarray, new_from_old: np.ndarray) -> np.ndarray:
    """Points [..., 3] in another frame, given its pose [4, 4]."""
    return points_m @ new_from_old[:3, :3].T + new_from_old[:3, 3]


def unit(vectors: np.ndarray) -> np.ndarray:
    """[..., C] scaled to length 1."""
    return vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-12)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of two vectors [3], for which numpy's own takes twenty times as long."""
    (ax, ay, az), (bx, by, bz) = a.tolist(), b.tolist()
    return np.array([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


def frame_around(z_axis: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """The rotation [3, 3] whose columns are x, y and this unit z, with x as close to `towards` as it can be."""
    y_axis = cross(z_axis, towards)
    if y_axis @ y_axis < 1e-12:
        y_axis = cross(z_axis, np.eye(3)[np.abs(z_axis).argmin()])
    y_axis = unit(y_axis)
    return np.array([cross(y_axis, z_axis), y_axis, z_axis]).T
