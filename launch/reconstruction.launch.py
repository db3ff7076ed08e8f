"""The reconstruction node, with RViz and a recorded scan if asked for."""

from launch import LaunchDescription
from pol_stereo_ros.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe(
        "reconstruction",
        playing=("play", "", "A scan's folder, to play with its poses in place of cameras", None),
        source=lambda folder: folder or None,
        overrides={
            "folder": "Where scans and meshes are kept",
            "world_frame": "Take poses from tf2, in this frame, in place of the pose topic; also RViz's fixed frame",
            "preset": "fast or quality",
        },
        topics={"pose_topic": "pose", "mask_topic": "mask"},
        fixed_frame="world_frame",
    )
