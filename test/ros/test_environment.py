from pathlib import Path

import pytest

from uav_domain_experts.ros.environment import PROFILE_VARIABLE, for_large_images, on_localhost


def profile(environment):
    return Path(environment[PROFILE_VARIABLE]).read_text()


def test_other_hosts_stay_reachable():
    added = for_large_images({})
    assert "<type>SHM</type>" in profile(added)
    assert "<type>UDPv4</type>" in profile(added)
    assert int(added["MALLOC_MMAP_THRESHOLD_"]) == 256 * 2**20
    assert not any(name.startswith("ROS_") for name in added)


@pytest.mark.parametrize(
    ("chosen", "needs_our_udp"),
    [
        ({"ROS_LOCALHOST_ONLY": "1", "ROS_DISTRO": "humble"}, False),
        ({"ROS_LOCALHOST_ONLY": "0", "ROS_DISTRO": "humble"}, True),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DISTRO": "humble"}, True),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DISTRO": "jazzy"}, False),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_DISTRO": "jazzy"}, True),
    ],
)
def test_on_localhost_udp_is_left_to_ros(chosen, needs_our_udp):
    assert ("<type>UDPv4</type>" in profile(for_large_images(chosen))) == needs_our_udp


@pytest.mark.parametrize(
    "chosen", [PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"]
)
def test_the_users_own_settings_are_kept(chosen):
    added = for_large_images({chosen: "mine", "MALLOC_TRIM_THRESHOLD_": "1"})
    assert list(added) == ["MALLOC_MMAP_THRESHOLD_"]


@pytest.mark.parametrize("distro", ["humble", "jazzy"])
def test_localhost_forgets_every_way_to_other_hosts(distro):
    ways_out = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", PROFILE_VARIABLE)
    fleet = dict.fromkeys(ways_out, "fleet") | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    local = on_localhost(fleet | {"ROS_DISTRO": distro, "HOME": "/home/pilot"})

    assert "fleet" not in local.values()
    assert local["HOME"] == "/home/pilot"
    assert local["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert (local.get("ROS_LOCALHOST_ONLY") == "1") == (distro == "humble")
