"""The frames that the speed benchmarks run: HIT-UAV's, panned and enlarged to each camera."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from racing import SHARED, WORK

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.pixels import Image, to_bgr, to_grey
from uav_domain_experts.datasets.store import Dataset, is_dataset
from uav_domain_experts.sources.mavros_messages import with_stand_in_sun

BOXES = (0, 50, 300)
"""No frame has 300 objects, so there each detector's threshold is lowered until it gives 300."""
LOWEST_THRESHOLD = 1e-6

_HIT_UAV_WIDTH, _HIT_UAV_FOCAL_PX = 640, 2050.0
_PAN_PX = (0, 2, 4, 6, 4, 2)


@dataclass(frozen=True)
class Feed:
    """What a camera publishes."""

    width: int
    height: int
    encoding: str

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.encoding}"

    @property
    def content_height(self) -> int:
        """Of the frame at 640 pixels wide, which is how both networks see it."""
        return self.height * _HIT_UAV_WIDTH // self.width


FEEDS = {
    "512p": Feed(640, 512, "mono8"),
    "1080p": Feed(1920, 1080, "bgr8"),
    "1080p-jpeg": Feed(1920, 1080, "jpeg"),
    "4k": Feed(3840, 2160, "bgr8"),
    "4k-jpeg": Feed(3840, 2160, "jpeg"),
}


@dataclass(frozen=True)
class Scene:
    """The focal length grows with the frame, so that a large one needs no tiles."""

    images: list[Image]
    state: FlightState
    camera: Camera
    boxes: int

    def threshold(self, default: float, all_scores: Callable[[], np.ndarray]) -> float:
        """`all_scores` gives a detector's scores in the first image, at `LOWEST_THRESHOLD`."""
        if self.boxes < BOXES[-1]:
            return default
        return float(np.sort(all_scores())[-self.boxes :][0])

    def our_threshold(self, detector: Detector) -> float:
        detector.threshold = LOWEST_THRESHOLD
        default = detector.bundle.manifest.threshold
        return self.threshold(default, lambda: self.detect(detector, self.images[0]).scores)

    def detect(self, detector: Detector, image: Image):
        return detector.detect(image, self.state, focal_px=self.camera.focal_px)


@cache
def hit_uav() -> Dataset:
    """Imported on first use, and kept in `WORK`."""
    path = WORK / "hit-uav"
    if not is_dataset(path):
        WORK.mkdir(parents=True, exist_ok=True)
        command = ["-m", "uav_domain_experts", "dataset", "import", SHARED / "data/hit-uav", path]
        subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
    return Dataset.open(path)


def scene(feed: Feed, boxes: int) -> Scene:
    """From the validation frame whose count of objects is nearest to `boxes`."""
    rows = feed.content_height

    def miss(record):
        return abs(int((record.labels.xyxy[:, 1] < rows).sum()) - boxes)

    record = min(hit_uav().in_split("val"), key=miss)
    picture = to_grey(hit_uav().read_image(record))[:rows]
    size = (feed.width, feed.height)
    images = [cv2.resize(np.roll(picture, by, axis=1), size) for by in _PAN_PX]
    focal_px = _HIT_UAV_FOCAL_PX * feed.width / _HIT_UAV_WIDTH
    return Scene(
        images if feed.encoding == "mono8" else list(map(to_bgr, images)),
        replace(with_stand_in_sun(record.state), heading_deg=0.0),
        Camera.centred(*size, focal_px),
        boxes,
    )
