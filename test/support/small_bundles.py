"""The default model made quick to run: a small input, one expert, and int8 graphs."""

import functools
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx

from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.reference import write_with_reference
from uav_domain_experts.inference.reshaping import ReshapedBundle

_SCRATCH = tempfile.TemporaryDirectory()


def warm_things(spec, seed=0):
    """Uint8 planes with bright upright ellipses, which a thermal model takes for people."""
    random = np.random.default_rng(seed)
    image = random.integers(60, 90, (spec.height, spec.width), np.uint8)
    for centre in random.integers(10, (spec.width - 10, spec.height - 10), (8, 2)).tolist():
        cv2.ellipse(image, centre, (4, 9), 0, 0, 360, 230, cv2.FILLED)
    return np.stack([image] * spec.channel_count)


@functools.cache
def small_bundle():
    shipped = Bundle.open()
    spec = shipped.manifest.image.model_copy(update={"width": 160, "height": 128})
    source = ReshapedBundle.of(shipped, spec)
    manifest = source.manifest.model_copy(update={"experts": source.manifest.experts[-1:]})
    files = {manifest.weights.file: shipped.read(manifest.weights.file)}
    _, runtime = open_backend("onnxruntime", 1)
    tensors = {
        spec.tensor: warm_things(spec)[None].astype(np.float32),
        "flight": np.array([[90, 60, 1]], np.float32),
    }
    for file in manifest.graphs:
        files[file] = source.read(file)
        files[f"int8/{file}"] = quantised(files[file], tensors)
        tensors |= runtime.compile(files[file]).run(tensors)
    manifest = manifest.model_copy(update={"int8": {f: f"int8/{f}" for f in manifest.graphs}})
    return write_with_reference(Path(_SCRATCH.name, "small"), manifest, files)


def quantised(content, tensors):
    """The convolutions in uint8, but for the last of a head, calibrated on one input."""
    from onnxruntime import quantization

    model, path = onnx.load_model_from_string(content), Path(_SCRATCH.name, "quantised.onnx")
    inputs = iter([{value.name: tensors[value.name] for value in model.graph.input}])
    names = [node.name for node in model.graph.node if node.op_type == "Conv"]
    is_head = any(value.name == "predictions" for value in model.graph.output)
    quantization.quantize_static(
        model,
        path,
        SimpleNamespace(get_next=lambda: next(inputs, None)),
        op_types_to_quantize=["Conv", "Relu"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        nodes_to_exclude=names[-1:] if is_head else [],
    )
    return path.read_bytes()
