from pathlib import Path

import pytest

from uav_domain_experts.messages.images import COMPRESSED_IMAGE, RAW_IMAGE
from uav_domain_experts.messages.px4 import ATTITUDE
from uav_domain_experts.pipeline.silence import Watchdog, why_no_images, why_no_telemetry
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.telemetry.settings import TelemetrySettings

ALTITUDE = "mavros_msgs/msg/Altitude"


def test_a_watchdog_checked_each_second_barks_within_five():
    now = 0.0
    watchdog = Watchdog("camera", lambda: now)
    for _ in range(20):
        watchdog.feed()
    now = 2.0
    status = watchdog.status("/image", lambda: "gone")
    assert (status.level, status.values["rate_hz"]) == (Level.OK, "10.0")

    now = 4.0
    status = watchdog.status("/image", lambda: "gone")
    assert (status.level, status.message, status.values["age_s"]) == (Level.WARN, "gone", "4.00")

    watchdog.feed()
    assert watchdog.status("/image", lambda: "gone").level is Level.OK


@pytest.mark.parametrize(
    ("published", "best_effort", "cause"),
    [
        ({}, False, "Is the camera's driver running"),
        ({"/uav2/debug_image": RAW_IMAGE}, False, "Is the camera's driver running"),
        ({"/ir/compressed": COMPRESSED_IMAGE}, False, "image:=/ir/compressed"),
        ({"/image": "theora/msg/Packet"}, False, "it carries theora/msg/Packet"),
        ({"/image": RAW_IMAGE}, False, "is sending nothing"),
        ({"/image": RAW_IMAGE}, True, "FASTRTPS_DEFAULT_PROFILES_FILE=/share/fastdds.xml"),
    ],
)
def test_why_no_images(published, best_effort, cause):
    profile = Path("/share/fastdds.xml")
    message = why_no_images("/image", published, best_effort=best_effort, profile=profile)
    assert message.startswith("No images on /image: ")
    assert cause in message


@pytest.mark.parametrize(
    ("published", "request_streams", "missing", "cause"),
    [
        ({}, True, [], "Is MAVROS running"),
        ({"/mavros/mavros/altitude": ALTITUDE}, True, [], "mavros_prefix:=/mavros/mavros"),
        ({"/mavros/altitude": ALTITUDE}, True, [], "link to the autopilot"),
        ({"/mavros/altitude": ALTITUDE}, False, [], "request_streams is off"),
        ({"/mavros/altitude": ALTITUDE}, True, [ALTITUDE], f"not installed: {ALTITUDE}"),
    ],
)
def test_why_no_telemetry(published, request_streams, missing, cause):
    settings = TelemetrySettings(request_streams=request_streams)
    message = why_no_telemetry(settings, published, missing)
    assert message.startswith("No telemetry under /mavros: ")
    assert cause in message


@pytest.mark.parametrize(
    ("published", "cause"),
    [
        ({}, "Is MicroXRCEAgent running"),
        ({"/fmu/out/vehicle_attitude": ATTITUDE}, "Check its link to the autopilot"),
        ({"/px4_1/fmu/out/vehicle_attitude": ATTITUDE}, "px4_prefix:=/px4_1/fmu/out"),
        ({"/mavros/altitude": ALTITUDE}, "autopilot:=auto mavros_prefix:=/mavros"),
    ],
)
def test_why_px4_is_silent(published, cause):
    message = why_no_telemetry(TelemetrySettings(autopilot="px4_dds"), published, [])
    assert message.startswith("No telemetry under /fmu/out: ")
    assert cause in message
