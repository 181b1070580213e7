"""Environment variables for the processes that send and receive images. Needs no ROS."""

from collections.abc import Mapping
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
NETWORK_PROFILE = Path(__file__).with_name("fastdds.xml")
LOCALHOST_PROFILE = Path(__file__).with_name("fastdds_localhost.xml")

_OWN_TRANSPORTS = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
_OTHER_HOSTS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")

# Without these, glibc maps and unmaps each large frame, which costs more than copying it.
MALLOC = {"MALLOC_MMAP_THRESHOLD_": 256 << 20, "MALLOC_TRIM_THRESHOLD_": 512 << 20}


def for_large_images(environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to `environment`. Nothing that the user has chosen is replaced or widened."""
    added = {name: str(value) for name, value in MALLOC.items() if name not in environment}
    if not any(environment.get(name) for name in _OWN_TRANSPORTS):
        added[PROFILE_VARIABLE] = str(fitting_profile(environment))
    return added


def fitting_profile(environment: Mapping[str, str]) -> Path:
    """On localhost ROS adds its own UDP transport. Ours would double it, or on Humble undo it."""
    local = environment.get("ROS_LOCALHOST_ONLY") == "1" or (
        environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
        and environment.get("ROS_DISTRO") != "humble"  # It does not know that variable.
    )
    return LOCALHOST_PROFILE if local else NETWORK_PROFILE


def on_localhost(environment: Mapping[str, str]) -> dict[str, str]:
    """A whole environment, tuned for images, in which ROS talks to no other host."""
    local = {
        name: value
        for name, value in environment.items()
        if name not in (*_OWN_TRANSPORTS, *_OTHER_HOSTS, "ROS_LOCALHOST_ONLY")
    }
    if environment.get("ROS_DISTRO") == "humble":
        local["ROS_LOCALHOST_ONLY"] = "1"
    local["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    return local | for_large_images(local)
