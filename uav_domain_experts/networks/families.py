"""The model families by name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.networks import realtime
from uav_domain_experts.networks.base import Network


@dataclass(frozen=True)
class Family:
    build: Callable[[str, int, int, bool], Network]
    variants: Collection[str]


FAMILIES = {"realtime": Family(realtime.Realtime, realtime.SIZES)}


def build_network(
    family: str, variant: str, class_count: int, channels: int, *, pretrained: bool = False
) -> Network:
    """`pretrained` downloads the backbone's ImageNet weights, where it has any."""
    if family not in FAMILIES:
        raise TrainingError(f"unknown family {family!r}: choose from {', '.join(FAMILIES)}")
    if variant not in FAMILIES[family].variants:
        choices = ", ".join(FAMILIES[family].variants)
        raise TrainingError(f"{family} has no variant {variant!r}: choose from {choices}")
    return FAMILIES[family].build(variant, class_count, channels, pretrained)
