"""The detector node on the timing of a real ArduCopter link: 3 Hz, jitter, and a reboot."""

import math

import pytest
from support.autopilot import as_bytes, filled, ros_orientation
from support.blob_model import blob_image

from uav_domain_experts.ros.lockstep import Lockstep
from uav_domain_experts.sources.mavros_messages import Outgoing, camera_messages

mavutil = pytest.importorskip("pymavlink.mavutil", reason="needs pymavlink: run `make test`")

S = 10**9
CAMERA_LATENCY_NS = 150_000_000
REBOOT_S, CLIMB_S = (222, 256), (474, 492)
"""Seconds into the log. In the first, the link is silent for 19 s and boot time starts again."""


@pytest.fixture(scope="module")
def packets(shared_data):
    """Those in the two stretches, each with its arrival."""
    log = mavutil.mavlink_connection(str(shared_data / "flight-log" / "flight.tlog"))
    kinds, found, start_s = ["GLOBAL_POSITION_INT", "ATTITUDE", "MOUNT_STATUS"], [], None
    while packet := log.recv_match(type=kinds):
        start_s = start_s or packet._timestamp
        at_s = packet._timestamp - start_s
        if at_s > CLIMB_S[1]:
            break
        if any(first <= at_s <= last for first, last in (REBOOT_S, CLIMB_S)):
            found.append((round(packet._timestamp * S), packet))
    log.close()
    return found


def through_mavros(packets):
    """Its clock offset is that of the first boot, so after the reboot the stamps are wrong."""
    timed = [(ns, packet) for ns, packet in packets[:20] if hasattr(packet, "time_boot_ms")]
    offset_ns = min(ns - packet.time_boot_ms * 10**6 for ns, packet in timed)
    for arrival_ns, packet in packets:
        if packet.get_type() == "MOUNT_STATUS":
            topic, kind = "mount_control/status", "geometry_msgs/msg/Vector3Stamped"
            angles = (packet.pointing_b, packet.pointing_a, packet.pointing_c)
            radians = tuple(math.radians(angle / 100) for angle in angles)
            message = filled(kind, arrival_ns, vector=radians)
        elif packet.get_type() == "ATTITUDE":
            topic, kind = "imu/data", "sensor_msgs/msg/Imu"
            orientation = ros_orientation(math.degrees(packet.yaw), -math.degrees(packet.pitch))
            message = filled(kind, offset_ns + packet.time_boot_ms * 10**6, orientation=orientation)
        else:
            topic, kind = "global_position/local", "nav_msgs/msg/Odometry"
            stamp_ns = offset_ns + packet.time_boot_ms * 10**6
            message = filled(kind, stamp_ns, pose__pose__position=(0, 0, packet.relative_alt / 1e3))
        yield Outgoing(f"/mavros/{topic}", kind, arrival_ns, as_bytes(message))


def check(found, samples, arrival_ns, max_age_s):
    """Returns whether the value is known. It may never be one that had not arrived yet."""
    before = [(arrival_ns - ns, value) for ns, value in samples if ns <= arrival_ns]
    age_s = before[-1][0] / S
    if age_s > max_age_s + 0.5:
        assert found is None
    elif age_s < max_age_s - 1:
        recent = [value for _, value in before[-3:]]
        assert min(recent) - 0.01 <= found <= max(recent) + 0.01
    return found is not None


def test_every_frame_gets_the_newest_state_or_none(peer, blob_bundle, packets):
    heights = [(ns, p.relative_alt / 1e3) for ns, p in packets if hasattr(p, "relative_alt")]
    pitches = [(ns, -p.pointing_a / 100) for ns, p in packets if hasattr(p, "pointing_a")]
    messages = list(through_mavros(packets))
    first_ns, last_ns = packets[0][0], packets[-1][0]
    stamps = [
        *range(first_ns + S, first_ns + (REBOOT_S[1] - REBOOT_S[0] - 1) * S, S // 2),
        *range(last_ns - (CLIMB_S[1] - CLIMB_S[0] - 2) * S, last_ns, S // 2),
    ]
    for stamp_ns in stamps:
        messages += camera_messages(blob_image((3, 2)), None, stamp_ns, CAMERA_LATENCY_NS)
    messages.sort(key=lambda message: message.arrival_ns)
    types = {message.topic: message.type for message in messages}
    node = Lockstep(peer, types, {"model": str(blob_bundle), "autopilot": "ardupilot"})

    answers = list(node.fly(messages))
    assert [len(answer.detections) for answer in answers] == [1] * len(stamps)
    known = ""
    for answer in answers:
        check(answer.state.pitch_deg, pitches, answer.image.arrival_ns, max_age_s=3)
        known += "01"[check(answer.state.altitude_m, heights, answer.image.arrival_ns, max_age_s=2)]
    assert known.strip("1") == "0" * known.count("0"), "the height is lost once, and comes back"
    assert known[0] == known[-1] == "1" and 32 <= known.count("0") <= 36
    assert max(answer.state.altitude_m or 0 for answer in answers) > 5
