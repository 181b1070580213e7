"""ros2 launch uav_domain_experts detector.launch.py image:=/camera/image_raw"""

from launch.actions import OpaqueFunction

from launch import LaunchDescription
from uav_domain_experts.ros import launching

PARAMETERS = {
    **launching.DETECTOR_PARAMETERS,
    "autostart": "false leaves the node unconfigured, for a lifecycle manager.",
    "use_sim_time": "Take the time from /clock.",
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.live_arguments(),
            *launching.parameter_arguments("detector.yaml", PARAMETERS),
            OpaqueFunction(function=launching.live_node, args=["detector_node", PARAMETERS]),
        ]
    )
