"""Small pieces that several networks share."""

from typing import TypeVar

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from focusgs_core.devices import has_fast_bfloat16

FEATURE_STRIDE = 4
_FEW_TOKENS = 512
Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def reduced_precision(like: Tensor) -> torch.autocast:
    """For the networks. Geometry stays outside: bfloat16 would put depth on steps of 0.4%."""
    return torch.autocast(
        "cuda" if like.is_cuda else "cpu", torch.bfloat16, has_fast_bfloat16(like.device), cache_enabled=False
    )


def zeroed(layer: Layer) -> Layer:
    """A last layer that starts as no change to plain geometry."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def resize(maps: Float[Tensor, "batch channel rows columns"], size: tuple[int, ...]) -> Tensor:
    return maps if maps.shape[-2:] == size else F.interpolate(maps, size, mode="bilinear")


def channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def shrink(planes: Float[Tensor, "camera height width"], stride: int) -> Float[Tensor, "camera 1 rows columns"]:
    return F.avg_pool2d(planes[:, None], stride)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, 3, padding=1)
        self.second = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, maps: Float[Tensor, "batch channel height width"]) -> Tensor:
        return maps + self.second(F.silu(self.first(F.silu(maps))))


class AttentionBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = max(channels // 64, 1)
        self.qkv = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * channels))
        self.out = nn.Linear(channels, channels)
        self.mlp = feed_forward(channels)

    def forward(self, tokens: Float[Tensor, "batch token channel"]) -> Tensor:
        tokens = tokens + self.out(self_attention(self.qkv(tokens), self.heads))
        return tokens + self.mlp(tokens)


def feed_forward(channels: int) -> nn.Module:
    wide = 2 * channels
    return nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, wide), nn.SiLU(), nn.Linear(wide, channels))


def self_attention(qkv: Float[Tensor, "batch token 3*channel"], heads: int) -> Float[Tensor, "batch token channel"]:
    query, key, value = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    if qkv.is_cpu and qkv.dtype == torch.bfloat16 and qkv.shape[1] <= _FEW_TOKENS:
        # Twice as fast as the CPU's fused kernel, which does not use the bfloat16 instructions.
        count = qkv.shape[1]
        key, value = (F.pad(each, (0, 0, 0, -count % 32)) for each in (key, value))  # softmax is slow on part vectors
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        scores[..., count:] = -torch.inf
        attended = scores.softmax(-1) @ value
    else:
        attended = F.scaled_dot_product_attention(query, key, value)
    return attended.transpose(1, 2).flatten(2)


class PixelHead(nn.Module):
    """Feature maps to float32 values for every pixel; all zero until trained."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.linear = zeroed(nn.Linear(channels, outputs * FEATURE_STRIDE**2))

    def forward(self, features: Float[Tensor, "camera channel rows columns"]) -> Float[Tensor, "output camera h w"]:
        count, _, rows, columns = features.shape
        values = self.linear(features.permute(0, 2, 3, 1).float())
        cells = values.view(count, rows, columns, -1, FEATURE_STRIDE, FEATURE_STRIDE).permute(3, 0, 1, 4, 2, 5)
        return cells.reshape(-1, count, rows * FEATURE_STRIDE, columns * FEATURE_STRIDE)


def inpaint(
    values: Float[Tensor, "batch channel height width"], known: Float[Tensor, "batch 1 height width"]
) -> Float[Tensor, "batch channel height width"]:
    """Push-pull: where `known` is under 1, blend in the average of an ever wider neighbourhood. Zero if none is."""
    if max(values.shape[-2:]) == 1:
        return values * (known > 0)
    total, share = (F.avg_pool2d(maps, 2) for maps in _padded(values * known, known))
    coarse = inpaint(total / share.clamp(min=1e-6), (4 * share).clamp(max=1))
    return torch.lerp(resize(coarse, values.shape[-2:]), values, known)


def _padded(*maps: Tensor) -> list[Tensor]:
    return [F.pad(each, (0, each.shape[-1] % 2, 0, each.shape[-2] % 2)) for each in maps]
