import itertools
import signal

from support.recording import bag_frames, heartbeat, jpeg_frame, ns, scene
from support.ros import (
    DIAGNOSTICS,
    set_parameter,
    values,
    wait_for_log,
    wait_for_status,
)

from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sources.frames import open_frames
from uav_domain_experts.sources.mavros_messages import camera_messages
from uav_domain_experts.sources.simulator import Mission

TRIGGER = "std_srvs/srv/Trigger"


class Drone:
    """Publishes messages once the node listens to every one of their topics."""

    def __init__(self, peer, messages, subscribers=1):
        kinds = {message.topic: message.type for message in messages}
        self.publishers = {
            topic: peer.publisher(topic.lstrip("/"), kind, 100) for topic, kind in kinds.items()
        }
        counts = [publisher.get_subscription_count for publisher in self.publishers.values()]
        peer.wait_for(lambda: all(count() >= subscribers for count in counts), "subscriptions")

    def send(self, messages):
        for message in messages:
            self.publishers[message.topic].publish(message.data)


def wait_for_frames(peer, diagnostics, count):
    def has_them(status):
        return values(status).get("recorded") == str(count)

    wait_for_status(peer, diagnostics, "recorder", has_them)


def test_a_flight_is_recorded_from_arming_and_its_bag_imports_alike(peer, tmp_path):
    settings = {"output": str(tmp_path), "min_free_mb": 0, "dataset_rate_hz": 1000.0}
    node = peer.start("recorder_node", settings)
    diagnostics = peer.listen("diagnostics", DIAGNOSTICS)
    mission = Mission(rate_hz=0.2)
    messages = list(mission.messages("ardupilot"))
    drone = Drone(peer, messages)

    def is_armed():  # Telemetry is best effort, so the first of it may be lost.
        drone.send(heartbeat(0, armed=True))
        return peer.wait(lambda: "Recording to" in node.log, 0.2)

    peer.wait_for(is_armed, "the recording")
    for message in messages:
        drone.send([message])
        peer.wait(lambda: False, 0.005)
    wait_for_frames(peer, diagnostics, len(mission))
    drone.send(heartbeat(1, armed=False))
    wait_for_log(peer, node, "6 frames recorded, 0 dropped, 0 bad")

    (bag,) = (tmp_path / "bags").iterdir()
    with open_frames(bag) as source:
        imported = {frame.stamp_ns: (frame.state, frame.provenance) for frame in source}
    assert list(imported) == [mission.stamp_ns(index) for index in range(6)]
    records = Dataset.open(tmp_path / "dataset").records
    for record in records:
        assert (record.state, record.provenance) == imported[record.stamp_ns]
    assert records[-1].state.altitude_m > 60
    assert records[-1].camera == mission.camera


def test_the_detector_nodes_boxes_become_prelabels(peer, tmp_path, blob_bundle):
    settings = {"output": str(tmp_path), "min_free_mb": 0, "start_on": "launch", "prelabels": True}
    peer.start("recorder_node", settings)
    peer.start("detector_node", {"model": str(blob_bundle)})
    drone, seeds = Drone(peer, jpeg_frame(0), subscribers=2), itertools.count()

    def drafts():
        records = Dataset.open(tmp_path / "dataset").records
        return [record.labels for record in records if record.labels is not None]

    def fly_on():
        image = scene(seed := next(seeds), (640, 512))
        image[64:80, 48:64] = 255
        drone.send(camera_messages(encode_image(image, lossless=True), None, ns(seed)))
        return peer.wait(drafts, 0.2)

    peer.wait_for(fly_on, "a frame with pre-labels")
    assert drafts()[0].xyxy.tolist() == [[48, 64, 64, 80]]
    assert not drafts()[0].is_checked
    assert Dataset.open(tmp_path / "dataset").class_names == ("person", "car")


def test_the_services_and_a_signal_each_close_a_named_flight(peer, tmp_path):
    node = peer.start("recorder_node", {"output": str(tmp_path), "min_free_mb": 0})
    diagnostics = peer.listen("diagnostics", DIAGNOSTICS)
    drone = Drone(peer, jpeg_frame(0))
    assert not peer.call("recorder_node/stop", TRIGGER).success
    assert not set_parameter(peer, "recorder_node", "output", "elsewhere").successful

    assert set_parameter(peer, "recorder_node", "flight_name", "ridge").successful
    first = peer.call("recorder_node/start", TRIGGER).message
    assert first.startswith(f"{tmp_path}/bags/ridge-")
    assert "already recording" in peer.call("recorder_node/start", TRIGGER).message
    drone.send([*jpeg_frame(0), *jpeg_frame(1)])
    wait_for_frames(peer, diagnostics, 2)
    assert "2 frames recorded" in peer.call("recorder_node/stop", TRIGGER).message

    second = peer.call("recorder_node/start", TRIGGER).message
    drone.send(jpeg_frame(2))
    wait_for_frames(peer, diagnostics, 1)
    node.process.send_signal(signal.SIGTERM)
    assert node.process.wait(60) == 0
    assert [len(bag_frames(bag)) for bag in (first, second)] == [2, 1]
    assert len(list(tmp_path.glob("bags/*/metadata.yaml"))) == 2


def test_a_disk_with_no_room_ends_a_launch_that_was_to_record(peer, tmp_path):
    settings = {"output": str(tmp_path), "start_on": "launch", "min_free_mb": 2**30}
    node = peer.start("recorder_node", settings)
    assert node.process.wait(60) == 1
    assert "min_free_mb" in node.log
    assert "Traceback" not in node.log
