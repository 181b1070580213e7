"""Training one head, or the whole network, until its held-out score stops improving."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors.torch
import torch

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.networks.base import Network
from uav_domain_experts.training.export import tensor_bytes
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.recipe import Schedule
from uav_domain_experts.training.step import Stepper, under

log = logging.getLogger(__name__)


@dataclass
class Standing:
    """How far a fit has come. `best_ap` is on held-out frames."""

    step: float = 0
    best_step: float = 0
    best_ap: float = -math.inf
    checks_without_gain: float = 0
    seconds: float = 0


def fit(
    stepper: Stepper,
    pool: FramePool,
    schedule: Schedule,
    domain: Domain,
    judge: Callable[[Network], float],
    checkpoint: Path,
    progress: Progress,
) -> Standing:
    """Leave the weights of the best check in `stepper.network`.

    Each check is saved to `checkpoint`, from which a stopped fit goes on. A finished one keeps
    only its best weights there.
    """
    saved = safetensors.torch.load_file(checkpoint) if checkpoint.exists() else {}
    standing = Standing(**{key: value.item() for key, value in under(saved, "standing/").items()})
    best = under(saved, "best/")
    if saved and not _is_over(standing, schedule):
        stepper.restore(saved)
    interval = math.ceil(schedule.steps / schedule.checks)

    while not _is_over(standing, schedule):
        started = time.monotonic()
        steps = range(int(standing.step), min(int(standing.step) + interval, schedule.steps))
        for step in progress(steps, f"Training {domain.name} to step {steps.stop}"):
            stepper.step(step, pool.crops(step, schedule.batch, domain))
        if not math.isfinite(loss := stepper.loss.item()):
            raise TrainingError(f"the loss is {loss} by step {steps.stop}: lower the learning_rate")
        ap = judge(stepper.averaged)
        log.info("%s, step %d: loss %.3f, held-out AP %.1f", domain.name, steps.stop, loss, ap)
        standing.step = steps.stop
        standing.checks_without_gain += 1
        if ap > standing.best_ap:
            standing.best_ap, standing.best_step, standing.checks_without_gain = ap, steps.stop, 0
            best = {key: value.clone() for key, value in stepper.averaged.state_dict().items()}
        standing.seconds += time.monotonic() - started

        state = {} if _is_over(standing, schedule) else stepper.state()
        state |= {f"best/{key}": value for key, value in best.items()}
        for key, number in asdict(standing).items():
            state[f"standing/{key}"] = torch.tensor(number, dtype=torch.float64)
        with staged(checkpoint, replace=True) as path:
            path.write_bytes(tensor_bytes(state))

    stepper.network.load_state_dict(best)
    return standing


def _is_over(standing: Standing, schedule: Schedule) -> bool:
    return standing.step >= schedule.steps or standing.checks_without_gain >= schedule.patience
