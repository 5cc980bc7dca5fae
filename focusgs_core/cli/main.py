"""Dispatch to a command. Nothing heavy is imported until one is chosen."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from focusgs_core import __version__
from focusgs_core.errors import InputError

# Each is a module of this package with a Settings class `Arguments` and a function `run(arguments)`.
COMMANDS = {
    "run": "reconstruct every frame of a source and write Gaussians, masks and views",
    "demo": "do the same on a generated street",
    "view": "open splats in the browser",
    "bag": "write any source as a ROS 2 bag",
    "check": "tell whether a rig, its calibration and its timing are usable",
    "train": "train a model",
    "train-prior": "train the built-in depth prior",
    "finetune": "adapt a model to your own drive",
    "eval": "score a model",
    "setup": "fetch the backbone and compile the kernels, for use with no network",
    "bench": "measure speed and memory",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="focusgs",
        description="Surround cameras to a 3D Gaussian scene.",
        epilog="`focusgs COMMAND --help` lists a command's flags.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    chosen, rest = parser.parse_known_args(argv)
    try:
        _run(chosen.command, rest)
    except (InputError, OSError) as error:
        print(f"focusgs {chosen.command}: {error}", file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError) as error:
        # torch's CPU allocator has no exception type of its own.
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        print(f"focusgs {chosen.command}: out of memory; what was finished is kept. {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _run(command: str, words: list[str]) -> None:
    # Read when torch loads. By default its idle threads spin on the cores that reading and writing need.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    from focusgs_core.cli.flags import parse_flags

    logging.basicConfig(format="%(message)s")
    logging.getLogger("focusgs_core").setLevel(logging.INFO)
    module = import_module(f"focusgs_core.cli.{command.replace('-', '_')}")
    module.run(parse_flags(module.Arguments, words, f"focusgs {command}"))
