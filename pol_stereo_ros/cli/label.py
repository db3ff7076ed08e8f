"""`pol-stereo label`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from tqdm import tqdm

from ..base.errors import InputError, one_line
from ..io.calibration import read_calibration
from ..io.recordings import BagSettings
from ..pipeline import StereoPipeline
from ..polarization.sensor import SensorSettings
from ..settings import StereoSettings
from ..training.fine_tuning.labelling import Labeller
from ..training.fine_tuning.takes import find_recordings
from .flags import add_flags, from_flags

_SETTINGS = (*(declared.name for declared in fields(SensorSettings)), "working_size", "weights", "check_rig")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("recordings", type=Path, help="a folder of recordings, each with empty, glass and twin")
    parser.add_argument("--out", type=Path, required=True, help="the folder of scenes to write to")
    parser.add_argument("--left-info", type=Path, help="the left calibration, or a file that holds both cameras")
    parser.add_argument("--right-info", type=Path, help="the right calibration, or OpenCV's second file")
    add_flags(parser, BagSettings)
    add_flags(parser, StereoSettings, only=_SETTINGS)


def run(arguments: Namespace) -> None:
    recordings = find_recordings(arguments.recordings)
    paths = [path for path in (arguments.left_info, arguments.right_info) if path]
    # Nothing that is matched here is glass, so the prior could only mislead: a twin has a glass's shape.
    settings = StereoSettings(prior=False, backend="torch", **{name: getattr(arguments, name) for name in _SETTINGS})
    stored = read_calibration(*paths) if paths else None
    label = Labeller(StereoPipeline(settings), stored, from_flags(arguments, BagSettings))
    faults = []
    for recording in tqdm(recordings, "label", unit="recording", disable=None):
        name = recording.resolve().name
        try:
            tqdm.write(f"{name}: {label(recording, arguments.out / name)}")
        except (InputError, OSError) as error:
            faults.append(f"{name}: left out: {one_line(error)}")
            tqdm.write(faults[-1])
            with suppress(OSError):
                (arguments.out / name).rmdir()  # if it is empty
    if len(faults) == len(recordings):
        raise InputError(f"no recording gave a scene. {faults[-1]}")
    print(f"{arguments.out}: {len(recordings) - len(faults)} scene(s) of {len(recordings)} recording(s)")
