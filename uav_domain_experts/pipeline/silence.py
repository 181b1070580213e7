"""Noticing that an input has gone quiet, and telling the likely cause from the ROS graph.

`published` maps each topic that has a publisher to its type.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages import px4
from uav_domain_experts.messages.images import IMAGE_TYPES
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.topics import px4_vehicles, subscribed_name, vehicle_prefixes

SILENT_AFTER_S = 3.0

_MOST_SUGGESTED = 5


class Watchdog:
    """Counts one input's messages, in steady time."""

    def __init__(self, name: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._name, self._clock = name, clock
        self._heard_at = self._reported_at = clock()
        self._count = self._reported_count = 0

    def feed(self) -> None:
        self._heard_at = self._clock()
        self._count += 1

    def status(self, topic: str, explain: Callable[[], str]) -> Status:
        """The rate is that since the previous status."""
        now = self._clock()
        rate_hz = (self._count - self._reported_count) / max(now - self._reported_at, 1e-9)
        self._reported_at, self._reported_count = now, self._count
        values = {"topic": topic, "received": str(self._count), "rate_hz": f"{rate_hz:.1f}"}
        if self._count:
            values["age_s"] = f"{now - self._heard_at:.2f}"
        if now - self._heard_at >= SILENT_AFTER_S:
            return Status(self._name, Level.WARN, explain(), values)
        doing = "receiving" if self._count else "waiting for"
        return Status(self._name, Level.OK, f"{doing} {topic}", values)


def lacking(state: FlightState) -> str | None:
    """Such as "height or camera pitch". One source can fail while the others keep talking."""
    values = {"height": state.altitude_m, "camera pitch": state.pitch_deg}
    return " or ".join(name for name, value in values.items() if value is None) or None


def why_no_images(
    topic: str, published: Mapping[str, str], *, best_effort: bool, profile: Path
) -> str:
    """`profile` is the Fast DDS profile that the camera's process would need."""
    cameras = sorted(
        name
        for name, type_name in published.items()
        if type_name in IMAGE_TYPES and not name.endswith("/debug_image")
    )
    if topic in cameras and best_effort:
        cause = (
            "its publisher is best effort, and default Fast DDS loses most large frames. If the "
            f"camera is sending, start its driver with FASTRTPS_DEFAULT_PROFILES_FILE={profile}"
        )
    elif topic in cameras:
        cause = "it has a publisher, which is sending nothing. Check the camera and its driver"
    elif topic in published:
        cause = f"it carries {published[topic]}, and not {' or '.join(IMAGE_TYPES)}"
    elif cameras:
        cause = (
            f"nothing publishes it. There are images on {', '.join(cameras[:_MOST_SUGGESTED])}: "
            f"choose one, as in image:={cameras[0]}"
        )
    else:
        cause = (
            "nothing publishes it, or any other image topic. Is the camera's driver running, "
            "with the same ROS_DOMAIN_ID?"
        )
    return f"No images on {topic}: {cause}"


def why_no_telemetry(
    settings: TelemetrySettings, published: Mapping[str, str], missing_types: Sequence[str]
) -> str:
    """`missing_types` are the message types that could not be subscribed to."""
    prefix = settings.telemetry_prefix
    prefixes, px4_prefixes = vehicle_prefixes(published), list(px4_vehicles(published))
    if settings.autopilot == "px4_dds":
        cause = _why_no_px4(prefix, px4_prefixes, prefixes)
    elif prefix in prefixes:
        cause = "MAVROS is running, and sends nothing. Check its link to the autopilot"
        if not settings.request_streams:
            cause += ", and the autopilot's stream rates, since request_streams is off"
    elif prefixes:
        cause = f"MAVROS is under another name. Set mavros_prefix:={prefixes[0] or '/'}"
    elif px4_prefixes:
        cause = (
            "there is no MAVROS, but PX4 publishes its own topics. "
            f"Set autopilot:=px4_dds px4_prefix:={px4_prefixes[0] or '/'}"
        )
    else:
        cause = (
            "nothing publishes there. Is MAVROS running, with the same ROS_DOMAIN_ID? "
            "To go without it, set autopilot:=none"
        )
    if missing_types:
        cause += f". These types are not installed: {', '.join(missing_types)}"
    return f"No telemetry under {prefix or '/'}: {cause}"


def why_px4_is_unreadable(
    settings: TelemetrySettings,
    published: Mapping[str, str],
    missing_types: Sequence[str],
    refusals: Sequence[str],
) -> str | None:
    """Whether px4_msgs is absent or of another release. `refusals` are its errors in reading."""
    if missing := [name for name in missing_types if px4.is_px4(name)]:
        return f"px4_msgs is not installed (no {missing[0]}): {px4.INSTALL_ADVICE}"
    prefix = settings.telemetry_prefix
    for topic, source in px4_vehicles(published).get(prefix, {}).items():
        if (wanted := f"{prefix}/{subscribed_name(source)}") not in published:
            return f"PX4 publishes {topic}, and this px4_msgs is for {wanted}: {px4.INSTALL_ADVICE}"
    return f"px4_msgs is of another release. {min(refusals)}" if refusals else None


def _why_no_px4(prefix: str, px4_prefixes: Sequence[str], mavros_prefixes: Sequence[str]) -> str:
    if prefix in px4_prefixes:
        return (
            "the uXRCE-DDS agent is running, and nothing gets through. Check its link to the "
            f"autopilot, and {px4.INSTALL_ADVICE}"
        )
    if px4_prefixes:
        return f"PX4 is under another name. Set px4_prefix:={px4_prefixes[0] or '/'}"
    if mavros_prefixes:
        return (
            "nothing publishes there, but MAVROS is running. "
            f"Set autopilot:=auto mavros_prefix:={mavros_prefixes[0] or '/'}"
        )
    return (
        "nothing publishes there. Is MicroXRCEAgent running and connected, with PX4's "
        "UXRCE_DDS_DOM_ID equal to ROS_DOMAIN_ID?"
    )
