"""Running one set of weights on scenes of any sensor, with or without a second view."""

import functools
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from ..base.errors import BackendError, InputError
from ..io.scenes import Scene
from ..pipeline import StereoPipeline
from ..polarization.stokes import compute_stokes
from ..polarization.view import PolarizationView
from ..settings import StereoSettings
from ..stereo.result import StereoResult
from ..stereo.segmenting import Segmenting
from .depth import Errors, compare, compare_masks, comparison_sheet, mask_sheet, sgbm_depth_m


class ScoredScene(NamedTuple):
    errors: Errors
    sheet: Callable[[], np.ndarray]  # draws the result beside the truth
    result: StereoResult | None  # None for a single view


class SceneScorer:
    def __init__(self, settings: StereoSettings) -> None:
        """Each scene's own sensor takes the place of the one in `settings`."""
        self._settings = settings
        self._pipeline = functools.cache(StereoPipeline)
        self._segmenting = functools.cache(Segmenting)

    def _single(self, scene: Scene, settings: StereoSettings) -> ScoredScene:
        image = compute_stokes(scene.left_frame(), settings)
        mask = self._segmenting(settings)(image) > settings.transparency_threshold
        glass = scene.truth((mask.shape[1], mask.shape[0]))[1]
        view = PolarizationView(image, settings)
        return ScoredScene(compare_masks(mask, glass), lambda: mask_sheet(view, mask, glass), None)

    def _pair(self, scene: Scene, settings: StereoSettings) -> ScoredScene:
        result = self._pipeline(settings)(*scene.frames(), scene.cameras())
        truth = scene.truth(result.rig.left.size_px)
        errors = compare(result, *truth, scene.has_mask)
        return ScoredScene(errors, lambda: comparison_sheet(result, sgbm_depth_m(result.pair), *truth), result)

    def __call__(self, scene: Scene) -> ScoredScene:
        settings = replace(self._settings, **asdict(scene.sensor))
        try:
            return self._pair(scene, settings) if scene.is_pair else self._single(scene, settings)
        except InputError as error:
            if isinstance(error, BackendError) or str(scene.folder) in str(error):
                raise
            raise InputError(f"{scene.folder}: {error}") from None
