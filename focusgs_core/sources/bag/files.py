"""A bag's files, told apart by content."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from focusgs_core.errors import InputError
from focusgs_core.settings import read_yaml
from focusgs_core.sources.bag import mcap_file, ros1_file, sqlite_file
from focusgs_core.sources.bag.storage import ZSTD_MAGIC, Storage, zstd

_NAME = re.compile(r"[^.].*\.(bag(\.active)?|(mcap|db3)(\.zstd)?)")
_MAGICS = (mcap_file.MAGIC, ros1_file.MAGIC, sqlite_file.MAGIC)


def is_bag(path: Path | str) -> bool:
    path = Path(path)
    if path.is_dir():
        return any(_NAME.fullmatch(file.name) and file.is_file() for file in path.iterdir())
    if path.name == "metadata.yaml":
        return is_bag(path.parent)
    return path.is_file() and bool(_NAME.fullmatch(path.name) or _start(path).startswith(_MAGICS))


def bag_files(path: Path) -> list[Path]:
    """In playing order. metadata.yaml is not needed, since a recorder that is killed never writes it."""
    folder = path.parent if path.name == "metadata.yaml" else path
    if not folder.is_dir():
        return [path]
    names = {file.name for file in folder.iterdir() if _NAME.fullmatch(file.name) and file.is_file()}
    # While a file is being compressed, both forms exist, and only the plain one is whole.
    names -= {f"{name}.zstd" for name in names}
    listed = []
    with suppress(InputError, KeyError, TypeError):
        listed = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [Path(name).name for name in listed]
    if listed and names.issuperset(listed):
        return [folder / name for name in listed]
    if missing := [name for name in listed if not {name, name.removesuffix(".zstd")} & names]:
        raise InputError(
            f"{folder}/metadata.yaml lists {missing[0]}, which is missing; without that list, the rest is read"
        )
    return [folder / name for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(20), name))]


@contextmanager
def open_storage(path: Path) -> Iterator[Storage]:
    with ExitStack() as stack:
        plain = path
        if _start(path).startswith(ZSTD_MAGIC):
            plain = Path(stack.enter_context(TemporaryDirectory(prefix="focusgs-")), "unpacked")
            # What is left of a file that was cut off is found to be so when it is read.
            with zstd.open(path) as packed, plain.open("wb") as out, suppress(EOFError, zstd.ZstdError):
                shutil.copyfileobj(packed, out)
        start = _start(plain)
        if start.startswith(sqlite_file.MAGIC):
            yield stack.enter_context(closing(sqlite_file.SqliteFile(plain)))
        elif start.startswith(ros1_file.MAGIC):
            yield ros1_file.Ros1File(stack.enter_context(plain.open("rb")))
        elif mcap_file.MAGIC.startswith(start[: len(mcap_file.MAGIC)]):  # an empty file is a bag cut off at once
            yield mcap_file.McapFile(stack.enter_context(plain.open("rb")))
        else:
            raise InputError(f"{path} is not a bag: it starts like no ROS 1, MCAP or sqlite3 file")


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
