"""A frozen linear layer in 8-bit integers: twice as fast as float32 on processors that lack bfloat16."""

import torch
from jaxtyping import Float32
from torch import Tensor

HAS_INT8 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
# Without VNNI, two products are added in 16 bits, which hold 2 * 255 * 64 and no more.
_LARGEST_WEIGHT = 64


class Int8Linear:
    """Each token has its own range, so a ViT's few huge tokens cost the others nothing and pictures do not mix."""

    def __init__(self, weight: Float32[Tensor, "out channel"], bias: Float32[Tensor, " out"]) -> None:
        self._steps = weight.abs().amax(1).clamp(min=1e-20) / _LARGEST_WEIGHT
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        codes = (weight / self._steps[:, None]).round_()
        self._packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
        self._offsets = torch.stack([codes.sum(1) * self._steps, bias])

    def __call__(self, tokens: Float32[Tensor, "*batch channel"]) -> Float32[Tensor, "*batch out"]:
        rows = tokens.flatten(0, -2)
        low = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - low).clamp(min=1e-12) / 255
        codes = (rows - (low - step / 2)).div_(step).int().byte()  # two casts are faster than one
        sums = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 0, self._packed, self._steps, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        sums.mul_(step).addmm_(torch.cat([low, torch.ones_like(low)], dim=1), self._offsets)
        return sums.unflatten(0, tokens.shape[:-1])

    def __deepcopy__(self, memo: dict) -> "Int8Linear":
        """Packed weights cannot be copied, and never change."""
        return self
