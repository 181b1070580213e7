import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.recording import bag_frames, jpeg_frame, new_recorder, ns, offer

from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.messages.images import decode_image
from uav_domain_experts.messages.stamps import stamp_ns

TESTS = Path(__file__).parents[2]
CRASH = (sys.executable, "-m", "support.crashing_recorder")


def run(*command):
    paths = filter(None, (str(TESTS), str(TESTS.parent), os.environ.get("PYTHONPATH")))
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def sound_frames(bag):
    """How many frames the bag has, which must be whole and the first ones with no gap."""
    frames = bag_frames(bag)
    assert [stamp_ns(frame.header) for frame in frames] == [ns(n) for n in range(len(frames))]
    assert all(decode_image(frame).shape == (128, 160) for frame in frames)
    return len(frames)


def sound_records(folder):
    dataset = Dataset.open(folder / "dataset")
    for record in dataset.records:
        assert dataset.read_image(record).shape == (128, 160)
        assert record.state.altitude_m == 50 + (record.stamp_ns - ns(0)) // 10**9
    return len(dataset.records)


def test_fifty_power_cuts_each_leave_a_bag_and_a_dataset_that_open(tmp_path):
    outcomes = run(*CRASH, "kills", tmp_path / "drone", "50")
    assert all(sound_frames(outcome["bag"]) >= outcome["synced"] for outcome in outcomes)
    assert len({outcome["bag"] for outcome in outcomes}) == 50
    assert len({outcome["synced"] for outcome in outcomes}) > 1, (
        "the kills must fall at different moments"
    )
    counts = [outcome["records"] for outcome in outcomes]
    assert counts == sorted(counts), "a later crash took an earlier flight's frames"
    assert sound_records(tmp_path / "drone") == counts[-1] > 0


def check_after_filling(folder, outcome, cause):
    assert cause in outcome["said"]
    assert sound_frames(folder / "bags" / Path(outcome["bag"]).name) > 0
    before = sound_records(folder)
    recorder = new_recorder(folder)
    recorder.start(ns(0))
    offer(recorder, jpeg_frame(0))
    recorder.stop()
    assert len(Dataset.open(folder / "dataset").records) == before + 1


def test_a_full_disk_leaves_a_bag_and_a_dataset_that_open(tmp_path):
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    mount = 'mount -t tmpfs -o size=400k small "$0"'
    disk = tmp_path / "disk"
    disk.mkdir()
    if not shutil.which("unshare") or subprocess.run([*private, mount, disk]).returncode:
        pytest.skip("this system lets no user mount a small disk")
    script = f'{mount} && "$@" && cp -r "$0" "$0-copy"'
    outcome = run(*private, script, disk, *CRASH, "fill", disk)
    check_after_filling(tmp_path / "disk-copy", outcome, "No space left on device")


def test_so_does_a_file_system_that_takes_no_larger_file(tmp_path):
    check_after_filling(tmp_path, run(*CRASH, "fill", tmp_path, "150000"), "File too large")
