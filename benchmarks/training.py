"""Our trainer beside Ultralytics' on HIT-UAV: images a second, and time to 90 AP50.

AP50 is the mean over person, car and bicycle on the validation split, by each side's own scorer.
The clock runs only while a side trains: loading the frames and scoring are left out for both.
Ours learns from crops and the peer from whole mosaics, so the pixels a second are given too.
`large` starts from ImageNet weights. `small` and the peer start from nothing.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import torch

from uav_domain_experts.core.domains import EVERYWHERE
from uav_domain_experts.datasets.exporting import export_dataset
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.run import Run

HIT_UAV = Path(__file__).resolve().parents[2] / "shared" / "data" / "hit-uav"
CLASSES = ("person", "car", "bicycle")
TARGET_AP50 = 90
CHECKS = 8
CROP_PX, MOSAIC_PX = 384, 640
RATES = {"large": 0.003, "small": 0.006}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass
class Lap:
    """One side's clock and counts. `scores` pairs seconds with AP50."""

    name: str
    side_px: int
    limit_s: float
    seconds: float = 0.0
    images: int = 0
    scores: list[tuple[float, float]] = field(default_factory=list)
    fastest: float = 0.0

    def add(self, images: int, started: float) -> None:
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        spent = time.perf_counter() - started
        self.seconds, self.images = self.seconds + spent, self.images + images
        self.fastest = max(self.fastest, images / spent)

    @property
    def reached(self) -> bool:
        return bool(self.scores) and self.scores[-1][1] >= TARGET_AP50

    @property
    def over(self) -> bool:
        return self.reached or self.seconds >= self.limit_s

    def __str__(self) -> str:
        rate = self.images / self.seconds
        verdict = "reached" if self.reached else "had NOT reached"
        curve = ", ".join(f"{ap50:.1f} at {seconds:.0f} s" for seconds, ap50 in self.scores)
        return (
            f"{self.name}: {rate:.0f} images/s ({rate * self.side_px**2 / 1e6:.0f} Mpx/s; best "
            f"stretch {self.fastest:.0f} images/s); {verdict} {TARGET_AP50} AP50 after "
            f"{self.seconds:.1f} s\n  AP50: {curve or 'not scored'}"
        )


def ours(variant: str, options: argparse.Namespace, scratch: Path) -> Lap:
    lap = Lap(f"ours, {variant}", CROP_PX, options.seconds)
    schedule = {"steps": options.steps, "batch": options.batch, "learning_rate": RATES[variant]}
    recipe = Recipe.model_validate(
        {
            "name": variant,
            "camera": {"kind": "thermal"},
            "data": {"dataset": options.dataset, "held_out_share": 0.02},
            "model": {"variant": variant},
            "augmentation": {"crop_px": CROP_PX, "zoom": [0.7, 1.4], "tone": 0.6},
            "schedule": schedule,
        }
    )
    run = Run(recipe, scratch / variant, DEVICE)
    torch.backends.cudnn.benchmark = True
    stepper = run.stepper(run.network.train(), recipe.schedule)
    stepper.pool.crops(0, options.batch, EVERYWHERE)  # Loads the frames.
    validation = run.parts.validation
    for steps in stretches(options.steps):
        started = time.perf_counter()
        for done, step in enumerate(steps, 1):  # noqa: B007
            stepper.step(step, EVERYWHERE)
            if lap.seconds + time.perf_counter() - started > lap.limit_s:
                break
        lap.add(done * options.batch, started)
        found = run.judge.detect(stepper.averaged, validation)
        scores = score([each.record for each in validation], found, run.reader.class_names)
        ap50 = sum(scores.classes[name].ap50 or 0 for name in CLASSES) / len(CLASSES)
        lap.scores.append((lap.seconds, ap50))
        if lap.over:
            break
    return lap


def stretches(steps: int) -> Iterator[range]:
    length = -(-steps // CHECKS)
    return (range(start, min(start + length, steps)) for start in range(0, steps, length))


class Finished(Exception):
    """Ends the peer's training from a callback."""


def peer(options: argparse.Namespace, scratch: Path) -> Lap:
    os.environ |= {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(scratch), "YOLO_VERBOSE": "false"}
    import ultralytics
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Else it fetches a font, for plots that are off.
    export_dataset(Dataset.open(options.dataset), scratch / "yolo", "yolo")
    lap = Lap(f"Ultralytics {ultralytics.__version__}, YOLO26n", MOSAIC_PX, options.seconds)
    epoch = {"started": 0.0, "images": 0}

    def start(trainer) -> None:
        epoch.update(started=time.perf_counter(), images=0)

    def end(trainer) -> None:
        lap.add(min(epoch["images"], len(trainer.train_loader.dataset)), epoch["started"])

    def count(trainer) -> None:
        epoch["images"] += trainer.batch_size
        if lap.seconds + time.perf_counter() - epoch["started"] > lap.limit_s:
            end(trainer)
            raise Finished

    def scored(trainer) -> None:
        metrics = trainer.validator.metrics
        names = (metrics.names[int(index)] for index in metrics.ap_class_index)
        ap50 = dict(zip(names, metrics.box.ap50, strict=True))
        mean = 100 * sum(ap50.get(name, 0) for name in CLASSES) / len(CLASSES)
        lap.scores.append((lap.seconds, mean))
        if lap.over:
            raise Finished

    model = ultralytics.YOLO("yolo26n.yaml")
    model.add_callback("on_train_epoch_start", start)
    model.add_callback("on_train_batch_end", count)
    model.add_callback("on_train_epoch_end", end)
    model.add_callback("on_fit_epoch_end", scored)
    with suppress(Finished):
        model.train(
            data=scratch / "yolo" / "data.yaml",
            project=scratch / "peer",
            epochs=130,
            batch=options.batch,
            imgsz=MOSAIC_PX,
            workers=os.cpu_count(),
            amp="bf16" if DEVICE.type == "cuda" else False,
            cache="ram",
            deterministic=False,
            pretrained=False,
            plots=False,
            save=False,
        )
    return lap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", default=[*RATES, "peer"], help="large, small, peer")
    parser.add_argument("--dataset", type=Path, help="HIT-UAV, if it is already imported")
    parser.add_argument("--steps", type=int, default=4000, help="the length of our schedule")
    parser.add_argument("--batch", type=int, default=48 if DEVICE.type == "cuda" else 8)
    parser.add_argument(
        "--seconds", type=float, default=1200 if DEVICE.type == "cuda" else 30, help="for each side"
    )
    options = parser.parse_args()
    gpu = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "no GPU"
    print(f"{gpu}, {os.cpu_count()} cores, torch {torch.__version__}, batch {options.batch}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.dataset is None:
            options.dataset = scratch / "hit-uav"
            import_dataset(HIT_UAV, options.dataset, ImportOptions())
        for side in options.sides:
            if side != "peer":
                print(ours(side, options, scratch), flush=True)
            elif find_spec("ultralytics"):
                print(peer(options, scratch), flush=True)
            else:
                print("The peer was not run: install ultralytics in an environment of its own.")


if __name__ == "__main__":
    main()
