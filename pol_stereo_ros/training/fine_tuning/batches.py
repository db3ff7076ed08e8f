"""A fine-tuning's steps: some on the user's scenes, as their sensor saw them, and the others on rendered scenes."""

from collections import defaultdict

import numpy as np

from ...base.options import parse_size
from ...io.scenes import Scene
from ..data import CropSampler
from ..feeding import Minibatch
from ..loop import TrainSettings, draw_sensors
from ..scene_cache import SceneCache
from .settings import TuneSettings

# A measured depth is too rough for the fine shape of glass, and at full weight it spoils what rendered scenes taught.
_OWN_RELATIVE_DEPTH_WEIGHT = 0.15


def _path_of(scene: Scene, guided: bool) -> str:
    if scene.sensor.measures_polarization:
        return "mono"
    return scene.sensor.sensor if guided else "plain"


class MixedMinibatches:
    def __init__(
        self, own: list[Scene], rendered: list[Scene], settings: TrainSettings, tuning: TuneSettings, guided: bool
    ) -> None:
        self._settings = settings
        self._guided = guided
        self._rendered_share = tuning.rendered_share
        # The crops of one step share their path through the network, and whether the matcher has a truth.
        kinds: dict[tuple[str, bool], list[Scene]] = defaultdict(list)
        for scene in own:
            kinds[_path_of(scene, guided), scene.has_depth].append(scene)
        limit_px = parse_size(tuning.working_size, "working_size")
        bytes_each = 1e9 * tuning.memory_gb / (len(own) + len(rendered))
        self._kinds = list(kinds)
        self._shares = [len(scenes) / len(own) for scenes in kinds.values()]
        *self._own, self._rendered = (
            CropSampler(scenes, guided, SceneCache(scenes, limit_px, bytes_each * len(scenes)))
            for scenes in (*kinds.values(), rendered)
        )

    def __call__(self, common: np.random.Generator, own: np.random.Generator) -> Minibatch:
        settings = self._settings
        segmenter_only, relative_depth_weight = settings.segmenter_only, 1.0
        if common.random() < self._rendered_share:
            plain_share = 0 if segmenter_only and not self._guided else settings.plain_share
            sampler, sensors = self._rendered, draw_sensors(common, settings, plain_share, self._guided)
        else:
            number = common.choice(len(self._kinds), p=self._shares)
            sensor, has_depth = self._kinds[number]
            sampler, sensors = self._own[number], [sensor] * settings.batch
            segmenter_only |= not has_depth
            relative_depth_weight = _OWN_RELATIVE_DEPTH_WEIGHT
        batch = sampler.batch(own, parse_size(settings.crop, "crop"), sensors, not segmenter_only)
        return Minibatch(batch, sensors[0], segmenter_only, relative_depth_weight)
