"""Decompression that stops at a limit."""

import bz2
import io
from pathlib import Path

import lz4.frame  # type: ignore[import-untyped]
import zstandard

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages.codecs import Bytes
from uav_domain_experts.sources.storage.base import MAX_RECORD_BYTES, Damaged

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_RATIO = 1000
"""How many times its size a file may unpack to, beyond one record. Images give under ten."""

_STEP_BYTES = 2**17


def decompress(data: Bytes, method: str, size: int) -> Bytes:
    """A chunk that says it holds `size` bytes."""
    if size > MAX_RECORD_BYTES:
        raise Damaged(f"a chunk of {size:,} bytes is past the limit of {MAX_RECORD_BYTES:,}")
    try:
        if method == "zstd":
            with zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True) as zstd:
                result: bytes = zstd.read(size)
        elif method == "lz4":
            result = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
        elif method == "bz2":
            result = bz2.BZ2Decompressor().decompress(data, size)
        else:
            raise Damaged(f"the compression {method!r} is not supported")
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise Damaged(f"a chunk does not decompress: {error}") from None
    if len(result) != size:
        raise Damaged(f"a chunk should hold {size:,} bytes, and holds {len(result):,}")
    return result


def decompress_message(data: Bytes) -> Bytes:
    """A payload of `ros2 bag record --compression-mode message`."""
    result = io.BytesIO()
    try:
        for piece in zstandard.ZstdDecompressor().read_to_iter(data):
            result.write(piece)
            if result.tell() > MAX_RECORD_BYTES:
                raise Damaged(f"a message is past the limit of {MAX_RECORD_BYTES:,} bytes")
    except zstandard.ZstdError as error:
        raise Damaged(f"a message does not decompress: {error}") from None
    return result.getbuffer()


def decompress_file(source: Path, destination: Path) -> None:
    """Write as much as decompresses. If that is not all, reading the result will tell."""
    limit_bytes = MAX_RECORD_BYTES + MAX_RATIO * source.stat().st_size
    with source.open("rb") as packed, destination.open("wb") as plain:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        try:
            while piece := reader.read(_STEP_BYTES):
                if plain.tell() + len(piece) > limit_bytes:
                    raise SourceError(
                        f"{source} unpacks to more than the limit of {limit_bytes:,} bytes"
                    )
                plain.write(piece)
        except zstandard.ZstdError as error:
            raise Damaged(f"it decompresses only to byte {plain.tell():,}: {error}") from None
