"""Readers, exports and commands, each on a small input and on one ten times larger."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.inputs import with_gaussians
from focusgs_core.bench.workload import Workload, quietly
from focusgs_core.outputs.splat_files import FORMATS, load_gaussians, save_gaussians
from focusgs_core.sources import open_source

_GROWTH = 10


def readers(work: Workload) -> Iterator[Figure]:
    """Opening a source and decoding its frames at the model's size."""
    size = work.model.config.height, work.model.config.width

    def read(source: str | Path, frames: int) -> int:
        with quietly():
            return len([frame.decoded(*size) for frame in islice(open_source(source), frames)])

    makers: dict[str, Callable[[int], Path]] = {"a clip": work.clip}
    makers |= {f"a bag ({storage})": partial(work.bag, storage=storage) for storage in ("sqlite3", "mcap")}
    for name, make in makers.items():
        yield from _grown(
            f"read {name}", 2, "frames", lambda n, make=make: work.timer.median(partial(read, make(n), n))
        )
    # The only way to time the readers of data sets is on the user's own copy.
    frames = read(work.source, _GROWTH)
    small = _figure(f"read {Path(work.source).name}", 1, "frame", work.timer.median(partial(read, work.source, 1)))
    yield small
    if frames > 1:
        large_ms = work.timer.median(partial(read, work.source, frames))
        yield _figure(f"read {Path(work.source).name}", frames, "frames", large_ms).grown_from(small)


def exports(work: Workload) -> Iterator[Figure]:
    cloud = work.scene.gaussians.to("cpu")

    def save_ms(suffix: str, count: int) -> float:
        return work.timer.median(
            partial(save_gaussians, with_gaussians(cloud, count), work.folder / f"{count}.{suffix}")
        )

    def load_ms(suffix: str, count: int) -> float:
        return work.timer.median(partial(load_gaussians, work.folder / f"{count}.{suffix}"))

    for suffix in FORMATS:
        yield from _grown(f"save .{suffix}", len(cloud) // _GROWTH, "Gaussians", partial(save_ms, suffix))
        yield from _grown(f"load .{suffix}", len(cloud) // _GROWTH, "Gaussians", partial(load_ms, suffix))


def commands(work: Workload) -> Iterator[Figure]:
    """Each whole command, its loading of the model included, in a process that has already started."""
    finished = work.new_path("run")
    finished_run = ("run", work.clip(2), "--out", finished, *work.model_flags)
    work.command(*finished_run)

    def timed(*words: object) -> float:
        return work.timer.once(lambda: work.command(*words))

    def writing(command: str, *flags: str) -> Callable[[int], float]:
        return lambda frames: timed(command, work.clip(frames), "--out", work.new_path(command), *flags)

    def filming(pictures: int) -> float:
        return timed(*finished_run, "--video.path", "chase", "--video.fps", 20, "--video.seconds", pictures / 20)

    def scoring(frames: int) -> float:
        """Each scored frame has a neighbour on either side."""
        chosen = ("--inputs", *range(1, frames + 1), "--no-lpips", *work.model_flags)
        return timed("eval", work.clip(frames + 2), "--out", work.new_path("eval"), *chosen)

    measures: dict[str, tuple[int, str, Callable[[int], float]]] = {
        "run": (2, "frames", writing("run", *work.model_flags)),
        "run --video.path chase": (10, "pictures", filming),
        "eval --no-lpips": (2, "frames", scoring),
        "bag": (4, "frames", writing("bag")),
        "check": (4, "frames", lambda frames: timed("check", work.bag(frames))),
    }
    for name, (count, unit, measure) in measures.items():
        measure(count)  # imports what the command needs
        yield from _grown(f"`focusgs {name}`", count, unit, measure)


def _grown(name: str, count: int, unit: str, measure_ms: Callable[..., float]) -> Iterator[Figure]:
    small = _figure(name, count, unit, measure_ms(count))
    yield small
    yield _figure(name, _GROWTH * count, unit, measure_ms(_GROWTH * count)).grown_from(small)


def _figure(name: str, count: int, unit: str, milliseconds: float) -> Figure:
    return Figure(f"{name}, {count:,} {unit}", milliseconds, "ms")
