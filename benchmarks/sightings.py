"""Tracking and geolocation: their cost for each frame, and their memory over a long flight.

The drone flies at 8 m/s over an endless field of people, 80 m up and looking 60 degrees down
through a lens with distortion. Boxes are the true ones with noise, and a tenth are missed.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.geometry import camera_orientation, rotation_matrix
from uav_domain_experts.sightings.files import ChartFiles
from uav_domain_experts.sightings.geolocation import locate
from uav_domain_experts.sightings.ground import LocalFrame
from uav_domain_experts.sightings.optics import pixel_matrix
from uav_domain_experts.sightings.survey import Survey

CAMERA = replace(
    Camera.centred(640, 512, 1100.0), distortion_model="plumb_bob", distortion=(-0.01, 0, 0, 0, 0)
)
HOME = LocalFrame(47.4, 8.5)
SPEED_MPS, HEIGHT_M, PITCH_DEG = 8.0, 80.0, 60.0
HALF_BOX_PX = np.array([4, 7])
FIELD_M, IN_VIEW_M2 = (400.0, 70.0), 2750.0


def frames(boxes, rate_hz, duration_s):
    rng = np.random.default_rng(0)
    count = round(boxes / 0.9 * np.prod(FIELD_M) / IN_VIEW_M2)
    people = rng.random((count, 2)) * FIELD_M - (0, FIELD_M[1] / 2)
    image = rng.integers(40, 80, (512, 640), np.uint8)
    projection = pixel_matrix(CAMERA) @ rotation_matrix(camera_orientation(PITCH_DEG)).T
    for number in range(round(duration_s * rate_hz)):
        north_m = SPEED_MPS * number / rate_hz
        ahead = np.column_stack([(people[:, 0] - north_m) % FIELD_M[0], people[:, 1]])
        points = np.column_stack([ahead, np.full(count, HEIGHT_M)]) @ projection.T
        pixels = points[:, :2] / points[:, 2:]
        pixels = pixels[((pixels > 0) & (pixels < (640, 512))).all(1) & (rng.random(count) > 0.1)]
        xyxy = np.hstack([pixels - HALF_BOX_PX, pixels + HALF_BOX_PX]) + rng.normal(
            0, 1, (len(pixels), 4)
        )
        scores = rng.uniform(0.5, 0.9, len(xyxy)).astype(np.float32)
        found = Detections(xyxy.astype(np.float32), scores, np.zeros(len(xyxy), np.int64))
        state = FlightState(
            *(HEIGHT_M, PITCH_DEG + rng.normal(0, 0.1), True, "ground", 0.0, rng.normal(0, 0.1)),
            *(*HOME.to_degrees(north_m, 0.0), SPEED_MPS, 0.0, 0.0),
        )
        yield Frame(image, round((1 + number / rate_hz) * 1e9), state, CAMERA), found


def time_frames(boxes, rate_hz):
    survey, spent, counts = Survey(), [], []
    for frame, found in frames(boxes, rate_hz, 1500 / rate_hz if boxes < 100 else 20):
        started = time.perf_counter()
        tracked = survey.track(frame, found)
        published = time.perf_counter()
        survey.record(tracked, ["person"])
        recorded = time.perf_counter()
        locate(tracked.view, found.xyxy.astype(float), survey.settings)
        spent.append(1000 * np.diff([started, published, recorded, time.perf_counter()]))
        counts.append(len(found))
    tracking, recording, locating = np.array(spent).T
    total = tracking + recording
    medians = np.median([tracking, tracking + locating, total], axis=1)
    figures = (*medians, total.mean(), np.percentile(total, 99))
    print(f"{np.mean(counts):6.0f}{rate_hz:5}" + "".join(f"{each:12.2f}" for each in figures))


def fly_for_hours(hours):
    survey, peaks, fullest = Survey(), {}, None
    for frame, found in frames(10, 2, hours * 3600):
        survey.record(survey.track(frame, found), ["person"])
        peaks[int(frame.stamp_ns / 1e9 - 1) // 1800] = (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        )
        if survey.chart and (not fullest or len(survey.chart.sightings) > len(fullest.sightings)):
            fullest = survey.chart
    print(f"{hours:g} h at 2 Hz, {survey.chart.summary} on {survey.chart.sheet} sheets")
    print("peak MiB by the half hour:", *(f"{peak:.0f}" for peak in peaks.values()))
    with tempfile.TemporaryDirectory() as folder:
        files = ChartFiles(Path(folder))
        files.write(fullest)
        started = time.perf_counter()
        files.write(fullest)
        spent_ms = 1000 * (time.perf_counter() - started)
    print(f"saving a sheet of {len(fullest.sightings)} again: {spent_ms:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=3.0, help="0 leaves the long flight out.")
    hours = parser.parse_args().hours
    if hours:
        fly_for_hours(hours)
    print("Milliseconds a frame. Only the tracking comes before the detections are published.")
    titles = ("track p50", "+locate p50", "+chart p50", "all, mean", "all, p99")
    print(f"{'boxes':>6}{'Hz':>5}" + "".join(f"{title:>12}" for title in titles))
    for boxes, rate_hz in ((0, 30), (5, 30), (50, 30), (50, 10), (300, 30)):
        time_frames(boxes, rate_hz)


if __name__ == "__main__":
    main()
