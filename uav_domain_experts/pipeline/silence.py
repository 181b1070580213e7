"""Noticing that an input has gone quiet, and telling the likely cause from the ROS graph.

`published` maps each topic that has a publisher to its type.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from uav_domain_experts.messages.images import COMPRESSED_IMAGE, RAW_IMAGE
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.topics import vehicle_prefixes

SILENT_AFTER_S = 3.0

_IMAGE_TYPES = (RAW_IMAGE, COMPRESSED_IMAGE)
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


def why_no_images(
    topic: str, published: Mapping[str, str], *, best_effort: bool, profile: Path
) -> str:
    """`profile` is the Fast DDS profile that the camera's process would need."""
    cameras = sorted(
        name
        for name, type_name in published.items()
        if type_name in _IMAGE_TYPES and not name.endswith("/debug_image")
    )
    if topic in cameras and best_effort:
        cause = (
            "its publisher is best effort, and default Fast DDS loses most large frames. If the "
            f"camera is sending, start its driver with FASTRTPS_DEFAULT_PROFILES_FILE={profile}"
        )
    elif topic in cameras:
        cause = "it has a publisher, which is sending nothing. Check the camera and its driver"
    elif topic in published:
        cause = f"it carries {published[topic]}, and not {' or '.join(_IMAGE_TYPES)}"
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
    prefix = settings.mavros_prefix.rstrip("/")
    prefixes = vehicle_prefixes(published)
    if prefix in prefixes:
        cause = "MAVROS is running, and sends nothing. Check its link to the autopilot"
        if not settings.request_streams:
            cause += ", and the autopilot's stream rates, since request_streams is off"
    elif prefixes:
        cause = f"MAVROS is under another name. Set mavros_prefix:={prefixes[0] or '/'}"
    else:
        cause = (
            "nothing publishes there. Is MAVROS running, with the same ROS_DOMAIN_ID? "
            "To go without it, set autopilot:=none"
        )
    if missing_types:
        cause += f". These types are not installed: {', '.join(missing_types)}"
    return f"No telemetry under {prefix or '/'}: {cause}"
