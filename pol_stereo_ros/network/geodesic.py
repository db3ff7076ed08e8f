"""Spreading evidence along rows and columns, as far as learned edges allow.

The inside of a glass has nothing of its own to match. These weights carry its outline's evidence
inwards and stop at the outline. They are dense matrices, so spreading is one matrix product.
"""

import torch
from torch import Tensor
from torch.nn import functional

_FARTHEST = 30.0  # keeps weights clear of denormals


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


def _by_offset(volume: Tensor) -> Tensor:
    """out[..., i, k] = volume[..., i, (i + k) % W], so that a column holds one disparity."""
    width = volume.shape[-1]
    flat = functional.pad(torch.cat([volume, volume], -1).flatten(-2), (0, width))
    return flat.unflatten(-1, (width, 2 * width + 1))[..., :width]


def _by_column(volume: Tensor) -> Tensor:
    """The inverse of `_by_offset`."""
    width = volume.shape[-1]
    flat = torch.cat([volume, volume], -1).flatten(-2)[..., width:]
    return flat.unflatten(-1, (width, 2 * width - 1))[..., :width]


def aggregate(volume: Tensor, costs: tuple[Tensor, Tensor], log_weight: Tensor) -> Tensor:
    """Average the all-pairs `volume` [B, H, W, W] over pixels at equal disparity.

    `log_weight` [B, 2, H, W] is each pixel's say along its row and along its column.
    """
    along_rows = torch.softmax(log_weight[:, 0, :, None] - distances(costs[0]), -1)
    along_columns = torch.softmax(log_weight[:, 1].transpose(1, 2)[:, :, None] - distances(costs[1]), -1)
    volume = _by_column(along_rows @ _by_offset(volume))
    return (along_columns @ volume.transpose(1, 2)).transpose(1, 2)


def fills(match: Tensor, costs: tuple[Tensor, Tensor], log_trust: Tensor) -> tuple[Tensor, Tensor]:
    """Trusted matches, spread over the area, the column, the row, and from the left alone.

    `match` and `log_trust` are [B, 1, H, W]. Returns the four means and the log of their support, each [B, 4, H, W].
    The left is where the background of a half-occluded pixel lies.
    """
    trust = torch.exp(log_trust[:, 0])
    sums = torch.stack([trust * match[:, 0], trust], -1)
    along_rows, along_columns = (torch.exp(-distances(cost)) for cost in costs)
    row, left = along_rows @ sums, (along_rows * torch.ones_like(along_rows[0, 0]).tril()) @ sums
    vertical = (along_columns @ torch.cat([row, sums], -1).transpose(1, 2)).transpose(1, 2)
    spread = torch.cat([vertical, row, left], -1).permute(0, 3, 1, 2)
    return spread[:, 0::2] / spread[:, 1::2], torch.log(spread[:, 1::2])
