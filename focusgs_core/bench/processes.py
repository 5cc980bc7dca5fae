"""Rows that need a process of their own: start-up and peak memory."""

import subprocess
import sys
import time
from collections.abc import Iterator

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.workload import Workload, last_line
from focusgs_core.errors import InputError
from focusgs_core.outputs.frame_files import RECORD_NAME

_RUN_FRAMES = 14
_UNHINDERED_FRAMES = 3  # the last ones do not share the processor with the reading of others


def run_on_a_bag(work: Workload) -> Iterator[Figure]:
    """`focusgs run` with its default outputs. Times are those at which its results appear on disk."""
    bag = work.bag(_RUN_FRAMES)
    work.command("run", bag, "--out", work.new_path("first"), "--max-frames", 1, *work.model_flags)  # fills the caches
    for state, flag in {"off": "--temporal.no-enabled", "on": "--temporal.enabled"}.items():
        out, started = work.new_path("run"), time.time()
        _python("focusgs_core", "run", bag, "--out", out, flag, *work.model_flags)
        written = sorted(path.stat().st_mtime for path in out.glob(f"*/{RECORD_NAME}"))
        steady = written[:-_UNHINDERED_FRAMES]
        frame_ms = 1000 * (steady[-1] - steady[0]) / (len(steady) - 1)
        yield work.in_r(f"`focusgs run` on a bag, a frame, temporal memory {state}", frame_ms)
    yield work.in_r("second start to first result", 1000 * (written[0] - started))


def peak_memory(work: Workload) -> Iterator[Figure]:
    gigabytes = float(_python("focusgs_core.bench.peak_memory", work.clip(5), work.model_name, work.device))
    yield Figure("a process that reconstructs and renders, peak", gigabytes, "GB")


def _python(module: str, *words: object) -> str:
    done = subprocess.run([sys.executable, "-m", module, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise InputError(last_line(done.stderr) or f"{module} ended with status {done.returncode}")
    return last_line(done.stdout)
