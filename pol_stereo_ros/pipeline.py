"""Two frames in, one result out. The nodes, the command line and the benchmarks all call this."""

import logging
from dataclasses import replace

import numpy as np

from .diagnostics.coverage import check_coverage
from .diagnostics.findings import Finding, Level
from .network.model import PolS2M2
from .settings import StereoSettings
from .stereo.matching import Matching
from .stereo.rectification import Cameras, PairHandler, Rectification
from .stereo.result import StereoResult

_log = logging.getLogger(__name__)


class StereoPipeline:
    """Two stages: `rectification`, which also checks the rig, and `matching`.

    Use one from one thread at a time. The first pair of each size also builds the backend's graph.
    """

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
        change of image size does not hold up the results while a backend compiles for it. Warnings are then the
        caller's to report, from each result's findings.
        """
        self._settings = settings or StereoSettings()
        self._model = model
        self._streaming = streaming
        self._consecutive = consecutive
        self._warned: set[str] = set()
        self._build_stages(self._settings)

    def _build_stages(self, settings: StereoSettings) -> None:
        self.matching = Matching(settings, self._model, self._streaming)
        self.rectification = Rectification(
            settings, self.matching.device, self.matching.executor, self._streaming, self._consecutive
        )

    @property
    def settings(self) -> StereoSettings:
        return self._settings

    def configure(self, settings: StereoSettings) -> None:
        """Apply all of `settings` from the next pair on. If this raises, nothing has changed."""
        if not self.matching.serves(settings):
            self._build_stages(settings)
        self.rectification.configure(settings)
        self._settings = settings

    def __call__(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: Cameras,
        world_from_cam: np.ndarray | None = None,
        *,
        check_now: bool = False,
        on_pair: PairHandler | None = None,
    ) -> StereoResult:
        """`left` and `right` are frames [H, W] or [H, W, C], as the sensor setting says.

        `world_from_cam` [4, 4] is the pose of the left rectified optical frame, if it is known.
        With `check_now`, a streaming pipeline checks this very pair first.
        `on_pair` gets the rectified pair before the network does, and even if it is refused.
        A pair that would give wrong depth raises an `InputError` that names the cause.
        """
        settings = self._settings
        pair = self.rectification(left, right, cameras, world_from_cam, check_now, on_pair)
        result = self.matching(pair, settings)
        self.rectification.confirm()
        narrowed = (
            settings.min_depth_m > StereoSettings.min_depth_m or settings.max_depth_m < StereoSettings.max_depth_m
        )
        coverage = check_coverage(result.disparity_px, narrowed, result.broken_share)
        result = replace(result, findings=(*self.rectification.findings, coverage))
        if not self._streaming:
            self._log_new_warnings(result.findings)
        return result

    def _log_new_warnings(self, findings: tuple[Finding, ...]) -> None:
        warnings = {finding.name: finding for finding in findings if finding.level is Level.WARNING}
        for name in sorted(warnings.keys() - self._warned):
            _log.warning("%s", warnings[name])
        self._warned = set(warnings)
