from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.datasets import field, make, snapshot

from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.dedupe import dedupe, restore
from uav_domain_experts.datasets.holding_out import SplitOptions, split_dataset
from uav_domain_experts.datasets.splitting import choose_splits
from uav_domain_experts.datasets.store import Dataset, Labels, Record


def flight(name, frames, altitude_m=50.0, night=False, **more):
    state = FlightState(altitude_m, 45.0, night)
    return [Record(flight=name, state=state, stamp_ns=n, **more) for n in range(frames)]


def splits_of(records, splits, key=lambda record: record.flight):
    found = {}
    for record, split in zip(records, splits, strict=True):
        found.setdefault(key(record), set()).add(split)
    return found


@given(st.lists(st.integers(1, 30), min_size=3, max_size=8), st.integers(0, 99))
def test_no_flight_is_divided_and_no_split_is_empty(sizes, seed):
    records = [r for n, size in enumerate(sizes) for r in flight(str(n), size, 20.0 * n)]
    splits = choose_splits(records, {"val": 0.1, "test": 0.1}, seed=seed)
    assert all(len(found) == 1 for found in splits_of(records, splits).values())
    assert set(splits) == {"train", "val", "test"}


@pytest.mark.parametrize("seed", range(5))
def test_every_domain_gives_its_share(seed):
    domains = [(20.0, False, 40), (50.0, False, 20), (100.0, False, 5), (100.0, True, 2)]
    records = [
        record
        for altitude_m, night, size in domains
        for n in range(5)
        for record in flight(f"{altitude_m}{night}{n}", size, altitude_m, night)
    ]
    splits = choose_splits(records, seed=seed)
    held_out = Counter(r.state for r, split in zip(records, splits, strict=True) if split == "val")
    assert sorted(held_out.values()) == [2, 5, 20, 40]
    assert splits == choose_splits(records, seed=seed)


def test_the_only_flight_of_a_domain_or_a_class_is_trained_on():
    person, boat = (Labels.of([[0, 0, 1, 1]], [class_id]) for class_id in (0, 1))
    records = [r for n in range(3) for r in flight(f"day{n}", 10, labels=person)]
    records += flight("night", 10, night=True, labels=person) + flight("boats", 10, labels=boat)
    found = splits_of(records, choose_splits(records))
    assert found["night"] == found["boats"] == {"train"}


def test_days_stay_whole_and_so_does_a_flight_across_midnight():
    records = [r for n in range(8) for r in flight(str(n), 5, day=f"2024-06-0{n // 2 + 1}")]
    records += flight("0", 2, day="2024-06-02")
    splits = choose_splits(records, by="day")
    days = splits_of(records, splits, lambda record: int(record.flight) // 2)
    assert sorted(map(sorted, days.values())) == [["train"]] * 3 + [["val"]]


def test_one_flight_is_split_only_by_runs_and_only_when_asked():
    records = flight("only", 100)
    with pytest.raises(DatasetError, match=r"1 flight.*split by run"):
        choose_splits(records)
    splits = choose_splits(records, by="run")
    assert splits.count("val") == 20
    assert all(len(set(splits[start : start + 10])) == 1 for start in range(0, 100, 10))


@pytest.mark.parametrize("share", [0, 1, 20, -0.1, float("nan")])
def test_an_impossible_share_is_refused(share):
    with pytest.raises(SettingError, match="between 0 and 1"):
        choose_splits(flight("a", 1) + flight("b", 1), {"val": share})


def test_held_out_flights_stay_held_out_when_more_are_added(tmp_path):
    root = make(tmp_path / "d", [r for n in range(5) for r in flight(f"old{n}", 3)]).root
    first = split_dataset(Dataset.open(root), SplitOptions(test=0.2))
    dataset = make(root, [r for n in range(5) for r in flight(f"new{n}", 3)])
    second = split_dataset(dataset, SplitOptions(seed=1))
    assert (second.moved, second.frames) == (15, {"train": 18, "val": 6, "test": 6})
    assert all({*names} < {*second.flights[split]} for split, names in first.flights.items())
    again = split_dataset(Dataset.open(root), SplitOptions(val=0.5, test=0, redo=True))
    assert again.frames == {"train": 15, "val": 15}


def test_near_duplicates_across_splits_are_reported_and_can_be_set_aside(tmp_path):
    frames = [("train", 0), ("train", 0), ("train", 1), ("val", 0), ("val", 2), ("test", 2)]
    dataset = make(tmp_path / "d", [(Record(split=s), field(seed)) for s, seed in frames])
    before = snapshot(dataset.root)
    report = split_dataset(dataset, SplitOptions(check=True))
    assert [(c.split, c.twin_split) for c in report.crossings] == [
        ("val", "train"),
        ("test", "val"),
    ]
    assert (report.near_duplicates, report.divided_flights) == (2, 1)
    assert snapshot(dataset.root) == before
    report = split_dataset(dataset, SplitOptions(check=True, drop_leaks=True))
    assert (report.set_aside, report.near_duplicates) == (3, 0)
    assert [record.id for record in Dataset.open(dataset.root).records] == [3, 4, 6]


def test_restored_duplicates_are_in_their_flights_split(tmp_path):
    frames = [(Record(flight=str(n // 2), split="train"), field(n // 2)) for n in range(10)]
    dataset = make(tmp_path / "d", frames)
    assert dedupe(dataset).set_aside == 5
    split_dataset(Dataset.open(dataset.root))
    restore(Dataset.open(dataset.root))
    report = split_dataset(Dataset.open(dataset.root), SplitOptions(check=True))
    assert (report.frames, report.divided_flights) == ({"train": 8, "val": 2}, 0)
