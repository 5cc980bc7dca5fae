"""What the rows of a run share. Each part is made when a row first asks for it, so that any row can run alone."""

import gc
import logging
import math
import runpy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from focusgs_core.bench.figures import Figure, Timer
from focusgs_core.bench.inputs import as_jpegs, write_looped_clip
from focusgs_core.bench.peaks import matrix_product_gflops
from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras, Reconstruction, RigFrame
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.model import FocusGS, load_model
from focusgs_core.model.backbones.hub import pretrained_folder
from focusgs_core.sources import open_source, street_seed

logger = logging.getLogger(__name__)

YARDSTICK = "microsoft/resnet-50"
FULL_SIZE = (900, 1600)
_DISTINCT_FRAMES = 2


@dataclass
class Workload:
    source: str
    model_name: str
    timer: Timer
    baseline_path: Path | None
    folder: Path  # for temporary files
    command_line: Callable[[Sequence[str]], int]  # `focusgs`, in this process

    @property
    def device(self) -> torch.device:
        return self.timer.device

    @cached_property
    def frames(self) -> list[RigFrame]:
        seed = street_seed(self.source)
        if seed is None:
            source = open_source(self.source)
        else:
            from focusgs_core.sources.street import StreetSource

            source = StreetSource(seed, size=FULL_SIZE)
        frames = [as_jpegs(frame) for frame in islice(source, _DISTINCT_FRAMES)]
        if not frames:
            raise InputError(f"{self.source} gave no frames; `focusgs check` tells why")
        return frames

    @cached_property
    def model(self) -> FocusGS:
        return load_model(self.model_name, self.device)

    @cached_property
    def decoded(self) -> RigFrame:
        return self.frames[0].decoded(self.model.config.height, self.model.config.width)

    @cached_property
    def scene(self) -> Reconstruction:
        return self.model.reconstruct(self.decoded)

    @cached_property
    def baseline(self) -> dict[str, Any] | None:
        """The names that the baseline's module defines."""
        if self.baseline_path is None:
            return None
        names = runpy.run_path(str(self.baseline_path))
        if not names.keys() >= {"Splats", "render"}:
            raise InputError(f"{self.baseline_path} is no baseline: it must define Splats and render")
        return names

    @cached_property
    def yardstick_ms(self) -> float | None:
        """R. A GPU's figures stand on their own."""
        if self.device.type != "cpu":
            return None
        try:
            folder = pretrained_folder(YARDSTICK)
        except InputError:
            logger.warning("%s is neither cached nor in reach, so times are not given in R", YARDSTICK)
            return None
        from transformers import ResNetForImageClassification

        with quietly():
            network = ResNetForImageClassification.from_pretrained(folder).eval()
        images = torch.rand(6, 3, 224, 400)
        with torch.inference_mode():
            return self.timer.median(lambda: network(images))

    @cached_property
    def peak_gflops(self) -> dict[str, float]:
        return matrix_product_gflops(self.timer)

    def against_peak(self, figure: Figure, flop: int, precision: str | None = None) -> Figure:
        """By default against the fastest precision."""
        precision = precision or max(self.peak_gflops, key=self.peak_gflops.__getitem__)
        gflops = flop / figure.value / 1e6
        return figure.with_ratio(f"% of the {precision} peak", 100 * gflops / self.peak_gflops[precision])

    def unload_model(self) -> None:
        """So that a row's peak GPU memory is its own."""
        for name in ("model", "scene"):
            vars(self).pop(name, None)
        gc.collect()
        torch.cuda.empty_cache()

    def in_r(self, name: str, milliseconds: float) -> Figure:
        return Figure(name, milliseconds, "ms", {"R": milliseconds / self.yardstick_ms} if self.yardstick_ms else {})

    def new_path(self, name: str) -> Path:
        return Path(mkdtemp(dir=self.folder)) / name

    def clip(self, frame_count: int) -> Path:
        return write_looped_clip(self.frames, frame_count, self.new_path("clip"))

    def bag(self, frame_count: int, storage: str = "mcap") -> Path:
        bag = self.new_path("bag")
        self.command("bag", self.clip(frame_count), "--out", bag, "--storage", storage)
        return bag

    @property
    def model_flags(self) -> tuple[str, ...]:
        return "--model", self.model_name, "--device", str(self.device)

    def command(self, *words: object) -> None:
        with quietly() as messages:
            status = self.command_line([str(word) for word in words])
        if status == 130:
            raise KeyboardInterrupt
        if status:
            raise InputError(last_line(messages.getvalue()))


@contextmanager
def quietly() -> Iterator[StringIO]:
    """Hold back all output but logged warnings, and give what went to standard error."""
    logging.disable(logging.INFO)
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as messages:
            yield messages
    finally:
        logging.disable(logging.NOTSET)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def novel_cameras(scene: Reconstruction) -> Cameras:
    """Moved 0.5 m and turned 3 degrees: from the input cameras, each Gaussian would fall neatly on one pixel."""
    return scene.cameras.moved(make_pose(rotation_from_rpy(0, 0, math.radians(3)), (0.3, 0.4, 0)))
