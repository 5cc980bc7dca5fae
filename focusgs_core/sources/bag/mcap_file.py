"""MCAP files, indexed or cut off (https://mcap.dev/spec)."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from struct import error as StructError
from struct import iter_unpack, unpack, unpack_from
from typing import BinaryIO

from focusgs_core.sources.bag.storage import (
    Channel,
    DamagedError,
    Record,
    decompress,
    file_size,
    in_time_order,
    read_at_most,
)

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 8, 11, 15
_PREFIX = 9  # bytes of opcode and length


class McapFile:
    def __init__(self, file: BinaryIO) -> None:
        self.channels: dict[int, Channel] = {}
        self._file = file
        self._schemas: dict[int, tuple[str, bytes]] = {}
        self._chunks: list[tuple[int, int]] = []
        with suppress(DamagedError, StructError):
            self._read_summary()
        if not (self._chunks and any(channel.count for channel in self.channels.values())):
            self._chunks.clear()
            self.channels.clear()
            with suppress(DamagedError, StructError):
                for record in self._messages(len(MAGIC)):
                    record.channel.count += 1

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        def wanted(offset: int) -> Iterator[Record]:
            records = self._messages(offset, single=bool(self._chunks))
            return (record for record in records if record.channel.topic in topics)

        # A file with no index is as its recorder left it, so in order.
        return in_time_order(self._chunks, wanted) if self._chunks else wanted(len(MAGIC))

    def _read_summary(self) -> None:
        self._file.seek(max(0, file_size(self._file) - 28))
        start, _, _, magic = unpack("<QQI8s", self._file.read())
        counts: dict[int, int] = {}
        for opcode, body in self._outer_records(start) if magic == MAGIC and start else ():
            self._define(opcode, body)
            if opcode == _CHUNK_INDEX:
                self._chunks.append(unpack_from("<Q8xQ", body))
            elif opcode == _STATISTICS:
                counts = dict(iter_unpack("<HQ", _sized(body, 42)[0]))
        for key, channel in self.channels.items():
            channel.count = counts.get(key, 0)

    def _outer_records(self, offset: int) -> Iterator[tuple[int, memoryview]]:
        while True:
            self._file.seek(min(offset, file_size(self._file)))
            prefix = self._file.read(_PREFIX)
            opcode, size = unpack("<BQ", prefix) if len(prefix) == _PREFIX else (0, 0)
            if opcode in (_FOOTER, _DATA_END):
                return
            body = memoryview(read_at_most(self._file, size))
            if len(body) == size or opcode == _CHUNK:
                yield opcode, body
            if not opcode or len(body) < size:
                raise DamagedError("it is cut off")
            offset += _PREFIX + size

    def _messages(self, offset: int, single: bool = False) -> Iterator[Record]:
        for outer in self._outer_records(offset):
            for opcode, body in _chunk_records(outer[1]) if outer[0] == _CHUNK else [outer]:
                self._define(opcode, body)
                if opcode == _MESSAGE:
                    key, time_ns = unpack_from("<H4xQ", body)
                    if key in self.channels:
                        yield Record(time_ns, self.channels[key], bytes(body[22:]))
            if single:
                return

    def _define(self, opcode: int, body: memoryview) -> None:
        if opcode == _SCHEMA:
            name, end = _sized(body, 2)
            self._schemas[unpack_from("<H", body)[0]] = _text(name), _sized(body, _sized(body, end)[1])[0]
        elif opcode == _CHANNEL:
            key, schema_key = unpack_from("<HH", body)
            (topic, end), (kind, schema) = _sized(body, 4), self._schemas.get(schema_key, ("", b""))
            self.channels.setdefault(key, Channel(_text(topic), kind, _text(_sized(body, end)[0]), schema))


def _chunk_records(chunk: memoryview) -> Iterator[tuple[int, memoryview]]:
    size, checksum = unpack_from("<16xQI", chunk)
    method, start = _sized(chunk, 28)
    packed_size, packed = unpack_from("<Q", chunk, start)[0], chunk[start + 8 :]
    data, offset = decompress(packed[:packed_size], _text(method)), 0
    if len(packed) >= packed_size and (len(data) != size or (checksum and zlib.crc32(data) != checksum)):
        raise DamagedError("a chunk is corrupt")
    while offset + _PREFIX <= len(data):
        opcode, length = unpack_from("<BQ", data, offset)
        offset += _PREFIX + length
        if offset <= len(data):
            yield opcode, data[offset - length : offset]


def _sized(body: memoryview, offset: int) -> tuple[bytes, int]:
    end = offset + 4 + unpack_from("<I", body, offset)[0]
    return bytes(body[offset + 4 : end]), end


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
