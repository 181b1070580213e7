"""A convolutional model's graphs, made to take a smaller input than they were exported with."""

from collections.abc import Iterator
from dataclasses import dataclass

from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.layouts import Size
from uav_domain_experts.inference.manifest import ImageInput
from uav_domain_experts.inference.protobuf import nested_fields, read_varint

COARSEST_STRIDE = 32

_STRIDES = (1, 2, 4, 8, 16, COARSEST_STRIDE)
# The numbers of fields in onnx.proto.
_GRAPH = 7
_VALUES = (11, 12, 13)  # Inputs, outputs, and the tensors between.
_TYPE, _TENSOR_TYPE, _SHAPE, _DIMENSION = 2, 1, 2, 1
_FIXED_LENGTH_TAG = b"\x08"


@dataclass(frozen=True)
class ReshapedBundle(Bundle):
    """Any backend opens it as it would a bundle that was exported at this size."""

    original: Bundle

    @classmethod
    def of(cls, bundle: Bundle, spec: ImageInput) -> "ReshapedBundle":
        return cls(bundle.path, bundle.manifest.model_copy(update={"image": spec}), bundle)

    def read(self, name: str) -> bytes:
        old, new = self.original.manifest.image, self.manifest.image
        return reshaped(self.original.read(name), (old.width, old.height), (new.width, new.height))


def reshaped(onnx: bytes, old: Size, new: Size) -> bytes:
    """The graph with every declared feature map of an `old` input sized for a `new`, smaller one.

    The flight install has no `onnx` package, and ONNX Runtime cannot reshape a graph.
    """
    maps = {(1, old[1] // k, old[0] // k): (new[1] // k, new[0] // k) for k in _STRIDES}
    content = bytearray(onnx)
    for shape in _shapes(memoryview(content)):
        dimensions = list(_fields(shape, _DIMENSION))
        if len(dimensions) == 4 and all(each[:1] == _FIXED_LENGTH_TAG for each in dimensions):
            batch, _, rows, columns = (read_varint(each, 1)[0] for each in dimensions)
            for dimension, length in zip(
                dimensions[2:], maps.get((batch, rows, columns), ()), strict=False
            ):
                _overwrite(dimension, length)
    return bytes(content)


def _shapes(model: memoryview) -> Iterator[memoryview]:
    for graph in _fields(model, _GRAPH):
        for value in _fields(graph, *_VALUES):
            for kind in _fields(value, _TYPE):
                for tensor in _fields(kind, _TENSOR_TYPE):
                    yield from _fields(tensor, _SHAPE)


def _fields(message: memoryview, *numbers: int) -> Iterator[memoryview]:
    return (content for number, content in nested_fields(message) if number in numbers)


def _overwrite(dimension: memoryview, length: int) -> None:
    """Protobuf allows a number more bytes than it needs, so nothing else has to move."""
    _, end = read_varint(dimension, 1)
    for at in range(1, end):
        length, low_bits = divmod(length, 0x80)
        dimension[at] = low_bits | (0x80 if at < end - 1 else 0)
