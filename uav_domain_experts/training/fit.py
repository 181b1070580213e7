"""Training one head, or the whole network, until its held-out score stops improving."""

import logging
import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.networks.base import Network
from uav_domain_experts.training import processes
from uav_domain_experts.training.export import tensor_bytes
from uav_domain_experts.training.step import Stepper, under

log = logging.getLogger(__name__)

_STEPS_PER_POINT = 50
_SECONDS_PER_CHECKPOINT = 120.0


@dataclass
class Standing:
    """How far a fit has come. `best_ap` is on held-out frames."""

    step: float = 0
    best_step: float = 0
    best_ap: float = -math.inf
    checks_without_gain: float = 0
    seconds: float = 0


class Fit:
    """Saves itself under `folder` at each check and every two minutes, and goes on from there.

    A finished fit keeps only its best weights, which without a `judge` are its last.
    """

    def __init__(
        self,
        stepper: Stepper,
        domain: Domain,
        judge: Callable[[Network], float] | None,
        folder: Path,
    ) -> None:
        self._stepper, self._domain, self._judge = stepper, domain, judge
        self._checkpoint = folder / "checkpoints" / f"{domain.name}.safetensors"
        self._board_folder = folder / "tensorboard" / domain.name
        self._board: SummaryWriter | None = None
        saved = processes.led(self._load)
        self._standing = Standing(**{k: v.item() for k, v in under(saved, "standing/").items()})
        self._best = under(saved, "best/")
        if saved and not self._is_over():
            stepper.restore(saved)
            log.info("%s goes on from step %d", domain.name, self._standing.step)
        self._saved_at = time.monotonic()

    def run(self, progress: Progress) -> Standing:
        """Leave the weights of the best check in the stepper's network."""
        if processes.rank() == 0 and not self._is_over():
            first = int(self._standing.step) + 1  # Hides what a killed run plotted after its save.
            self._board = SummaryWriter(str(self._board_folder), purge_step=first)
        try:
            while not self._is_over():
                self._train_to_check(progress)
                self._check()
                self._save()
        finally:
            if self._board:
                self._board.close()
        self._stepper.network.load_state_dict(self._best)
        return self._standing

    def _train_to_check(self, progress: Progress) -> None:
        schedule, done = self._stepper.schedule, int(self._standing.step)
        interval = math.ceil(schedule.steps / schedule.checks)
        stop = min((done // interval + 1) * interval, schedule.steps)
        for step in progress(range(done, stop), f"Training {self._domain.name} to step {stop}"):
            self._stepper.step(step, self._domain)
            self._standing.step = step + 1
            overdue = time.monotonic() - self._saved_at > _SECONDS_PER_CHECKPOINT
            if overdue or (step + 1) % _STEPS_PER_POINT == 0 or step + 1 == stop:
                self._watch_loss()
            if overdue and step + 1 < stop:
                self._save()

    def _watch_loss(self) -> None:
        if not math.isfinite(loss := self._stepper.loss.item()):
            raise TrainingError(
                f"the loss is {loss} by step {self._standing.step:.0f}: lower the learning_rate"
            )
        self._plot("loss", loss)
        self._plot("learning_rate", self._stepper.rate.item())

    def _check(self) -> None:
        standing, averaged = self._standing, self._stepper.averaged
        where = f"{self._domain.name}, step {standing.step:.0f}: loss {self._stepper.loss:.3f}"
        if self._judge is None:
            log.info("%s", where)
        else:
            ap = self._judge(averaged)
            log.info("%s, held-out AP %.1f", where, ap)
            self._plot("held_out_ap", ap)
            if ap <= standing.best_ap:
                standing.checks_without_gain += 1
                return
            standing.best_ap, standing.checks_without_gain = ap, 0
        standing.best_step = standing.step
        self._best = {key: value.clone() for key, value in averaged.state_dict().items()}

    def _plot(self, name: str, value: float) -> None:
        if self._board:
            self._board.add_scalar(name, value, int(self._standing.step))
            self._board.flush()

    def _is_over(self) -> bool:
        standing, schedule = self._standing, self._stepper.schedule
        return standing.step >= schedule.steps or standing.checks_without_gain >= schedule.patience

    def _save(self) -> None:
        now = time.monotonic()
        self._standing.seconds += now - self._saved_at
        self._saved_at = now
        if processes.rank() != 0:
            return
        state = {} if self._is_over() else self._stepper.state()
        state |= {f"best/{key}": value for key, value in self._best.items()}
        for key, number in asdict(self._standing).items():
            state[f"standing/{key}"] = torch.tensor(number, dtype=torch.float64)
        with staged(self._checkpoint, replace=True) as path, path.open("wb") as file:
            file.write(tensor_bytes(state))
            file.flush()
            os.fsync(file.fileno())

    def _load(self) -> dict[str, Tensor]:
        if not self._checkpoint.exists():
            return {}
        try:
            return safetensors.torch.load(self._checkpoint.read_bytes())
        except safetensors.SafetensorError as error:
            raise TrainingError(
                f"{self._checkpoint} is damaged ({error}): choose another --out, or remove the run"
            ) from error
