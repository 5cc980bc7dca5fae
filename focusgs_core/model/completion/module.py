"""Queries through blocks of sparse convolution and cross-attention, then an MLP: one Gaussian a query."""

from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from pydantic import Field, model_validator
from torch import Tensor, nn

from focusgs_core.geometry import Gaussians, GaussianSource, PosedImages
from focusgs_core.model.base.scene import BaseScene
from focusgs_core.model.completion.backgrounds import behind_edges
from focusgs_core.model.completion.cross_attention import BestViews, DeformableCrossAttention
from focusgs_core.model.completion.queries import CUES, Queries, queries_in_box, queries_in_mask
from focusgs_core.model.layers import feed_forward, reduced_precision, zeroed
from focusgs_core.model.sparse_conv import SubmanifoldConv3d, find_neighbours
from focusgs_core.settings import Settings

_RADIUS_PX = 1.5
_OPACITY_LOGIT = -2.0
_FARTHEST_SIDESTEP_PX = 24.0
_FARTHEST_LOG_DEPTH_STEP = 1.5
_VOXELS_GROW_FROM_M = 10.0


class CompletionConfig(Settings):
    queries: Annotated[int, Field(ge=0, le=1_000_000)] = 60_000
    """The budget; 0 leaves the base model alone."""
    placement: Literal["gradient_mask", "learned_mask", "random"] = "gradient_mask"
    """Where the queries are drawn."""
    thickness_rel: Annotated[float, Field(ge=0)] = 0.2
    """A ray segment's length per metre of depth."""
    thickness_abs_m: Annotated[float, Field(ge=0)] = 0.5
    """A ray segment's length at depth zero."""
    behind_edges: bool = False
    """Start a query's Gaussian from the background behind its edge, where the paper starts from the query itself."""
    blocks: Annotated[int, Field(ge=1, le=32)] = 4
    """Rounds of sparse convolution, cross-attention and MLP."""
    channels: Annotated[int, Field(ge=1, le=2048)] = 128
    """Width of a query's embedding."""
    sparse_conv: bool = True
    """Let neighbouring queries inform each other."""
    voxel_m: Annotated[float, Field(ge=0.001)] = 0.25
    """Voxel size near the rig. Voxels grow with distance, as the spacing of queries does."""
    cross_attention: bool = True
    """Let queries read the image features."""
    heads: Annotated[int, Field(ge=1, le=64)] = 4
    """Attention heads."""
    points: Annotated[int, Field(ge=1, le=64)] = 2
    """Samples a head and camera."""
    views: Annotated[int, Field(ge=1, le=32)] = 2
    """The most cameras that one query reads."""

    @model_validator(mode="after")
    def _heads_share_channels(self) -> "CompletionConfig":
        if self.channels % self.heads:
            raise ValueError("channels must be a multiple of heads")
        return self


class _Block(nn.Module):
    def __init__(self, config: CompletionConfig, feature_channels: int) -> None:
        super().__init__()
        width = config.channels
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.conv = SubmanifoldConv3d(width, width) if config.sparse_conv else None
        self.attention = None
        if config.cross_attention:
            self.attention = DeformableCrossAttention(width, feature_channels, config.heads, config.points)
        self.mlp = feed_forward(width)

    def forward(
        self, state: Float[Tensor, "query channel"], neighbours: Tensor, features: Tensor, views: BestViews
    ) -> Float[Tensor, "query channel"]:
        if self.conv is not None:
            state = state + self.conv(self.norm(state), neighbours)
        if self.attention is not None:
            state = state + self.attention(self.norm(state), features, views)
        return state + self.mlp(state)


class StructureCompletion(nn.Module):
    def __init__(self, config: CompletionConfig, feature_channels: int) -> None:
        super().__init__()
        width = config.channels
        self.config = config
        # One embedding for all queries: which pixel the n-th query falls on changes with every frame.
        self.embedding = nn.Parameter(0.1 * torch.randn(width))
        self.read_cues = nn.Sequential(nn.Linear(CUES, width), nn.SiLU(), nn.Linear(width, width, bias=False))
        self.blocks = nn.ModuleList(_Block(config, feature_channels) for _ in range(config.blocks))
        self.decoder = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())
        self.head = zeroed(nn.Linear(width, 14))

    def forward(self, base: BaseScene, mask: Bool[Tensor, "camera height width"], inputs: PosedImages) -> Gaussians:
        """The Gaussians to add to `base.gaussians`; all transparent if `mask` is empty."""
        config = self.config
        queries = self.draw_queries(base.depth.detach(), mask, inputs)
        neighbours = find_neighbours(self._voxels(queries.position - inputs.cameras.position.mean(0)))
        views = BestViews.of(queries.position, inputs, config.views)
        with reduced_precision(base.depth):
            state = self.read_cues(queries.cues)
            state = state + self.embedding.to(state.dtype)
            for block in self.blocks:
                state = block(state, neighbours, base.features, views)
            state = self.decoder(state)
        starts = behind_edges(queries, base, inputs) if config.behind_edges else (queries, _OPACITY_LOGIT)
        return _decode(self.head(state.float()), *starts)

    def draw_queries(self, depth: Tensor, mask: Tensor, inputs: PosedImages) -> Queries:
        config = self.config
        if config.placement == "random":
            return queries_in_box(depth, inputs, config.queries)
        return queries_in_mask(mask, depth, inputs, config.queries, (config.thickness_rel, config.thickness_abs_m))

    def _voxels(self, offset: Float[Tensor, "query 3"]) -> Int[Tensor, "query 3"]:
        reach = offset.norm(dim=1, keepdim=True).clamp(min=1e-6) / _VOXELS_GROW_FROM_M
        return (offset * (reach.asinh() / reach / self.config.voxel_m)).floor().long()


def _decode(values: Float[Tensor, "query 14"], queries: Queries, opacity_logit: Tensor | float) -> Gaussians:
    """Offsets and sizes are in the query's own pixels, so near and far queries learn alike."""
    sidestep, depth_step, log_scales, turn, opacity, color = values.split([2, 1, 3, 4, 1, 3], dim=1)
    right, down, ray = queries.axes.unbind(1)
    sidestep = _FARTHEST_SIDESTEP_PX * (0.25 * sidestep).tanh()
    farther = (_FARTHEST_LOG_DEPTH_STEP * (0.25 * depth_step).tanh()).exp()
    offset = (farther - 1) * ray + farther * (sidestep[:, :1] * right + sidestep[:, 1:] * down)
    return Gaussians(
        means=queries.position + offset,
        quats=F.normalize(torch.cat([turn[:, :1] + 1, turn[:, 1:]], dim=1), dim=1),
        scales=_RADIUS_PX * right.norm(dim=1, keepdim=True) * farther * (2.5 * (0.4 * log_scales).tanh()).exp(),
        opacities=(opacity[:, 0] + opacity_logit).sigmoid() * queries.alive,
        colors=(queries.color + 0.25 * color).clamp(0, 1),
        source=values.new_full((len(values),), int(GaussianSource.COMPLETION), dtype=torch.uint8),
    )
