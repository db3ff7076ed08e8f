"""Every form in which cameras send a frame, to the one that the rest of the package takes.

That is uint8 or uint16: a mosaic [H, W], four angles [H, W, 4] in `angle_order`, or a picture [H, W] or [H, W, 3].
"""

import numpy as np

from ..base.errors import InputError
from ..base.limits import check_size
from .sensor import SensorSettings
from .tiles import may_be_tiles, split_tiles

_FLOAT_WHITES = (1, 255, 4095, 65535)
_OVERSHOOT = 1.25  # of white, as interpolation gives at an edge
_SAMPLED_ROWS = 32
_LEAST_PHYSICAL_SHARE = 0.75  # of a Stokes image's light has a degree of polarization up to 1
_DEMOSAICED = "set sensor to 'angles' for four angle images or Stokes planes"


def _rows(frame: np.ndarray) -> np.ndarray:
    return frame[:: len(frame) // _SAMPLED_ROWS | 1]


def _roughness(rows: np.ndarray) -> float:
    """How much pixels differ from their neighbours behind the same filter, over how much they differ at all."""
    values = rows.astype(np.float32)
    return float(np.abs(values[:, 4:] - values[:, :-4]).mean() / (np.abs(values - values.mean()).mean() + 1e-6))


def _in_native_order(frame: np.ndarray) -> np.ndarray:
    """Some drivers send big-endian samples and call them little-endian. Read that way, a scene looks like noise."""
    rows = _rows(frame)
    return frame.byteswap() if _roughness(rows.byteswap()) < 0.5 * _roughness(rows) else frame


def _within_bit_depth(frame: np.ndarray, bit_depth: int) -> np.ndarray:
    if bit_depth == 16 or not frame.max() >> bit_depth:
        return frame
    spare_bits = 16 - bit_depth
    if np.bitwise_or.reduce(frame, None) % 2**spare_bits:
        raise InputError(f"the image holds the value {frame.max()}, which does not fit bit_depth {bit_depth}")
    return frame >> spare_bits  # that many bits, at the top of the 16


def _quantized(light: np.ndarray, settings: SensorSettings) -> np.ndarray:
    """Floats do not say what white is. The network is blind to it, so a wrong guess only misjudges the exposure."""
    top = 2**settings.bit_depth - 1
    brightest = float(light.max())
    whites = _FLOAT_WHITES if settings.bit_depth == 16 else (1, top)
    white = next((x for x in whites if brightest <= _OVERSHOOT * x), brightest)
    return (light * np.float32(top / white) + np.float32(0.5)).clip(0, top).astype(np.uint16)


def _stokes_planes(frame: np.ndarray) -> np.ndarray | None:
    """[H, W, 3], if the channels are a Stokes vector. OpenCV saves the first three backwards, and S3 is of no use."""
    sizes = np.abs(_rows(frame)).mean((0, 1))
    # No angle image is brighter than the two beside it together, so of four channels only S0 outweighs the rest.
    if len(sizes) == 4 and sizes.max() <= sizes.sum() / 2:
        return None
    stokes = frame[..., 2::-1] if sizes[2] > sizes[0] else frame[..., :3]
    s0, s1, s2 = np.moveaxis(_rows(stokes), 2, 0)
    if s0[np.hypot(s1, s2) <= 1.05 * s0].sum() < _LEAST_PHYSICAL_SHARE * np.abs(s0).sum():
        raise InputError(
            f"the image's {len(sizes)} channels are not four angles, nor S0, S1 and S2: S1 and S2 would outweigh S0"
        )
    return stokes


def _from_floats(frame: np.ndarray, settings: SensorSettings) -> np.ndarray:
    light = np.nan_to_num(frame.astype(np.float32), copy=False, posinf=0, neginf=0)
    may_be_stokes = settings.sensor == "angles" and light.shape[2:] in ((3,), (4,))
    if may_be_stokes and (stokes := _stokes_planes(light)) is not None:
        doubled_rad = 2 * np.radians(settings.channel_deg())
        malus = np.array([np.ones(4), np.cos(doubled_rad), np.sin(doubled_rad)], np.float32) / 2
        light = stokes @ malus
    return _quantized(light, settings)


def _without_copied_channels(frame: np.ndarray) -> np.ndarray:
    """[H, W] for a grey frame that an editor saved as RGB; any other as it is."""
    return frame[..., 0] if frame.shape[2:] == (3,) and (frame[..., :1] == frame).all() else frame


def _mosaic(frame: np.ndarray, settings: SensorSettings) -> np.ndarray:
    frame = _without_copied_channels(frame)
    if frame.ndim == 3:
        raise InputError(
            f"the image has {frame.shape[2]} channels, and a raw mosaic (sensor '{settings.sensor}') has 1: "
            f"{_DEMOSAICED}, or to 'plain' for an ordinary camera's colours"
        )
    height, width = frame.shape
    if width % 2 or height % 2:
        raise InputError(
            f"the image is {width}x{height}, but a mosaic has even sides; for ordinary cameras use sensor 'plain'"
        )
    return frame


def _angles(frame: np.ndarray) -> np.ndarray:
    frame = _without_copied_channels(frame)
    if frame.ndim == 3 and frame.shape[2] != 4:
        raise InputError(
            f"the image has {frame.shape[2]} channels of unsigned integers: sensor 'angles' takes four angles, "
            "or Stokes planes as floats or signed integers. For an ordinary camera's colours, set sensor to 'plain'"
        )
    if frame.ndim == 3:
        return frame
    if len(frame) % 2 or frame.shape[1] % 2 or not may_be_tiles(frame):
        raise InputError(
            "the image has 1 channel, and its quarters do not show one scene four times, as tiles of four angles "
            "would: for a raw mosaic, set sensor to 'mono' or 'color'"
        )
    return split_tiles(frame)


def standard_frame(frame: np.ndarray, settings: SensorSettings) -> np.ndarray:
    """A frame [H, W] or [H, W, C] of any number type, in the standard form. One that has it already is not copied."""
    if frame.ndim not in (2, 3) or frame.dtype.kind not in "uif":
        raise InputError(f"a frame is [H, W] or [H, W, C] numbers, and this is {frame.dtype} of shape {frame.shape}")
    check_size(frame.shape[1], frame.shape[0])
    frame = frame.astype(frame.dtype.newbyteorder("="), copy=False)
    if frame.shape[2:] == (1,):
        frame = frame[..., 0]
    if frame.dtype == np.uint16:
        frame = _within_bit_depth(_in_native_order(frame), settings.bit_depth)
    elif frame.dtype != np.uint8:
        frame = _from_floats(frame, settings)
    if settings.is_mosaic:
        return _mosaic(frame, settings)
    if settings.sensor == "angles":
        return _angles(frame)
    if frame.shape[2:] not in ((), (3,)):
        raise InputError(
            f"the image has {frame.shape[2]} channels, and sensor '{settings.sensor}' takes 1 or 3: {_DEMOSAICED}"
        )
    return frame
