"""ROS messages in, RigFrames out: the same code behind the live node and behind bags."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.ingest.assembly import Assembler
from focusgs_core.ingest.calibration import Intrinsics
from focusgs_core.ingest.camera import Camera, RigNote, SharedMask, Shot
from focusgs_core.ingest.health import camera_status, check_silence, check_timing
from focusgs_core.ingest.images import DepthImageError, picture_of
from focusgs_core.ingest.lidar import Lidar, Scan
from focusgs_core.ingest.messages import SECOND, Message, frame_name, stamp_of
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.ingest.poses import Poses
from focusgs_core.ingest.roster import Roster
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.status import Problems, RigStatus
from focusgs_core.ingest.synchronizer import MAX_QUEUED_IMAGES, Outlook, Sweep, Synchronizer
from focusgs_core.ingest.topics import Subscription

log = logging.getLogger(__name__)


class RigIngest:
    """Call `discover` with the topics, subscribe to what it returns, and hand every message to `add`.

    Live, also call `discover` and `tick` from timers. Bad messages never raise: they are counted, and named through
    `warn`. Pictures are not decoded here. Use it from one thread; the frames that it returns may go to any.

    `now_ns` is any clock that never jumps, such as time.monotonic_ns() or a bag's log time. Without `keep_order`, a
    complete set overtakes earlier ones that still lack an image, and those are dropped; with it, it waits for them.
    The constructor raises InputError if a file named in the settings cannot be used.
    """

    def __init__(
        self,
        settings: IngestSettings | None = None,
        *,
        keep_order: bool = False,
        inform: Callable[[str], object] = log.info,
        warn: Callable[[str], object] = log.warning,
    ) -> None:
        self.settings = settings or IngestSettings()
        self._roster = Roster(self.settings, inform)
        self._problems = Problems(warn)
        self._sync: Synchronizer[Shot] = Synchronizer(self.settings, keep_order)
        self._assembler = Assembler(Poses(self.settings), self._problems)
        self._lidar = Lidar() if self.settings.lidar_topic else None
        self._waiting: deque[Sweep[Shot]] = deque()
        self._note: RigNote | None = None
        self._queued_note: RigNote | None = None  # that of the latest image
        self._frames = self._partial_frames = 0

    @property
    def poses(self) -> Poses:
        """TF and Odometry so far, for looking up other frames."""
        return self._assembler.poses

    @property
    def world_frame(self) -> str:
        """The frame that RigFrame.vehicle_to_world leads to; empty while there is none."""
        return self._assembler.poses.world_frame

    @property
    def missing_cameras(self) -> str:
        """Why the cameras found are not those that were asked for; empty if they are."""
        return self._roster.problem()

    def discover(self, topics: Mapping[str, str]) -> list[Subscription]:
        """All that should now be subscribed to, given the published topics as {absolute name: "pkg/msg/Type"}.

        A camera that has sent an image stays, on the same topic. Two entries may share a topic; subscribe once.
        """
        self._roster.update(topics)
        self._sync.expect(self._roster.cameras)
        return list(self._roster.subscriptions)

    def add(self, topic: str, message: Message, now_ns: int, arrival_ns: int | None = None) -> list[RigFrame]:
        """Take one message; return the frames that it completes, oldest first.

        `arrival_ns` is the ROS time of its arrival, if that is not `now_ns`. It stands in for unusable stamps.
        """
        self._problems.now_ns = now_ns
        for subscription in [one for one in self._roster.subscriptions if one.topic == topic]:
            try:
                self._take(subscription, message, now_ns, now_ns if arrival_ns is None else arrival_ns)
            except InputError as error:
                self._problems.report(subscription.camera, subscription.role, str(error))
            else:
                self._problems.clear(subscription.camera, subscription.role)
        return self._assemble("more")

    def tick(self, now_ns: int) -> list[RigFrame]:
        """Call about ten times a second: names silent cameras, and lets out what has waited in vain."""
        self._problems.now_ns = now_ns
        for camera in self._roster.cameras.values():
            check_silence(camera, self._sync, self._problems, self.settings.camera_timeout_s)
        outlook = self._sync.outlook(now_ns)
        if outlook != "more":
            self._waiting += self._sync.pop(outlook)
        return self._assemble(outlook)

    def finish(self) -> list[RigFrame]:
        """The frames that are left when no more messages will come."""
        self._waiting += self._sync.pop("end")
        return self._assemble("end")

    def status(self) -> RigStatus:
        """As of the last `add` or `tick`."""
        return RigStatus(
            tuple(camera_status(camera, self._sync, self._problems) for camera in self._roster.cameras.values()),
            self._frames,
            self._partial_frames,
            dict(self._sync.dropped),
            self._sync.missed,
            self._sync.timeline.jumps,
            self.world_frame,
            tuple(filter(None, [self.missing_cameras, *self._problems.current.values()])),
        )

    def _take(self, subscription: Subscription, message: Message, now_ns: int, arrival_ns: int) -> None:
        role, poses = subscription.role, self._assembler.poses
        if role in ("tf", "tf_static"):
            self._assembler.poses, fault = poses.with_transforms(message, role == "tf_static", arrival_ns)
            if fault:
                raise InputError(fault)
        elif role == "odometry":
            self._assembler.poses = poses.with_odometry(message, arrival_ns)
        elif role == "lidar" and self._lidar is not None:
            stamp_ns = stamp_of(message) if self.settings.stamps == "header" else arrival_ns
            self._lidar.add(Scan.from_message(message, stamp_ns, self.settings.lidar_deskew))
        elif role == "rig":
            self._note = RigNote.from_json(message.data)
        elif (camera := self._roster.cameras.get(subscription.camera)) is None:
            return
        elif role == "info":
            camera.intrinsics = Intrinsics.from_message(message)
            camera.info_frame = frame_name(message.header.frame_id)
        elif role == "mask":
            camera.mask = SharedMask.decode(EncodedPicture.from_bytes(message.data, subscription.topic))
        else:
            self._take_image(camera, message, now_ns, arrival_ns)

    def _take_image(self, camera: Camera, message: Message, now_ns: int, arrival_ns: int) -> None:
        name, picture, fault = camera.name, None, ""
        try:
            picture = picture_of(message, f"camera {name}")
        except InputError as error:
            if isinstance(error, DepthImageError) and not camera.used and not camera.settings.image_topic:
                self._roster.dismiss(camera, str(error))
                self._sync.expect(self._roster.cameras)
                return
            fault = str(error)
        camera.received += 1
        camera.heard_ns = now_ns
        self._problems.clear(name, "silent")
        # An unreadable image still takes its place in the set, so that the set does not wait for it.
        if stamp_ns := stamp_of(message) if self.settings.stamps == "header" else arrival_ns:
            frame, poses = frame_name(camera.settings.frame or message.header.frame_id), self._assembler.poses
            self._queue(
                Shot(camera, picture, stamp_ns, frame, camera.intrinsics, camera.mask, poses, self._note), now_ns
            )
        else:
            fault = f"camera {name}: its images have stamp 0, which is unusable; to go by arrival, set stamps: arrival"
        if fault:
            camera.rejected += 1
            raise InputError(fault)

    def _queue(self, shot: Shot, now_ns: int) -> None:
        camera, companions = shot.camera, frozenset(shot.note.cameras if shot.note else ())
        if self._queued_note not in (None, shot.note):
            self._waiting += self._sync.start_afresh()
        self._queued_note = shot.note
        in_time = self._sync.add(camera.name, shot.stamp_ns, shot, now_ns, companions)
        camera.late += not in_time
        camera.late_in_a_row = 0 if in_time else camera.late_in_a_row + 1
        camera.unmatched_in_a_row += 1
        self._waiting += self._sync.pop()
        for other in self._roster.cameras.values():
            if other.name in (companions or self._roster.cameras):
                check_timing(other, self._sync, self._problems)

    def _assemble(self, outlook: Outlook) -> list[RigFrame]:
        frames = []
        while self._waiting:
            sweep = self._waiting[0]
            members = [sweep.items[name] for name in self._roster.cameras if name in sweep.items]
            shots = [shot for shot in members if shot.picture is not None]
            overdue = self._sync.horizon_ns - sweep.time_ns > 2 * self.settings.max_wait_s * SECOND
            patient = outlook in ("more", "lull") and not overdue and len(self._waiting) <= MAX_QUEUED_IMAGES
            if shots and patient and not self._is_ready(shots):
                break
            self._waiting.popleft()
            for shot in members:
                shot.camera.unmatched_in_a_row = 0
            note = (shots[0].note if shots else None) or self._note or RigNote()
            if not self.settings.cameras:
                shots.sort(key=lambda shot: note.rank(shot.camera.name))
            if shots and (frame := self._assembler.assemble(shots, note)):
                frames.append(self._with_lidar(frame))
                self._frames += 1
                self._partial_frames += len(frame.views) < len(note.cameras or self._roster.cameras)
            else:
                self._sync.dropped["unusable"] += 1
        return frames

    def _is_ready(self, shots: list[Shot]) -> bool:
        stamp_ns = max(shot.stamp_ns for shot in shots)
        return self._assembler.is_ready(shots) and (self._lidar is None or self._lidar.is_ready(stamp_ns, self.poses))

    def _with_lidar(self, frame: RigFrame) -> RigFrame:
        if self._lidar is not None:
            try:
                frame = replace(frame, lidar=self._lidar.points_for(frame, self.poses))
            except InputError as error:
                text = f"LiDAR {self.settings.lidar_topic}: {error}; going on from the cameras"
                self._problems.report("", "scan", text)
            else:
                self._problems.clear("", "scan")
        return frame
