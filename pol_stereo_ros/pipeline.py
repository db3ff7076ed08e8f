"""Two frames in, one result out. The nodes, the command line and the benchmarks all call this."""

import numpy as np
import torch
from torch import Tensor

from .assets import bundled_sample
from .frontend import Frontend, frame_size_px
from .geometry.camera import Camera
from .geometry.depth import Judged, Limits, judge
from .geometry.rig import StereoRig
from .io.calibration import read_calibration
from .io.files import read_image
from .network.checkpoint import load_model
from .network.model import PolS2M2
from .options import parse_size
from .polarization.stokes import StokesImage
from .polarization.view import PolarizationView
from .result import StereoResult
from .runtime.network import Network
from .runtime.replay import Replay, download
from .settings import StereoSettings


def _search(rig: StereoRig, settings: StereoSettings) -> Tensor:
    """The network's `rig` input [1, 4]."""
    # The search is wider than what is reported: a surface that it left out would be matched to something else.
    nearest_m = min(settings.min_depth_m, StereoSettings.min_depth_m)
    lowest, highest = -rig.cx_offset_px, rig.disparity_px(nearest_m) - rig.cx_offset_px
    return torch.tensor([[lowest, highest, rig.cx_offset_px, rig.focal_px]])


def _sample_inputs() -> tuple[Tensor, Tensor, Tensor]:
    folder, settings = bundled_sample(), StereoSettings()
    cameras = read_calibration(folder / "left.yaml", folder / "right.yaml")
    frontend = Frontend(cameras, cameras[0].size_px, settings, cameras[0].size_px, torch.device("cpu"))
    left, right = frontend(read_image(folder / "left.png"), read_image(folder / "right.png"))
    return left.stokes[None], right.stokes[None], _search(frontend.rig, settings)


class StereoPipeline:
    """Use one from one thread at a time. The first pair of each size also builds the backend's graph."""

    def __init__(self, settings: StereoSettings | None = None, model: PolS2M2 | None = None) -> None:
        """A `model` takes the place of the one that the settings name."""
        self.settings = settings = settings or StereoSettings()
        self.network = Network(
            model or load_model(settings.weights),
            settings.polarized,
            settings.backend,
            settings.precision,
            _sample_inputs,
        )
        self._frontend: Frontend | None = None
        self._replay, self._replay_size_px = Replay(self.network.device), (0, 0)

    def rectify(
        self, left: np.ndarray, right: np.ndarray, cameras: tuple[Camera, Camera]
    ) -> tuple[Frontend, list[StokesImage]]:
        """The first half of the work: both frames as rectified Stokes images."""
        size_px, frontend = frame_size_px(left, right), self._frontend
        limit_px = parse_size(self.settings.working_size, "working_size")
        if frontend is None or (frontend.cameras, frontend.size_px, frontend.limit_px) != (cameras, size_px, limit_px):
            frontend = self._frontend = Frontend(cameras, size_px, self.settings, limit_px, self.network.device)
        return frontend, frontend(left, right)

    def _work(self, left: Tensor, right: Tensor, search: Tensor, limits: Tensor, *covered: Tensor) -> Judged:
        maps = self.network(left[None], right[None], search)
        return judge(maps, [left[0], right[0]], list(covered), Limits(*limits))

    def _match_on_device(self, frontend: Frontend, views: list[StokesImage]) -> Judged:
        settings, rig = self.settings, frontend.rig
        if rig.left.size_px != self._replay_size_px:
            self._replay, self._replay_size_px = Replay(self.network.device), rig.left.size_px
        span_px = rig.disparity_px(settings.max_depth_m), rig.disparity_px(settings.min_depth_m)
        limits = torch.tensor([rig.cx_offset_px, *span_px, settings.min_confidence])
        covered = (rectifier.covered for rectifier in frontend.rectifiers)
        return Judged(
            *self._replay(self._work, views[0].stokes, views[1].stokes, _search(rig, settings), limits, *covered)
        )

    def match(self, frontend: Frontend, views: list[StokesImage]) -> StereoResult:
        """The second half: the network, and the choice of which depths to report."""
        images = dict(zip(Judged._fields, download(self._match_on_device(frontend, views)), strict=True))
        view, broken_share = PolarizationView(views[0], self.settings), float(images.pop("broken_share"))
        return StereoResult(self.settings, frontend.rig, view, broken_share=broken_share, **images)

    def __call__(self, left: np.ndarray, right: np.ndarray, cameras: tuple[Camera, Camera]) -> StereoResult:
        """`left` and `right` are uint8 or uint16 frames [H, W] or [H, W, C], as the sensor setting says."""
        return self.match(*self.rectify(left, right, cameras))
