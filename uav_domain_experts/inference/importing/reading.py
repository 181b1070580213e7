"""One ONNX file as a graph that takes an image, with all that a manifest must say about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import (
    AnchorsDecoder,
    ClassScoresDecoder,
    Columns,
    Decoder,
    DenseDecoder,
)
from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.inference.importing import classes, graphs, inputs, layouts, yunet
from uav_domain_experts.inference.importing.exporters import exported_facts
from uav_domain_experts.inference.importing.facts import Facts
from uav_domain_experts.inference.importing.layouts import Shapes
from uav_domain_experts.inference.importing.onnx_file import read_onnx
from uav_domain_experts.inference.manifest import ImageInput

_TRIAL_SIZE = (640, 640)


@dataclass(frozen=True)
class Described:
    """`facts` has whatever was given, written by the exporter, or usual for the layout."""

    graph: ModelProto
    class_names: tuple[str, ...]
    image: ImageInput
    decoder: Decoder
    facts: Facts


def read_model(path: Path, given: Facts, backend: str) -> Described:
    model = read_onnx(path)
    try:
        return _describe(model, given, given.over(exported_facts(path, model)), backend)
    except ModelError as error:
        raise ModelError(f"cannot import {path}: {error}") from error


def _describe(model: ModelProto, given: Facts, facts: Facts, backend: str) -> Described:
    port = inputs.image_input(model.graph)
    tensor, (_, depth, height, width) = port.name, graphs.declared_shape(port)
    channels = facts.channels or ("grey" if depth == 1 else "rgb")
    if depth and (depth == 1) != (channels == "grey"):
        raise ModelError(f"its input has {depth} channel(s), which --channels {channels} is not")
    depth = 1 if channels == "grey" else 3
    wanted = given.size or (width, height)
    if (width or wanted[0], height or wanted[1]) != wanted:
        raise ModelError(f"its input is fixed at {width}x{height}: export it again at another size")
    fixed = (wanted[0], wanted[1]) if wanted[0] and wanted[1] else None
    inputs.take_only_image(model.graph, (1, depth, None, None))

    # Declared shapes are often symbolic or wrong, so the outputs are taken from a run.
    tried = fixed or layouts.with_habits(facts).size or _TRIAL_SIZE
    if facts.layout == "yunet" and yunet.is_yunet(model.graph):
        yunet.decode_in_graph(model.graph, tried)
    shapes = _output_shapes(model, tensor, (1, depth, tried[1], tried[0]), backend)
    facts, decoder, class_names = _read_outputs(facts, shapes, tried)
    size = fixed or facts.size
    if size is None:
        raise ModelError("it takes images of any size: give the one it was trained at as --size")
    step = None if fixed else facts.size_step
    if not step:
        inputs.take_only_image(model.graph, (1, depth, size[1], size[0]))
    image = ImageInput.model_validate(
        facts.model_dump(include={"mean", "std", "resampling", "pad_level"})
        | {"tensor": tensor, "width": size[0], "height": size[1], "channels": channels}
        | {"size_step": step, "fit": "corner" if step and facts.fit == "stretch" else facts.fit}
    )
    read = set(_tensors(decoder))
    outputs = [value for value in model.graph.output if value.name in read]
    return Described(graphs.extract(model, outputs), class_names, image, decoder, facts)


def _output_shapes(model: ModelProto, tensor: str, shape: tuple[int, ...], backend: str) -> Shapes:
    name, runtime = open_backend(backend, None)
    content = graphs.extract(model, model.graph.output).SerializeToString()
    try:
        outputs = runtime.compile(content).run({tensor: np.zeros(shape, np.float32)})
        return {value.name: outputs[value.name].shape for value in model.graph.output}
    except Exception as error:  # The runtimes' exceptions share no narrower base.
        raise ModelError(
            f"{name} cannot run it on an input of {shape}; another --size or --backend may do. "
            f"{name} says: {error}"
        ) from error


def _read_outputs(
    facts: Facts, shapes: Shapes, size: tuple[int, int]
) -> tuple[Facts, Decoder, tuple[str, ...]]:
    found = f"for an input of {size[0]}x{size[1]} it gives {graphs.shapes_text(shapes)}"
    names, count = facts.class_names, None
    if decoder := facts.decoder:
        if missing := [tensor for tensor in _tensors(decoder) if tensor not in shapes]:
            raise ModelError(f"the decoder reads {missing[0]!r}, and {found}")
        count = _scored_classes(decoder, shapes)
    else:
        if names == classes.COCO and "logits" in shapes:
            names = classes.coco_names(shapes["logits"][-1])
        layout = facts.layout or layouts.recognise(shapes, size, len(names) if names else None)
        if layout is None:
            raise ModelError(f"its layout is unknown: {found}. {layouts.advice()}")
        fitting = layouts.decoder_of(layout, shapes)
        if fitting is None:
            raise ModelError(f"it is not of the layout {layout}: {found}. {layouts.advice()}")
        (decoder, count), facts = fitting, facts.over(Facts(layout=layout))

    if names is None:
        raise ModelError(
            f"it does not name its {count or 'own'} classes ({found}): give them in order as "
            "--classes person,car or --classes names.txt, or say --classes coco"
        )
    if names == classes.COCO:
        names = classes.coco_names(count)
    if count not in (None, len(names)):
        raise ModelError(
            f"{len(names)} classes are named, and as {facts.layout or decoder.kind} it scores "
            f"{count}: {found}. {layouts.advice()}"
        )
    facts = layouts.with_habits(facts)
    if facts.nms_iou is not None and isinstance(decoder, AnchorsDecoder | DenseDecoder):
        decoder = decoder.model_copy(update={"nms_iou": facts.nms_iou})
    return facts, decoder, classes.distinct(names)


def _scored_classes(decoder: Decoder, shapes: Shapes) -> int | None:
    """How many classes need a name, where the shapes tell."""
    if not isinstance(decoder, ClassScoresDecoder):
        return None
    scores = decoder.scores
    if len(shape := shapes[scores.tensor]) < 2:
        return None
    beside = (part for _, part in decoder if isinstance(part, Columns))
    later = [p.first for p in beside if p.tensor == scores.tensor and p.first > scores.first]
    columns = min(later, default=shape[-2 if decoder.transposed else -1]) - scores.first
    return columns - (decoder.activation == "softmax") - len(decoder.skipped_classes)


def _tensors(decoder: Decoder) -> Iterator[str]:
    if isinstance(decoder, DenseDecoder):
        yield decoder.tensor
    yield from (part.tensor for _, part in decoder if isinstance(part, Columns))
