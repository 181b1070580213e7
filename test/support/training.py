"""Tiny datasets and recipes that train in seconds. Without torch, this skips the tests."""

import pytest

pytest.importorskip("torch", reason='needs the extra "train"')

import cv2
import numpy as np
import torch
import yaml

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record
from uav_domain_experts.inference.manifest import ImageInput, TrainingCamera
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.training.examples import Reader
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.run import Run

torch.set_num_threads(1)

SIDE = 64
CPU = torch.device("cpu")
CLASSES = ("person", "car")
LOW, HIGH = FlightState(40, 90, False), FlightState(120, 90, True)


def squares(seed, state=LOW, *, swapped=False, **fields):
    """A record and its image: a bright person and a dark car, or `swapped` the other way round."""
    random = np.random.default_rng(seed)
    image = cv2.resize(random.integers(100, 150, (8, 8), np.uint8), (SIDE, SIDE))
    boxes = []
    for level, half in zip((250, 5), random.permutation(2), strict=True):
        side = random.integers(14, 21)
        left, top = 32 * half + random.integers(1, 31 - side), random.integers(1, 63 - side)
        image[top : top + side, left : left + side] = level
        boxes.append([left, top, left + side, top + side])
    fields = {"labels": Labels.of(boxes, [1, 0] if swapped else [0, 1]), **fields}
    return Record(name=f"frame{seed}", state=state, **fields), image


def flight(name, count, state=LOW, **fields):
    first = int.from_bytes(name.encode(), "big") * 1000
    return [squares(first + index, state, flight=name, **fields) for index in range(count)]


def conflicting_flights():
    """What is a person at 40 m is a car at 120 m, and nothing in the picture says which."""
    return [
        frame
        for name, state in (("low", LOW), ("high", HIGH))
        for suffix, count, split in (("", 24, "train"), ("-held", 8, "train"), ("-val", 12, "val"))
        for frame in flight(name + suffix, count, state, swapped=state is HIGH, split=split)
    ]


def write_frames(path, frames, class_names=CLASSES):
    with DatasetWriter(path, class_names) as writer:
        for record, image in frames:
            writer.add(record, encode_image(image, lossless=True))
    return path


def reader_of(path, size=(SIDE, SIDE)):
    spec = ImageInput(width=size[0], height=size[1], channels="grey")
    return Reader(Dataset.open(path), spec, TrainingCamera(kind="thermal"))


def examples_of(reader):
    return [reader.example(record) for record in reader.dataset.records]


def tiny_fields(dataset, **changes):
    """A section in `changes` is merged into the usual one."""
    fields = {
        "name": "tiny",
        "camera": {"kind": "thermal"},
        "data": {"dataset": str(dataset)},
        "model": {"input_size": [SIDE, SIDE], "pretrained": False},
        "augmentation": {"crop_px": SIDE, "zoom": [1, 1], "tone": 0.2},
        "schedule": {"steps": 4, "batch": 4, "checks": 1},
    }
    for name, change in changes.items():
        fields[name] = fields.get(name, {}) | change if isinstance(change, dict) else change
    return fields


def tiny_recipe(dataset, **changes):
    return Recipe.model_validate(tiny_fields(dataset, **changes))


def tiny_run(dataset, folder, **changes):
    return Run(tiny_recipe(dataset, **changes), folder, CPU)


def write_recipe(path, dataset, **changes):
    path.write_text(yaml.safe_dump(tiny_fields(dataset, **changes)))
    return path


HELD = {"held_out": ["low-held", "high-held"]}
BY_ALTITUDE = {"split": "altitude@backbone", "edges": {"altitude": [80]}, "min_held_out_objects": 4}


def differing(first, second):
    """The names of the tensors that are not bit-identical."""
    assert first.keys() == second.keys()
    return [name for name in first if not torch.equal(first[name], second[name])]
