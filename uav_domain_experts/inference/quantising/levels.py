"""The values that a graph's convolutions read on calibration frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from uav_domain_experts.inference.backends.base import Backend, Tensors
from uav_domain_experts.inference.quantising.convolutions import Convolution, Floats

_PATCHES_PER_FRAME = 256
_NOTHING = (np.zeros(1, np.float32), np.zeros(1), np.zeros(1))


@dataclass(frozen=True)
class Levels:
    """The largest magnitude of each input channel, and the moments of the patches under a filter.

    `mean` is (groups, size of a patch), and `covariance` has that last axis twice.
    """

    peak: Floats
    mean: Floats
    covariance: Floats

    def divided(self, factors: Floats) -> "Levels":
        """The levels once each channel is divided by its factor."""
        each = factors.repeat(self.mean.size // len(factors)).reshape(self.mean.shape)
        both = each[:, :, None] * each[:, None]
        return Levels(self.peak / factors, self.mean / each, self.covariance / both)


def measure(
    model: onnx.ModelProto,
    convolutions: Sequence[Convolution],
    feeds: Iterable[Tensors],
    runtime: Backend,
) -> dict[Convolution, Levels]:
    random, frames = np.random.default_rng(0), 0
    sums: dict[Convolution, tuple[Floats, Floats, Floats]] = {}
    for inputs in _inputs(model, convolutions, feeds, runtime):
        frames += 1
        for each, x in zip(convolutions, inputs, strict=True):
            peak, total, products = sums.get(each, _NOTHING)
            patches = _patches(x, each, random)
            peak = np.maximum(peak, np.maximum(x.max(axis=(1, 2)), -x.min(axis=(1, 2))))
            sums[each] = (
                peak,
                total + patches.sum(axis=2),
                products + patches @ patches.swapaxes(1, 2),
            )
    count, levels = frames * _PATCHES_PER_FRAME, {}
    for each, (peak, total, products) in sums.items():
        mean = total / count
        levels[each] = Levels(peak, mean, products / count - mean[:, :, None] * mean[:, None])
    return levels


def _inputs(
    model: onnx.ModelProto,
    convolutions: Sequence[Convolution],
    feeds: Iterable[Tensors],
    runtime: Backend,
) -> Iterator[list[Floats]]:
    """For each frame, what each convolution reads, as (channels, rows, columns)."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    names = [f"{each.node.output[0]}/input" for each in convolutions]
    for each, name in zip(convolutions, names, strict=True):
        probed.graph.node.add(op_type="Identity", input=each.node.input[:1], output=[name])
        probed.graph.output.add(name=name)
    graph = runtime.compile(probed.SerializeToString())
    for feed in feeds:
        outputs = graph.run(feed)
        yield [outputs[name][0] for name in names]


def _patches(x: Floats, convolution: Convolution, random: np.random.Generator) -> Floats:
    """(groups, size of a patch, patches)"""
    kernel = convolution.shape[2:]
    if x.shape[1] < kernel[0] or x.shape[2] < kernel[1]:
        x = np.pad(x, [(0, 0), *((side // 2, side // 2) for side in kernel)])
    windows = sliding_window_view(x, kernel, axis=(1, 2))
    rows, columns = random.integers(windows.shape[1:3], size=(_PATCHES_PER_FRAME, 2)).T
    patches: Floats = np.moveaxis(windows[:, rows, columns], 1, -1)
    return patches.reshape(len(convolution.weight), -1, _PATCHES_PER_FRAME)
