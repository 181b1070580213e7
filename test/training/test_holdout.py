from dataclasses import replace

import pytest
from support.training import flight, reader_of, squares, tiny_recipe, write_frames

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.datasets.store import Labels
from uav_domain_experts.training.holdout import divide


def divided(folder, frames, seen=lambda record: False, **data):
    reader = reader_of(write_frames(folder / "data", frames))
    known = set(filter(seen, reader.dataset.records))
    return divide(reader, tiny_recipe(folder, data=data), known)


def flights(examples):
    return {example.record.flight for example in examples}


def several(names, count=4, **fields):
    return [frame for name in names for frame in flight(name, count, **fields)]


def test_whole_flights_come_out_of_the_training_split_alone(tmp_path, caplog):
    frames = [*several("abcdefg"), *several("v", split="val"), *several("t", split="test")]
    parts = divided(tmp_path, [*frames, *several("u", labels=None)])
    assert (len(parts.training), len(parts.held_out)) == (24, 4)
    assert flights(parts.training) ^ flights(parts.held_out) == set("abcdefg")
    assert flights(parts.validation) == {"v"}
    assert not caplog.text


def test_flights_and_days_can_be_named(tmp_path):
    frames = [*several("ab", day="2024-05-01"), *several("cd", day="2024-05-02")]
    parts = divided(tmp_path, frames, held_out=["2024-05-01", "c"])
    assert flights(parts.training) == {"d"}


@pytest.mark.parametrize("names", ["a", "ab"])
def test_too_few_flights_give_stretches_and_a_warning(tmp_path, caplog, names):
    parts = divided(tmp_path, several(names, 20), held_out_by="day")
    assert flights(parts.training) == set(names)
    assert 2 <= len(parts.held_out) / len(names) <= 4
    assert parts.shares_flights
    assert "will be too good" in caplog.text


def test_two_frames_are_enough_to_divide(tmp_path):
    parts = divided(tmp_path, several("a", 2))
    assert (len(parts.training), len(parts.held_out)) == (1, 1)


DRAFT = Labels.of([[1, 1, 9, 9]], [0], by_model=[True], checked=[False], draft=True)


def test_a_models_labels_are_learned_only_on_request(tmp_path):
    frames = [*several("abcdef"), *several("m", labels=DRAFT)]
    usual = divided(tmp_path / "usual", frames, held_out=["a"])
    asked = divided(tmp_path / "asked", frames, held_out=["a"], unchecked_labels=True)
    assert flights(asked.training) - flights(usual.training) == {"m"}


def test_checked_frames_judge_where_there_are_any(tmp_path):
    parts = divided(
        tmp_path, [*several("ab"), *several("mnopq", labels=DRAFT)], unchecked_labels=True
    )
    assert flights(parts.held_out) in ({"a"}, {"b"})


@pytest.mark.parametrize(
    ("frames", "data", "words"),
    [
        ([squares(0)], {}, "1 labelled frames with 2 objects are too few"),
        (several("ab", labels=DRAFT), {}, "8 frames have only a model's labels"),
        (several("ab", split="val"), {}, "outside the splits val and test"),
        (several("ab"), {"held_out": ["z"]}, "'z', which is no flight or day.*a, b"),
        (several("ab"), {"held_out": ["a", "b"]}, "the 0 training frames"),
        ([*several("a"), *several("b", labels=Labels.of())], {"held_out": ["b"]}, "4 held-out"),
    ],
)
def test_what_cannot_be_divided_says_why(tmp_path, frames, data, words):
    with pytest.raises(TrainingError, match=words):
        divided(tmp_path, frames, **data)


def test_only_flights_that_a_parent_never_saw_are_held_out_and_some_are_learned(tmp_path):
    parts = divided(tmp_path, several("abcdefghxy"), lambda record: record.flight < "x")
    assert flights(parts.held_out) in ({"x"}, {"y"})


def test_within_one_flight_only_frames_that_a_parent_never_saw_are_held_out(tmp_path):
    frames = [(replace(r, stamp_ns=n), image) for n, (r, image) in enumerate(several("a", 20))]
    parts = divided(tmp_path, frames, lambda record: record.stamp_ns < 15)
    assert min(example.record.stamp_ns for example in parts.held_out) >= 15
