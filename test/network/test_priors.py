from dataclasses import replace

import numpy as np
import pytest
import torch
from network.rigs import SIZE, stirred_model, textured_frame, textured_inputs
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config, Dinov2Model

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.model.backbones import dinov2, standardize
from focusgs_core.model.backbones.hub import pretrained_folder
from focusgs_core.model.ground import Ground
from focusgs_core.model.priors.anchor import anchored
from focusgs_core.model.priors.hub_depth import scale_by_ground

BACKBONE = "facebook/dinov2-small"


@pytest.mark.parametrize("from_folder", [False, True])
def test_our_dinov2_equals_transformers(monkeypatch, from_folder):
    monkeypatch.setattr(dinov2, "has_fast_bfloat16", lambda device: False)
    rgb = textured_inputs(2).rgb.permute(0, 3, 1, 2)[..., :84]
    theirs = Dinov2Model.from_pretrained(BACKBONE).eval()
    ours = dinov2.FrozenDinov2(str(pretrained_folder(BACKBONE)) if from_folder else BACKBONE, (3, 12), (56, 84))
    with torch.no_grad():
        states = theirs(standardize(rgb), output_hidden_states=True).hidden_states
        expected = torch.cat([theirs.layernorm(states[layer])[:, 1:] for layer in (3, 12)], dim=-1)
    assert torch.allclose(ours.eval()(rgb).flatten(1, 2), expected, atol=2e-3)
    assert not ours.state_dict()


def test_a_low_rank_change_is_the_same_merged_as_in_training():
    rgb = textured_inputs(1).rgb.permute(0, 3, 1, 2)
    backbone = dinov2.FrozenDinov2(BACKBONE, (2,), (56, 84), rank=4)
    before = backbone.eval()(rgb)
    for parameter in backbone.parameters():
        torch.nn.init.normal_(parameter, std=0.05)
    backbone.train().training = False  # the layers train, at the fixed size
    in_training = backbone(rgb)
    assert not torch.allclose(in_training, before, atol=0.1)
    assert torch.equal(backbone.eval()(rgb), in_training)


def test_a_folder_without_the_backbone_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        dinov2.FrozenDinov2(str(tmp_path), (1,), (56, 84))


def test_relative_depth_is_scaled_by_the_ground_despite_things_on_it():
    inputs = textured_inputs(2)
    ground = Ground.under(inputs.cameras, "auto")
    depth = ground.depth(inputs.cameras, 60)
    depth[:, :45, 10:35] = depth[:, 45:46, 10:35]
    found = scale_by_ground(37 / depth + 0.8, inputs.valid, inputs.cameras, ground)
    assert (found / depth - 1).abs().mean() < 0.02


def test_sparse_measurements_correct_the_scale_between_them():
    truth = torch.linspace(5, 50, SIZE[1]).expand(1, *SIZE)
    measured = torch.zeros_like(truth)
    measured[:, 30::9, ::7] = truth[:, 30::9, ::7]
    assert torch.allclose(anchored((1.4 * truth).log(), measured).exp(), truth, rtol=1e-3)
    assert torch.equal(anchored(truth.log(), 0 * truth), truth.log())


def test_depth_in_a_source_is_used_only_when_asked_for():
    frame = textured_frame(1)
    with_depth = RigFrame((replace(frame.views[0], depth=np.full((7, 12), 12.5, np.float32)),))
    model = stirred_model()
    assert torch.equal(model.reconstruct(with_depth).depth, model.reconstruct(frame).depth)
    model = stirred_model({"prior": {"kind": "files"}, "head": {"depth_freedom": 0}})
    assert torch.allclose(model.reconstruct(with_depth).depth, torch.tensor(12.5))
    with pytest.raises(InputError, match="no depth"):
        model.reconstruct(frame)


def test_a_transformers_depth_model_takes_the_priors_place(tmp_path):
    layers = {"num_hidden_layers": 4, "out_indices": [1, 2, 3, 4], "reshape_hidden_states": False}
    backbone = Dinov2Config(hidden_size=16, num_attention_heads=2, **layers)
    sizes = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
    config = DepthAnythingConfig(backbone_config=backbone, depth_estimation_type="metric", max_depth=40, **sizes)
    network = DepthAnythingForDepthEstimation(config)
    torch.nn.init.zeros_(network.head.conv3.weight)
    network.save_pretrained(tmp_path)
    model = stirred_model({"prior": {"kind": "metric_model", "model": str(tmp_path)}, "head": {"depth_freedom": 0}})
    assert torch.allclose(model.reconstruct(textured_frame(1)).depth, torch.tensor(20.0))
    assert model.state_dict().keys() == stirred_model().state_dict().keys()
