"""The most arithmetic that the machine does a second, and how much of it a frame needs."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from focusgs_core.bench.figures import Timer
from focusgs_core.devices import has_fast_bfloat16
from focusgs_core.geometry import RigFrame
from focusgs_core.model import ModelConfig, build_model
from focusgs_core.model.cpu.int8 import HAS_INT8, Int8Linear

_SIDES = {"cpu": 1536, "cuda": 8192}


def matrix_product_gflops(timer: Timer) -> dict[str, float]:
    """For each precision that the model uses on this device."""
    device, side = timer.device, _SIDES[timer.device.type]
    a, b = torch.rand(2, side, side, device=device)
    ways: dict[str, list[Callable[[], object]]] = {"float32": [partial(F.linear, a, b)]}
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        # On AMD, oneDNN is up to twice as fast as torch's default.
        ways["float32"].append(partial(F.linear, a.to_mkldnn(), b.to_mkldnn()))
    if has_fast_bfloat16(device):
        ways["bfloat16"] = [partial(F.linear, a.bfloat16(), b.bfloat16())]
    elif device.type == "cpu" and HAS_INT8:
        ways["int8"] = [partial(Int8Linear(b, b[0]), a)]
    return {name: 2 * side**3 / min(timer.calls(way).min() for way in each) / 1e6 for name, each in ways.items()}


@torch.no_grad()
def flop_of(config: ModelConfig, frame: RigFrame) -> int:
    """In matrix products and convolutions. Nothing is computed: meta tensors have only shapes."""
    model = build_model(config, pretrained=False).eval().to("meta")
    with FlopCounterMode(display=False) as counter:
        model(model.inputs_of(frame).to("meta"))
    return counter.get_total_flops()
