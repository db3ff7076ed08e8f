"""Two frames in, one result out. The nodes, the command line and the benchmarks all call this."""

import logging
from dataclasses import replace

import numpy as np

from .base.options import parse_size
from .diagnostics.coverage import check_coverage
from .diagnostics.findings import Finding, Level
from .geometry.camera import Camera
from .geometry.pair import RectifiedPair
from .network.model import PolS2M2
from .polarization.frames import standard_frame
from .settings import StereoSettings
from .stereo.frontend import Frontend, frame_size_px
from .stereo.matching import Matching
from .stereo.result import StereoResult
from .stereo.watched_rig import WatchedRig

_log = logging.getLogger(__name__)


class StereoPipeline:
    """Use one from one thread at a time. The first pair of each size also builds the backend's graph."""

    def __init__(
        self,
        settings: StereoSettings | None = None,
        model: PolS2M2 | None = None,
        streaming: bool = False,
        consecutive: bool = False,
    ) -> None:
        """A `model` takes the place of the one that the settings name.

        Each pair is checked and corrected on its own, unless the pairs are `consecutive` ones of one rig. Then the
        correction is pooled over them, and a frozen camera is noticed.
        `streaming` is for live cameras, and implies `consecutive`. Routine checks then run on another thread, and a
        change of image size does not hold up the results while a backend compiles for it.
        """
        self._settings = settings or StereoSettings()
        self._model = model
        self._streaming = streaming
        self._consecutive = consecutive or streaming
        self.matching = Matching(self._settings, model, streaming)
        self.watched: WatchedRig | None = None  # the rig of the last pair
        self._warned: set[str] = set()

    @property
    def settings(self) -> StereoSettings:
        return self._settings

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What the checks last found in the frames and the rig."""
        return self.watched.monitor.findings if self.watched else ()

    @property
    def mended_cameras(self) -> tuple[Camera, Camera] | None:
        """The last pair's calibration with its correction in it, or None if it needed none."""
        return self.watched.mended_cameras if self.watched and self.watched.monitor.turn_deg.any() else None

    def configure(self, settings: StereoSettings) -> None:
        """Apply all of `settings` from the next pair on. If this raises, nothing has changed."""
        if not self.matching.serves(settings):
            self.matching = Matching(settings, self._model, self._streaming)
            self.watched = None
        if (settings.check_rig, settings.self_rectify) != (self._settings.check_rig, self._settings.self_rectify):
            self.watched = None
        self._settings = settings

    def _watched_for(self, cameras: tuple[Camera, Camera], size_px: tuple[int, int]) -> WatchedRig:
        limit_px = parse_size(self._settings.working_size, "working_size")
        recipe = cameras, size_px, self._settings.sensor_settings(), limit_px
        if self.watched is None or self.watched.recipe != recipe:
            self.watched = WatchedRig(Frontend(*recipe, self.matching.device, self.matching.executor))
            self.watched.start_afresh(self._settings.self_rectify, background=self._streaming)
        elif not self._consecutive:
            self.watched.start_afresh(self._settings.self_rectify)
        return self.watched

    def rectify(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: tuple[Camera, Camera],
        world_from_cam: np.ndarray | None = None,
    ) -> RectifiedPair:
        """Both frames as rectified Stokes images, unchecked, for a caller that may not need their depth."""
        frames = [standard_frame(frame, self._settings) for frame in (left, right)]
        watched = self._watched_for(cameras, frame_size_px(*frames))
        return watched.rectified(frames, watched.monitor.turn_deg, world_from_cam)

    def match(self, pair: RectifiedPair) -> StereoResult:
        """The depth and the mask of a rectified pair, unchecked."""
        return self.matching(pair, self._settings)

    def checked_pair(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: tuple[Camera, Camera],
        world_from_cam: np.ndarray | None = None,
        insist: bool = False,
    ) -> RectifiedPair:
        """The first half of a call. With `insist`, a streaming pipeline checks this very pair before it returns."""
        if not self._settings.check_rig:
            return self.rectify(left, right, cameras, world_from_cam)
        frames = [standard_frame(frame, self._settings) for frame in (left, right)]
        return self._watched_for(cameras, frame_size_px(*frames)).checked(frames, world_from_cam, insist)

    def checked_result(self, pair: RectifiedPair) -> StereoResult:
        """The second half of a call, for the pair that `checked_pair` has just returned."""
        settings = self._settings
        result = self.match(pair)
        if self.watched and settings.check_rig:
            self.watched.monitor.confirm()
        narrowed = (
            settings.min_depth_m > StereoSettings.min_depth_m or settings.max_depth_m < StereoSettings.max_depth_m
        )
        coverage = check_coverage(result.disparity_px, narrowed, result.broken_share)
        return replace(result, findings=(*self.findings, coverage))

    def __call__(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: tuple[Camera, Camera],
        world_from_cam: np.ndarray | None = None,
    ) -> StereoResult:
        """`left` and `right` are frames [H, W] or [H, W, C], as the sensor setting says.

        `world_from_cam` [4, 4] is the pose of the left rectified optical frame, if it is known.
        A pair that would give wrong depth raises an `InputError` that names the cause.
        """
        result = self.checked_result(self.checked_pair(left, right, cameras, world_from_cam))
        warnings = {finding.name: finding for finding in result.findings if finding.level is Level.WARNING}
        for name in sorted(warnings.keys() - self._warned):
            _log.warning("%s", warnings[name])
        self._warned = set(warnings)
        return result
