"""What counts as an object, and how long it is remembered."""

from dataclasses import dataclass

from ..base.options import Options, option
from ..geometry.cloud import parse_box, parse_boxes


@dataclass(frozen=True)
class ObjectSettings(Options):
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
    free_boxes_m: str = option(
        "", "Boxes of the poses' frame that count as free unless seen to be taken; separated by ;", live=True
    )
    fixture_boxes_m: str = option("", "Boxes of the poses' frame that are always obstacles; separated by ;", live=True)
    target_id: int = option(
        0, "The glass that objects/obstacles leaves out; 0 for none", between=(0, 2**31 - 1), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_box(self.world_workspace_m, "world_workspace_m")
        parse_boxes(self.free_boxes_m, "free_boxes_m")
        parse_boxes(self.fixture_boxes_m, "fixture_boxes_m")
