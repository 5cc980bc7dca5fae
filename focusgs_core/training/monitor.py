"""What a run shows of itself: TensorBoard, and a progress bar on a terminal or plain lines in a log."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from rich.console import Console
from rich.progress import Progress as Bar
from torch import Tensor

from focusgs_core.errors import import_extra
from focusgs_core.training.run_folder import Progress

logger = logging.getLogger(__name__)
_CURVE_SECONDS = 2.0


class Monitor:
    def __init__(self, folder: Path, progress: Progress, log_seconds: float) -> None:
        tensorboard = import_extra("torch.utils.tensorboard", "train")
        # purge_step hides what a killed run logged after its last checkpoint.
        self._writer = tensorboard.SummaryWriter(folder, purge_step=progress.step + 1, flush_secs=30)
        self._log_seconds = log_seconds
        self._curves, self._lines = _Window(progress), _Window(progress)
        console = Console(stderr=True)
        self._bar = Bar(console=console) if console.is_terminal else None
        if self._bar is not None:
            self._task = self._bar.add_task("starting", total=1)
            self._bar.start()

    def record(self, progress: Progress, share_done: float, scalars: Mapping[str, list[float]]) -> None:
        if means := self._curves.add(progress, scalars, _CURVE_SECONDS):
            counts = {"non_finite_steps": progress.non_finite_steps, "unreadable_samples": progress.unreadable_samples}
            for name, value in (means | counts).items():
                self._writer.add_scalar(name, value, progress.step)
            if self._bar is not None:
                summary = f"step {progress.step}, loss {means.get('loss', float('nan')):.4f}"
                self._bar.update(self._task, completed=share_done, description=summary)
        if self._bar is None and (means := self._lines.add(progress, scalars, self._log_seconds)):
            figures = "  ".join(f"{name} {value:.4g}" for name, value in means.items())
            logger.info("step %d (%.0f%%, %.0f s)  %s", progress.step, 100 * share_done, progress.seconds, figures)

    def show(self, step: int, pictures: Mapping[str, Tensor]) -> None:
        for name, rgb in pictures.items():
            self._writer.add_image(name, rgb.float().nan_to_num().clamp(0, 1).cpu(), step, dataformats="HWC")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._writer.close()


class _Window:
    """Averages scalars over a stretch of time. The first and the last step always end one."""

    def __init__(self, progress: Progress) -> None:
        self._values: dict[str, list[float]] = defaultdict(list)
        self._step, self._seconds = progress.step, progress.seconds

    def add(self, progress: Progress, scalars: Mapping[str, list[float]], length_s: float) -> dict[str, float]:
        for name, values in scalars.items():
            self._values[name] += values
        seconds = progress.seconds - self._seconds
        if seconds < length_s and progress.step > 1 and not progress.finished:
            return {}
        means = {name: fmean(values) for name, values in self._values.items()}
        means["step_seconds"] = seconds / (progress.step - self._step)
        self._values.clear()
        self._step, self._seconds = progress.step, progress.seconds
        return means
