"""From a recorded flight, through labels and training, to detections from the new bundle."""

import json

from support.labelled_blobs import command  # noqa: F401
from support.recording import new_recorder, ns, offer
from support.training import CLASSES, squares, write_recipe

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

FRAMES = 30


def record_flight(folder, first_seed):
    """The bag and the dataset that the recorder leaves, and each frame's true labels by stamp."""
    recorder, truth = new_recorder(folder, dataset_rate_hz=10), {}
    bag = recorder.start(ns(0))
    for index in range(FRAMES):
        record, image = squares(first_seed + index)
        offer(recorder, telemetry_messages(FlightState(40 + 2 * index, 90), ns(index)))
        offer(recorder, camera_messages(image, None, ns(index)))
        truth[ns(index)] = record.labels
    recorder.stop()
    return bag, recorder.settings.dataset_folder, truth


def draw_boxes(folder, dataset, truth):
    """Do in the files what a person would do in labelme."""
    files = sorted(folder.glob("*.json"))
    for file, record in zip(files, Dataset.open(dataset).records, strict=True):
        labels, page = truth[record.stamp_ns], json.loads(file.read_text())
        page["shapes"] = [
            {"label": CLASSES[class_id], "shape_type": "rectangle", "points": [box[:2], box[2:]]}
            for box, class_id in zip(labels.xyxy.tolist(), labels.class_ids, strict=True)
        ]
        file.write_text(json.dumps(page))


def test_a_recorded_flight_becomes_a_model_that_finds_things(command, blob_bundle, tmp_path):  # noqa: F811
    _, dataset, truth = record_flight(tmp_path / "first", 0)
    recipe = write_recipe(tmp_path / "mine.yaml", dataset, schedule={"steps": 120, "batch": 8})
    assert command("dataset", "prelabel", dataset, "to-check", "--model", blob_bundle).code == 0
    assert "only a model's labels" in command("train", recipe).err
    draw_boxes(tmp_path / "to-check", dataset, truth)
    assert command("dataset", "labels", dataset, "to-check").code == 0

    trained = command("train", recipe, "--device", "cpu", "--json").json
    assert "flights that were trained on" in trained["accuracy"][0]["method"]

    bag, _, truth = record_flight(tmp_path / "second", 1000)
    assert command("detect", bag, "--model", "runs/tiny/bundle", "--results", "out.json").code == 0
    results = json.loads((tmp_path / "out.json").read_text())
    hits = set()
    for result in results:
        left, top, width, height = result["bbox"]
        box = truth[ns(result["image_id"] - 1)].xyxy[result["category_id"] - 1]
        if abs(box - [left, top, left + width, top + height]).max() < 4:
            hits.add((result["image_id"], result["category_id"]))
    assert len(hits) >= 0.8 * max(2 * FRAMES, len(results))
