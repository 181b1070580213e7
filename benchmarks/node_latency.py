"""The detector node alone, measured as in the race. It needs no Ultralytics."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import closing

from node_rig import CAMERA_HZ, Figures, Rig
from scenes import BOXES, FEEDS, Feed, scene

from uav_domain_experts import Detector
from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.inference.bundle import DEFAULT_MODEL
from uav_domain_experts.ros.local import Peer


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--feeds", nargs="+", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--boxes", nargs="+", type=int, choices=BOXES, default=BOXES)
    parser.add_argument("--frames", type=int, default=100, help="timed in each row")


def our_node(feed: Feed, boxes: Sequence[int], options: argparse.Namespace) -> Iterator[Figures]:
    """One process takes the scenes in turn, so its peak memory carries over from row to row."""
    scenes = [scene(feed, count) for count in boxes]
    detector = Detector.load(options.model, backend=options.backend)
    thresholds = [each.our_threshold(detector) for each in scenes]
    parameters = {"model": options.model, "backend": options.backend}
    with (
        Peer() as peer,
        closing(
            Rig(peer, feed, scenes[0], lambda: peer.start("detector_node", parameters).process)
        ) as rig,
    ):
        for each, threshold in zip(scenes, thresholds, strict=True):
            yield rig.measure(each, threshold, options.frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    print(f"{options.model}, {usable_cores()} cores, a camera at {CAMERA_HZ} Hz")
    print(f"{'frames':16}{Figures.HEADING}")
    for feed in map(FEEDS.get, options.feeds):
        for figures in our_node(feed, options.boxes, options):
            print(f"{feed!s:16}{figures}", flush=True)


if __name__ == "__main__":
    main()
