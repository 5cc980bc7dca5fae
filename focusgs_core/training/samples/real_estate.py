"""Examples from RealEstate10K: two frames of a video, judged at frames between them."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import RootModel

from focusgs_core.geometry import CameraView, Picture, RigFrame
from focusgs_core.geometry.pictures import Rgb, resize_image
from focusgs_core.settings import Settings, parse_settings
from focusgs_core.sources.kinds import find_real_estate_stages
from focusgs_core.sources.real_estate import CONTEXT_GAPS, Video, denormalised, list_videos, load_video
from focusgs_core.sources.sequence import read_json
from focusgs_core.training.samples.examples import Example, Examples, OutsideProtocol, some_views
from focusgs_core.training.samples.settings import SampleSettings, Split

INDEX_FILE = "evaluation_index_re10k.json"
TRAINING_TARGETS = 4
PROTOCOL_SIZE = (360, 640)
PROTOCOL_MAX_FOV = np.radians(100)

logger = logging.getLogger(__name__)


class _Choice(Settings):
    context: tuple[int, int]
    target: tuple[int, ...]


class RealEstateExamples(Examples):
    scores_inputs = False

    def __init__(self, path: Path, height: int, width: int, split: Split, settings: SampleSettings) -> None:
        stages = find_real_estate_stages(path)
        if split != "all":
            stages = [stage for stage in stages if (stage.resolve().name == "test") == (split == "val")]
        videos = {key: chunk for stage in stages for key, chunk in list_videos(stage).items()}
        self.size, self.settings = (height, width), settings
        self.choices: dict[str, _Choice] = {}
        self.protocol = "RealEstate10K, with views of our own choice"
        if split == "val" and videos:
            index = _find_index(path, settings)
            if index is None:
                logger.warning("%s holds no %s, so scores will not compare with published ones.", path, INDEX_FILE)
            else:
                entries = parse_settings(RootModel[dict[str, _Choice | None]], read_json(index), str(index)).root
                self.choices = {key: choice for key, choice in entries.items() if choice is not None}
                videos = {key: chunk for key, chunk in videos.items() if key in self.choices}
                self.protocol = f"RealEstate10K, with the views of {index.name}"
        self.videos = list(videos.items())

    def __len__(self) -> int:
        return len(self.videos)

    def name(self, index: int) -> str:
        return f"scene {self.videos[index][0]}"

    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        video = load_video(*self.videos[index])
        choice = self.choices.get(video.key) or _choose(len(video), random or np.random.default_rng(index))
        origin = choice.context[0]
        if video.key in self.choices and random is None:
            _check_protocol(video, video.view("first", origin, origin))
        names = zip(("first", "second"), choice.context, strict=True)
        inputs = RigFrame(tuple(self._view(video, name, frame, origin) for name, frame in names), place=video.key)
        novel = [self._view(video, f"frame {frame}", frame, origin) for frame in choice.target]
        return Example(inputs, some_views(novel, self.settings.max_novel_views, random))

    def _view(self, video: Video, name: str, frame: int, origin: int) -> CameraView:
        view = video.view(name, frame, origin)
        picture = _CentreCrop(view.picture, self.size)
        (rows, columns), (height, width) = picture.covering_size, self.size
        K = denormalised(video.cameras[frame, :4] * (columns / width, rows / height, 1, 1), height, width)
        return replace(view, picture=picture, K=K)


@dataclass(frozen=True)
class _CentreCrop:
    """The protocol's picture: Lanczos until it just covers `size`, then the middle."""

    whole: Picture
    size: tuple[int, int]

    @property
    def covering_size(self) -> tuple[int, int]:
        scale = max(self.size[0] / self.whole.size[0], self.size[1] / self.whole.size[1])
        return round(self.whole.size[0] * scale), round(self.whole.size[1] * scale)

    def read(self, height: int, width: int) -> Rgb:
        rows, columns = self.covering_size
        whole = Image.fromarray(self.whole.read(*self.whole.size))
        covering = np.array(whole.resize((columns, rows), Image.Resampling.LANCZOS))
        top, left = (rows - self.size[0]) // 2, (columns - self.size[1]) // 2
        return resize_image(covering[top:, left:][: self.size[0], : self.size[1]].copy(), height, width)


def _find_index(path: Path, settings: SampleSettings) -> Path | None:
    candidates = (path / INDEX_FILE, path / "assets" / INDEX_FILE, path.resolve().parent / INDEX_FILE)
    return settings.evaluation_index or next((file for file in candidates if file.exists()), None)


def _choose(frame_count: int, random: np.random.Generator) -> _Choice:
    """Views spaced as those of the evaluation index are, as far as the video's length allows."""
    least, most = (min(gap, frame_count - 1) for gap in (CONTEXT_GAPS[0], CONTEXT_GAPS[-1]))
    gap = int(random.integers(least, most + 1))
    first = int(random.integers(frame_count - gap))
    between = random.permutation(np.arange(first + 1, first + gap))[:TRAINING_TARGETS]
    return _Choice(context=(first, first + gap), target=tuple(sorted(between.tolist())))


def _check_protocol(video: Video, view: CameraView) -> None:
    if view.picture.size != PROTOCOL_SIZE:
        raise OutsideProtocol("its pictures are not 640x360")
    if 2 * np.arctan(0.5 / video.cameras[:, :2].min()) > PROTOCOL_MAX_FOV:
        raise OutsideProtocol("its field of view is over 100 degrees")
