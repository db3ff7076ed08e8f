"""Mixed precision, written into the model, so that PyTorch and every backend that reads its export compute alike.

Learned features have 16 bits. Norms, correlation, Sinkhorn, sampling grids and all arithmetic on disparity stay
float32: above 256 px, float16 steps by a quarter of a pixel, and bfloat16 by two.
"""

import copy
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..network.layers import FeatureModule, Float16Module

Model = TypeVar("Model", bound=nn.Module)
_NORMS = (nn.LayerNorm, nn.GroupNorm)


def cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, (list, tuple)):
        items = [cast(item, dtype) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value.to(dtype) if isinstance(value, Tensor) and value.is_floating_point() else value


def _run_in(module: nn.Module, inside: torch.dtype, outside: torch.dtype) -> None:
    module.register_forward_pre_hook(lambda _, inputs: cast(inputs, inside))
    module.register_forward_hook(lambda _, __, output: cast(output, outside))


def _holds_only_features(part: nn.Module) -> bool:
    """A part that declares nothing keeps its own arithmetic in float32, which is always safe."""
    from_pytorch = type(part).__module__.startswith("torch.") and not isinstance(part, nn.ModuleList)
    return from_pytorch or isinstance(part, FeatureModule)


def feature_parts(module: nn.Module) -> Iterator[nn.Module]:
    """The largest parts that may run in 16 bits."""
    for part in module.children():
        if not _holds_only_features(part):
            yield from feature_parts(part)
        elif not isinstance(part, _NORMS):
            yield part


def _halve_parts(module: nn.Module, dtype: torch.dtype) -> None:
    for part in feature_parts(module):
        _run_in(part, dtype, torch.float32)
        for layer in part.modules():
            if isinstance(layer, _NORMS):
                _run_in(layer, torch.float32, dtype)
            elif not any(layer.children()):
                layer.to(dtype)


def _fold_batch_norms(model: nn.Module) -> None:
    for block in list(model.modules()):
        if isinstance(block, nn.Sequential) and len(block) > 1 and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]


def with_features_in(model: Model, dtype: torch.dtype) -> Model:
    """A copy for inference, in float16 or bfloat16. Its inputs and outputs are still float32."""
    model = copy.deepcopy(model).eval()
    _fold_batch_norms(model)
    _halve_parts(model, dtype)
    for part in model.modules():
        if isinstance(part, Float16Module) and dtype == torch.float16:
            _run_in(part, dtype, torch.float32)
    return model


def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies in bfloat16 itself. Emulated, that is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()
