from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from support.blob_model import blob_image
from support.datasets import FULL_STATE, field, imported, make

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.exporting import ExportOptions, export_dataset
from uav_domain_experts.datasets.formats.rosbag import FrameFinder
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.playback import play_bag
from uav_domain_experts.sources.bags import Bag

STATES = [
    FULL_STATE,
    FlightState(),
    FlightState(130.0, 30.0, True),
    FlightState(None, 90.0, False),
    FlightState(60.0),
    replace(FULL_STATE, night=True),
    replace(FULL_STATE, night=None, latitude_deg=None, longitude_deg=None),
    FlightState(80.0, 70.0, False),
]


def routed(state):
    return state.altitude_m, state.pitch_deg, state.night


@pytest.mark.parametrize("rate_hz", [0.2, 10, 200])
@pytest.mark.parametrize("autopilot", ["px4", "ardupilot"])
def test_in_flight_and_on_import_each_frame_has_exactly_its_own_state(
    tmp_path, blob_bundle, autopilot, rate_hz
):
    cameras = [Camera.centred(640, 512, 900.0 + n) if n % 2 else None for n in range(len(STATES))]
    records = [Record(state=s, camera=c) for s, c in zip(STATES, cameras, strict=True)]
    dataset = make(tmp_path / "d", [(record, blob_image()) for record in records])
    options = ExportOptions(autopilot=autopilot, rate_hz=rate_hz)
    export_dataset(dataset, tmp_path / "bag", "rosbag", options)
    with Bag(tmp_path / "bag") as bag:
        finder = FrameFinder(dataset, bag)
        played = play_bag(bag, FlightPipeline(Detector.load(blob_bundle)))
        flown = [each.result.frame for each in played]
    for frames in (flown, imported(tmp_path / "bag", tmp_path / "copy")[0].records):
        joined = {finder.find(frame.stamp_ns).id: frame for frame in frames}
        assert len(joined) == len(STATES)
        for record in dataset.records:
            assert routed(joined[record.id].state) == routed(record.state)
            assert joined[record.id].camera == record.camera
        assert asdict(joined[1].state) == pytest.approx(asdict(FULL_STATE), abs=1e-6)


def test_images_keep_their_pixels(tmp_path):
    webp = EncodedImage.from_bytes(cv2.imencode(".webp", field())[1].tobytes())
    frames = [Record(), (Record(), field().astype(np.uint16) + 7000), (Record(), webp)]
    dataset = make(tmp_path / "d", [*frames, (Record(), None)])
    assert export_dataset(dataset, tmp_path / "bag", "rosbag").frames == 3
    copy, _ = imported(tmp_path / "bag", tmp_path / "copy")
    assert copy.read_encoded(copy.records[0]).data == dataset.read_encoded(dataset.records[0]).data
    for record, twin in zip(dataset.records[:3], copy.records, strict=True):
        assert np.array_equal(copy.read_image(twin), dataset.read_image(record))


def test_a_dataset_made_from_a_bag_is_joined_by_stamp_and_a_stranger_is_not(tmp_path):
    export_dataset(
        make(tmp_path / "d", [Record(name="a"), Record(name="b")]), tmp_path / "bag", "rosbag"
    )
    imported(tmp_path / "bag", tmp_path / "copy")
    stamps = [record.stamp_ns for record in make(tmp_path / "copy", []).records]
    copy = make(tmp_path / "copy", [Record(flight="other", stamp_ns=stamp) for stamp in stamps])
    stranger = make(tmp_path / "stranger", [Record(name="x"), Record(name="y")])
    with Bag(tmp_path / "bag") as bag:
        assert [FrameFinder(copy, bag).find(stamp).id for stamp in stamps] == [1, 2]
        assert FrameFinder(stranger, bag).find(stamps[0]) is None


def test_labels_alone_make_no_flight(tmp_path):
    with pytest.raises(DatasetError, match="1 frames without an image"):
        export_dataset(make(tmp_path / "d", [(Record(), None)]), tmp_path / "bag", "rosbag")
