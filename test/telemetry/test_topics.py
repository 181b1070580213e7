import pytest

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry

VEHICLE = (topics.ALTITUDE, topics.IMU, topics.RELATIVE_ALTITUDE, topics.COMPASS, topics.POSITION)


def under(prefix):
    return {f"{prefix}/{source.name}": source.type for source in VEHICLE}


def found(available=None, **settings):
    return Telemetry(TelemetrySettings(**settings), available).topics


def test_the_autopilot_picks_the_topics():
    px4, ardupilot = found(autopilot="px4"), found(autopilot="ardupilot")
    assert "/mavros/altitude" in px4.keys() - ardupilot.keys()
    assert "/mavros/global_position/rel_alt" in ardupilot.keys() - px4.keys()
    assert found() == {**px4, **ardupilot}
    assert found(autopilot="none") == found(under("/a") | under("/b"), autopilot="none") == {}


def test_the_prefix_can_be_moved():
    assert "/uav1/mavros/altitude" in found(mavros_prefix="/uav1/mavros/")


@pytest.mark.parametrize("prefix", ["/mavros", "/mavros/mavros", "/uav1/fcu", ""])
def test_a_bags_topics_are_found_under_any_prefix(prefix):
    others = {"/zed/imu/data": topics.IMU.type, "/battery/state": "std_msgs/msg/Float64"}
    assert found(under(prefix) | others) == under(prefix)


def test_two_vehicles_need_a_choice():
    both = under("/uav1") | under("/uav2") | {"/uav2/gimbal": topics.GIMBAL.type}
    with pytest.raises(SettingError, match="/uav1 and /uav2"):
        found(both)
    assert found(both, mavros_prefix="/uav1") == under("/uav1")


def test_a_renamed_topic_is_found_by_its_type_only_where_that_says_what_it_means():
    distinct = {"/height": topics.ALTITUDE.type, "/gps": topics.POSITION.type}
    assert found(distinct | {"/volts": "std_msgs/msg/Float64"}) == distinct


def test_names_that_lost_their_plugin_are_found():
    collapsed = {"/mavros/rel_alt": "std_msgs/msg/Float64", "/mavros/data": topics.IMU.type}
    assert found(collapsed) == collapsed


def test_a_rangefinder_that_the_bag_lacks_is_an_error():
    with pytest.raises(SettingError, match="/lidar"):
        found(under("/mavros"), rangefinder_topic="/lidar")
