"""A frozen DINOv2, run from the hub's weight file.

Importing transformers takes longer than all the rest of start-up, and frozen weights allow fused projections.
The weights are buffers outside the state dict, so checkpoints do not carry them.
"""

import json

import torch
import torch.nn.functional as F
from jaxtyping import Float
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from focusgs_core.devices import has_fast_bfloat16
from focusgs_core.errors import InputError
from focusgs_core.model.backbones import standardize
from focusgs_core.model.backbones.hub import pretrained_folder
from focusgs_core.model.cpu import infers_on_cpu
from focusgs_core.model.cpu.int8 import HAS_INT8, Int8Linear
from focusgs_core.model.layers import self_attention

PATCH = 14
_NORM_EPS = 1e-6


class _Affine(nn.Module):
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight, persistent=False)
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.weight.ndim == 1:
            return F.layer_norm(tokens, self.weight.shape, self.weight, self.bias, _NORM_EPS)
        return F.linear(tokens, self.weight, self.bias)


class _Adapted(nn.Module):
    """A frozen layer with a trained low-rank change, which costs nothing outside training: it is merged in."""

    merged: Tensor

    def __init__(self, frozen: _Affine, rank: int) -> None:
        super().__init__()
        outputs, inputs = frozen.weight.shape
        self.frozen = frozen
        self.down = nn.Parameter(torch.randn(rank, inputs) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank))
        # DINOv2's layers differ a hundredfold in size, and each should change by a like share.
        self.scale = 10 * float(frozen.weight.std())
        self.register_buffer("merged", frozen.weight.clone(), persistent=False)
        self._int8: Int8Linear | None = None

    def _weight(self) -> Tensor:
        return torch.addmm(self.frozen.weight.float(), self.up, self.down, alpha=self.scale).to(self.merged.dtype)

    def train(self, mode: bool = True) -> "_Adapted":
        if not mode:
            self.merged.copy_(self._weight().detach())
            self._int8 = None
        return super().train(mode)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.training:
            return F.linear(tokens, self._weight(), self.frozen.bias)
        if HAS_INT8 and tokens.dtype == torch.float32 and infers_on_cpu(tokens):
            self._int8 = self._int8 or Int8Linear(self.merged, self.frozen.bias)
            return self._int8(tokens)
        return F.linear(tokens, self.merged, self.frozen.bias)


def _read(weights: dict[str, Tensor], *names: str, scale: str | None = None) -> _Affine:
    weight, bias = (torch.cat([weights[f"{name}.{part}"].float() for name in names]) for part in ("weight", "bias"))
    if scale is not None:
        weight, bias = weight * weights[scale][:, None], bias * weights[scale]
    return _Affine(weight.flatten(1) if weight.ndim > 2 else weight, bias)


class _Block(nn.Module):
    def __init__(self, weights: dict[str, Tensor], at: str, heads: int, rank: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = _read(weights, f"{at}.norm1"), _read(weights, f"{at}.norm2")
        layers = (
            _read(weights, *(f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))),
            _read(weights, f"{at}.attention.output.dense", scale=f"{at}.layer_scale1.lambda1"),
            _read(weights, f"{at}.mlp.fc1"),
            _read(weights, f"{at}.mlp.fc2", scale=f"{at}.layer_scale2.lambda1"),
        )
        self.qkv, self.out, self.widen, self.narrow = (_Adapted(layer, rank) if rank else layer for layer in layers)

    def forward(self, tokens: Float[Tensor, "batch token channel"]) -> Tensor:
        tokens = tokens + self.out(self_attention(self.qkv(self.norm1(tokens)), self.heads))
        return tokens + self.narrow(F.gelu(self.widen(self.norm2(tokens))))


class FrozenDinov2(nn.Module):
    class_token: Tensor
    learned_positions: Tensor
    positions: Tensor

    def __init__(self, name_or_folder: str, layers: tuple[int, ...], size: tuple[int, int], rank: int = 0) -> None:
        """`layers` count from 1; those past the last one named are not run. Pictures are resized to `size`."""
        super().__init__()
        folder = pretrained_folder(name_or_folder)
        self.layers, self.size = layers, size
        try:
            weights = load_file(folder / "model.safetensors")
            heads = json.loads((folder / "config.json").read_bytes())["num_attention_heads"]
            self.embed = _read(weights, "embeddings.patch_embeddings.projection")
            self.blocks = nn.ModuleList(_Block(weights, f"encoder.layer.{n}", heads, rank) for n in range(max(layers)))
            self.norm = _read(weights, "layernorm")
        except (KeyError, ValueError, SafetensorError) as error:
            raise InputError(f"{name_or_folder} is not a whole DINOv2 in transformers' layout: {error!r}") from error
        positions = weights["embeddings.position_embeddings"].float()
        side = round((positions.shape[1] - 1) ** 0.5)
        grid = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        self.register_buffer("learned_positions", grid, persistent=False)
        self.register_buffer("positions", self._positions_at(size), persistent=False)
        self.register_buffer("class_token", weights["embeddings.cls_token"] + positions[:, :1], persistent=False)
        self.channels = positions.shape[2] * len(layers)

    def _positions_at(self, size: tuple[int, int]) -> Float[Tensor, "1 token channel"]:
        grid = F.interpolate(self.learned_positions.float(), (size[0] // PATCH, size[1] // PATCH), mode="bicubic")
        return grid.flatten(2).mT.contiguous().to(self.learned_positions.dtype)

    def forward(self, rgb: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch rows columns channel"]:
        dtype = torch.bfloat16 if has_fast_bfloat16(rgb.device) else torch.float32
        if self.positions.dtype != dtype:
            for buffer in self.buffers():
                buffer.data = buffer.data.to(dtype)
        size, positions = self.size, self.positions
        if self.training:
            # Varying the size keeps a small training set from being learned by heart, and lets users choose one.
            sixths = 6 + int(torch.randn(()).round().clamp(-1, 1))
            size = round(size[0] / PATCH * sixths / 6) * PATCH, round(size[1] / PATCH * sixths / 6) * PATCH
            positions = self._positions_at(size)
        with torch.autocast("cuda" if rgb.is_cuda else "cpu", enabled=False):
            images = standardize(F.interpolate(rgb, size, mode="bilinear")).to(dtype)
            patches = images.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 1, 4, 5).flatten(3)
            tokens = self.embed(patches.flatten(1, 2)) + positions
            tokens = torch.cat([self.class_token.expand(len(rgb), -1, -1), tokens], dim=1)
            taps = []
            for number, block in enumerate(self.blocks, 1):
                tokens = block(tokens)
                if number in self.layers:
                    taps.append(self.norm(tokens)[:, 1:])
            return torch.cat(taps, dim=-1).unflatten(1, patches.shape[1:3])


class PatchBackbone(nn.Module):
    """One learned layer in DINOv2's place, for models that must need no download."""

    channels = 32

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.embed = nn.Conv2d(3, self.channels, PATCH, PATCH)

    def forward(self, rgb: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch rows columns channel"]:
        return self.embed(standardize(F.interpolate(rgb, self.size, mode="bilinear"))).permute(0, 2, 3, 1)
