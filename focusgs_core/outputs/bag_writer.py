"""Writing a ROS 2 bag that Humble and later play."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.ingest.messages import typestore
from focusgs_core.outputs.bag_messages import TimedMessage
from focusgs_core.sources.bag.files import bag_files

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

Storage = Literal["sqlite3", "mcap"]


@contextmanager
def write_bag(
    path: Path, *, overwrite: bool = False, storage: Storage = "sqlite3", types: "Typestore | None" = None
) -> Iterator[Callable[[TimedMessage], None]]:
    """Yield a function that writes one message. The folder gets its name only once it is whole.

    `types` must know every message type that is written; the default knows the standard ones.
    """
    from rosbags import interfaces as qos
    from rosbags.rosbag2 import StoragePlugin, Writer

    path = path.resolve()
    _check_free(path, overwrite)
    connections: dict[str, qos.Connection] = {}
    unset = qos.QosTime(0, 0)

    def write(message: TimedMessage) -> None:
        if message.topic not in connections:
            durability = qos.QosDurability.TRANSIENT_LOCAL if message.latched else qos.QosDurability.VOLATILE
            history = qos.QosHistory.KEEP_LAST, 1 if message.latched else 10
            liveliness = qos.QosLiveliness.AUTOMATIC, unset
            profile = qos.Qos(*history, qos.QosReliability.RELIABLE, durability, unset, unset, *liveliness, False)
            connections[message.topic] = writer.add_connection(
                message.topic, message.type, typestore=types or typestore(), offered_qos_profiles=[profile]
            )
        writer.write(connections[message.topic], message.time_ns, message.data)

    with atomic(path) as partial:
        # The writer names its file after its folder. Humble refuses version 9.
        inner = partial / path.name
        try:
            with Writer(inner, version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer:
                yield write
        except sqlite3.OperationalError as error:  # a full disk, which sqlite does not report as an OSError
            raise InputError(f"cannot write {path}: {error}") from error
        for file in list(inner.iterdir()):
            file.rename(partial / file.name)
        inner.rmdir()


def _check_free(path: Path, overwrite: bool) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / "metadata.yaml").is_file() or set(path.iterdir()) - {path / "metadata.yaml", *bag_files(path)}:
        raise InputError(f"{path} exists and is not just a bag, so it is never replaced; choose another name")
    if not overwrite:
        raise InputError(f"{path} already holds a bag; choose another name, or pass --overwrite")
