"""`pol-stereo segment`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..io.files import write_image
from ..io.outputs import staged_outputs
from ..io.pictures import as_bytes, overlay_picture
from ..polarization.stokes import compute_stokes
from ..polarization.view import PolarizationView
from ..settings import MaskSettings
from ..stereo.segmenting import Segmenting
from .flags import add_flags, from_flags
from .inputs import single_frame


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a raw frame, or a pattern such as frame_{angle}.png")
    parser.add_argument("--out", type=Path, required=True, help="the folder to write to")
    add_flags(parser, MaskSettings)


def run(arguments: Namespace) -> None:
    settings = from_flags(arguments, MaskSettings)
    image = compute_stokes(single_frame(arguments.file, settings), settings)
    mask = Segmenting(settings)(image) > settings.transparency_threshold
    with staged_outputs(arguments.out, "segment") as staging:
        write_image(staging / "transparency.png", as_bytes(mask))
        write_image(staging / "preview.png", overlay_picture(PolarizationView(image, settings).intensity, mask))
    print(f"{arguments.out}: {mask.mean():.1%} is glass")
