"""How one part of a running node is doing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum


class Level(IntEnum):
    """The numbers are those of diagnostic_msgs."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True, slots=True)
class Status:
    """A problem is logged whenever its `message` changes, so counts belong in `values`."""

    name: str
    level: Level
    message: str
    values: Mapping[str, str] = field(default_factory=dict)
