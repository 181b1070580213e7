"""The shipped models' recipes with two of HIT-UAV's days left out, scored on those days.

`thermal-large` starts from ImageNet weights, and `thermal` from it. Both are scored through
`Detector`, in float32. It needs a GPU. After a stop, give the same command again.
"""

import argparse
import logging
import statistics
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.files import staged
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Record
from uav_domain_experts.evaluation.metrics import SliceScores, score
from uav_domain_experts.training.recipe_files import read_recipe
from uav_domain_experts.training.train import train

HIT_UAV = Path(__file__).resolve().parents[2] / "shared" / "data" / "hit-uav"
CLASSES = ("person", "car", "bicycle")
DAYS = {"first": ("2021-01-15", "2021-01-20"), "second": ("2021-01-16", "2021-01-21")}
HELD_OUT = (
    "data.held_out=[2021-01-14-night-70m, 2021-01-18-night-80m, 2021-01-14-night-90m, "
    "2021-01-19-night-100m, 2021-01-19-night-110m, 2021-01-23-day-120m]"
)
"""One flight for each of six altitude bands, on days that both choices train on."""

TRIAL_SETTINGS = (
    "model.input_size=[160, 128]",
    "augmentation.crop_px=64",
    "schedule={steps: 8, batch: 2, checks: 1}",
    "experts.schedule={checks: 1}",
    "experts.min_held_out_objects=1",
)
TRIAL_FRAME_STEP = 40


def add_options(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("--out", type=Path, default=Path(out))
    parser.add_argument("--dataset", type=Path, help="HIT-UAV, if it is already imported")
    parser.add_argument("--days", nargs="+", choices=DAYS, default=list(DAYS))
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")


def show_training_log() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uav_domain_experts.training").setLevel("INFO")


def leave_out(imported: Path | None, days: Sequence[str], path: Path, *, trial: bool) -> None:
    """A dataset whose `val` is every frame of these days, and whose `train` has none of them."""
    if path.exists():
        return
    with tempfile.TemporaryDirectory() as scratch:
        if imported is None:
            import_dataset(HIT_UAV, imported := Path(scratch, "hit-uav"), ImportOptions())
        source = Dataset.open(imported)
        flights: dict[str, list[Record]] = {}
        for record in source.records:
            unseen = record.day in days and record.split != "test"
            if unseen or record.split == "train":
                placed = replace(record, split="val") if unseen else record
                flights.setdefault(record.flight, []).append(placed)
        with staged(path) as made, DatasetWriter(made, source.class_names) as writer:
            for records in flights.values():
                for record in records[:: TRIAL_FRAME_STEP if trial else 1]:
                    writer.add(record, source.read_encoded(record))


def main_classes(slices: Sequence[SliceScores]) -> tuple[float, float]:
    """AP50 and AP: the mean over the slices, of the mean over the classes that each one has."""
    present = [[c for name in CLASSES if (c := each.classes[name]).objects] for each in slices]
    return (
        statistics.mean(statistics.mean(c.ap50 or 0 for c in own) for own in present if own),
        statistics.mean(statistics.mean(c.ap or 0 for c in own) for own in present if own),
    )


def trained(name: str, folder: Path, settings: Sequence[str], device: str) -> Path:
    if not (bundle := folder / name / "bundle").exists():
        train(read_recipe(name, folder / "dataset", settings), folder / name, device)
    return bundle


def scored(bundle: Path, dataset: Dataset) -> tuple[float, float]:
    detector = Detector.load(bundle, backend="onnxruntime", threshold=0.01)
    unseen = dataset.in_split("val")
    found = [detector.detect(dataset.read_image(record), record.state) for record in unseen]
    return main_classes([score(unseen, found, detector.class_names)])


def report(choice: str, options: argparse.Namespace) -> None:
    folder = options.out.resolve() / (f"{choice}-trial" if options.trial else choice)
    leave_out(options.dataset, DAYS[choice], folder / "dataset", trial=options.trial)
    shortened = (*TRIAL_SETTINGS, "refit={steps: 2}") if options.trial else ()
    settings, device = [HELD_OUT, *shortened, *options.set], "auto" if options.trial else "cuda"
    large = trained("thermal-large", folder, [*settings, "refit=null"], device)
    parents = (f"model.start_from={large}", f"model.teacher={large}")
    pruned = trained("thermal", folder, [*settings, *parents], device)
    dataset = Dataset.open(folder / "dataset")
    for bundle in (large, pruned):
        ap50, ap = scored(bundle, dataset)
        print(f"{bundle.parent.name} on {' and '.join(DAYS[choice])}: {ap50:.1f} AP50, {ap:.1f} AP")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, "runs/unseen-days")
    parser.add_argument("--trial", action="store_true", help="a few steps, to see that it runs")
    options = parser.parse_args()
    show_training_log()
    try:
        for choice in options.days:
            report(choice, options)
    except UavExpertsError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
