import shutil
from pathlib import Path

import pytest
from support.recording import (
    bag_frames,
    dataset_of,
    heartbeat,
    jpeg_frame,
    new_recorder,
    ns,
    offer,
    scene,
)

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import RecordingError, UavExpertsError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages


def test_it_records_from_arming_to_disarming_and_through_a_lost_link(tmp_path):
    recorder = new_recorder(tmp_path)
    offer(recorder, [*heartbeat(0, armed=False), *jpeg_frame(0)])
    offer(recorder, [*heartbeat(1, armed=True), *jpeg_frame(1)])
    offer(recorder, [*heartbeat(2, armed=False, connected=False), *jpeg_frame(2)])
    offer(recorder, [*heartbeat(3, armed=True), *jpeg_frame(3)])
    offer(recorder, [*heartbeat(4, armed=False), *jpeg_frame(4)])
    (bag,) = (tmp_path / "bags").iterdir()
    assert bag.name == "flight-20240621T100001Z"
    assert [frame.header.stamp.sec % 10 for frame in bag_frames(bag)] == [1, 2, 3]
    assert (bag / "metadata.yaml").is_file()


def test_a_stop_by_hand_lasts_until_the_next_arming(tmp_path):
    recorder = new_recorder(tmp_path)
    offer(recorder, heartbeat(0, armed=True))
    recorder.stop()
    offer(recorder, heartbeat(1, armed=True))
    assert recorder.recording is None
    offer(recorder, [*heartbeat(2, armed=False), *heartbeat(3, armed=True)])
    assert recorder.recording is not None
    recorder.close()


def test_what_was_started_by_hand_is_not_stopped_by_disarming(tmp_path):
    recorder = new_recorder(tmp_path)
    recorder.start(ns(0))
    offer(recorder, [*heartbeat(1, armed=True), *heartbeat(2, armed=False), *jpeg_frame(3)])
    assert "1 frames recorded, 0 dropped" in recorder.stop()


def test_arming_can_be_ignored(tmp_path):
    recorder = new_recorder(tmp_path, start_on="service")
    offer(recorder, heartbeat(0, armed=True))
    assert recorder.statuses()[0].message == "not recording, and waiting for the start service"


def test_starting_or_stopping_twice_is_refused(tmp_path):
    recorder = new_recorder(tmp_path)
    recorder.start(ns(0))
    with pytest.raises(RecordingError, match="already recording"):
        recorder.start(ns(1))
    recorder.stop()
    with pytest.raises(RecordingError, match="nothing is being recorded"):
        recorder.stop()


def test_a_clock_that_repeats_itself_overwrites_nothing_even_once_the_bags_are_moved(tmp_path):
    names = []
    for index in range(3):
        recorder = new_recorder(tmp_path, flight_name="ridge")
        names.append(Path(recorder.start(ns(0))).name)
        offer(recorder, jpeg_frame(index))
        recorder.stop()
        if index == 1:
            shutil.rmtree(tmp_path / "bags")
    assert names == [f"ridge-20240621T100000Z{suffix}" for suffix in ("", "-2", "-3")]
    assert [record.flight for record in dataset_of(recorder).records] == names


def test_a_flights_name_stays_one_folder(tmp_path):
    recorder = new_recorder(tmp_path / "vols d'été", flight_name="../north/ridge")
    assert Path(recorder.start(ns(0))).parent == tmp_path / "vols d'été" / "bags"
    recorder.close()


def test_the_first_frame_has_the_telemetry_and_calibration_from_before_the_start(tmp_path):
    recorder, camera = new_recorder(tmp_path, start_on="service"), Camera.centred(160, 128, 300)
    calibration, _ = camera_messages(scene(0), camera, ns(-600))
    offer(recorder, [calibration, *telemetry_messages(FlightState(55, 40), ns(-0.1))])
    recorder.start(ns(0))
    offer(recorder, jpeg_frame(0))
    recorder.stop()
    (record,) = dataset_of(recorder).records
    assert (record.state.altitude_m, record.state.pitch_deg, record.camera) == (55, 40, camera)


def test_a_folder_that_cannot_be_used_is_refused_at_once(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset" / "notes.txt").write_text("mine")
    with pytest.raises(UavExpertsError, match="already exists"):
        new_recorder(tmp_path)
    with pytest.raises(RecordingError, match=r"notes\.txt: Not a directory\. Set output"):
        new_recorder(tmp_path / "dataset" / "notes.txt")
