"""Can each family learn? Fits it to 32 real frames, splits and exports it, and scores the bundle.

The frames that are scored are the frames that were learned, so these are no accuracy figures.
Whole frames take a CPU hours. There, try `--window 128 --batch 4 --steps 500`.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import numpy as np

from uav_domain_experts import Detector
from uav_domain_experts.core.pixels import Image, is_colour, to_uint8
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record
from uav_domain_experts.evaluation.boxes import box_areas
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.train import train

HIT_UAV = Path(__file__).resolve().parents[2] / "shared" / "data" / "hit-uav"
FRAMES = 32
MODELS = {
    "realtime/small": 2000,
    "realtime/large": 1500,
    "efficientdet/d0": 800,
    "faster-rcnn/resnet18-fpn": 800,
    "faster-rcnn/resnet18": 800,
}


def window(image: Image, labels: Labels, side: int) -> tuple[Image, Labels]:
    """The square round the frame's first object. Objects that it mostly cuts off are ignored."""
    centre = labels.xyxy[~labels.ignore][0].reshape(2, 2).mean(axis=0)
    left, top = (centre - side / 2).clip(0, np.array(image.shape[1::-1]) - side).astype(int)
    boxes = (labels.xyxy - [left, top, left, top]).clip(0, side)
    shown = box_areas(boxes) / box_areas(labels.xyxy)
    cut = Labels.of(boxes, labels.class_ids, ignore=labels.ignore | (shown < 0.5))
    return image[top : top + side, left : left + side].copy(), cut.select(shown > 0)


def sample_twice(source: Dataset, path: Path, side: int | None) -> Dataset:
    """Evenly spaced frames, once to learn and once as the held-out flight."""
    usable = [r for r in source.records if r.image and r.object_count and r.split != "test"]
    picked = [usable[index * len(usable) // FRAMES] for index in range(FRAMES)]
    with DatasetWriter(path, source.class_names) as writer:
        for flight in ("learned", "again"):
            for number, old in enumerate(picked):
                image, labels = source.read_image(old), old.labels
                if side:
                    image, labels = window(image, labels, side)
                new = Record(
                    name=f"{flight}-{number}", flight=flight, state=old.state, labels=labels
                )
                writer.add(new, encode_image(image, lossless=True))
    return Dataset.open(path)


def fit(model: str, dataset: Dataset, options: argparse.Namespace, folder: Path) -> None:
    family, variant = model.split("/")
    records = dataset.records[:FRAMES]
    first = to_uint8(dataset.read_image(records[0]))
    steps = options.steps or MODELS.get(model, 1000)
    recipe = Recipe.model_validate(
        {
            "name": "fit",
            "camera": {"kind": "colour" if is_colour(first) else "thermal"},
            "data": {"dataset": dataset.root, "held_out": ["again"]},
            "model": {
                "family": family,
                "variant": variant,
                "input_size": [min(side + -side % 32, 1280) for side in first.shape[1::-1]],
            },
            "augmentation": {"crop_px": options.crop, "zoom": [1, 1], "tone": 0},
            "schedule": {"steps": steps, "batch": options.batch, "checks": 1},
            "experts": {
                "split": "2xaltitude@backbone",
                "schedule": {"checks": 1},
                "min_held_out_objects": 1,
                "min_gain_ap": 0,
            },
        }
    )
    started = time.monotonic()
    outcome = train(recipe, folder)
    detector = Detector.load(outcome.bundle.path, threshold=0.01)
    found = [detector.detect(dataset.read_image(record), record.state) for record in records]
    scores = score(records, found, dataset.class_names)
    print(
        f"{model}, {recipe.camera.kind}: {scores.ap50:.1f} AP50 and {scores.ap:.1f} AP on "
        f"{detector.backend} ({outcome.bundle.manifest.accuracy[0].ap50:.1f} AP50 in torch), "
        f"{len(detector.experts)} experts, {steps} steps of {options.batch} crops of "
        f"{options.crop} px, {time.monotonic() - started:.0f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="FAMILY/VARIANT")
    parser.add_argument("--dataset", type=Path, help="an imported dataset (default: HIT-UAV)")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--crop", type=int, default=256)
    parser.add_argument("--window", type=int, help="cut each frame down to a square of this side")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the runs")
    options = parser.parse_args()
    options.crop = min(options.crop, options.window or options.crop)
    logging.basicConfig(format="%(relativeCreated)d ms: %(message)s")
    logging.getLogger("uav_domain_experts.training").setLevel("INFO")
    with tempfile.TemporaryDirectory() as scratch:
        if options.dataset is None:
            options.dataset = Path(scratch, "hit-uav")
            import_dataset(HIT_UAV, options.dataset, ImportOptions())
        dataset = sample_twice(
            Dataset.open(options.dataset), Path(scratch, "sample"), options.window
        )
        for model in options.models:
            fit(model, dataset, options, (options.keep or Path(scratch)) / model.replace("/", "-"))


if __name__ == "__main__":
    main()
