"""Training in the several processes that torchrun starts. With one, all of this does nothing."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from uav_domain_experts.core.errors import TrainingError

T = TypeVar("T")

_PATIENCE = timedelta(hours=2)  # The others wait while the first process exports.


@contextmanager
def joined(device_name: str) -> Iterator[torch.device]:
    """Join torchrun's other processes, if there are any, and yield this one's device."""
    if device_name not in ("auto", "cpu", "cuda"):
        raise TrainingError(f"unknown device {device_name!r}: choose from auto, cpu, cuda")
    on_gpu = device_name != "cpu" and torch.cuda.is_available()
    if device_name == "cuda" and not on_gpu:
        raise TrainingError("the device is cuda, and torch finds no CUDA GPU")
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield torch.device("cuda" if on_gpu else "cpu")
        return
    index = int(os.environ.get("LOCAL_RANK", "0"))
    if on_gpu:
        if index >= torch.cuda.device_count():
            raise TrainingError(f"process {index} has no GPU of its own: lower --nproc-per-node")
        torch.cuda.set_device(index)
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    try:
        yield torch.device("cuda", index) if on_gpu else torch.device("cpu")
    finally:
        distributed.destroy_process_group()


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def share(length: int) -> slice:
    """This process's part of a sequence."""
    return slice(length * rank() // count(), length * (rank() + 1) // count())


def gathered(own: list[T]) -> list[T]:
    """Every process's part, in order."""
    if count() == 1:
        return own
    parts: list[list[T]] = [[] for _ in range(count())]
    distributed.all_gather_object(parts, own)
    return [item for part in parts for item in part]


def led(work: Callable[[], T]) -> T:
    """Only the first process does `work`, and all get its result. So only it needs the folder."""
    result = [work() if rank() == 0 else None]
    if count() > 1:
        distributed.broadcast_object_list(result)
    return cast(T, result[0])


class SharedStatistics(TorchFunctionMode):
    """Within this, batch normalisation takes its statistics from every process's images.

    Unlike `SyncBatchNorm`, it works on CPUs and on timm's fused layers, and changes no module.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        shared = func is F.batch_norm and kwargs and kwargs["training"]
        return (_shared_batch_norm if shared else func)(*args, **(kwargs or {}))


class _MeanOverProcesses(torch.autograd.Function):
    @staticmethod
    def forward(context: object, own: Tensor) -> Tensor:
        total = own.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total / count()

    backward = forward  # type: ignore[assignment]


def _shared_batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor,
    bias: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    variance, mean = (each.double() for each in torch.var_mean(x.float(), (0, 2, 3), correction=0))
    moments = torch.stack([mean, variance + mean.square()])
    mean, squares = _MeanOverProcesses.apply(moments)
    mean, variance = mean.float(), (squares - mean.square()).float()
    samples = count() * x.numel() // x.shape[1]
    with torch.no_grad():
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * samples / (samples - 1), momentum)
    gain = weight * torch.rsqrt(variance + eps)
    centred = x - mean[:, None, None]
    return torch.addcmul(bias[:, None, None], centred, gain[:, None, None]).to(x.dtype)
