"""Batched quaternions in torch, in wxyz order."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry.poses import quaternion_outer_product


def multiply_parts(a: Sequence[Tensor], b: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The turn b, then a. Separate w, x, y, z planes keep every operation contiguous."""
    aw, ax, ay, az = a
    bw, bx, by, bz = b
    return (
        aw * bw - ax * bx - ay * by - az * bz,
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
    )


def left_product_matrix(quat: Float[Tensor, "*batch 4"]) -> Float[Tensor, "*batch 4 4"]:
    """M such that M @ b is the turn b, then `quat`."""
    basis = torch.eye(4, dtype=quat.dtype, device=quat.device)
    return torch.stack(multiply_parts(quat[..., None].unbind(-2), basis.unbind(0)), dim=-2)


def quaternions_from_rotations(rotation: Float[Tensor, "*batch 3 3"]) -> Float[Tensor, "*batch 4"]:
    rows = quaternion_outer_product([row.unbind(-1) for row in rotation.unbind(-2)])
    outer = torch.stack([torch.stack(row, dim=-1) for row in rows], dim=-2)
    best = outer.diagonal(dim1=-2, dim2=-1).argmax(-1)
    return torch.nn.functional.normalize(outer.take_along_dim(best[..., None, None], dim=-2).squeeze(-2), dim=-1)
