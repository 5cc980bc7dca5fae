"""The rows by name, and running them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from focusgs_core.bench import inference, machine, messages, processes, rendering, scaling, training
from focusgs_core.bench.figures import Figure
from focusgs_core.bench.workload import Workload
from focusgs_core.errors import InputError

ROWS: dict[str, Callable[[Workload], Iterator[Figure]]] = {
    "machine": machine.peak,
    "reconstruct": inference.reconstruct,
    "temporal": inference.tracked_frame,
    "frame": inference.frame,
    "paper-frame": inference.paper_frame,
    "render": rendering.rig_views,
    "render-large": rendering.large_view,
    "render-many": rendering.many_gaussians,
    "sparse-conv": inference.sparse_convolution,
    "messages": messages.jpegs_to_bytes,
    "render-service": messages.render_service,
    "run": processes.run_on_a_bag,
    "memory": processes.peak_memory,
    "paper-training": training.paper_step,
    "cameras": inference.camera_counts,
    "readers": scaling.readers,
    "exports": scaling.exports,
    "commands": scaling.commands,
    "training": training.step_by_cameras,
}
DEFAULT_ROWS = {
    "cpu": (
        "machine",
        "reconstruct",
        "temporal",
        "render",
        "render-large",
        "render-many",
        "sparse-conv",
        "messages",
        "run",
        "memory",
    ),
    "cuda": ("machine", "frame", "temporal", "paper-frame", "render", "sparse-conv", "messages", "paper-training"),
}
WIDE_ROWS = ("render-service", "cameras", "readers", "exports", "commands", "training")


@dataclass
class RowResult:
    figures: list[Figure] = field(default_factory=list)
    error: str | None = None


def run_row(name: str, work: Workload) -> RowResult:
    """A row that lacks something, such as a package or a CUDA toolkit, keeps the figures that it had by then."""
    result = RowResult()
    try:
        for figure in ROWS[name](work):
            result.figures.append(figure)
    except (InputError, ModuleNotFoundError) as error:
        result.error = str(error)
    return result
