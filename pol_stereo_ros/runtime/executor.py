"""Running the network on images of any size, on the fastest backend that works."""

import logging
import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..base.errors import BackendError
from ..network.model import PolS2M2
from ..network.output import Predictions
from ..network.prior import Prior
from . import backends
from .backends import Choice
from .graph import InferenceGraph, Probe, padded_shape
from .sized import SizedNetwork, feature_type

_log = logging.getLogger(__name__)
_AGREEMENT_PX = 0.25
_AGREEMENT_SHARE = 0.02  # more, for all but the match: offsets of a hundred pixels come straight from float16
_MOST_DISAGREEING = 0.02  # of the pixels
_KEPT_SIZES = 2
_MOST_SPARE_AREA = 0.2  # of a graph that serves a smaller image


def check_agreement(found: Predictions, reference: Predictions) -> None:
    """Engines that built cleanly have been seen to return NaN or wrong depth."""
    maps = torch.cat(found, 1)
    agreeing = torch.isclose(maps, torch.cat(reference, 1), _AGREEMENT_SHARE, _AGREEMENT_PX).all(1, keepdim=True)
    agreeing &= (found.match_px - reference.match_px).abs() <= _AGREEMENT_PX
    wrong = 1 - agreeing.float().mean().item()
    if wrong > _MOST_DISAGREEING or not maps.isfinite().all():
        raise BackendError(
            f"on the bundled pair, the GPU gives NaN or disagrees with PyTorch in float32 ({wrong:.0%} of pixels)"
        )


def _require(choice: Choice) -> None:
    if not choice.collector:
        backends.require(choice.backend)


class Executor:
    """One model. It pads to what the network needs, and keeps a graph for each recent shape.

    With the backend `auto`, one that cannot start, build or pass its check gives way to the next for good.
    """

    def __init__(
        self,
        model: PolS2M2,
        prior: Prior | None,
        cue: str,
        backend: str,
        precision: str,
        probe: Probe,
        streaming: bool = False,
        choice: Choice | None = None,
    ) -> None:
        self._graph, self._prior, self._probe = InferenceGraph(model, cue), prior, probe
        self._streaming = streaming
        self._has_run = False  # from then on, a new shape should not hold a stream up
        self._sized: dict[tuple[int, int], SizedNetwork | str] = {}  # or why it failed; the latest comes last
        self.notes: list[str] = []  # what a user should be warned of
        self._choices, notes = ([choice], []) if choice else backends.choices(backend, precision)
        for note in notes:
            self.note(note)
        self.device = self._choices[0].device
        self._first_that_works(_require)
        _log.info("backend: %s", self._choices[0])

    @property
    def choice(self) -> Choice:
        return self._choices[0]

    @property
    def backend(self) -> str:
        return self._choices[0].backend

    @property
    def precision(self) -> str:
        """Of the network's learned features."""
        return str(feature_type(self._choices[0], self._graph.model.config)).removeprefix("torch.")

    def note(self, text: str) -> None:
        if text not in self.notes:
            _log.warning("%s", text)
            self.notes.append(text)

    def _first_that_works(self, attempt: Callable[[Choice], None]) -> None:
        while True:
            try:
                attempt(self._choices[0])
                return
            except Exception as error:  # the backends' errors share no base class
                reason = backends.first_line(error)
                if len(self._choices) == 1:
                    raise BackendError(reason) from error
            failed = self._choices.pop(0)
            self.note(f"using {self._choices[0]}, because {failed} failed: {reason}")

    def _probe_inputs(self, shape: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor]:
        """The bundled pair on the device, stretched to `shape`."""
        *views, rig = (tensor.to(self.device) for tensor in self._probe())
        left, right = (functional.interpolate(view, shape, mode="bilinear") for view in views)
        return left, right, rig * shape[1] / views[0].shape[3]

    def _verify(self, network: SizedNetwork, shape: tuple[int, int]) -> None:
        inputs = self._probe_inputs(shape)
        plain = SizedNetwork(self._graph, self._prior, self._probe, shape, Choice("torch", "float32", on_gpu=True))
        check_agreement(network(*inputs), plain(*inputs))

    def _build(self, shape: tuple[int, int]) -> None:
        def attempt(choice: Choice) -> None:
            _require(choice)
            meanwhile = self._streaming and self._has_run
            network = SizedNetwork(self._graph, self._prior, self._probe, shape, choice, meanwhile)
            if choice.on_gpu and not choice.collector:
                self._verify(network, shape)
            self._sized[shape] = network

        try:
            self._first_that_works(attempt)
        except BackendError as error:  # kept, so that a build of minutes is not repeated for every frame
            self._sized[shape] = f"{self._choices[0]} failed: {error}"

    def _network_for(self, shape: tuple[int, int]) -> SizedNetwork:
        if shape not in self._sized:
            if len(self._sized) == _KEPT_SIZES:
                del self._sized[next(iter(self._sized))]
            self._build(shape)
        network = self._sized[shape] = self._sized.pop(shape)
        if isinstance(network, str):
            raise BackendError(network)
        return network

    def _shape_for(self, height: int, width: int) -> tuple[int, int]:
        """A stream whose image shrinks a little keeps its graph, because a new one takes seconds or minutes."""
        own = padded_shape(height, width)
        if not self._streaming or own in self._sized:
            return own
        built = [shape for shape, network in self._sized.items() if isinstance(network, SizedNetwork)]
        roomy = [(rows, columns) for rows, columns in built if rows >= height and columns >= width]
        return next((x for x in roomy if math.prod(own) >= (1 - _MOST_SPARE_AREA) * math.prod(x)), own)

    @torch.no_grad()
    def __call__(self, left: Tensor, right: Tensor, rig: Tensor) -> Predictions:
        """Stokes [1, 3, H, W] twice and rig [1, 4]. The predictions still have the padding, below and to the right."""
        height, width = left.shape[2:]
        shape = self._shape_for(height, width)
        network = self._network_for(shape)
        self._has_run = True
        if shape != (height, width):
            padding = 0, shape[1] - width, 0, shape[0] - height
            left, right = (functional.pad(view, padding, "replicate") for view in (left, right))
        return network(left, right, rig)
