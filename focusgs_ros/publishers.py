"""Publishers that come and go with cameras and views. The executor keeps them; the worker sends."""

import threading
from collections.abc import Iterable, Mapping

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from focusgs_core.ingest.messages import Message
from focusgs_core.outputs.messages.frame import LATCHED_TOPIC
from focusgs_core.outputs.messages.kinds import serialize
from focusgs_ros.subscriptions import message_class


def create_publisher(node: Node, topic: str, kind: str, latched: bool, depth: int = 1) -> Publisher:
    durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    return node.create_publisher(message_class(kind), topic, QoSProfile(depth=depth, durability=durability))


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._open: dict[str, Publisher] = {}
        self._latched = b""

    def offer(self, types: Mapping[str, str]) -> None:
        if types.keys() == self._open.keys():
            return
        with self._lock:
            self._latched = b""
            for topic in self._open.keys() - types.keys():
                self._node.destroy_publisher(self._open.pop(topic))
            for topic in types.keys() - self._open.keys():
                self._open[topic] = create_publisher(self._node, topic, types[topic], topic == LATCHED_TOPIC)

    def wanted(self, topic: str) -> bool:
        with self._lock:
            return topic in self._open and self._open[topic].get_subscription_count() > 0

    def send(self, messages: Iterable[tuple[str, Message]]) -> None:
        for topic, message in messages:
            data = serialize(message)
            if topic == LATCHED_TOPIC:
                if data == self._latched:
                    continue
                self._latched = data
            with self._lock:
                if topic in self._open:
                    self._open[topic].publish(data)
