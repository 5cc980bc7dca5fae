"""What the bag formats share. They are read here, not by rosbags, whose readers refuse a file that was cut off and
Foxglove's MCAP, and keep an index of every message of a ROS 1 bag in memory."""

import bz2
import heapq
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RECORD_BYTES = 2**30
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS = {"zstd": zstd.ZstdDecompressor, "lz4": lz4.frame.LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}


class DamagedError(Exception):
    """Nothing more can be read from this file."""


@dataclass(eq=False)
class Channel:
    topic: str
    type: str
    encoding: str  # cdr, ros1, protobuf, json, ...
    schema: bytes = b""
    count: int = 0


class Record(NamedTuple):
    time_ns: int
    channel: Channel
    data: bytes | memoryview


class Storage(Protocol):
    channels: dict[int, Channel]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """In order of time. Raises DamagedError after the last whole one, if the file ends badly."""


def read_at_most(file: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise DamagedError(f"a record of {size} bytes is over the limit of {MAX_RECORD_BYTES}")
    return file.read(size)


def file_size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def decompress(data: bytes | memoryview, method: str) -> memoryview:
    """As much as there is, if the data is cut off."""
    if method in ("", "none"):
        return memoryview(data)
    if method not in _DECOMPRESSORS:
        raise DamagedError(f"its compression {method!r} is not known")
    try:
        # lz4 sets aside as much memory as it may return, so the limit is approached in steps.
        unpacker, parts = _DECOMPRESSORS[method](), bytearray()
        parts += unpacker.decompress(bytes(data), 2**22)
        while not (unpacker.eof or unpacker.needs_input):
            parts += unpacker.decompress(b"", 2**22)
            if len(parts) > MAX_RECORD_BYTES:
                raise DamagedError(f"a chunk is over the limit of {MAX_RECORD_BYTES} bytes")
        return memoryview(parts)
    except (zstd.ZstdError, RuntimeError, OSError) as error:
        raise DamagedError(f"a chunk cannot be unpacked: {error}") from error


def in_time_order(chunks: Iterable[tuple[int, int]], read: Callable[[int], Iterable[Record]]) -> Iterator[Record]:
    """Merge chunks, given as (start time, offset), holding only those that overlap in time."""
    heap: list[tuple[int, int, int, Record]] = []
    for start_ns, offset in sorted(chunks):
        while heap and heap[0][0] < start_ns:
            yield heapq.heappop(heap)[-1]
        for index, record in enumerate(read(offset)):
            heapq.heappush(heap, (record.time_ns, offset, index, record))
    while heap:
        yield heapq.heappop(heap)[-1]
