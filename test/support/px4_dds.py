"""PX4's own messages with no ROS, serialised by rosbags from the stand-in definitions."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

DEFINITIONS = {
    f"px4_msgs/msg/{path.stem}": path.read_text()
    for path in Path(__file__).with_name("px4_msgs").glob("msg/*.msg")
}
TOPICS = {
    "VehicleLocalPosition": "vehicle_local_position_v1",
    "VehicleGlobalPosition": "vehicle_global_position",
    "VehicleAttitude": "vehicle_attitude",
    "VehicleStatus": "vehicle_status_v4",
    "GimbalDeviceAttitudeStatus": "gimbal_device_attitude_status",
}


def typestore_of(definitions):
    store = get_typestore(Stores.EMPTY)
    for type_name, text in definitions.items():
        store.register(get_types_from_msg(text, type_name))
    return store


STORE = typestore_of(DEFINITIONS)


def _fields(store, type_name):
    """Each field's name, base type and array length, which is 0 for a single value."""
    for field, (kind, details) in store.fielddefs[type_name][1]:
        base, count = (details[0][1], details[1]) if kind is Nodetype.ARRAY else (details, 0)
        yield field, base[0], count


def serialise(name, store=STORE, **given):
    """Fields that are not given are zero."""
    type_name = f"px4_msgs/msg/{name}"
    fields = {}
    for field, base, count in _fields(store, type_name):
        value = given.get(field, [0] * count if count else 0)
        fields[field] = np.array(value, base) if count else value
    return bytes(store.serialize_cdr(store.types[type_name](**fields), type_name))


def wxyz(xyzw):
    return [xyzw[3], *xyzw[:3]]


def fake_px4_msgs():
    """What `import px4_msgs.msg` would give, as far as reading a bag goes."""
    idl = {"bool": "boolean", "float32": "float", "float64": "double"}

    def message_class(type_name):
        constants, _ = STORE.fielddefs[type_name]
        types = {
            field: f"{idl[base]}[{count}]" if count else idl.get(base, base)
            for field, base, count in _fields(STORE, type_name)
        }
        members = {name: value for name, _, value in constants}
        return type("Message", (), {"get_fields_and_field_types": lambda: types, **members})

    return SimpleNamespace(**{name: message_class(f"px4_msgs/msg/{name}") for name in TOPICS})
