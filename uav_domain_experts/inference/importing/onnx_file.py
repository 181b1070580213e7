"""Reading an ONNX file whole, with the tensors that it keeps in files beside it."""

from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError, Message
from onnx.external_data_helper import load_external_data_for_tensor, uses_external_data

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.files import is_inside
from uav_domain_experts.inference.bundle import MAX_FILE_BYTES
from uav_domain_experts.inference.self_contained import is_self_contained


def read_onnx(path: Path) -> onnx.ModelProto:
    """The model, with every tensor inside it and no functions of its own."""
    if not path.is_file():
        raise ModelError(f"{path} is not a file: give the path of an ONNX export")
    _check_size(path, path.stat().st_size)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise ModelError(
            f"{path} is not an ONNX model, or is cut short. Export one from your trainer, as with "
            "`yolo export model=best.pt format=onnx`"
        )
    _take_in(path, list(_tensors(model)))
    if not is_self_contained(model.SerializeToString()):
        raise ModelError(f"{path} holds a compiled engine, which is code: import a plain export")
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _take_in(path: Path, tensors: list[onnx.TensorProto]) -> None:
    outside = list(filter(uses_external_data, tensors))
    entries = (entry for tensor in outside for entry in tensor.external_data)
    names = {entry.value for entry in entries if entry.key == "location"}
    for name in names:
        if not is_inside(path.parent, name):
            raise ModelError(f"{path} keeps tensors in {name!r}, which is outside its folder")
        if not (path.parent / name).is_file():
            raise ModelError(f"{path} keeps tensors in {name!r}, which is not in its folder")
    size_bytes = path.stat().st_size
    _check_size(path, size_bytes + sum((path.parent / name).stat().st_size for name in names))
    for tensor in outside:
        try:
            load_external_data_for_tensor(tensor, str(path.parent))
        except (ValueError, RuntimeError, onnx.checker.ValidationError) as error:
            raise ModelError(f"{path}: cannot read the tensor {tensor.name!r}: {error}") from error
        size_bytes += len(tensor.raw_data)  # Many tensors may name the same bytes.
        _check_size(path, size_bytes)
    for tensor in tensors:
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes >= MAX_FILE_BYTES:
        raise ModelError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes with its tensors")
