"""Tracking the glasses in the frame of the camera's poses, or in the camera's own frame if there are none."""

import time
from collections import deque

import numpy as np
from std_msgs.msg import Header

from ..base.errors import InputError
from ..geometry.camera import Camera
from ..grasping.picks import Picks
from ..objects.scene import SceneFusion, unplaced_scene
from ..objects.settings import TrackingSettings
from ..objects.shapes import pose_from
from ..stereo.result import StereoResult
from .object_messages import FrameScene
from .poses import Placed, TopicPoses, TransformPoses
from .settings import StereoNodeSettings

_POSE_WAIT_S, _POSE_POLL_S = 0.3, 0.01  # a frame's pose may come after the frame
_REMEMBERED_OFFERS = 4


class Follower:
    """Use one from one thread at a time."""

    def __init__(self, poses: TopicPoses | TransformPoses) -> None:
        self._poses = poses
        self._fusion = SceneFusion()
        self._frame_id = ""
        self._offered: deque[int] = deque(maxlen=_REMEMBERED_OFFERS)  # ids
        self._last: tuple[StereoResult, Picks] | None = None

    def note_offer(self, picks: Picks) -> None:
        """A client was given these. If the first glass is still there next time, it would not come, and must wait."""
        self._offered.extend(glass.id for glass in picks.glasses[:1] if glass.grasps and picks.scene.hand_eye.agreed)

    def _placed(self, header: Header, camera: Camera, settings: TrackingSettings) -> Placed | None:
        """None for a camera without poses. Once they are expected, a frame without one is refused."""
        if not (self._poses.expected() or settings.world_workspace_m):
            return None
        deadline_s = time.monotonic() + _POSE_WAIT_S
        while True:
            try:
                frame_id, world_from_cam = self._poses.at(header)
                break
            except InputError:
                if time.monotonic() > deadline_s:
                    raise
                time.sleep(_POSE_POLL_S)
        if not settings.pose_is_rectified:
            world_from_cam = world_from_cam @ pose_from(camera.rectified_from_cam.T, np.zeros(3))
        return Placed(frame_id, world_from_cam)

    def __call__(
        self, result: StereoResult, header: Header, camera: Camera, settings: StereoNodeSettings
    ) -> tuple[FrameScene, Header]:
        """The scene after this result, and its header. A result that comes twice in a row counts once."""
        if not self._last or self._last[0] is not result:
            frame_id, world_from_cam = self._placed(header, camera, settings) or (header.frame_id, None)
            if frame_id != self._frame_id:
                self._fusion.forget()
                self._frame_id = frame_id
            time_s = header.stamp.sec + header.stamp.nanosec / 1e9
            scene = self._fusion.update(result.objects, time_s, world_from_cam, settings)
            self._last = result, Picks(scene, settings, settings, frozenset(self._offered))
        return FrameScene(self._last[1], result, header), Header(stamp=header.stamp, frame_id=self._frame_id)


def unplaced(result: StereoResult, header: Header, cause: str) -> tuple[FrameScene, Header]:
    """What stands in for the scene of a frame without a pose, so that no earlier grasp outlives its glass."""
    return FrameScene(Picks(unplaced_scene(result.rig.left, cause), result.settings), result, header), header
