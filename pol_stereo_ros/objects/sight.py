"""What one stereo pair shows, as far as objects need it."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..geometry.camera import Camera
from ..geometry.plane import SurfacePlane
from ..geometry.rig import StereoRig

_GLARE_REACH_PX = 5  # a smaller saturated patch is a highlight, and hides no glass
_LARGEST_SIDE_PX = 800  # a finer image costs time, and its outlines are no better


@dataclass(frozen=True)
class Sight:
    """Images are [H, W] and mean what `StereoResult`'s do. Pixels are (x, y), and points are in the left frame."""

    rig: StereoRig
    threshold: float
    transparency: np.ndarray
    right_transparency: np.ndarray
    disparity_px: np.ndarray
    guessed_disparity_px: np.ndarray
    instance_edge: np.ndarray
    centre_offset_px: np.ndarray  # [2, H, W]
    nearest_disparity_px: np.ndarray
    filled: np.ndarray
    bench: np.ndarray  # bool: it looks like the bare bench, whether or not it has a depth
    planes: tuple[SurfacePlane, ...] = ()

    @property
    def stride(self) -> int:
        """By which `reduced` thins the pixels."""
        return -(-max(self.transparency.shape) // _LARGEST_SIDE_PX)

    def without(self, saturated: np.ndarray) -> "Sight":
        """With no depth and no bound in the wide saturated parts of [H, W] bool, where no glass would show."""
        wide = cv2.morphologyEx(saturated.astype(np.uint8), cv2.MORPH_OPEN, square(_GLARE_REACH_PX))
        blind = wide.view(bool) & ~self.mask
        if not blind.any():
            return self
        disparity_px = np.where(blind, np.float32("nan"), self.disparity_px)
        nearest_px = np.where(blind, np.float32("inf"), self.nearest_disparity_px)
        return replace(self, disparity_px=disparity_px, nearest_disparity_px=nearest_px, bench=self.bench & ~blind)

    def reduced(self) -> "Sight":
        """Every `stride`th pixel of every `stride`th row."""
        stride = self.stride
        if stride == 1:
            return self

        def thinned(image: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(image[..., ::stride, ::stride])

        transparency = thinned(self.transparency)
        size_px = transparency.shape[1], transparency.shape[0]
        shrink = np.diag([1 / stride, 1 / stride, 1])
        left = Camera.ideal(size_px, shrink @ self.rig.left.intrinsics)
        right = Camera.ideal(size_px, shrink @ self.rig.right.intrinsics, self.rig.baseline_m)
        return Sight(
            StereoRig(left, right),
            self.threshold,
            transparency,
            thinned(self.right_transparency),
            thinned(self.disparity_px) / stride,
            thinned(self.guessed_disparity_px) / stride,
            thinned(self.instance_edge),
            thinned(self.centre_offset_px) / stride,
            thinned(self.nearest_disparity_px) / stride,
            thinned(self.filled),
            thinned(self.bench),
            self.planes,
        )

    @cached_property
    def mask(self) -> np.ndarray:
        return self.transparency > self.threshold

    @cached_property
    def has_cues(self) -> bool:
        """Whether the weights draw outlines and centres. Those of release 0.2.0 do not."""
        return bool(self.instance_edge.any())

    @cached_property
    def _ray_from_pixel(self) -> np.ndarray:
        return np.linalg.inv(self.rig.left.intrinsics)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """[N, 2] to directions [N, 3] whose z is 1."""
        return pixels @ self._ray_from_pixel[:, :2].T + self._ray_from_pixel[:, 2]

    def points_m(self, pixels: np.ndarray, disparity_px: np.ndarray) -> np.ndarray:
        return self.rays(pixels) * self.rig.depth_m(np.maximum(disparity_px, 1e-3))[:, None]

    def pixels(self, points_m: np.ndarray) -> np.ndarray:
        """[N, 3] to [N, 2]. Points behind the camera fall far outside the image."""
        return points_m @ self.rig.left.intrinsics[:2].T / np.maximum(points_m[:, 2:], 1e-6)

    def inside(self, pixels: np.ndarray) -> np.ndarray:
        width, height = self.rig.left.size_px
        x, y = pixels.T
        return (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)

    def depth_step_m(self, depth_m: float) -> float:
        """How far one pixel of disparity moves a point at this depth."""
        return depth_m / self.rig.disparity_px(depth_m)


def sampled(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The values of [H, W] at the pixels nearest to [N, 2], which may lie outside it."""
    x, y = np.rint(pixels).astype(np.intp).T
    return image.ravel()[np.ravel_multi_index((y, x), image.shape, mode="clip")]


def square(reach_px: float) -> np.ndarray:
    """A kernel for OpenCV's morphology that reaches this far each way."""
    return np.ones((2 * round(reach_px) + 1,) * 2, np.uint8)
