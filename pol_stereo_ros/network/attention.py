"""Self- and cross-attention between the two views, along rows or over the whole image."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import zeroed


class Attention(nn.Module):
    """A pre-norm residual attention layer and its feed-forward layer."""

    def __init__(self, channels: int, heads: int, cross: bool) -> None:
        super().__init__()
        self.heads, self.cross = heads, cross
        self.norm = nn.LayerNorm(channels, elementwise_affine=False)
        self.query, self.key = nn.Linear(channels, channels, bias=False), nn.Linear(channels, channels, bias=False)
        self.value, self.out = nn.Linear(channels, channels), zeroed(nn.Linear(channels, channels, bias=False))
        self.feed = nn.Sequential(nn.Linear(channels, channels), nn.GELU(), zeroed(nn.Linear(channels, channels)))

    def forward(self, tokens: Tensor) -> Tensor:
        """[2N, L, C]: N sequences of the left view, then the same N of the right."""
        own = self.norm(tokens)
        source = torch.cat(own.chunk(2)[::-1]) if self.cross else own
        query, key, value = (
            x.reshape(*x.shape[:2], self.heads, -1).transpose(1, 2)
            for x in (self.query(own), self.key(source), self.value(source))
        )
        tokens = tokens + self.out(
            functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        )
        return tokens + self.feed(self.norm(tokens))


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
