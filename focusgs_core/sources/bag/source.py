"""A bag as RigFrames, through the same ingest as the live node's."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from struct import error as StructError

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.ingest.messages import SECOND, Message, typestore
from focusgs_core.ingest.rig import RigIngest
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.status import RigStatus
from focusgs_core.ingest.topics import absolute
from focusgs_core.sources.bag import foxglove
from focusgs_core.sources.bag.files import bag_files, open_storage
from focusgs_core.sources.bag.ros1_file import modern_type
from focusgs_core.sources.bag.storage import ZSTD_MAGIC, Channel, DamagedError, Record, decompress

log = logging.getLogger(__name__)
_MOST_PROBLEMS_SHOWN = 3


class BagSource:
    """ROS 1, ROS 2 or Foxglove; a file or a folder. Each pass reads it afresh, in constant memory."""

    def __init__(
        self, path: Path | str, settings: IngestSettings | None = None, warn: Callable[[str], object] = log.warning
    ) -> None:
        self.path, self.settings, self._warn = Path(path), settings, warn
        self.damage: list[str] = []  # what the latest pass found wrong with the files
        self._files = bag_files(self.path)
        self._topics: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        foreign = set()
        for file in self._files:
            with open_storage(file) as storage:
                for channel in storage.channels.values():
                    if channel.count and (kind := _ros_type(channel)):
                        self._topics.setdefault(absolute(channel.topic), kind)
                        self._counts[absolute(channel.topic)] += channel.count
                    elif channel.count and "Image" in channel.type:
                        foreign.add(f"{channel.type} in {channel.encoding}")
        self._ingest = RigIngest(settings, keep_order=True, inform=log.info)
        images = [one.topic for one in self._ingest.discover(self._topics) if one.role == "image"]
        if not images:
            raise InputError(f"{self.path}: {self._why_no_camera(foreign)}")
        self._length = sorted(self._counts[topic] for topic in images)[len(images) // 2]

    def __length_hint__(self) -> int:
        return self._length

    @property
    def world_frame(self) -> str:
        return self._ingest.world_frame

    def status(self) -> RigStatus:
        """Of the latest pass."""
        return self._ingest.status()

    def __iter__(self) -> Iterator[RigFrame]:
        ingest = self._ingest = RigIngest(self.settings, keep_order=True, inform=log.debug, warn=self._warn)
        self.damage = []
        wanted = {(one.topic, one.type) for one in ingest.discover(self._topics)}
        unreadable: set[str] = set()
        for time_ns, channel, data in self._records(wanted):
            try:
                message = _decode(channel, data)
            except Exception as error:  # each of three decoders has its own kinds
                if channel.topic not in unreadable:
                    unreadable.add(channel.topic)
                    self._report(
                        f"{self.path}: messages on {channel.topic} are no {channel.type} and are skipped: {error}"
                    )
            else:
                yield from ingest.add(absolute(channel.topic), message, time_ns)
        yield from ingest.finish()
        self._sum_up(ingest.status())

    def _records(self, wanted: Collection[tuple[str, str]]) -> Iterator[Record]:
        start_ns, end_ns = None, 0
        for file in self._files:
            with open_storage(file) as storage:
                channels = {one for one in storage.channels.values() if (absolute(one.topic), _ros_type(one)) in wanted}
                try:
                    for record in storage.records({channel.topic for channel in channels}):
                        start_ns, end_ns = record.time_ns if start_ns is None else start_ns, record.time_ns
                        if record.channel in channels:
                            yield record
                except (DamagedError, StructError, KeyError) as error:
                    cause = error if isinstance(error, DamagedError) else "it is cut off or corrupt"
                    where = (
                        f"{(end_ns - (start_ns or end_ns)) / SECOND:.2f} s into the bag (time {end_ns / SECOND:.2f})"
                    )
                    self._report(f"{file} ends early, {where}: {cause}; the whole frames before that are used")

    def _report(self, text: str) -> None:
        self.damage.append(text)
        self._warn(text)

    def _sum_up(self, status: RigStatus) -> None:
        if not status.frames:
            causes = [*self.damage, *status.problems] or ["its images form no whole set"]
            more = len(causes) - _MOST_PROBLEMS_SHOWN
            lines = causes[:_MOST_PROBLEMS_SHOWN] + [f"and {more} more; `focusgs check` lists all"] * (more > 0)
            raise InputError("\n  ".join([f"{self.path} gives no frame:", *lines]))
        if status.partial_frames or status.dropped:
            dropped = "".join(f"; {count} {cause} sets were dropped" for cause, count in status.dropped.items())
            self._warn(f"{self.path}: {status.partial_frames} of {status.frames} frames lack a camera{dropped}")
        if absent := self._ingest.missing_cameras:
            self._warn(f"{self.path}: {absent}")

    def _why_no_camera(self, foreign: set[str]) -> str:
        if foreign:
            return f"its images are {', '.join(sorted(foreign))}, which cannot be read; convert it to a ROS 2 bag (cdr)"
        if not self._topics:
            return "it holds no message that can be read; it is empty, or was cut off at its start"
        problem = self._ingest.missing_cameras or "no topic is an Image or CompressedImage"
        return f"{problem}. Its topics: {', '.join(sorted(self._topics)[:30])}"


def _ros_type(channel: Channel) -> str:
    """Empty if its messages cannot be read."""
    if channel.encoding == "protobuf":
        return foxglove.TWINS.get(channel.type, ("",))[0]
    return modern_type(channel.type) if channel.encoding in ("cdr", "ros1") else ""


def _decode(channel: Channel, data: bytes | memoryview) -> Message:
    if channel.encoding == "protobuf":
        return foxglove.decode(channel.type, channel.schema, bytes(data))
    if channel.encoding == "ros1":
        return typestore(ros1=True).deserialize_ros1(data, _ros_type(channel))
    # No CDR message starts like this, so it is one of a bag that is compressed message by message.
    plain = decompress(data, "zstd") if data[:4] == ZSTD_MAGIC else data
    return typestore().deserialize_cdr(plain, _ros_type(channel))
