"""`find_objects` as a `grasping_msgs` action. Only an install that has that package imports this."""

from typing import Any

from geometry_msgs.msg import Pose
from grasping_msgs.action import FindGraspableObjects
from grasping_msgs.msg import GraspableObject, Object, ObjectProperty
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header

from ..objects.glass import Glass
from .camera_node import CameraNode
from .capture import CaptureService
from .moveit import grasp_messages, object_name
from .object_messages import shape_message, support_message
from .settings import StereoNodeSettings

_SUPPORT = "support"


def _object(glass: Glass, header: Header, support: str) -> Object:
    properties = {"score": f"{glass.score:.3f}", "no_grasp": glass.no_grasp}
    return Object(
        header=header,
        name=object_name(glass.id),
        support_surface=support,
        properties=[ObjectProperty(name=name, value=value) for name, value in properties.items() if value],
        meshes=[shape_message(glass.shape)],
        mesh_poses=[Pose()],
    )


class GraspableObjectsServer:
    def __init__(self, node: CameraNode[StereoNodeSettings], finder: CaptureService) -> None:
        self._node = node
        self._finder = finder
        self._waiting: dict[bytes, Future] = {}  # by the goal's id
        self._server = ActionServer(
            node,
            FindGraspableObjects,
            "~/find_graspable_objects",
            self._execute,
            cancel_callback=self._cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    def _cancel(self, goal: Any) -> CancelResponse:
        if answer := self._waiting.get(bytes(goal.goal_id.uuid)):
            self._finder.cancel(answer)
        return CancelResponse.ACCEPT

    async def _execute(self, goal: Any) -> FindGraspableObjects.Result:
        result = FindGraspableObjects.Result()
        key = bytes(goal.goal_id.uuid)
        if not goal.is_cancel_requested:
            self._waiting[key] = self._finder.call()
            outcome = await self._waiting[key]
            del self._waiting[key]
        if goal.is_cancel_requested:
            goal.canceled()
            return result
        if not outcome.success:
            self._node.get_logger().error(outcome.message)  # the result has no field for a cause
            goal.abort()
            return result
        frame, header = outcome.found
        support = _SUPPORT if frame.scene.support else ""
        if support:
            result.support_surfaces.append(Object(header=header, name=support, surface=support_message(frame, header)))
        for glass in frame.picks.glasses:
            grasps = grasp_messages(glass, header, self._node.parameters.current) if goal.request.plan_grasps else []
            result.objects.append(GraspableObject(object=_object(glass, header, support), grasps=grasps))
            goal.publish_feedback(FindGraspableObjects.Feedback(object=result.objects[-1]))
        goal.succeed()
        return result
