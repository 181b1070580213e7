"""ros2 launch uav_domain_experts recorder.launch.py image:=/camera/image_raw"""

from launch.actions import OpaqueFunction

from launch import LaunchDescription
from uav_domain_experts.ros import launching

PARAMETERS = {
    "output": "The folder for the bags and the dataset.",
    "flight_name": "How each flight's name begins.",
    "start_on": "arming, launch or service.",
    "prelabels": "Store the detector node's boxes as unchecked labels.",
    **launching.TELEMETRY_PARAMETERS,
    "use_sim_time": "Take the time from /clock.",
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *launching.live_arguments(),
            *launching.parameter_arguments("recorder.yaml", PARAMETERS),
            OpaqueFunction(function=launching.live_node, args=["recorder_node", PARAMETERS]),
        ]
    )
