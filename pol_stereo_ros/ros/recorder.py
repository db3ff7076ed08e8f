"""The ~/add_view service: the next pair that has a pose, and a mask if one is asked for, goes to disk."""

import contextlib
from collections import deque
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ..base.errors import InputError, one_line
from ..io.buffers import decode_image, stamp_ns
from ..io.masks import mask_from
from ..io.recordings import Cameras
from ..io.scans import StoredView, view_folders, write_view
from ..polarization.sensor import SensorSettings
from ..reconstruction.selection import repeated_poses
from .capture import CaptureService
from .poses import TopicPoses, TransformPoses
from .settings import ReconstructionNodeSettings
from .subscriptions import MatchedSubscription
from .worker import NewestWins

_KEPT = 24  # pairs that wait for their pose or mask: a second at the camera's full rate


class Candidate(NamedTuple):
    frames: tuple[np.ndarray, np.ndarray]
    cameras: Cameras
    header: Header
    taken_after_ns: int


class Recorder:
    """Frames, poses and masks come in any order, so a thread of its own looks for a whole view after each."""

    def __init__(self, node: Node, settings: ReconstructionNodeSettings, scan: Callable[[], Path]) -> None:
        self._settings = settings
        self._scan = scan
        self._logger = node.get_logger()
        self._lacking = ""
        self._sensor = SensorSettings(**{x.name: getattr(settings, x.name) for x in fields(SensorSettings)})
        self._poses = TransformPoses(node, settings.world_frame) if settings.world_frame else TopicPoses(node)
        self._candidates: deque[Candidate] = deque(maxlen=_KEPT)
        self._masks: deque[Image] = deque(maxlen=_KEPT)
        self._mask_topic = MatchedSubscription(node, Image, "mask", self._on_mask) if settings.use_masks else None
        self.service, self._writer = CaptureService(node, "~/add_view"), NewestWins[bool](self._store)

    def offer(self, candidate: Candidate) -> None:
        if self.service.waiting(candidate.taken_after_ns):
            self._candidates.append(candidate)
            self._writer.submit(True)

    def poll(self, timeout_s: float, camera_problem: str) -> None:
        self._poses.follow()
        if self._mask_topic:
            self._mask_topic.follow()
        self.service.expire(timeout_s, camera_problem or self._lacking or "no frame came after the call")
        self._writer.submit(True)

    def close(self) -> bool:
        return self._writer.close(timeout_s=0.8)

    def _on_mask(self, mask: Image) -> None:
        self._masks.append(mask)
        self._writer.submit(True)

    def _mask(self, candidate: Candidate) -> np.ndarray | None:
        if self._mask_topic is None:
            return None
        at_ns, slack_ns = Time.from_msg(candidate.header.stamp).nanoseconds, 1e9 * self._settings.max_stamp_offset_s
        found = [x for x in list(self._masks) if abs(stamp_ns(x) - at_ns) <= slack_ns]
        if not found:
            raise InputError(f"no mask with a frame's stamp has come on {self._mask_topic.name}")
        mask = mask_from(decode_image(found[-1], "plain"), f"the mask on {self._mask_topic.name}")
        height, width = candidate.frames[0].shape[:2]
        if not mask.any():
            raise InputError(f"the mask on {self._mask_topic.name} is empty: it must be white on the object")
        if abs(mask.shape[1] * height / width - len(mask)) > 1:
            raise InputError(
                f"the mask is {mask.shape[1]}x{len(mask)}, which is no scale of the {width}x{height} image"
            )
        return mask

    def _whole_view(self, candidate: Candidate) -> StoredView:
        at_ns, placed = Time.from_msg(candidate.header.stamp).nanoseconds, self._poses.at(candidate.header)
        rectified, mask = self._settings.pose_is_rectified, self._mask(candidate)
        return StoredView(at_ns, *placed, rectified, self._sensor, candidate.frames, candidate.cameras, mask)

    def _store(self, _: bool) -> None:
        if not self.service.waiting():
            self._candidates.clear()
            self._lacking = ""
        for candidate in list(self._candidates)[::-1]:  # so that the oldest one's lack is the one reported
            if not self.service.waiting(candidate.taken_after_ns):
                continue
            try:
                view = self._whole_view(candidate)
            except InputError as error:
                self._lacking = str(error)
                continue
            answer = self.service.claim(candidate.taken_after_ns)
            try:
                folder = write_view(self._scan(), view)
            except (InputError, OSError) as error:
                answer(False, f"the view was not saved, and earlier ones are safe: {one_line(error)}")
                continue
            answer(True, str(folder))
            self._name_repeat(folder)

    def _name_repeat(self, folder: Path) -> None:
        with contextlib.suppress(InputError, OSError):  # ~/reconstruct names a damaged view
            if first := repeated_poses(view_folders(folder.parent)).get(folder.name):
                self._logger.warning(f"{folder.name} has the same pose as {first}, and will not be used: move the arm")
