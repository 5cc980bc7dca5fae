"""ROS 1 bags of format 2.0, indexed or cut off."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from io import BytesIO
from struct import error as StructError
from struct import iter_unpack, unpack, unpack_from
from typing import BinaryIO

from focusgs_core.ingest.messages import SECOND, TRANSFORMS
from focusgs_core.sources.bag.storage import (
    MAX_RECORD_BYTES,
    Channel,
    DamagedError,
    Record,
    decompress,
    file_size,
    in_time_order,
    read_at_most,
)

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"

Fields = dict[bytes, bytes]


class Ros1File:
    def __init__(self, file: BinaryIO) -> None:
        self.channels: dict[int, Channel] = {}
        self._file = file
        self._chunks: list[tuple[int, int]] = []
        try:
            self._read_index()
        except (DamagedError, StructError, KeyError):
            self._chunks.clear()
            self.channels.clear()
            with suppress(DamagedError, StructError, KeyError):
                for record in self._messages(len(MAGIC)):
                    record.channel.count += 1

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        def wanted(offset: int) -> Iterator[Record]:
            records = self._messages(offset, single=bool(self._chunks))
            return (record for record in records if record.channel.topic in topics)

        if self._chunks:
            yield from in_time_order(self._chunks, wanted)
        else:
            yield from wanted(len(MAGIC))
            raise DamagedError("it is cut off")

    def _read_index(self) -> None:
        self._file.seek(len(MAGIC))
        header = next(_records(self._file), ({}, b""))[0]
        self._file.seek(min(_number(header[b"index_pos"]) or file_size(self._file), file_size(self._file)))
        for fields, data in _records(self._file):
            self._define(fields, data)
            if fields[b"op"] == _CHUNK_INFO:
                self._chunks.append((_time_ns(fields[b"start_time"]), _number(fields[b"chunk_pos"])))
                for key, count in iter_unpack("<II", data):
                    self.channels[key].count += count
        if not self._chunks or len(self._chunks) != _number(header[b"chunk_count"]):
            raise DamagedError("it has no index")

    def _messages(self, offset: int, single: bool = False) -> Iterator[Record]:
        self._file.seek(offset)
        for outer, packed in _records(self._file):
            if outer[b"op"] == _CHUNK:
                # A recorder writes a chunk's size last, so the chunk that it died in claims to be empty.
                packed = packed or read_at_most(self._file, min(file_size(self._file), MAX_RECORD_BYTES))
                for fields, data in _records(
                    BytesIO(decompress(packed, outer[b"compression"].decode(errors="replace")))
                ):
                    self._define(fields, data)
                    if fields[b"op"] == _MESSAGE and (channel := self.channels.get(_number(fields[b"conn"]))):
                        yield Record(_time_ns(fields[b"time"]), channel, data)
            if single:
                return

    def _define(self, fields: Fields, data: bytes) -> None:
        if fields[b"op"] == _CONNECTION:
            topic, kind = (text.decode(errors="replace") for text in (fields[b"topic"], _fields(data)[b"type"]))
            self.channels.setdefault(_number(fields[b"conn"]), Channel(topic, modern_type(kind), "ros1"))


def modern_type(kind: str) -> str:
    return TRANSFORMS if kind == "tf/tfMessage" else kind if "/msg/" in kind else kind.replace("/", "/msg/")


def _records(file: BinaryIO) -> Iterator[tuple[Fields, bytes]]:
    """Whole records, and what there is of a last chunk."""
    while header := read_at_most(file, _number(file.read(4))):
        size_bytes = file.read(4)
        if len(size_bytes) < 4:
            return
        fields, data = _fields(header), read_at_most(file, _number(size_bytes))
        if len(data) == _number(size_bytes) or fields[b"op"] == _CHUNK:
            yield fields, data


def _fields(header: bytes) -> Fields:
    fields, offset = {}, 0
    while offset < len(header):
        start, offset = offset + 4, offset + 4 + unpack_from("<I", header, offset)[0]
        name, _, value = header[start:offset].partition(b"=")
        fields[name] = value
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _time_ns(data: bytes) -> int:
    seconds, nanoseconds = unpack("<II", data)
    return seconds * SECOND + nanoseconds
