"""Spreading evidence along rows and columns, as far as learned edges allow.

The inside of a glass has nothing of its own to match. These weights carry its outline's evidence
inwards and stop at the outline. They are dense matrices, so spreading is one matrix product.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .layers import Float16Module

_FARTHEST = 30.0  # keeps weights clear of denormals
_RIDGE = 1.0  # squared pixels; trusted points that span less than this give no slope


def distances(step_cost: Tensor) -> Tensor:
    """[..., N] costs of stepping onto each pixel from the one before, to [..., N, N] costs between pixels."""
    count = step_cost.shape[-1]
    # A product, because TensorRT turns a cumulative sum into a loop.
    position = step_cost @ torch.ones(count, count, device=step_cost.device).triu()
    return (position[..., :, None] - position[..., None, :]).abs().clamp(max=_FARTHEST)


def step_costs(logits: Tensor, glass: Tensor) -> tuple[Tensor, Tensor]:
    """Costs along rows [B, H, W] and columns [B, W, H], from logits [B, 2, H, W] and glass [B, 1, H, W]."""
    padded = functional.pad(glass, (1, 0, 1, 0), mode="replicate")
    outline = torch.cat([glass - padded[..., 1:, :-1], glass - padded[..., :-1, 1:]], 1)
    costs = functional.softplus(logits - 1.5 * glass) + 2 * outline * outline
    return costs[:, 0], costs[:, 1].transpose(1, 2)


def _mixed_at_equal_disparity(weights: Tensor, volume: Tensor) -> Tensor:
    """out[..., i, j] is the sum over n of weights[..., i, n] * volume[..., n, (j + n - i) % W]. All are [B, H, W, W].

    Read in rows that are one longer, a matrix has its diagonals as columns. That is much quicker than a gather.
    """
    batch, height, width = volume.shape[:3]
    x = torch.arange(width + 1, device=volume.device)
    upper = x[:, None] < x[1:]
    # The part below the diagonal moves down a row, so that each diagonal wraps round.
    spaced = torch.where(upper, functional.pad(volume, (0, 0, 0, 1)), functional.pad(volume, (0, 0, 1, 0)))
    mixed = (weights @ spaced.reshape(batch, height, width, -1)).reshape(batch, height, -1, width)
    return torch.where(upper[:-1], mixed[:, :, :-1], mixed[:, :, 1:])


class Aggregation(Float16Module):
    """Means of similarities, which is most of the matcher's memory traffic."""

    def forward(self, volume: Tensor, along_rows: Tensor, along_columns: Tensor) -> Tensor:
        """Average the all-pairs `volume` [B, H, W, W] over pixels at equal disparity, by `mixing_weights`."""
        volume = _mixed_at_equal_disparity(along_rows, volume)
        return (along_columns @ volume.transpose(1, 2)).transpose(1, 2)


def mixing_weights(costs: tuple[Tensor, Tensor], log_weight: Tensor) -> tuple[Tensor, Tensor]:
    """Along rows [B, H, W, W] and columns [B, W, H, H]. `log_weight` [B, 2, H, W] is each pixel's say along each."""
    along_rows = torch.softmax(log_weight[:, 0, :, None] - distances(costs[0]), -1)
    along_columns = torch.softmax(log_weight[:, 1].transpose(1, 2)[:, :, None] - distances(costs[1]), -1)
    return along_rows, along_columns


def _planes(means: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Each pixel's value on its least-squares planes, from `spread_trusted`'s weighted means [B, 5 + 3N, H, W]."""
    mean_x, mean_y, xx, xy, yy = means[:, :5].chunk(5, 1)
    mean, with_x, with_y = means[:, 5:].chunk(3, 1)
    xx, xy, yy = xx - mean_x * mean_x + _RIDGE, xy - mean_x * mean_y, yy - mean_y * mean_y + _RIDGE
    with_x, with_y = with_x - mean * mean_x, with_y - mean * mean_y
    rise = (yy * with_x - xy * with_y) * (x - mean_x) + (xx * with_y - xy * with_x) * (y - mean_y)
    return mean + rise / (xx * yy - xy * xy).clamp(min=_RIDGE**2)


def spread_trusted(values: Tensor, costs: tuple[Tensor, Tensor], log_trust: Tensor) -> tuple[list[Tensor], Tensor]:
    """Trusted `values` [B, N, H, W], spread to every pixel; `log_trust` is [B, 1, H, W].

    For each of the N, returns [B, 5, H, W]: its mean over the area, the column, the row, and from the left alone,
    where the background of a half-occluded pixel lies; then the plane that fits the area, which is right for a pane.
    Also returns the log of the four means' support, [B, 4, H, W].
    """
    count, height, width = values.shape[1:]
    one = torch.ones_like(log_trust)
    x = one * (torch.arange(width, device=one.device) - width / 2)
    y = one * (torch.arange(height, device=one.device) - height / 2)[:, None]
    moments = torch.cat([one, x, y, x * x, x * y, y * y, values, values * x, values * y], 1)
    moments, sums = ((torch.exp(log_trust) * z).permute(0, 2, 3, 1) for z in (moments, torch.cat([one, values], 1)))
    along_rows, along_columns = (torch.exp(-distances(cost)) for cost in costs)
    from_left = along_rows * torch.ones_like(along_rows[0, 0]).tril()
    row_moments = along_rows @ moments
    vertical = (along_columns @ torch.cat([row_moments, sums], -1).transpose(1, 2)).permute(0, 3, 2, 1)
    area, column = vertical.split([6 + 3 * count, 1 + count], 1)
    row, left = row_moments.permute(0, 3, 1, 2), (from_left @ sums).permute(0, 3, 1, 2)
    support = torch.cat([z[:, :1] for z in (area, column, row, left)], 1)
    totals = area[:, 6:], column[:, 1:], row[:, 6:], left[:, 1:]
    planes = _planes(area[:, 1:] / area[:, :1], x, y)
    means = [torch.cat([z[:, i : i + 1] for z in totals], 1) / support for i in range(count)]
    return [torch.cat([means[i], planes[:, i : i + 1]], 1) for i in range(count)], torch.log(support)
