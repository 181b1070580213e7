"""Folding batch normalisation into the convolutions before it, which saves a kernel for each."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from uav_domain_experts.networks.base import Network

_SIDE = 32


@torch.no_grad()
def fold_norms(network: Network, channels: int) -> None:
    """Change a network that is in evaluation mode. A trial run shows which layer feeds which.

    What a convolution hands to a normalisation must go nowhere else.
    """
    uses: dict[nn.Module, list[nn.Module | None]] = {}
    latest: list[tuple[nn.Module, Tensor]] = []

    def note(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        uses.setdefault(layer, []).append(next((c for c, x in latest if x is inputs[0]), None))
        latest[:] = [(layer, output)] if isinstance(layer, nn.Conv2d) else []

    layers = {n: m for n, m in network.named_modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)}
    hooks = [layer.register_forward_hook(note) for layer in layers.values()]
    network(torch.zeros(1, channels, _SIDE, _SIDE), torch.zeros(1, 3))
    for hook in hooks:
        hook.remove()

    for name, norm in layers.items():
        if not isinstance(norm, nn.BatchNorm2d) or len(uses.get(norm, ())) != 1:
            continue
        (conv,) = uses[norm]
        if isinstance(conv, nn.Conv2d) and len(uses[conv]) == 1:
            fused = fuse_conv_bn_eval(conv, norm)
            conv.weight, conv.bias = fused.weight, fused.bias
            parent, _, child = name.rpartition(".")
            # timm's normalisation layers hold their activation.
            setattr(network.get_submodule(parent), child, nn.Sequential(*norm.children()))
