"""ros2 launch uav_domain_experts replay.launch.py bag:=flight

Plays a bag's camera and telemetry under /replay, through the detector, in simulated time.
"""

import os

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from uav_domain_experts.ros import launching
from uav_domain_experts.ros.environment import for_large_images


def nodes(context: LaunchContext) -> list[Action]:
    parameters = launching.given_parameters(context, launching.DETECTOR_PARAMETERS)
    playing = {name: launching.argument(name) for name in ("bag", "image", "rate")}
    listening = {
        "use_sim_time": True,
        "autostart": True,
        "mavros_prefix": "/replay/mavros",
        "px4_prefix": "/replay/fmu/out",
    }
    detector = Node(
        package=launching.PACKAGE,
        executable="detector_node",
        parameters=[*parameters, listening],
        remappings=[("image", "/replay/image"), ("camera_info", "/replay/camera_info")],
        additional_env=for_large_images(os.environ),
        output="screen",
        on_exit=Shutdown(reason="the detector ended"),
    )
    player = Node(
        package=launching.PACKAGE,
        executable="player_node",
        namespace="/replay",
        parameters=[*parameters, playing],
        additional_env=for_large_images(os.environ),
        output="screen",
        on_exit=Shutdown(reason="the bag ended"),
    )
    return [detector, player]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A bag's folder, or one of its files."),
            DeclareLaunchArgument("rate", default_value="1.0", description="2 is twice as fast."),
            DeclareLaunchArgument(
                "image", default_value="", description="The bag's image topic, if it has several."
            ),
            *launching.parameter_arguments("detector.yaml", launching.DETECTOR_PARAMETERS),
            OpaqueFunction(function=nodes),
        ]
    )
