"""focusgs bag: write any source as a ROS 2 bag."""

import logging
from collections.abc import Sequence
from itertools import islice
from operator import length_hint
from pathlib import Path

import tyro
from pydantic import PositiveInt

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.ingest.pictures import EncodedPicture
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
    """A YAML file of ingest settings, or the node's parameter file."""
    overwrite: bool = False
    """Replace a bag that is already there."""


def run(arguments: Arguments) -> None:
    path = Path(arguments.source).expanduser()
    if path.exists() and path.resolve().is_relative_to(arguments.out.resolve()):
        raise InputError(f"{arguments.out} holds the source itself; choose another name")
    source = open_source(arguments.source, IngestSettings.from_file(arguments.config) if arguments.config else None)
    total, count = min(length_hint(source), arguments.max_frames or length_hint(source)), 0
    with write_bag(arguments.out, overwrite=arguments.overwrite, storage=arguments.storage) as write:
        # As in `focusgs run`, a corrupt picture is an error in a data set. A recording's is passed on as it is.
        frames = map(_checked, source) if isinstance(source, Sequence) else source
        for messages in with_progress(frame_messages(islice(frames, arguments.max_frames)), "Writing", total):
            count += 1
            for message in messages:
                write(message)
    log.info("Wrote %d frames to %s", count, arguments.out)


def _checked(frame: RigFrame) -> RigFrame:
    for view in frame.views:
        if isinstance(view.picture, EncodedPicture):
            view.picture.read(1, 1)
    return frame
