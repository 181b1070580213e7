"""Talking to real nodes in other processes. Without rclpy, importing this skips the tests."""

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run `make test`, or source ROS")

from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy

BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"


def set_parameter(peer, node_name, name, value):
    """The node's answer, with `successful` and `reason`."""
    request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
    answer = peer.call(f"{node_name}/set_parameters", "rcl_interfaces/srv/SetParameters", request)
    return answer.results[0]


def change_state(peer, transition):
    """Whether the detector made the transition, which is named as in `ros2 lifecycle set`."""
    request = ChangeState.Request()
    request.transition.label = transition
    answer = peer.call("detector_node/change_state", "lifecycle_msgs/srv/ChangeState", request)
    return answer.success


def values(status):
    return {pair.key: pair.value for pair in status.values}


def wait_for_status(peer, heard, name, condition=lambda status: True):
    """The next status called `name` that meets `condition`. `heard` listens to diagnostics."""
    heard.clear()

    def find():
        statuses = (status for array in heard for status in array.status)
        return [each for each in statuses if each.name.endswith(f": {name}") and condition(each)]

    peer.wait_for(find, f"the status {name}")
    return find()[0]


def wait_for_log(peer, process, text):
    peer.wait_for(lambda: text in process.log, f"{text!r} in the log")
