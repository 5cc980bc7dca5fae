"""focusgs bag: write any source as a ROS 2 bag."""

import logging
from itertools import islice
from operator import length_hint
from pathlib import Path

import tyro
from pydantic import PositiveInt

from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.bag_writer import Storage, write_bag
from focusgs_core.outputs.recording import frame_messages
from focusgs_core.progress import with_progress
from focusgs_core.settings import Settings
from focusgs_core.sources import open_source

log = logging.getLogger(__name__)


class Arguments(Settings):
    """Write a source's images, calibration, masks and poses as a ROS 2 bag that `ros2 bag play` plays."""

    source: tyro.conf.Positional[str]
    """A bag, a nuScenes root, a clip folder, a RealEstate10K folder, or street[:SEED]."""
    out: Path
    """The bag folder to make."""
    storage: Storage = "sqlite3"
    """Every ROS 2 release plays sqlite3; Humble needs a plugin for mcap."""
    max_frames: PositiveInt | None = None
    """Stop after this many frames."""
    config: Path | None = None
    """A YAML file of ingest settings, or the node's parameter file, for a source that is a bag."""
    overwrite: bool = False
    """Replace a bag that is already there."""


def run(arguments: Arguments) -> None:
    if Path(arguments.source).exists() and Path(arguments.source).resolve().is_relative_to(arguments.out.resolve()):
        raise InputError(f"{arguments.out} holds the source itself; choose another name")
    source = open_source(arguments.source, IngestSettings.from_file(arguments.config) if arguments.config else None)
    total, count = min(length_hint(source), arguments.max_frames or length_hint(source)), 0
    with write_bag(arguments.out, overwrite=arguments.overwrite, storage=arguments.storage) as write:
        for messages in with_progress(frame_messages(islice(source, arguments.max_frames)), "Writing", total):
            count += 1
            for message in messages:
                write(message)
    log.info("Wrote %d frames to %s", count, arguments.out)
