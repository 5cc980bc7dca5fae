import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import torch
import tyro
from pydantic import BaseModel

from focusgs_core import Gaussians
from focusgs_core.cli.main import COMMANDS
from focusgs_core.geometry.poses import rotation_from_quaternion
from focusgs_core.outputs.viewer.scenes import LAYERS, StoredScene, find_scenes
from focusgs_core.outputs.viewer.splats import COLORINGS, splat_arguments


def is_suppressed(field):
    return tyro.conf.Suppress in field.metadata


def fields_without_help(kind, prefix=""):
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from fields_without_help(field.annotation, f"{prefix}{name}.")
        elif not field.description and not is_suppressed(field):
            yield prefix + name


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_help(focusgs, command):
    module = import_module(f"focusgs_core.cli.{command.replace('-', '_')}")
    assert not list(fields_without_help(module.Arguments))
    outcome = focusgs(command, "--help")
    assert outcome.code == 0 and f"focusgs {command}" in outcome.out


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "focusgs_core", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "argparse" in imports and not any(name in imports for name in ("torch", "numpy", "tyro", "pydantic"))


def test_a_missing_extra_is_named(focusgs, monkeypatch):
    monkeypatch.setitem(sys.modules, "viser", None)
    outcome = focusgs("view", "street")
    assert outcome.code == 2 and "pip install" in outcome.err and "[view]" in outcome.err


def test_setup(focusgs, tiny_model):
    assert "Ready" in focusgs("setup", "--model", tiny_model).out
    assert focusgs("setup", "--model", "no such model").code == 2


def test_setup_fetches_vgg_only_for_training(focusgs, tiny_model, monkeypatch):
    fetched = []
    monkeypatch.setattr("focusgs_core.training.lpips.Lpips", lambda: fetched.append("vgg"))
    for flags, expected in (([], []), (["--training"], ["vgg"])):
        assert focusgs("setup", "--model", tiny_model, *flags).code == 0 and fetched == expected


def test_the_demo_replaces_only_a_demo_in_its_own_folder(focusgs, clip, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("focusgs_core.outputs.video.Video.write", lambda *arguments: "skipped")
    demo = ["demo", "--model", tiny_model, "--max-frames", 1]
    assert focusgs("run", clip, "--out", "out/demo", "--model", tiny_model).code == 0
    assert "--overwrite" in focusgs(*demo).err
    assert focusgs(*demo, "--overwrite").code == 0
    assert focusgs(*demo, "--seed", 1).out.endswith(" view out/demo\n")


def test_what_the_viewer_opens(run, clip, out):
    assert run("--axes", "viewer").code == 0
    frame, file = out / "000001", out / "000001/gaussians.ply"
    assert [len(find_scenes(path)) for path in (out, frame, file)] == [3, 1, 1] and find_scenes(clip) is None
    scene = StoredScene.read(frame, "vehicle")
    assert torch.equal(scene.gaussians.means, StoredScene.read(file, "viewer").gaussians.means)
    assert all(scene.picture(scene.cameras[0], layer).shape == (56, 96, 3) for layer in LAYERS)
    assert scene.picture(scene.cameras[0], "picture")[0, 0, 0] > 200


@pytest.mark.parametrize("coloring", COLORINGS)
def test_covariances_survive_the_viewers_float16(coloring):
    quats = torch.tensor([[0.5, 0.1, -0.7, 0.5]] * 2)
    scales = torch.tensor([[0.001, 0.002, 0.003], [5, 10, 25]])
    gaussians = Gaussians(
        torch.zeros(2, 3), quats, scales, torch.ones(2), torch.rand(2, 3), torch.tensor([0, 3]).byte()
    )
    sent, rotation = splat_arguments(gaussians, coloring), rotation_from_quaternion(quats[0])
    for covariance, scale in zip(sent["covariances"].astype(np.float16), scales.numpy(), strict=True):
        found = np.diag(rotation.T @ covariance.astype(float) @ rotation) ** 0.5 * sent["scale"]
        np.testing.assert_allclose(found, scale, rtol=0.01)
    assert sent["rgbs"].shape == (2, 3)
