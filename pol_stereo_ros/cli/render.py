"""`pol-stereo render`."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm, trange

from ..base.errors import InputError
from ..base.options import option, parse_size
from ..io.scans import view_folders
from ..simulation.dataset import SceneSettings, render_scene
from ..simulation.library import Library
from ..simulation.orbit import render_orbit
from ..simulation.twins import render_twins
from .flags import add_flags, from_flags

_ONLY_FOR_SCENES = ("single", "meshes", "rolled", "patterned", "projector")
_UNUSED_FLAGS = {
    "orbit": ("twins", "library", "layout", "finish", "soft_light", *_ONLY_FOR_SCENES),
    "twins": _ONLY_FOR_SCENES,
}


@dataclass(frozen=True)
class RenderSettings(SceneSettings):
    count: int = option(100, "How many scenes", between=(1, 10**7))
    seed: int = option(0, "The first scene's number; a number always gives the same scene", between=(0, 2**31 - 1))


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="the folder; scenes that it already holds are kept")
    parser.add_argument(
        "--orbit", type=int, metavar="VIEWS", help="in place of scenes, a scan of a glossy thing, for `reconstruct`"
    )
    parser.add_argument(
        "--twins", action="store_true", help="in place of scenes, recordings of glass and its opaque twin, for `label`"
    )
    parser.add_argument(
        "--library", type=Path, help="a folder of real surroundings, photographs and meshes to render with"
    )
    add_flags(parser, RenderSettings)


def _refuse_unused_flags(arguments: Namespace) -> None:
    for mode, names in _UNUSED_FLAGS.items():
        given = [name for name in names if getattr(arguments, name, None)]
        if getattr(arguments, mode) and given:
            raise InputError(f"--{given[0].replace('_', '-')} has no effect with --{mode}: leave it out")


def run(arguments: Namespace) -> None:
    settings = from_flags(arguments, RenderSettings)
    _refuse_unused_flags(arguments)
    size_px = parse_size(settings.size, "size")
    if arguments.orbit is not None:
        if not 0 < arguments.orbit <= 1000:
            raise InputError(f"--orbit must be between 1 and 1000, not {arguments.orbit}")
        if view_folders(arguments.out) or (arguments.out / "truth.ply").exists():
            raise InputError(f"{arguments.out} holds a scan already: give a new folder")
        views = render_orbit(arguments.out, settings.seed, arguments.orbit, size_px)
        list(tqdm(views, "render", arguments.orbit, unit="view"))
        return
    library = Library(arguments.library)
    stem, render = ("recording", render_twins) if arguments.twins else ("scene", render_scene)
    kept = 0
    for seed in trange(settings.seed, settings.seed + settings.count, desc="render", unit=stem):
        folder = arguments.out / f"{stem}{seed:06d}"
        if folder.exists():
            kept += 1
        else:
            render(folder, seed, settings, library)
    note = f"; {kept} were there already, and were kept whatever their settings" if kept else ""
    print(f"{arguments.out}: rendered {settings.count - kept} {stem}(s){note}")
