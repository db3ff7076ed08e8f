"""The tensor code before and after the network. It is hundreds of small kernels, unless TensorRT fuses it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..base.errors import BackendError
from .backends import first_line
from .executor import Executor
from .exporting import Graph, Runner, function_graph
from .sources import code_digest

_MOST_DIFFERING = 0.01  # of an output's values, because rounding moves some across a threshold


class Stage(NamedTuple):
    name: str  # as a warning calls it
    outputs: tuple[str, ...]
    source: str  # as in `Graph`
    tolerance: float  # of an engine's outputs against PyTorch's, both absolute and relative


def check_same(stage: Stage, found: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """Raise a `BackendError` unless an engine's outputs are PyTorch's, with NaN in the same places."""
    for name, ours, theirs in zip(stage.outputs, found, expected, strict=True):
        same = torch.isclose(ours.float(), theirs.float(), stage.tolerance, stage.tolerance, equal_nan=True)
        if (share := 1 - same.float().mean().item()) > _MOST_DIFFERING:
            raise BackendError(f"{share:.0%} of its {name} differs from PyTorch's")


class Fused:
    """Runs `work` as one engine when the executor's backend is TensorRT, and otherwise as it is written.

    The first call fixes the inputs' shapes and types, builds the engine or loads it, and compares it with PyTorch.
    An engine that fails gives way to PyTorch, with a note. `recipe` holds every choice that `work` was made with.
    """

    def __init__(self, stage: Stage, work: Runner, recipe: object, executor: Executor) -> None:
        self._stage = stage
        self._work = work
        self._recipe = recipe
        self._executor = executor
        self._runner: Runner | None = None
        if executor.backend == "tensorrt":
            code_digest(stage.source)  # now, because the files may be upgraded under a running node

    def _graph(self, inputs: Sequence[Tensor]) -> Graph:
        return function_graph(self._work, inputs, self._stage.outputs, self._stage.source, self._recipe)

    def _start(self, inputs: Sequence[Tensor]) -> Runner:
        if self._executor.backend != "tensorrt":
            return self._work
        choice = self._executor.choice
        if choice.collector:
            return choice.collector(self._graph(inputs), {})
        try:
            runner = choice.engine(self._graph(inputs), {})
            check_same(self._stage, runner(*inputs), self._work(*inputs))
        except Exception as error:  # the exporter's and TensorRT's errors share no base class
            reason = first_line(error)
            self._executor.note(
                f"using PyTorch for {self._stage.name}, which is slower, because TensorRT failed: {reason}"
            )
            return self._work
        return runner

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        self._runner = self._runner or self._start(inputs)
        return self._runner(*inputs)
