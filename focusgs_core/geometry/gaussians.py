"""A cloud of 3D Gaussians."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor

from focusgs_core.geometry.quaternions import left_product_matrix, quaternions_from_rotations


class GaussianSource(IntEnum):
    """Where a Gaussian came from. These numbers are stored in files and messages."""

    BASE = 0
    COMPLETION = 1
    FILL = 2
    MEMORY = 3


@dataclass(frozen=True)
class Gaussians:
    """Float32, after activation: metres, unit wxyz quaternions, opacity and RGB in 0..1."""

    means: Float[Tensor, "gaussian 3"]
    quats: Float[Tensor, "gaussian 4"]
    scales: Float[Tensor, "gaussian 3"]
    opacities: Float[Tensor, " gaussian"]
    colors: Float[Tensor, "gaussian 3"]
    source: UInt8[Tensor, " gaussian"]

    @classmethod
    def concatenate(cls, parts: Sequence["Gaussians"]) -> "Gaussians":
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(parts[0])))

    def __len__(self) -> int:
        return self.means.shape[0]

    def __getitem__(self, index: slice | Tensor) -> "Gaussians":
        return self.map(lambda values: values[index])

    def map(self, change: Callable[[Tensor], Tensor]) -> "Gaussians":
        return Gaussians(*(change(getattr(self, field.name)) for field in fields(self)))

    def to(self, device: torch.device | str) -> "Gaussians":
        return self.map(lambda values: values.to(device))

    @property
    def seen(self) -> Bool[Tensor, " gaussian"]:
        """True for what a camera saw, now or a moment ago; false for what was guessed."""
        return (self.source == int(GaussianSource.BASE)) | (self.source == int(GaussianSource.MEMORY))

    def moved(self, transform: Float[Tensor, "4 4"] | np.ndarray) -> "Gaussians":
        """The same Gaussians in the frame that the rigid `transform` leads to."""
        transform = torch.as_tensor(transform).to(self.means)
        rotation = transform[:3, :3]
        return replace(
            self,
            means=torch.addmm(transform[:3, 3], self.means, rotation.T),
            quats=self.quats @ left_product_matrix(quaternions_from_rotations(rotation)).T,
        )
