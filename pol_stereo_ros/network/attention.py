"""Self- and cross-attention between the two views, along rows or over the whole image."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import zeroed

_CODE = 16  # numbers that describe an offset along one axis


class Attention(nn.Module):
    """A pre-norm residual attention layer and its feed-forward layer."""

    def __init__(self, channels: int, heads: int, cross: bool) -> None:
        super().__init__()
        self.heads, self.cross = heads, cross
        self.norm = nn.LayerNorm(channels, elementwise_affine=False)
        self.query, self.key = nn.Linear(channels, channels, bias=False), nn.Linear(channels, channels, bias=False)
        self.value, self.out = nn.Linear(channels, channels), zeroed(nn.Linear(channels, channels, bias=False))
        self.feed = nn.Sequential(nn.Linear(channels, channels), nn.GELU(), zeroed(nn.Linear(channels, channels)))

    def forward(self, tokens: Tensor, position: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """[2N, L, C]: N sequences of the left view, then the same N of the right.

        `position` turns the attention [2N, heads, L, L] into a term that is added to each head's result.
        """
        own = self.norm(tokens)
        source = torch.cat(own.chunk(2)[::-1]) if self.cross else own
        query, key, value = (
            x.reshape(*x.shape[:2], self.heads, -1).transpose(1, 2)
            for x in (self.query(own), self.key(source), self.value(source))
        )
        if position is None:
            read = functional.scaled_dot_product_attention(query, key, value)
        else:
            attention = torch.softmax(query * (self.key.out_features / self.heads) ** -0.5 @ key.transpose(2, 3), -1)
            read = attention @ value + position(attention)
        tokens = tokens + self.out(read.transpose(1, 2).flatten(2))
        return tokens + self.feed(self.norm(tokens))


def _offset_codes(count: int, device: torch.device) -> Tensor:
    """[count, count, _CODE]: for each query and key along an axis, a soft one-hot code of their offset."""
    index = torch.arange(count, device=device).float()
    offset = torch.tanh(3 * (index[:, None] - index - 1) / count)
    centres = torch.arange(_CODE, device=device) * (2 / (_CODE - 1)) - 1
    phase = (3.1415 * 2 * _CODE / 5 * (centres - offset[..., None])).abs().clamp(min=1e-6)  # the weights' own pi
    code = torch.sin(phase) / phase
    return 0.5 * code / torch.sqrt((code * code).sum(-1, keepdim=True))


class FlatAttention(nn.Module):
    """Self-attention over a whole image. With `positional`, each token also learns where it looked."""

    def __init__(self, layer: Attention, positional: bool) -> None:
        super().__init__()
        self.layer = layer
        self.position = nn.Linear(2 * _CODE, layer.key.out_features // layer.heads) if positional else None

    def forward(self, features: Tensor) -> Tensor:
        """[B, C, H, W] in and out."""
        batch, channels, height, width = features.shape

        def where_it_looked(attention: Tensor) -> Tensor:
            # The codes are separable, so the attention's two marginals are all that they need.
            assert self.position is not None
            grid = attention.reshape(-1, height, width, height, width)
            across = grid.sum(3)[..., None, :] @ _offset_codes(width, grid.device).to(grid.dtype)
            down = grid.sum(4)[..., None, :] @ _offset_codes(height, grid.device).to(grid.dtype)[:, None]
            return self.position(torch.cat([across, down], -1).reshape(batch, -1, height * width, 2 * _CODE))

        tokens = features.permute(0, 2, 3, 1).reshape(batch, -1, channels)
        tokens = self.layer(tokens, None if self.position is None else where_it_looked)
        return tokens.reshape(batch, height, width, channels).permute(0, 3, 1, 2)


class StereoAttention(nn.Module):
    """Cross-attention, then self-attention."""

    def __init__(self, channels: int, heads: int, rows: bool) -> None:
        super().__init__()
        self.rows = rows
        self.layers = nn.Sequential(Attention(channels, heads, cross=True), Attention(channels, heads, cross=False))

    def forward(self, features: Tensor) -> Tensor:
        """[2B, C, H, W], the left views first."""
        batch, channels, height, width = features.shape
        tokens = features.permute(0, 2, 3, 1).reshape(-1, width if self.rows else height * width, channels)
        return self.layers(tokens).reshape(batch, height, width, channels).permute(0, 3, 1, 2)
