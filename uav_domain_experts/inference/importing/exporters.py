"""The facts that Ultralytics writes into an export, and that transformers writes beside one."""

import ast
from pathlib import Path
from typing import Annotated, TypeVar

from onnx import ModelProto
from pydantic import BaseModel, BeforeValidator, PositiveFloat, ValidationError

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.validation import describe
from uav_domain_experts.inference.bundle import read_json
from uav_domain_experts.inference.importing import yunet
from uav_domain_experts.inference.importing.facts import Facts, LayoutName
from uav_domain_experts.inference.importing.layouts import DETR_OUTPUTS
from uav_domain_experts.inference.manifest import Side

_MAX_LITERAL_LENGTH = 2**21

TRANSFORMERS_LAYOUTS: dict[str, LayoutName] = {
    "detr": "detr",
    "yolos": "detr",
    "table-transformer": "detr",
    "conditional_detr": "deformable-detr",
    "dab-detr": "deformable-detr",
    "deformable_detr": "deformable-detr",
    "rt_detr": "rt-detr",
    "rt_detr_v2": "rt-detr",
    "d_fine": "rt-detr",
}
"""By the `model_type` in config.json."""


def exported_facts(path: Path, model: ModelProto) -> Facts:
    notes = {note.key: note.value for note in model.metadata_props}
    if {"names", "stride"} <= notes.keys():
        return _ultralytics_facts(notes)
    if {value.name for value in model.graph.output}.issuperset(DETR_OUTPUTS):
        # Repositories on the hub keep their exports one folder down.
        folder = path.absolute().parent
        above = folder.name == "onnx" and not (folder / "config.json").exists()
        return transformers_facts(folder.parent if above else folder)
    return yunet.FACTS if yunet.is_yunet(model.graph) else Facts()


def _literal(text: str) -> object:
    if len(text) > _MAX_LITERAL_LENGTH:
        raise ValueError(f"is over the limit of {_MAX_LITERAL_LENGTH:,} characters")
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise ValueError("is not a Python literal") from None


T = TypeVar("T")
_Written = Annotated[T, BeforeValidator(_literal)]


class _ExportArguments(BaseModel):
    nms: bool | None = None


class _UltralyticsNotes(BaseModel, coerce_numbers_to_str=True):
    """YOLOv5's own repository writes only the first two."""

    names: _Written[dict[int, str] | list[str]]
    stride: Side
    imgsz: _Written[tuple[Side, Side]] = (640, 640)
    args: _Written[_ExportArguments] = _ExportArguments()
    end2end: bool = False
    task: str = "detect"
    license: str | None = None


def _ultralytics_facts(written: dict[str, str]) -> Facts:
    notes = _validated(_UltralyticsNotes, written, "its metadata")
    if notes.task != "detect":
        raise ModelError(f"its task is {notes.task!r}, and only a 'detect' model can be imported")
    names = notes.names if isinstance(notes.names, dict) else dict(enumerate(notes.names))
    return Facts(
        layout="yolo-boxes" if notes.end2end or notes.args.nms else None,
        class_names=_in_order(names),
        size=notes.imgsz[::-1],
        size_step=notes.stride,
        licence=notes.license,
    )


class _Config(BaseModel):
    model_type: str = ""
    id2label: dict[int, str] = {}
    use_focal_loss: bool = True


class _Size(BaseModel):
    width: Side | None = None
    height: Side | None = None
    max_width: Side | None = None
    max_height: Side | None = None
    longest_edge: Side | None = None
    shortest_edge: Side | None = None


class _Processor(BaseModel, allow_inf_nan=False):
    size: _Size | Side | None = None
    max_size: Side = 1333
    do_rescale: bool = True
    rescale_factor: PositiveFloat = 1 / 255
    do_normalize: bool | None = None
    image_mean: tuple[float, ...] | float = (0.485, 0.456, 0.406)
    image_std: tuple[float, ...] | float = (0.229, 0.224, 0.225)


def transformers_facts(folder: Path) -> Facts:
    """From config.json and preprocessor_config.json, as far as they are there."""
    config = _file(_Config, folder / "config.json") or _Config()
    layout = TRANSFORMERS_LAYOUTS.get(config.model_type)
    names = _in_order(config.id2label)
    facts = Facts(layout=layout, class_names=names)
    if layout == "rt-detr" and not config.use_focal_loss:
        raise ModelError("config.json turns use_focal_loss off, which is not supported")
    processor = _file(_Processor, folder / "preprocessor_config.json")
    return facts.over(_preprocessing(processor, layout)) if processor else facts


def _preprocessing(processor: _Processor, layout: LayoutName | None) -> Facts:
    levels = 1 / processor.rescale_factor if processor.do_rescale else 1.0
    normalise = layout != "rt-detr" if processor.do_normalize is None else processor.do_normalize
    mean, std = (
        tuple(levels * each for each in (values if isinstance(values, tuple) else (values,)))
        for values in ((processor.image_mean, processor.image_std) if normalise else (0.0, 1.0))
    )
    size = processor.size or _Size()
    if isinstance(size, int):
        size = _Size(shortest_edge=size)
    if size.width and size.height:
        return Facts(mean=mean, std=std, size=(size.width, size.height))
    # Cameras give landscape frames, whose shortest edge is their height.
    width = size.max_width or size.longest_edge or processor.max_size
    height = size.max_height or size.shortest_edge
    return Facts(mean=mean, std=std, size=(width, height) if height else None, size_step=1)


def _in_order(names: dict[int, str]) -> tuple[str, ...] | None:
    if sorted(names) != list(range(len(names))):
        raise ModelError("its classes are not numbered from 0 without gaps")
    return tuple(names[number] for number in range(len(names))) or None


_Fields = TypeVar("_Fields", bound=BaseModel)


def _file(fields: type[_Fields], path: Path) -> _Fields | None:
    return _validated(fields, read_json(path), str(path)) if path.is_file() else None


def _validated(fields: type[_Fields], content: object, where: str) -> _Fields:
    try:
        return fields.model_validate(content)
    except ValidationError as error:
        raise ModelError(f"{where}: {describe(error)}") from error
