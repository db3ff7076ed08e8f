"""The stereo node, with RViz and a recorded pair if asked for."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from pol_stereo_ros.ros.environment import node_environment

PACKAGE = "pol_stereo_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
SWITCH = ["true", "false", "True", "False"]
TOPICS = {
    "left_image_topic": "left/image_raw",
    "right_image_topic": "right/image_raw",
    "left_info_topic": "left/camera_info",
    "right_info_topic": "right/camera_info",
}
OVERRIDES = {
    "backend": "auto, tensorrt, openvino, onnxruntime or torch",
    "left_info": "The left calibration file, or one that holds both cameras",
    "right_info": "The right calibration file",
    "frame_id": "The outputs' frame, and RViz's fixed frame",
}


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    demo, rviz, use_sim_time = (given[name].lower() == "true" for name in ("demo", "rviz", "use_sim_time"))
    files = [CONFIG / "stereo.yaml"]
    if given["driver"] != "none":
        files.append(CONFIG / "drivers" / f"{given['driver']}.yaml")
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():  # launch would only warn, and run on the defaults
            raise FileNotFoundError(f"params_file {files[-1]} does not exist")
    overrides = {name: ParameterValue(given[name], value_type=str) for name in OVERRIDES if given[name]}
    clock = {"use_sim_time": use_sim_time}
    common = {
        "namespace": given["namespace"],
        "remappings": [(topic, given[name]) for name, topic in TOPICS.items()],
        "additional_env": node_environment(CONFIG / "fastdds.xml"),
        "output": "screen",
    }
    parameters = [*map(str, files), overrides | clock]
    nodes = [Node(package=PACKAGE, executable="stereo_node", parameters=parameters, on_exit=Shutdown(), **common)]
    if demo:
        nodes.append(Node(package=PACKAGE, executable="player_node", parameters=[clock], **common))
    if rviz:
        arguments = ["-d", str(CONFIG / "stereo.rviz"), *(["-f", given["frame_id"]] if given["frame_id"] else [])]
        nodes.append(Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **common))
    return nodes


def generate_launch_description() -> LaunchDescription:
    drivers = ["none", *sorted(path.stem for path in (CONFIG / "drivers").glob("*.yaml"))]
    arguments = [
        ("demo", "false", "Play the bundled pair in place of cameras", SWITCH),
        ("rviz", "false", "Start RViz", SWITCH),
        ("use_sim_time", "false", "Follow /clock", SWITCH),
        ("driver", "none", "A preset for the cameras' driver", drivers),
        ("namespace", "", "The namespace of all nodes and topics", None),
        ("params_file", "", "A parameter file, applied over the defaults and the preset", None),
        *((name, topic, "An input topic", None) for name, topic in TOPICS.items()),
        *((name, "", f"{text}; empty for the parameter files' value", None) for name, text in OVERRIDES.items()),
    ]
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text, choices=choices)
        for name, default, text, choices in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
