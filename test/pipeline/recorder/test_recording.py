import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.recording import (
    bag_frames,
    dataset_of,
    jpeg_frame,
    new_recorder,
    ns,
    offer,
    scene,
    wait_until,
)

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import DatasetWriter
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.images import decode_image
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_detections
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.pipeline.recorder.prelabels import LABEL_INFO
from uav_domain_experts.pipeline.recorder.settings import MB
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import Outgoing, camera_messages, telemetry_messages


def record(folder, messages, **settings):
    recorder = new_recorder(folder, **settings)
    bag = recorder.start(ns(0))
    tally = recorder.recording.tally
    offer(recorder, messages)
    recorder.stop()
    return bag, dataset_of(recorder) if recorder.settings.dataset else None, tally


def test_a_compressed_frame_is_kept_byte_for_byte(tmp_path):
    jpeg = encode_image(scene(0), jpeg_quality=60)
    (sent,) = camera_messages(jpeg, None, ns(0))
    path, dataset, _ = record(tmp_path, [sent])
    with Bag(path) as bag:
        assert [(each.topic, each.data) for each in bag.messages()] == [(sent.topic, sent.data)]
    assert dataset.image_path(dataset.records[0]).read_bytes() == jpeg.data


@pytest.mark.parametrize(("dtype", "settings"), [(np.uint16, {}), (np.uint8, {"lossless": True})])
def test_a_raw_frame_is_kept_without_loss(tmp_path, dtype, settings):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (64, 80), dtype)
    path, dataset, _ = record(tmp_path, camera_messages(image, None, ns(0)), **settings)
    assert np.array_equal(decode_image(bag_frames(path)[0]), image)
    assert np.array_equal(dataset.read_image(dataset.records[0]), image)


def test_raw_frames_become_jpegs_in_order_with_their_headers(tmp_path):
    sizes = [(1280, 720), (64, 48)] * 4  # The small ones are compressed first.
    sent = [camera_messages(scene(n, size), None, ns(n))[0] for n, size in enumerate(sizes)]
    path, _, _ = record(tmp_path, sent, dataset=False)
    frames = bag_frames(path)
    assert [(f.header.stamp.sec % 10, f.header.frame_id, f.format) for f in frames] == [
        (second, "camera", "jpeg") for second in range(8)
    ]
    assert np.abs(decode_image(frames[0]) - scene(0, sizes[0]).astype(int)).max() <= 4
    assert not (tmp_path / "dataset").exists()


def test_bad_messages_are_counted_and_the_flight_goes_on(tmp_path):
    (raw,) = camera_messages(scene(0), None, ns(0))
    (jpeg,) = jpeg_frame(1)
    damaged = [
        replace(message, data=message.data[:9])
        for message in (raw, jpeg, *telemetry_messages(FlightState(50), ns(1)))
    ]
    unknown = replace(raw, data=raw.data.replace(b"mono8", b"32FC1"))
    recorder = new_recorder(tmp_path)
    recorder.start(ns(0))
    offer(recorder, [unknown])
    wait_until(lambda: recorder.recording.tally.bad)
    status = recorder.statuses()[0]
    assert (status.level, "32FC1" in status.message) == (Level.ERROR, True)
    offer(recorder, [*damaged, *jpeg_frame(2)])
    assert "2 frames recorded, 0 dropped, 2 bad, 1 added" in recorder.stop()


def test_frames_reach_the_disk_while_the_recording_is_open_and_idle(tmp_path):
    recorder = new_recorder(tmp_path)
    path = recorder.start(ns(0))
    offer(recorder, jpeg_frame(0))
    wait_until(lambda: bag_frames(path) and dataset_of(recorder).records)
    recorder.close()


def test_a_slow_disk_drops_counted_frames_but_no_telemetry_and_memory_stays_bounded(
    tmp_path, monkeypatch
):
    moving, write = threading.Event(), BagWriter.write

    def stalled(*arguments, **options):
        moving.wait(60)
        write(*arguments, **options)

    monkeypatch.setattr(BagWriter, "write", stalled)
    noise = encode_image(np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8))
    recorder = new_recorder(tmp_path, buffer_mb=1)
    path = recorder.start(ns(0))
    recording = recorder.recording
    for second in range(100):
        offer(recorder, telemetry_messages(FlightState(50), ns(second)))
        offer(recorder, camera_messages(noise, None, ns(second)))
    assert recording.waiting_bytes < 1.5 * MB
    assert recorder.statuses()[0].message.startswith("Dropping frames")
    moving.set()
    recorder.stop()
    assert 85 < recording.tally.dropped == 100 - len(bag_frames(path))
    with Bag(path) as bag:
        assert bag.topics["/mavros/altitude"].count == 100


def test_it_stops_cleanly_before_the_disk_fills_and_does_not_start_again(tmp_path, monkeypatch):
    disk = SimpleNamespace(free=600 * MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    recorder = new_recorder(tmp_path, min_free_mb=500, sync_interval_s=0.02)
    path = recorder.start(ns(0))
    offer(recorder, jpeg_frame(0))
    wait_until(lambda: recorder.recording.tally.recorded)
    disk.free = 499 * MB
    wait_until(lambda: recorder.statuses()[0].level is Level.ERROR)
    assert "499 MB free" in recorder.statuses()[0].message
    with Bag(path) as bag:
        assert (bag.problems, len(list(bag.messages()))) == ([], 1)
    assert len(dataset_of(recorder).records) == 1
    with pytest.raises(RecordingError, match="499 MB free"):
        recorder.start(ns(1))


def test_a_dataset_that_cannot_be_written_costs_the_bag_nothing(tmp_path):
    recorder = new_recorder(tmp_path)
    with DatasetWriter(tmp_path / "dataset"):
        path = recorder.start(ns(0))
        offer(recorder, [*jpeg_frame(0), *jpeg_frame(1)])
        wait_until(lambda: recorder.statuses()[1].level is Level.ERROR)
        offer(recorder, jpeg_frame(2))
        assert "another program is writing" in recorder.stop()
    assert len(bag_frames(path)) == 3


def label_info(at_s, *names):
    types = typestore().types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    classes = [types["vision_msgs/msg/VisionClass"](*pair) for pair in enumerate(names)]
    data = typestore().serialize_cdr(types[LABEL_INFO](header, classes, 0.5), LABEL_INFO)
    return [Outgoing("label_info", LABEL_INFO, ns(at_s), bytes(data))]


def detections(frame_s, at_s, left=10):
    box = np.array([[left, 20, left + 8, 40]], np.float32)
    found = Detections(box, np.array([0.75], np.float32), np.array([1]))
    data = serialise_detections(ns(frame_s), "camera", found, ["0", "1"])
    return [Outgoing("detections", DETECTIONS, ns(at_s), data)]


def test_prelabels_go_to_the_frames_that_a_slow_detector_saw(tmp_path):
    messages = label_info(0, "person", "car")
    for index in range(12):
        messages += jpeg_frame(index, index / 10)
        if index % 4 == 0:
            messages += detections(index / 10, index / 10 + 0.6, left=index)
    messages.sort(key=lambda message: message.arrival_ns)
    path, dataset, _ = record(tmp_path, messages, dataset_rate_hz=100)
    assert [each.labels.xyxy[0, 0] for each in dataset.records] == [0, 4, 8]
    labels = dataset.records[0].labels
    assert dataset.class_names[labels.class_ids[0]] == "car"
    assert (labels.by_model[0], labels.is_checked, labels.scores[0]) == (True, False, 0.75)
    with Bag(path) as bag:
        assert list(bag.topics) == ["/image/compressed"]


def test_prelabels_follow_a_change_of_model_and_end_with_the_detector(tmp_path):
    messages = [*label_info(0, "person", "car"), *jpeg_frame(0), *detections(0, 0.1)]
    messages += [*label_info(0.5, "boat", "person"), *jpeg_frame(1), *detections(1, 1.1)]
    _, dataset, _ = record(tmp_path, [*messages, *jpeg_frame(5)])
    first, second, last = (each.labels for each in dataset.records)
    names = [dataset.class_names[labels.class_ids[0]] for labels in (first, second)]
    assert (names, last) == (["car", "person"], None)


def test_a_detector_on_another_camera_does_not_empty_the_dataset(tmp_path):
    messages = label_info(0, "person", "car")
    for second in range(3):
        messages += [*jpeg_frame(second), *detections(second + 0.01, second + 0.1)]
    _, dataset, _ = record(tmp_path, messages)
    assert [each.labels for each in dataset.records] == [None] * 3
