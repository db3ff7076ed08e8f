"""A rectified pair to its result: the network, and the choice of which depths to report."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..base.assets import bundled_sample
from ..base.options import parse_size
from ..geometry.pair import RectifiedPair
from ..geometry.rig import StereoRig, working_rig
from ..io.backbone import load_prior
from ..io.calibration import read_calibration
from ..io.files import read_image
from ..io.weights import load_model
from ..network.model import PolS2M2
from ..network.output import Predictions
from ..runtime.backends import Choice
from ..runtime.executor import Executor
from ..runtime.exporting import Runner
from ..runtime.fusing import Fused, Stage
from ..runtime.replay import Replay, stream_for_readers
from ..settings import StereoSettings
from .depth_filters import FilteredMaps, Limits, filter_maps
from .frontend import Frontend
from .full_size import nearest, refined, shrunk
from .result import StereoResult

_FILTERS = Stage("the depth filters", FilteredMaps._fields, __name__, tolerance=0.01)
_REFINEMENT = _FILTERS._replace(name="the refinement")


def search_range(rig: StereoRig, settings: StereoSettings) -> Tensor:
    """The network's `search` input [1, 4]."""
    # The search is wider than what is reported: a surface that it left out would be matched to something else.
    nearest_m = min(settings.min_depth_m, StereoSettings.min_depth_m)
    lowest_px = -rig.cx_offset_px
    highest_px = rig.disparity_px(nearest_m) - rig.cx_offset_px
    return torch.tensor([[lowest_px, highest_px, rig.cx_offset_px, rig.focal_px]])


def _sample_inputs() -> tuple[Tensor, Tensor, Tensor]:
    folder = bundled_sample()
    settings = StereoSettings()
    cameras = read_calibration(folder / "left.yaml", folder / "right.yaml")
    frontend = Frontend(cameras, cameras[0].size_px, settings, cameras[0].size_px, torch.device("cpu"))
    pair = frontend(read_image(folder / "left.png"), read_image(folder / "right.png"))
    return pair.left.stokes[None], pair.right.stokes[None], search_range(pair.rig, settings)


def _network_choices(settings: StereoSettings) -> tuple[object, ...]:
    return settings.weights, settings.prior, settings.prior_folder, settings.cue, settings.backend, settings.precision


def _filtered(
    guided: bool,
    left: Tensor,
    right: Tensor,
    limits: Tensor,
    left_covered: Tensor,
    right_covered: Tensor,
    *padded: Tensor,
) -> FilteredMaps:
    """`left` and `right` are Stokes images [3, H, W]. The padding is cut off here, where an engine needs no copy."""
    predicted = Predictions(*padded).cropped(*left.shape[1:])
    return filter_maps(predicted, [left, right], [left_covered, right_covered], Limits(*limits), guided)


def _matching_rig(rig: StereoRig, settings: StereoSettings) -> StereoRig:
    limit_px = parse_size(settings.matching_size, "matching_size")
    width, height = rig.left.size_px
    scale = min(limit_px[0] / width, limit_px[1] / height)
    if scale >= 1:
        return rig
    return working_rig(rig.left, rig.right, (max(round(width * scale), 2), max(round(height * scale), 2)))


def _matched(
    executor: Executor,
    filters: Fused,
    refinement: Fused,
    shape: tuple[int, int],
    search: Tensor,
    limits: Tensor,
    cx_offset_px: Tensor,
    left: Tensor,
    right: Tensor,
    *covered: Tensor,
) -> Sequence[Tensor]:
    """The fields of `FilteredMaps` and of `Predictions`. `shape`, `search` and `limits` are at the matching size."""
    is_shrunk = shape != left.shape[1:]
    views = shrunk(left, shape), shrunk(right, shape)
    padded = executor(views[0][None], views[1][None], search)
    maps = filters(*views, limits, *(nearest(x, shape) if is_shrunk else x for x in covered), *padded)
    if is_shrunk:
        maps = refinement(left, right, cx_offset_px, *maps)
    return [*maps, *padded.cropped(*shape)]


class Matching:
    """One network on one backend."""

    def __init__(
        self,
        settings: StereoSettings,
        model: PolS2M2 | None = None,
        streaming: bool = False,
        choice: Choice | None = None,
    ) -> None:
        """A `choice` takes the place of the backend that the settings name."""
        self._choices = _network_choices(settings)
        model = model or load_model(settings.weights, settings.prior)
        self.executor = Executor(
            model,
            load_prior(model, settings.prior_folder) if settings.prior else None,
            settings.cue,
            settings.backend,
            settings.precision,
            _sample_inputs,
            streaming,
            choice,
        )
        self._guided = model.config.guided
        self.device = self.executor.device
        self._runners: dict[object, Runner] = {}  # for the latest size alone

    def serves(self, settings: StereoSettings) -> bool:
        """Whether these settings ask for this same network."""
        return _network_choices(settings) == self._choices

    def _runner(self, size_px: tuple[int, int], matching_px: tuple[int, int]) -> Runner:
        if (size_px, matching_px) not in self._runners:
            filters = Fused(_FILTERS, partial(_filtered, self._guided), self._guided, self.executor)
            refinement = Fused(_REFINEMENT, refined, _REFINEMENT.name, self.executor)
            work = partial(_matched, self.executor, filters, refinement, matching_px[::-1])
            self._runners = {(size_px, matching_px): partial(Replay(self.device), work)}
        return self._runners[size_px, matching_px]

    def on_device(self, pair: RectifiedPair, settings: StereoSettings) -> tuple[FilteredMaps, Predictions]:
        """The result's images, without waiting for the device."""
        rig = _matching_rig(pair.rig, settings)
        span_px = rig.disparity_px(settings.max_depth_m), rig.disparity_px(settings.min_depth_m)
        lens_px = rig.focal_px, *rig.left.intrinsics[:2, 2].tolist()
        limits = torch.tensor([rig.cx_offset_px, *span_px, settings.min_confidence, *lens_px])
        numbers = search_range(rig, settings), limits, torch.tensor([pair.rig.cx_offset_px])
        runner = self._runner(pair.rig.left.size_px, rig.left.size_px)
        outputs = runner(*numbers, pair.left.stokes, pair.right.stokes, *pair.covered)
        count = len(FilteredMaps._fields)
        return FilteredMaps(*outputs[:count]), Predictions(*outputs[count:])

    def __call__(self, pair: RectifiedPair, settings: StereoSettings) -> StereoResult:
        return StereoResult(settings, pair, *self.on_device(pair, settings), stream_for_readers(self.device))
