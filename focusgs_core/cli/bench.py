"""focusgs bench: how fast this machine runs the product, and in how much memory."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import tyro
from pydantic import Field

from focusgs_core.bench.figures import Timer
from focusgs_core.bench.machine import describe
from focusgs_core.bench.report import Report
from focusgs_core.bench.rows import DEFAULT_ROWS, ROWS, WIDE_ROWS, run_row
from focusgs_core.bench.workload import Workload
from focusgs_core.cli.main import main
from focusgs_core.devices import resolve_device
from focusgs_core.errors import InputError
from focusgs_core.settings import Settings
from focusgs_core.sources import source_kind

logger = logging.getLogger(__name__)


class Arguments(Settings):
    """Measure speed and memory. R is one float32 forward pass of ResNet-50 on six 400x224 images, in the same run."""

    source: tyro.conf.Positional[str] = "street"
    """Any source. Its first two frames are used."""
    rows: tuple[str, ...] = Field((), description=f"Only these, of: {', '.join(ROWS)}.")
    wide: bool = False
    """Add readers, exports, commands and training, on small and large inputs. This takes some minutes."""
    model: str = "onboard"
    """A shipped model's name, or a checkpoint folder."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    baseline: Path | None = None
    """A Python file to run as the rasterizer to compare with; see benchmarks/README.md.
    On the CPU it defaults to $FOCUSGS_DATA/../tools/scalar_splat.py, if that exists."""
    seconds: float = Field(1.0, ge=0, le=3600)
    """Repeat each measurement for this long, and at least three times. The median is reported."""
    out: Path | None = None
    """Also write the results to this JSON file."""
    overwrite: bool = False
    """Replace that file if it exists."""


def run(arguments: Arguments) -> None:
    device = resolve_device(arguments.device)
    names = dict.fromkeys((arguments.rows or DEFAULT_ROWS[device.type]) + (WIDE_ROWS if arguments.wide else ()))
    _check(arguments)
    baseline = arguments.baseline or (_default_baseline() if device.type == "cpu" else None)
    report = Report(describe(device) | {"source": arguments.source, "model": arguments.model})
    with TemporaryDirectory(prefix="focusgs-bench-") as folder:
        work = Workload(
            arguments.source, arguments.model, Timer(device, arguments.seconds), baseline, Path(folder), main
        )
        for number, name in enumerate(names, 1):
            # A progress bar would redraw itself during the measurements.
            logger.info("Measuring %s (%d of %d)", name, number, len(names))
            report.rows[name] = run_row(name, work)
            if arguments.out is not None:
                report.save(arguments.out)
    report.show()
    if problems := [f"the row {name}: {result.error}" for name, result in report.rows.items() if result.error]:
        raise InputError("could not finish " + "; ".join(problems))


def _check(arguments: Arguments) -> None:
    source_kind(arguments.source)
    for name in arguments.rows:
        if name not in ROWS:
            raise InputError(f"there is no row {name!r}; the rows are {', '.join(ROWS)}")
    if arguments.baseline is not None and not arguments.baseline.is_file():
        raise InputError(f"the baseline {arguments.baseline} is not a file")
    if arguments.out is not None and arguments.out.is_dir():
        raise InputError(f"{arguments.out} is a folder; --out names a JSON file")
    if arguments.out is not None and arguments.out.exists() and not arguments.overwrite:
        raise InputError(f"{arguments.out} exists; add --overwrite to replace it")


def _default_baseline() -> Path | None:
    data = os.environ.get("FOCUSGS_DATA")
    path = Path(data).resolve().parent / "tools/scalar_splat.py" if data else None
    return path if path is not None and path.is_file() else None
