"""A dataset that the blob bundle can be scored on, and the command line as a user runs it."""

import json
import sys
from dataclasses import dataclass

import pytest

from support.blob_model import CELL, blob_image, write_blob_bundle
from uav_domain_experts.cli.main import main
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import encode_image

FRAMES = 12
START_NS = 10**12
PERIOD_NS = 10**8


def cell_box(column, row):
    return [column * CELL, row * CELL, (column + 1) * CELL, (row + 1) * CELL]


def blob_frame(index):
    """The first six fly at 60 m and the rest at 100 m, where a second person is too cold to see."""
    high = index >= FRAMES // 2
    state = FlightState(100 if high else 60, 45 if index % 2 else 80, False, "ground")
    boxes = [cell_box(index + 2, 5), *[cell_box(index + 2, 20)] * high]
    record = Record(
        id=100 + index,
        name=f"frame{index:02d}.png",
        stamp_ns=START_NS + index * PERIOD_NS,
        state=state,
        labels=Labels.of(boxes, [0] * len(boxes)),
    )
    return record, blob_image((index + 2, 5))


def write_dataset(path, frames=None, class_names=("person", "car")):
    with DatasetWriter(path, class_names) as writer:
        for record, image in frames or map(blob_frame, range(FRAMES)):
            writer.add(record, None if image is None else encode_image(image, lossless=True))
    return path


def posed_sets(folder):
    """Two datasets, and the options for two models, of which `blind` calls every person a car.

    In `posed`, the two people at a pitch of -60 are too cold to see. In `plain`, none is.
    """
    cells = [(2, 2), (6, 2), (10, 2), (14, 2)]
    poses = {"pitch_deg": [0, 0, -60, -60], "yaw_deg": [0, 45, 0, 45]}
    posed = Labels.of([cell_box(*cell) for cell in cells], [0] * 4, attributes=poses)
    sets = [
        write_dataset(folder / "posed", [(Record(labels=posed), blob_image(*cells[:2]))]),
        write_dataset(folder / "plain", [blob_frame(0)]),
    ]
    keen = write_blob_bundle(folder / "keen")
    blind = write_blob_bundle(folder / "blind", class_names=("car", "person"))
    return sets, ["--model", keen, "--model", blind]


def perfect_results(indices=range(FRAMES)):
    return [
        {"image_id": record.id, "category_id": 1, "bbox": [left, top, CELL, CELL], "score": 0.9}
        for record, _ in map(blob_frame, indices)
        for left, top, _, _ in record.labels.xyxy.tolist()
    ]


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uav-experts", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run
