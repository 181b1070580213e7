"""Taking channels out of a chain of convolutions."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def narrow(chain: nn.Module, widths: Mapping[str, int]) -> None:
    """Give each named convolution that many outputs, keeping the strongest filters.

    The layers that follow it are cut to match, up to the next convolution that mixes channels.
    So its outputs must go nowhere else.
    """
    kept: Tensor | None = None
    for name, layer in chain.named_modules():
        if isinstance(layer, nn.Conv2d) and layer.groups == 1:
            if kept is not None:
                layer.weight, layer.in_channels = nn.Parameter(layer.weight[:, kept]), len(kept)
            strength = layer.weight.flatten(1).norm(dim=1)
            kept = strength.topk(widths[name]).indices if name in widths else None
        if kept is not None and isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
            _keep_outputs(layer, kept)


@torch.no_grad()
def _keep_outputs(layer: nn.Conv2d | nn.BatchNorm2d, kept: Tensor) -> None:
    for tensor in (*layer.parameters(recurse=False), *layer.buffers(recurse=False)):
        if tensor.ndim:
            tensor.data = tensor[kept]
    if isinstance(layer, nn.BatchNorm2d):
        layer.num_features = len(kept)
        return
    if layer.groups > 1:
        layer.groups = layer.in_channels = len(kept)
    layer.out_channels = len(kept)
