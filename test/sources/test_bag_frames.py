from dataclasses import replace

import numpy as np
import pytest
from support.images import difference, picture
from support.recordings import START_NS, read_frames, write_bag

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError, SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sources.frames import open_frames
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.telemetry.settings import TelemetrySettings

SECOND = 10**9
LENS = Camera.centred(48, 32, 500)


def climb(firmware="px4", image=None):
    """Telemetry each second, and a frame halfway between."""
    for second in range(4):
        state = FlightState(40 + 10 * second, 30 + 10 * second, latitude_deg=48, longitude_deg=9)
        yield from telemetry_messages(state, START_NS + second * SECOND, firmware)
        if second < 3:
            stamp_ns = START_NS + second * SECOND + SECOND // 2
            yield from camera_messages(picture() if image is None else image, LENS, stamp_ns)


def renamed(messages, old, new):
    return [replace(message, topic=message.topic.replace(old, new)) for message in messages]


def camera_on(namespace, image, focal_px):
    messages = camera_messages(image, Camera.centred(48, 32, focal_px), START_NS)
    return [replace(message, topic=namespace + message.topic) for message in messages]


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_import_interpolates_between_the_samples_on_both_sides(tmp_path, firmware):
    bag = write_bag(tmp_path / "flight", renamed(climb(firmware), "/mavros", "/uav1/fcu"))
    frames, problems = read_frames(bag)
    assert [frame.state.altitude_m for frame in frames] == pytest.approx([45, 55, 65])
    assert [frame.state.pitch_deg for frame in frames] == pytest.approx([35, 45, 55], abs=0.01)
    assert (frames[1].name, frames[1].stamp_ns) == ("flight_000001", START_NS + 1_500_000_000)
    assert (frames[1].state.night, frames[1].camera.focal_px, problems) == (False, 500, [])


def test_what_is_given_by_hand_wins(tmp_path):
    given = FlightState(pitch_deg=90)
    frames, _ = read_frames(write_bag(tmp_path, climb()), given=given, focal_px=700, every_s=2)
    assert [(f.index, f.state.altitude_m, f.state.pitch_deg) for f in frames] == [
        (0, 45, 90),
        (2, 65, 90),
    ]
    assert (frames[0].provenance["pitch_deg"].source, frames[0].camera.focal_px) == ("given", 700)


def test_frames_are_kept_byte_for_byte_losslessly_or_as_jpeg(tmp_path):
    jpeg, counts = encode_image(picture()), picture(channels=1, dtype=np.uint16)
    files = []
    for index, image in enumerate((jpeg, counts, picture())):
        with open_frames(write_bag(tmp_path / str(index), climb(image=image))) as source:
            frames, encoded = zip(*source.encoded(), strict=True)
        assert [frame.index for frame in frames] == [0, 1, 2]
        files.append(encoded[0])
    assert files[0].data == jpeg.data
    assert difference(files[1].decode(), counts) == 0
    assert files[2].format == "jpeg"
    assert difference(files[2].decode(), picture()) < 3


def test_damaged_messages_cost_only_themselves(tmp_path):
    messages = list(climb())
    first, second, _ = (index for index, m in enumerate(messages) if m.topic == "/image")
    for index in (1, first):
        messages[index] = replace(messages[index], data=messages[index].data[:20])
    messages[second] = replace(
        messages[second], data=messages[second].data.replace(b"bgr8", b"nv24")
    )
    with open_frames(write_bag(tmp_path, messages)) as source:
        ((frame, _),) = source.encoded()
    assert (frame.index, frame.state.altitude_m, source.skipped) == (2, 65, 2)
    assert all(word in " ".join(source.problems) for word in ("/mavros/altitude", "'nv24'"))


def test_a_frame_of_no_size_is_left_out(tmp_path):
    info, image = camera_on("", picture(), 500)
    empty = replace(image, data=image.data.replace(b"\x20\0\0\0\x30\0\0\0", bytes(8), 1))
    frames, problems = read_frames(write_bag(tmp_path, [info, empty, image]))
    assert [frame.index for frame in frames] == [1]
    assert "empty: 0x0" in problems[-1]


def test_one_camera_needs_no_choice_among_its_forms(tmp_path):
    camera = camera_on("/cam", picture(), 500) + camera_on("/cam", encode_image(picture()), 500)
    debug = renamed(camera_on("", picture(seed=1), 1)[1:], "/image", "/debug_image")
    (frame,), (problem,) = read_frames(write_bag(tmp_path, camera + debug))
    assert (difference(frame.read(), picture()), frame.camera.focal_px) == (0, 500)
    assert "no MAVROS telemetry" in problem


def test_two_cameras_need_a_choice_and_keep_their_own_lenses(tmp_path):
    uncalibrated = camera_on("/zoom", picture(), 1)[1:]
    bag = write_bag(tmp_path, camera_on("/ir", encode_image(picture()), 500) + uncalibrated)
    with pytest.raises(SourceError, match=r"/ir/image/compressed .*/zoom/image .*--image-topic"):
        read_frames(bag)
    assert read_frames(bag, image_topic="ir/image")[0][0].camera.focal_px == 500
    assert read_frames(bag, image_topic="/zoom/image")[0][0].camera is None
    with pytest.raises(SourceError, match="no images on /wide"):
        read_frames(bag, image_topic="/wide")


def test_two_vehicles_need_a_choice(tmp_path):
    other = renamed(telemetry_messages(FlightState(5), START_NS), "/mavros", "/b")
    bag = write_bag(tmp_path, renamed(climb(), "/mavros", "/a") + other)
    with pytest.raises(SettingError, match="/a and /b"):
        read_frames(bag)
    frames, _ = read_frames(bag, telemetry=TelemetrySettings(mavros_prefix="/b"))
    assert frames[0].state.altitude_m == 5


def test_of_the_real_bags_one_has_frames_and_the_rest_say_what_they_hold(shared_data):
    for folder in (path.parent for path in (shared_data / "rosbags").rglob("metadata.yaml")):
        if folder.name == "images.bag":
            frames, _ = read_frames(folder)
            assert [frame.stamp_ns for frame in frames] == [0, SECOND, 2 * SECOND]
            assert [frame.read().tolist() for frame in frames] == [[[0, 128], [128, 255]]] * 3
        else:
            found = "no messages at all" if folder.name == "empty_bag" else "only .* messages"
            with pytest.raises(SourceError, match=f"no Image or CompressedImage .* it has {found}"):
                read_frames(folder)
