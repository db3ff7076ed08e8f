"""Mixed float16, written into the model, so that PyTorch and a strongly typed TensorRT network compute alike.

Learned features are float16. Norms, the volumes, Sinkhorn, sampling grids and all arithmetic on disparity stay
float32: above 256 px, float16 steps by a quarter of a pixel.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ..network.compact import CompactMatcher
from ..network.correlation import Correlation
from ..network.injections import CorrelationWeight
from ..network.model import PolS2M2
from ..network.published.matcher import PublishedMatcher
from ..network.published.refiners import Enlarger, Filler, Stepper
from ..network.refiners import GlobalRefiner, LocalRefiner
from ..network.upsampler import Upsampler

# These do geometry themselves, so only their learned parts are halved.
_GEOMETRIC = (
    *(CompactMatcher, Correlation, CorrelationWeight, GlobalRefiner, LocalRefiner, Upsampler),
    *(PublishedMatcher, Filler, Stepper, Enlarger, nn.ModuleList),
)
_NORMS = (nn.LayerNorm, nn.GroupNorm)


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, (list, tuple)):
        items = [_cast(item, dtype) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value.to(dtype) if isinstance(value, Tensor) else value


def _run_in(module: nn.Module, inside: torch.dtype, outside: torch.dtype) -> None:
    module.register_forward_pre_hook(lambda _, inputs: _cast(inputs, inside))
    module.register_forward_hook(lambda _, __, output: _cast(output, outside))


def _halve_parts(module: nn.Module) -> None:
    for part in module.children():
        if isinstance(part, _GEOMETRIC):
            _halve_parts(part)
        elif not isinstance(part, _NORMS):
            _run_in(part, torch.float16, torch.float32)
            for layer in part.modules():
                if isinstance(layer, _NORMS):
                    _run_in(layer, torch.float32, torch.float16)
                elif not any(layer.children()):
                    layer.half()


def _fold_batch_norms(model: nn.Module) -> None:
    for block in list(model.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]


def mixed_float16(model: PolS2M2) -> PolS2M2:
    """A copy for inference. Its inputs and outputs are still float32."""
    model = copy.deepcopy(model).eval()
    _fold_batch_norms(model)
    _halve_parts(model)
    return model
