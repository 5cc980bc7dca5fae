"""What every data set yields: a frame to reconstruct, and pictures from elsewhere to judge the result by."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras, CameraView, PosedImages, RigFrame, Sample
from focusgs_core.geometry.poses import invert_pose


class OutsideProtocol(InputError):
    """The example is sound, but the published scores leave it out."""


@dataclass(frozen=True)
class Example:
    """A Sample before its pictures are decoded."""

    inputs: RigFrame
    novel: Sequence[CameraView]  # posed in the vehicle frame of the inputs
    history: Sequence[RigFrame] = ()  # the frames before the inputs, oldest first

    def sample(self, height: int, width: int, with_depth: bool, name: str = "") -> Sample:
        novel = posed_views(self.novel, height, width, with_depth) if self.novel else None
        return Sample(PosedImages.from_frame(self.inputs, height, width, with_depth), novel, name)


class Examples(ABC):
    protocol: str  # in words, how inputs and novel views are chosen
    scores_inputs = True  # whether the protocol's figures count the input views

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def name(self, index: int) -> str:
        """Known without reading the example."""

    @abstractmethod
    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        """Training passes `random`, to vary and to cap the novel views; without it the example is whole and fixed."""

    def read_with_history(self, index: int, count: int) -> Example:
        """With up to `count` frames before it. Only later frames give novel views, since the earlier ones are seen."""
        raise NotImplementedError("these examples are not the frames of a drive")

    def reference_disparity(self, view: CameraView) -> np.ndarray | None:
        """What PCC is measured against, if the data set has it."""
        return None


def novel_views(
    inputs: RigFrame,
    others: Sequence[int],
    read: Callable[[int], RigFrame],
    limit: int | None,
    random: np.random.Generator | None,
) -> list[CameraView]:
    """The views of other frames, posed in the frame of `inputs`. Frames that are not drawn are not read."""
    if random is None or limit is None:
        return [view for other in others for view in _seen_from(inputs, read(other))]
    views: list[CameraView] = []
    for other in random.permutation(others):
        if len(views) < limit:
            views += _seen_from(inputs, read(other))
    return some_views(views, limit, random)


def some_views(views: Sequence[CameraView], limit: int | None, random: np.random.Generator | None) -> list[CameraView]:
    if random is None or limit is None:
        return list(views)
    return [views[index] for index in sorted(random.permutation(len(views))[:limit])]


def _seen_from(origin: RigFrame, frame: RigFrame) -> list[CameraView]:
    assert origin.vehicle_to_world is not None and frame.vehicle_to_world is not None
    motion = invert_pose(origin.vehicle_to_world) @ frame.vehicle_to_world
    return [replace(view, camera_to_vehicle=motion @ view.camera_to_vehicle) for view in frame.views]


def posed_views(views: Sequence[CameraView], height: int, width: int, with_depth: bool) -> PosedImages:
    """Unlike the views of a frame, these may be many and may share names."""
    parts = [PosedImages.from_frame(RigFrame((view,)), height, width, with_depth) for view in views]
    depths = [part.depth for part in parts if part.depth is not None]
    return PosedImages(
        torch.cat([part.pixels for part in parts]),
        torch.cat([part.valid for part in parts]),
        Cameras.concatenate([part.cameras for part in parts]),
        torch.cat(depths) if depths else None,
    )
