"""The gripper, what the arm can reach, and where the camera may go."""

from dataclasses import dataclass

from ..base.errors import InputError
from ..base.options import Options, option
from ..geometry.cloud import parse_box, parse_direction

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
    retreat_m: float = option(
        0.1, "The first, straight part of the way out with the glass, which must be free", between=(0.0, 1.0), live=True
    )
    approach_axis: str = option(
        "", "The direction x,y,z in the objects' frame that the arm best approaches in; empty for down", live=True
    )
    max_approach_angle_deg: float = option(
        100.0, "The largest angle between a grasp's approach and approach_axis", between=(0.0, 180.0), live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_direction(self.approach_axis, "approach_axis")


@dataclass(frozen=True)
class ViewSettings(Options):
    """Bounds of `next_view`, about the point that the camera looks at."""

    min_view_distance_m: float = option(0.4, "The nearest that the camera may come", between=(0.1, 5.0), live=True)
    max_view_distance_m: float = option(0.75, "The farthest that the camera may go", between=(0.1, 5.0), live=True)
    min_view_elevation_deg: float = option(20.0, "The lowest view, above the support", between=(0.0, 90.0), live=True)
    max_view_elevation_deg: float = option(75.0, "The highest view, above the support", between=(0.0, 90.0), live=True)
    max_view_azimuth_deg: float = option(
        90.0, "How far round the camera may go, each way from its first place", between=(0.0, 180.0), live=True
    )
    view_box_m: str = option(
        "", "The camera keeps to this box in the poses' frame: x_min,x_max,y_min,y_max,z_min,z_max", live=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_box(self.view_box_m, "view_box_m")
        if self.min_view_distance_m > self.max_view_distance_m:
            raise InputError("min_view_distance_m must not be above max_view_distance_m")
        if self.min_view_elevation_deg > self.max_view_elevation_deg:
            raise InputError("min_view_elevation_deg must not be above max_view_elevation_deg")
