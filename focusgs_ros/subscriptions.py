"""Subscriptions that follow the graph: to the topics asked for, with a QoS that fits their publishers."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

_RELIABILITIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}


@dataclass(frozen=True)
class Wish:
    topic: str
    type: str
    depth: int
    reliability: str = "auto"
    latched: bool = False  # whether a publisher that is yet to come may be latched
    take_old: bool = True  # whether to ask for what was latched before we came


def message_class(kind: str) -> type:
    """sensor_msgs/msg/Image gives rclpy's class of that name."""
    module, _, name = kind.rpartition("/")
    return getattr(import_module(module.replace("/", ".")), name)


def published_topics(node: Node, kinds: Set[str]) -> dict[str, str]:
    """The topics of these kinds that other nodes publish, with their types."""
    topics = {}
    for topic, types in node.get_topic_names_and_types():
        if not kinds.isdisjoint(types) and (publishers := other_publishers(node, topic)):
            topics[topic] = publishers[0].topic_type
    return topics


def other_publishers(node: Node, topic: str) -> list:
    ours = node.get_namespace(), node.get_name()
    return [one for one in node.get_publishers_info_by_topic(topic) if (one.node_namespace, one.node_name) != ours]


class Subscriptions:
    """Messages are handed on as bytes: rosbags reads images from them without a copy, as it does from a bag."""

    def __init__(self, node: Node, on_message: Callable[[Wish, bytes], None]) -> None:
        self._node, self._on_message = node, on_message
        self._open: dict[tuple[Wish, ReliabilityPolicy, DurabilityPolicy], Subscription] = {}
        self.mismatches: list[str] = []

    def follow(self, wishes: Iterable[Wish]) -> None:
        self.mismatches = []
        needed = [(wish, *qos) for wish in dict.fromkeys(wishes) for qos in self._fitting_qos(wish)]
        for key in self._open.keys() - needed:
            self._node.destroy_subscription(self._open.pop(key))
        for key in needed:
            if key not in self._open:
                wish, reliability, durability = key
                qos = QoSProfile(depth=wish.depth, reliability=reliability, durability=durability)
                callback = partial(self._on_message, wish)
                self._open[key] = self._node.create_subscription(
                    message_class(wish.type), wish.topic, callback, qos, raw=True
                )

    def _fitting_qos(self, wish: Wish) -> list[tuple[ReliabilityPolicy, DurabilityPolicy]]:
        """Latched and plain publishers on one topic need a subscription each."""
        offers = [publisher.qos_profile for publisher in other_publishers(self._node, wish.topic)]
        if not offers and (kept := [key[1:] for key in self._open if key[0] == wish]):
            return kept
        lossy = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
        if lossy and wish.reliability == "reliable":
            self.mismatches.append(f"{wish.topic} is best effort, so nothing arrives with image_qos: reliable")
        reliability = _RELIABILITIES.get(wish.reliability, _RELIABILITIES["best_effort" if lossy else "reliable"])
        latched = {wish.take_old and offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers}
        return [
            (reliability, DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE)
            for is_latched in latched or {wish.latched, False}
        ]
