"""Examples from nuScenes: the centre of each bin, judged at its two ends."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.sources.lidar import with_lidar_depth
from focusgs_core.sources.nuscenes import NuScenesReader
from focusgs_core.sources.nuscenes.bins import NO_FRAME, make_bins
from focusgs_core.sources.nuscenes.teacher import read_reference_disparity, read_teacher_depth
from focusgs_core.training.samples.examples import Example, Examples, novel_views
from focusgs_core.training.samples.settings import SampleSettings, Split


class NuScenesExamples(Examples):
    def __init__(self, path: Path, split: Split, settings: SampleSettings) -> None:
        self.reader = NuScenesReader(path, settings.mask_boot)
        self.bins, how = make_bins(self.reader, split)
        self.protocol = f"nuScenes {self.reader.version}, {how}"
        self.settings = settings

    def __len__(self) -> int:
        return len(self.bins)

    def name(self, index: int) -> str:
        return self.reader.name(self.bins[index, 0])

    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        centre, *ends = self.bins[index]
        inputs, others = self._frame(centre), [end for end in ends if end != NO_FRAME]
        return Example(inputs, novel_views(inputs, others, self._frame, self.settings.max_novel_views, random))

    def read_with_history(self, index: int, count: int) -> Example:
        centre, *ends = self.bins[index]
        keys = self.reader.key_frames(self.reader.index.frames[centre]["scene"])
        earlier = [key for key in keys[keys < centre] if self.reader.has_pictures(key[None])]
        history = [self.reader.read(key, with_lidar=False) for key in earlier[max(len(earlier) - count, 0) :]]
        inputs, later = self._frame(centre), [end for end in ends if end != NO_FRAME and end > centre]
        return Example(inputs, novel_views(inputs, later, self._frame, None, None), history)

    def reference_disparity(self, view: CameraView) -> np.ndarray | None:
        return read_reference_disparity(_file(view))

    def _frame(self, number: int) -> RigFrame:
        frame = self.reader.read(number, with_lidar=self.settings.depth != "none")
        if self.settings.depth == "teacher":
            views = (replace(view, depth=read_teacher_depth(_file(view))) for view in frame.views)
            frame = replace(frame, views=tuple(views))
        return with_lidar_depth(frame)


def _file(view: CameraView) -> Path:
    assert isinstance(view.picture, EncodedPicture) and isinstance(view.picture.source, Path)
    return view.picture.source
