"""The message types that we read and write without a ROS install."""

from functools import cache
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

DEFINITIONS = Path(__file__).with_name("definitions")
"""The few vision_msgs and mavros_msgs types that we use, as `package/msg/Type.msg`."""


@cache
def typestore(layout: Stores = Stores.ROS2_JAZZY) -> Typestore:
    """The standard types of one ROS release, and ours. It is shared: register nothing in it."""
    store = get_typestore(layout)
    for path in sorted(DEFINITIONS.glob("*/msg/*.msg")):
        name = path.relative_to(DEFINITIONS).with_suffix("").as_posix()
        store.register(get_types_from_msg(path.read_text(encoding="utf-8"), name))
    return store
