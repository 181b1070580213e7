"""Walking protobuf's encoding, since the flight install has no `onnx` package to parse a graph.

Damaged bytes raise a `LookupError`.
"""

from collections.abc import Iterator

_VARINT, _NESTED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def nested_fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and content of each field that is a message, a text or bytes."""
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
    """The number that starts at this offset, and the offset after it."""
    value = 0
    for count in range(10):
        byte = message[at + count]
        value |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return value, at + count + 1
    raise IndexError("a number is too long")
