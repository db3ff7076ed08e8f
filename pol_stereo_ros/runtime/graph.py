"""The network and its prior, as every backend runs them."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..network.backbone import PATCH_PX
from ..network.crossed import tempered, with_difference
from ..network.inputs import without_polarization
from ..network.layers import stacked
from ..network.model import SIZE_MULTIPLE, PolS2M2
from ..network.prior import PRIOR_CHANNELS, Prior, at_quarter_size, patch_grid, prior_picture
from .exporting import Graph, function_graph
from .quantizing import in_int8

_OWN_SOURCES = ("runtime/graph.py", "runtime/precision.py", "geometry/surfaces.py")
_NETWORK_SOURCES = ("network/**/*.py", *_OWN_SOURCES)
_PRIOR_SOURCES = (
    "network/backbone.py",
    "network/prior.py",
    "network/layers.py",
    "runtime/quantizing.py",
    *_OWN_SOURCES,
)
_IMAGE_AXES, _GRID_AXES = {2: "height", 3: "width"}, {2: "rows", 3: "columns"}
_EXPORTED_MAPS = 4
_ANY_LEEWAY = 11.0  # tens of thousands of pixels

# Gives the network's inputs for a real pair, unpadded. A GPU's result is checked on it, and it sets int8's ranges.
Probe = Callable[[], tuple[Tensor, Tensor, Tensor]]


def padded_shape(height: int, width: int) -> tuple[int, int]:
    return height + -height % SIZE_MULTIPLE, width + -width % SIZE_MULTIPLE


class InferenceGraph(nn.Module):
    def __init__(self, model: PolS2M2, cue: str) -> None:
        """`cue` is the polarization that the views offer: "stokes", "crossed" or "none"."""
        super().__init__()
        self.model, self.cue = model, cue
        self.eval()

    def forward(self, left: Tensor, right: Tensor, rig: Tensor, prior: Tensor | None = None) -> Tensor:
        """[1, C, H, W]: the match, confidence, occlusion and glass.

        A guided network adds the right view's glass, the outline, the centre offset's x and y, four surfaces, and
        the leeway that `MatcherOutput` describes.
        """
        guided = self.model.config.guided
        if guided and self.cue != "stokes":
            left, right = (without_polarization(view) for view in (left, right))
        if guided and self.cue == "crossed":
            left, right = with_difference(left, right, self.model(left, right, rig, True, prior)[0])
            prior = None if prior is None else tempered(prior)
        if self.cue != "none":
            prior = self.model.witnessed(torch.cat([left, right]), prior)
        output, seen = self.model(left, right, rig, guided or self.cue == "stokes", prior)
        maps = [output.match_px, torch.sigmoid(output.confidence_logit), torch.sigmoid(output.occlusion_logit)]
        if seen is None:
            return stacked([*maps, torch.zeros_like(output.match_px)])
        left_glass, right_glass = torch.sigmoid(seen.glass_logit).chunk(2)
        if seen.parts is None:
            return stacked([*maps, left_glass])
        edge, surfaces, offset_px = (functional.interpolate(x, left.shape[2:], mode="bilinear") for x in seen.parts)
        leeway = torch.full_like(left_glass, _ANY_LEEWAY)
        if output.leeway is not None:
            leeway = functional.interpolate(output.leeway, left.shape[2:], mode="bilinear")
        maps += [left_glass, right_glass, torch.sigmoid(edge), offset_px, torch.sigmoid(surfaces), leeway]
        return stacked(maps)


def _views(height: int, width: int) -> dict[str, Tensor]:
    return {"left": torch.ones(1, 3, height, width), "right": torch.ones(1, 3, height, width), "rig": torch.ones(1, 4)}


def network_graph(network: InferenceGraph) -> Graph:
    """For images of any padded size, because fixing a size later is much quicker than exporting again."""
    config, inputs = network.model.config, _views(64, 96)
    if config.guided:
        inputs["prior"] = torch.ones(2, PRIOR_CHANNELS, 16, 24)
    axes = {"left": _IMAGE_AXES, "right": _IMAGE_AXES, "prior": _GRID_AXES}
    return Graph(network, inputs, ("maps",), _NETWORK_SOURCES, (config, network.cue), axes)


def prior_graph(prior: Prior) -> Graph:
    """For both views' pictures, of any size. The positions are an input, because compilers resize them very slowly."""
    inputs = {"picture": torch.ones(2, 1, 3 * PATCH_PX, 4 * PATCH_PX), "positions": prior.backbone.positions_for(3, 4)}
    return Graph(prior, inputs, ("logits",), _PRIOR_SOURCES, None, {"picture": _IMAGE_AXES, "positions": _GRID_AXES})


def int8_prior_graph(prior: Prior, probe: Probe) -> Graph:
    return replace(prior_graph(prior), recipe="int8", prepare=lambda: in_int8(prior, prior_picture(probe()[0][:, :1])))


def both_pictures(left: Tensor, right: Tensor) -> Tensor:
    """Two Stokes images [1, 3, H, W] as the prior sees them, [2, 1, 14 h, 14 w]."""
    return torch.cat([prior_picture(view[:, :1]) for view in (left, right)])


def pictures_graph(shape: tuple[int, int]) -> Graph:
    """`both_pictures`, for one padded shape."""
    views = [torch.empty(1, 3, *shape)] * 2
    return function_graph(lambda left, right: [both_pictures(left, right)], views, ["pictures"], _PRIOR_SOURCES)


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
        return self.network(left, right, rig, guidance)[:, :_EXPORTED_MAPS]


def standalone_graph(network: InferenceGraph, prior: Prior | None, shape: tuple[int, int]) -> Graph:
    """What `pol-stereo export` writes: left, right and rig to four maps, with the prior inside, for one shape."""
    recipe = network.model.config, network.cue
    return Graph(_Standalone(network, prior, shape), _views(*shape), ("maps",), _NETWORK_SOURCES, recipe)
