"""`pol-stereo export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import torch

from ..base.errors import InputError
from ..base.options import parse_size
from ..evaluation.graphs import tensorrt_graphs
from ..io.backbone import load_prior
from ..io.files import write_atomically
from ..io.outputs import check_outputs, own_outputs, staged_outputs
from ..io.weights import load_model
from ..runtime import backends
from ..runtime.folding import fixed_shape
from ..runtime.graph import InferenceGraph, padded_shape, standalone_graph
from ..runtime.precision import with_features_in
from ..settings import StereoSettings
from .flags import add_flags


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        help="a .onnx file, or a .engine file for this machine's GPU; a folder with --graphs",
    )
    parser.add_argument(
        "--graphs", action="store_true", help="write every graph that the TensorRT backend builds for 2448x2048 mosaics"
    )
    parser.add_argument(
        "--size", default="612x512", help="the working image's size, which is padded to multiples of 32 [%(default)s]"
    )
    parser.add_argument("--weights", default="", help="a file or a published size, in place of the bundled weights")
    parser.add_argument(
        "--precision", choices=("float32", "float16"), help="of the learned features [float32; float16 with --graphs]"
    )
    parser.add_argument("--no-polarization", action="store_true", help="export plain stereo")
    add_flags(parser, StereoSettings, only=("prior", "prior_folder"))


def _exported(arguments: Namespace, shape: tuple[int, int]) -> bytes:
    model = load_model(arguments.weights, arguments.prior)
    prior = load_prior(model, arguments.prior_folder) if arguments.prior else None
    if arguments.precision == "float16":
        model = with_features_in(model, torch.float16)
        prior = None if prior is None else with_features_in(prior, torch.float16)
    network = InferenceGraph(model, "none" if arguments.no_polarization else "stokes")
    return fixed_shape(standalone_graph(network, prior, shape).export(), {})


def _write_graphs(arguments: Namespace) -> None:
    parse_size(arguments.size, "size")
    settings = StereoSettings(
        working_size=arguments.size,
        weights=arguments.weights,
        precision=arguments.precision or StereoSettings.precision,
        polarization=not arguments.no_polarization,
        prior=arguments.prior,
        prior_folder=arguments.prior_folder,
    )
    with staged_outputs(arguments.out, "export") as folder:
        for name, model in tensorrt_graphs(settings).items():
            write_atomically(folder / name, model)
            print(arguments.out / name)


def run(arguments: Namespace) -> None:
    if arguments.graphs:
        _write_graphs(arguments)
        return
    out = arguments.out
    if out.suffix not in (".onnx", ".engine"):
        raise InputError(f"--out must end in .onnx or .engine, not {out.name}")
    width, height = parse_size(arguments.size, "size")
    shape = padded_shape(height, width)
    if out.suffix == ".engine":
        backends.require("tensorrt")
    check_outputs(out.parent, "export", [out.name])
    model = _exported(arguments, shape)
    if out.suffix == ".engine":
        from ..runtime.tensor_rt import build_engine

        model = build_engine(model)
    with own_outputs(out.parent, "export", [out.name]):
        write_atomically(out, model)
    print(f"{out}: takes {shape[1]}x{shape[0]} Stokes images")
