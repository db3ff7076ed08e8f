"""Recorded stereo pairs, one at a time: from folders of files, or from a bag."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import InputError, one_line
from ..base.options import Options, option
from ..geometry.camera import Camera
from .bags import Bag, Topic
from .buffers import camera_from_info, encode_image, same_pixels, stamp_ns
from .calibration import Cameras, read_calibration
from .files import angle_paths, read_frame
from .pairing import ClockFollower, Pairer
from .scans import HEADER_NAME, StoredView, read_view

_log = logging.getLogger(__name__)
Progress = Callable[[int, int], None]  # is told how many messages are done, and of how many
_IMAGE, _COMPRESSED, _INFO = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "CameraInfo"))
_FRAME_SUFFIXES = (".png", ".tiff", ".tif", ".bmp", ".pgm", ".raw", ".npy")
_SAYS_RECTIFIED = re.compile(r"(?<![a-z])rect(ified)?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class PairingSettings(Options):
    """How the frames of two cameras belong to each other, and to their calibration."""

    max_stamp_offset_s: float = option(0.01, "Frames whose stamps differ by more are not a pair", between=(0.0, 1.0))
    restamp: bool = option(
        False, "Move each camera's stamps onto this computer's clock, for cameras that keep their own"
    )
    input_images: str = option(
        "auto",
        "Whether the images are rectified already; auto goes by 'rect' in the topic's or the file's name",
        choices=("auto", "raw", "rectified"),
    )

    def cameras_for(self, cameras: Cameras, sources: Sequence[str]) -> Cameras:
        """The calibration that fits the images of these two topics or file names, so that none is rectified twice."""
        left, right = (
            camera.after_rectification() if self._is_rectified(source) else camera
            for camera, source in zip(cameras, sources, strict=True)
        )
        return left, right

    def _is_rectified(self, source: str) -> bool:
        if self.input_images == "auto":
            return bool(_SAYS_RECTIFIED.search(source))
        return self.input_images == "rectified"


@dataclass(frozen=True)
class BagSettings(PairingSettings):
    left_topic: str = option("", "The bag's left image topic; empty for the only raw one with 'left' in its name")
    right_topic: str = option("", "The bag's right image topic; empty for the only raw one with 'right' in its name")


class RecordedPair(NamedTuple):
    stamp_ns: int
    images: tuple[Any, Any]  # for `decode_image`
    cameras: Cameras | None  # as they fit these images
    view: StoredView | None = None  # if the pair is from a scan


def _frame_ending(folder: Path) -> str | None:
    """What follows `left` and `right` in the names of the folder's frames."""
    for suffix in _FRAME_SUFFIXES:
        if (folder / f"left{suffix}").exists():
            return suffix
        if angle_paths(folder / f"left_{{angle}}{suffix}")[0].exists():
            return f"_{{angle}}{suffix}"
    return None


def _folder_pair(folder: Path, root: Path) -> RecordedPair:
    if (folder / HEADER_NAME).exists():
        view = read_view(folder)
        images = encode_image(view.frames[0]), encode_image(view.frames[1])
        return RecordedPair(view.stamp_ns, images, view.cameras, view)
    home = next((x for x in (folder, root) if (x / "left.yaml").exists()), None)
    cameras = read_calibration(home / "left.yaml", home / "right.yaml") if home else None
    size_px = cameras[0].frame_size_px if cameras else None
    ending = _frame_ending(folder)
    left, right = (encode_image(read_frame(folder / f"{side}{ending}", size_px=size_px)) for side in ("left", "right"))
    return RecordedPair(0, (left, right), cameras)


def folder_pairs(root: Path) -> Iterator[RecordedPair]:
    """The pair in `root`, or the pairs in its subfolders: left.png and right.png, or four files a side."""
    folders = [folder for folder in (root, *sorted(root.glob("*/"))) if _frame_ending(folder)]
    if not folders:
        raise InputError(f"{root} is not a bag, and holds no left.png or left_000.png, itself or in a subfolder")
    faults = []
    for folder in folders:
        try:
            yield _folder_pair(folder, root)
        except (InputError, OSError) as error:
            faults.append(one_line(error))
            if len(faults) == len(folders):
                raise InputError(faults[0]) from None
            _log.warning("skipped a pair: %s", faults[-1])


def _image_topic(bag: Bag, wanted: str, side: str) -> Topic:
    images = sorted(topic for topic, count in bag.counts.items() if count and topic.kind in (_IMAGE, _COMPRESSED))
    if wanted:
        found = [x for x in images if wanted.strip("/") in (x.name.strip("/"), _base_name(x).strip("/"))]
    else:
        found = [x for x in images if side in x.name.lower()]
        found = [x for x in found if _base_name(x).endswith("/image_raw")] or found
    found = [x for x in found if x.kind == _IMAGE] or found
    if len(found) != 1:
        names = ", ".join(topic.name for topic in images) or "(it has no images)"
        raise InputError(f"cannot tell the bag's {side} image topic: set {side}_topic to one of: {names}")
    return found[0]


def _image_topics(bag: Bag, settings: BagSettings) -> list[Topic]:
    left, right = _image_topic(bag, settings.left_topic, "left"), _image_topic(bag, settings.right_topic, "right")
    if left == right:
        raise InputError(f"{left.name} is taken for both cameras: set left_topic and right_topic")
    return [left, right]


def _base_name(image: Topic) -> str:
    return image.name.removesuffix("/compressed")


def _first_cameras(bag: Bag, infos: list[Topic]) -> dict[int, Camera]:
    """By side. A camera_info is often recorded just after its first image."""
    cameras = {}
    for side, info in enumerate(infos):
        if bag.counts[info] and (first := next(bag.messages([info]), None)):
            cameras[side] = camera_from_info(first[2])
    return cameras


def _paired_messages(bag: Bag, settings: BagSettings, progress: Progress) -> Iterator[RecordedPair]:
    images = _image_topics(bag, settings)
    names = [image.name for image in images]
    infos = [Topic(_base_name(image).rpartition("/")[0] + "/camera_info", _INFO) for image in images]
    cameras = _first_cameras(bag, infos)
    pairer = Pairer[tuple[int, Any]](2, settings.max_stamp_offset_s, lambda a, b: same_pixels(a[1], b[1]))
    clocks = ClockFollower(), ClockFollower()
    total = sum(bag.counts[topic] for topic in images + infos)
    for done, (topic, arrival_ns, message) in enumerate(bag.messages(images + infos), 1):
        progress(done, total)
        if topic in infos:
            cameras[infos.index(topic)] = camera_from_info(message)
            continue
        side = images.index(topic)
        stamp = clocks[side](stamp_ns(message), arrival_ns) if settings.restamp else stamp_ns(message)
        if pair := pairer.add(side, stamp or arrival_ns, (stamp, message)):
            fitting = settings.cameras_for((cameras[0], cameras[1]), names) if len(cameras) == 2 else None
            yield RecordedPair(pair[0][0], (pair[0][1], pair[1][1]), fitting)
    if not pairer.paired:
        raise InputError(pairer.why_unpaired())
    if pairer.paired < max(pairer.received):
        _log.warning("some frames of %s were left out: %s", bag.path, pairer.why_unpaired())


@contextmanager
def _opened(path: Path) -> Iterator[Bag]:
    """Damage is the true cause of whatever a damaged bag lacks."""
    with Bag(path) as bag:
        try:
            yield bag
        except InputError as error:
            if bag.faults:
                raise InputError(f"cannot read the bag {path}: {'; '.join(bag.faults.values())}; {error}") from None
            raise


def bag_topics(path: Path, settings: BagSettings) -> list[str]:
    """The left and the right image topic that `bag_pairs` reads."""
    with _opened(path) as bag:
        return [topic.name for topic in _image_topics(bag, settings)]


def bag_pairs(path: Path, settings: BagSettings, progress: Progress = lambda *_: None) -> Iterator[RecordedPair]:
    """Streams the bag. Of a damaged one, it gives the pairs before the damage, and then a warning."""
    with _opened(path) as bag:
        yield from _paired_messages(bag, settings, progress)
        for fault in bag.faults.values():
            _log.warning("%s: used the pairs before that point", fault)
