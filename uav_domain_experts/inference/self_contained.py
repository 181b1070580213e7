"""Whether an ONNX graph holds all its tensors. A runtime would open any file that one names.

It would also run the compiled engine in an EPContext node, so a graph with one does not count.
The flight install has no `onnx` package, so this walks the protobuf encoding itself.
"""

from collections.abc import Iterator

_LOCATION = b"location"
_COMPILED = b"EPContext"
_OP_TYPE_FIELD, _EXTERNAL_DATA_FIELD = 4, 13
_VARINT, _NESTED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}

_PARTS = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
"""For each message of onnx.proto, the numbers of the fields through which a tensor is reached."""


def is_self_contained(onnx: bytes) -> bool:
    """False also where the bytes are too damaged to tell."""
    if _LOCATION not in onnx and _COMPILED not in onnx:
        return True
    pending = [("model", memoryview(onnx))]
    try:
        while pending:
            kind, message = pending.pop()
            for number, content in nested_fields(message):
                if kind == "tensor" and number == _EXTERNAL_DATA_FIELD:
                    return False
                if kind == "node" and number == _OP_TYPE_FIELD and content == _COMPILED:
                    return False
                if number in _PARTS[kind]:
                    pending.append((_PARTS[kind][number], content))
    except LookupError:
        return False
    return True


def nested_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(message):
        tag, at = read_varint(message, at)
        number, wire_type = divmod(tag & 0xFFFFFFFF, 8)  # Protobuf drops a tag's higher bits.
        if wire_type == _VARINT:
            _, at = read_varint(message, at)
        elif wire_type == _NESTED:
            length, at = read_varint(message, at)
            yield number, message[at : at + length]
            at += length
        else:
            at += _FIXED_BYTES[wire_type]
    if at > len(message):
        raise IndexError("a field runs past the end of its message")


def read_varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        byte = message[at + count]
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, at + count + 1
    raise IndexError("a number is too long")
