"""PyTorch code as an ONNX graph, under a name that changes whenever the graph could."""

import hashlib
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from . import cache
from .sources import code_digest

OPSET = 17

# A graph's inputs, in their order, to its outputs. It serves one set of shapes.
Runner = Callable[..., Sequence[Tensor]]
Shapes = Mapping[str, Sequence[int]]  # by the input's name


@dataclass(frozen=True)
class Graph:
    """A module, with all that its export depends on."""

    module: nn.Module
    inputs: Mapping[str, Tensor]  # by name: examples to trace it with
    outputs: tuple[str, ...]
    source: str  # the `__name__` of a module that holds or imports all of the code that it runs
    recipe: object = None  # the choices that show in neither its tensors nor that code; compared by `repr`
    free_axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)  # by input: the sizes that are left open
    prepare: Callable[[], nn.Module] | None = None  # makes what is exported in the module's place; `recipe` names it

    def __post_init__(self) -> None:
        code_digest(self.source)  # now, because the files may be upgraded under a running node

    def digest(self) -> str:
        examples = [(name, x.dtype, x.shape) for name, x in self.inputs.items()]
        code = code_digest(self.source)
        digest = hashlib.sha256(repr((torch.__version__, OPSET, code, self.recipe, examples, self.outputs)).encode())
        for name, tensor in (*self.module.named_parameters(), *self.module.named_buffers()):
            digest.update(repr((name, tensor.dtype, tensor.shape)).encode())
            digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def export(self) -> bytes:
        module = self.module if self.prepare is None else self.prepare()
        buffer = io.BytesIO()
        # The tracing exporter, because torch.export is far slower.
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                module,
                tuple(self.inputs.values()),
                buffer,  # type: ignore[arg-type]
                input_names=list(self.inputs),
                output_names=list(self.outputs),
                dynamic_axes={name: dict(axes) for name, axes in self.free_axes.items() if name in self.inputs},
                opset_version=OPSET,
                dynamo=False,
            )
        return buffer.getvalue()

    def onnx(self) -> bytes:
        """The export, from the cache if it is there."""
        path = cache.path_for("onnx", self.digest())
        if not (model := cache.read(path)):
            model = self.export()
            cache.write(path, model)
        return model

    def for_tensorrt(self, shapes: Shapes) -> bytes:
        """The export with its sizes fixed."""
        from .folding import fixed_shape  # onnx takes long to import, and a start from the cache needs none

        return fixed_shape(self.onnx(), self.free_sizes(shapes))

    def free_sizes(self, shapes: Shapes) -> dict[str, int]:
        """The size of each free axis, by its name."""
        return {size: shapes[name][axis] for name in shapes for axis, size in self.free_axes.get(name, {}).items()}


class _Function(nn.Module):
    def __init__(self, work: Runner) -> None:
        super().__init__()
        self.work = work

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.work(*inputs))


def function_graph(
    work: Runner, inputs: Sequence[Tensor], outputs: Sequence[str], source: str, recipe: object = None
) -> Graph:
    """A function for tensors of the shapes and types of `inputs`. It must hold no tensors of its own."""
    examples = {f"input_{number}": torch.ones(x.shape, dtype=x.dtype) for number, x in enumerate(inputs)}
    return Graph(_Function(work), examples, tuple(outputs), source, recipe)
