import errno
import os
import random
import threading

import pytest
from support.datasets import CLASSES, jpeg, make, snapshot

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record


def assert_whole(root, at_least):
    dataset = Dataset.open(root)
    assert len(dataset.records) >= at_least
    for record in dataset.records:
        assert dataset.read_encoded(record).data == jpeg(record.stamp_ns).data
    return len(dataset.records)


def test_a_cut_at_every_sync_keeps_what_was_synced_and_can_be_carried_on_from(
    tmp_path, monkeypatch
):
    """Before each fsync of the calling thread, the folder is copied as a power cut may leave it."""
    root, chance = tmp_path / "live", random.Random(0)
    durable, cuts, promised = {}, [], 0
    real_fsync = os.fsync

    def cut():
        copy = tmp_path / f"cut{len(cuts)}"
        cuts.append((copy, promised))
        for path in [path for path in root.rglob("*") if path.is_file()]:
            data = path.read_bytes()
            safe = durable.get(path.stat().st_ino, 0)
            kept = chance.randint(min(safe, len(data)), len(data))
            target = copy / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data[:kept] + bytes(chance.choice((0, len(data) - kept))))

    def fsync(descriptor):
        if root.exists() and threading.current_thread() is threading.main_thread():
            cut()
        status = os.fstat(descriptor)
        durable[status.st_ino] = status.st_size

    monkeypatch.setattr(os, "fsync", fsync)
    with DatasetWriter(root, CLASSES) as writer:
        for number in range(40):
            record = Record(stamp_ns=number, labels=Labels.of([[0, 0, 4, 4]], [1]))
            writer.add(record, jpeg(number))
            if number % 3 == 0:
                writer.sync()
                promised = number + 1
    monkeypatch.setattr(os, "fsync", real_fsync)
    assert len(cuts) > 25
    for copy, at_least in cuts:
        found = assert_whole(copy, at_least)
        with DatasetWriter(copy) as writer:
            writer.add(Record(stamp_ns=99), jpeg(99))
        assert assert_whole(copy, at_least) == found + 1


def test_a_copy_cut_short_is_told_from_a_power_cut(tmp_path):
    root = make(tmp_path / "d", [Record(), Record()]).root
    path = root / "frames.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DatasetError, match="damaged at line 2"):
        Dataset.open(root)


def test_a_full_disk_is_reported_and_keeps_what_was_synced(tmp_path, monkeypatch):
    def fail(path, data):
        path.write_bytes(data[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with DatasetWriter(tmp_path / "d") as writer:
        writer.add(Record(stamp_ns=0), jpeg(0))
        writer.sync()
        monkeypatch.setattr("uav_domain_experts.datasets.writer.write_durably", fail)
        writer.add(Record(stamp_ns=1), jpeg(1))
        for step in (writer.sync, lambda: writer.add(Record())):
            with pytest.raises(DatasetError, match="No space left"):
                step()
    assert assert_whole(tmp_path / "d", 1) == 1


def test_an_interrupted_append_leaves_the_dataset_as_it_was(tmp_path):
    root = make(tmp_path / "d", [Record()]).root
    before = snapshot(root)
    with (
        pytest.raises(KeyboardInterrupt),
        DatasetWriter(root, ["boat"], all_or_nothing=True) as writer,
    ):
        for _ in range(600):
            writer.add(Record())
        writer.add(Record(), jpeg())
        raise KeyboardInterrupt
    assert snapshot(root) == before
