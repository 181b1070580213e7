"""The model families. Each module here is one, and names its class `NETWORK`."""

import importlib
import logging
import pkgutil

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.networks.base import Network


def family_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def network_class(family: str) -> type[Network]:
    if family not in family_names():
        raise TrainingError(f"unknown family {family!r}: choose from {', '.join(family_names())}")
    try:
        module = importlib.import_module(f"{__name__}.{family.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise TrainingError(
            f'the family {family} needs {error.name}: run pip install ".[train]" in the checkout'
        ) from error
    found: type[Network] = module.NETWORK
    return found


def build_network(
    family: str, variant: str, class_count: int, channels: int, *, pretrained: bool = False
) -> Network:
    """`pretrained` downloads the backbone's ImageNet weights, where it has any."""
    kind = network_class(family)
    if variant not in kind.variants:
        choices = ", ".join(kind.variants)
        raise TrainingError(f"{family} has no variant {variant!r}: choose from {choices}")
    # timm warns of the classifier's weights, which no backbone has a use for.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    try:
        return kind(variant, class_count, channels, pretrained)
    except Exception as error:  # The hub and its HTTP client share no narrower base.
        if not pretrained:
            raise
        raise TrainingError(
            f"cannot get the ImageNet weights of {family} {variant} from huggingface.co. Connect "
            "once, copy ~/.cache/huggingface from a machine that has them, or set "
            f"model.pretrained to false. The cause: {error}"
        ) from error
