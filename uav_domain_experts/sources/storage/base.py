"""What every kind of bag file offers."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, Protocol

from uav_domain_experts.messages.codecs import Bytes

MAX_RECORD_BYTES = 2**30
"""1 GiB. A larger chunk or message is taken for damage, and is not read."""

BLOCK_BYTES = 2**20

Report = Callable[[str], None]


class Damaged(Exception):
    """Part of a file cannot be read. The rest may still be."""


def read_at(file: BinaryIO, start: int, length: int) -> bytes:
    if length > MAX_RECORD_BYTES:
        raise Damaged(f"{length:,} bytes are past the limit of {MAX_RECORD_BYTES:,}")
    return os.pread(file.fileno(), length, start)


@dataclass(frozen=True, slots=True)
class Topic:
    """`definition` is the type's .msg text, where the bag has it."""

    name: str
    type: str
    count: int
    definition: str = field(default="", compare=False, repr=False)


class Stored(NamedTuple):
    arrival_ns: int
    topic: Topic
    payload: Bytes


class Block(NamedTuple):
    """A run of messages that is read at once: file offsets, or row numbers, `start` to `stop`."""

    first_ns: int
    start: int
    stop: int


class StorageFile(Protocol):
    @property
    def topics(self) -> Collection[Topic]:
        """One name may appear more than once."""

    @property
    def blocks(self) -> Sequence[Block]: ...

    def read(self, block: Block, names: Collection[str]) -> Iterator[Stored]:
        """The block's messages on the topics `names`, in any order."""

    def close(self) -> None: ...
