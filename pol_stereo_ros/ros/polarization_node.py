"""One polarization camera in; intensity, Stokes, DoLP, AoLP and the glass mask out. It needs no calibration."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ..diagnostics.levels import check_exposure
from ..io.pictures import as_bytes, overlay_picture
from ..polarization.stokes import default_device
from ..polarization.view import PolarizationView
from ..settings import MaskSettings
from ..stereo.segmenting import Segmenting
from .camera_node import CameraNode
from .messages import image_message
from .outputs import POLARIZATION, Outputs, Table
from .settings import CameraNodeSettings


@dataclass(frozen=True)
class PolarizationNodeSettings(CameraNodeSettings, MaskSettings):
    pass


class _Glass(NamedTuple):
    probability: np.ndarray
    mask: np.ndarray
    view: PolarizationView


_GLASS: Table[_Glass] = {
    "transparency/probability": (Image, lambda glass, header: image_message(glass.probability, header)),
    "transparency/mask": (Image, lambda glass, header: image_message(as_bytes(glass.mask), header)),
    "transparency/overlay": (
        Image,
        lambda glass, header: image_message(overlay_picture(glass.view.intensity, glass.mask), header),
    ),
}


class PolarizationNode(CameraNode[PolarizationNodeSettings]):
    def __init__(self) -> None:
        super().__init__("polarization_node", PolarizationNodeSettings, [""])
        self._outputs, self._glass_outputs = Outputs(self, POLARIZATION), Outputs(self, _GLASS)
        self.health.values["backend"] = f"torch on {default_device()}"

    @cached_property
    def _segmenting(self) -> Segmenting:
        """Loaded for the first subscriber, so that a node which gives only DoLP downloads nothing."""
        return Segmenting(self.parameters.current)

    def wanted(self) -> bool:
        return self._outputs.wanted() or self._glass_outputs.wanted()

    def process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        image, settings = self.unrectified(frames[0]), self.parameters.current
        self.health.set("frame", [check_exposure(frames[0], self.parameters.current)])
        view = PolarizationView(image, settings)
        self._outputs.publish(view, header)
        if self._glass_outputs.wanted():
            probability = self._segmenting(image)
            self._glass_outputs.publish(
                _Glass(probability, probability > settings.transparency_threshold, view), header
            )
