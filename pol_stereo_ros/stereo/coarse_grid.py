"""A coarse grid over the left view, on which whole surfaces are judged. Its N cells reach the image's corners."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..network.geodesic import distances

ROWS, COLUMNS = 48, 64
_BLOCK_PX = 8


class Lens(NamedTuple):
    """Scalars of the left view."""

    focal_px: Tensor
    cx_px: Tensor
    cy_px: Tensor


def as_grid(values: Tensor) -> Tensor:
    """[..., N] to [..., ROWS, COLUMNS]."""
    return values.reshape(*values.shape[:-1], ROWS, COLUMNS)


def _positions_px(size_px: int, count: int, device: torch.device) -> Tensor:
    return torch.arange(count, device=device) * ((int(size_px) - 1) / (count - 1))


def sampled(maps: Tensor) -> Tensor:
    """[C, H, W] to [C, N]: the pixel at each cell."""
    rows = (_positions_px(maps.shape[1], ROWS, maps.device) + 0.5).long()
    columns = (_positions_px(maps.shape[2], COLUMNS, maps.device) + 0.5).long()
    return maps.index_select(1, rows).index_select(2, columns).flatten(1)


def block_means(maps: Tensor, size: int = _BLOCK_PX) -> Tensor:
    """[C, H, W] to [C, H / size, W / size], rounded up. Padded first, because runtimes differ on `ceil_mode`."""
    height, width = map(int, maps.shape[1:])
    padded = functional.pad(maps[None], (0, -width % size, 0, -height % size), mode="replicate")
    return functional.avg_pool2d(padded, size)[0]


def averaged(maps: Tensor, block_px: int = _BLOCK_PX) -> Tensor:
    """[C, H, W] to [C, N]: the mean around each cell."""
    return functional.interpolate(block_means(maps, block_px)[None], (ROWS, COLUMNS), mode="bilinear")[0].flatten(1)


def enlarged(values: Tensor, like: Tensor) -> Tensor:
    """[C, N] to [C, H, W], at the size of `like` [H, W]. A plane stays exactly a plane."""
    return functional.interpolate(as_grid(values)[None], like.shape, mode="bilinear", align_corners=True)[0]


def cell_rays(like: Tensor, lens: Lens) -> Tensor:
    """[N, 3]: x / z, y / z and 1, for an image of the size of `like` [H, W]."""
    x = (_positions_px(like.shape[1], COLUMNS, like.device) - lens.cx_px) / lens.focal_px
    y = (_positions_px(like.shape[0], ROWS, like.device) - lens.cy_px) / lens.focal_px
    one = torch.ones(ROWS, COLUMNS, device=like.device)
    return torch.stack([x * one, y[:, None] * one, one], -1).flatten(0, 1)


def spread(values: Tensor, costs: Tensor) -> Tensor:
    """Sums of values [S, C, N] along rows and then columns, which fade by exp(-cost) over each cell of costs [S, N]."""
    costs = as_grid(costs)
    along_rows = torch.exp(-distances(costs)) @ as_grid(values).permute(0, 2, 3, 1)
    along_both = torch.exp(-distances(costs.transpose(1, 2))) @ along_rows.transpose(1, 2)
    return along_both.permute(0, 3, 2, 1).flatten(2)
