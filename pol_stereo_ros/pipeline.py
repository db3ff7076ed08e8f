"""Two frames in, one result out. The nodes, the command line and the benchmarks all call this."""

import numpy as np
import torch
from torch import Tensor

from .assets import bundled_sample
from .frontend import Frontend, frame_size_px
from .geometry.camera import Camera
from .geometry.depth import featureless, flying, seen_by_right, without_speckles
from .geometry.rig import StereoRig
from .io.calibration import read_calibration
from .io.files import read_image
from .network.checkpoint import load_model
from .options import parse_size
from .polarization.stokes import StokesImage
from .polarization.view import PolarizationView
from .result import StereoResult
from .runtime.backends import Network
from .settings import StereoSettings


def _network_inputs(
    views: list[StokesImage], rig: StereoRig, settings: StereoSettings
) -> tuple[Tensor, Tensor, Tensor]:
    # The search is wider than what is reported: a surface that it left out would be matched to something else.
    nearest_m = min(settings.min_depth_m, StereoSettings.min_depth_m)
    lowest, highest = -rig.cx_offset_px, rig.disparity_px(nearest_m) - rig.cx_offset_px
    left, right = (view.stokes[None] for view in views)
    return left, right, left.new_tensor([[lowest, highest, rig.cx_offset_px, rig.focal_px]])


def _sample_inputs() -> tuple[Tensor, Tensor, Tensor]:
    folder, settings = bundled_sample(), StereoSettings()
    cameras = read_calibration(folder / "left.yaml", folder / "right.yaml")
    frontend = Frontend(cameras, cameras[0].size_px, settings, cameras[0].size_px, torch.device("cpu"))
    return _network_inputs(
        frontend(read_image(folder / "left.png"), read_image(folder / "right.png")), frontend.rig, settings
    )


class StereoPipeline:
    """Use one from one thread at a time. The first pair of each size also builds the backend's graph."""

    def __init__(self, settings: StereoSettings | None = None) -> None:
        self.settings = settings or StereoSettings()
        self.network = Network(
            load_model(self.settings.weights), self.settings.polarized, self.settings.backend, _sample_inputs
        )
        self._frontend: Frontend | None = None

    def rectify(
        self, left: np.ndarray, right: np.ndarray, cameras: tuple[Camera, Camera]
    ) -> tuple[Frontend, list[StokesImage]]:
        """The first half of the work: both frames as rectified Stokes images."""
        size_px, frontend = frame_size_px(left, right), self._frontend
        if frontend is None or (frontend.cameras, frontend.size_px) != (cameras, size_px):
            limit_px = parse_size(self.settings.working_size, "working_size")
            frontend = self._frontend = Frontend(cameras, size_px, self.settings, limit_px, self.network.device)
        return frontend, frontend(left, right)

    def match(self, frontend: Frontend, views: list[StokesImage]) -> StereoResult:
        """The second half: the network, and the choice of which depths to report."""
        settings, rig = self.settings, frontend.rig
        maps = self.network(*_network_inputs(views, rig, settings))
        finite = maps.isfinite().all(0)
        match_px, confidence, occlusion, transparency = torch.where(finite, maps, 0)
        left_covered, right_covered = (rectifier.covered for rectifier in frontend.rectifiers)
        seen = seen_by_right(match_px, right_covered)
        disparity_px = match_px + rig.cx_offset_px
        in_range = (disparity_px >= rig.disparity_px(settings.max_depth_m)) & (
            disparity_px <= rig.disparity_px(settings.min_depth_m)
        )
        # Very fine texture looks like noise too, but it matches.
        unmatched = (confidence > 0.5).float().mean() < 0.1
        left_blind, right_blind = (featureless(view.stokes[0]) & unmatched for view in views)
        left_covered = left_covered & ~left_blind
        possible = finite & left_covered & ~right_blind & seen & in_range & ~flying(disparity_px)
        confidence = confidence * possible
        trusted_px = torch.where(possible & (confidence >= settings.min_confidence), disparity_px, torch.nan)
        planes = {
            "disparity_px": trusted_px,
            "confidence": confidence,
            "occlusion": torch.where(seen, occlusion, 1),
            "transparency": transparency * left_covered,
            "guessed_disparity_px": disparity_px,
            "finite": finite,
        }
        images = dict(zip(planes, torch.stack(list(planes.values())).cpu().numpy(), strict=True))  # one download
        images["disparity_px"] = without_speckles(images["disparity_px"])
        broken_share = 1 - float(images.pop("finite").mean())
        return StereoResult(settings, rig, PolarizationView(views[0], settings), broken_share=broken_share, **images)

    def __call__(self, left: np.ndarray, right: np.ndarray, cameras: tuple[Camera, Camera]) -> StereoResult:
        """`left` and `right` are uint8 or uint16 frames [H, W] or [H, W, C], as the sensor setting says."""
        return self.match(*self.rectify(left, right, cameras))
