"""The training loop, for any objective, on one process or many."""

import logging
import math
import signal
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from focusgs_core.errors import InputError
from focusgs_core.model import save_model
from focusgs_core.training.loader import STOP_SIGNALS, Draws, Unreadable, load_draws
from focusgs_core.training.monitor import Monitor
from focusgs_core.training.optimiser import Optimiser, OptimiserSettings
from focusgs_core.training.ranks import Ranks
from focusgs_core.training.run_folder import Progress, RunFolder

logger = logging.getLogger(__name__)


class LoopSettings(OptimiserSettings):
    batch_size: int = Field(default=1, ge=1)
    """Samples a step on each rank, taken one after another."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Decides the first weights, the order of the samples and every random choice in a step."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    workers: int | None = Field(default=None, ge=0)
    """Processes that read samples ahead, for each rank. By default none on a CPU, and up to 12 for a GPU."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """Time between checkpoints. The first step, the last one and a stop signal also write one."""
    picture_steps: int = Field(default=1000, ge=0)
    """Steps between pictures for TensorBoard; 0 for none."""
    log_seconds: float = Field(default=20.0, ge=0)
    """Time between log lines when there is no terminal."""
    max_bad_steps: int = Field(default=20, ge=1)
    """This many skipped steps in a row stop the run."""


# These may differ when a run is resumed. So may the batch size, if the number of ranks makes up for it.
_FREE_TO_CHANGE = set(LoopSettings.model_fields) - set(OptimiserSettings.model_fields) - {"seed"}


def fit(
    objective: torch.nn.Module,
    samples: Draws,
    out: Path,
    settings: LoopSettings,
    about: Mapping[str, Any] | None = None,
) -> Progress:
    """Train `objective.model` into `out/model`, resuming the run that `out` holds if it is this one.

    `objective(sample)` returns "loss" and other scalars to log; `objective.pictures(sample)`, if there is one, returns
    RGB pictures by name. `about` is plain data on whatever else makes this run what it is, such as its sources.
    """
    run = _Run(objective, RunFolder(out), settings)
    with ExitStack() as stack:
        recipe = run.recipe() | dict(about or {})
        run.ranks.ask_first(lambda: stack.enter_context(run.folder.claimed(recipe)))
        run.resume()
        if not run.progress.finished:
            run.train(samples, stack)
    objective.eval()
    progress = run.progress
    if run.ranks.first:
        counts = progress.step, progress.non_finite_steps, progress.unreadable_samples, run.folder.model
        logger.info("%d steps, %d skipped as non-finite, %d unreadable samples; the model is in %s", *counts)
    return progress


class _Run:
    def __init__(self, objective: Any, folder: RunFolder, settings: LoopSettings) -> None:
        self.ranks = Ranks(settings.device)
        self.objective = objective.to(self.ranks.device).train()
        self.ranks.copy_from_first(objective.state_dict().values())
        if not any(weight.requires_grad for weight in objective.parameters()):
            raise InputError("nothing is left to train: every weight is frozen")
        self.folder, self.settings = folder, settings
        self.optimiser = Optimiser(objective, settings)
        self.samples_a_step = settings.batch_size * self.ranks.count
        self.progress = Progress()
        self.bad_steps_in_a_row = 0
        self.stop_asked = False

    def recipe(self) -> dict[str, Any]:
        # The state file leaves frozen weights out, so a resumed run must bring the same ones.
        # The doubt head is let off, so that a run which began with format 1 goes on.
        checksum = 0
        for name, weight in self.objective.model.named_parameters():
            if not weight.requires_grad and "doubt_head." not in name:
                checksum = zlib.crc32(weight.float().cpu().contiguous().numpy().data, checksum)
        return {
            "loop": self.settings.model_dump(exclude=_FREE_TO_CHANGE) | {"samples_a_step": self.samples_a_step},
            "model": self.objective.model.config.model_dump(mode="json"),
            "frozen_weights_crc32": checksum,
        }

    def resume(self) -> None:
        self.progress, tensors = self.ranks.ask_first(self.folder.load_state)
        if self.progress.finished:
            logger.info("%s already holds this run, finished", self.folder.path)
        elif tensors:
            self.optimiser.restore(tensors)
            for name, buffer in self._buffers().items():
                buffer.copy_(tensors[name])
            logger.info("resuming after step %d", self.progress.step)

    def train(self, samples: Draws, stack: ExitStack) -> None:
        settings, progress, ranks = self.settings, self.progress, self.ranks
        first, end = (step * self.samples_a_step for step in (progress.step, settings.steps))
        draws = range(first + ranks.rank, end, ranks.count)
        loader = stack.enter_context(closing(load_draws(samples, draws, settings.workers, ranks.device)))  # type: ignore
        monitor = Monitor(self.folder.curves, progress, settings.log_seconds) if ranks.first else None
        if monitor:
            stack.callback(monitor.close)
        stack.enter_context(self._catching_stop_signals())
        started = time.monotonic() - progress.seconds
        next_checkpoint_s = progress.seconds
        while not progress.finished:
            before_loading = time.monotonic()
            batch = list(islice(loader, settings.batch_size))
            waited = time.monotonic() - before_loading
            scalars, stopping = self._step(batch, started)
            share_done = settings.share_done(progress.step, progress.seconds)
            progress.finished = share_done >= 1
            if monitor:
                monitor.record(progress, share_done, scalars | {"data_wait_seconds": [waited]})
                self._show_pictures(monitor, batch[0][1])
            due = progress.seconds >= next_checkpoint_s and not self.bad_steps_in_a_row
            if due or stopping or progress.finished:
                ranks.ask_first(self._checkpoint)
                next_checkpoint_s = progress.seconds + 60 * settings.checkpoint_minutes
            if stopping and not progress.finished:
                logger.info("stopped after step %d; the same command resumes the run", progress.step)
                raise KeyboardInterrupt
        self.optimiser.swap_in_average()

    def _step(self, batch: list[tuple[int, Any]], started: float) -> tuple[dict[str, list[float]], bool]:
        progress, device = self.progress, self.ranks.device
        logged: list[tuple[str, Tensor]] = []
        for draw, sample in batch:
            if isinstance(sample, Unreadable):
                logger.warning("step %d skips an unreadable sample: %s", progress.step + 1, sample.reason)
                continue
            # Seeded by the draw, a sample gives the same gradient on any rank and after a resume.
            torch.manual_seed(zlib.crc32(f"{self.settings.seed} {draw}".encode()))
            results = self.objective(sample.to(device))
            if results["loss"].requires_grad:
                (results["loss"] / self.samples_a_step).backward()
            logged += [(name, torch.as_tensor(value).detach()) for name, value in results.items()]

        # All that the ranks must agree on travels with the gradients, and comes to the host in one read.
        losses = [value for name, value in logged if name == "loss"]
        clock = time.monotonic() - started if self.ranks.first else 0.0
        shared = torch.tensor([0.0, len(losses), self.stop_asked, clock]).to(device, non_blocking=True)
        shared[:1] += sum(losses)
        self.ranks.add_up([shared, *self.optimiser.gradients()])
        figures = [self.optimiser.clip(), *(value.to(device, non_blocking=True) for _, value in logged)]
        read = torch.cat([shared, *(value.float().reshape(1) for value in figures)]).tolist()
        loss, readable, stops, seconds, norm, *values = read

        scalars = defaultdict(list)
        finite = math.isfinite(loss + norm)
        if finite and readable:
            rate = self.settings.rate_at(progress.step, progress.seconds)
            self.optimiser.update(rate)
            for (name, _), value in zip(logged, values, strict=True):
                scalars[name].append(value)
            scalars.update(loss=[loss / readable], gradient_norm=[norm], learning_rate=[rate])
        self.optimiser.adamw.zero_grad()
        progress.step, progress.seconds = progress.step + 1, seconds
        self._count_trouble(batch, finite, int(readable))
        return scalars, stops > 0

    def _count_trouble(self, batch: list[tuple[int, Any]], finite: bool, readable: int) -> None:
        progress = self.progress
        progress.unreadable_samples += self.samples_a_step - readable
        if not finite:
            progress.non_finite_steps += 1
            names = ", ".join(getattr(sample, "name", "") or f"draw {draw}" for draw, sample in batch)
            logger.warning("step %d is skipped: its loss or gradient is not finite (%s)", progress.step, names)
        self.bad_steps_in_a_row = 0 if finite and readable else self.bad_steps_in_a_row + 1
        never_learned = self.settings.share_done(progress.step, progress.seconds) >= 1 and not self.optimiser.updates
        if self.bad_steps_in_a_row >= self.settings.max_bad_steps or never_learned:
            cause = "had no readable sample" if finite else "were not finite (try a lower learning rate)"
            kept = f"the last good checkpoint is {self.folder.model}" if self.optimiser.updates else "nothing was saved"
            raise InputError(f"stopped at step {progress.step}: {self.bad_steps_in_a_row} in a row {cause}; {kept}")

    def _show_pictures(self, monitor: Monitor, sample: Any) -> None:
        every, progress = self.settings.picture_steps, self.progress
        due = every and (progress.step % every == 0 or progress.finished)
        if due and hasattr(self.objective, "pictures") and not isinstance(sample, Unreadable):
            with torch.no_grad():
                monitor.show(progress.step, self.objective.eval().pictures(sample.to(self.ranks.device)))
            self.objective.train()

    def _checkpoint(self) -> None:
        with self.optimiser.averaged():
            save_model(self.objective.model, self.folder.model)
        # A finished run has no more use for the optimiser's state, which is three times the model's size.
        tensors = {} if self.progress.finished else self.optimiser.state() | self._buffers()
        self.folder.save_state(self.progress, tensors)

    def _buffers(self) -> dict[str, Tensor]:
        saved = self.objective.model.state_dict()
        return {f"buffer/{name}": buffer for name, buffer in self.objective.model.named_buffers() if name in saved}

    @contextmanager
    def _catching_stop_signals(self) -> Iterator[None]:
        """A signal ends the run after this step, with a checkpoint. A second Ctrl-C ends it at once."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        usual = {number: signal.getsignal(number) for number in STOP_SIGNALS if on_main_thread}

        def ask_to_stop(*_: object) -> None:
            self.stop_asked = True
            signal.signal(signal.SIGINT, usual[signal.SIGINT])

        for number in usual:
            signal.signal(number, ask_to_stop)
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
