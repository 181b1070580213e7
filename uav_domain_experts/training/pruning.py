"""Starting a network from a wider one of the same layers, with as little lost as can be.

Each narrow layer keeps the channels that best explain what the wide one passes on. Then every
convolution in turn is fitted by least squares to the outputs of its wide twin, which also makes
up for the errors of the layers before it.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uav_domain_experts.networks.base import Network, Targets

_OBJECT_WEIGHT = 15.0
_OBJECT_MARGIN_PX = 8
_MAX_SAMPLES = 120_000
_RIDGE = 1e-3
_TINY = 1e-8


@dataclass(frozen=True)
class _Layer:
    """A convolution, and the normalisation that follows it."""

    conv: nn.Conv2d
    norm: nn.BatchNorm2d | None

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias of the two as one convolution."""
        weight, norm = self.conv.weight, self.norm
        bias = weight.new_zeros(len(weight)) if self.conv.bias is None else self.conv.bias
        if norm is None:
            return weight, bias
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        return weight * gain[:, None, None, None], (bias - norm.running_mean) * gain + norm.bias

    def convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        conv = self.conv
        return F.conv2d(x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups)

    def unfold(self, weight: Tensor, bias: Tensor, x: Tensor) -> None:
        """Become that convolution, with the statistics that it has on `x`."""
        self.conv.weight.copy_(weight)
        if (norm := self.norm) is None:
            assert self.conv.bias is not None
            self.conv.bias.copy_(bias)
            return
        # Normalisation makes the filters' size free, and the optimiser's steps suit sizes near 1.
        size = weight.flatten(1).norm(dim=1).clamp(min=_TINY)
        self.conv.weight.div_(size[:, None, None, None])
        variance, mean = torch.var_mean(self.convolve(x, self.conv.weight), dim=(0, 2, 3))
        norm.running_mean, norm.running_var = mean, variance
        norm.weight.copy_((variance + norm.eps).sqrt() * size)
        norm.bias.copy_(bias + mean * size)


def can_inherit(pupil: Network, parent: Network) -> bool:
    """Whether `pupil` has the convolutions that `parent` flies with, and none of them wider."""
    wide, thin = _layers(parent.for_export()), _layers(pupil)
    return len(wide) == len(thin) and all(map(_fits_inside, thin, wide))


@torch.no_grad()
def inherit(
    pupil: Network, parent: Network, image: Tensor, flight: Tensor, targets: Targets
) -> None:
    """Set the weights of `pupil` so that it answers as `parent` does on this batch of crops."""
    parent, pupil = parent.for_export().to(image.device), pupil.eval()
    wide, thin = _layers(parent), _layers(pupil)
    for own, other in zip(*(_linear_layers(each) for each in (pupil, parent)), strict=True):
        own.load_state_dict(other.state_dict())
    emphasis = _emphasis(targets, image)

    inputs: dict[int, Tensor] = {}
    with _before({layer.conv: partial(inputs.__setitem__, i) for i, layer in enumerate(wide)}):
        parent(image, flight)
    kept = _kept_channels(wide, thin, inputs, emphasis)

    def fit(index: int, x: Tensor) -> None:
        weight, bias = wide[index].folded()
        wanted = wide[index].convolve(inputs.pop(index), weight, bias)[:, kept[index]]
        weight, bias = weight[kept[index]], bias[kept[index]]
        if thin[index].conv.groups == 1:
            if x.shape[1] != weight.shape[1]:
                weight = weight[:, kept[index - 1]]
            weight, bias = _least_squares(thin[index], x, wanted, weight, emphasis)
        thin[index].unfold(weight, bias, x)

    with _before({layer.conv: partial(fit, index) for index, layer in enumerate(thin)}):
        pupil(image, flight)


def _layers(network: Network) -> list[_Layer]:
    parts = [part for part in network.modules() if isinstance(part, nn.Conv2d | nn.BatchNorm2d)]
    return [
        _Layer(part, following if isinstance(following, nn.BatchNorm2d) else None)
        for part, following in zip(parts, [*parts[1:], None], strict=True)
        if isinstance(part, nn.Conv2d)
    ]


def _linear_layers(network: Network) -> list[nn.Linear]:
    return [part for part in network.modules() if isinstance(part, nn.Linear)]


def _fits_inside(thin: _Layer, wide: _Layer) -> bool:
    own, other = thin.conv, wide.conv
    return own.kernel_size == other.kernel_size and own.out_channels <= other.out_channels


@contextmanager
def _before(actions: Mapping[nn.Conv2d, Callable[[Tensor], None]]) -> Iterator[None]:
    """Show each action its layer's input, just before the layer runs."""
    with ExitStack() as hooks:
        for layer in actions:
            hooks.enter_context(layer.register_forward_pre_hook(lambda at, x: actions[at](x[0])))
        yield


def _emphasis(targets: Targets, image: Tensor) -> Tensor:
    """How much each pixel counts. Unweighted, the background would decide everything."""
    emphasis = torch.ones_like(image[:, :1])
    for row in range(len(image)):
        for left, top, right, bottom in targets.objects(row)[0].long().tolist():
            rows = slice(max(0, top - _OBJECT_MARGIN_PX), bottom + _OBJECT_MARGIN_PX)
            columns = slice(max(0, left - _OBJECT_MARGIN_PX), right + _OBJECT_MARGIN_PX)
            emphasis[row, 0, rows, columns] = _OBJECT_WEIGHT
    return emphasis


def _sample_cells(like: Tensor, emphasis: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The image, row and column of cells of a feature map, drawn by their emphasis."""
    odds = F.adaptive_avg_pool2d(emphasis, (like.shape[2], like.shape[3]))[:, 0]
    total = odds.flatten().double().cumsum(0)
    count = min(_MAX_SAMPLES, int(total[-1]))
    steps = torch.arange(count, device=total.device) + 0.5
    cells = torch.searchsorted(total, steps.double() * total[-1] / count)
    frame, row, column = torch.unravel_index(cells, odds.shape)
    return frame, row, column


def _kept_channels(
    wide: list[_Layer], thin: list[_Layer], inputs: Mapping[int, Tensor], emphasis: Tensor
) -> list[Tensor]:
    """For each layer, which of the wide one's outputs the thin one has."""
    kept = []
    for index, (layer, own) in enumerate(zip(wide, thin, strict=True)):
        count = own.conv.out_channels
        if count == layer.conv.out_channels:
            kept.append(torch.arange(count, device=emphasis.device))
        elif layer.conv.groups > 1:
            kept.append(kept[-1])
        else:
            reader = next(i for i in range(index + 1, len(wide)) if wide[i].conv.groups == 1)
            frame, row, column = _sample_cells(inputs[reader], emphasis)
            samples = inputs[reader][frame, :, row, column]
            kept.append(_most_telling(samples, wide[reader].folded()[0], count))
    return kept


def _most_telling(samples: Tensor, reader: Tensor, count: int) -> Tensor:
    """Pick channels one by one, each explaining the most of what `reader` still lacks."""
    unexplained = samples.T.cov().double()
    use = torch.einsum("oikl,ojkl->ij", reader, reader).double()
    missed = use @ unexplained
    chosen: list[int] = []
    for _ in range(count):
        variance = unexplained.diagonal().clamp(min=_TINY)
        gain = (missed * unexplained).sum(dim=0) / variance
        gain[chosen] = -1
        chosen.append(best := int(gain.argmax()))
        share = unexplained[best] / variance[best]
        missed = missed - missed[:, best].outer(share)
        unexplained = unexplained - unexplained[best].outer(share)
    return torch.tensor(chosen, device=samples.device)


def _least_squares(
    layer: _Layer, x: Tensor, wanted: Tensor, start: Tensor, emphasis: Tensor
) -> tuple[Tensor, Tensor]:
    """The weight and bias that take `x` nearest to `wanted`, and stay at `start` where free."""
    frame, row, column = _sample_cells(wanted, emphasis)
    (side, _), (stride, _) = layer.conv.kernel_size, layer.conv.stride
    patches = F.pad(x, [(side - 1) // 2] * 4).unfold(2, side, stride).unfold(3, side, stride)
    seen, target = patches[frame, :, row, column].flatten(1), wanted[frame, :, row, column]
    seen_mean, target_mean = seen.mean(dim=0), target.mean(dim=0)
    seen, weight = seen - seen_mean, start.flatten(1)
    gram = (seen.T @ seen).double()
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean() + _TINY)
    missed = seen.T @ (target - target_mean - seen @ weight.T)
    weight = weight + torch.linalg.solve(gram, missed.double()).T.float()
    return weight.view_as(start), target_mean - weight @ seen_mean
