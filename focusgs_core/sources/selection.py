"""The choice of cameras and their masks, for sources that are no bags. The node does the same when it plays them."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.ingest.camera import CameraFiles, without_bottom
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.topics import topic_token
from focusgs_core.sources.sequence import LazySequence

_log = logging.getLogger(__name__)


def selected(frames: Sequence[RigFrame], settings: IngestSettings) -> Sequence[RigFrame]:
    only_for_bags = settings.model_dump(
        exclude_defaults=True, exclude={"cameras": True, "camera": {"__all__": {"mask", "ignore_bottom"}}}
    )
    names = [f"camera.{name}.{key}" for name, own in only_for_bags.pop("camera", {}).items() for key in own]
    if names := [*only_for_bags, *names]:
        _log.warning("The source is no bag, so these settings are not used: %s", ", ".join(names))
    return _Selection(frames, settings) if settings.cameras or settings.camera else frames


class _Selection(LazySequence[RigFrame]):
    def __init__(self, frames: Sequence[RigFrame], settings: IngestSettings) -> None:
        self._frames, self._settings, self._masks = frames, settings, CameraFiles(settings).masks
        self._warned = False

    def __len__(self) -> int:
        return len(self._frames)

    def read(self, index: int) -> RigFrame:
        frame, settings = self._frames[index], self._settings
        views = {topic_token(name): view for name, view in zip(frame.names, frame.views, strict=True)}
        chosen = [views[name] for name in settings.cameras if name in views] if settings.cameras else frame.views
        if absent := [name for name in settings.cameras or settings.camera if name not in views]:
            problem = f"frame {index} has no camera {', '.join(absent)}; its cameras are {', '.join(views)}"
            if not chosen:
                raise InputError(problem)
            if not self._warned:
                self._warned = True
                _log.warning(problem)
        return replace(frame, views=tuple(map(self._masked, chosen)))

    def _masked(self, view: CameraView) -> CameraView:
        name = topic_token(view.name)
        mask = self._masks[name].pixels if name in self._masks else view.mask
        if share := self._settings.of_camera(name).ignore_bottom:
            mask = without_bottom(mask, view.picture.size, share)
        return replace(view, mask=mask)
