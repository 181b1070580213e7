"""From a bundle's float graphs to graphs with uint8 feature maps and int8 weights."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.inference.backends.base import Backend, Tensors
from uav_domain_experts.inference.backends.onnxruntime import OnnxRuntime
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.importing.graphs import upstream
from uav_domain_experts.inference.quantising.balancing import Part, balance
from uav_domain_experts.inference.quantising.convolutions import (
    read_convolutions,
    write_convolutions,
)
from uav_domain_experts.inference.quantising.levels import measure

# isort: split
from onnxruntime import quantization  # After the backend, which turns its usage reports off.


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterator[Tensors], model: onnx.ModelProto) -> None:
        names = [value.name for value in model.graph.input]
        self._feeds = ({name: feed[name] for name in names if name in feed} for feed in feeds)

    def get_next(self) -> Tensors | None:
        return next(self._feeds, None)


def quantised_graphs(
    bundle: Bundle, samples: Sequence[Tensors], threads: int, progress: Progress = quietly
) -> dict[str, bytes]:
    """Each graph's int8 form, by its float file. `samples` are inputs of the whole model.

    The trunk's features are scaled differently from the float trunk's, so the two forms do not mix.
    """
    manifest, runtime = bundle.manifest, OnnxRuntime(threads)
    models = [onnx.load_from_string(bundle.read(file)) for file in manifest.graphs]
    trunk = models[0] if manifest.trunk else None

    def feeds(model: onnx.ModelProto) -> Iterator[Tensors]:
        return _through(None if model is trunk else trunk, samples, runtime)

    parts = [
        Part(model, measure(model, read_convolutions(model.graph), feeds(model), runtime))
        for model in progress(models, "Measuring levels")
    ]
    balance(parts, trunk is not None)
    files = {}
    for file, part in progress(list(zip(manifest.graphs, parts, strict=True)), "Quantising"):
        names = _round(part, is_trunk=part.model is trunk)
        files[file] = _with_scales(part.model, names, _Feeds(feeds(part.model), part.model))
    return files


def _through(
    trunk: onnx.ModelProto | None, samples: Sequence[Tensors], runtime: Backend
) -> Iterator[Tensors]:
    graph = trunk and runtime.compile(trunk.SerializeToString())
    for sample in samples:
        yield {**sample, **graph.run(sample)} if graph else sample


def _round(part: Part, is_trunk: bool) -> list[str]:
    """Round the weights, and name the nodes that are to work in int8.

    Those are the ones that make features. The last layers stay in float, as scores and pixels
    cannot share a scale.
    """
    graph = part.model.graph
    convolved = [each.node.input[0] for each in part.levels]
    features = upstream(graph, [value.name for value in graph.output] if is_trunk else convolved)
    maps = set()
    for convolution, levels in part.levels.items():
        if convolution.node.output[0] in features:
            convolution.round(levels.mean, levels.covariance)
            maps.add(convolution.node.output[0])
    write_convolutions(graph, list(part.levels))
    for node in graph.node:
        node.name = node.output[0]
        follows = node.op_type in ("Relu", "Add") and maps.issuperset(node.input)
        if follows and node.output[0] in features:
            maps.add(node.output[0])
    return sorted(maps)


def _with_scales(model: onnx.ModelProto, names: list[str], feeds: _Feeds) -> bytes:
    if not names:  # To the quantiser, an empty list means every node.
        return bytes(model.SerializeToString())
    logging.disable(logging.WARNING)  # It advises steps that these graphs have had.
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
            onnx.save(model, source)
            quantization.quantize_static(
                source,
                result,
                feeds,
                op_types_to_quantize=["Conv", "Relu", "Add"],
                nodes_to_quantize=names,
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
            )
            return result.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
