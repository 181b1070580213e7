"""The detector node, with a backend that fails on request. Run it as a script.

A frame whose `frame_id` begins `throw`, `slow` or `hang` does that to the backend. A bundle does
not finish loading while its folder has a file called `hold`.
"""

import time
from pathlib import Path

from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.pipeline.flight import RoutedFrame
from uav_domain_experts.ros import detector_node

SECONDS = {"slow": 10 / 30, "hang": 3600}

sound_detect, sound_load = RoutedFrame.detect, Detector.load


def detect(routed, twin=None):
    fault = routed.header.frame_id.partition(" ")[0]
    if fault == "throw":
        raise RuntimeError("the device was lost")
    if fault in SECONDS:
        time.sleep(SECONDS[fault])
    return sound_detect(routed, twin)


def load(model, **options):
    if Path(model, "hold").exists():
        print("Holding", flush=True)
    while Path(model, "hold").exists():
        time.sleep(0.02)
    return sound_load(model, **options)


RoutedFrame.detect, Detector.load = detect, load
detector_node.main()
