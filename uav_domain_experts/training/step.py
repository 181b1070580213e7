"""One optimisation step. On one GPU the whole of it, augmentation included, can be a CUDA graph."""

import copy
import math
from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.networks.base import Network, Targets
from uav_domain_experts.training import processes
from uav_domain_experts.training.crops import Crops
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.recipe import Recipe, Schedule

_WARM_UP_SHARE = 0.04
_FINAL_RATE_SHARE = 0.01
_AVERAGED_SHARE = 0.04
_MAX_GRADIENT_NORM = 10.0
_STEPS_BEFORE_CAPTURE = 3
_MOMENTUM = 0.9


class _Objective(nn.Module):
    """The loss as a `forward`, which is all that DistributedDataParallel watches."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, image: Tensor, flight: Tensor, targets: Targets, taught: dict[str, Tensor] | None
    ) -> Tensor:
        with processes.SharedStatistics() if processes.count() > 1 else nullcontext():
            return self.network.loss(self.network.features(image), flight, targets, taught)


class Stepper:
    """Trains `network` in place. `averaged` follows it as a moving average, and is the result."""

    def __init__(
        self,
        network: Network,
        pool: FramePool,
        recipe: Recipe,
        schedule: Schedule,
        teacher: nn.Module | None = None,
    ) -> None:
        self.network, self.averaged = network, copy.deepcopy(network).eval()
        self.schedule = schedule
        self.pool, self._recipe, self._teacher = pool, recipe, teacher
        self._device = pool.frames.device
        on_gpu, alone = self._device.type == "cuda", processes.count() == 1
        self._captures = on_gpu and alone and network.capturable
        has_bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._mixed = recipe.mixed_precision and has_bfloat16
        self._objective: nn.Module = _Objective(network)
        if not alone:
            self._objective = DistributedDataParallel(self._objective)
        self.rate, self._blend, self.loss = (torch.zeros((), device=self._device) for _ in range(3))
        trained = [p for p in network.parameters() if p.requires_grad]
        groups: list[dict[str, object]] = [
            {"params": [p for p in trained if p.ndim > 1]},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        decay = schedule.weight_decay
        self._optimiser = (
            torch.optim.SGD(groups, self.rate, _MOMENTUM, weight_decay=decay, fused=True)
            if schedule.optimiser == "sgd"
            else torch.optim.AdamW(
                groups, self.rate, weight_decay=decay, fused=True, capturable=self._captures
            )
        )
        self._trained = [p for group in self._optimiser.param_groups for p in group["params"]]
        self._live, self._means = (
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (network, self.averaged)
        )
        self._inputs: tuple[Crops, Tensor] | None = None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._eager_steps = 0

    def step(self, number: int, domain: Domain) -> None:
        """What it does depends only on the state, the seed, the domain and `number`."""
        steps = self.schedule.steps
        warm = min(1, (number + 1) / (_WARM_UP_SHARE * steps))
        decay = max(_FINAL_RATE_SHARE, (1 + math.cos(math.pi * number / steps)) / 2)
        self.rate.fill_((self.schedule.learning_rate or self.network.learning_rate) * warm * decay)
        self._blend.fill_(1 / (1 + min(number / 10, _AVERAGED_SHARE * steps)))
        inputs = self._upload(self.pool.crops(number, self.schedule.batch, domain))
        if not self.network.capturable:  # Such a family may sample anchors or drop paths.
            seeds = np.random.SeedSequence((self._recipe.seed, number, processes.rank()))
            torch.manual_seed(seeds.generate_state(1)[0])
        if self._graph is None and self._captures and self._eager_steps >= _STEPS_BEFORE_CAPTURE:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._learn(*inputs)
        if self._graph is None:
            self._learn(*inputs)
            self._eager_steps += 1
        else:
            self._graph.replay()

    def _upload(self, crops: Crops) -> tuple[Crops, Tensor]:
        """A graph reads fixed addresses, so every batch is copied into the same tensors."""
        own = processes.share(len(crops.frames))
        if self._inputs is None:
            side = crops.xs.shape[1]
            shape = (len(crops.frames), self.pool.frames.shape[1], side, side)
            noise = torch.randn(shape, generator=torch.Generator().manual_seed(0))
            held = Crops(*(torch.empty_like(part[own], device=self._device) for part in crops))
            self._inputs = (held, noise[own].to(self._device))
        for target, part in zip(self._inputs[0], crops, strict=True):
            target.copy_(part[own], non_blocking=True)
        return self._inputs

    def _learn(self, crops: Crops, noise: Tensor) -> None:
        image, targets = self.pool.rendered(crops, noise)
        conditioned = self._recipe.model.conditioned
        flight = crops.flight if conditioned else torch.full_like(crops.flight, UNKNOWN)
        self._optimiser.zero_grad()
        with torch.autocast(self._device.type, torch.bfloat16, self._mixed, cache_enabled=False):
            with torch.no_grad():
                taught = self._teacher(image, crops.true_flight) if self._teacher else None
            loss = self._objective(image, flight, targets, taught)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._trained, _MAX_GRADIENT_NORM)
        self._optimiser.step()
        with torch.no_grad():
            self.loss.lerp_(loss, self._blend)
            changes = torch._foreach_sub(self._live, self._means)
            torch._foreach_mul_(changes, self._blend)
            torch._foreach_add_(self._means, changes)

    def state(self) -> dict[str, Tensor]:
        """All that a later run needs in order to go on from here."""
        moments = {
            f"{index}.{key}": value
            for index, parameter in enumerate(self._trained)
            for key, value in self._optimiser.state[parameter].items()
        }
        parts = {
            "network": self.network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "moments": moments,
            "running": {"loss": self.loss},
        }
        return {f"{name}/{k}": v for name, part in parts.items() for k, v in part.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(under(state, "network/"))
        self.averaged.load_state_dict(under(state, "averaged/"))
        self.loss.copy_(state["running/loss"])
        for name, value in under(state, "moments/").items():
            index, key = name.split(".")
            parameter = self._trained[int(index)]
            # The fused optimiser needs each moment laid out in memory as its parameter is.
            target = torch.empty_like(parameter) if value.ndim else value.to(self._device)
            self._optimiser.state[parameter][key] = target.copy_(value)


def under(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
