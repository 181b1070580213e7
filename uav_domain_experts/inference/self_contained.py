"""Whether an ONNX graph holds all its tensors. A runtime would open any file that one names.

It would also run the compiled engine in an EPContext node, so a graph with one does not count.
"""

from uav_domain_experts.inference.protobuf import nested_fields

_LOCATION = b"location"
_COMPILED = b"EPContext"
_OP_TYPE_FIELD, _EXTERNAL_DATA_FIELD = 4, 13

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
