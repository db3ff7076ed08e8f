"""`pol-stereo infer`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..base.errors import InputError
from ..diagnostics.findings import raise_errors
from ..io.buffers import decode_image
from ..io.outputs import staged_outputs
from ..io.recordings import BagSettings, bag_pairs
from ..pipeline import StereoPipeline
from ..settings import StereoSettings
from ..stereo.result import StereoResult
from ..stereo.result_files import write_result
from .flags import add_flags, from_flags
from .inputs import add_input_flags, bag_cameras, file_cameras, file_frames, required


def configure(parser: ArgumentParser) -> None:
    add_input_flags(parser)
    parser.add_argument(
        "--out", type=Path, required=True, help="the folder to write to; a bag gets a subfolder for each pair"
    )
    add_flags(parser, StereoSettings)


def _write(folder: Path, result: StereoResult) -> None:
    with staged_outputs(folder, "infer") as staging:
        write_result(staging, result)


def _run_bag(arguments: Namespace, settings: StereoSettings) -> None:
    cameras, pipeline = file_cameras(arguments), StereoPipeline(settings, consecutive=True)
    written, refused, cause = 0, 0, ""
    with tqdm(desc="infer", unit="message", leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        for pair in bag_pairs(arguments.bag, from_flags(arguments, BagSettings), progress):
            pair_cameras = required(bag_cameras(cameras, pair.cameras))
            try:
                left, right = (decode_image(image, settings.sensor, settings.bit_depth) for image in pair.images)
                result = pipeline(left, right, pair_cameras)
                raise_errors(result.findings)
                # Numbered as well as stamped, because stamps repeat when a clock jumps back.
                _write(arguments.out / f"{written:06d}_{pair.stamp_ns}", result)
                written += 1
            except InputError as error:
                refused, cause = refused + 1, str(error)
    if not written:
        raise InputError(cause)
    print(f"{arguments.out}: {written} pairs" + (f"; skipped {refused}, the last because {cause}" if refused else ""))


def run(arguments: Namespace) -> None:
    settings = from_flags(arguments, StereoSettings)
    if arguments.bag:
        _run_bag(arguments, settings)
        return
    frames, cameras = file_frames(arguments, settings.is_mosaic), required(file_cameras(arguments))
    if settings.backend == "auto":  # for one pair, even loading a compiled graph takes longer than it saves
        settings = replace(settings, backend="torch")
    result = StereoPipeline(settings)(*frames, cameras)
    _write(arguments.out, result)
    raise_errors(result.findings)
    known = np.isfinite(result.depth_m).mean()
    print(f"{arguments.out}: depth for {known:.0%} of the pixels, glass on {result.mask.mean():.0%}")
