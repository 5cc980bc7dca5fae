"""The messages of one frame, each built only if it is wanted. Topics are named as the node names them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras, Gaussians, GaussianSource, Reconstruction, RigFrame
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.messages import CAMERA_INFO, IMAGE, POINT_CLOUD, TRANSFORMS, Message
from focusgs_core.ingest.topics import topic_token
from focusgs_core.outputs.bag_messages import build, camera_info, header, transforms
from focusgs_core.outputs.messages import clouds
from focusgs_core.outputs.messages.kinds import FRAME_INFO, GAUSSIAN_CLOUD, image
from focusgs_core.outputs.messages.packed import pack, to_bytes
from focusgs_core.outputs.messages.renderings import PLANES
from focusgs_core.outputs.messages.settings import TopicSettings
from focusgs_core.outputs.views import render_views

LATCHED_TOPIC = "/tf_static"
# Beyond this, float32 coordinates are coarser than 8 mm.
_FARTHEST_WORLD_M = 2**17

Wanted = Callable[[str], bool]
Messages = Iterator[tuple[str, Message]]


def topic_types(cameras: Iterable[str], views: Iterable[str]) -> dict[str, str]:
    types = {"~/gaussians": POINT_CLOUD, "~/gaussians_packed": GAUSSIAN_CLOUD, "~/preview": POINT_CLOUD}
    types |= {"~/frame_info": FRAME_INFO, "/tf": TRANSFORMS, LATCHED_TOPIC: TRANSFORMS}
    for name in _tokens(cameras):
        types |= {f"~/ambiguity/{name}": IMAGE, f"~/soiling/{name}": IMAGE, f"~/depth/{name}/image": IMAGE}
        types[f"~/depth/{name}/camera_info"] = CAMERA_INFO
    for name in views:
        types |= {f"~/views/{name}/{plane}": IMAGE for plane in PLANES} | {f"~/views/{name}/camera_info": CAMERA_INFO}
    return types


def _tokens(cameras: Iterable[str]) -> list[str]:
    """A clip's cameras may have any names, such as two that differ only in letters that no topic may hold."""
    tokens = [topic_token(name) for name in cameras]
    return [token if tokens.count(token) == 1 else f"{token}_{index}" for index, token in enumerate(tokens)]


@dataclass(frozen=True)
class Tally:
    """The part of FrameInfo that tells of the run, not of the scene."""

    processed: int
    dropped: int = 0
    failed: int = 0
    stage_ms: Mapping[str, float] = field(default_factory=dict)
    latency_ms: float = 0.0


@dataclass(frozen=True)
class FrameMessages:
    frame: RigFrame  # with a stamp
    scene: Reconstruction
    settings: TopicSettings
    base_frame: str
    world_frame: str
    node_name: str = "focusgs"  # with its namespace; the views' TF frames begin with it
    # For each view that follows something, that thing's pose on the vehicle. A view that lacks one is left out.
    anchors: Mapping[str, Pose] = field(default_factory=dict)

    def clouds(self, wanted: Wanted) -> Messages:
        placed = cache(lambda: self._in_cloud_frame(self.scene.gaussians))
        if wanted("~/gaussians"):
            yield "~/gaussians", clouds.gaussian_cloud(self._cloud_header, placed())
        if wanted("~/gaussians_packed"):
            yield "~/gaussians_packed", build(GAUSSIAN_CLOUD, header=self._cloud_header, **pack(placed()))
        if wanted("~/preview"):
            sample = clouds.for_preview(self.scene.gaussians, self.settings.preview_points)
            yield "~/preview", clouds.point_cloud(self._cloud_header, self._in_cloud_frame(sample))

    def cameras(self, wanted: Wanted) -> Messages:
        depths = cache(lambda: self.scene.sensor_depth().cpu().numpy())
        masks = cache(lambda: to_bytes(self.scene.ambiguity.float()).cpu().numpy())
        soiled = self.scene.soiled
        size = self.scene.cameras.height, self.scene.cameras.width
        for index, (name, view) in enumerate(zip(_tokens(self.frame.names), self.frame.views, strict=True)):
            head = header(view.stamp_ns or self._stamp_ns, view.frame_id or name)
            if wanted(topic := f"~/ambiguity/{name}"):
                yield topic, image(head, masks()[index])
            if soiled is not None and wanted(topic := f"~/soiling/{name}"):
                yield topic, image(head, to_bytes(soiled[index].float()).cpu().numpy())
            if wanted(topic := f"~/depth/{name}/camera_info"):
                yield topic, camera_info(head, view.K_at(*size), size)
            if wanted(topic := f"~/depth/{name}/image"):
                yield topic, image(head, depths()[index])

    def views(self, wanted: Wanted) -> Messages:
        cameras: dict[str, Cameras] = {}
        links: dict[str, list[tuple[str, str, Pose]]] = {}
        for name, view in self.settings.offered_views.items():
            if view.follows and name not in self.anchors:
                continue
            pose = self.anchors[name] @ view.camera_to_vehicle if view.follows else view.camera_to_vehicle
            head = self._view_header(name)
            links.setdefault("/tf" if view.follows else LATCHED_TOPIC, []).append(
                (self.base_frame, head.frame_id, pose)
            )
            if wanted(topic := f"~/views/{name}/camera_info"):
                yield topic, camera_info(head, view.K, (view.height, view.width))
            if any(wanted(f"~/views/{name}/{plane}") for plane in PLANES):
                cameras[name] = Cameras.from_arrays([view.K], [pose], view.height, view.width)
        for topic, placed in links.items():
            yield topic, transforms(0 if topic == LATCHED_TOPIC else self._stamp_ns, placed)
        for name, drawn in render_views(self.scene, cameras, self.settings.match_exposure).items():
            for plane, pixels in PLANES.items():
                if wanted(topic := f"~/views/{name}/{plane}"):
                    yield topic, image(self._view_header(name), pixels(drawn, cameras[name])[0].numpy())

    def info(self, known_cameras: Collection[str], tally: Tally) -> Message:
        counts = self.scene.gaussians.source.bincount(minlength=len(GaussianSource)).tolist()
        return build(
            FRAME_INFO,
            header=self._cloud_header,
            cameras=list(self.frame.names),
            missing_cameras=[name for name in known_cameras if name not in self.frame.names],
            **{f"{source.name.lower()}_gaussians": counts[source] for source in GaussianSource},
            stages=list(tally.stage_ms),
            stage_ms=np.array(list(tally.stage_ms.values()), np.float32),
            latency_ms=tally.latency_ms,
            processed=tally.processed,
            dropped=tally.dropped,
            failed=tally.failed,
        )

    @property
    def _stamp_ns(self) -> int:
        return self.frame.stamp_ns or 0

    @property
    def _cloud_header(self) -> Message:
        return header(self._stamp_ns, self.world_frame if self.settings.cloud_frame == "world" else self.base_frame)

    def _view_header(self, name: str) -> Message:
        return header(self._stamp_ns, f"{self.node_name}/{name}")

    def _in_cloud_frame(self, gaussians: Gaussians) -> Gaussians:
        if self.settings.cloud_frame == "vehicle":
            return gaussians
        pose = self.frame.vehicle_to_world
        if pose is None:
            raise InputError("cloud_frame is world, but the vehicle's pose in the world is not known for this frame")
        if np.abs(pose[:3, 3]).max() > _FARTHEST_WORLD_M:
            raise InputError(
                f"the vehicle is over {_FARTHEST_WORLD_M // 1000} km from the origin of {self.world_frame}, too far "
                "for a cloud of float32; choose a nearer world_frame, or cloud_frame: vehicle"
            )
        return gaussians.moved(pose)
