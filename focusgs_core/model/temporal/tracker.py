"""The state of a drive, shared by the node, `focusgs run` and `focusgs eval`."""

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


class SceneTracker:
    """Reconstructs the frames of a drive in order, each with the help of those before. Use it from one thread."""

    def __init__(self, model: FocusGS, settings: TemporalSettings | None = None) -> None:
        settings = settings or TemporalSettings()
        if not settings.enabled:
            settings = settings.model_copy(update={"parallax": False, "memory": 0, "soiling": False})
        self.model, self.settings = model, settings
        self._step = Step(model, settings)
        self.reset()

    @property
    def uses_the_past(self) -> bool:
        return bool(self.settings.parallax or self.settings.memory or self.settings.soiling)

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
        if not self.uses_the_past and not has_lidar:
            return self.model.reconstruct(frame)
        images, moment = self.model.inputs_of(frame), moment_of(frame)
        motion = motion_between(self._moment, moment, self._motion) if self.uses_the_past else None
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
        result = self.model.run(self._step, given, rare=self.uses_the_past and moment is not None and past is None)
        self._past, self._names, self._moment, self._motion = result.past, frame.names, moment, motion
        return result.scene

    def warm_up(self, camera_count: int = 6) -> Reconstruction:
        """Pay the one-off costs of a first frame and of a later one now."""
        frame = replace(self.model.blank_frame(camera_count), vehicle_to_world=np.eye(4))
        fresh = SceneTracker(self.model, self.settings)
        for _ in range(1 + self.uses_the_past):
            scene = fresh.reconstruct(frame)
        if self.settings.lidar:
            fresh.reconstruct(replace(frame, lidar=np.zeros((1, 3), np.float32)))
        return scene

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
