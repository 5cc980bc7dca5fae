"""focusgs view: splats in the browser."""

import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from focusgs_core.cli.flags import ModelFlags, Source
from focusgs_core.errors import InputError, import_extra
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.frame_files import Output
from focusgs_core.outputs.splat_files import Axes
from focusgs_core.outputs.viewer.scenes import find_scenes

_SHOWN: tuple[Output, ...] = ("ply", "images", "depth", "ambiguity")


class Arguments(ModelFlags):
    """Open splats in the browser. Ctrl-C stops the server."""

    source: Source
    """The folder of a run or of one frame, a .ply, .splat or .spz file, or any source, which is reconstructed first."""
    config: Path | None = None
    """A YAML file with any of these settings. Flags take precedence."""
    host: str = "127.0.0.1"
    """The address to listen on. The viewer has no password: 0.0.0.0 shows the scene to your whole network."""
    port: int = Field(8080, ge=0, le=65535)
    """The port to listen on; if it is taken, the next free one."""
    axes: Axes = "vehicle"
    """The axes of a lone splat file; most from other tools have `viewer`."""
    max_frames: int = Field(10, ge=1)
    """For a source: how many frames to reconstruct."""
    ingest: IngestSettings = IngestSettings()
    """For a bag: which messages make up the rig."""


def run(arguments: Arguments) -> None:
    import_extra("viser", "view")
    _check_host(arguments.host)
    # As for Ctrl-C, so that the temporary frames are deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if paths := find_scenes(Path(arguments.source).expanduser()):
        return _serve(paths, arguments)
    from focusgs_core.cli import run as run_command

    with TemporaryDirectory(prefix="focusgs-") as scratch:
        shared = arguments.model_dump(include={"source", "model", "device", "max_frames", "ingest"})
        run_command.reconstruct(run_command.Arguments(out=Path(scratch), outputs=_SHOWN, **shared))
        _serve(find_scenes(Path(scratch)) or [], arguments)


def _serve(paths: Sequence[Path], arguments: Arguments) -> None:
    from focusgs_core.outputs.viewer.app import Viewer

    viewer = Viewer(paths, arguments.axes, arguments.host, arguments.port)
    with suppress(KeyboardInterrupt):
        print(f"Open http://{arguments.host}:{viewer.server.get_port()} in a browser. Ctrl-C stops.", flush=True)
        viewer.serve()
    viewer.server.stop()


def _check_host(host: str) -> None:
    """viser takes every failure to listen for a busy port."""
    try:
        socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0]).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {host!r}: it is not an address of this machine") from error
