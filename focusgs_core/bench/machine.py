"""The machine, and the most that it does on ideal work."""

import platform
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from focusgs_core import __version__
from focusgs_core.bench.figures import Figure
from focusgs_core.bench.workload import YARDSTICK, Workload

_COPIED_BYTES = 2**28


def describe(device: torch.device) -> dict[str, str | int]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    about: dict[str, str | int] = {
        "focusgs": __version__,
        "torch": str(torch.__version__),
        "cpu": f"{named[1] if named else platform.machine()} ({torch.backends.cpu.get_cpu_capability()})",
        "threads": torch.get_num_threads(),
    }
    return about | {"gpu": torch.cuda.get_device_name(device)} if device.type == "cuda" else about


def peak(work: Workload) -> Iterator[Figure]:
    if work.yardstick_ms:
        yield Figure(f"R: {YARDSTICK} on 6 x 400x224", work.yardstick_ms, "ms")
    for precision, gflops in work.peak_gflops.items():
        yield Figure(f"{precision} matrix product", gflops, "GFLOP/s")
    source, target = torch.ones(2, _COPIED_BYTES // 4, device=work.device)
    yield Figure("memory copy", _COPIED_BYTES / work.timer.calls(partial(target.copy_, source)).min() / 1e6, "GB/s")
