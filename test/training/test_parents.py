"""Starting from a bundle, and learning from one."""

from dataclasses import replace

import cv2
import pytest
from support.training import (
    HELD,
    conflicting_flights,
    differing,
    flight,
    tiny_recipe,
    tiny_run,
    torch,
    write_frames,
)

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.manifest import TelemetryUse, TrainingCamera
from uav_domain_experts.training.parents import Parent, Teacher
from uav_domain_experts.training.train import train


@pytest.fixture
def path(finished):
    return str(finished.bundle.path)


def test_the_same_classes_keep_every_weight(conflict, finished, path, tmp_path):
    run = tiny_run(conflict, tmp_path, model={"start_from": path})
    assert not differing(
        run.network.state_dict(), Parent.load(finished.bundle).network.state_dict()
    )


def test_fine_tuning_to_new_classes_passes_on_credits_and_what_was_seen(finished, path, tmp_path):
    frames = [frame for name in "abc" for frame in flight(name, 4)]
    dataset = write_frames(tmp_path / "data", frames, ("seal", "rock", "boat"))
    parent = Parent.load(finished.bundle)
    start = tiny_run(dataset, tmp_path / "look", model={"start_from": path}).network
    fresh = differing(start.state_dict(), parent.network.state_dict())
    assert fresh == ["head.output.weight", "head.output.bias"]

    changes = {"model": {"start_from": path}, "schedule": {"steps": 60, "batch": 8}}
    bundle = train(tiny_recipe(dataset, **changes), tmp_path / "run", "cpu").bundle
    assert bundle.manifest.class_names == ("seal", "rock", "boat")
    assert bundle.manifest.accuracy[0].ap50 > 60
    assert bundle.manifest.credits == ("Squares.",)
    assert len(Parent.load(bundle).seen - parent.seen) == 8
    assert Parent.load(bundle).seen > parent.seen


@pytest.mark.parametrize("setting", ["start_from", "teacher"])
def test_frames_that_a_parent_learned_never_judge_its_child(path, tmp_path, setting):
    def copied(record, image):
        lossy = cv2.imdecode(cv2.imencode(".jpg", image)[1], cv2.IMREAD_GRAYSCALE)
        return replace(record, name=f"copy-{record.name}", flight=f"{record.flight}2"), lossy

    frames = [copied(*frame) for frame in conflicting_flights()]
    dataset, model = write_frames(tmp_path / "data", frames), {setting: path}
    held_out = tiny_run(dataset, tmp_path / "chosen", model=model).parts.held_out
    assert {example.record.flight for example in held_out} <= {"low-held2", "high-held2"}
    with pytest.raises(TrainingError, match=r"'low2', which .* was trained on"):
        tiny_run(dataset, tmp_path / "named", model=model, data={"held_out": ["low2"]})

    learned = [frame for frame in conflicting_flights() if frame[0].flight in ("low", "high")]
    with pytest.raises(TrainingError, match="Add a new labelled flight"):
        tiny_run(write_frames(tmp_path / "old", learned), tmp_path / "none", model=model)


def test_a_teacher_changes_what_is_learned(conflict, path, tmp_path):
    alone, taught = (
        tiny_run(conflict, tmp_path / name, data=HELD, model=model).train().networks["generalist"]
        for name, model in (("alone", {}), ("taught", {"teacher": path}))
    )
    assert "head.output.weight" in differing(alone.state_dict(), taught.state_dict())


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [("flight", [[100, 45, 1], [UNKNOWN, UNKNOWN, UNKNOWN]]), (None, [[UNKNOWN] * 3] * 2)],
)
def test_a_teacher_is_told_only_what_it_knows_on_its_own_lens(finished, tensor, expected):
    parent = Parent.load(finished.bundle)
    use = TelemetryUse(tensor=tensor, altitude_m=(30, 150), pitch_deg=(30, 90), night=(True,))
    camera = TrainingCamera(kind="thermal", focal_px=2000)
    manifest = parent.manifest.model_copy(update={"telemetry": use, "camera": camera})
    pupil = TrainingCamera(kind="thermal", focal_px=1000)
    teacher = Teacher(replace(parent, manifest=manifest), pupil)
    told = []
    teacher.network.register_forward_pre_hook(lambda _, inputs: told.extend(inputs[1].tolist()))
    teacher(torch.zeros(2, 1, 32, 32), torch.tensor([[50.0, 45, 1], [100, 10, 0]]))
    assert told == expected


def test_an_unsuitable_parent_is_refused(conflict, path, blob_bundle, tmp_path):
    other = write_frames(tmp_path / "other", flight("a", 4), ("seal", "rock"))
    for dataset, model, words in [
        (conflict, {"start_from": path, "variant": "large"}, "set model.variant to small"),
        (conflict, {"start_from": str(blob_bundle)}, "no weights to train from"),
        (other, {"teacher": path}, "the teacher finds person, car, and the dataset has seal"),
    ]:
        with pytest.raises(TrainingError, match=words):
            tiny_run(dataset, tmp_path / "run", model=model)
