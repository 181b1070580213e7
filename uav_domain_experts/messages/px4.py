"""Reading px4_msgs, whose layouts change with the firmware.

So we have no definitions of our own, and take a bag's or those of the px4_msgs that is installed.
They hold only numbers, which `struct` reads: no code is made from a definition.
"""

import struct
from functools import lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages.codecs import Bytes

LOCAL_POSITION = "px4_msgs/msg/VehicleLocalPosition"
GLOBAL_POSITION = "px4_msgs/msg/VehicleGlobalPosition"
ATTITUDE = "px4_msgs/msg/VehicleAttitude"
STATUS = "px4_msgs/msg/VehicleStatus"
GIMBAL = "px4_msgs/msg/GimbalDeviceAttitudeStatus"

INSTALL_ADVICE = "build and source the px4_msgs release that matches the firmware"

_NEEDED = {
    LOCAL_POSITION: "z z_valid vx vy vz v_xy_valid v_z_valid dist_bottom dist_bottom_valid",
    GLOBAL_POSITION: "lat lon",
    ATTITUDE: "q",
    STATUS: "arming_state takeoff_time",
    GIMBAL: "q device_flags failure_flags",
}
_SINCE_1_16 = {"lat_lon_valid": True, "gimbal_device_id": 0}
"""What these fields read as where a release lacks them."""

_CODES = {
    **{"bool": "?", "byte": "B", "char": "B", "float32": "f", "float64": "d"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}
_FROM_IDL = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}
_LITTLE_ENDIAN_CDR = b"\0\1"
_HEADER_BYTES = _PADDED_TO_BYTES = 4
_MAX_DEFINITION_CHARS = 2**16


class Layout:
    """Where one release of a message keeps the fields that we use. Raises `SourceError`."""

    def __init__(self, type_name: str, definition: str) -> None:
        self.type_name, self.definition = type_name, definition
        needed = ["timestamp", *_NEEDED[type_name].split()]
        self._slots: dict[str, int | slice] = {}
        codes, size, values = "<", 0, 0
        for name, code, count in _fields(type_name, definition):
            padding = -size % struct.calcsize(code)
            length = count * struct.calcsize(code)
            size += padding + length
            if name in (*needed, *_SINCE_1_16) and count == (4 if name == "q" else 1):
                self._slots[name] = values if count == 1 else slice(values, values + count)
                codes += f"{padding}x{count}{code}"
                values += count
            else:
                codes += f"{padding + length}x"
        if lacking := [name for name in needed if name not in self._slots]:
            raise SourceError(f"this release of {type_name} has no {', '.join(lacking)}")
        self._struct = struct.Struct(codes)

    def read(self, data: Bytes) -> SimpleNamespace:
        """Another release's message nearly always has another length, and is refused for it."""
        length, expected = len(data) - _HEADER_BYTES, self._struct.size
        if not 0 <= length - expected < _PADDED_TO_BYTES or data[:2] != _LITTLE_ENDIAN_CDR:
            raise SourceError(
                f"{self.type_name} should have {expected} bytes, and came with {length}: "
                f"{INSTALL_ADVICE}"
            )
        values = self._struct.unpack_from(data, _HEADER_BYTES)
        fields = {name: values[slot] for name, slot in self._slots.items()}
        return SimpleNamespace(**_SINCE_1_16 | fields)


def is_px4(type_name: str) -> bool:
    """Whether this is one of the px4_msgs types that we read."""
    return type_name in _NEEDED


def installed_version(type_name: str) -> int:
    """The installed type's MESSAGE_VERSION. It is 0 before PX4 1.16, and with no px4_msgs."""
    return int(getattr(_installed(type_name), "MESSAGE_VERSION", 0))


def layout(type_name: str, definition: str = "") -> Layout:
    """By a bag's `definition`, or else by the installed px4_msgs. Raises `SourceError`."""
    if definition:
        return _layout_of_text(type_name, definition)
    if (message_class := _installed(type_name)) is None:
        raise SourceError(f"{type_name} is not installed: {INSTALL_ADVICE}")
    return _layout_of_class(type_name, message_class)


def _installed(type_name: str) -> Any:
    try:
        return getattr(import_module("px4_msgs.msg"), type_name.rpartition("/")[2], None)
    except ImportError:
        return None


_layout_of_text = lru_cache(maxsize=32)(Layout)


@lru_cache(maxsize=32)
def _layout_of_class(type_name: str, message_class: Any) -> Layout:
    lines = []
    for name, idl_type in message_class.get_fields_and_field_types().items():
        base, bracket, count = idl_type.partition("[")
        lines.append(f"{_FROM_IDL.get(base, base)}{bracket}{count} {name}\n")
    return Layout(type_name, "".join(lines))


def _fields(type_name: str, definition: str) -> list[tuple[str, str, int]]:
    """Each field's name, `struct` code and number of values."""
    # A detector that flies on MAVROS starts without rosbags.
    from rosbags.interfaces import Nodetype
    from rosbags.typesys import TypesysError, get_types_from_msg

    if len(definition) > _MAX_DEFINITION_CHARS:
        raise SourceError(f"the definition of {type_name} is over {_MAX_DEFINITION_CHARS} long")
    try:
        declared: list[tuple[str, Any]] = get_types_from_msg(definition, type_name)[type_name][1]
    except (TypesysError, RecursionError):
        raise SourceError(f"the definition of {type_name} cannot be read") from None
    fields = []
    for name, (kind, details) in declared:
        (kind, details), count = details if kind is Nodetype.ARRAY else ((kind, details), 1)
        if kind is not Nodetype.BASE or details[0] not in _CODES or not 0 < count < 2**16:
            raise SourceError(f"{name} in {type_name} is not a number, or a short array of them")
        fields.append((name, _CODES[details[0]], count))
    return fields
