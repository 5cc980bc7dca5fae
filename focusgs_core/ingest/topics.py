"""Finding the rig among a graph's or a bag's topics, from names and types alone."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from focusgs_core.ingest.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, ODOMETRY, POINT_CLOUD, STRING, TRANSFORMS
from focusgs_core.ingest.settings import IngestSettings

# `focusgs bag` keeps on these topics what standard messages have no place for.
RIG_TOPIC = "/focusgs_rig"
LIDAR_TOPIC = "/focusgs_lidar"
MASK_LEAF = "valid_mask"

_OUR_OUTPUT = re.compile(r"./(ambiguity/[^/]+|depth/[^/]+/image|views/[^/]+/(image|depth|alpha))(/compressed)?$")
_OTHER_TRANSPORTS = {"compressedDepth", "theora", "zstd", "ffmpeg", "h264", "h265"}
_NOT_COLOUR = {"depth", "disparity", "confidence", "mask", "segmentation", "semantic", "infra", "ir", "debug"}
_COLOUR = {"color", "colour", "rgb"}
_PICTURE_WORDS = _COLOUR | {"image", "images", "img", "raw", "rect", "rectified", "undistorted", "compressed", "mono"}
_VAGUE_WORDS = _PICTURE_WORDS | {"camera", "cameras", "cam", "sensor", "sensors", "driver", "node"}

Role = Literal["image", "info", "mask", "tf", "tf_static", "odometry", "rig", "lidar"]


@dataclass(frozen=True)
class Subscription:
    topic: str
    type: str  # such as sensor_msgs/msg/Image
    role: Role
    camera: str = ""

    @property
    def latched(self) -> bool:
        """Whether it is sent once, so that it must be subscribed to as transient local."""
        return self.role in ("tf_static", "mask", "rig")


@dataclass(frozen=True)
class CameraTopics:
    name: str
    image: str
    info: str  # where CameraInfo is, or would be


def discover_cameras(
    topics: Mapping[str, str], settings: IngestSettings, calibrated: Collection[str] = ()
) -> list[CameraTopics]:
    """One image topic a camera. `topics` maps absolute names to types; `calibrated` cameras need no CameraInfo."""
    named = {}
    for name, own in settings.camera.items():
        if own.image_topic:
            image = absolute(own.image_topic)
            named[name] = CameraTopics(name, image, _info_topic(image, topics))
    taken = {camera.info for camera in named.values()}
    found = [camera for camera in _candidates(topics) if camera.info not in taken and camera.name not in named]

    # A picture with no CameraInfo is more often a detector's drawing than a camera, unless it looks like the others.
    usual = {_leaf(camera.image) for camera in [*found, *named.values()] if camera.info in topics}
    known = {name.lower() for name in (*calibrated, *settings.camera, *settings.cameras)}
    for camera in found:
        looks_right = _leaf(camera.image) in usual or not (usual or known)
        if camera.info in topics or camera.name.lower() in known or looks_right:
            named[camera.name] = camera

    order = settings.cameras or sorted(named, key=str.lower)
    cameras = [named[name] for name in order if name in named]
    return [
        replace(camera, info=absolute(settings.of_camera(camera.name).info_topic or camera.info)) for camera in cameras
    ]


def camera_subscriptions(camera: CameraTopics, topics: Mapping[str, str]) -> list[Subscription]:
    wanted = [Subscription(camera.info, CAMERA_INFO, "info", camera.name)]
    if topics.get(camera.image) in (IMAGE, COMPRESSED_IMAGE):
        wanted.append(Subscription(camera.image, topics[camera.image], "image", camera.name))
    mask = f"{_home(camera.image)}/{MASK_LEAF}"
    if topics.get(mask) == COMPRESSED_IMAGE:
        wanted.append(Subscription(mask, COMPRESSED_IMAGE, "mask", camera.name))
    return wanted


def rig_subscriptions(topics: Mapping[str, str], settings: IngestSettings) -> list[Subscription]:
    """TF from the root, or else from the one namespace that has it, and at most one Odometry topic."""
    homes = {name.rpartition("/")[0] for name in topics if name.endswith(("/tf", "/tf_static"))}
    home = homes.pop() if len(homes) == 1 else ""
    wanted = [Subscription(f"{home}/tf", TRANSFORMS, "tf"), Subscription(f"{home}/tf_static", TRANSFORMS, "tf_static")]
    found = sorted((name for name, kind in topics.items() if kind == ODOMETRY), key=lambda name: (len(name), name))
    if odometry := settings.odometry_topic or next(iter(found), ""):
        wanted.append(Subscription(absolute(odometry), ODOMETRY, "odometry"))
    if settings.lidar_topic:
        wanted.append(Subscription(absolute(settings.lidar_topic), POINT_CLOUD, "lidar"))
    if topics.get(RIG_TOPIC) == STRING:
        wanted.append(Subscription(RIG_TOPIC, STRING, "rig"))
    return wanted


def is_rectified(image_topic: str) -> bool:
    return bool(_words(_leaf(image_topic)) & {"rect", "rectified", "undistorted"})


def absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def topic_token(name: str) -> str:
    """Any name as one legal part of a topic's name."""
    token = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    return token if token[:1].isalpha() else f"camera{token}"


def _candidates(topics: Mapping[str, str]) -> list[CameraTopics]:
    pictures = [name for name, kind in topics.items() if kind in (IMAGE, COMPRESSED_IMAGE) and _may_be_camera(name)]
    best: dict[str, str] = {}
    for image in sorted(pictures, key=lambda name: _preference(name, topics[name])):
        best.setdefault(_info_topic(image, topics), image)
    homes = {info: re.sub(r"[/_]?(camera_)?info$", "", info) for info in best}
    names = {info: _camera_name(home) for info, home in homes.items()}
    uses = Counter(names.values())
    return [
        CameraTopics(names[info] if uses[names[info]] == 1 else topic_token(homes[info]), image, info)
        for info, image in best.items()
    ]


def _may_be_camera(topic: str) -> bool:
    parts = topic.split("/")
    if _OUR_OUTPUT.search(topic) or parts[-1] in _OTHER_TRANSPORTS or parts[-1] == MASK_LEAF:
        return False
    # The part nearest the end decides: /depth_camera/color/image is colour, /aligned_depth_to_color/image is not.
    for part in reversed(parts):
        words = {word.rstrip("0123456789") for word in _words(part)}
        if words & (_NOT_COLOUR | _COLOUR):
            return not words & _NOT_COLOUR
    return True


def _preference(topic: str, kind: str) -> tuple:
    """Colour before grey (image_proc's plain image_rect is grey), rectified before raw, small messages before large."""
    words = _words(_leaf(topic))
    grey = "mono" in words or words == {"image", "rect"}
    return not words <= _PICTURE_WORDS, grey, not is_rectified(topic), not words & _COLOUR, kind == IMAGE, topic


def _info_topic(image: str, topics: Mapping[str, str]) -> str:
    base = image.removesuffix("/compressed")
    parent = base.rpartition("/")[0]
    stem = re.sub(r"_(image|img|raw|rect)[^/]*$", "", base)
    places = (f"{base}/camera_info", f"{stem}_camera_info", f"{stem}_info", f"{_home(image)}/camera_info")
    # A named leaf with no CameraInfo of its own, such as /front/overlay, is one more view of its parent's camera.
    found = (place for place in (*places, f"{parent}/camera_info") if topics.get(place) == CAMERA_INFO)
    return next(found, places[-1])


def _home(image: str) -> str:
    """The camera's namespace: what is left without the parts that only say "image"."""
    parent, _, leaf = image.removesuffix("/compressed").rpartition("/")
    return parent if _words(leaf) <= _PICTURE_WORDS else f"{parent}/{leaf}"


def _camera_name(home: str) -> str:
    parts = [part for part in home.split("/") if not _words(part) <= _VAGUE_WORDS]
    length = 2 if parts[-1:] in (["left"], ["right"]) else 1  # a stereo pair's half
    return topic_token("_".join(parts[-length:]) or home)


def _leaf(image: str) -> str:
    return image.removesuffix("/compressed").rpartition("/")[2]


def _words(part: str) -> set[str]:
    return set(part.lower().split("_")) - {""}
