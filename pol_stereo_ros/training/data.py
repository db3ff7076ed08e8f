"""Random training batches."""

from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor

from ..geometry.occlusion import hidden_from_right
from ..io.scenes import Scene
from ..network.prior import PRIOR_CHANNELS
from .augment import blinded, photometric
from .crops import Crop, collage_crop, crop_of
from .mock_prior import with_mock_prior
from .obstacles import with_obstacle
from .scene_cache import LoadedScene, SceneCache

_DECOY_SHARE = 0.08  # of the crops from scenes: close-ups of glossy things
_COLLAGE_SHARE = 0.4  # of the crops without polarization
_OBSTACLE_SHARE = 0.2
_NO_PRIOR_SHARE = 0.04
_BLIND_SHARE = 0.015


class Batch(NamedTuple):
    left: Tensor  # [B, 3, H, W] Stokes
    right: Tensor
    search: Tensor  # [B, 4]
    priors: Tensor  # [B, 2, PRIOR_CHANNELS, H/4, W/4] of both views
    match_px: Tensor  # [B, 1, H, W], NaN where unknown
    occluded: Tensor  # [B, 1, H, W] in {0, 1}
    glass: Tensor  # [B, 2, H, W] of both views in {0, 1}, NaN where unknown
    thing: Tensor  # [B, 1, H, W], and
    surface: Tensor  # [B, 1, H, W], as in LoadedScene
    obstacle: Tensor  # [B, 1, H, W] in {0, 1}
    blind: Tensor  # [B, 1, 1, 1]: 1 if the views have nothing in common, so that no match may be trusted

    @property
    def prior(self) -> Tensor:
        """As the network takes it, with the left views first."""
        return self.priors.transpose(0, 1).flatten(0, 1)


def _as_sensor(stokes: Tensor, sensor: str) -> Tensor:
    """A mosaic's Stokes images [2, 3, H, W] as a `plain` or a `crossed` rig would give them."""
    if sensor not in ("plain", "crossed"):
        return stokes
    seen = torch.zeros_like(stokes)
    seen[:, 0] = stokes[:, 0] + (sensor == "crossed") * torch.tensor([1, -1])[:, None, None] * stokes[:, 1]
    return seen


class CropSampler:
    def __init__(self, scenes: list[Scene], guided: bool = True, cache: SceneCache | None = None) -> None:
        """`guided` is the network's switch: without it there is no prior, and no mask for ordinary cameras."""
        self._cache, self._guided = cache or SceneCache(scenes), guided
        self._all = list(range(len(scenes)))
        self._polarized = [i for i, scene in enumerate(scenes) if scene.sensor.measures_polarization]

    def _draw(self, rng: Generator, polarized: bool) -> LoadedScene:
        """By preference one with glass, if it is for the polarized path."""
        for _ in range(2):
            scene = self._cache[int(rng.choice(self._polarized if polarized and self._polarized else self._all))]
            if not polarized or scene.glass[0, 0, ::8, ::8].any() or rng.random() < 0.5:
                break
        return scene

    def _crop(self, rng: Generator, size_px: tuple[int, int], sensor: str, for_matcher: bool) -> tuple[Crop, Tensor]:
        no_obstacle = torch.zeros(1, *size_px[::-1], dtype=torch.bool)
        if for_matcher and sensor == "plain" and rng.random() < _COLLAGE_SHARE:
            return collage_crop(rng, size_px), no_obstacle
        crop = crop_of(rng, self._draw(rng, sensor != "plain"), size_px, rng.random() < _DECOY_SHARE)
        near = for_matcher and rng.random() < _OBSTACLE_SHARE
        crop, obstacle = with_obstacle(rng, crop) if near else (crop, no_obstacle)
        stokes = photometric(rng, _as_sensor(crop.stokes, sensor), sensor != "plain")
        return crop._replace(stokes=_as_sensor(stokes, "plain" if sensor == "crossed" else sensor)), obstacle

    def _sample(self, rng: Generator, size_px: tuple[int, int], sensor: str, for_matcher: bool) -> tuple[Tensor, ...]:
        crop, obstacle = self._crop(rng, size_px, sensor, for_matcher)
        priors = torch.zeros(2, PRIOR_CHANNELS, size_px[1] // 4, size_px[0] // 4)
        if blind := for_matcher and rng.random() < _BLIND_SHARE:
            stokes, glass = blinded(rng, crop.stokes, crop.glass)
            crop = crop._replace(stokes=stokes, glass=glass)
        elif self._guided and rng.random() >= _NO_PRIOR_SHARE:
            crop, priors = with_mock_prior(rng, crop, obstacle, sensor != "plain")
        known_px = crop.match_px.nan_to_num()
        low_px = max(known_px.min().item() - rng.uniform(0, 200), -crop.cx_offset_px)
        high_px = known_px.max().item() + rng.uniform(0, 300)
        return (
            *crop.stokes,
            torch.tensor([low_px, high_px, crop.cx_offset_px, crop.focal_px], dtype=torch.float32),
            priors,
            crop.match_px,
            hidden_from_right(crop.match_px).float(),
            crop.glass,
            crop.thing[:1],
            crop.surface[:1],
            obstacle.float(),
            torch.full((1, 1, 1), float(blind)),
        )

    def batch(self, rng: Generator, size_px: tuple[int, int], sensors: list[str], for_matcher: bool = True) -> Batch:
        """A crop for each of `sensors`: "mono", "plain" or "crossed"."""
        samples = [self._sample(rng, size_px, sensor, for_matcher) for sensor in sensors]
        return Batch(*(torch.stack(part) for part in zip(*samples, strict=True)))
