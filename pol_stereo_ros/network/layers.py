"""Small building blocks. None normalizes by an image's own statistics, which would erase polarization's magnitude."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = TypeVar("Layer", nn.Conv2d, nn.Linear)


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, gain: float = 1.0
) -> nn.Conv2d:
    """A convolution that keeps pixel centres in place: use kernel 4 with stride 2."""
    layer = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel - 1) // 2, dilation)
    nn.init.normal_(layer.weight, std=gain * (inputs * kernel * kernel) ** -0.5)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def conv_relu(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, batch_norm: bool = False
) -> nn.Sequential:
    norm = [nn.BatchNorm2d(outputs, momentum=0.02)] if batch_norm else []
    return nn.Sequential(conv(inputs, outputs, kernel, stride, dilation, gain=1.4), *norm, nn.ReLU(inplace=True))


def zeroed(layer: Layer) -> Layer:
    """The layer, starting out with no effect on the sum that it joins."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class FeatureModule(nn.Module):
    """Declares that a part computes learned features alone, so that all of it but its norms may run in float16."""


class Float16Module(nn.Module):
    """Declares that a part may run in float16, but needs more digits than bfloat16 has."""


class Residual(FeatureModule):
    def __init__(self, channels: int, batch_norm: bool = False, dilation: int = 1, silent: bool = False) -> None:
        """A `silent` block starts out changing nothing, so it can join a trained network."""
        super().__init__()
        self.body = nn.Sequential(
            conv_relu(channels, channels, dilation=dilation, batch_norm=batch_norm),
            conv(channels, channels, gain=0 if silent else 0.3),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


def pooled(x: Tensor, size: int) -> Tensor:
    """Block means of a few channels, each as an image of its own: OpenVINO would pad them to eight."""
    batch, channels, height, width = x.shape
    return functional.avg_pool2d(x.reshape(-1, 1, height, width), size).reshape(batch, channels, height // size, -1)


def local_mean(x: Tensor, size: int) -> Tensor:
    return functional.avg_pool2d(x, size, 1, size // 2, count_include_pad=False)


def neighbours(x: Tensor, offsets: list[tuple[int, int]]) -> Tensor:
    """[B, 1, H, W] to [B, N, H, W]: the value at each (dy, dx), repeating the border."""
    reach = max(abs(step) for offset in offsets for step in offset)
    height, width = x.shape[2:]
    padded = functional.pad(x, (reach,) * 4, mode="replicate")
    return stacked(
        [padded[..., reach + dy : reach + dy + height, reach + dx : reach + dx + width] for dy, dx in offsets]
    )


def warped(right: Tensor, match: Tensor) -> Tensor:
    """The right view [B, C, H, W] as the left one would see it at matches [B, 1, h, w], in pixels of that size."""
    height, width = right.shape[2:]
    shift = functional.interpolate(match * (2 / match.shape[3]), (height, width), mode="bilinear")[:, 0]
    x = (2 * torch.arange(width, device=right.device) + 1) / width - 1 - shift
    y = ((2 * torch.arange(height, device=right.device) + 1) / height - 1)[:, None].expand_as(x)
    return functional.grid_sample(right, torch.stack([x, y], 1).permute(0, 2, 3, 1), align_corners=False)


def squashed(difference: Tensor) -> Tensor:
    """Keeps small differences of disparity legible beside large ones."""
    return difference / (1 + difference.abs() / 2)


def logit(probability: Tensor, margin: float = 1e-6) -> Tensor:
    """The logit of a probability that is kept `margin` away from 0 and 1."""
    probability = probability.clamp(margin, 1 - margin)
    return torch.log(probability / (1 - probability))


def stacked(planes: Sequence[Tensor]) -> Tensor:
    """Concatenated channels. Flattened first, or OpenVINO would interleave each thin part by itself, slowly."""
    height, width = planes[0].shape[2:]
    return torch.cat([x.flatten(2) for x in planes], 1).reshape(planes[0].shape[0], -1, height, width)


def split_conv(layer: nn.Conv2d, x: Tensor, parts: int) -> list[Tensor]:
    """`layer(x).chunk(parts, 1)` for a 1x1 convolution, without the copies."""
    assert layer.bias is not None
    weights = zip(layer.weight.chunk(parts), layer.bias.chunk(parts), strict=True)
    return [functional.conv2d(x.to(weight.dtype), weight, bias).to(x.dtype) for weight, bias in weights]


def packed(*planes: Tensor) -> Tensor:
    """Concatenated channels, in the memory order that convolutions run fastest on."""
    return stacked(planes).contiguous(memory_format=torch.channels_last)
