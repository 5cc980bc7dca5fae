"""From a set of images to published messages, on the worker."""

import logging
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import torch

from focusgs_core.cli.flags import parse_assignments
from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import Pose
from focusgs_core.model import load_model
from focusgs_core.model.temporal import SceneTracker
from focusgs_core.outputs.frame_reader import IO_THREADS
from focusgs_core.outputs.messages.frame import FrameMessages, Tally
from focusgs_core.render import warm_up
from focusgs_ros.faults import Faults
from focusgs_ros.publishers import Publishers
from focusgs_ros.settings import NodeSettings

_log = logging.getLogger(__name__)
_USUAL_CAMERA_COUNT = 6


@dataclass(frozen=True)
class Job:
    """A frame with all that the executor knew when it came, so that the worker shares nothing that changes."""

    frame: RigFrame
    arrived_s: float
    settings: NodeSettings
    base_frame: str
    world_frame: str
    anchors: Mapping[str, Pose]
    known_cameras: tuple[str, ...]


class Pipeline:
    def __init__(self, settings: NodeSettings, publishers: Publishers, faults: Faults, node_name: str) -> None:
        self._publishers, self._faults, self._node_name = publishers, faults, node_name
        self.model = load_model(settings.model, settings.device, parse_assignments(settings.model_changes))
        self._tracker = SceneTracker(self.model, settings.temporal, settings.lidar_topic)
        self.soiled_shares: dict[str, float] = {}  # by camera, in the latest frame
        self.received = self.processed = self.dropped = self.failed = 0
        self.latest: FrameMessages | None = None
        self.finished: deque[tuple[float, float]] = deque(maxlen=64)  # when, and with what latency in ms

    def warm_up(self, settings: NodeSettings) -> None:
        self._follow(settings)
        warm_up(self.model.device)
        self._tracker.warm_up(len(settings.cameras) or _USUAL_CAMERA_COUNT)

    def process(self, job: Job) -> None:
        try:
            self._process(job)
        except Exception as error:
            self.failed += 1
            self._faults.report("frame", "a frame failed", error)
        else:
            self.processed += 1
            return
        # Only here has the traceback let go of the failed frame's tensors.
        torch.cuda.empty_cache()

    def _process(self, job: Job) -> None:
        stage_ms: dict[str, float] = {}

        def finish(stage: str) -> float:
            elapsed_ms = 1000 * (time.monotonic() - job.arrived_s)
            stage_ms[stage] = elapsed_ms - sum(stage_ms.values())
            return elapsed_ms

        finish("wait")
        frame = self._decoded(job.frame)
        finish("decode")
        self._follow(job.settings)
        scene = self._tracker.reconstruct(frame)
        if scene.soiled is not None:
            self.soiled_shares = dict(zip(frame.names, scene.soiled.float().mean((1, 2)).tolist(), strict=True))
        if self.model.device.type == "cuda":
            torch.cuda.synchronize(self.model.device)
        finish("reconstruct")
        messages = self.latest = FrameMessages(
            frame, scene, job.settings, job.base_frame, job.world_frame, self._node_name, job.anchors
        )
        send, wanted = self._publishers.send, self._publishers.wanted
        for stage in (messages.clouds, messages.cameras, messages.views):
            send(stage(wanted))
            latency_ms = finish(stage.__name__)
        if wanted("~/frame_info"):
            tally = Tally(self.processed + 1, self.dropped, self.failed, stage_ms, latency_ms)
            send([("~/frame_info", messages.info(job.known_cameras, tally))])
        self.finished.append((time.monotonic(), latency_ms))

    def _follow(self, settings: NodeSettings) -> None:
        if settings.ambiguity != self.model.config.ambiguity:
            self.model.set_ambiguity(settings.ambiguity)

    def _decoded(self, frame: RigFrame) -> RigFrame:
        """A picture that cannot be decoded costs only its camera."""
        decoded, errors = frame.salvaged(self.model.config.height, self.model.config.width, max(IO_THREADS, 2))
        for name, error in errors.items():
            self._faults.report(f"camera {name}", f"a frame goes without camera {name}", error)
        if decoded is None:
            raise InputError("none of its pictures could be decoded")
        return decoded
