"""The graph's cameras, TF and poses, handed to RigIngest. All of it runs on the executor."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from rclpy.node import Node

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose
from focusgs_core.ingest.messages import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    ODOMETRY,
    POINT_CLOUD,
    STRING,
    TRANSFORMS,
    Message,
    frame_name,
    placement_of,
    pose_from,
    typestore,
)
from focusgs_core.ingest.rig import RigIngest
from focusgs_core.ingest.synchronizer import MAX_QUEUED_IMAGES
from focusgs_core.outputs.messages.settings import FollowingView
from focusgs_ros.settings import NodeSettings
from focusgs_ros.subscriptions import Subscriptions, Wish, published_topics

_POSE = "geometry_msgs/msg/PoseStamped"
_RIG_TYPES = {CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, ODOMETRY, STRING, TRANSFORMS}
# Sending a cloud can hold up the executor for seconds. Only small messages are worth keeping for that long.
_QUEUE_DEPTHS, _OTHER_DEPTH = {COMPRESSED_IMAGE: MAX_QUEUED_IMAGES, IMAGE: 8, POINT_CLOUD: 5}, 100


class Inputs:
    def __init__(self, node: Node, settings: NodeSettings, on_frame: Callable[[RigFrame], None]) -> None:
        self._node, self._on_frame = node, on_frame
        self._settings = _with_resolved_topics(node, settings.for_the_player() if settings.played else settings)
        self.ingest = RigIngest(self._settings)
        self.subscriptions = Subscriptions(node, self._take)
        self._followed_poses: dict[str, Message] = {}

    def discover(self, views: Mapping[str, FollowingView]) -> None:
        wishes = []
        for wanted in self.ingest.discover(self._topics_for_us()):
            wish = Wish(wanted.topic, wanted.type, _QUEUE_DEPTHS.get(wanted.type, _OTHER_DEPTH), latched=wanted.latched)
            is_camera = wanted.role == "image"
            wishes.append(replace(wish, reliability=self._settings.image_qos, take_old=False) if is_camera else wish)
        wishes += [Wish(view.pose_topic, _POSE, 1) for view in views.values() if view.pose_topic]
        self.subscriptions.follow(wishes)

    def tick(self) -> None:
        for frame in self.ingest.tick(time.monotonic_ns()):
            self._on_frame(frame)

    def anchor(self, view: FollowingView, frame: RigFrame) -> Pose:
        """The pose on the vehicle of what a view follows."""
        if view.frame:
            return self._frame_to_vehicle(view.frame, frame)
        if view.pose_topic not in self._followed_poses:
            raise InputError(f"no pose has come on {view.pose_topic}")
        return self.on_vehicle(self._followed_poses[view.pose_topic], frame)

    def on_vehicle(self, stamped: Message, frame: RigFrame) -> Pose:
        """A PoseStamped in the vehicle frame of `frame`."""
        pose = pose_from(placement_of(stamped.pose.position, stamped.pose.orientation, "the pose"))
        return self._frame_to_vehicle(stamped.header.frame_id, frame) @ pose

    def _frame_to_vehicle(self, name: str, frame: RigFrame) -> Pose:
        poses = self.ingest.poses
        name = frame_name(name) or poses.base_frame
        if name == poses.world_frame and frame.vehicle_to_world is not None:
            return invert_pose(frame.vehicle_to_world)  # Odometry may have given it, with no TF
        if (pose := poses.mount(name, frame.stamp_ns or 0, guess=True)) is None:
            raise InputError(f"TF has no transform between {poses.base_frame} and {name} at the scene's time")
        return pose

    def _take(self, wish: Wish, data: bytes) -> None:
        message = typestore().deserialize_cdr(data, wish.type)
        if wish.type == _POSE:
            self._followed_poses[wish.topic] = message
            return
        for frame in self.ingest.add(
            wish.topic, message, time.monotonic_ns(), self._node.get_clock().now().nanoseconds
        ):
            self._on_frame(frame)

    def _topics_for_us(self) -> dict[str, str]:
        """If our namespace has pictures, those outside it are another vehicle's, unless they are named."""
        topics, home = published_topics(self._node, _RIG_TYPES), self._node.get_namespace().rstrip("/") + "/"
        pictures = {name for name, kind in topics.items() if kind in (IMAGE, COMPRESSED_IMAGE)}
        inside = {name for name in pictures if name.startswith(home)}
        foreign = pictures - inside - {camera.image_topic for camera in self._settings.camera.values()}
        return {name: kind for name, kind in topics.items() if not (inside and name in foreign)}


def _with_resolved_topics(node: Node, settings: NodeSettings) -> NodeSettings:
    """Relative names count from the node's namespace, and remapping applies."""

    def resolved(section: Message, *fields: str) -> Message:
        topics = {field: getattr(section, field) for field in fields}
        return section.model_copy(
            update={field: node.resolve_topic_name(name) for field, name in topics.items() if name}
        )

    cameras = {name: resolved(camera, "image_topic", "info_topic") for name, camera in settings.camera.items()}
    return resolved(settings, "odometry_topic", "lidar_topic").model_copy(update={"camera": cameras})
