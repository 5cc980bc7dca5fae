"""What the CPU runs in place of plain torch, against plain torch."""

import os
import subprocess
import sys
from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from network.rigs import textured_inputs

from focusgs_core.model.backbones import dinov2
from focusgs_core.model.cpu.int8 import HAS_INT8, Int8Linear
from focusgs_core.model.layers import self_attention

needs_int8 = pytest.mark.skipif(not HAS_INT8, reason="needs AVX2")


def relative_error(found, expected):
    return (found - expected).norm(dim=-1) / expected.norm(dim=-1)


@pytest.mark.parametrize("count", [1, 32, 45])
def test_bfloat16_attention_and_its_gradient_equal_torchs(count):
    torch.manual_seed(0)
    qkv = torch.randn(2, count, 3 * 16).bfloat16().requires_grad_()
    found, expected = self_attention(qkv, 2).float(), self_attention(qkv.float(), 2)
    torch.testing.assert_close(found, expected, atol=0.03, rtol=0.02)
    gradients = (torch.autograd.grad(each.sum(), qkv) for each in (found, expected))
    torch.testing.assert_close(*gradients, atol=0.06, rtol=0.03)


@needs_int8
def test_int8_is_close_for_every_token_whatever_the_others_hold():
    torch.manual_seed(0)
    weight, bias = torch.randn(70, 100), torch.randn(70)
    tokens = (torch.randn(2, 9, 100) + 1) * torch.logspace(-4, 4, 9)[:, None]
    tokens[0, 0], tokens[0, 1], weight[3] = 0, -7, 0
    assert relative_error(Int8Linear(weight, bias)(tokens), F.linear(tokens, weight, bias)).max() < 0.03


@needs_int8
def test_int8_does_not_saturate_without_vnni():
    script = (
        "import torch; from focusgs_core.model.cpu.int8 import Int8Linear;"
        "layer = Int8Linear(torch.tensor([[1.0], [-1.0]]).repeat(1, 65), torch.zeros(2));"
        "print(*layer(torch.arange(65.0).clamp(max=1)[None])[0].tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert list(map(float, printed.split())) == pytest.approx([64, -64], rel=1e-4)


@needs_int8
def test_the_int8_backbone_follows_training_and_can_be_copied(monkeypatch):
    monkeypatch.setattr(dinov2, "has_fast_bfloat16", lambda device: False)
    torch.manual_seed(0)
    rgb = textured_inputs(1).rgb.permute(0, 3, 1, 2)
    backbone = dinov2.FrozenDinov2("facebook/dinov2-small", (2,), (56, 84), rank=4)
    for _ in range(2):
        expected = backbone.eval()(rgb)
        with torch.no_grad():
            found = backbone(rgb)
            assert torch.equal(deepcopy(backbone)(rgb), found)
        assert 0 < relative_error(found, expected).mean() < 0.1
        for parameter in backbone.train().parameters():
            torch.nn.init.normal_(parameter, std=0.1)
    assert relative_error(backbone.eval()(rgb), expected).mean() > 0.2
