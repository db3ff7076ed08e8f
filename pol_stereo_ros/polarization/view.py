"""One camera's polarization, as arrays and pictures. Each is computed on first use, where the Stokes image lives."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from .sensor import SensorSettings
from .stokes import StokesImage, aolp_rad, dolp

_DISPLAY_GAMMA = 1 / 2.2


class PolarizationView:
    def __init__(self, image: StokesImage, settings: SensorSettings, stream: torch.cuda.Stream | None = None) -> None:
        """On a GPU, a `stream` of its own keeps the work from waiting behind later frames."""
        self._image = image
        self._stream = stream
        # An ordinary camera encodes for display itself.
        self._linear = settings.measures_polarization or settings.gamma != 1

    def _computed(self, work: Callable[[Tensor], Tensor]) -> np.ndarray:
        with torch.cuda.stream(self._stream) if self._stream else nullcontext():
            return work(self._image.stokes).cpu().numpy()

    def _for_display(self, stokes: Tensor) -> Tensor:
        light = (stokes[0] / 2).clamp(0, 1)
        return (255 * (light**_DISPLAY_GAMMA if self._linear else light)).round().to(torch.uint8)

    @cached_property
    def stokes(self) -> np.ndarray:
        """[H, W, 3] float32."""
        return self._computed(lambda stokes: stokes.permute(1, 2, 0).contiguous())

    @cached_property
    def dolp(self) -> np.ndarray:
        return self._computed(dolp)

    @cached_property
    def aolp_rad(self) -> np.ndarray:
        return self._computed(aolp_rad)

    @cached_property
    def saturated(self) -> np.ndarray:
        return self._computed(lambda _: self._image.saturated)

    @cached_property
    def intensity(self) -> np.ndarray:
        """[H, W] uint8, encoded for display."""
        return self._computed(self._for_display)

    @cached_property
    def preview(self) -> np.ndarray:
        """[H, W, 3] RGB: hue is AoLP, and colourfulness is DoLP. Saturated pixels stay grey."""
        strength = np.sqrt(np.minimum(2 * self.dolp, 1)) * ~self.saturated
        value = np.maximum(self.intensity, 200 * strength)
        hsv = np.dstack([self.aolp_rad * (180 / math.pi), 255 * strength, value]).astype(np.uint8)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
