"""Which cameras see a point, and which of them sees it best."""

from dataclasses import dataclass

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Cameras

# A camera's say fades over this share of the way from the picture's edge to its middle.
_EDGE_FADE = 0.25


@dataclass(frozen=True)
class Sightings:
    """Points as every camera sees them."""

    place: Float[Tensor, "camera 2 point"]  # -1 to 1 across the picture
    depth: Float[Tensor, "camera point"]
    margin: Float[Tensor, "camera 2 point"]  # 1 in the picture's middle, 0 on its edge and outside
    fineness: Float[Tensor, "camera 1"]

    @classmethod
    def of(cls, points: Float[Tensor, "3 point"], cameras: Cameras) -> "Sightings":
        # In a picture of 2 x 2 pixels, the edges lie at -0.5 and 1.5.
        pixel, depth = cameras.resized(2, 2).project(points)
        place = (pixel - 0.5).clamp(-2, 2)
        margin = (1 - place.abs()).clamp(min=0) * (depth > NEAR_PLANE_M)[:, None]
        return cls(place, depth, margin, cameras.focal[:, :1] * cameras.focal[:, 1:] / (cameras.height * cameras.width))

    @classmethod
    def of_surfaces(cls, depth: Float[Tensor, "camera rows columns"], cameras: Cameras) -> "Sightings":
        """Of the points of the cameras' own depth maps, which may have any size."""
        points = cameras.resized(*depth.shape[-2:]).unproject(depth)
        return cls.of(points.transpose(0, 1).flatten(1), cameras)

    @property
    def quality(self) -> Float[Tensor, "camera point"]:
        """0 outside the picture; greater for a finer camera and away from the edge."""
        inside_x, inside_y = (self.margin / _EDGE_FADE).clamp(max=1).unbind(1)
        return inside_x * inside_y * self.fineness

    def sample(self, maps: Float[Tensor, "camera channel rows columns"]) -> Float[Tensor, "camera channel point"]:
        return F.grid_sample(maps, self.place.mT[:, None], padding_mode="border", align_corners=False)[:, :, 0]
