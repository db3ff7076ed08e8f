"""Whether a frame's quarters and channels are what the settings take them for."""

import cv2
import numpy as np

from ..polarization.sensor import SensorSettings
from ..polarization.tiles import are_tiles
from .findings import Finding, Level

_READ_PX = 128  # rows that are read, at most twice over
_BLOCK_PX = 8  # of those; the mean evens out noise, and edges that fall between the polarizers
_LEAST_IMBALANCE = 0.001
_BETTER = 2.5


def _imbalances(frame: np.ndarray) -> dict[int, float]:
    """For each channel that may be crossed with the first: how unevenly the two crossed pairs then share the light."""
    step = len(frame) // _READ_PX | 1
    read = frame[::step, ::step].astype(np.float32)
    blocks = cv2.resize(read, None, fx=1 / _BLOCK_PX, fy=1 / _BLOCK_PX, interpolation=cv2.INTER_AREA).reshape(-1, 4)
    shares = blocks / (blocks.sum(1, keepdims=True) + 1e-6)
    # Only the variation counts, because a channel's own gain unbalances all of the image alike.
    shares -= np.median(shares, axis=0)
    return {partner: float(np.abs(shares[:, 0] + shares[:, partner]).mean()) for partner in (1, 2, 3)}


def crossed_with_first(settings: SensorSettings) -> int:
    """The channel that the settings take to be 90 degrees from the first."""
    angles_deg = settings.channel_deg()
    return angles_deg.index((angles_deg[0] + 90) % 180)


def measured_crossing(frame: np.ndarray, settings: SensorSettings) -> int:
    """The same from four angles [H, W, 4], where they tell. Crossed polarizers together pass half of any light."""
    imbalances = _imbalances(frame)
    stated = crossed_with_first(settings)
    best = min(imbalances, key=imbalances.__getitem__)
    return best if imbalances[stated] > max(_LEAST_IMBALANCE, _BETTER * imbalances[best]) else stated


def check_layout(frame: np.ndarray, settings: SensorSettings) -> Finding | None:
    """Speaks only of a fault."""
    if settings.sensor != "angles":
        if not are_tiles(np.atleast_3d(frame)[..., 0]):
            return None
        text = "the frame's quarters show one scene four times, as tiles of four angles do: set sensor to 'angles'"
        return Finding("layout", Level.ERROR, text)
    crossed = measured_crossing(frame, settings)
    if crossed == crossed_with_first(settings):
        return None
    text = (
        f"channels 1 and {crossed + 1} behave as crossed polarizers, which angle_order {settings.angle_order} does not "
        "say: set the order that the driver states, or measure it with `pol-stereo check`"
    )
    return Finding("layout", Level.ERROR, text)
