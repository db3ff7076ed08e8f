"""Frames to Stokes vectors, DoLP and AoLP.

Angles run counter-clockwise from the image's x axis, as displayed. S0 is 2 where all four angles saturate.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from . import demosaic
from .cpu_demosaic import stokes_from_mosaic
from .frames import standard_frame
from .sensor import SensorSettings

_SATURATED = 0.99  # of full scale; top-aligned 8-bit data ends at 0.996
_LUMA = (0.299, 0.587, 0.114)


class StokesImage(NamedTuple):
    stokes: Tensor  # [3, H, W]
    saturated: Tensor  # [H, W] bool: a clipped pixel went into this one, so its polarization is not to be trusted


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _cells(angles: Tensor, settings: SensorSettings) -> Tensor:
    """Four angle images [4, H, W], in the order of a mosaic's cell."""
    return torch.stack([angles[settings.channel_deg().index(angle)] for angle in settings.cell_deg()])


def raw_frame(frame: np.ndarray, settings: SensorSettings) -> tuple[Tensor, bool]:
    """The host's share of the work: the checked frame [H, W, C], and whether it still needs demosaicing."""
    raw = torch.from_numpy(np.require(np.atleast_3d(standard_frame(frame, settings)), requirements=["C", "W"]))
    if settings.sensor == "angles":
        rows = raw[:: max(len(raw) // 256, 1)].permute(2, 0, 1).float()
        return raw, demosaic.are_uninterpolated(_cells(rows, settings))
    return raw, settings.is_mosaic


def _light(shares: Tensor, settings: SensorSettings) -> Tensor:
    if settings.black_level:
        shares = ((shares - settings.black_level) / (1 - settings.black_level)).clamp(min=0)
    return shares if settings.gamma == 1 else shares ** (1 / settings.gamma)


def _cell_deg(settings: SensorSettings, offset_px: tuple[int, int]) -> list[int]:
    return settings.cell_deg(offset_px if settings.is_mosaic else (0, 0))


def white_level(dtype: torch.dtype, settings: SensorSettings) -> int:
    return 255 if dtype == torch.uint8 else 2**settings.bit_depth - 1


def _compiled_stokes(
    raw: Tensor, white: int, settings: SensorSettings, cell_deg: list[int], guard: bool
) -> StokesImage:
    levels = _light(torch.arange(white + 1) / white, settings).numpy()
    mix = np.array(demosaic.stokes_mix(cell_deg), np.float32)
    mix[1] *= -1 if settings.clockwise else 1
    clipped = levels[math.ceil(_SATURATED * white)]
    return StokesImage(
        *map(torch.from_numpy, stokes_from_mosaic(raw[..., 0].numpy(), levels, clipped, mix, np.float32(guard)))
    )


def tensor_stokes(
    raw: Tensor, white: int, interleaved: bool, settings: SensorSettings, offset_px: tuple[int, int], guard: bool
) -> StokesImage:
    """`stokes_from_raw` in tensor operations alone, which can be exported. `raw` may have any type."""
    planes = (
        demosaic.split_cells(raw[..., 0].float()) if settings.is_mosaic else raw.permute(2, 0, 1).float().contiguous()
    )
    saturated = planes.amax(0) >= _SATURATED * white
    planes = _light(planes / white, settings)
    if settings.sensor == "color":
        planes, saturated = demosaic.luminance(planes), _grown(saturated)
    if interleaved:
        cells = planes if settings.is_mosaic else _cells(planes, settings)
        stokes = demosaic.stokes_from_cells(cells, _cell_deg(settings, offset_px), guard)
        saturated = _grown(saturated)
    elif settings.sensor == "angles":
        behind = dict(zip(settings.channel_deg(), planes, strict=True))
        stokes = torch.stack([planes.sum(0) / 2, behind[0] - behind[90], behind[45] - behind[135]])
    else:
        grey = planes[0] if len(planes) == 1 else _LUMA[0] * planes[0] + _LUMA[1] * planes[1] + _LUMA[2] * planes[2]
        stokes = functional.pad(2 * grey[None], (0, 0, 0, 0, 0, 2))
    if settings.clockwise:
        stokes = torch.cat([stokes[:2], -stokes[2:]])
    return StokesImage(stokes, saturated)


def stokes_from_raw(
    raw: Tensor, interleaved: bool, settings: SensorSettings, offset_px: tuple[int, int], edge_guard: bool
) -> StokesImage:
    """The device's share, on what `raw_frame` returned. It never waits for the device."""
    white = white_level(raw.dtype, settings)
    if raw.is_cpu and interleaved and settings.sensor != "color":
        if settings.sensor == "angles":
            raw = functional.pixel_shuffle(_cells(raw.permute(2, 0, 1).int(), settings), 2).to(raw.dtype)[0, ..., None]
        return _compiled_stokes(raw, white, settings, _cell_deg(settings, offset_px), edge_guard)
    return tensor_stokes(raw, white, interleaved, settings, offset_px, edge_guard)


def compute_stokes(
    frame: np.ndarray,
    settings: SensorSettings,
    device: torch.device | None = None,
    offset_px: tuple[int, int] = (0, 0),
    edge_guard: bool = True,
) -> StokesImage:
    """A frame [H, W] or [H, W, C], in any form that `standard_frame` takes, to Stokes vectors.

    A mosaic's are half its size. `offset_px` is where the frame starts on the sensor (x, y), which shifts its layout.
    """
    raw, interleaved = raw_frame(frame, settings)
    return stokes_from_raw(raw.to(device or default_device()), interleaved, settings, offset_px, edge_guard)


def _grown(mask: Tensor) -> Tensor:
    for dim in (0, 1):
        mask = mask | demosaic.shifted(mask, dim, 1) | demosaic.shifted(mask, dim, -1)
    return mask


def dolp(stokes: Tensor) -> Tensor:
    """Degree of linear polarization [H, W] in [0, 1] of Stokes [3, H, W]; 0 where there is no light."""
    return (torch.hypot(stokes[1], stokes[2]) / stokes[0].clamp(min=1e-9)).clamp(max=1)


def aolp_rad(stokes: Tensor) -> Tensor:
    """Angle of linear polarization [H, W] in [0, pi) of Stokes [3, H, W]."""
    angle = torch.atan2(stokes[2], stokes[1]) / 2 % math.pi
    return torch.where(angle < math.pi, angle, 0)  # a tiny negative angle rounds up to pi
