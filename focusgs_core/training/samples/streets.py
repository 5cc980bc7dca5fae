"""Examples from generated streets."""

import numpy as np

from focusgs_core.geometry import CameraView, PixelPicture, PosedImages, RigFrame
from focusgs_core.sources.street import street_sample
from focusgs_core.training.samples.examples import Example, Examples
from focusgs_core.training.samples.settings import SampleSettings, Split

NOVEL_VIEWS = 6
SEEDS = {"val": range(16), "train": range(10**6, 2**31), "all": range(2**31)}


class StreetExamples(Examples):
    """`street` is an endless supply; `street:SEED` is that one street in every split."""

    protocol = "generated streets"

    def __init__(self, seed: int | None, height: int, width: int, split: Split, settings: SampleSettings) -> None:
        self.seeds = SEEDS[split] if seed is None else range(seed, seed + 1)
        self.size, self.settings = (height, width), settings

    def __len__(self) -> int:
        return len(self.seeds)

    def name(self, index: int) -> str:
        return f"street:{self.seeds[index]}"

    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        # Views that would not be used are not rendered.
        limit = None if random is None else self.settings.max_novel_views
        count = NOVEL_VIEWS if limit is None else min(limit, NOVEL_VIEWS)
        sample = street_sample(self.seeds[index], *self.size, novel_views=count)
        novel = [] if sample.novel is None else _views(sample.novel)
        return Example(RigFrame(tuple(_views(sample.inputs))), novel)


def _views(images: PosedImages) -> list[CameraView]:
    return [
        CameraView(
            f"camera {index}",
            PixelPicture(images.pixels[index].numpy()),
            images.cameras.K[index].double().numpy(),
            images.cameras.camera_to_vehicle[index].double().numpy(),
            mask=images.valid[index].numpy(),
            depth=None if images.depth is None else images.depth[index].numpy(),
        )
        for index in range(len(images))
    ]
