"""How a bundle's weights file is laid out."""

from collections.abc import Mapping

from torch import Tensor

EXPERT_PREFIX = "experts/"
SEEN_FRAMES = "seen_frames"
"""The perceptual hash of every frame that the weights were trained on."""


def shared_tensors(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The generalist's whole network."""
    others = (EXPERT_PREFIX, SEEN_FRAMES)
    return {key: value for key, value in state.items() if not key.startswith(others)}


def own_tensors(state: Mapping[str, Tensor], expert: str) -> dict[str, Tensor]:
    """What an expert has in place of the generalist's tensors."""
    prefix = f"{EXPERT_PREFIX}{expert}/"
    return {key.removeprefix(prefix): x for key, x in state.items() if key.startswith(prefix)}
