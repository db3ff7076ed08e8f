"""Which left pixels the right camera cannot see, from their matches alone."""

import torch
from torch import Tensor


def right_columns(match_px: Tensor) -> tuple[Tensor, Tensor]:
    """For matches [..., W]: the nearest column of the right image, and whether the match lies inside it."""
    width = match_px.shape[-1]
    x = (torch.arange(width, device=match_px.device) - match_px).round()
    return x.nan_to_num().clamp(0, width - 1).long(), (x >= 0) & (x < width)


def hidden_from_right(match_px: Tensor) -> Tensor:
    """[..., W] bool: the match leaves the right image, or a nearer surface takes the same right pixel."""
    columns, inside = right_columns(match_px)
    claims = torch.where(inside, match_px, -torch.inf)
    nearest = torch.full_like(match_px, -torch.inf).scatter_reduce(-1, columns, claims, "amax")
    return ~inside | (nearest.gather(-1, columns) > match_px + 1.5)
