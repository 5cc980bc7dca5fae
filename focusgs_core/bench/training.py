"""Training steps, without the reading of samples, which overlaps them."""

from collections.abc import Iterator
from copy import deepcopy

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.inference import untrained_paper_model
from focusgs_core.bench.workload import Workload
from focusgs_core.geometry import Sample
from focusgs_core.model import FocusGS, ModelConfig
from focusgs_core.sources.street import street_sample
from focusgs_core.training.objective import LossSettings, Objective
from focusgs_core.training.optimiser import Optimiser, OptimiserSettings

_WITHOUT_LPIPS = {"lpips": 0, "completion_lpips": 0}


def paper_step(work: Workload) -> Iterator[Figure]:
    """Two samples shaped like nuScenes bins, with the paper's loss."""
    from focusgs_core.training.recipe import load_recipe  # needs the extra `train`

    model, loss = untrained_paper_model(), load_recipe("paper").loss
    samples = [_sample(seed, model.config, 6, 12) for seed in range(2)]
    name = "2 samples of 6 input and 12 novel views"
    yield Figure(f"{name}, without LPIPS", _step_ms(work, model, loss.model_copy(update=_WITHOUT_LPIPS), samples), "ms")
    yield Figure(name, _step_ms(work, model, loss, samples), "ms")


def step_by_cameras(work: Workload) -> Iterator[Figure]:
    model, loss = deepcopy(work.model), LossSettings.model_validate(_WITHOUT_LPIPS)
    for count in (1, 6, 12):
        milliseconds = _step_ms(work, model, loss, [_sample(0, model.config, count, count)])
        yield Figure(f"{count} input and {count} novel views, without LPIPS", milliseconds, "ms")


def _sample(seed: int, config: ModelConfig, cameras: int, novel_views: int) -> Sample:
    return street_sample(seed, config.height, config.width, cameras, novel_views)


def _step_ms(work: Workload, model: FocusGS, loss: LossSettings, samples: list[Sample]) -> float:
    objective = Objective(model, loss).to(work.device).train()
    optimiser = Optimiser(objective, OptimiserSettings())

    def step() -> None:
        for sample in samples:
            (objective(sample.to(work.device))["loss"] / len(samples)).backward()
        optimiser.gradients()
        optimiser.clip()
        # A rate of zero costs the same, and every repeat then draws the same scene.
        optimiser.update(learning_rate=0.0)
        optimiser.adamw.zero_grad()

    return work.timer.median(step)
