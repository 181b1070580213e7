"""Our node against the short Ultralytics node, from publishing a frame to its detections."""

import argparse
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from node_latency import our_node
from node_rig import CAMERA_HZ, Figures, Rig
from race_peer import peer_export, peer_threshold
from scenes import FEEDS, Feed, scene

from uav_domain_experts.ros.local import Peer
from uav_domain_experts.ros.memory import small_segment


def their_node(feed: Feed, boxes: Sequence[int], frames: int) -> Iterator[Figures]:
    """It gets the DDS profile and the malloc settings that our node has."""
    scenes = [scene(feed, count) for count in boxes]
    thresholds = [peer_threshold(feed, each) for each in scenes]
    with ExitStack() as stack:
        peer = stack.enter_context(Peer())
        stack.enter_context(small_segment())

        def start() -> subprocess.Popen:
            command = [sys.executable, Path(__file__).with_name("yolo_node.py"), "--ros-args"]
            command += ["--disable-external-lib-logs", "-r", f"__ns:={peer.namespace}"]
            command += ["-p", f"model:={peer_export(feed)}"]
            command += ["-p", f"compressed:={feed.encoding == 'jpeg'}"]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.terminate)
            return process

        rig = stack.enter_context(closing(Rig(peer, feed, scenes[0], start)))
        for each, threshold in zip(scenes, thresholds, strict=True):
            yield rig.measure(each, threshold, frames)


def race_nodes(options: argparse.Namespace) -> None:
    print(f"\nNodes, with a camera at {CAMERA_HZ} Hz. Only ours takes telemetry, tracks and maps")
    print(f"{'frames':16}{'node':12}{Figures.HEADING}{'latency':>9}{'rate':>7}")
    for feed in map(FEEDS.get, options.feeds):
        ours = list(our_node(feed, options.boxes, options))
        theirs = list(their_node(feed, options.boxes, options.frames))
        for our, their in zip(ours, theirs, strict=True):
            gains = f"{their.p50_ms / our.p50_ms:8.2f}x{our.fps / their.fps:6.2f}x"
            print(f"{feed!s:16}{'Ultralytics':12}{their}")
            print(f"{'':16}{'ours':12}{our}{gains}", flush=True)
