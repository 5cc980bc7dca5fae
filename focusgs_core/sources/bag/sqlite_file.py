"""rosbag2's sqlite3 files, whole or cut off."""

import sqlite3
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from focusgs_core.sources.bag.storage import Channel, DamagedError, Record

MAGIC = b"SQLite format 3\0"


class SqliteFile:
    def __init__(self, path: Path) -> None:
        # A recorder that was killed leaves its last messages in a log beside the file, which `immutable` would skip.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True, check_same_thread=False)
        self.channels: dict[int, Channel] = {}
        self._whole, self._page_size = False, 0
        with suppress(sqlite3.Error, UnicodeDecodeError):
            self._database.execute("PRAGMA writable_schema = ON")  # lets a file be shorter than its header says
            (self._page_size,) = self._database.execute("PRAGMA page_size").fetchone()
            for key, topic, kind, encoding in self._database.execute(
                "SELECT id, name, type, serialization_format FROM topics"
            ):
                self.channels[key] = Channel(str(topic), str(kind), str(encoding))
            for (key,) in self._database.execute("SELECT topic_id FROM messages"):
                if key in self.channels:
                    self.channels[key].count += 1
            (pages,) = self._database.execute("PRAGMA page_count").fetchone()
            self._whole = mode == "mode=ro" or path.stat().st_size >= pages * self._page_size

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        try:
            if self._whole:
                yield from self._rows(topics, "timestamp, id")
                return
            # The index by time may lie in the lost part. And sqlite pads half a page with zeros, so a row is
            # trusted only once a page's worth of rows has followed it.
            held: deque[Record] = deque()
            for record in self._rows(topics, "id"):
                held.append(record)
                while sum(len(later.data) for later in islice(held, 1, None)) >= self._page_size:
                    yield held.popleft()
        except (sqlite3.Error, TypeError, UnicodeDecodeError) as error:
            raise DamagedError(f"it is cut off or corrupt ({error})") from error
        raise DamagedError("it is cut off")

    def _rows(self, topics: Collection[str], order: str) -> Iterator[Record]:
        keys = ",".join(str(int(key)) for key, channel in self.channels.items() if channel.topic in topics)
        # Only ids are sorted, never pictures.
        query = f"SELECT id, timestamp, topic_id FROM messages WHERE topic_id IN ({keys}) ORDER BY {order}"
        for row, time_ns, key in self._database.execute(query):
            (data,) = self._database.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
            yield Record(int(time_ns), self.channels[key], data)

    def close(self) -> None:
        self._database.close()
