"""A recording's takes: `glass`, and for the twin procedure `empty` and `twin`. Each is a bag or a folder of frames."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import InputError
from ...io.bags import is_bag
from ...io.buffers import decode_image
from ...io.calibration import Cameras
from ...io.recordings import BagSettings, bag_pairs, bag_topics, folder_pairs
from ...polarization.frames import standard_frame
from ...polarization.sensor import SensorSettings

_BAG_SUFFIXES = (".mcap", ".db3", ".bag")


class Take(NamedTuple):
    pairs: list[tuple[np.ndarray, np.ndarray]]
    cameras: Cameras


def take_path(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}{suffix}" for suffix in ("", *_BAG_SUFFIXES))
    return next((path for path in paths if path.exists()), None)


def find_recordings(root: Path) -> list[Path]:
    """The folders in `root` that hold a take, or else `root` itself."""
    for folders in (sorted(root.glob("[!.]*/")), [root]):
        if found := [folder for folder in folders if take_path(folder, "glass") or take_path(folder, "twin")]:
            return found
    raise InputError(f"{root} holds no recordings: expected folders with the bags or folders empty, glass and twin")


def read_take(path: Path, count: int, stored: Cameras | None, bags: BagSettings, sensor: SensorSettings) -> Take:
    """The first `count` pairs. A `stored` calibration replaces the take's own, apart from its ROI."""
    with closing(bag_pairs(path, bags) if is_bag(path) else folder_pairs(path)) as source:  # type: ignore[type-var]
        recorded = list(islice(source, count))
    cameras = recorded[0].cameras
    if stored:
        left, right = bags.cameras_for(stored, bag_topics(path, bags) if is_bag(path) else ("", ""))
        cameras = (left.read_out_as(cameras[0]), right.read_out_as(cameras[1])) if cameras else (left, right)
    if cameras is None:
        raise InputError(f"{path} has no calibration: give --left-info and --right-info")
    decoded = ([decode_image(image, sensor.sensor, sensor.bit_depth) for image in pair.images] for pair in recorded)
    return Take([(standard_frame(left, sensor), standard_frame(right, sensor)) for left, right in decoded], cameras)
