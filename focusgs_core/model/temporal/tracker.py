"""The state of a drive, shared by the node, `focusgs run` and `focusgs eval`."""

import logging
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from focusgs_core.geometry import Cameras, Reconstruction, RigFrame
from focusgs_core.model.cuda_graph import map_tensors
from focusgs_core.model.filters import Maps
from focusgs_core.model.focusgs import FocusGS
from focusgs_core.model.temporal.continuity import Moment, Motion, moment_of, motion_between
from focusgs_core.model.temporal.lidar import lidar_depth
from focusgs_core.model.temporal.settings import TemporalSettings
from focusgs_core.model.temporal.step import Past, Sight, Step, StepInput

logger = logging.getLogger(__name__)

# Started this many frames early, a tracker gives nearly what one gives that has seen the whole drive.
LEAD_IN_FRAMES = 12


class SceneTracker:
    """Reconstructs the frames of a drive in order, each with the help of those before. Use it from one thread."""

    def __init__(self, model: FocusGS, settings: TemporalSettings | None = None, lidar_topic: str = "") -> None:
        """A `lidar_topic` in the ingest's settings turns `settings.lidar` on."""
        settings = settings or TemporalSettings()
        settings = settings.model_copy(update={"lidar": settings.lidar or bool(lidar_topic)})
        if not settings.enabled:
            settings = settings.model_copy(update={"parallax": False, "memory": 0, "soiling": False})
        self.model, self.settings = model, settings
        self._step = Step(model, settings)
        self._missed_lidar = False
        self.reset()

    def reset(self) -> None:
        """The next frame is the first of a drive."""
        self._past: Past | None = None
        self._names: tuple[str, ...] = ()
        self._moment: Moment | None = None
        self._motion: Motion | None = None

    @torch.no_grad()
    def reconstruct(self, frame: RigFrame) -> Reconstruction:
        """Like `model.reconstruct`, with `settings.memory` more Gaussians. A frame that raises leaves no trace."""
        has_lidar = self.settings.lidar and frame.lidar is not None
        if self.settings.lidar and not has_lidar and not self._missed_lidar:
            self._missed_lidar = True
            logger.warning("LiDAR was asked for, but a frame has none; such frames are made from the cameras alone.")
        if not self.settings.uses_the_past and not has_lidar:
            return self.model.reconstruct(frame)
        images, moment = self.model.inputs_of(frame), moment_of(frame) if self.settings.uses_the_past else None
        motion = motion_between(self._moment, moment, self._motion)
        half = images.cameras.resized(images.cameras.height // 2, images.cameras.width // 2).to(self.model.device)
        past = None if motion is None else self._past
        if past is not None and frame.names != self._names:
            past = replace(past, sight=_for_cameras(past.sight, self._names, frame.names, half))
        given = StepInput(
            images,
            self._lidar_depth(frame, half) if has_lidar else None,
            past,
            torch.tensor(np.eye(4) if motion is None else motion.transform, dtype=torch.float32),
            torch.tensor(0.0 if motion is None else motion.elapsed_s),
        )
        result = self.model.run(self._step, given, rare=moment is not None and past is None)
        self._past, self._names, self._moment, self._motion = result.past, frame.names, moment, motion
        return result.scene

    def warm_up(self, camera_count: int = 6) -> Reconstruction:
        """Pay the one-off costs of a first frame and of a later one now."""
        no_points = np.zeros((0, 3), np.float32)
        frame = replace(self.model.blank_frame(camera_count), vehicle_to_world=np.eye(4), lidar=no_points)
        fresh = SceneTracker(self.model, self.settings)
        scene = fresh.reconstruct(frame)
        return fresh.reconstruct(frame) if self.settings.uses_the_past else scene

    def _lidar_depth(self, frame: RigFrame, cameras: Cameras) -> Maps:
        points = torch.tensor(frame.lidar, dtype=torch.float32, device=self.model.device)
        return lidar_depth(points, cameras, self.settings.vehicle_margin_m)


def _for_cameras(sight: Sight, old: tuple[str, ...], new: tuple[str, ...], cameras: Cameras) -> Sight:
    """In the order of `new`. A camera that was not there gets zeros, which match nothing and are transparent."""

    def rows(values: Tensor) -> Tensor:
        values = values.unflatten(0, (len(old), -1))
        return torch.cat([values[old.index(name)] if name in old else torch.zeros_like(values[0]) for name in new])

    def posed(kept: Tensor, present: Tensor) -> Tensor:
        return torch.stack([(kept if name in old else present)[index] for index, name in enumerate(new)])

    sight = map_tensors(rows, sight)
    return replace(sight, surfaces=replace(sight.surfaces, cameras=map_tensors(posed, sight.surfaces.cameras, cameras)))
