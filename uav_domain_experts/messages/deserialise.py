"""Serialised messages as objects, with our own definitions and no ROS install.

A bag's definitions never reach a typestore, which would turn them into Python code.
"""

from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores
from rosbags.typesys.store import Typestore

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages import px4
from uav_domain_experts.messages.codecs import Bytes
from uav_domain_experts.messages.types import typestore

_GREW_IN_JAZZY = "sensor_msgs/msg/Range"
_MALFORMED = (SerdeError, AssertionError, IndexError)


def deserialise(data: Bytes, type_name: str, definition: str = "") -> Any:
    """Arrays in the result are views of `data`. Only px4_msgs uses a bag's `definition`."""
    if px4.is_px4(type_name):
        return px4.layout(type_name, definition).read(data)
    try:
        return _store_for(data, type_name).deserialize_cdr(data, type_name)
    except _MALFORMED as error:
        raise SourceError(f"{len(data)} bytes are not a {type_name}: {error}") from None


def from_ros1(data: Bytes, type_name: str) -> Bytes:
    """A ROS 1 message as CDR. The types that we read have Humble's fields in ROS 1."""
    store = _knowing(type_name, Stores.ROS2_HUMBLE)
    try:
        return store.ros1_to_cdr(data, type_name)
    except _MALFORMED as error:
        raise SourceError(f"{len(data)} bytes are not a ROS 1 {type_name}: {error}") from None


def definition_of(data: Bytes, type_name: str) -> str:
    """The text that a bag stores with messages like this one."""
    if px4.is_px4(type_name):
        return px4.layout(type_name).definition
    return _store_for(data, type_name).generate_msgdef(type_name, ros_version=2)[0]


def _store_for(data: Bytes, type_name: str) -> Typestore:
    """The definitions of the ROS release that wrote this message."""
    store = _knowing(type_name, Stores.ROS2_JAZZY)
    if type_name == _GREW_IN_JAZZY:
        try:
            store.deserialize_cdr(data, type_name)
        except SerdeError:
            return typestore(Stores.ROS2_HUMBLE)
    return store


def _knowing(type_name: str, layout: Stores) -> Typestore:
    store = typestore() if layout is Stores.ROS2_JAZZY else typestore(layout)
    if type_name not in store.types:
        raise SourceError(f"there is no definition of the message type {type_name}")
    return store
