"""From a simulated flight, through the recorder, to a labelled dataset."""

import json
from dataclasses import asdict

import pytest
from support.recording import dataset_of, new_recorder, offer

from uav_domain_experts import Detector
from uav_domain_experts.datasets.corrections import read_corrections
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.prelabelling import prelabel
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.playback import play_bag
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.simulator import Mission

MISSION = Mission(duration_s=6, rate_hz=4)


def fly(folder, firmware):
    """The gimbal reports once a second, so the frames between need interpolating."""
    recorder = new_recorder(folder, dataset_rate_hz=1.5)
    offer(
        recorder,
        (
            message
            for message in MISSION.messages(firmware)
            if "gimbal" not in message.topic or message.arrival_ns % 10**9 == 0
        ),
    )
    bag = recorder.recording.path
    recorder.stop()
    return bag, dataset_of(recorder)


def metadata(dataset, record):
    fields = (record.flight, record.day, record.stamp_ns, record.width, record.height)
    pixels = dataset.image_path(record).read_bytes()
    return (*fields, record.state, dict(record.provenance), record.camera, pixels)


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_the_recorder_and_an_import_of_its_bag_agree(tmp_path, firmware):
    bag, recorded = fly(tmp_path, firmware)
    import_dataset(bag, tmp_path / "imported")
    imported = Dataset.open(tmp_path / "imported")
    assert (len(recorded.records), len(imported.records)) == (8, len(MISSION))

    by_name = {record.name: record for record in imported.records}
    for record in recorded.records:
        assert metadata(recorded, record) == metadata(imported, by_name[record.name])
    truth = asdict(MISSION.state(3))
    assert asdict(recorded.records[1].state) == pytest.approx(truth, abs=0.01)
    assert recorded.records[1].provenance["pitch_deg"].age_s == 0.25
    assert recorded.records[1].camera == MISSION.camera


def test_importing_the_bag_into_the_recorded_dataset_adds_only_what_was_thinned_out(tmp_path):
    bag, recorded = fly(tmp_path, "px4")
    import_dataset(bag, recorded.root, ImportOptions(append=True))
    stamps = sorted(record.stamp_ns for record in Dataset.open(recorded.root).records)
    assert stamps == [MISSION.stamp_ns(index) for index in range(len(MISSION))]


def test_the_bag_replays_through_the_detector(tmp_path, blob_bundle):
    path, _ = fly(tmp_path, "px4")
    with Bag(path) as bag:
        played = list(play_bag(bag, FlightPipeline(Detector.load(blob_bundle))))
    experts = [frame.result.detections.expert for frame in played]
    assert (len(experts), experts[0], experts[-1]) == (len(MISSION), "under80m", "from80m+night")


def test_a_recorded_flight_is_prelabelled_corrected_and_read_back(tmp_path):
    _, recorded = fly(tmp_path, "px4")
    assert prelabel(recorded, tmp_path / "to-check", Detector.load).boxes > 0

    def shape_count(path):
        return len(json.loads(path.read_text())["shapes"])

    file = max((tmp_path / "to-check").glob("*.json"), key=shape_count)
    page = json.loads(file.read_text())
    missed = {"label": "person", "shape_type": "rectangle", "points": [[5, 6], [15, 30]]}
    page["shapes"] = [page["shapes"][0], missed]
    file.write_text(json.dumps(page))
    kept = page["shapes"][0]["points"]
    report = read_corrections(Dataset.open(recorded.root), tmp_path / "to-check")
    assert (report.checked, report.accepted, report.drawn, report.still_unchecked) == (1, 1, 1, 7)

    (checked,) = (record for record in Dataset.open(recorded.root).records if record.is_checked)
    assert checked.labels.xyxy[0].tolist() == [*kept[0], *kept[1]]
    assert checked.labels.by_model.tolist() == [True, False]
    assert checked.labels.xyxy[1].tolist() == [5, 6, 15, 30]
    assert checked.state == recorded.by_id[checked.id].state
