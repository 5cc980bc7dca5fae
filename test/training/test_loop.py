import logging
import math
import os
import signal

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training.toys import LineObjective, Points, saved_weights

from focusgs_core.errors import InputError
from focusgs_core.training.loop import LoopSettings, fit


def settings(**changes):
    return LoopSettings(**{"steps": 12, "learning_rate": 0.05, "warmup_steps": 0, "device": "cpu"} | changes)


def test_the_steps_are_those_of_torch_s_own_optimiser_scheduler_and_clipping(tmp_path):
    fit(LineObjective(), Points(), tmp_path, settings(batch_size=2, final_rate_share=0, backbone_rate_share=0.5))

    reference = LineObjective()
    groups = [
        {"params": [weight], "lr": 0.025 if "backbone" in name else 0.05, "weight_decay": 0.01 * ("weight" in name)}
        for name, weight in reference.named_parameters()
    ]
    adamw = torch.optim.AdamW(groups)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adamw, 12)
    for step in range(12):
        adamw.zero_grad()
        reference(torch.cat([Points()[2 * step], Points()[2 * step + 1]]))["loss"].backward()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1.0)
        adamw.step()
        schedule.step()
    torch.testing.assert_close(saved_weights(tmp_path), dict(reference.model.state_dict()))


def test_the_rate_warms_up_and_decays_within_the_steps_or_the_time_whichever_ends_first():
    plan = LoopSettings(steps=10_000, warmup_steps=100, learning_rate=1, final_rate_share=0.1, max_minutes=10)
    assert plan.rate_at(49, 0) == pytest.approx(0.5, abs=1e-3)
    assert plan.rate_at(5000, 1) == plan.rate_at(200, 300) == pytest.approx(0.55)
    assert plan.rate_at(20, 600) == pytest.approx(0.1)
    assert LoopSettings(steps=20, warmup_steps=1000, learning_rate=1).rate_at(1, 0) > 0.99


def test_a_time_limit_ends_the_run_with_a_model(tmp_path):
    progress = fit(LineObjective(), Points(), tmp_path, settings(steps=10**9, max_minutes=0.002))
    assert progress.finished and progress.seconds >= 0.12
    assert saved_weights(tmp_path)


def test_the_saved_model_is_the_running_average(tmp_path):
    objective, history = LineObjective(), []
    samples = Points(on_draw=lambda _: history.append(objective.model.head.bias.item()))
    fit(objective, samples, tmp_path / "plain", settings())
    fit(LineObjective(), Points(), tmp_path / "averaged", settings(ema_decay=0.5))
    average, *later = [*history, objective.model.head.bias.item()]
    for count, value in enumerate(later, 1):
        average += (1 - min(0.5, count / (count + 9))) * (value - average)
    assert saved_weights(tmp_path / "averaged")["head.bias"].item() == pytest.approx(average, abs=1e-6)


def test_a_stop_signal_writes_a_checkpoint_from_which_the_run_ends_as_an_unbroken_one(tmp_path):
    plan = settings(ema_decay=0.9)
    fit(LineObjective(noise=0.1), Points(), tmp_path / "whole", plan)
    stopping = Points(on_draw=lambda draw: draw == 5 and os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt):
        fit(LineObjective(noise=0.1), stopping, tmp_path / "broken", plan)
    drawn = []
    fit(LineObjective(noise=0.1), Points(on_draw=drawn.append), tmp_path / "broken", plan)
    assert drawn == list(range(6, 12))
    torch.testing.assert_close(saved_weights(tmp_path / "broken"), saved_weights(tmp_path / "whole"), rtol=0, atol=0)


def test_workers_change_nothing_and_an_unreadable_sample_is_named_and_counted(tmp_path, caplog):
    for workers in (0, 2):
        progress = fit(LineObjective(), Points(unreadable=[3]), tmp_path / str(workers), settings(workers=workers))
        assert (progress.unreadable_samples, progress.non_finite_steps) == (1, 0)
    assert caplog.text.count("picture-3.jpg is cut short") == 2
    torch.testing.assert_close(saved_weights(tmp_path / "0"), saved_weights(tmp_path / "2"), rtol=0, atol=0)


def test_a_nan_step_is_counted_and_leaves_no_trace_in_the_weights(tmp_path):
    assert fit(LineObjective(), Points(nan=[4]), tmp_path / "nan", settings()).non_finite_steps == 1
    fit(LineObjective(), Points(unreadable=[4]), tmp_path / "skipped", settings())
    torch.testing.assert_close(saved_weights(tmp_path / "nan"), saved_weights(tmp_path / "skipped"), rtol=0, atol=0)


def test_a_finite_loss_with_an_infinite_gradient_is_skipped_too(tmp_path):
    objective, factors = LineObjective(), iter([1, math.inf, *[1] * 10])
    objective.model.head.bias.register_hook(lambda gradient: gradient * next(factors))
    assert fit(objective, Points(), tmp_path, settings()).non_finite_steps == 1
    assert all(weight.isfinite().all() for weight in saved_weights(tmp_path).values())


@pytest.mark.parametrize(("trouble", "message"), [("nan", "not finite"), ("unreadable", "no readable sample")])
def test_repeated_bad_steps_stop_the_run_with_the_last_good_checkpoint_whole(tmp_path, trouble, message):
    objective, plan = LineObjective(), settings(max_bad_steps=3, checkpoint_minutes=0)
    with pytest.raises(InputError, match=f"step 8: 3 in a row .*{message}"):
        fit(objective, Points(**{trouble: range(5, 12)}), tmp_path, plan)
    torch.testing.assert_close(saved_weights(tmp_path), dict(objective.model.state_dict()), rtol=0, atol=0)
    drawn = []
    assert fit(LineObjective(), Points(on_draw=drawn.append), tmp_path, plan).finished
    assert drawn[0] == 5


def test_a_run_that_never_learned_saves_no_model(tmp_path):
    with pytest.raises(InputError, match="nothing was saved"):
        fit(LineObjective(), Points(nan=range(12)), tmp_path, settings())
    assert not (tmp_path / "model").exists()


def test_results_are_never_overwritten(tmp_path):
    fit(LineObjective(), Points(), tmp_path, settings(), {"sources": ["a"]})
    before = saved_weights(tmp_path)
    assert fit(LineObjective(), None, tmp_path, settings(workers=1), {"sources": ["a"]}).finished
    with pytest.raises(InputError, match=r"loop\.steps was 12, now 13"):
        fit(LineObjective(), Points(), tmp_path, settings(steps=13), {"sources": ["a"]})
    with pytest.raises(InputError, match="sources was"):
        fit(LineObjective(), Points(), tmp_path, settings(), {"sources": ["b"]})
    (tmp_path / "training.json").unlink()
    with pytest.raises(InputError, match="would overwrite"):
        fit(LineObjective(), Points(), tmp_path, settings())
    torch.testing.assert_close(saved_weights(tmp_path), before, rtol=0, atol=0)


def test_a_run_does_not_resume_on_other_frozen_weights_or_from_a_damaged_state(tmp_path):
    def frozen(scale):
        objective = LineObjective()
        objective.model.backbone.requires_grad_(False).weight.mul_(scale)
        return objective

    fit(frozen(1), Points(), tmp_path, settings())
    with pytest.raises(InputError, match="frozen_weights"):
        fit(frozen(2), Points(), tmp_path, settings())
    (tmp_path / "training_state.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        fit(frozen(1), Points(), tmp_path, settings())


@pytest.mark.parametrize("frozen", [False, True])
def test_a_run_from_before_the_doubt_head_resumes_with_one(tmp_path, frozen):
    stop_once = Points(on_draw=lambda draw: draw == 5 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt):
        fit(LineObjective(), stop_once, tmp_path, settings())
    objective = LineObjective()
    objective.model["doubt_head"] = torch.nn.Linear(3, 1).requires_grad_(not frozen)
    assert fit(objective, Points(), tmp_path, settings()).finished
    fit(LineObjective(), Points(), tmp_path / "unbroken", settings())
    torch.testing.assert_close(
        saved_weights(tmp_path)["head.weight"], saved_weights(tmp_path / "unbroken")["head.weight"]
    )


def test_curves_pictures_and_log_lines(tmp_path, caplog):
    objective = LineObjective()
    objective.pictures = lambda _: {"sheet": torch.zeros(4, 6, 3)}
    with caplog.at_level(logging.INFO):
        fit(objective, Points(), tmp_path, settings(picture_steps=5, log_seconds=0))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert events.Scalars("loss")[0].value == pytest.approx(LineObjective()(Points()[0])["loss"].item())
    assert [(image.step, image.width) for image in events.Images("sheet")] == [(5, 6), (10, 6), (12, 6)]
    assert "step 7 (58%" in caplog.text


@pytest.mark.gpu
def test_a_resumed_run_on_the_gpu_ends_where_an_unbroken_one_on_the_cpu_does(tmp_path):
    fit(LineObjective(), Points(nan=[2]), tmp_path / "cpu", settings(ema_decay=0.9))
    plan = settings(ema_decay=0.9, device="cuda", workers=2, max_bad_steps=2, checkpoint_minutes=0)
    with pytest.raises(InputError):
        fit(LineObjective(), Points(nan=[2, 6, 7]), tmp_path / "gpu", plan)
    fit(LineObjective(), Points(), tmp_path / "gpu", plan)
    torch.testing.assert_close(saved_weights(tmp_path / "gpu"), saved_weights(tmp_path / "cpu"), rtol=0, atol=1e-4)
