"""What the launch files share: one node on two cameras, with RViz and the player if asked for."""

from collections.abc import Callable
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from .environment import node_environment

PACKAGE = "pol_stereo_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
SWITCH = ["true", "false", "True", "False"]
_TOPICS = {
    "left_image_topic": "left/image_raw",
    "right_image_topic": "right/image_raw",
    "left_info_topic": "left/camera_info",
    "right_info_topic": "right/camera_info",
}
_OVERRIDES = {
    "left_info": "The left calibration file, or one that holds both cameras",
    "right_info": "The right calibration file",
}

Argument = tuple[str, str, str, list[str] | None]  # name, default, description, choices
Given = dict[str, str]


def _parameter_files(name: str, given: Given) -> list[str]:
    files = [CONFIG / f"{name}.yaml"]
    if given["driver"] != "none":
        files.append(CONFIG / "drivers" / f"{given['driver']}.yaml")
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():  # launch would only warn, and run on the defaults
            raise FileNotFoundError(f"params_file {files[-1]} does not exist")
    return list(map(str, files))


def describe(
    name: str,
    playing: Argument,
    source: Callable[[str], str | None],
    overrides: dict[str, str],
    topics: dict[str, str],
    fixed_frame: str,
) -> LaunchDescription:
    """Starts `<name>_node`. `source` turns the value of `playing` into the player's source, or None for no player.

    `overrides` are parameters that arguments may set, with their descriptions; the one named `fixed_frame` is RViz's.
    """
    overrides, topics = overrides | _OVERRIDES, _TOPICS | topics

    def nodes(context: LaunchContext) -> list[Node]:
        given = context.launch_configurations
        clock = {"use_sim_time": given["use_sim_time"].lower() == "true"}
        chosen = {key: ParameterValue(given[key], value_type=str) for key in overrides if given[key]}
        common = {
            "namespace": given["namespace"],
            "remappings": [(topic, given[key]) for key, topic in topics.items()],
            "additional_env": node_environment(CONFIG / "fastdds.xml"),
            "output": "screen",
        }
        parameters = [*_parameter_files(name, given), chosen | clock]
        found = [Node(package=PACKAGE, executable=f"{name}_node", parameters=parameters, on_exit=Shutdown(), **common)]
        if (played := source(given[playing[0]])) is not None:
            values = clock | ({"source": ParameterValue(played, value_type=str)} if played else {})
            found.append(Node(package=PACKAGE, executable="player_node", parameters=[values], **common))
        if given["rviz"].lower() == "true":
            flags = ["-d", str(CONFIG / f"{name}.rviz"), *(["-f", given[fixed_frame]] if given[fixed_frame] else [])]
            found.append(Node(package="rviz2", executable="rviz2", arguments=flags, parameters=[clock], **common))
        return found

    drivers = ["none", *sorted(path.stem for path in (CONFIG / "drivers").glob("*.yaml"))]
    arguments: list[Argument] = [
        playing,
        ("rviz", "false", "Start RViz", SWITCH),
        ("use_sim_time", "false", "Follow /clock", SWITCH),
        ("driver", "none", "A preset for the cameras' driver", drivers),
        ("namespace", "", "The namespace of all nodes and topics", None),
        ("params_file", "", "A parameter file, applied over the defaults and the preset", None),
        *((key, topic, "An input topic", None) for key, topic in topics.items()),
        *((key, "", f"{text}; empty for the parameter files' value", None) for key, text in overrides.items()),
    ]
    declared = [
        DeclareLaunchArgument(key, default_value=default, description=text, choices=choices)
        for key, default, text, choices in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
