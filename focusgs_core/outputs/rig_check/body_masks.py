"""Masks of the vehicle's own body, proposed for the cameras that see it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.pictures import resize_mask
from focusgs_core.ingest.lenses import UndistortedPicture
from focusgs_core.model.temporal.body import BodyFinder
from focusgs_core.outputs.frame_files import file_stems
from focusgs_core.outputs.images import write_image

MASK_FOLDER = "masks"
_LEAST_SHARE = 0.01  # of the picture, beyond what the camera's own mask hides


class BodyMasks:
    def __init__(self) -> None:
        self._finder = BodyFinder()
        self._views: dict[str, CameraView] = {}

    def watch(self, frames: Iterable[RigFrame]) -> Iterator[RigFrame]:
        for frame in frames:
            # Unreadable pictures are the survey's to report.
            with suppress(InputError):
                views = tuple(map(_as_recorded, frame.views))
                self._finder.add(replace(frame, views=views))
                self._views |= {view.name: view for view in views}
            yield frame

    @cached_property
    def _proposals(self) -> dict[str, np.ndarray]:
        proposals = {}
        for name, mask in self._finder.masks().items():
            own = self._views[name].mask
            used = np.ones_like(mask) if own is None else resize_mask(own, *mask.shape)
            if (used & ~mask).mean() > _LEAST_SHARE:
                proposals[name] = used & mask
        return proposals

    def notes(self, out: Path | None) -> Iterator[str]:
        for (name, mask), stem in zip(self._proposals.items(), file_stems(self._proposals), strict=True):
            where = f"look at {out / MASK_FOLDER / stem}.png" if out else "--out writes a proposal"
            yield f"camera {name} seems to see its own vehicle, and needs a mask over {1 - mask.mean():.0%}; {where}"

    def write(self, out: Path) -> None:
        for (name, mask), stem in zip(self._proposals.items(), file_stems(self._proposals), strict=True):
            picture = self._views[name].picture.read(*mask.shape)
            shown = np.where(mask[..., None], picture, picture // 2 + np.array([127, 0, 0], np.uint8))
            for suffix, image in ((".png", mask * np.uint8(255)), (".jpg", shown)):
                with atomic(out / MASK_FOLDER / f"{stem}{suffix}") as partial:
                    write_image(partial, image)


def _as_recorded(view: CameraView) -> CameraView:
    """A mask file goes with the picture as the camera sends it, distorted or not."""
    picture = view.picture
    return (
        replace(view, picture=picture.raw, mask=picture.raw_mask) if isinstance(picture, UndistortedPicture) else view
    )
