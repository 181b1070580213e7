"""The method: train one network on everything, then a copy of its last stages for each domain."""

import copy
import statistics
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from uav_domain_experts.core.domains import EVERYWHERE, GENERALIST, Axis, Domain, grid
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.binning import known_axes
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.inference.manifest import ImageInput, TrainingCamera
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.networks.base import Network
from uav_domain_experts.training import processes, run_folder, telemetry
from uav_domain_experts.training.bands import expert_axes, oversampled
from uav_domain_experts.training.examples import Example, Reader
from uav_domain_experts.training.fit import Fit, Standing
from uav_domain_experts.training.holdout import divide, usable_records
from uav_domain_experts.training.judge import Judge
from uav_domain_experts.training.parents import Parents, Teacher
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.recipe import Experts, Recipe, Refit, Schedule
from uav_domain_experts.training.start import initial_network, placed
from uav_domain_experts.training.step import Stepper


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
        _check_batches(recipe)
        self.recipe, self.folder = recipe, folder
        self._device, self.progress = device, progress
        dataset = Dataset.open(recipe.data.dataset.expanduser())
        usable = usable_records(dataset, recipe.data)
        width, height = recipe.model.input_size
        channels = "grey" if recipe.camera.kind == "thermal" else "rgb"
        spec = ImageInput.model_validate({"width": width, "height": height, "channels": channels})
        camera = _training_camera(recipe.camera, dataset, spec)
        self.reader = Reader(dataset, spec, camera, recipe.data.single_class)
        self.parents = Parents.of(recipe, self.reader.class_names)
        self.parts = divide(self.reader, recipe, self.parents.recognise(dataset, usable, progress))
        training = self.parts.training
        self.axes: list[Axis] = expert_axes(recipe.experts, training) if recipe.experts else []
        tensor = "flight" if recipe.model.conditioned else None
        use = telemetry.seen_values(training, recipe.augmentation.zoom, tensor)
        self.judge = Judge(self.reader, use)
        self._pool = self._new_pool(training)
        self.network = initial_network(recipe, self.reader, self.parents.start, self._pool)
        teacher = self.parents.teacher
        self._teacher = placed(Teacher(teacher, self.reader.camera), device) if teacher else None
        stages = len(self.network.stages)
        asked = recipe.experts.shared_stages if recipe.experts else None
        self.shared_stages = stages if asked is None else asked
        if self.shared_stages > stages:
            raise TrainingError(f"the split shares {asked} stages, and the backbone has {stages}")
        if recipe.model.frozen_stages > self.shared_stages:
            raise TrainingError(f"model.frozen_stages can be at most {self.shared_stages}")
        processes.led(lambda: run_folder.claim(folder, recipe, self.parts, self.parents))

    def train(self) -> Trained:
        torch.backends.cudnn.benchmark = True
        self.network.train_after(self.recipe.model.frozen_stages)
        shared = self._fit(self.network, EVERYWHERE, self.recipe.schedule)
        trained = Trained({GENERALIST: self.network}, {GENERALIST: EVERYWHERE}, [], shared)
        # Broad domains come first, so that a narrow one can fall back on them.
        domains = [d for last in range(len(self.axes)) for d in grid(self.axes[: last + 1])]
        if settings := self.recipe.experts:
            viable = [domain for domain in domains if self._has_enough(domain, settings)]
            schedule = self._expert_schedule(settings, shared, len(viable))
            for domain in domains:
                own = schedule if domain in viable else None
                trained.verdicts.append(self._try_expert(domain, own, settings, trained))
        return trained

    def refit(self, trained: Trained, settings: Refit) -> Trained:
        """The same heads, trained further on every frame. No teacher has seen them all."""
        del self._pool
        self._pool, self._teacher = self._new_pool(self.parts.training + self.parts.held_out), None

        def fitted(start: Network, frozen: int, domain: Domain, schedule: Schedule) -> Network:
            network = copy.deepcopy(start)
            network.train_after(frozen)
            stepper = self.stepper(network, schedule)
            Fit(stepper, domain, None, self.folder / "refit").run(self.progress)
            network.zero_grad()
            return network

        schedule = settings.following(self.recipe.schedule)
        generalist = fitted(self.network, self.recipe.model.frozen_stages, EVERYWHERE, schedule)
        networks = {GENERALIST: generalist}
        if experts := self.recipe.experts:
            tried = sum(verdict.expert_ap is not None for verdict in trained.verdicts)
            schedule = self._expert_schedule(experts, trained.shared, tried)
            for name, domain in trained.domains.items():
                if name != GENERALIST:
                    networks[name] = fitted(generalist, self.shared_stages, domain, schedule)
        return replace(trained, networks=networks)

    def stepper(self, network: Network, schedule: Schedule) -> Stepper:
        return Stepper(network, self._pool, self.recipe, schedule, self._teacher)

    def _expert_schedule(self, settings: Experts, shared: Standing, count: int) -> Schedule:
        taken = self.recipe.schedule.model_copy(update={"steps": int(shared.step)})
        return settings.schedule.following(taken, self.network.learning_rate, max(1, count))

    def _has_enough(self, domain: Domain, settings: Experts) -> bool:
        training, held_out = (
            sum(example.record.object_count for example in part if example.lies_in(domain))
            for part in (self.parts.training, self.parts.held_out)
        )
        return training > 0 and held_out >= settings.min_held_out_objects

    def _try_expert(
        self, domain: Domain, schedule: Schedule | None, settings: Experts, trained: Trained
    ) -> Verdict:
        """Without a `schedule`, the domain has too little data, and no expert is trained."""
        held_out = [example for example in self.parts.held_out if example.lies_in(domain)]
        objects = sum(example.record.object_count for example in held_out)
        broader = [name for name, other in trained.domains.items() if other.covers(domain)]
        head = broader[-1]
        if schedule is None:
            return Verdict(domain.name, len(held_out), objects, None, None, head, 0.0)

        started = time.monotonic()
        rivals = {name: self.judge.ap(trained.networks[name], held_out) for name in broader}
        seconds = time.monotonic() - started
        expert = copy.deepcopy(self.network)
        expert.train_after(self.shared_stages)
        standing = self._fit(expert, domain, schedule)
        if standing.best_ap > max(rivals.values()) + settings.min_gain_ap:
            head = domain.name
            trained.networks[head], trained.domains[head] = expert, domain
        figures = (rivals[GENERALIST], standing.best_ap)
        seconds += standing.seconds
        return Verdict(domain.name, len(held_out), objects, *figures, head, seconds)

    def _fit(self, network: Network, domain: Domain, schedule: Schedule) -> Standing:
        held_out = [example for example in self.parts.held_out if example.lies_in(domain)]
        stepper = self.stepper(network, schedule)
        fit = Fit(stepper, domain, lambda each: self.judge.ap(each, held_out), self.folder)
        standing = fit.run(self.progress)
        network.zero_grad()
        return standing

    def _new_pool(self, examples: list[Example]) -> FramePool:
        if share := self.recipe.data.oversample:
            axes = self.axes or known_axes([example.record for example in examples])
            examples = oversampled(examples, axes, share)
        return FramePool(self.reader, examples, self.judge.use, self.recipe, self._device)


def _check_batches(recipe: Recipe) -> None:
    for batch in (recipe.schedule.batch, recipe.experts and recipe.experts.schedule.batch):
        if batch and batch % processes.count():
            raise TrainingError(
                f"a batch of {batch} cannot be shared evenly by {processes.count()} processes"
            )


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
