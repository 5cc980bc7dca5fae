"""focusgs demo: the main job on a generated street."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from focusgs_core.cli import run as run_command
from focusgs_core.cli.flags import ModelFlags
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.video import VideoSettings

_DEFAULT_OUT = Path("out/demo")


class Arguments(ModelFlags):
    """Reconstruct a generated street and film a lane change through it."""

    out: Path = _DEFAULT_OUT
    """The folder to write to. In the default one, an earlier demo is replaced."""
    overwrite: bool = False
    """Replace the results of any earlier run."""
    seed: int = Field(60, ge=0)
    """Which street. The default one has room for a lane change."""
    max_frames: int = Field(6, ge=1)
    """How many frames of the drive to reconstruct."""


def run(arguments: Arguments) -> None:
    earlier = RunFolder(arguments.out).manifest()
    was_demo = earlier is not None and str(earlier.made_from.get("source")).startswith("street:")
    run_command.run(
        run_command.Arguments(
            source=f"street:{arguments.seed}",
            overwrite=arguments.overwrite or (was_demo and arguments.out == _DEFAULT_OUT),
            video=VideoSettings(path="lane-change"),
            **arguments.model_dump(include={"out", "max_frames", "model", "device"}),
        )
    )
    # Under `make demo`, the environment is not on the user's PATH.
    beside_python = Path(sys.executable).with_name("focusgs")
    program = [str(beside_python)] if beside_python.exists() else [sys.executable, "-m", "focusgs_core"]
    if find_spec("viser") is None:
        print(f"To install the viewer: {shlex.join([sys.executable, '-m', 'pip', 'install', 'viser'])}")
    print(f"To fly through the scene: {shlex.join([*program, 'view', str(arguments.out)])}")
