"""Plays any source to the node: waits until the node listens, then publishes the frames and /clock."""

import logging
import struct
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import Field
from rclpy.node import Node
from rclpy.publisher import Publisher

from focusgs_core.ingest.messages import COMPRESSED_IMAGE, SECOND
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.bag_messages import TimedMessage, build, header
from focusgs_core.outputs.messages.kinds import serialize
from focusgs_core.outputs.recording import frame_messages
from focusgs_core.settings import Settings
from focusgs_core.sources import open_source
from focusgs_ros.parameters import Parameters
from focusgs_ros.publishers import create_publisher
from focusgs_ros.session import Stopped, log_through, result_of, run_session

_log = logging.getLogger("focusgs_ros.player")
_CLOCK = "rosgraph_msgs/msg/Clock"
_CLOCK_PERIOD_S = 0.05
_LOOP_GAP_NS = SECOND // 2
_SETTLE_S = 2.0  # for the last subscriptions, if the node takes only some of the topics
_MOST_KEPT_BYTES = 256 * 2**20  # a source up to this size is read only once, however often it loops


class PlayerSettings(Settings):
    source: str
    """A bag, a nuScenes root, a clip folder, or street[:SEED]."""
    config: str = ""
    """The node's parameter file. It says which messages of a bag make up the rig."""
    loop: bool = False
    """Start again at the end."""
    rate: float = Field(1.0, gt=0)
    """Speed of playing; 1 is real time."""
    wait_for: str = "focusgs"
    """The name of the node that must listen before playing starts."""


class Player(Node):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("focusgs_player", start_parameter_services=False)
        log_through(self)
        self._stop = stop
        self._settings = Parameters(self, PlayerSettings).settings
        self._topics: dict[str, Publisher] = {}
        self._clock_publisher = create_publisher(self, "/clock", _CLOCK, latched=False)
        self._due_s, self._last_ns, self._clock_ns = 0.0, 0, 0

    def play(self) -> None:
        frames = self._frames()
        # One thread reads the next frame while this one is played; a bag in SQLite must stay on its thread.
        reader = ThreadPoolExecutor(1)
        following = reader.submit(next, frames, None)
        try:
            while not self._stop.is_set() and (messages := result_of(following, self._stop)):
                following = reader.submit(next, frames, None)
                self._advertise(messages)
                self._publish(messages)
            # Leaving at once would lose what DDS has yet to send again.
            self._sleep(_SETTLE_S)
            _log.info("played to the end")
        finally:
            self.destroy_node()

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise Stopped

    def _frames(self) -> Iterator[list[TimedMessage]]:
        config = self._settings.config
        source = open_source(self._settings.source, IngestSettings.from_file(Path(config)) if config else None)
        kept: list[list[TimedMessage]] = []
        size = 0
        for messages in frame_messages(source):
            size += sum(len(message.data) for message in messages)
            kept = [*kept, messages] if self._settings.loop and size <= _MOST_KEPT_BYTES else []
            yield messages
        while self._settings.loop and size:
            yield from kept or frame_messages(source)

    def _advertise(self, messages: list[TimedMessage]) -> None:
        new = {message.topic: message for message in messages if message.topic not in self._topics}
        if not new:
            return
        if not self._topics:
            _log.info("waiting for the node %s", self._settings.wait_for)
        for topic, message in new.items():
            self._topics[topic] = create_publisher(
                self, topic, message.type, message.latched, 1 if message.latched else 10
            )
        images = {message.topic for message in messages if message.type == COMPRESSED_IMAGE and not message.latched}
        while not any(map(self._is_heard, images)):
            self._sleep(_CLOCK_PERIOD_S)
        until_s = time.monotonic() + _SETTLE_S
        while not all(map(self._is_heard, new)) and time.monotonic() < until_s:
            self._sleep(_CLOCK_PERIOD_S)

    def _is_heard(self, topic: str) -> bool:
        publisher = self._topics[topic]
        names = (listener.node_name for listener in self.get_subscriptions_info_by_topic(publisher.topic_name))
        return publisher.get_subscription_count() > 0 and self._settings.wait_for in names

    def _publish(self, messages: list[TimedMessage]) -> None:
        # The clock follows the stamps, also across a gap that was cut short. A frame ends with an image.
        seconds, nanoseconds = struct.unpack_from("<iI", messages[-1].data, 4)
        to_stamp_ns, rate = seconds * SECOND + nanoseconds - messages[-1].time_ns, self._settings.rate
        for message in messages:
            gap_ns = message.time_ns - self._last_ns if 0 < self._last_ns <= message.time_ns else _LOOP_GAP_NS
            # A source that is slow to read delays the rest; nothing is hurried to catch up.
            self._due_s, self._last_ns = max(self._due_s + gap_ns / SECOND / rate, time.monotonic()), message.time_ns
            while (left_s := self._due_s - time.monotonic()) > 0:
                self._set_clock(message.time_ns + to_stamp_ns - round(left_s * rate * SECOND))
                self._sleep(min(left_s, _CLOCK_PERIOD_S))
            self._set_clock(message.time_ns + to_stamp_ns)
            self._topics[message.topic].publish(message.data)

    def _set_clock(self, now_ns: int) -> None:
        if now_ns != self._clock_ns:
            self._clock_ns = now_ns
            self._clock_publisher.publish(serialize(build(_CLOCK, header(max(now_ns, 0), "").stamp)))


def main() -> int:
    return run_session(lambda stop: Player(stop).play())


if __name__ == "__main__":
    raise SystemExit(main())
