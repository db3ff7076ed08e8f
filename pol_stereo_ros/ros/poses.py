"""The camera's pose at a frame's stamp, from a PoseStamped topic or from tf2."""

import bisect
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation, Slerp
from std_msgs.msg import Header

from ..base.errors import InputError
from ..io.buffers import stamp_ns
from .messages import pose_from_matrix
from .subscriptions import MatchedSubscription

_KEPT = 4000  # seconds of poses, even at a robot's kilohertz
_SAME_TIME_NS, _WIDEST_GAP_NS = 2 * 10**6, 25 * 10**7
_SET_BACK_NS = 10**9  # a stamp this much older than the last one is no mere straggler
_STILL = 2e-4  # metres and radians; between two such poses the camera stood, however long the gap


class Placed(NamedTuple):
    world_frame: str
    world_from_cam: np.ndarray  # [4, 4]


def _matrix(position: Any, turn: Any) -> np.ndarray:
    quaternion, pose = np.array([turn.x, turn.y, turn.z, turn.w]), np.eye(4)
    pose[:3, 3] = position.x, position.y, position.z
    if not np.isfinite(pose).all() or not abs(np.linalg.norm(quaternion) - 1) < 0.01:
        raise InputError("the pose holds NaN, or its quaternion does not have length 1")
    pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    return pose


def pose_message(world_from_cam: np.ndarray, header: Header) -> PoseStamped:
    return PoseStamped(header=header, pose=pose_from_matrix(world_from_cam))


def interpolated(messages: list[PoseStamped], at_ns: int) -> Placed | None:
    """The pose at a time, if the messages lie close enough around it. It never extrapolates."""
    messages = sorted(messages, key=stamp_ns)
    after = bisect.bisect(messages, at_ns, key=stamp_ns)
    around = sorted(messages[max(after - 1, 0) : after + 1], key=lambda x: abs(stamp_ns(x) - at_ns))
    poses, times_ns = [_matrix(x.pose.position, x.pose.orientation) for x in around], [stamp_ns(x) for x in around]
    if around and abs(times_ns[0] - at_ns) <= _SAME_TIME_NS:
        return Placed(around[0].header.frame_id, poses[0])
    if len(around) < 2 or around[0].header.frame_id != around[1].header.frame_id:
        return None
    if abs(times_ns[1] - times_ns[0]) > _WIDEST_GAP_NS and np.abs(poses[1] - poses[0]).max() > _STILL:
        return None
    share = (at_ns - times_ns[0]) / (times_ns[1] - times_ns[0])
    pose = poses[0] + share * (poses[1] - poses[0])
    pose[:3, :3] = Slerp([0, 1], Rotation.from_matrix([x[:3, :3] for x in poses]))(share).as_matrix()
    return Placed(around[0].header.frame_id, pose)


class TopicPoses:
    def __init__(self, node: Node) -> None:
        self._messages: deque[PoseStamped] = deque(maxlen=_KEPT)
        self._subscription = MatchedSubscription(node, PoseStamped, "pose", self._on_pose, depth=100)

    def _on_pose(self, message: PoseStamped) -> None:
        if self._messages and stamp_ns(message) < stamp_ns(self._messages[-1]) - _SET_BACK_NS:
            self._messages.clear()  # the clock was set back, and those stamps will come again
        self._messages.append(message)

    def follow(self) -> None:
        self._subscription.follow()

    def expected(self) -> bool:
        """Whether anyone has ever sent a pose."""
        return bool(self._messages)

    def at(self, header: Header) -> Placed:
        messages, at_ns = list(self._messages), Time.from_msg(header.stamp).nanoseconds
        if not messages:
            raise InputError(f"no pose: nothing has come on {self._subscription.name}; publish it, or set world_frame")
        if (placed := interpolated(messages, at_ns)) is None:
            offset_s = min((stamp_ns(x) - at_ns for x in messages), key=abs) / 1e9
            raise InputError(
                f"no pose at the frame's stamp: the nearest on {self._subscription.name} is {offset_s:+.3f} s from it. "
                "Publish poses steadily, on the cameras' clock, and see restamp"
            )
        if not placed.world_frame:
            raise InputError(f"the poses on {self._subscription.name} have no frame_id")
        return placed


class TransformPoses:
    def __init__(self, node: Node, world_frame: str) -> None:
        try:
            import tf2_ros
        except ImportError:
            raise InputError("world_frame needs tf2_ros; without it, publish a PoseStamped on 'pose'") from None
        self._world_frame = world_frame
        self._failure = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        self._last_ns: dict[str, int] = {}  # by child frame
        self._listener = tf2_ros.TransformListener(self, node)

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        """For the listener. When time jumps back, as in a looping bag, tf2 would ignore all that comes."""
        if stamp_ns(transform) < self._last_ns.get(transform.child_frame_id, 0) - _SET_BACK_NS:
            self._buffer.clear()
            self._last_ns.clear()
        self._last_ns[transform.child_frame_id] = stamp_ns(transform)
        self._buffer.set_transform(transform, authority)

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        """For the listener. These outlast a jump."""
        self._buffer.set_transform_static(transform, authority)

    def follow(self) -> None:
        """tf2 has a fixed QoS."""

    def expected(self) -> bool:
        return True

    def at(self, header: Header) -> Placed:
        try:
            found = self._buffer.lookup_transform(self._world_frame, header.frame_id, Time.from_msg(header.stamp))
        except self._failure as error:
            raise InputError(f"no pose of {header.frame_id} in {self._world_frame}: {error}") from None
        return Placed(self._world_frame, _matrix(found.transform.translation, found.transform.rotation))
