"""Glasses and grasps in MoveIt's types. Only an install that has `moveit_msgs` imports this."""

import numpy as np
from geometry_msgs.msg import Pose, PoseStamped, Vector3, Vector3Stamped
from moveit_msgs.msg import CollisionObject, GripperTranslation
from moveit_msgs.msg import Grasp as GraspMessage
from rclpy.node import Node
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from ..objects.glass import Glass
from ..objects.shapes import Shape
from .messages import pose_from_matrix
from .object_messages import FrameScene, shape_message
from .settings import StereoNodeSettings

_QUEUE = 200  # one message a glass
_CHANGE_M = 0.001  # of a shape, from which it is sent again


def object_name(glass_id: int) -> str:
    return f"glass_{glass_id}"


def _posture(opening_m: float, settings: StereoNodeSettings) -> JointTrajectory:
    names = settings.finger_joints.replace(",", " ").split()
    positions = settings.finger_closed_position, settings.finger_open_position
    position = float(np.interp(opening_m, [0, settings.gripper_opening_m], positions))
    points = [JointTrajectoryPoint(positions=[position] * len(names))] if names else []
    return JointTrajectory(joint_names=names, points=points)


def _translation(direction: np.ndarray, distance_m: float, header: Header) -> GripperTranslation:
    x, y, z = direction.tolist()
    stamped = Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z))
    return GripperTranslation(direction=stamped, desired_distance=distance_m, min_distance=distance_m)


def grasp_messages(glass: Glass, header: Header, settings: StereoNodeSettings) -> list[GraspMessage]:
    return [
        GraspMessage(
            id=f"{object_name(glass.id)}_grasp_{rank}",
            pre_grasp_posture=_posture(grasp.opening_m, settings),
            grasp_posture=_posture(grasp.width_m, settings),
            grasp_pose=PoseStamped(header=header, pose=pose_from_matrix(grasp.pose)),
            grasp_quality=grasp.quality,
            pre_grasp_approach=_translation(grasp.pose[:3, 2], settings.approach_m, header),
            post_grasp_retreat=_translation(grasp.retreat, settings.retreat_m, header),
            post_place_retreat=_translation(-grasp.pose[:3, 2], settings.approach_m, header),
            allowed_touch_objects=[object_name(glass.id)],
        )
        for rank, grasp in enumerate(glass.grasps)
    ]


def _differ(a: Shape, b: Shape) -> bool:
    gaps_m = np.r_[a.centre_m - b.centre_m, a.size_m - b.size_m, (a.axis - b.axis) * a.size_m[2]]
    return bool(np.abs(gaps_m).max() > _CHANGE_M)


class CollisionObjects:
    """Keeps a planning scene in step: each glass is added, replaced when its shape changes, and removed."""

    def __init__(self, node: Node) -> None:
        self._publisher = node.create_publisher(CollisionObject, "objects/collision_objects", _QUEUE)
        self._sent: dict[int, Shape] = {}
        self._n_subscribers = 0

    def wanted(self) -> bool:
        return self._publisher.get_subscription_count() > 0

    def publish(self, frame: FrameScene, header: Header) -> None:
        n_subscribers = self._publisher.get_subscription_count()
        has_newcomer = n_subscribers > self._n_subscribers
        self._n_subscribers = n_subscribers
        shapes = {glass.id: glass.shape for glass in frame.scene.glasses if not frame.scene.pose_mistake}
        for glass_id in self._sent.keys() - shapes.keys():
            del self._sent[glass_id]
            self._publisher.publish(
                CollisionObject(header=header, id=object_name(glass_id), operation=CollisionObject.REMOVE)
            )
        for glass_id, shape in shapes.items():
            if has_newcomer or glass_id not in self._sent or _differ(self._sent[glass_id], shape):
                self._sent[glass_id] = shape
                message = CollisionObject(header=header, id=object_name(glass_id), operation=CollisionObject.ADD)
                message.meshes = [shape_message(shape)]
                message.mesh_poses = [Pose()]
                self._publisher.publish(message)
