"""The stereo node's outputs. Messages are built on two threads of their own, so the network never waits for them.

Images and clouds have one thread and objects the other, so the depth does not wait for a shape fit either.
"""

import importlib.util
import threading
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from std_msgs.msg import Header

from ..base.errors import InputError
from ..geometry.camera import Camera
from ..grasping.warming import warm_up
from ..polarization.view import PolarizationView
from ..stereo.result import StereoResult
from .camera_node import CameraNode
from .capture import Answer
from .following import Follower, unplaced
from .object_messages import json_message, stamp_text
from .outputs import FRAME_OBJECTS, IMAGES, POLARIZATION, RECTIFIED_INFO, STEREO, TRACKED, Outputs
from .poses import TopicPoses, TransformPoses
from .worker import NewestWins

Job = Callable[[], None]
_CLOSE_TIMEOUT_S = 0.4


class _Lane:
    """A thread whose jobs run in order. A waiting job gives way to a newer one with the same key."""

    def __init__(self, failed: Callable[[Exception], None]) -> None:
        self._failed = failed
        self._lock = threading.Lock()
        self._waiting: deque[tuple[object, Job]] = deque()
        self.worker = NewestWins[bool](self._drain)

    def submit(self, key: object, job: Job) -> None:
        with self._lock:
            self._waiting = deque([*(entry for entry in self._waiting if entry[0] != key), (key, job)])
        self.worker.submit(True)

    def _drain(self, _: bool) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    return
                job = self._waiting.popleft()[1]
            try:
                job()
            except Exception as error:  # no frame may stop the node
                self._failed(error)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else f"internal error: {error!r}"


class Publishing:
    """Every method returns at once. A `camera` is the left camera's calibration, before rectification."""

    def __init__(self, node: CameraNode[Any]) -> None:
        warm_up()  # here, because compiling beside a running network takes many times as long
        self._node = node
        self._polarization = Outputs(node, POLARIZATION)
        self._info = Outputs(node, RECTIFIED_INFO)
        self._images = Outputs(node, IMAGES)
        self._frame_objects = Outputs(node, FRAME_OBJECTS)
        self._snapshot_polarization = Outputs(node, POLARIZATION, "snapshot/", latched=True)
        self._snapshot = Outputs(node, STEREO, "snapshot/", latched=True)
        self._tracked = Outputs(node, TRACKED)
        self._snapshot_tracked = Outputs(node, TRACKED, "snapshot/", latched=True)
        world_frame = node.parameters.current.world_frame
        self._poses = TransformPoses(node, world_frame) if world_frame else TopicPoses(node)
        self._follow = Follower(self._poses)
        self._planning_scene = None
        if importlib.util.find_spec("moveit_msgs"):  # it has no wheel, so only a full ROS install has it
            from .moveit import CollisionObjects

            self._planning_scene = CollisionObjects(node)
        self._image_lane = _Lane(self._failed)
        self._object_lane = _Lane(self._failed)

    def wants_polarization(self) -> bool:
        return self._polarization.wanted() or self._info.wanted()

    def wants_result(self) -> bool:
        return self._images.wanted() or self._frame_objects.wanted() or self._wants_tracked()

    def _wants_tracked(self) -> bool:
        return self._tracked.wanted() or bool(self._planning_scene and self._planning_scene.wanted())

    def poll(self) -> None:
        """Call now and then."""
        self._poses.follow()

    def close(self) -> bool:
        """Whether both threads ended in time."""
        ended = [lane.worker.close(_CLOSE_TIMEOUT_S) for lane in (self._image_lane, self._object_lane)]
        return all(ended)

    def polarization(self, view: PolarizationView, header: Header, rectified: Camera | None = None) -> None:
        if rectified:
            self._info.publish(rectified, header)
        self._image_lane.submit("polarization", partial(self._polarization.publish, view, header))

    def result(self, result: StereoResult, header: Header, camera: Camera) -> None:
        self._image_lane.submit("result", partial(self._images.publish, result, header))
        self._object_lane.submit("result", partial(self._publish_objects, result, header, camera))

    def snapshot(self, result: StereoResult, header: Header, camera: Camera, answer: Answer, describe: bool) -> None:
        """Publish the latched topics, then answer with the stamp, or with `describe` with the objects as JSON."""
        self._object_lane.submit(answer, partial(self._publish_snapshot, result, header, camera, answer, describe))

    def _publish_objects(self, result: StereoResult, header: Header, camera: Camera) -> None:
        self._frame_objects.publish(result, header)
        if self._wants_tracked():
            tracked = self._follow(result, header, camera, self._node.parameters.current)
            self._tracked.publish(*tracked)
            if self._planning_scene:
                self._planning_scene.publish(*tracked)

    def _publish_snapshot(
        self, result: StereoResult, header: Header, camera: Camera, answer: Answer, describe: bool
    ) -> None:
        try:
            # First, so that a refusal leaves the last snapshot whole. Only the objects need a pose.
            settings = self._node.parameters.current
            try:
                tracked = self._follow(result, header, camera, settings)
            except InputError as error:
                if describe:
                    raise
                tracked = unplaced(result, header, str(error))
            if describe and settings.target_id > tracked[0].scene.last_id:
                raise InputError(f"no glass has ever had the target_id {settings.target_id}: set it to an id, or to 0")
            self._snapshot_polarization.publish(result.view, header)
            self._snapshot.publish(result, header)
            self._snapshot_tracked.publish(*tracked)
            if describe:
                self._follow.note_offer(tracked[0].picks)
            text = json_message(*tracked).data if describe else stamp_text(header)
        except Exception as error:
            answer(False, _cause(error))
            raise
        answer(True, text, tracked)

    def _failed(self, error: Exception) -> None:
        self._node.health.fail(_cause(error))
        if not isinstance(error, InputError):
            self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=30)
