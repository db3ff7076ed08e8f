"""`pol-stereo render`."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

from tqdm import trange

from ..options import Options, option, parse_size
from ..training.render.dataset import render_scene
from .flags import add_flags, from_flags


@dataclass(frozen=True)
class RenderSettings(Options):
    count: int = option(100, "How many scenes", between=(1, 10**7))
    seed: int = option(0, "The first scene's number; a number always gives the same scene", between=(0, 2**31 - 1))
    glass: float = option(
        1.0, "Scales the share of things that are glass; lower gives more opaque clutter", between=(0.0, 2.0)
    )
    size: str = option("416x320", "The working size in pixels; the mosaics are twice that")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="the folder; scenes that it already holds are kept")
    add_flags(parser, RenderSettings)


def run(arguments: Namespace) -> None:
    settings = from_flags(arguments, RenderSettings)
    size_px = parse_size(settings.size, "size")
    for seed in trange(settings.seed, settings.seed + settings.count, desc="render", unit="scene"):
        folder = arguments.out / f"scene{seed:06d}"
        if not folder.exists():
            render_scene(folder, seed, size_px, settings.glass)
