"""focusgs run: a source in, a folder of Gaussians, masks and views out."""

import logging
import time
import zlib
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import torch
import tyro
from pydantic import Field

from focusgs_core.cli.flags import parse_assignments
from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.model import FocusGS, load_model
from focusgs_core.outputs.frame_files import DEFAULT_OUTPUTS, FrameRecord, FrameResult, Output, read_record, write_frame
from focusgs_core.outputs.frame_reader import IO_THREADS, DecodedFrame, FrameReader
from focusgs_core.outputs.overlap import background_jobs
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.splat_files import Axes
from focusgs_core.outputs.views import DEFAULT_VIEWS, ViewSettings, render_views
from focusgs_core.progress import with_progress
from focusgs_core.ranks import Rank
from focusgs_core.settings import Settings
from focusgs_core.sources import open_source

_log = logging.getLogger(__name__)


class Arguments(Settings):
    """Reconstruct every frame of a source. An interrupted run goes on when it is started again."""

    source: tyro.conf.Positional[str]
    """A bag, a nuScenes root, a clip folder, a RealEstate10K folder, or `street[:SEED]` for a generated street."""
    out: Path
    """The folder to write to."""
    config: Path | None = None
    """A YAML file with any of these settings. Flags take precedence."""
    model: str = "onboard"
    """A shipped model's name, or a checkpoint folder."""
    set: tuple[str, ...] = ()
    """Changes to the model's config, such as ambiguity.threshold=0.1."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    max_frames: int | None = Field(None, ge=1)
    """Stop after this many frames."""
    overwrite: bool = False
    """Replace the results of an earlier run. Files that `focusgs run` did not write always stay."""
    outputs: tuple[Output, ...] = DEFAULT_OUTPUTS
    """What to write for each frame."""
    axes: Axes = "vehicle"
    """The axes of the splat files. With `viewer`, the scene stands upright in web viewers."""
    views: dict[str, ViewSettings] = DEFAULT_VIEWS
    """The novel views, by name."""
    ingest: IngestSettings = IngestSettings()
    """Which messages of a bag make up the rig."""


def run(arguments: Arguments) -> None:
    rank = Rank.from_environment()
    device = rank.device(arguments.device)
    source = open_source(arguments.source, arguments.ingest)
    model = load_model(arguments.model, device, parse_assignments(arguments.set))
    reader = FrameReader(source, (model.config.height, model.config.width), arguments.max_frames, rank)
    # Nothing on disk changes before the source has given a frame.
    frames = iter(reader)
    first = list(islice(frames, 1))
    if not first and not reader.frame_count:
        raise InputError(f"{arguments.source} gave no frames; `focusgs check` tells why")
    folder = RunFolder(arguments.out)
    with folder.claimed(_made_from(arguments, model), arguments.overwrite, rank):
        share = len(rank.share(reader.frame_count))
        _reconstruct(with_progress(chain(first, frames), "Reconstructing", share), model, folder, arguments)
        with folder.lock():
            if set(folder.frame_indices()).issuperset(range(reader.frame_count)):  # else a later rank finishes
                _finish(folder, arguments, device)


def _reconstruct(frames: Iterable[DecodedFrame], model: FocusGS, folder: RunFolder, arguments: Arguments) -> None:
    views = arguments.views if {"views", "sheet"} & set(arguments.outputs) else {}
    with background_jobs(IO_THREADS) as start:
        for decoded in frames:
            path = folder.frame(decoded.index)
            if path.exists():
                if read_record(path).input_checksum != decoded.checksum:
                    raise InputError(f"the source has changed since {path} was written; add --overwrite to start anew")
                continue
            result = None
            if decoded.frame is not None:
                started = time.perf_counter()
                scene = model.reconstruct(decoded.frame)
                on_cpu = scene.to("cpu")
                reconstruct_s = time.perf_counter() - started
                result = FrameResult(decoded.frame, on_cpu, render_views(scene.gaussians, views), reconstruct_s)
            record = FrameRecord(
                input_checksum=decoded.checksum, dropped_cameras=decoded.dropped_cameras, axes=arguments.axes
            )
            start(partial(write_frame, path, record, result, arguments.outputs))


def _finish(folder: RunFolder, arguments: Arguments, device: torch.device) -> None:
    records = folder.records()
    if not any(record.cameras for record in records.values()):
        raise InputError(f"no picture of {arguments.source} could be decoded")
    folder.write_summary(records, {"source": arguments.source, "model": arguments.model, "device": str(device)})
    _log.info("The results are in %s", folder.path)


def _made_from(arguments: Arguments, model: FocusGS) -> dict[str, Any]:
    weights = 0
    for values in model.state_dict().values():
        if isinstance(values, torch.Tensor) and not values.is_quantized:
            weights = zlib.crc32(values.cpu().reshape(-1).view(torch.uint8).numpy().data, weights)
    source = Path(arguments.source)
    return arguments.model_dump(mode="json", include={"axes", "views", "ingest"}) | {
        "source": str(source.resolve()) if source.exists() else arguments.source,
        "outputs": sorted(set(arguments.outputs)),
        "model": model.config.model_dump(mode="json"),
        "weights": f"{weights:08x}",
    }
