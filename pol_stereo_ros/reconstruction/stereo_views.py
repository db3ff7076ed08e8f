"""A scan's raw pair as two rectified views, with the depth that stereo is sure of."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..io.scans import read_view
from ..pipeline import StereoPipeline
from ..polarization.sensor import SensorSettings
from ..polarization.view import PolarizationView
from ..settings import StereoSettings
from .views import ObjectView

_SURE = 0.8  # the confidence from which stereo depth counts
_MOST_OCCLUSION = 0.1
_DARK = 0.005  # added to the intensity, so that noise in the dark does not pass for polarization


class StereoViews(NamedTuple):
    left: ObjectView
    right: ObjectView
    depth_m: np.ndarray  # of the left view, NaN where doubtful, glass, or hidden from the right
    masked: bool  # the left view's mask was given

    @property
    def field_of_view(self) -> float:
        """The image's longer side over the focal length."""
        return max(self.depth_m.shape) / self.left.intrinsics[0, 0]

    def depth_step_m(self) -> np.ndarray:
        """[H, W]: what one pixel of disparity comes to."""
        baseline_m = float(np.linalg.norm(self.right.eye - self.left.eye))
        return self.depth_m**2 / (float(self.left.intrinsics[0, 0]) * baseline_m)

    def left_with_depth(self) -> ObjectView:
        return replace(self.left, depth=self.depth_m - self.depth_step_m())

    def corrected(self, correction: np.ndarray) -> "StereoViews":
        """Both cameras moved as one, so that the left pose is multiplied on the right by `correction` [4, 4]."""
        left = self.left.corrected(correction)
        right_pose = left.world_from_cam @ np.linalg.inv(self.left.world_from_cam) @ self.right.world_from_cam
        return self._replace(left=left, right=replace(self.right, world_from_cam=right_pose))


class StereoViewsReader:
    def __init__(self, side_px: int) -> None:
        """Images are scaled down to at most `side_px` a side."""
        self._size = f"{side_px}x{side_px}"
        self._pipelines: dict[SensorSettings, StereoPipeline] = {}

    def _pipeline(self, sensor: SensorSettings) -> StereoPipeline:
        if sensor not in self._pipelines:
            # PyTorch starts at once, and a scan has few pairs. Depth on the table needs no prior for glass.
            options: dict[str, Any] = {"backend": "torch", "precision": "float32", "prior": False}
            options |= {"working_size": self._size, "min_confidence": _SURE}
            self._pipelines[sensor] = StereoPipeline(StereoSettings(**asdict(sensor) | options))
        return self._pipelines[sensor]

    def __call__(self, folder: Path) -> StereoViews:
        stored = read_view(folder)
        pipeline = self._pipeline(stored.sensor)
        # The poses are of the calibrated frame, so the pipeline must not mend the rectification.
        pair = pipeline.rectification.unchecked(*stored.frames, stored.cameras)
        result = pipeline.matching(pair, pipeline.settings)
        rig = result.rig
        views = []
        for side, (camera, image) in enumerate(zip((rig.left, rig.right), result.pair.images, strict=True)):
            pose = stored.world_from_rectified.copy()
            pose[:3, 3] += side * rig.baseline_m * pose[:3, 0]
            light = PolarizationView(image, stored.sensor)
            intensity = light.stokes[..., :1].clip(min=0)
            colour = np.broadcast_to((intensity / 2).clip(max=1) ** (1 / 2.2), light.stokes.shape)
            polarization = light.stokes[..., 1:] / (intensity + _DARK) * ~light.saturated[..., None]
            mask = np.where(result.pair.covered[side].cpu(), 1, np.nan).astype(np.float32)
            if stored.mask is not None and not side:
                mask *= cv2.resize(stored.mask.astype(np.float32), camera.size_px, interpolation=cv2.INTER_AREA)
            views.append(ObjectView(camera.intrinsics, pose, folder.name + " right" * side, colour, polarization, mask))
        doubtful = result.mask | (result.occlusion > _MOST_OCCLUSION)
        depth_m = np.where(doubtful, np.float32("nan"), result.depth_m)
        return StereoViews(views[0], views[1], depth_m, stored.mask is not None)
