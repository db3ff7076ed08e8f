"""The flags that name frames and their calibration, and reading what they name."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from ..diagnostics.findings import raise_errors
from ..diagnostics.registry import FRAME_CHECKS
from ..io.calibration import read_calibration
from ..io.files import read_frame
from ..io.recordings import BagSettings, Cameras, bag_topics
from ..polarization.frames import standard_frame
from ..polarization.sensor import SensorSettings
from .flags import add_flags, from_flags


def add_input_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--left", type=Path, help="the left raw frame, or a pattern such as left_{angle}.png")
    parser.add_argument("--right", type=Path, help="the right raw frame")
    parser.add_argument("--left-info", type=Path, help="the left calibration, or a file that holds both cameras")
    parser.add_argument("--right-info", type=Path, help="the right calibration, or OpenCV's second file")
    parser.add_argument("--bag", type=Path, help="a ROS 2 or ROS 1 bag, in place of --left and --right")
    add_flags(parser, BagSettings)


def file_cameras(arguments: Namespace) -> Cameras | None:
    """The calibration in the files, as it fits the frames or the bag's topics."""
    paths = [path for path in (arguments.left_info, arguments.right_info) if path]
    if not paths:
        return None
    settings = from_flags(arguments, BagSettings)
    if arguments.bag:
        sources = bag_topics(arguments.bag, settings)
    else:
        sources = [path.name if path else "" for path in (arguments.left, arguments.right)]
    return settings.cameras_for(read_calibration(*paths), sources)


def bag_cameras(stored: Cameras | None, recorded: Cameras | None) -> Cameras | None:
    """Calibration files replace a bag's camera_info, apart from its ROI."""
    if stored and recorded:
        return stored[0].read_out_as(recorded[0]), stored[1].read_out_as(recorded[1])
    return stored or recorded


def file_frames(arguments: Namespace, mosaic: bool) -> tuple[np.ndarray, np.ndarray]:
    """One file that is given for both cameras may hold their views side by side, or the left above the right."""
    if not (arguments.left and arguments.right):
        raise InputError("give --left and --right, or --bag")
    cameras = file_cameras(arguments)
    size_px = cameras[0].frame_size_px if cameras else None
    left = read_frame(arguments.left, mosaic, size_px)
    if arguments.left == arguments.right and size_px:
        width, height = size_px
        if left.shape[:2] == (height, 2 * width):
            return left[:, :width], left[:, width:]
        if left.shape[:2] == (2 * height, width):
            return left[:height], left[height:]
    return left, read_frame(arguments.right, mosaic, size_px)


def single_frame(path: Path, sensor: SensorSettings) -> np.ndarray:
    """One camera's frame, unless it is not what the settings take it for."""
    frame = standard_frame(read_frame(path, sensor.is_mosaic), sensor)
    raise_errors(finding for check in FRAME_CHECKS if (finding := check(frame, sensor)))
    return frame


def required(cameras: Cameras | None) -> Cameras:
    if cameras is None:
        raise InputError("there is no calibration: give --left-info and --right-info")
    return cameras
