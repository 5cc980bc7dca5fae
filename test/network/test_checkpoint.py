import json
from pathlib import Path

import pytest
import torch
from network.rigs import same_gaussians, stirred_model, textured_frame
from safetensors.torch import load_file

from focusgs_core.errors import InputError
from focusgs_core.model import build_model, load_config, load_model, save_model
from focusgs_core.model.checkpoint import SHIPPED

# Written by release 0.1.0: a small model, and every seventh base Gaussian of textured_frame(1), in float32.
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def saved(tmp_path):
    save_model(stirred_model(), tmp_path / "modèle 1")
    return tmp_path / "modèle 1"


def test_a_saved_model_gives_the_same_gaussians(saved):
    frame = textured_frame()
    assert same_gaussians(
        load_model(saved, "cpu").reconstruct(frame).gaussians, stirred_model().reconstruct(frame).gaussians
    )


def test_a_format_1_checkpoint_keeps_every_weight_and_its_result(tmp_path, monkeypatch):
    monkeypatch.setattr("focusgs_core.devices._CPU_HAS_BFLOAT16", False)
    save_model(load_model(FORMAT_1, "cpu"), tmp_path / "again")
    model = load_model(tmp_path / "again", "cpu")
    for name, stored in load_file(FORMAT_1 / "model/model.safetensors").items():
        assert torch.equal(model.state_dict()[name], stored)
    scene = model.reconstruct(textured_frame(1))
    base = scene.gaussians[: scene.depth.numel()][::7]
    for name, stored in load_file(FORMAT_1 / "base_gaussians.safetensors").items():
        torch.testing.assert_close(getattr(base, name), stored, atol=0.02, rtol=0.02)


def test_a_format_1_checkpoint_loads_the_same_each_time():
    states = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        states.append(load_model(FORMAT_1, "cpu").state_dict())
    assert all(torch.equal(states[0][name], states[1][name]) for name in states[0])


def test_a_new_model_can_start_from_a_format_1_prior():
    old = load_model(FORMAT_1, "cpu")
    prior = {"starts_from": str(FORMAT_1), "network": old.config.prior.network.model_dump()}
    network = build_model(load_config("tiny", {"prior": prior})).base.prior.network
    assert torch.equal(network.coarse_head.weight, old.base.prior.network.coarse_head.weight)


def test_parts_can_be_turned_off_when_loading(saved):
    model = load_model(saved, "cpu", {"completion": {"queries": 0}, "fill": {"rows": 0}})
    assert model.reconstruct(textured_frame()).gaussians.seen.all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored["model"]["completion"].update(channels=32), r"completion.* is \[16.*not \[32"),
        (lambda stored: stored["model"]["completion"].update(blocks=2), "blocks.1.* is missing"),
        (lambda stored: stored["model"]["fill"].update(rows=0), "fill.* has no place"),
        (lambda stored: stored["model"].update(widht=8), "did you mean 'width'"),
        (lambda stored: stored.update(format_version=99), "format version 99"),
        (lambda stored: stored.clear(), "not a FocusGS checkpoint"),
    ],
)
def test_a_checkpoint_that_does_not_fit_says_how(saved, change, cause):
    stored = json.loads((saved / "config.json").read_text())
    change(stored)
    (saved / "config.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=cause):
        load_model(saved, "cpu")


def test_cut_off_weights_are_named(saved):
    weights = saved / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        load_model(saved, "cpu")


@pytest.mark.parametrize(
    ("name", "cause"), [("paper", "no trained weights"), ("nowhere", "neither"), (".", "no checkpoint")]
)
def test_a_name_without_weights_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        load_model(name, "cpu")


def test_saving_never_replaces_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        save_model(stirred_model(), tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_config_file_from_windows_extends_a_preset(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes("extends: tiny\r\ncompletion:\r\n  queries: 7\r\n".encode("utf-8-sig"))
    assert load_config(path) == load_config("tiny", {"completion": {"queries": 7}})


def test_the_shipped_config_names_no_folder_of_the_machine_that_trained_it():
    assert '"/' not in (SHIPPED / "onboard" / "config.json").read_text()
