"""A long flight of the detector and the recorder at 30 Hz, with faults injected throughout.

A lap of about a minute has each fault of the camera, the autopilot, the backend and a subscriber.
The model is swapped every fifth lap, and the lifecycle is gone through at the start and the end.

It reports the nodes' memory, the latency from publishing a frame to hearing its detections, what
became of every frame, and how the nodes end. The exit status is 1 if a node crashed, a frame is
unaccounted for, a fault went unreported, memory grew by 5 % after warm-up, or an exit took 2 s.
The camera shares the machine's cores with the nodes. A run at the defaults writes about 5 GB.
"""

import argparse
import os
import re
import signal
import struct
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from soak_drone import CALM, CAMERA_HZ, Drone, faults, lifecycle, model_swap
from support.blob_model import write_blob_bundle
from support.faults import FAULTY_DETECTOR
from support.ros import DIAGNOSTICS, values, wait_for_status

from uav_domain_experts.inference.bundle import DEFAULT_MODEL, Bundle
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.ros.entities import interface, subscribe
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.bags import Bag

WARM_UP_SHARE = 1 / 6
MOST_GROWTH = 0.05
MOST_EXIT_S = 2.0
MOST_UNSAID_S = 5.0
"""A busy computer may need a fault to last this much longer before it can report it."""
OWN_MEMORY = ("RssAnon", "VmSwap")
"""Not mapped files, whose paging out would hide a leak, nor DDS's segments, whose size is fixed."""
LAPS_PER_SWAP = 5
CALM_BETWEEN_S, CALM_AFTER_LAP_S = 0.5, 5.0


class Soak:
    def __init__(self, peer, options, output):
        blobs = options.model == "blob"
        model = str(write_blob_bundle(Path(output, "blob"))) if blobs else options.model
        self.peer, self.model, self.output = peer, model, output
        self.drone = Drone(peer, options.width, blobs)
        settings = {"model": model, "threads": options.threads}
        self.nodes = {
            "detector": peer.start("detector_node", settings, script=FAULTY_DETECTOR),
            "recorder": peer.start("recorder_node", {"output": output, "start_on": "launch"}),
        }
        self.faults = faults(self.drone, Bundle.open(model).manifest.threshold)
        self.answered_at, self.memory_mib, self.failures = {}, [], []
        self.peaks_mib, self._samples_mib = [], []
        self.reported = defaultdict(int)
        subscribe(peer.node, "detections", interface(DETECTIONS), self._hear, 100, raw=True)

    def _hear(self, data):
        (length,) = struct.unpack_from("<I", data, 12)
        self.answered_at[int(data[16 : 15 + length].split()[-1])] = time.perf_counter()

    def check(self, holds, complaint):
        if not holds:
            self.failures.append(complaint)

    def fly(self, seconds):
        self.drone.connect()
        camera = self.peer.node.create_timer(1 / CAMERA_HZ, self.drone.tick)
        started = time.monotonic()
        self._suffer(lifecycle(self.peer))
        print("minutes" + "".join(f"{name + ' MiB':>18}" for name in self.nodes))
        while time.monotonic() - started < seconds:
            if len(self.memory_mib) % LAPS_PER_SWAP == 0:
                self._suffer(model_swap(self.peer, self.model))
            for fault in self.faults:
                self._suffer(fault)
            self._wait(CALM_AFTER_LAP_S)
            row = [(time.monotonic() - started) / 60, *np.min(self._samples_mib, axis=0)]
            self.memory_mib.append(row)
            self.peaks_mib.append(peaks := np.max(self._samples_mib, axis=0))
            self._samples_mib.clear()
            spans = (f"{low:8.1f} to {high:5.1f}" for low, high in zip(row[1:], peaks, strict=True))
            print(f"{row[0]:7.1f}", *spans, flush=True)
        self._suffer(lifecycle(self.peer))
        self.peer.node.destroy_timer(camera)
        print(f"\nThe camera ran at {len(self.drone.sent) / (time.monotonic() - started):.1f} Hz")

    def _suffer(self, fault):
        detector = self.nodes["detector"]
        logged = len(detector.log)

        def is_reported():
            return fault.words in detector.log[logged:]

        with self.drone.changed(fault=fault.name), fault.inject():
            self._wait(fault.seconds)
            self.peer.wait(is_reported, MOST_UNSAID_S)
        self._wait(CALM_BETWEEN_S)
        self.reported[fault.name] += bool(fault.words) and is_reported()

    def _wait(self, seconds):
        self.peer.wait(lambda: False, seconds)
        for name, node in self.nodes.items():
            if node.process.poll() is not None:
                sys.exit(f"The {name} crashed:\n{node.log[-4000:]}")
        self._samples_mib.append([own_mib(node) for node in self.nodes.values()])

    def end(self):
        """Returns the frames that the detector received since it was last activated."""
        heard = self.peer.listen("diagnostics", DIAGNOSTICS)
        self._wait(1)
        status = wait_for_status(self.peer, heard, "camera", lambda s: "detector" in s.name)
        for (name, node), number in zip(
            self.nodes.items(), (signal.SIGTERM, signal.SIGINT), strict=True
        ):
            started = time.monotonic()
            node.process.send_signal(number)
            code, spent_s = node.process.wait(60), time.monotonic() - started
            print(f"{number.name} ended the {name} in {spent_s:.2f} s, with status {code}")
            self.check(code == 0 and "Traceback" not in node.log, f"the {name} ended badly")
            self.check(spent_s < MOST_EXIT_S, f"the {name} was slow to end")
        return int(values(status)["received"])

    def report_latency(self):
        latencies_ms, counts = defaultdict(list), defaultdict(int)
        for number, (fault, sent_at) in enumerate(self.drone.sent):
            for name in (fault, "all frames"):
                counts[name] += 1
                if number in self.answered_at:
                    latencies_ms[name].append(1000 * (self.answered_at[number] - sent_at))
        print(f"\n{'':24}{'sent':>7}{'results':>9}{'p50 ms':>8}{'p99 ms':>8}{'times logged':>14}")
        for name in sorted(counts, key=lambda name: (name == "all frames", name == CALM)):
            spent_ms = latencies_ms[name]
            figures = np.percentile(spent_ms, [50, 99]) if spent_ms else ()
            timing = "".join(f"{each:8.1f}" for each in figures)
            logged = self.reported.get(name) or ""
            print(f"{name:24}{counts[name]:7}{len(spent_ms):9}{timing:16}{logged:>14}")
        for fault in self.faults:
            self.check(self.reported[fault.name] or not fault.words, f"{fault.name} went unsaid")

    def report_frames(self, last_received):
        """A frame is undelivered while a node does not subscribe, or when DDS's queue overflows."""
        sent, (detector, recorder) = len(self.drone.sent), self.nodes.values()
        spells = re.findall(r"Frames: (\d+) processed, (\d+) dropped, (\d+) skipped", detector.log)
        spells = np.array(spells, int)
        processed, dropped, skipped = spells.sum(axis=0)
        print(
            f"\nOf {sent} frames, the detector had {processed} processed, {dropped} dropped, "
            f"{skipped} skipped as unsound and {sent - spells.sum()} undelivered"
        )
        self.check(spells[-1].sum() == last_received, "the detector lost count of its frames")
        self.check(spells.sum() <= sent, "the detector counted frames twice")
        self.check(processed == len(self.answered_at), f"{len(self.answered_at)} results came")

        pattern = r"(\d+) frames recorded, (\d+) dropped, (\d+) bad, (\d+) added"
        ((recorded, dropped, bad, added),) = np.array(re.findall(pattern, recorder.log), int)
        print(
            f"The recorder had {recorded} recorded, {dropped} dropped, {bad} bad and "
            f"{sent - recorded - dropped - bad} undelivered, and added {added} to the dataset"
        )
        with Bag(next(Path(self.output, "bags").iterdir())) as bag:
            kept = sum(topic.count for topic in bag.topics.values() if "Image" in topic.type)
        self.check(kept == recorded, f"the bag has {kept} frames")
        self.check("then failed" not in recorder.log, "the dataset failed")

    def report_memory(self):
        """A lap counts by its least, since faults fill queues. An end is three laps' median."""
        rows = np.array(self.memory_mib)
        warm = rows[rows[:, 0] >= WARM_UP_SHARE * rows[-1, 0], 1:]
        if len(warm) < 2:
            print("The run is too short to show whether memory grows")
            return
        peaks = np.max(self.peaks_mib, axis=0)
        laps = min(3, len(warm) // 2)
        firsts, lasts = np.median(warm[:laps], axis=0), np.median(warm[-laps:], axis=0)
        for name, first, last, peak in zip(self.nodes, firsts, lasts, peaks, strict=True):
            growth = last / first - 1
            print(
                f"After warm-up, the {name} went from {first:.1f} to {last:.1f} MiB "
                f"({growth:+.1%}), and its most was {peak:.1f}"
            )
            self.check(growth < MOST_GROWTH, f"the {name}'s memory grew")


def own_mib(node):
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return sum(int(re.search(rf"{kind}:\s*(\d+)", status)[1]) for kind in OWN_MEMORY) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="The last lap is finished.")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="Or blob, the tests' tiny one.")
    parser.add_argument("--width", type=int, default=640, help="Of the frames, in pixels.")
    parser.add_argument("--threads", type=int, default=0, help="The detector's parameter.")
    parser.add_argument("--folder", help="Where to record. By default, the temporary folder.")
    parser.add_argument("--logs", type=Path, help="A folder in which to keep the nodes' logs.")
    options = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    print(f"{options.model} on frames {options.width} wide, on {cores} cores")
    with tempfile.TemporaryDirectory(dir=options.folder) as output, Peer() as peer:
        soak = Soak(peer, options, output)
        soak.fly(60 * options.minutes)
        last_received = soak.end()
        for name, node in soak.nodes.items() if options.logs else ():
            options.logs.mkdir(parents=True, exist_ok=True)
            (options.logs / f"{name}.log").write_text(node.log)
        soak.report_latency()
        soak.report_frames(last_received)
        soak.report_memory()
    if soak.failures:
        sys.exit(f"Failed: {'; '.join(soak.failures)}")
    print("Passed")


if __name__ == "__main__":
    main()
