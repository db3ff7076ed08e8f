"""One polarization camera in; intensity, Stokes, DoLP and AoLP out. It needs no calibration."""

import numpy as np
from std_msgs.msg import Header

from ..polarization.stokes import default_device
from ..polarization.view import PolarizationView
from .camera_node import CameraNode
from .outputs import POLARIZATION, Outputs
from .settings import CameraNodeSettings


class PolarizationNode(CameraNode[CameraNodeSettings]):
    def __init__(self) -> None:
        super().__init__("polarization_node", CameraNodeSettings, [""])
        self._outputs = Outputs(self, POLARIZATION)
        self.health.values["backend"] = f"torch on {default_device()}"

    def wanted(self) -> bool:
        return self._outputs.wanted()

    def process(self, frames: list[np.ndarray], header: Header, taken_after_ns: int) -> None:
        image = self.unrectified(frames[0])
        self.judge_exposure(frames[0], [image])
        self._outputs.publish(PolarizationView(image, self.parameters.current), header)
