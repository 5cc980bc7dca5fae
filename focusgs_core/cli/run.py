"""focusgs run: a source in, a folder of Gaussians, masks and views out."""

import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pydantic import Field

from focusgs_core.cli.flags import ModelFlags, Source, parse_assignments
from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.model import FocusGS, load_model
from focusgs_core.model.temporal import LEAD_IN_FRAMES, SceneTracker, TemporalSettings
from focusgs_core.outputs.exposure import exposure_gains
from focusgs_core.outputs.frame_files import DEFAULT_OUTPUTS, FrameRecord, FrameResult, Output
from focusgs_core.outputs.frame_reader import IO_THREADS, DecodedFrame, FrameReader
from focusgs_core.outputs.frame_writer import FrameWriter
from focusgs_core.outputs.messages.topics_bag import topics_bag
from focusgs_core.outputs.overlap import background_jobs
from focusgs_core.outputs.rig_clip import read_rig, write_rig_clip
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.splat_files import FORMATS, Axes
from focusgs_core.outputs.video import Video, VideoSettings
from focusgs_core.outputs.views import DEFAULT_VIEWS, ViewSettings, render_views
from focusgs_core.progress import with_progress
from focusgs_core.ranks import Rank
from focusgs_core.sources import open_source, source_kind


class Arguments(ModelFlags):
    """Reconstruct every frame of a source. An interrupted run goes on when it is started again."""

    source: Source
    """A bag, a nuScenes root, a clip folder, a RealEstate10K folder, or `street[:SEED]` for a generated street."""
    out: Path
    """The folder to write to."""
    config: Path | None = None
    """A YAML file with any of these settings. Flags take precedence."""
    set: tuple[str, ...] = ()
    """Changes to the model's config, such as ambiguity.threshold=0.1."""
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
    match_exposure: bool = False
    """Even out the cameras' exposure in those views, the video and the rig. Splat files keep each camera's own."""
    video: VideoSettings = VideoSettings()
    """A video of the drive. Adding it to a finished run reconstructs nothing again."""
    rig: str | None = None
    """Draw the drive for other cameras, as the clip OUT/rig: a YAML file of views, or a source that has the rig."""
    topics_bag: bool = False
    """Also write the node's topics to the ROS 2 bag OUT/topics. Every frame is then reconstructed, done or not."""
    temporal: TemporalSettings = TemporalSettings()
    """What is used beyond a frame's own pictures: the frames before, and LiDAR."""
    ingest: IngestSettings = IngestSettings()
    """Which messages of a bag make up the rig."""


def run(arguments: Arguments) -> None:
    for line in reconstruct(arguments):
        print(line)


def reconstruct(arguments: Arguments) -> list[str]:
    """Returns what to tell the user. Of several ranks, the last to finish writes what covers the whole drive."""
    rank = Rank.from_environment()
    device = rank.device(arguments.device)
    extras = _plan_extras(arguments)
    if arguments.topics_bag and rank.count > 1:
        raise InputError("--topics-bag needs all frames in one process")
    source_kind(arguments.source)  # a wrong path is refused without waiting for the model
    model = load_model(arguments.model, device, parse_assignments(arguments.set))
    source = open_source(arguments.source, arguments.ingest, with_depth=model.config.prior.kind == "files")
    lead_in = LEAD_IN_FRAMES if arguments.temporal.uses_the_past else 0
    reader = FrameReader(source, (model.config.height, model.config.width), arguments.max_frames, rank, lead_in)
    rank = reader.rank
    # Nothing on disk changes before the source has given a frame.
    frames = reader.started(arguments.source)
    folder = RunFolder(arguments.out)
    with folder.claimed(_made_from(arguments, model), arguments.overwrite, rank):
        views, base_frame = arguments.views, arguments.ingest.base_frame
        bag = topics_bag(folder, views, arguments.match_exposure, base_frame) if arguments.topics_bag else None
        with background_jobs(IO_THREADS) as start, bag or nullcontext() as record:
            writer = FrameWriter(folder, arguments.outputs, arguments.axes, reader.frame_count, start)
            tracker = SceneTracker(model, arguments.temporal, arguments.ingest.lidar_topic)
            share = with_progress(frames, "Reconstructing", len(rank.share(reader.frame_count)))
            due = _led_in(
                share, lambda one: rank.owns(one.index) and bool(record or not writer.is_written(one)), tracker
            )
            _reconstruct_frames(due, tracker, writer, arguments, record)
        with folder.lock():
            done = folder.frame_indices()
            if not set(done).issuperset(range(reader.frame_count)):
                return []
            if len(done) > reader.frame_count and reader.frame_count != arguments.max_frames:
                raise InputError(f"the source has fewer frames than {folder.path} holds; add --overwrite to start anew")
            records = {index: record for index, record in folder.records().items() if record.cameras}
            if not records:
                raise InputError(f"no picture of {arguments.source} could be decoded")
            details = {"source": arguments.source, "model": arguments.model, "device": str(device)}
            folder.write_summary(details, reader.rejected_images())
            lines = [f"Frames: {len(records)} in {folder.path}"]
            return lines + [f"{label}: {write(folder, records, device)}" for label, write in extras.items()]


def _led_in(
    frames: Iterable[DecodedFrame], is_due: Callable[[DecodedFrame], bool], tracker: SceneTracker
) -> Iterator[DecodedFrame]:
    """The frames that are due. Where others were passed over, the tracker is first shown the last of those."""
    passed: deque[DecodedFrame] = deque(maxlen=LEAD_IN_FRAMES * tracker.settings.uses_the_past)
    next_index = 0
    for decoded in frames:
        if not is_due(decoded):
            passed.append(decoded)
            continue
        if (passed[0] if passed else decoded).index != next_index:
            tracker.reset()
        while passed:
            if (frame := passed.popleft().frame) is not None and frame.vehicle_to_world is not None:
                tracker.reconstruct(frame)
        next_index = decoded.index + 1
        yield decoded


def _reconstruct_frames(
    frames: Iterable[DecodedFrame],
    tracker: SceneTracker,
    writer: FrameWriter,
    arguments: Arguments,
    record: Callable | None,
) -> None:
    views = arguments.views if {"views", "sheet"} & set(arguments.outputs) else {}
    for decoded in frames:
        if decoded.frame is None:
            writer.write(decoded, None)
            continue
        started = time.perf_counter()
        scene = tracker.reconstruct(decoded.frame)
        on_cpu = scene.to("cpu")
        seconds = time.perf_counter() - started
        if record is not None:
            record(decoded.frame, scene)
        drawn = render_views(scene, {name: view.camera() for name, view in views.items()}, arguments.match_exposure)
        gains = exposure_gains(scene).tolist() if arguments.match_exposure else None
        writer.write(decoded, FrameResult(decoded.frame, on_cpu, on_cpu.sensor_depth(), drawn, seconds, gains))


def _plan_extras(arguments: Arguments) -> dict[str, Callable[[RunFolder, dict[int, FrameRecord], torch.device], Path]]:
    """What is drawn from the stored Gaussians afterwards. Mistakes in it show now, not after a long run."""
    extras: dict[str, Callable[..., Path]] = {}
    if arguments.rig is not None:
        extras["Clip"] = partial(write_rig_clip, rig=read_rig(arguments.rig))
    if arguments.video.path is not None:
        extras["Video"] = Video.planned(arguments.video, arguments.video.path).write
    if extras and not FORMATS.keys() & set(arguments.outputs):
        raise InputError("a video or a rig is drawn from the stored Gaussians: add ply, splat or spz to --outputs")
    return extras


def _made_from(arguments: Arguments, model: FocusGS) -> dict[str, Any]:
    weights = 0
    for values in model.state_dict().values():
        if isinstance(values, torch.Tensor) and not values.is_quantized:
            weights = zlib.crc32(values.cpu().reshape(-1).view(torch.uint8).numpy().data, weights)
    source = Path(arguments.source).expanduser()
    return arguments.model_dump(mode="json", include={"axes", "views", "match_exposure", "ingest", "temporal"}) | {
        "source": str(source.resolve()) if source.exists() else arguments.source,
        "outputs": sorted(set(arguments.outputs)),
        "model": model.config.model_dump(mode="json"),
        "weights": f"{weights:08x}",
    }
