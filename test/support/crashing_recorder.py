"""Recorders that meet a bad end, in processes of their own.

`kills FOLDER COUNT` forks recorders and kills each at a random point of its work. Then it takes
away what a power cut could: bytes beyond a file's last fsync, and names beyond their folder's.
`fill FOLDER [BYTES]` records until the disk, or a file of that size, is full.
Both print what happened as JSON.
"""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import stat
import sys
import time
from pathlib import Path

from support.recording import dataset_of, jpeg_frame, new_recorder, ns, offer
from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.mavros_messages import telemetry_messages

SYNC_INTERVAL_S = 0.02
MOST_STEPS = 45
"""A whole flight gets about this many different things onto the disk."""
FRAMES = [
    [*telemetry_messages(FlightState(50 + index), ns(index)), *jpeg_frame(index)]
    for index in range(200)
]


def _note(journal, *entry):
    os.write(journal, json.dumps(entry).encode() + b"\n")


def _record_until_killed(folder, journal):
    fsync = os.fsync

    def noting_fsync(descriptor):
        status = os.fstat(descriptor)
        is_folder = stat.S_ISDIR(status.st_mode)
        covered = os.listdir(descriptor) if is_folder else status.st_size  # noqa: PTH208
        fsync(descriptor)
        _note(journal, status.st_ino, covered)

    os.fsync = noting_fsync
    recorder = new_recorder(folder, start_on="service", sync_interval_s=SYNC_INTERVAL_S)
    path = recorder.start(ns(0))
    tally, sync = recorder.recording.tally, BagWriter.sync

    def noting_sync(bag):
        sync(bag)
        _note(journal, "synced", tally.recorded)

    BagWriter.sync = noting_sync
    _note(journal, "bag", path)
    for messages in FRAMES[:25]:
        offer(recorder, messages)
        time.sleep(0.004)
    recorder.stop()  # Some kills come while it closes, or after.
    _note(journal, "closed", True)
    signal.pause()


def _notes_until_killed(child, journal, steps, delay_s):
    """Its progress decides, since on a busy machine any fixed time may pass before it has begun."""
    lines, started = [], None
    for line in journal:
        lines.append(line)
        if line.startswith('["bag"'):
            started = len(set(lines))
        if line.startswith('["closed"') or (started and len(set(lines)) - started >= steps):
            break
    time.sleep(delay_s)
    os.kill(child, signal.SIGKILL)
    assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the recorder ended by itself"
    return [json.loads(line) for line in (*lines, *journal) if line.endswith("\n")]


def _snapshot(folder):
    paths = [folder, *folder.rglob("*")]
    return {
        path.stat().st_ino: [p.name for p in path.iterdir()]
        if path.is_dir()
        else path.stat().st_size
        for path in paths
    }


def _cut_power(path, durable, rng):
    status = path.stat()
    if path.is_dir():
        for child in list(path.iterdir()):
            if child.name in durable.get(status.st_ino, ()):
                _cut_power(child, durable, rng)
            elif child.is_dir():
                shutil.rmtree(child)
            else:
                child.unlink()
        return
    safe = min(durable.get(status.st_ino, 0), status.st_size)
    if safe < status.st_size:
        os.truncate(path, rng.choice([safe, rng.randint(safe, status.st_size)]))
        if rng.random() < 0.3:  # The length reached the disk, and the data did not.
            os.truncate(path, status.st_size)


def kills(folder, count):
    rng, outcomes = random.Random(0), []
    folder.mkdir()
    for steps in rng.choices(range(MOST_STEPS), k=int(count)):
        durable = _snapshot(folder)
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                _record_until_killed(folder, writing)
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as journal:
            durable.update(_notes_until_killed(child, journal, steps, rng.uniform(0, 0.004)))
        _cut_power(folder, durable, rng)
        dataset = dataset_of(new_recorder(folder))
        bag, synced = durable["bag"], durable.get("synced", 0)
        outcomes.append({"bag": bag, "synced": synced, "records": len(dataset.records)})
    return outcomes


def fill(folder, file_bytes=None):
    recorder = new_recorder(folder, start_on="service", sync_interval_s=SYNC_INTERVAL_S)
    if file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(file_bytes),) * 2)
    bag = recorder.start(ns(0))
    for messages in itertools.cycle(FRAMES):
        offer(recorder, messages)
        time.sleep(0.004)
        if recorder.recording.failure:
            break
    try:
        return {"bag": bag, "said": recorder.stop()}
    except RecordingError as error:
        return {"bag": bag, "said": str(error)}


if __name__ == "__main__":
    command, folder, *rest = sys.argv[1:]
    print(json.dumps({"kills": kills, "fill": fill}[command](Path(folder), *rest)))
