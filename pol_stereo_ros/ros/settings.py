"""The nodes' parameters."""

from dataclasses import dataclass

from ..base.errors import InputError
from ..base.options import option
from ..grasping.settings import ViewSettings
from ..io.recordings import BagSettings, PairingSettings
from ..objects.settings import TrackingSettings
from ..polarization.sensor import SensorSettings
from ..reconstruction.settings import ReconstructionSettings
from ..settings import StereoSettings

DEFAULT_FRAME = "left_optical_frame"


@dataclass(frozen=True)
class CameraNodeSettings(PairingSettings, SensorSettings):
    frame_id: str = option(
        "", f"The outputs' frame; empty for the image's, or {DEFAULT_FRAME} if that is empty or a frame counter"
    )
    reliability: str = option(
        "auto", "Of the image subscriptions; auto follows the publisher", choices=("auto", "reliable", "best_effort")
    )
    angle_topics: bool = option(
        False, "With sensor 'angles': take four topics a camera, angle_000/image_raw to angle_135/image_raw"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.angle_topics and self.sensor != "angles":
            raise InputError(f"angle_topics needs sensor 'angles', not '{self.sensor}'")


@dataclass(frozen=True)
class PairNodeSettings(CameraNodeSettings):
    left_info: str = option(
        "", "The left calibration file, or one that holds both cameras; empty for the camera_info topics"
    )
    right_info: str = option("", "The right calibration file, or OpenCV's second file")
    capture_timeout_s: float = option(10.0, "How long a service waits for its frames", between=(0.1, 3600.0), live=True)


@dataclass(frozen=True)
class StereoNodeSettings(PairNodeSettings, StereoSettings, TrackingSettings, ViewSettings):
    finger_joints: str = option(
        "", "The gripper's joints in MoveIt's grasps, separated by commas; empty for no postures", live=True
    )
    finger_closed_position: float = option(0.0, "Of each of those joints, when the pads touch", live=True)
    finger_open_position: float = option(0.0425, "Of each of those joints, at the widest opening", live=True)


@dataclass(frozen=True)
class ReconstructionNodeSettings(PairNodeSettings, ReconstructionSettings):
    folder: str = option("", "Where scans and meshes are kept; empty for a folder under ~/.local/share/pol_stereo_ros")
    world_frame: str = option("", "Take poses from tf2, in this frame; empty for the pose topic")
    pose_is_rectified: bool = option(
        True, "Poses are of the left rectified view, like stereo_node's points; off if they are of the physical camera"
    )
    use_masks: bool = option(False, "Store each view with its mask from the mask topic, in place of deriving one")


@dataclass(frozen=True)
class PlayerSettings(BagSettings):
    source: str = option("", "A folder of pairs, a scan, or a rosbag2; empty for the bundled pair")
    rate_hz: float = option(5.0, "Pairs a second", between=(0.01, 200.0))
    loop: bool = option(True, "Start again at the end")
    frame_id: str = option(DEFAULT_FRAME, "The frame of both images")
    reliability: str = option("reliable", "Of the publishers", choices=("reliable", "best_effort"))
