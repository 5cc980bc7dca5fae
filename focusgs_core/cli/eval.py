"""focusgs eval: score a model on a source."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

import torch
import tyro
from pydantic import Field

from focusgs_core import __version__
from focusgs_core.cli.flags import parse_assignments
from focusgs_core.errors import InputError
from focusgs_core.geometry import PosedImages
from focusgs_core.model import load_model
from focusgs_core.model.ground import Ground
from focusgs_core.model.priors.hub_depth import HubDepth
from focusgs_core.model.temporal import TemporalSettings
from focusgs_core.outputs.images import write_image
from focusgs_core.progress import with_progress
from focusgs_core.ranks import Rank
from focusgs_core.settings import Settings
from focusgs_core.sources import SourceKind, source_kind
from focusgs_core.training.evaluation import Record, Scorer
from focusgs_core.training.evaluation.display import print_summary, side_by_side
from focusgs_core.training.evaluation.folder import METRICS_FILE, EvaluationFolder
from focusgs_core.training.lpips import VGG_HUB_NAME, Lpips
from focusgs_core.training.samples import SampleSettings, Split, open_examples
from focusgs_core.training.samples.examples import OutsideProtocol

DRIVING_SIZE, REAL_ESTATE_SIZE = (224, 400), (256, 256)

Side = Annotated[int, Field(ge=16, le=4096)]

logger = logging.getLogger(__name__)


class EvaluationData(SampleSettings):
    max_novel_views: tyro.conf.Suppress[None] = None
    depth: Literal["measured", "none"] = "measured"
    """Score depth against LiDAR or a clip's depth files, or not at all."""
    mask_boot: bool = False
    """Ignore the car's boot in nuScenes' rear camera. The Omni-Scene protocol does not."""


class Arguments(Settings):
    """Score a model: prints a table, and writes metrics.json and side-by-side pictures."""

    source: tyro.conf.Positional[str]
    """A nuScenes root, a RealEstate10K folder, clip folders, a bag, or `street`."""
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
    split: Split | None = None
    """By default all of a clip or bag, and `val` of a data set."""
    inputs: tuple[int, ...] = ()
    """Score only these samples, counted from 0. In a clip or bag, each frame is a sample."""
    history: int | None = Field(default=None, ge=0, le=1000)
    """Show the model this many frames before each sample. Only later frames are then novel views; compare with 0."""
    temporal: TemporalSettings = TemporalSettings()
    """What is made of those frames."""
    every: int = Field(default=1, ge=1)
    """Score only every n-th sample."""
    max_samples: int | None = Field(default=None, ge=1)
    """Stop after this many."""
    size: tuple[Side, Side] | None = None
    """The height and width to score at. By default the protocol's: 224 400, or 256 256 for RealEstate10K."""
    lpips: bool = True
    """LPIPS needs the extra `train` and VGG16's weights, and takes most of the time on a CPU."""
    vgg: str = VGG_HUB_NAME
    """VGG16 for LPIPS: its name on the hub, or a folder."""
    pcc_model: str | None = None
    """A relative depth model to measure PCC against: a name on the hub, or a folder. By default Omni-Scene's files."""
    pictures: int = Field(default=8, ge=0)
    """How many samples get a side-by-side picture."""
    overwrite: bool = False
    """Replace the results of an earlier evaluation."""
    data: EvaluationData = EvaluationData()


def run(arguments: Arguments) -> None:
    rank, kind = Rank.from_environment(), source_kind(arguments.source)
    device = rank.device(arguments.device)
    size = arguments.size or (REAL_ESTATE_SIZE if kind is SourceKind.REAL_ESTATE else DRIVING_SIZE)
    split = arguments.split or ("all" if kind in (SourceKind.CLIPS, SourceKind.BAG) else "val")
    examples = open_examples(arguments.source, *size, split, arguments.data)
    chosen = _chosen(arguments, len(examples), split)
    if arguments.temporal.lidar:
        raise InputError("eval scores depth against the LiDAR, so the model must not see it; drop --temporal.lidar")
    if arguments.history is not None and kind in (SourceKind.REAL_ESTATE, SourceKind.STREET):
        raise InputError("--history needs a drive: clip folders, a bag or nuScenes")
    folder = EvaluationFolder(arguments.out.expanduser(), rank)
    with folder.claimed(arguments.overwrite):
        scorer = Scorer(
            load_model(arguments.model, device, parse_assignments(arguments.set)),
            examples,
            size,
            Lpips(arguments.vgg).to(device) if arguments.lpips else None,
            _disparity_model(arguments.pcc_model) if arguments.pcc_model else None,
            arguments.history,
            arguments.temporal,
        )
        pictured = chosen[:: max(1, len(chosen) // max(1, arguments.pictures))][: arguments.pictures]
        records = list(_score(scorer, chosen[rank.index :: rank.count], pictured, folder))
        details = {"protocol": examples.protocol, "split": split, "height": size[0], "width": size[1]}
        details |= {"device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"}
        details |= {"focusgs_version": __version__, "settings": arguments.model_dump(mode="json", exclude={"device"})}
        summary = folder.finish(records, details)
    if summary is None:
        return
    print_summary(summary)
    if not summary["novel"]["views"]:
        logger.warning("Only input views were scored: novel ones need poses, and frames within --data.reach-m.")
    if summary["pcc"] is None:
        logger.info("PCC needs a reference: Omni-Scene's disparity files, or --pcc-model.")
    if summary["unreadable"]:
        count, path = len(summary["unreadable"]), arguments.out / METRICS_FILE
        raise InputError(f"{count} samples could not be read; {path} names them, and its scores cover only the rest")
    logger.info("The results are in %s", arguments.out)


def _chosen(arguments: Arguments, count: int, split: Split) -> Sequence[int]:
    if not count:
        raise InputError(f"{arguments.source} has no samples in the split `{split}`; try --split all")
    for index in arguments.inputs:
        if not 0 <= index < count:
            raise InputError(f"--inputs {index}: {arguments.source} has samples 0 to {count - 1}")
    return (sorted(set(arguments.inputs)) or range(count))[:: arguments.every][: arguments.max_samples]


def _score(
    scorer: Scorer, indices: Sequence[int], pictured: Sequence[int], folder: EvaluationFolder
) -> Iterator[Record]:
    for index in with_progress(indices, "Scoring"):
        name = scorer.examples.name(index)
        try:
            record, comparison = scorer.score(index)
        except OutsideProtocol as reason:
            record = Record(index=index, name=name, outside_protocol=str(reason))
        except InputError as error:
            # Hours of scoring are not thrown away for one bad file.
            logger.warning("%s: %s", name, error)
            record = Record(index=index, name=name, unreadable=str(error))
        else:
            if index in pictured:
                write_image(folder.picture(index), side_by_side(comparison))
        yield record


def _disparity_model(name: str) -> Callable[[PosedImages], torch.Tensor]:
    network = HubDepth(name, relative=False)  # its output as it is, not fitted to the ground

    def estimate(images: PosedImages) -> torch.Tensor:
        ground = Ground.under(images.cameras, "none")
        return network(images.rgb.permute(0, 3, 1, 2), images.valid, images.cameras, ground)

    return estimate
