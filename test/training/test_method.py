"""The method: a shared model, then frozen stages, experts, and the gate."""

import json
from dataclasses import replace

import pytest
import safetensors.torch
from support.training import (
    BY_ALTITUDE,
    HELD,
    HIGH,
    LOW,
    conflicting_flights,
    differing,
    flight,
    squares,
    tiny_run,
    write_frames,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.domains import GENERALIST, Axis, Band, Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.datasets.store import Dataset, Labels
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.training.bundling import match_routed
from uav_domain_experts.training.judge import Judge
from uav_domain_experts.training.step import under

AXES = [Axis("altitude", (80,))]


def script_scores(monkeypatch, scores):
    """Have the judge give these APs in turn. Returns copies of the weights that it was shown."""
    remaining, shown = iter(scores), []

    def ap(self, network, examples):
        shown.append({name: value.clone() for name, value in network.state_dict().items()})
        return next(remaining)

    monkeypatch.setattr(Judge, "ap", ap)
    return shown


def test_experts_beat_one_head_trained_for_as_long(conflict, finished, tmp_path):
    dataset = Dataset.open(conflict)
    records = dataset.in_split("val")
    detector = Detector.load(finished.bundle.path, threshold=0.01)
    found = [detector.detect(dataset.read_image(record), record.state) for record in records]
    assert {each.expert for each in found} == {"under80m", "from80m"}

    schedule = {"steps": 120 + 2 * 50, "batch": 8}
    run = tiny_run(conflict, tmp_path, data=HELD, model={"conditioned": False}, schedule=schedule)
    plain = run.judge.detect(run.train().networks[GENERALIST], run.parts.validation)

    experts, one_head = (score(records, each, dataset.class_names, AXES) for each in (found, plain))
    assert one_head.ap50_avg > 35, "it must find the squares, or the race is no race"
    assert experts.ap50_avg > one_head.ap50_avg + 20
    assert all(a.ap > b.ap for a, b in zip(experts.domains, one_head.domains, strict=True))
    assert finished.bundle.manifest.accuracy[1].ap50 == pytest.approx(experts.ap50, abs=0.1)


def test_telemetry_as_an_input_settles_the_same_conflict_with_one_head(conflict, tmp_path):
    run = tiny_run(conflict, tmp_path, data=HELD, schedule={"steps": 200, "batch": 8})
    found = run.judge.detect(run.train().networks[GENERALIST], run.parts.validation)
    records = [example.record for example in run.parts.validation]
    assert score(records, found, run.reader.class_names, AXES).ap50_avg > 85


def test_a_run_leaves_its_table_and_its_curves(finished):
    folder = finished.bundle.path.parent
    results = json.loads((folder / "results.json").read_text())
    assert [row["head"] for row in results["domains"]] == ["under80m", "from80m"]
    assert all(row["expert_ap"] > row["generalist_ap"] for row in results["domains"])
    assert results["shared_seconds"] > 0 < results["expert_seconds"]
    board = EventAccumulator(str(folder / "tensorboard" / GENERALIST)).Reload()
    losses = board.Scalars("loss")
    assert [point.step for point in losses] == [50, 100, 120]
    assert losses[-1].value < losses[0].value
    (last,) = EventAccumulator(str(folder / "tensorboard/from80m")).Reload().Scalars("held_out_ap")
    assert last.value == pytest.approx(results["domains"][1]["expert_ap"])


@pytest.mark.parametrize(("stage", "count"), [("0", 0), ("2", 2), ("backbone", 4)])
def test_shared_stages_stay_bit_identical_and_the_rest_move(conflict, tmp_path, stage, count):
    experts = BY_ALTITUDE | {"split": f"altitude@{stage}", "schedule": {"steps": 3, "checks": 1}}
    tiny_run(conflict, tmp_path, data=HELD, experts=experts).train()
    general, expert = (
        under(safetensors.torch.load_file(tmp_path / f"checkpoints/{name}.safetensors"), "best/")
        for name in (GENERALIST, "from80m")
    )
    moved = differing(general, expert)
    stages = {int(name.split(".")[1]) for name in moved if name.startswith("stages.")}
    assert stages == set(range(count, 4))
    assert "head.output.weight" in moved
    assert any(name.startswith("stages.0.") and "running_var" in name for name in general)


def test_training_stops_without_gain_and_keeps_its_best_check(conflict, tmp_path, monkeypatch):
    shown = script_scores(monkeypatch, [10, 30, 20, 30])
    schedule = {"steps": 20, "checks": 10, "patience": 2}
    trained = tiny_run(conflict, tmp_path, data=HELD, schedule=schedule).train()
    assert (trained.shared.step, trained.shared.best_step, trained.shared.best_ap) == (8, 4, 30)
    assert not differing(trained.networks[GENERALIST].state_dict(), shown[1])
    assert differing(shown[1], shown[3])


def test_no_gain_or_too_little_data_falls_back_on_the_nearest_broader_head(
    conflict, tmp_path, monkeypatch
):
    # Each expert's score follows those of its rivals, the generalist first.
    script_scores(monkeypatch, [50, *(50, 60), *(50, 50.05), *(50, 60, 55), *(50, 70)])
    experts = BY_ALTITUDE | {"split": "altitude-light@4", "schedule": {"checks": 1}}
    trained = tiny_run(conflict, tmp_path, data=HELD, experts=experts).train()
    assert [(v.name, v.expert_ap, v.head) for v in trained.verdicts] == [
        ("under80m", 60, "under80m"),
        ("from80m", 50.05, GENERALIST),
        ("under80m+day", 55, "under80m"),
        ("under80m+night", None, "under80m"),
        ("from80m+day", None, GENERALIST),
        ("from80m+night", 70, "from80m+night"),
    ]
    assert list(trained.networks) == [GENERALIST, "under80m", "from80m+night"]


def test_experts_take_an_eighth_of_the_steps_unless_told_otherwise(conflict, tmp_path, monkeypatch):
    script_scores(monkeypatch, range(100))
    schedule = {"steps": 50, "batch": 2}
    tiny_run(conflict, tmp_path, data=HELD, schedule=schedule, experts=BY_ALTITUDE).train()
    files = (tmp_path / "checkpoints").glob("*80m.safetensors")
    assert [safetensors.torch.load_file(file)["standing/step"] for file in files] == [3, 3]


def test_domain_labels_alone_train_and_route_experts(tmp_path, monkeypatch):
    labels = {LOW: Domain(Band(high=30), night=False), HIGH: Domain(Band(low=80), night=True)}
    frames = [
        (replace(record, state=FlightState(), label_domain=labels[record.state]), image)
        for record, image in conflicting_flights()
    ]
    script_scores(monkeypatch, range(100))
    experts = {"split": "altitude@4", "min_held_out_objects": 4}
    dataset = write_frames(tmp_path / "data", frames)
    run = tiny_run(dataset, tmp_path / "run", data=HELD, experts=experts)
    trained = run.train()
    assert [verdict.head for verdict in trained.verdicts] == ["under30m", GENERALIST, "from80m"]

    asked, detect = {}, Judge.detect

    def watched(self, network, examples):
        asked[network] = {example.record.flight for example in examples}
        return detect(self, network, examples)

    monkeypatch.setattr(Judge, "detect", watched)
    match_routed(run, trained, run.parts.held_out)
    assert [asked[each] for each in trained.networks.values()] == [
        set(),
        {"low-held"},
        {"high-held"},
    ]


def test_frames_without_objects_or_telemetry_train_a_generalist(tmp_path, caplog):
    bare = FlightState()
    frames = [
        *flight("a", 4, bare),
        *flight("b", 8, bare, labels=Labels.of()),
        *flight("c", 2, bare),
    ]
    dataset = write_frames(tmp_path / "data", frames)
    experts = {"split": "3xaltitude-light@backbone"}
    run = tiny_run(dataset, tmp_path / "run", data={"held_out": ["c"]}, experts=experts)
    trained = run.train()
    assert (trained.shared.step, trained.verdicts) == (4, [])
    assert (run.judge.use.altitude_m, run.judge.use.night) == (None, ())
    assert "cannot be cut by altitude" in caplog.text


def test_classes_can_be_merged(conflict, tmp_path):
    run = tiny_run(conflict, tmp_path, data=HELD | {"single_class": "thing"})
    assert (run.reader.class_names, run.network.class_count) == (("thing",), 1)
    assert run.parts.held_out[0].record.labels.class_ids.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"experts": {"split": "light@5"}}, "shares 5 stages, and the backbone has 4"),
        ({"model": {"family": "yolo"}}, "choose from efficientdet, faster-rcnn, realtime"),
        ({"model": {"variant": "huge"}}, "choose from small, medium, large"),
        ({"data": {"dataset": None}}, "give --dataset"),
    ],
)
def test_a_recipe_that_cannot_run_is_refused_before_anything_is_written(
    conflict, tmp_path, changes, words
):
    with pytest.raises(TrainingError, match=words):
        tiny_run(conflict, tmp_path / "run", **changes)
    assert not (tmp_path / "run").exists()


def test_colour_frames_under_a_thermal_recipe_are_refused(tmp_path):
    frames = [squares(seed, flight=f"f{seed}") for seed in range(6)]
    red = [(r, image[..., None] * [0, 0, 1]) for r, image in frames]
    dataset = write_frames(tmp_path / "data", [(r, image.astype("uint8")) for r, image in red])
    with pytest.raises(TrainingError, match="set it to colour"):
        tiny_run(dataset, tmp_path / "run").train()
    run = tiny_run(dataset, tmp_path / "run", camera={"kind": "colour"})
    assert run.train().shared.step == 4


def test_a_run_that_diverges_says_so(conflict, tmp_path):
    with pytest.raises(TrainingError, match="lower the learning_rate"):
        tiny_run(conflict, tmp_path, schedule={"learning_rate": 1e30}).train()
