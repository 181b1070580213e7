import pytest
from rosbags.typesys import Stores

from uav_domain_experts.messages.types import DEFINITIONS, typestore

# Of vision_msgs 4.1.1 and mavros_msgs 2.12.0. A hash covers every type nested in its own.
UPSTREAM_HASHES = {
    "vision_msgs/msg/Detection2DArray": (
        "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    ),
    "vision_msgs/msg/VisionInfo": (
        "95d3116a17484ad91c9a2686e1d54890bbfc3ff6c6a2de137738c4950d45d284"
    ),
    "vision_msgs/msg/LabelInfo": (
        "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783"
    ),
    "mavros_msgs/msg/Altitude": (
        "a6fe3b951093136a7ae26c7ddbcb2814b7910a333d169058859a0163bfcda037"
    ),
    "mavros_msgs/msg/GimbalDeviceAttitudeStatus": (
        "9d9469b2a70c1003f972b22948b613abe66d0dbbc83d24d9fadd5b47a28b7cef"
    ),
}


@pytest.mark.parametrize(("name", "digest"), UPSTREAM_HASHES.items())
def test_our_definitions_match_upstream_on_the_wire(name, digest):
    assert typestore().hash_rihs01(name) == f"RIHS01_{digest}"


def test_humble_has_its_own_layout_of_range_and_our_types_too():
    humble, jazzy = typestore(Stores.ROS2_HUMBLE), typestore()
    assert "variance" in dict(jazzy.fielddefs["sensor_msgs/msg/Range"][1])
    assert "variance" not in dict(humble.fielddefs["sensor_msgs/msg/Range"][1])
    assert "mavros_msgs/msg/Altitude" in humble.types


def test_colcon_cannot_take_the_definitions_for_packages():
    assert {path.suffix for path in DEFINITIONS.rglob("*") if path.is_file()} == {".msg", ".srv"}
