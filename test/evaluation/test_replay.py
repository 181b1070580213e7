import json
from dataclasses import replace

import numpy as np
import pytest
from support.blob_model import SCORES, blob_image
from support.labelled_blobs import FRAMES, PERIOD_NS, START_NS, blob_frame, cell_box, write_dataset

from uav_domain_experts.evaluation import replay as replay_module
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.messages.results import read_detections, read_frame_state
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.live import LiveSettings, detector_for
from uav_domain_experts.pipeline.playback import play_bag
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission, Pose

LOW, HIGH = "under80m", "from80m"
EXPERTS = [LOW] * 6 + [HIGH] * 6
TWO_THIRDS = 100 * 67 / 101


def write_flight(path, images=None, telemetry_first=True):
    with BagWriter(path) as bag:
        for index, (record, image) in enumerate(map(blob_frame, range(FRAMES))):
            telemetry = telemetry_messages(record.state, record.stamp_ns)
            camera = camera_messages((images or {}).get(index, image), None, record.stamp_ns)
            for each in telemetry + camera if telemetry_first else camera + telemetry:
                bag.write(each.topic, each.type, each.arrival_ns, each.data)
    return path


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return write_flight(tmp_path_factory.mktemp("replay") / "flight")


@pytest.fixture
def replay(command, blob_bundle, tmp_path):
    def run(bag, *options, out="out"):
        summary = command("replay", bag, "--model", blob_bundle, "--out", out, "--json", *options)
        return summary.json, json.loads((tmp_path / out / "detections.json").read_text())

    return run


def experts(saved):
    return [frame["expert"] for frame in saved["frames"]]


def test_every_frame_is_saved_as_json_and_as_the_nodes_messages(replay, flight, tmp_path):
    summary, saved = replay(flight)
    assert (summary["frames"], summary["judged"], summary["scores"]) == (FRAMES, FRAMES, None)
    assert summary["model"] == saved["model"] == "blob"
    assert experts(saved) == EXPERTS
    assert saved["frames"][0]["detections"] == [
        {"class": "person", "score": pytest.approx(SCORES[LOW], abs=1e-4), "xyxy": cell_box(2, 5)}
    ]
    with Bag(tmp_path / "out" / "detections") as bag:
        found = [
            read_detections(m.message, saved["classes"]) for m in bag.messages(["/detections"])
        ]
        states = [read_frame_state(m.message) for m in bag.messages(["/frame_state"])]
    assert [each.xyxy.tolist() for each in found] == [[cell_box(i + 2, 5)] for i in range(FRAMES)]
    assert [(state.altitude_m, name) for state, name in states[5:7]] == [(60, LOW), (100, HIGH)]


def test_the_files_are_the_same_on_every_run_and_scoring_leaves_them_alone(
    replay, flight, dataset, tmp_path
):
    replay(flight, "--threshold", "0.75", out="a")
    summary, saved = replay(flight, "--threshold", "0.75", "--dataset", dataset, out="b")
    for name in ("detections.json", "detections/detections_0.mcap"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert [len(frame["detections"]) for frame in saved["frames"]] == [0] * 6 + [1] * 6
    assert summary["scores"]["ap50"] == pytest.approx(TWO_THIRDS)
    assert summary["scores"]["at_threshold"]["recall"] == pytest.approx(100 / 3)


def test_many_cores_give_what_one_pipeline_gives_with_the_shipped_model(tmp_path):
    Mission(rate_hz=0.3).write_bag(tmp_path / "bag")
    settings = LiveSettings(threads=2)
    with Bag(tmp_path / "bag") as bag:
        frames = replay_module.Replay(bag, Team(settings), settings).fly().run.frames
        played = list(play_bag(bag, FlightPipeline(detector_for(settings), settings)))
    assert len({frame.detections.expert for frame in frames}) > 1
    for frame, alone in zip(frames, played, strict=True):
        ours, theirs = frame.detections, alone.result.detections
        assert (ours.expert, len(ours) > 0) == (theirs.expert, True)
        assert ours.xyxy == pytest.approx(theirs.xyxy, abs=1e-2)


def test_it_never_looks_ahead(replay, tmp_path):
    _, saved = replay(write_flight(tmp_path / "late", telemetry_first=False))
    assert experts(saved) == ["generalist", *EXPERTS[:-1]]


def test_only_the_labelled_frames_are_scored(replay, flight, tmp_path):
    write_dataset(tmp_path / "some", map(blob_frame, (1, 2)))
    scores = replay(flight, "--dataset", "some")[0]["scores"]
    assert (scores["frames"], scores["ap50"]) == (2, pytest.approx(100))


def test_an_exported_dataset_replays_to_its_own_score(command, replay, dataset):
    assert command("dataset", "export", "--format", "rosbag", dataset, "bag").code == 0
    scores = replay("bag", "--dataset", dataset)[0]["scores"]
    assert (scores["frames"], scores["ap50"]) == (FRAMES, pytest.approx(TWO_THIRDS))


def test_a_slower_computer_takes_the_newest_frame_whenever_it_is_free(replay, flight, dataset):
    """It is free at 0, 0.24, 0.48, 0.72, 0.96 and 1.2 s, and frames come every 0.1 s."""
    summary, saved = replay(flight, "--frame-time-ms", 240, "--dataset", dataset)
    assert [frame["id"] for frame in saved["frames"]] == [1, 3, 5, 8, 10, 12]
    assert saved["dropped"] == [2, 4, 6, 7, 9, 11]
    assert (summary["dropped"], summary["as_recorded"]["dropped"]) == (6, 0)
    assert summary["scores"]["at_threshold"]["recall"] == pytest.approx(100 / 3)
    assert summary["scores"]["others"][0]["ap50"] == pytest.approx(TWO_THIRDS)


def test_a_computer_that_keeps_up_drops_nothing(replay, flight):
    assert replay(flight, "--frame-time-ms", 100)[0]["dropped"] == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--telemetry-delay-s", 0.2], ["generalist"] * 2 + EXPERTS[:-2]),
        (["--telemetry-gap", "0.55-0.85"], [LOW] * 9 + [HIGH] * 3),
        (["--telemetry-gap", "0.25-", "--set", "max_age_s=0.15"], [LOW] * 4 + ["generalist"] * 8),
        (["--without", "all"], ["generalist"] * FRAMES),
        (["--without", "gimbal"], EXPERTS),
    ],
)
def test_late_or_missing_telemetry(replay, flight, options, expected):
    summary, saved = replay(flight, *options)
    assert experts(saved) == expected
    differing = sum(ours != plain for ours, plain in zip(expected, EXPERTS, strict=True))
    assert summary["as_recorded"]["other_expert"] == differing


def test_the_drones_parameter_file_applies(command, flight, blob_bundle, tmp_path):
    parameters = {"model": str(blob_bundle), "light": "night", "use_class_names": True}
    (tmp_path / "drone.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    done = command("replay", flight, "--params", "drone.yaml")
    assert "Judged by from80m+night" in done.out
    with Bag(tmp_path / "flight-replay" / "detections") as bag:
        first = next(bag.messages(["/detections"])).message
    assert first.detections[0].results[0].hypothesis.class_id == "person"


def test_a_frame_that_cannot_be_judged_gets_no_result_and_is_counted(replay, tmp_path):
    summary, saved = replay(write_flight(tmp_path / "shut", {3: np.zeros((512, 640), np.uint8)}))
    assert (summary["judged"], summary["skipped"]) == (FRAMES - 1, 1)
    assert 4 not in [frame["id"] for frame in saved["frames"]]
    assert any("Frame 4 is left out" in problem for problem in summary["problems"])


def test_a_video_and_a_report_without_labels(replay, flight, tmp_path):
    av = pytest.importorskip("av")
    replay(flight, "--video", "--report", "flight.html", "--telemetry-gap", "0-0.3")
    with av.open(str(tmp_path / "out" / "annotated.mp4")) as video:
        assert (len(list(video.decode())), video.streams[0].average_rate) == (FRAMES, 10)
    page = (tmp_path / "flight.html").read_text(encoding="utf-8")
    assert "3 of those lacked an altitude or a pitch" in page
    assert "nothing was scored" in page


def test_a_colour_camera_is_an_error_and_leaves_nothing(command, blob_bundle, tmp_path):
    red = np.dstack([blob_image() * 0, blob_image() * 0, blob_image() * 3])
    write_flight(tmp_path / "red", dict.fromkeys(range(FRAMES), red))
    done = command("replay", "red", "--model", blob_bundle)
    assert (done.code, "white-hot" in done.err) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["red"]


def test_an_interrupted_replay_leaves_nothing(command, flight, blob_bundle, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(replay_module, "run_report", interrupt)
    assert command("replay", flight, "--model", blob_bundle).code != 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"stamp_ns": START_NS - PERIOD_NS}, "no frame of this bag"), ({"labels": None}, "no labels")],
)
def test_a_dataset_that_cannot_score_the_bag_is_refused_before_the_replay(
    command, flight, blob_bundle, tmp_path, change, cause
):
    record, image = blob_frame(0)
    write_dataset(tmp_path / "other", [(replace(record, **change), image)])
    done = command("replay", flight, "--model", blob_bundle, "--dataset", "other")
    assert (done.code, cause in done.err) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "."], "already exists"),
        (["--telemetry-gap", "9-3"], "such as 10-25"),
        (["--frame-time-ms", "-1"], "from 0 to an hour"),
        (["--telemetry-delay-s", "nan"], "from 0 to an hour"),
        (["--without", "lidar"], "no telemetry topic has 'lidar'"),
        (["--by", "light"], "--dataset"),
        (["--threshold", "2"], "threshold"),
        (["--report", "notes.txt"], "is not a report"),
    ],
)
def test_a_wrong_option_is_refused(command, flight, blob_bundle, tmp_path, options, message):
    (tmp_path / "notes.txt").write_text("mine")
    done = command("replay", flight, "--model", blob_bundle, *options)
    assert (done.code, message in done.err) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_flight_with_positions_gets_maps_and_one_without_is_told_why(replay, flight, tmp_path):
    mission = Mission(duration_s=0.5, route=lambda _: Pose(0, 0, 80, 90, 0))
    with BagWriter(tmp_path / "hover") as bag:
        for index in range(len(mission)):
            stamp_ns = mission.stamp_ns(index)
            for each in (
                *telemetry_messages(mission.state(index), stamp_ns),
                *camera_messages(blob_image((3, 2), (30, 20)), mission.camera, stamp_ns),
            ):
                bag.write(each.topic, each.type, each.arrival_ns, each.data)
    summary, _ = replay(tmp_path / "hover", "--report", "hover.html")
    assert summary["sightings"] == {"person": 2}
    assert "person 2" in (tmp_path / "out" / "sightings" / "sightings.kml").read_text()
    page = (tmp_path / "hover.html").read_text()
    assert "0.05 ha searched. Sightings: 2 person." in page
    assert "47.39782, 8.54546" in page
    assert "://" not in page

    summary, _ = replay(flight, "--report", "blind.html", out="blind")
    assert any("no map, since the lens is unknown" in text for text in summary["warnings"])
    assert "ha searched" not in (tmp_path / "blind.html").read_text()
