"""Small datasets of our own making."""

import json
from dataclasses import asdict

import cv2
import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import encode_image

CLASSES = ("person", "car")
NOON_NS = 1_718_967_600 * 10**9
FULL_STATE = FlightState(
    altitude_m=30.0,
    pitch_deg=70.0,
    night=False,
    altitude_reference="ground",
    roll_deg=2.0,
    heading_deg=120.0,
    latitude_deg=47.5,
    longitude_deg=9.25,
    velocity_north_mps=1.5,
    velocity_east_mps=-2.0,
    velocity_down_mps=0.25,
    utc_ns=NOON_NS,
)


def field(seed=0, width=64, height=48):
    """Gently rolling grey ground, different for each seed."""
    coarse = np.random.default_rng(seed).integers(60, 140, (6, 8), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def jpeg(seed=0):
    return encode_image(field(seed))


def make(root, frames, class_names=CLASSES):
    """`frames` are records, or pairs of a record and its pixels or `None`."""
    with DatasetWriter(root, class_names) as writer:
        for seed, frame in enumerate(frames):
            record, image = frame if isinstance(frame, tuple) else (frame, jpeg(seed))
            is_pixels = isinstance(image, np.ndarray)
            writer.add(record, encode_image(image, lossless=True) if is_pixels else image)
    return Dataset.open(root)


def varied_records():
    """One of each kind of thing that a frame can have."""
    return [
        Record(
            name="full.jpg",
            flight="morning",
            split="train",
            stamp_ns=5,
            state=FULL_STATE,
            provenance={"altitude_m": Provenance("altitude", 0.02)},
            camera=Camera(64, 48, 100.0, 101.0, 32.0, 24.0, "plumb_bob", (0.1, 0.0, 0.0, 0.0, 0.0)),
            labels=Labels.of(
                [[1.5, 2, 11, 12.25], [20, 20, 40, 30], [0, 30, 20, 48], [40, 0, 60, 10]],
                [0, 1, -1, 0],
                ignore=[False, False, True, True],
                by_model=[True, False, False, False],
                scores=[0.75, np.nan, np.nan, np.nan],
                identities=[7, -1, -1, -1],
                attributes={
                    "yaw_deg": [12.5, None, None, None],
                    "pose": [None, "side", None, None],
                },
            ),
        ),
        Record(
            name="empty.jpg",
            flight="evening",
            split="val",
            state=FlightState(90.0, 30.0, True),
            provenance={"night": Provenance("given")},
            labels=Labels.of(),
        ),
        Record(
            name="coarse.jpg",
            flight="evening",
            split="val",
            label_domain=Domain(Band(30, 80), Band(None, 70), True),
            labels=Labels.of([[5, 5, 15, 25]], [1]),
        ),
    ]


def plain_labels(labels):
    """As lists, which compare."""
    if labels is None:
        return None
    columns = ("xyxy", "class_ids", "ignore", "by_model", "checked", "identities", "areas")
    return {
        **{name: getattr(labels, name).tolist() for name in columns},
        "scores": np.nan_to_num(labels.scores, nan=-1).tolist(),
        "attributes": dict(labels.attributes),
        "draft": labels.draft,
    }


def plain(record):
    """All that is known of a frame, apart from where it is stored."""
    names = ("name", "width", "height", "flight", "day", "split", "stamp_ns", "camera")
    return {
        **{name: getattr(record, name) for name in names},
        "state": asdict(record.state),
        "provenance": dict(record.provenance),
        "label_domain": record.label_domain,
        "labels": plain_labels(record.labels),
    }


def imported(path, root, **options):
    """The dataset and the report."""
    report = import_dataset(path, root, ImportOptions(**options))
    return Dataset.open(root), report


def write_files(folder, files):
    """Text and bytes as they are, and anything else as JSON."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def snapshot(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
