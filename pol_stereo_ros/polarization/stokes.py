"""Frames to Stokes vectors, DoLP and AoLP.

Angles run counter-clockwise from the image's x axis, as displayed. S0 is 2 where all four angles saturate.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..errors import InputError
from ..limits import check_size
from . import demosaic
from .sensor import SensorSettings

_SATURATED = 0.99  # of full scale; top-aligned 8-bit data ends at 0.996
_LUMA = (0.299, 0.587, 0.114)


class StokesImage(NamedTuple):
    stokes: Tensor  # [3, H, W]
    saturated: Tensor  # [H, W] bool: a clipped pixel went into this one, so its polarization is not to be trusted


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _checked(frame: np.ndarray, settings: SensorSettings) -> np.ndarray:
    """The frame as [H, W, C], if it is what the settings say."""
    if frame.dtype not in (np.uint8, np.uint16):
        raise InputError(f"the image holds {frame.dtype} values; only 8 and 16 bits are supported")
    frame = np.atleast_3d(frame)
    height, width, channels = frame.shape
    check_size(width, height)
    if settings.is_mosaic and channels == 3 and (frame[..., :1] == frame).all():
        frame, channels = frame[..., :1], 1  # a mosaic that an editor saved as RGB
    if channels not in {"angles": (4,), "plain": (1, 3)}.get(settings.sensor, (1,)):
        raise InputError(
            f"the image has {channels} channel(s), which does not fit sensor '{settings.sensor}': "
            "a raw mosaic ('mono', 'color') has 1, 'angles' has 4, and 'plain' has 1 or 3"
        )
    if settings.is_mosaic and (width % 2 or height % 2):
        raise InputError(
            f"the image is {width}x{height}, but a mosaic has even sides; for ordinary cameras use sensor 'plain'"
        )
    if frame.dtype == np.uint16 and settings.bit_depth < 16 and frame.max() >> settings.bit_depth:
        raise InputError(f"the image holds the value {frame.max()}, which does not fit bit_depth {settings.bit_depth}")
    return frame


def compute_stokes(
    frame: np.ndarray,
    settings: SensorSettings,
    device: torch.device | None = None,
    offset_px: tuple[int, int] = (0, 0),
    edge_guard: bool = True,
) -> StokesImage:
    """A uint8 or uint16 frame [H, W] or [H, W, C] to Stokes vectors; a mosaic's are half its size.

    `offset_px` is where the frame starts on the sensor (x, y), which shifts a mosaic's layout.
    """
    frame = _checked(frame, settings)
    white = 255 if frame.dtype == np.uint8 else 2**settings.bit_depth - 1
    raw = torch.from_numpy(np.require(frame, requirements=["C", "W"])).to(device or default_device())
    if settings.is_mosaic:
        planes = demosaic.split_cells(raw[..., 0].float())
    else:
        planes = raw.permute(2, 0, 1).float().contiguous()
    saturated = planes.amax(0) >= _SATURATED * white
    planes /= white
    if settings.black_level:
        planes = ((planes - settings.black_level) / (1 - settings.black_level)).clamp(min=0)
    if settings.gamma != 1:
        planes = planes ** (1 / settings.gamma)

    if settings.is_mosaic:
        planes = demosaic.luminance(planes) if settings.sensor == "color" else planes
        stokes = demosaic.stokes_from_cells(planes, settings.cell_deg(offset_px), edge_guard)
        saturated = _grown(_grown(saturated)) if settings.sensor == "color" else _grown(saturated)
    elif settings.sensor == "angles":
        cell_deg = settings.cell_deg()
        cells = planes[[angle // 45 for angle in cell_deg]]
        if demosaic.are_uninterpolated(cells):
            stokes, saturated = demosaic.stokes_from_cells(cells, cell_deg, edge_guard), _grown(saturated)
        else:
            stokes = torch.stack([planes.sum(0) / 2, planes[0] - planes[2], planes[1] - planes[3]])
    else:
        grey = planes[0] if len(planes) == 1 else torch.tensordot(planes.new_tensor(_LUMA), planes, 1)
        stokes = functional.pad(2 * grey[None], (0, 0, 0, 0, 0, 2))
    if settings.clockwise:
        stokes[2].neg_()
    return StokesImage(stokes, saturated)


def _grown(mask: Tensor) -> Tensor:
    padded = functional.pad(mask, (1, 1, 1, 1))
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def dolp(stokes: Tensor) -> Tensor:
    """Degree of linear polarization [H, W] in [0, 1] of Stokes [3, H, W]; 0 where there is no light."""
    return (torch.hypot(stokes[1], stokes[2]) / stokes[0].clamp(min=1e-9)).clamp(max=1)


def aolp_rad(stokes: Tensor) -> Tensor:
    """Angle of linear polarization [H, W] in [0, pi) of Stokes [3, H, W]."""
    angle = torch.atan2(stokes[2], stokes[1]) / 2 % math.pi
    return torch.where(angle < math.pi, angle, 0)  # a tiny negative angle rounds up to pi
