import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio
from training.toys import saved_weights

from focusgs_core.cli.main import main
from focusgs_core.model import load_model
from focusgs_core.render import render
from focusgs_core.training.recipe import load_recipe, starting_model
from focusgs_core.training.run_folder import RunFolder
from focusgs_core.training.samples import open_samples


def train(source, out, *flags):
    return ["train", str(source), "--out", str(out), "--preset", "tiny", "--device", "cpu", *map(str, flags)]


def environment(**names):
    # Sums differ in their last bits between thread counts.
    return os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads()), "GLOO_SOCKET_IFNAME": "lo"} | names


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@torch.no_grad()
def novel_psnr(model, clip):
    scores = []
    for sample in open_samples([str(clip)], 56, 96):
        drawn, novel = render(model.eval()(sample.inputs).gaussians, sample.novel.cameras).rgb, sample.novel
        for rgb, truth, valid in zip(drawn, novel.rgb, novel.valid, strict=True):
            scores.append(peak_signal_noise_ratio(truth[valid].numpy(), rgb[valid].numpy(), data_range=1))
    return np.mean(scores)


def test_a_small_model_overfits_a_generated_clip_by_5_db_on_novel_views(clip, tmp_path):
    changes = ["--set", "fill.rows=0", "loss.mse=10", "loss.rendered_depth=0"]
    assert main(train(clip, tmp_path, "--steps", 250, "--learning-rate", 0.01, *changes)) == 0
    before = novel_psnr(starting_model(load_recipe("tiny", {"model": {"fill": {"rows": 0}}}), "tiny"), clip)
    after = novel_psnr(load_model(tmp_path, "cpu"), clip)
    print(f"{before:.2f} dB to {after:.2f} dB")
    assert after > before + 5


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(clip, tmp_path, capsys):
    flags = "--steps", 30, "--set", "loop.checkpoint_minutes=0", "loop.ema_decay=0.9", "prior.training_noise=0.1"
    broken, folder = train(clip, tmp_path / "broken", *flags), RunFolder(tmp_path / "broken")
    with subprocess.Popen([sys.executable, "-m", "focusgs_core", *broken], env=environment()) as process:
        try:
            while process.poll() is None and folder.load_state()[0].step < 3:
                time.sleep(0.02)
        finally:
            process.kill()
    assert 3 <= folder.load_state()[0].step < 30
    assert main(broken) == main(train(clip, tmp_path / "whole", *flags)) == 0
    torch.testing.assert_close(saved_weights(tmp_path / "broken"), saved_weights(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_two_gloo_processes_take_the_same_steps_as_one_with_twice_the_batch(clip, tmp_path, launcher):
    command, port = ["-m", "focusgs_core", *train(clip, tmp_path / "two", "--steps", 4)], free_port()
    if launcher == "torchrun":
        command = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", *command]
        command.insert(2, f"--master-port={port}")
        environments = [environment()]
    else:
        job = {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "train"}
        job |= {"SLURM_STEP_NODELIST": "127.0.0.[1-2]", "MASTER_PORT": port}
        environments = [environment(SLURM_PROCID=rank, SLURM_LOCALID=rank, **job) for rank in "01"]
    processes = [subprocess.Popen([sys.executable, *command], env=names) for names in environments]
    try:
        assert not any(process.wait(200) for process in processes)
    finally:
        for process in processes:
            process.terminate()
    assert main(train(clip, tmp_path / "one", "--steps", 4, "--batch-size", 2)) == 0
    torch.testing.assert_close(saved_weights(tmp_path / "two"), saved_weights(tmp_path / "one"), rtol=0, atol=1e-6)


def test_flags_lie_over_set_over_the_config_file_over_the_recipe(clip, tmp_path):
    config = tmp_path / "mine.yaml"
    config.write_text(
        "loop: {steps: 50, weight_decay: 0.5, seed: 3}\nloss: {mse: 2}\nmodel_changes: {completion: {queries: 64}}\n"
    )
    flags = "--config", config, "--steps", 1, "--set", "loop.steps=9", "loop.seed=4", "completion.blocks=2"
    assert main(train(clip, tmp_path / "out", *flags)) == 0
    stored = json.loads((tmp_path / "out" / "training.json").read_bytes())
    loop, completion = stored["loop"], stored["model"]["completion"]
    assert (loop["steps"], loop["seed"], loop["weight_decay"], loop["warmup_steps"]) == (1, 4, 0.5, 5)
    assert (completion["queries"], completion["blocks"], stored["loss"]["mse"]) == (64, 2, 2)


def test_a_run_starts_from_a_checkpoint_and_leaves_a_frozen_prior_alone(clip, tmp_path, caplog):
    assert main(train(clip, tmp_path / "first", "--steps", 3)) == 0
    flags = "--init", tmp_path / "first", "--freeze-prior", "--seed", 1, "--set", "completion.blocks=2"
    assert main(train(clip, tmp_path / "second", "--steps", 1, *flags)) == 0
    first, second = saved_weights(tmp_path / "first"), saved_weights(tmp_path / "second")
    moved = {name: (second[name] - weight).abs().max() for name, weight in first.items()}
    assert max(change for name, change in moved.items() if "prior" in name) == 0
    assert 0 < max(moved.values()) < 0.004  # one step of AdamW moves a weight by about the learning rate
    assert "completion.blocks; those start anew" in caplog.text


def test_a_prior_takes_the_shape_and_weights_of_the_one_it_starts_from(clip, tmp_path):
    assert main(train(clip, tmp_path, "--steps", 1)) == 0
    recipe = load_recipe("onboard", {"model": {"prior": {"starts_from": str(tmp_path)}}})
    preset = tmp_path / "bare.yaml"
    preset.write_text("completion: {queries: 8}")
    priors = (model.base.prior.state_dict() for model in (starting_model(recipe, preset), load_model(tmp_path, "cpu")))
    torch.testing.assert_close(*priors, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--preset", "papre"], "neither a file nor a preset"),
        (["--steps", "0"], "loop.steps"),
        (["--set", "loss.lpisp=1"], "did you mean 'lpips'"),
        (["--set", "completion.querys=1"], "did you mean 'queries'"),
        (["--set", "loop=3"], "loop"),
        (["--init", "nowhere"], "nowhere"),
        (["--device", "tpu"], "unknown device"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(clip, tmp_path, capsys, flags, message):
    assert main(train(clip, tmp_path / "out", *flags)) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
