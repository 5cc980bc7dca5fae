"""A batch of pinhole cameras of one size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float, Float64
from torch import Tensor

NEAR_PLANE_M = 0.1


def resize_matrix(old_size: tuple[int, int], new_size: tuple[int, int]) -> Float64[np.ndarray, "3 3"]:
    """Multiplied onto K from the left, gives K for the same picture at another (height, width)."""
    scale_y, scale_x = new_size[0] / old_size[0], new_size[1] / old_size[1]
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])


def intrinsics_from_fov(horizontal_fov: float, height: int, width: int) -> Float64[np.ndarray, "3 3"]:
    focal = width / 2 / np.tan(horizontal_fov / 2)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


@dataclass(frozen=True)
class Cameras:
    """OpenCV axes. K puts the centre of the top-left pixel at (0, 0); its skew is not used."""

    K: Float[Tensor, "camera 3 3"]
    camera_to_vehicle: Float[Tensor, "camera 4 4"]
    height: int
    width: int

    @classmethod
    def from_arrays(
        cls, K: Sequence[np.ndarray], camera_to_vehicle: Sequence[np.ndarray], height: int, width: int
    ) -> "Cameras":
        intrinsics, poses = (torch.from_numpy(np.array(part, np.float32)) for part in (K, camera_to_vehicle))
        return cls(intrinsics, poses, height, width)

    @classmethod
    def concatenate(cls, parts: Sequence["Cameras"]) -> "Cameras":
        poses = torch.cat([part.camera_to_vehicle for part in parts])
        return replace(parts[0], K=torch.cat([part.K for part in parts]), camera_to_vehicle=poses)

    def __len__(self) -> int:
        return self.K.shape[0]

    def __getitem__(self, index: int | slice | list[int] | Tensor) -> "Cameras":
        chosen = [index] if isinstance(index, int) else index
        return replace(self, K=self.K[chosen], camera_to_vehicle=self.camera_to_vehicle[chosen])

    def to(self, device: torch.device | str) -> "Cameras":
        return replace(self, K=self.K.to(device), camera_to_vehicle=self.camera_to_vehicle.to(device))

    @property
    def focal(self) -> Float[Tensor, "camera 2"]:
        return self.K.diagonal(dim1=1, dim2=2)[:, :2]

    @property
    def principal_point(self) -> Float[Tensor, "camera 2"]:
        return self.K[:, :2, 2]

    @property
    def rotation(self) -> Float[Tensor, "camera 3 3"]:
        return self.camera_to_vehicle[:, :3, :3]

    @property
    def position(self) -> Float[Tensor, "camera 3"]:
        return self.camera_to_vehicle[:, :3, 3]

    @property
    def vehicle_to_camera(self) -> Float[Tensor, "camera 4 4"]:
        back = self.rotation.mT
        top = torch.cat([back, -back @ self.position[..., None]], dim=2)
        return torch.cat([top, self.camera_to_vehicle[:, 3:]], dim=1)

    def resized(self, height: int, width: int) -> "Cameras":
        """The same fields of view at another size."""
        scale_x, scale_y = width / self.width, height / self.height
        x, y, one = self.K.unbind(1)
        K = torch.stack([scale_x * x + (scale_x - 1) / 2 * one, scale_y * y + (scale_y - 1) / 2 * one, one], dim=1)
        return Cameras(K, self.camera_to_vehicle, height, width)

    def moved(self, transform: Float[Tensor, "*#camera 4 4"] | np.ndarray) -> "Cameras":
        """The cameras carried along by a transform of the vehicle frame."""
        return replace(self, camera_to_vehicle=torch.as_tensor(transform).to(self.K) @ self.camera_to_vehicle)

    def image_plane(self) -> tuple[Float[Tensor, "camera 1 width"], Float[Tensor, "camera height 1"]]:
        """x/z of each column and y/z of each row."""
        columns, rows = (torch.arange(n, dtype=self.K.dtype, device=self.K.device) for n in (self.width, self.height))
        x = (columns - self.principal_point[:, :1]) / self.focal[:, :1]
        y = (rows - self.principal_point[:, 1:]) / self.focal[:, 1:]
        return x[:, None, :], y[:, :, None]

    def rays(self) -> Float[Tensor, "camera 3 height width"]:
        """Each pixel's direction in the vehicle frame, scaled so that position + depth * ray is its point."""
        x, y = self.image_plane()
        right, down, forward = self.rotation[..., None, None].unbind(2)
        return (forward + right * x[:, None]) + down * y[:, None]

    def unproject(self, depth: Float[Tensor, "camera height width"]) -> Float[Tensor, "camera 3 height width"]:
        return torch.addcmul(self.position[..., None, None], self.rays(), depth[:, None])

    def project(
        self, points: Float[Tensor, "3 point"]
    ) -> tuple[Float[Tensor, "camera 2 point"], Float[Tensor, "camera point"]]:
        """Pixel (x, y) and depth of vehicle-frame points. The pixel means nothing where depth < NEAR_PLANE_M."""
        vehicle_to_camera = self.vehicle_to_camera
        local = vehicle_to_camera[:, :3, :3] @ points + vehicle_to_camera[:, :3, 3:]
        on_plane = local[:, :2] / local[:, 2:].clamp(min=NEAR_PLANE_M)
        return torch.addcmul(self.principal_point[..., None], on_plane, self.focal[..., None]), local[:, 2]
