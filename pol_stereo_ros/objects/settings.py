"""What counts as an object, the gripper that takes it, and how long it is remembered."""

from dataclasses import dataclass

from ..base.options import Options, option
from ..geometry.cloud import parse_box

_SIZE_M = (0.001, 1.0)


@dataclass(frozen=True)
class GripperSettings(Options):
    """A parallel gripper. Its pads are square, as wide as the fingers, and lie at the fingers' tips."""

    gripper_opening_m: float = option(0.085, "The widest gap between the pads", between=_SIZE_M, live=True)
    finger_length_m: float = option(0.06, "From the palm to a finger's tip", between=_SIZE_M, live=True)
    finger_width_m: float = option(0.02, "Of a finger, and the side of its square pad", between=_SIZE_M, live=True)
    finger_thickness_m: float = option(0.008, "Of a finger, in the closing direction", between=_SIZE_M, live=True)
    palm_width_m: float = option(0.11, "Of the palm, in the closing direction", between=_SIZE_M, live=True)
    palm_thickness_m: float = option(0.04, "Of the palm, along a finger's width", between=_SIZE_M, live=True)
    palm_length_m: float = option(0.06, "Of the palm, along the approach", between=_SIZE_M, live=True)
    approach_m: float = option(
        0.05, "The last, straight part of the approach, which must be free", between=(0.0, 1.0), live=True
    )


@dataclass(frozen=True)
class ObjectSettings(GripperSettings):
    workspace_m: str = option(
        "",
        "Clouds and objects keep to this box in the left optical frame: x_min,x_max,y_min,y_max,z_min,z_max",
        live=True,
    )
    min_object_px: int = option(
        150, "Smaller patches of glass are masked, but are not objects", between=(1, 10**7), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_box(self.workspace_m)


@dataclass(frozen=True)
class TrackingSettings(Options):
    world_frame: str = option("", "Take the camera's pose from tf2, in this frame; empty for the pose topic, if any")
    pose_is_rectified: bool = option(
        True, "Poses are of the left rectified view, like the points; off if they are of the physical camera"
    )
    world_workspace_m: str = option(
        "", "The objects/ topics keep to this box in the poses' frame: x_min,x_max,y_min,y_max,z_min,z_max", live=True
    )
    object_memory_s: float = option(
        60.0, "How long a glass is remembered while it is hidden or out of view", between=(0.0, 86400.0), live=True
    )
    free_space_memory_s: float = option(
        20.0, "How long space that was seen free from another pose counts as free", between=(0.0, 86400.0), live=True
    )
    target_id: int = option(
        0, "The glass that objects/obstacles leaves out; 0 for none", between=(0, 2**31 - 1), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_box(self.world_workspace_m, "world_workspace_m")
