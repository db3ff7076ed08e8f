"""The prior and the network for one image size, on one backend and in one precision."""

import copy
from contextlib import nullcontext
from functools import partial

import torch
from torch import Tensor, nn

from ..network.backbone import PATCH_PX
from ..network.config import NetworkConfig
from ..network.output import Predictions
from ..network.prior import PRIOR_CHANNELS, Prior, at_quarter_size, patch_grid
from .backends import Choice
from .exporting import Graph, Runner, Shapes
from .graph import InferenceGraph, Probe, both_pictures, int8_prior_graph, network_graph, pictures_graph, prior_graph
from .handover import Handover
from .precision import cpu_has_bfloat16, with_features_in


def feature_type(choice: Choice, config: NetworkConfig) -> torch.dtype:
    """What the learned features of the segmenter and the matcher are computed in."""
    if choice.precision == "float32":
        return torch.float32
    if choice.on_gpu:
        return torch.float16
    suited = config.matcher == "compact"  # S2M2's published matchers lose accuracy in bfloat16
    return torch.bfloat16 if suited and choice.backend == "openvino" and cpu_has_bfloat16() else torch.float32


def _eager(module: nn.Module, device: torch.device, bfloat16: bool) -> Runner:
    if device.type != "cpu":
        module = copy.deepcopy(module)  # the original stays on the host, where it is exported
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def run(*inputs: Tensor) -> list[Tensor]:
        # cuDNN would round float32 to TF32's ten bits.
        exact = torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()
        with exact, torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            outputs = module(*inputs)
        return [x.float() for x in ([outputs] if isinstance(outputs, Tensor) else outputs)]

    return run


def _start(graph: Graph, shapes: Shapes, choice: Choice, meanwhile: bool, bfloat16: bool = False) -> Runner:
    """With `bfloat16`, a backend that can do so runs all of the graph in it."""
    if choice.backend == "tensorrt":
        return choice.engine(graph, shapes)
    if choice.backend == "onnxruntime":
        from .onnx_runtime import OnnxRunner

        return OnnxRunner(graph, shapes)
    if choice.backend == "openvino":
        from .open_vino import OpenVinoRunner

        build = partial(OpenVinoRunner, graph, shapes, bfloat16)
        return Handover(_eager(graph.module, choice.device, bfloat16), build) if meanwhile else build()
    return _eager(graph.module, choice.device, bfloat16)


class _SizedPrior:
    def __init__(self, prior: Prior, probe: Probe, shape: tuple[int, int], choice: Choice, meanwhile: bool) -> None:
        self._shape = shape
        rows, columns = patch_grid(*shape)
        self._positions = prior.backbone.positions_for(rows, columns).contiguous().to(choice.device)
        self._pictures: Runner = lambda left, right: [both_pictures(left, right)]
        if choice.backend == "tensorrt":
            self._pictures = _start(pictures_graph(shape), {}, choice, meanwhile)
        reduced = choice.precision == "float16"
        if reduced and choice.on_gpu:
            prior = with_features_in(prior, torch.float16)
        shapes = {"picture": (2, 1, PATCH_PX * rows, PATCH_PX * columns), "positions": tuple(self._positions.shape)}
        bfloat16 = reduced and not choice.on_gpu and cpu_has_bfloat16()
        int8 = reduced and not bfloat16 and choice.backend == "openvino"
        graph = int8_prior_graph(prior, probe) if int8 else prior_graph(prior)
        self._prior = _start(graph, shapes, choice, meanwhile, bfloat16)

    def __call__(self, left: Tensor, right: Tensor) -> Tensor:
        """Padded Stokes images [1, 3, H, W] to both views' logits [2, PRIOR_CHANNELS, H/4, W/4]."""
        (logits,) = self._prior(*self._pictures(left, right), self._positions)
        return at_quarter_size(logits, *self._shape)


class SizedNetwork:
    def __init__(
        self,
        network: InferenceGraph,
        prior: Prior | None,
        probe: Probe,
        shape: tuple[int, int],
        choice: Choice,
        meanwhile: bool = False,
    ) -> None:
        """`shape` is the padded (height, width). With `meanwhile`, PyTorch answers while OpenVINO compiles."""
        self._prior = None if prior is None else _SizedPrior(prior, probe, shape, choice, meanwhile)
        config = network.model.config
        if (dtype := feature_type(choice, config)) != torch.float32:
            network = InferenceGraph(network.model, network.cue, dtype)
        shapes = {"left": (1, 3, *shape), "right": (1, 3, *shape), "rig": (1, 4)}
        self._no_guidance: list[Tensor] = []
        if config.guided:
            shapes["prior"] = (2, PRIOR_CHANNELS, shape[0] // 4, shape[1] // 4)
            self._no_guidance.append(torch.zeros(shapes["prior"], device=choice.device))
        self._network = _start(network_graph(network), shapes, choice, meanwhile)

    def __call__(self, left: Tensor, right: Tensor, rig: Tensor) -> Predictions:
        """Padded Stokes images [1, 3, H, W] and rig [1, 4]."""
        guidance = self._no_guidance if self._prior is None else [self._prior(left, right)]
        return Predictions(*self._network(left, right, rig, *guidance))
