"""Our trainer beside Ultralytics' on HIT-UAV: images a second, and on a GPU the time to 90 AP50.

Images a second are for whole steps, augmentation included, at one image size, batch and number of
threads. In the race each side has its usual size: ours learns from crops and the peer from mosaics.
AP50 is the mean over person, car and bicycle on the validation split, by each side's own scorer.
The clock runs only while a side trains: loading the frames and scoring are left out for both.
`large` starts the race from ImageNet weights. `small` and the peer start from nothing.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch

from uav_domain_experts.core.domains import EVERYWHERE
from uav_domain_experts.datasets.exporting import export_dataset
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.store import Dataset, DatasetWriter
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.run import Run
from uav_domain_experts.training.step import Stepper

HIT_UAV = Path(__file__).resolve().parents[2] / "shared" / "data" / "hit-uav"
CLASSES = ("person", "car", "bicycle")
TARGET_AP50 = 90
CHECKS = 8
CROP_PX, MOSAIC_PX = 384, 640
RATES = {"large": 0.003, "small": 0.006}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"
THREADS = os.cpu_count() or 1
UNTIMED_STEPS, TIMED_STEPS = (10, 200) if ON_GPU else (2, 6)
CPU_FRAME_STEP = 20


def now() -> float:
    """The time, once the device has done all that it was given."""
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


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
        spent = now() - started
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


def our_trainer(
    variant: str, options: argparse.Namespace, scratch: Path, *, pretrained: bool
) -> tuple[Run, Stepper]:
    schedule = {"steps": options.steps, "batch": options.batch, "learning_rate": RATES[variant]}
    recipe = Recipe.model_validate(
        {
            "name": variant,
            "camera": {"kind": "thermal"},
            "data": {"dataset": options.dataset, "held_out_share": 0.02},
            "model": {"variant": variant, "pretrained": pretrained},
            "augmentation": {"crop_px": CROP_PX, "zoom": [0.7, 1.4], "tone": 0.6},
            "schedule": schedule,
        }
    )
    run = Run(recipe, scratch / variant, DEVICE)
    torch.backends.cudnn.benchmark = True
    torch.set_num_threads(THREADS)
    stepper = run.stepper(run.network.train(), recipe.schedule)
    stepper.pool.crops(0, options.batch, EVERYWHERE)  # Loads the frames.
    return run, stepper


def our_rate(variant: str, options: argparse.Namespace, scratch: Path) -> float:
    _, stepper = our_trainer(variant, options, scratch, pretrained=False)
    for step in range(UNTIMED_STEPS):
        stepper.step(step, EVERYWHERE)
    started = now()
    for step in range(UNTIMED_STEPS, UNTIMED_STEPS + TIMED_STEPS):
        stepper.step(step, EVERYWHERE)
    return TIMED_STEPS * options.batch / (now() - started)


def our_lap(variant: str, options: argparse.Namespace, scratch: Path) -> Lap:
    lap = Lap(f"ours, {variant}", CROP_PX, options.seconds)
    run, stepper = our_trainer(variant, options, scratch, pretrained=True)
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


def train_peer(
    callbacks: Mapping[str, Callable[..., None]],
    options: argparse.Namespace,
    scratch: Path,
    *,
    side_px: int,
    scored: bool,
) -> None:
    os.environ |= {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(scratch), "YOLO_VERBOSE": "false"}
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR

    (USER_CONFIG_DIR / "Arial.ttf").touch()  # Else it fetches a font, for plots that are off.
    if not (scratch / "yolo").exists():
        export_dataset(Dataset.open(options.dataset), scratch / "yolo", "yolo")
    model = YOLO("yolo26n.yaml")
    # Left to itself, it keeps one core free.
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(THREADS))
    for event, callback in callbacks.items():
        model.add_callback(event, callback)
    with suppress(Finished):
        model.train(
            data=scratch / "yolo" / "data.yaml",
            project=scratch / "peer",
            epochs=130,
            batch=options.batch,
            imgsz=side_px,
            workers=THREADS,
            amp="bf16" if ON_GPU else False,
            cache="ram",
            deterministic=False,
            pretrained=False,
            val=scored,
            plots=False,
            save=False,
        )


def peer_name() -> str:
    return f"Ultralytics {version('ultralytics')}, YOLO26n"


def peer_rate(options: argparse.Namespace, scratch: Path) -> float:
    stamps: list[float] = []

    def stamp(trainer) -> None:
        stamps.append(now())
        if len(stamps) == UNTIMED_STEPS + TIMED_STEPS:
            raise Finished

    train_peer({"on_train_batch_end": stamp}, options, scratch, side_px=CROP_PX, scored=False)
    return TIMED_STEPS * options.batch / (stamps[-1] - stamps[UNTIMED_STEPS - 1])


def peer_lap(options: argparse.Namespace, scratch: Path) -> Lap:
    lap = Lap(peer_name(), MOSAIC_PX, options.seconds)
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

    callbacks = {
        "on_train_epoch_start": start,
        "on_train_batch_end": count,
        "on_train_epoch_end": end,
        "on_fit_epoch_end": scored,
    }
    train_peer(callbacks, options, scratch, side_px=MOSAIC_PX, scored=True)
    return lap


def thinned(source: Dataset, path: Path) -> Path:
    """Enough frames for the few steps that a CPU takes."""
    with DatasetWriter(path, source.class_names) as writer:
        for split in ("train", "val"):
            for record in source.in_split(split)[::CPU_FRAME_STEP]:
                writer.add(record, source.read_encoded(record))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", default=[*RATES, "peer"], help="large, small, peer")
    parser.add_argument("--dataset", type=Path, help="HIT-UAV, if it is already imported")
    parser.add_argument("--batch", type=int, default=48 if ON_GPU else 8)
    parser.add_argument("--steps", type=int, default=4000, help="our schedule in the race")
    parser.add_argument(
        "--seconds", type=float, default=1200 if ON_GPU else 0, help="for each side; 0 is no race"
    )
    options = parser.parse_args()
    variants = [side for side in options.sides if side != "peer"]
    with_peer = "peer" in options.sides and find_spec("ultralytics")
    if "peer" in options.sides and not with_peer:
        print("The peer is not run: install ultralytics in an environment of its own.")
    gpu = torch.cuda.get_device_name() if ON_GPU else "no GPU"
    print(f"{gpu}, {THREADS} cores, torch {torch.__version__}, batch {options.batch}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.dataset is None:
            options.dataset = scratch / "hit-uav"
            import_dataset(HIT_UAV, options.dataset, ImportOptions())
        if not (ON_GPU or options.seconds):
            options.dataset = thinned(Dataset.open(options.dataset), scratch / "thinned")
        rates = {f"ours, {each}": our_rate(each, options, scratch) for each in variants}
        if with_peer:
            rates[peer_name()] = peer_rate(options, scratch)
        for side, rate in rates.items():
            print(f"{side}: {rate:.1f} images/s at {CROP_PX} px", flush=True)
        if options.seconds:
            for variant in variants:
                print(our_lap(variant, options, scratch), flush=True)
            if with_peer:
                print(peer_lap(options, scratch), flush=True)


if __name__ == "__main__":
    main()
