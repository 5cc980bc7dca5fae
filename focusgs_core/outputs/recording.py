"""Any source as timed ROS messages, to play or to write to a bag. Reading them back gives the source's frames."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import cv2
import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, Picture, RigFrame
from focusgs_core.geometry.poses import Pose, invert_pose
from focusgs_core.ingest.camera import MountedView, RigNote
from focusgs_core.ingest.lenses import UndistortedPicture
from focusgs_core.ingest.messages import COMPRESSED_IMAGE, POINT_CLOUD, SECOND, STRING
from focusgs_core.ingest.mounts import mounts_of
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.topics import LIDAR_TOPIC, MASK_LEAF, RIG_TOPIC, topic_token
from focusgs_core.ingest.transforms import JUMP_BACK_NS
from focusgs_core.outputs.bag_messages import TimedMessage, build, camera_info, header, timed, transforms

_log = logging.getLogger(__name__)

BASE_FRAME, WORLD_FRAME = "base_link", "map"
_USUAL_GAP_NS = SECOND // 2  # between frames that have no stamps, or whose stamps are far apart
_FLOAT32 = 7
_LONGEST_GAP_NS = 2 * SECOND
_SETUP_LEAD_NS = SECOND // 5  # calibration goes out this long before the images that need it


def source_messages(
    source: str | Path | Iterable[RigFrame], settings: IngestSettings | None = None
) -> Iterator[TimedMessage]:
    """All messages, in order of `time_ns`."""
    if isinstance(source, str | Path):
        from focusgs_core.sources import open_source

        source = open_source(source, settings)
    return chain.from_iterable(frame_messages(source))


def frame_messages(frames: Iterable[RigFrame]) -> Iterator[list[TimedMessage]]:
    """One list a frame, so the first list tells a player its topics; a later place may bring further ones.

    Headers keep the source's stamps. `time_ns` starts at them and never runs back, with long gaps cut short.
    """
    recorder = _Recorder()
    for frame, following in pairwise(chain(_stamped(frames), [None])):
        assert frame is not None
        yield recorder.record(frame, following)


class _Recorder:
    def __init__(self) -> None:
        self._note: RigNote | None = None
        self._mounts: dict[str, Pose] = {}
        self._masks: dict[str, np.ndarray] = {}
        self._last_stamp_ns = self._last_time_ns = 0

    def record(self, frame: RigFrame, following: RigFrame | None) -> list[TimedMessage]:
        stamps = [view.stamp_ns or 0 for view in frame.views]
        start_ns, gap_ns = min(stamps), max(stamps) - self._last_stamp_ns
        if self._note is None:
            shift_ns = max(0, _SETUP_LEAD_NS - start_ns)
        else:
            played_gap_ns = gap_ns if 0 < gap_ns <= _LONGEST_GAP_NS else _USUAL_GAP_NS + max(stamps) - start_ns
            shift_ns = self._last_time_ns + played_gap_ns - max(stamps)
        setup = self._setup(frame, following, start_ns)
        poses = self._poses(frame)
        messages = [replace(message, time_ns=start_ns - _SETUP_LEAD_NS) for message in setup]
        for view in sorted(frame.views, key=lambda view: view.stamp_ns or 0):
            messages += self._view(view, *poses[view.name])
        if frame.lidar is not None:
            messages.append(timed(max(stamps), LIDAR_TOPIC, _scan(frame.lidar, max(stamps))))
        messages = [replace(one, time_ns=max(one.time_ns + shift_ns, self._last_time_ns)) for one in messages]
        self._last_stamp_ns, self._last_time_ns = max(stamps), messages[-1].time_ns
        return messages

    def _setup(self, frame: RigFrame, following: RigFrame | None, stamp_ns: int) -> list[TimedMessage]:
        """What is sent only when it changes."""
        masks = {view: mask for view in frame.views if (mask := _as_sent(view)[1]) is not None}
        note = RigNote(place=frame.place, cameras=frame.names, masked=tuple(view.name for view in masks))
        last, messages = self._note, []
        if note != last:
            self._note = note
            messages.append(timed(0, RIG_TOPIC, build(STRING, data=note.model_dump_json()), latched=True))
        if last is None or note.place != last.place or not self._mounts.keys() >= set(frame.names):
            self._mounts |= mounts_of(frame, following)
            links = [(BASE_FRAME, name, mount) for name, mount in self._mounts.items()]
            messages.append(timed(0, "/tf_static", transforms(stamp_ns, links), latched=True))
        for view, mask in masks.items():
            if not np.array_equal(mask, self._masks.get(view.name, ())):
                self._masks[view.name] = mask
                image = _compressed(view, view.name, "png", cv2.imencode(".png", mask.astype(np.uint8) * 255)[1])
                messages.append(timed(0, f"/{view.name}/{MASK_LEAF}", image, latched=True))
        return messages

    def _poses(self, frame: RigFrame) -> dict[str, tuple[str, list[tuple[str, str, Pose]]]]:
        """Each camera's TF frame, and the moving links that put it exactly where the source has it."""
        world, result = frame.vehicle_to_world, {}
        # Where the vehicle was at each stamp, as seen from where it is at the frame's stamp.
        earlier = {frame.stamp_ns: np.eye(4)}
        for view in frame.views:
            mount, links = self._mounts[view.name], []
            implied = np.eye(4) if world is None else view.camera_to_vehicle @ invert_pose(mount)
            vehicle = earlier.setdefault(view.stamp_ns, implied)
            if world is not None:
                links.append((WORLD_FRAME, BASE_FRAME, world @ vehicle))
            rest = invert_pose(vehicle @ mount) @ view.camera_to_vehicle
            if np.abs(rest - np.eye(4)).max() < 1e-6:
                result[view.name] = view.name, links
            else:
                result[view.name] = f"{view.name}_moved", [*links, (view.name, f"{view.name}_moved", rest)]
        return result

    def _view(self, view: CameraView, frame_id: str, links: list[tuple[str, str, Pose]]) -> Iterator[TimedMessage]:
        stamp_ns, picture = view.stamp_ns or 0, _as_sent(view)[0]
        lens = (
            view.picture.lens if picture is not view.picture and isinstance(view.picture, UndistortedPicture) else None
        )
        if links:
            yield timed(stamp_ns, "/tf", transforms(stamp_ns, links))
        info = camera_info(header(stamp_ns, frame_id), view.K, picture.size, lens)
        yield timed(stamp_ns, f"/{view.name}/camera_info", info)
        if isinstance(picture, EncodedPicture) and picture.format in ("jpeg", "png"):
            image = _compressed(view, frame_id, picture.format, np.frombuffer(picture.verify(), np.uint8))
        else:
            try:
                bgr = cv2.cvtColor(picture.read(*picture.size), cv2.COLOR_RGB2BGR)
            except InputError as error:
                if not isinstance(view, MountedView):
                    raise
                _log.warning("an image of the recording is left out: %s", error)
                return
            image = _compressed(view, frame_id, "png", cv2.imencode(".png", bgr)[1])
        yield timed(stamp_ns, f"/{view.name}/image_raw/compressed", image)


def _as_sent(view: CameraView) -> tuple[Picture, np.ndarray | None]:
    """A distorted picture is sent as it came, with the mask that belongs to it then."""
    if isinstance(view.picture, UndistortedPicture):
        return view.picture.raw, view.picture.raw_mask
    return view.picture, view.mask


def _compressed(view: CameraView, frame_id: str, codec: str, data: np.ndarray) -> object:
    return build(COMPRESSED_IMAGE, header=header(view.stamp_ns or 0, frame_id), format=codec, data=data.ravel())


def _scan(points: np.ndarray, stamp_ns: int) -> object:
    fields = [build("sensor_msgs/msg/PointField", name, 4 * index, _FLOAT32, 1) for index, name in enumerate("xyz")]
    data = np.ascontiguousarray(points, "<f4").reshape(-1).view(np.uint8)
    return build(POINT_CLOUD, header(stamp_ns, BASE_FRAME), 1, len(points), fields, False, 12, len(data), data, False)


def _stamped(frames: Iterable[RigFrame]) -> Iterator[RigFrame]:
    """Legal topic names, and stamps that a reader can follow: missing, repeated or slightly earlier ones move on."""
    last_ns, shift_ns = None, 0
    names: dict[str, str] = {}
    for frame in frames:
        own = [frame.stamp_ns or 0 if view.stamp_ns is None else view.stamp_ns for view in frame.views]
        if min(own) + shift_ns < 0 or max(own) + shift_ns >= 2**31 * SECOND:
            shift_ns = SECOND - min(own)
        if last_ns is not None and -JUMP_BACK_NS - SECOND < max(own) + shift_ns - last_ns <= 0:
            shift_ns = last_ns + _USUAL_GAP_NS - min(own)
        for name in frame.names:
            if name not in names:
                token = topic_token(name)
                names[name] = (
                    token if token not in (*names.values(), BASE_FRAME, WORLD_FRAME) else f"{token}_{len(names)}"
                )
        # To ROS, a stamp of 0 means none.
        views = [
            replace(view, name=names[view.name], stamp_ns=max(stamp_ns + shift_ns, 1))
            for view, stamp_ns in zip(frame.views, own, strict=True)
        ]
        last_ns = max(max(own) + shift_ns, 1)
        yield replace(frame, views=tuple(views), stamp_ns=last_ns)
