"""What our launch files share. `ros2 launch` runs this, so it imports nothing from pip."""

import os
from collections.abc import Mapping
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext
from uav_domain_experts.ros.environment import for_large_images

PACKAGE = "uav_domain_experts"

TELEMETRY_PARAMETERS = {
    "autopilot": "auto, px4, ardupilot, px4_dds or none.",
    "mavros_prefix": "The namespace of MAVROS's topics.",
    "px4_prefix": "The namespace of PX4's own topics, for px4_dds.",
    "request_streams": "Ask the autopilot for the messages that stay silent.",
    "mount": "gimbal or fixed.",
    "mount_pitch_deg": "How far the camera looks down from its mount's forward axis.",
    "camera_delay_s": "How long after the exposure the camera's driver stamps an image.",
    "light": "auto, day or night.",
}
DETECTOR_PARAMETERS = {
    "model": "A shipped bundle's name, or a bundle's folder.",
    "threshold": "The lowest score to report.",
    "backend": "auto, or the runtime to use.",
    "black_hot": "The camera shows warm things dark.",
    "use_class_names": "Put the class's name in class_id.",
    **TELEMETRY_PARAMETERS,
}
_TEXT = ("bag", "flight_name", "image", "model", "output")
"""Arguments that are not read as YAML, which would make a number or a date of some names."""


def live_arguments() -> list[Action]:
    """The arguments of a node that flies with a camera."""
    return [
        DeclareLaunchArgument("image", default_value="image", description="Raw or compressed."),
        DeclareLaunchArgument(
            "camera_info",
            default_value="camera_info",
            description="If nothing publishes it, the one beside the image topic is used.",
        ),
        DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
    ]


def parameter_arguments(config: str, parameters: Mapping[str, str]) -> list[Action]:
    """`params_file`, by default `config` in our config folder, and arguments that override it."""
    default = Path(get_package_share_directory(PACKAGE), "config", config)
    return [
        DeclareLaunchArgument(
            "params_file", default_value=str(default), description="The node's parameters."
        ),
        *(
            DeclareLaunchArgument(name, default_value="", description=description)
            for name, description in parameters.items()
        ),
    ]


def given_parameters(context: LaunchContext, names: Mapping[str, str]) -> list[object]:
    """The parameter file, then those of the arguments in `names` that were given."""
    file = Path(context.launch_configurations["params_file"]).expanduser()
    if not file.is_file():  # launch_ros would only warn, and the node would fly on its defaults.
        raise FileNotFoundError(f"params_file {file} does not exist")
    given = [name for name in names if context.launch_configurations[name]]
    return [str(file), *({name: argument(name)} for name in given)]


def argument(name: str) -> ParameterValue:
    return ParameterValue(LaunchConfiguration(name), value_type=str if name in _TEXT else None)


def live_node(context: LaunchContext, executable: str, names: Mapping[str, str]) -> list[Action]:
    """The node for `live_arguments` and `parameter_arguments`."""
    return [
        Node(
            package=PACKAGE,
            executable=executable,
            namespace=LaunchConfiguration("namespace"),
            parameters=given_parameters(context, names),
            remappings=[(name, LaunchConfiguration(name)) for name in ("image", "camera_info")],
            additional_env=for_large_images(os.environ),
            output="screen",
        )
    ]
