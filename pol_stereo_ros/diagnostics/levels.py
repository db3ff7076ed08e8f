"""Whether a frame's exposure can be used."""

import numpy as np

from ..polarization.sensor import SensorSettings
from .findings import Finding, Level

_SATURATED = 0.99
_BLACK = 0.03
_MAX_SATURATED_SHARE = 0.25


def sample(frame: np.ndarray) -> np.ndarray:
    """Some 10,000 pixels from all over a frame. The step is odd, so that it meets every filter of a mosaic."""
    step = len(frame) // 100 | 1
    return frame[::step, ::step]


def shares_of_white(values: np.ndarray, frame: np.ndarray, settings: SensorSettings) -> np.ndarray:
    return values / np.float32(255 if frame.dtype == np.uint8 else 2**settings.bit_depth - 1)


def is_blank(frame: np.ndarray) -> bool:
    """Whether a frame has one value only, as a capped or a dazzled camera may send time after time."""
    return not np.ptp(sample(frame))


def check_exposure(frame: np.ndarray, settings: SensorSettings) -> Finding:
    shares = shares_of_white(sample(frame), frame, settings)
    values = {"saturated_share": float(np.mean(shares >= _SATURATED))}
    if values["saturated_share"] > _MAX_SATURATED_SHARE:
        text = "over a quarter of the image is saturated: shorten the exposure"
    elif frame.dtype == np.uint16 and settings.bit_depth == 16 and shares.max() <= 1 / 16:
        text = "the image is black, or has 12 bits in the low end of 16: check the lens cap, or set bit_depth to 12"
    elif shares.max() - settings.black_level < _BLACK:
        text = "the image is black: check the lens cap and the exposure"
    else:
        return Finding("exposure", Level.OK, f"{values['saturated_share']:.1%} of the pixels are saturated", values)
    return Finding("exposure", Level.WARNING, text, values)
