"""The network and its prior, as every backend runs them."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..network.backbone import PATCH_PX
from ..network.layers import stacked
from ..network.model import SIZE_MULTIPLE, PolS2M2
from ..network.output import Predictions, predictions
from ..network.prior import PRIOR_CHANNELS, Prior, at_quarter_size, patch_grid, prior_picture
from .exporting import Graph, function_graph
from .precision import with_features_in
from .quantizing import in_int8

_IMAGE_AXES = {2: "height", 3: "width"}
_GRID_AXES = {2: "rows", 3: "columns"}

# Gives the network's inputs for a real pair, unpadded. A GPU's result is checked on it, and it sets int8's ranges.
Probe = Callable[[], tuple[Tensor, Tensor, Tensor]]


def padded_shape(height: int, width: int) -> tuple[int, int]:
    return height + -height % SIZE_MULTIPLE, width + -width % SIZE_MULTIPLE


class InferenceGraph(nn.Module):
    """The model for one kind of camera, with tensors alone as its inputs and outputs."""

    def __init__(self, model: PolS2M2, cue: str, dtype: torch.dtype = torch.float32) -> None:
        """`cue` is `PolS2M2.forward`'s `polarization`, and `dtype` is that of the learned features."""
        super().__init__()
        self.model = model if dtype == torch.float32 else with_features_in(model, dtype)
        self.cue = cue
        self.eval()

    def forward(self, left: Tensor, right: Tensor, rig: Tensor, prior: Tensor | None = None) -> Predictions:
        return predictions(self.model(left, right, rig, prior, self.cue))


def _views(height: int, width: int) -> dict[str, Tensor]:
    return {"left": torch.ones(1, 3, height, width), "right": torch.ones(1, 3, height, width), "rig": torch.ones(1, 4)}


def network_graph(network: InferenceGraph) -> Graph:
    """For images of any padded size, because fixing a size later is much quicker than exporting again."""
    config, inputs = network.model.config, _views(64, 96)
    if config.guided:
        inputs["prior"] = torch.ones(2, PRIOR_CHANNELS, 16, 24)
    axes = {"left": _IMAGE_AXES, "right": _IMAGE_AXES, "prior": _GRID_AXES}
    return Graph(network, inputs, Predictions._fields, __name__, (config, network.cue), axes)


def prior_graph(prior: Prior) -> Graph:
    """For both views' pictures, of any size. The positions are an input, because compilers resize them very slowly."""
    inputs = {"picture": torch.ones(2, 1, 3 * PATCH_PX, 4 * PATCH_PX), "positions": prior.backbone.positions_for(3, 4)}
    return Graph(prior, inputs, ("logits",), __name__, None, {"picture": _IMAGE_AXES, "positions": _GRID_AXES})


def int8_prior_graph(prior: Prior, probe: Probe) -> Graph:
    return replace(prior_graph(prior), recipe="int8", prepare=lambda: in_int8(prior, prior_picture(probe()[0][:, :1])))


def both_pictures(left: Tensor, right: Tensor) -> Tensor:
    """Two Stokes images [1, 3, H, W] as the prior sees them, [2, 1, 14 h, 14 w]."""
    return torch.cat([prior_picture(view[:, :1]) for view in (left, right)])


def pictures_graph(shape: tuple[int, int]) -> Graph:
    """`both_pictures`, for one padded shape."""
    views = [torch.empty(1, 3, *shape)] * 2
    return function_graph(lambda left, right: [both_pictures(left, right)], views, ["pictures"], __name__)


class _Standalone(nn.Module):
    def __init__(self, network: InferenceGraph, prior: Prior | None, shape: tuple[int, int]) -> None:
        super().__init__()
        self.network, self.prior, self.shape = network, prior, shape
        self.positions = None if prior is None else prior.backbone.positions_for(*patch_grid(*shape))
        self.eval()

    def forward(self, left: Tensor, right: Tensor, rig: Tensor) -> Tensor:
        guidance = None
        if self.prior is not None:
            guidance = at_quarter_size(self.prior(both_pictures(left, right), self.positions), *self.shape)
        found = self.network(left, right, rig, guidance)
        return stacked([found.match_px, found.confidence, found.occlusion, found.transparency])


def standalone_graph(network: InferenceGraph, prior: Prior | None, shape: tuple[int, int]) -> Graph:
    """What `pol-stereo export` writes: left, right and rig to four maps, with the prior inside, for one shape."""
    recipe = network.model.config, network.cue
    return Graph(_Standalone(network, prior, shape), _views(*shape), ("maps",), __name__, recipe)
