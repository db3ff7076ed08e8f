"""Two raw frames to a rectified Stokes pair at the working resolution."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..base.errors import InputError
from ..base.limits import check_size
from ..geometry.camera import Camera
from ..geometry.pair import RectifiedPair
from ..geometry.rectify import Rectifier, remap
from ..geometry.rig import check_pair, working_rig
from ..polarization.sensor import SensorSettings
from ..polarization.stokes import StokesImage, raw_frame, stokes_from_raw, tensor_stokes, white_level
from ..runtime.executor import Executor
from ..runtime.exporting import Runner
from ..runtime.fusing import Fused, Stage
from ..runtime.replay import Replay

# Polarization cameras are calibrated on the mosaic or on its half-size intensity, and send either size.
_CALIBRATION_SCALES = {"mono": (1, 2), "color": (1, 2), "angles": (1, 2, 0.5), "plain": (1,), "crossed": (1,)}
_STAGE = Stage(
    "the demosaic and the remap",
    ("left_stokes", "left_saturated", "right_stokes", "right_saturated"),
    __name__,
    tolerance=1e-3,
)


class _Kind(NamedTuple):
    """What an engine or a recording of the work takes for granted about a frame, besides its size."""

    dtype: torch.dtype
    channels: int
    interleaved: bool
    offset_px: tuple[int, int]


def _as_written(
    kinds: Sequence[_Kind], sensor: SensorSettings, edge_guard: bool, rectifiers: Sequence[Rectifier], *raws: Tensor
) -> list[Tensor]:
    """Both frames to the outputs of `_STAGE`."""

    def view(side: int) -> StokesImage:
        kind = kinds[side]
        return rectifiers[side](stokes_from_raw(raws[side], kind.interleaved, sensor, kind.offset_px, edge_guard))

    if not raws[0].is_cpu or torch.get_num_threads() == 1:
        return [*view(0), *view(1)]
    with ThreadPoolExecutor(1) as helper:  # the compiled loops use one core each
        right = helper.submit(view, 1)
        return [*view(0), *right.result()]


def _fusable(kinds: Sequence[_Kind], sensor: SensorSettings, edge_guard: bool, *tensors: Tensor) -> list[Tensor]:
    """The same in tensor operations alone, from each view's frame as float32 and its rectifier's tables.

    The tables are inputs, so that a new calibration needs no new engine.
    """
    planes: list[Tensor] = []
    for kind, (raw, *tables) in zip(kinds, (tensors[:3], tensors[3:]), strict=True):
        white = white_level(kind.dtype, sensor)
        planes += remap(tensor_stokes(raw, white, kind.interleaved, sensor, kind.offset_px, edge_guard), *tables)
    return planes


def frame_size_px(left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    """The (width, height) that both frames must share."""
    if left.shape[:2] != right.shape[:2]:
        raise InputError(
            f"the left image is {left.shape[1]}x{left.shape[0]}, but the right one is {right.shape[1]}x{right.shape[0]}"
        )
    return left.shape[1], left.shape[0]


def _fitted(cameras: tuple[Camera, Camera], size_px: tuple[int, int], sensor: SensorSettings) -> tuple[Camera, Camera]:
    check_size(*size_px)
    check_pair(*cameras)
    if sensor.is_mosaic and any(camera.binning != (1, 1) for camera in cameras):
        raise InputError("camera_info reports binning, which averages a mosaic's polarization away: turn it off")
    left, right = (
        camera.fitted(size_px, name, _CALIBRATION_SCALES[sensor.sensor])
        for camera, name in zip(cameras, ("left", "right"), strict=True)
    )
    return left, right


def check_frames(left: np.ndarray, right: np.ndarray, cameras: tuple[Camera, Camera], sensor: SensorSettings) -> None:
    """Refuse what `Frontend` would refuse, without doing its work."""
    _fitted(cameras, frame_size_px(left, right), sensor)
    for frame in (left, right):
        raw_frame(frame, sensor)


def corrected(camera: Camera, correction_deg: np.ndarray) -> Camera:
    """With its rectified view rotated by a vector [3] about that view's axes."""
    rotation = Rotation.from_rotvec(correction_deg, degrees=True).as_matrix()
    return replace(camera, rectified_from_cam=rotation @ camera.rectified_from_cam)


class Frontend:
    """Holds what depends only on the calibration and the frames' size."""

    def __init__(
        self,
        cameras: tuple[Camera, Camera],
        size_px: tuple[int, int],
        sensor: SensorSettings,
        limit_px: tuple[int, int],
        device: torch.device,
        executor: Executor | None = None,
    ) -> None:
        """If the `executor` runs on TensorRT, so does this."""
        self.recipe = cameras, size_px, sensor, limit_px
        self.cameras = cameras
        self.sensor = sensor
        left, right = _fitted(cameras, size_px, sensor)
        scale = min(0.5 if sensor.is_mosaic else 1, limit_px[0] / size_px[0], limit_px[1] / size_px[1])
        self.rig = working_rig(left, right, (max(round(size_px[0] * scale), 2), max(round(size_px[1] * scale), 2)))
        self.rectifiers = Rectifier(left, self.rig.left, device), Rectifier(right, self.rig.right, device)
        self._correction_deg = np.zeros(3)
        self._fitted_right = right
        self._device = device
        self._executor = executor
        self._runners: dict[object, Runner] = {}

    def correct(self, correction_deg: np.ndarray) -> None:
        """Rotate the right view by this vector [3] from its calibration. Engines and CUDA graphs stay as they are."""
        if not np.array_equal(correction_deg, self._correction_deg):
            self.rectifiers[1].recalibrate(corrected(self._fitted_right, correction_deg), self.rig.right)
            self._correction_deg = correction_deg

    def _work(self, kinds: Sequence[_Kind], edge_guard: bool) -> Runner:
        if self._executor is None or self._executor.backend != "tensorrt":
            return partial(_as_written, kinds, self.sensor, edge_guard, self.rectifiers)
        recipe = kinds, self.sensor, edge_guard
        fused = Fused(_STAGE, partial(_fusable, *recipe), recipe, self._executor)
        left_tables, right_tables = (rectifier.tables for rectifier in self.rectifiers)
        # TensorRT has no uint16, and can do nothing with uint8 but cast it.
        return lambda left, right: fused(left.float(), *left_tables, right.float(), *right_tables)

    def __call__(
        self, left: np.ndarray, right: np.ndarray, world_from_cam: np.ndarray | None = None, edge_guard: bool = True
    ) -> RectifiedPair:
        checked = [raw_frame(frame, self.sensor) for frame in (left, right)]
        kinds = tuple(
            _Kind(raw.dtype, raw.shape[2], interleaved, camera.roi_px[:2])
            for (raw, interleaved), camera in zip(checked, self.cameras, strict=True)
        )
        if (kinds, edge_guard) not in self._runners:
            self._runners[kinds, edge_guard] = partial(Replay(self._device), self._work(kinds, edge_guard))
        planes = self._runners[kinds, edge_guard](*(raw for raw, _ in checked))
        left_covered, right_covered = (rectifier.covered for rectifier in self.rectifiers)
        images = StokesImage(*planes[:2]), StokesImage(*planes[2:])
        return RectifiedPair(*images, left_covered, right_covered, self.rig, world_from_cam)
