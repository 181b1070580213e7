"""The method: train one network on everything, then a copy of its last stages for each domain."""

import copy
import statistics
from dataclasses import dataclass
from pathlib import Path

import torch

from uav_domain_experts.core.domains import EVERYWHERE, GENERALIST, Domain, grid
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import ImageInput, TrainingCamera
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.networks.base import Network
from uav_domain_experts.networks.families import build_network
from uav_domain_experts.training import telemetry
from uav_domain_experts.training.examples import Reader
from uav_domain_experts.training.fit import Standing, fit
from uav_domain_experts.training.holdout import divide
from uav_domain_experts.training.judge import Judge
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.recipe import Experts, Recipe, Schedule
from uav_domain_experts.training.step import Stepper
from uav_domain_experts.training.weights import load_generalist, take_weights


@dataclass(frozen=True)
class Verdict:
    """One domain's expert against the generalist, in AP on that domain's held-out frames.

    `head` is the head that will fly there: the expert itself, or the nearest broader one.
    """

    name: str
    held_out_frames: int
    held_out_objects: int
    generalist_ap: float | None
    expert_ap: float | None
    head: str
    seconds: float


@dataclass(frozen=True)
class Trained:
    """`networks` and `domains` hold the generalist and the experts that earned their place."""

    networks: dict[str, Network]
    domains: dict[str, Domain]
    verdicts: list[Verdict]
    shared: Standing


class Run:
    """One recipe on one dataset. Its folder keeps checkpoints, from which a stopped run goes on."""

    def __init__(
        self, recipe: Recipe, folder: Path, device: torch.device, progress: Progress = quietly
    ) -> None:
        if recipe.data.dataset is None:
            raise TrainingError(
                "no dataset is named: give --dataset, or data.dataset in the recipe"
            )
        self.recipe, self.folder = recipe, folder
        self._device, self._progress = device, progress
        dataset = Dataset.open(recipe.data.dataset)
        width, height = recipe.model.input_size
        channels = "grey" if recipe.camera.kind == "thermal" else "rgb"
        spec = ImageInput.model_validate({"width": width, "height": height, "channels": channels})
        self.reader = Reader(dataset, spec, _training_camera(recipe.camera, dataset, spec))
        self.parts = divide(self.reader, recipe)
        tensor = "flight" if recipe.model.conditioned else None
        use = telemetry.seen_values(self.parts.training, recipe.augmentation.zoom, tensor)
        self.judge = Judge(self.reader, use)
        self._pool = FramePool(self.reader, self.parts.training, use, recipe, device)
        self._network, self._teacher = self._initial_network(), self._load_teacher()
        stages = len(self._network.stages)
        asked = recipe.experts.shared_stages if recipe.experts else None
        self.shared_stages = stages if asked is None else asked
        if self.shared_stages > stages:
            raise TrainingError(f"the split shares {asked} stages, and the backbone has {stages}")
        self._claim_folder()

    def train(self) -> Trained:
        torch.backends.cudnn.benchmark = True
        self._network.train_after(0)
        shared = self._fit(self._network, EVERYWHERE, self.recipe.schedule)
        trained = Trained({GENERALIST: self._network}, {GENERALIST: EVERYWHERE}, [], shared)
        if experts := self.recipe.experts:
            # Broad domains come first, so that a narrow one can fall back on them.
            for count in range(1, len(experts.axes) + 1):
                for domain in grid(experts.axes[:count]):
                    trained.verdicts.append(self._try_expert(domain, experts, trained))
        return trained

    def _try_expert(self, domain: Domain, settings: Experts, trained: Trained) -> Verdict:
        held_out = [example for example in self.parts.held_out if example.lies_in(domain)]
        objects = sum(example.record.object_count for example in held_out)
        broader = [name for name, other in trained.domains.items() if other.covers(domain)]
        has_examples = any(example.lies_in(domain) for example in self.parts.training)
        if objects < settings.min_held_out_objects or not has_examples:
            return Verdict(domain.name, len(held_out), objects, None, None, broader[-1], 0.0)

        rivals = {name: self.judge.ap(trained.networks[name], held_out) for name in broader}
        expert = copy.deepcopy(self._network)
        expert.train_after(self.shared_stages)
        standing = self._fit(expert, domain, settings.schedule)
        head = broader[-1]
        if standing.best_ap > max(rivals.values()) + settings.min_gain_ap:
            head = domain.name
            trained.networks[head], trained.domains[head] = expert, domain
        figures = (rivals[GENERALIST], standing.best_ap)
        return Verdict(domain.name, len(held_out), objects, *figures, head, standing.seconds)

    def _fit(self, network: Network, domain: Domain, schedule: Schedule) -> Standing:
        held_out = [example for example in self.parts.held_out if example.lies_in(domain)]
        conditioned = self.recipe.model.conditioned
        return fit(
            Stepper(network, self._pool, schedule, conditioned=conditioned, teacher=self._teacher),
            self._pool,
            schedule,
            domain,
            lambda candidate: self.judge.ap(candidate, held_out),
            self.folder / "checkpoints" / f"{domain.name}.safetensors",
            self._progress,
        )

    def _initial_network(self) -> Network:
        model, class_names = self.recipe.model, self.reader.dataset.class_names
        torch.manual_seed(self.recipe.seed)
        network = build_network(
            model.family,
            model.variant,
            len(class_names),
            self.reader.spec.channel_count,
            pretrained=model.pretrained and model.start_from is None,
        )
        if model.start_from is not None:
            parent = self._open_relative("start_from", model.start_from, model.variant)
            same_classes = parent.manifest.class_names == class_names
            take_weights(network, load_generalist(parent), same_classes=same_classes)
        return self._placed(network)

    def _load_teacher(self) -> Network | None:
        if self.recipe.model.teacher is None:
            return None
        teacher = self._open_relative("teacher", self.recipe.model.teacher, None)
        if teacher.manifest.class_names != self.reader.dataset.class_names:
            raise TrainingError(
                f"the teacher finds {', '.join(teacher.manifest.class_names)}, and the dataset "
                f"has {', '.join(self.reader.dataset.class_names)}"
            )
        return self._placed(load_generalist(teacher).for_export())

    def _open_relative(self, setting: str, name: str, variant: str | None) -> Bundle:
        """A bundle of this recipe's family and kind of camera, and of `variant` if one is given."""
        bundle = Bundle.open(name)
        if weights := bundle.manifest.weights:
            found = (bundle.manifest.camera.kind, weights.family, weights.variant)
            wanted = (self.recipe.camera.kind, self.recipe.model.family, variant or weights.variant)
            if found != wanted:
                raise TrainingError(
                    f"model.{setting} is a {' '.join(found)} model, and the recipe needs a "
                    f"{' '.join(wanted)} one"
                )
        return bundle

    def _placed(self, network: Network) -> Network:
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def _claim_folder(self) -> None:
        """Checkpoints must never be taken up by another recipe, or by other frames."""
        paths = {"data": {"dataset"}, "model": {"teacher", "start_from"}}
        words = dict.fromkeys(("description", "licence", "credits"), True)
        counts = [
            (len(part), sum(example.record.object_count for example in part))
            for part in (self.parts.training, self.parts.held_out)
        ]
        identity = f"{self.recipe.model_dump_json(exclude={**paths, **words})}\n{counts}\n"
        marker = self.folder / "run.txt"
        if marker.is_file():
            if marker.read_text(encoding="utf-8") != identity:
                raise TrainingError(
                    f"{self.folder} holds a run of another recipe or of other frames: choose "
                    "another --out, or remove it"
                )
            return
        with staged(self.folder) as folder:
            folder.mkdir()
            (folder / marker.name).write_text(identity, encoding="utf-8")


def _training_camera(camera: TrainingCamera, dataset: Dataset, spec: ImageInput) -> TrainingCamera:
    """The recipe's camera, or else the dataset's median lens."""
    focals = [
        record.focal_px * Placement.of((record.height, record.width), spec).scale
        for record in dataset.records
        if record.focal_px and record.width and record.height
    ]
    if camera.focal_px or not focals:
        return camera
    return TrainingCamera(kind=camera.kind, focal_px=statistics.median(focals))
