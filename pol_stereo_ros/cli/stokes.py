"""`pol-stereo stokes`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..io.files import write_image
from ..io.outputs import staged_outputs
from ..io.pictures import as_bytes
from ..polarization.sensor import SensorSettings
from ..polarization.stokes import compute_stokes
from ..polarization.view import PolarizationView
from .flags import add_flags, from_flags
from .inputs import single_frame


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a raw frame, or a pattern such as frame_{angle}.png")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write to")
    add_flags(parser, SensorSettings)


def run(arguments: Namespace) -> None:
    settings = from_flags(arguments, SensorSettings)
    view = PolarizationView(compute_stokes(single_frame(arguments.file, settings), settings), settings)
    images = {
        "intensity.tiff": view.stokes[..., 0] / 2,
        "dolp.tiff": view.dolp,
        "aolp.tiff": view.aolp_rad,
        "saturated.png": as_bytes(view.saturated),
        "preview.png": view.preview,
    }
    with staged_outputs(arguments.out, "stokes") as staging:
        for name, image in images.items():
            write_image(staging / name, image)
    print(f"{arguments.out}: mean DoLP {view.dolp.mean():.3f}, {view.saturated.mean():.1%} saturated")
