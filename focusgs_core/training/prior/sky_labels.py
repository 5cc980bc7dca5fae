"""Model-made sky labels for real pictures, which come with none.

Colour alone mistakes white walls for sky, so it only seeds a linear probe on the backbone's features. The probe says
where the sky is, and colour then draws its outline.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float32

from focusgs_core.geometry import Cameras
from focusgs_core.geometry.pictures import resize_image
from focusgs_core.model.backbones.dinov2 import PATCH, FrozenDinov2
from focusgs_core.model.ground import ray_climb
from focusgs_core.progress import with_progress
from focusgs_core.training.prior.pictures import NOT_SKY, SKY, UNSURE, DepthPicture

_GRID = (16, 36)
_RIDGE = 1e-2


def label_sky(pictures: Sequence[DepthPicture], backbone: str, device: torch.device) -> list[DepthPicture]:
    size = _GRID[0] * PATCH, _GRID[1] * PATCH
    network = FrozenDinov2(backbone, (12,), size).to(device).eval()
    features = []
    moments = torch.zeros(network.channels + 1, network.channels + 2, dtype=torch.float64, device=device)
    for picture in with_progress(pictures, "Labelling sky"):
        rgb = torch.from_numpy(resize_image(picture.rgb, *size)).to(device).permute(2, 0, 1)[None] / 255
        tokens = torch.nn.functional.pad(network(rgb).flatten(0, 2), (0, 1), value=1)
        features.append(tokens.half())
        seeds = torch.from_numpy(_seeds(picture)).to(device).flatten()[:, None]
        moments += (tokens.float() * seeds.abs()).T @ torch.cat([tokens.float(), seeds], dim=1)
    gram, correlation = moments[:, :-1], moments[:, -1]
    ridge = _RIDGE * (gram[-1, -1] + 1) * torch.eye(len(gram), device=device)
    probe = torch.linalg.solve(gram + ridge, correlation).float()
    scores = [(tokens.float() @ probe).view(_GRID).cpu().numpy() for tokens in features]
    return [replace(picture, sky=_outline(picture, score)) for picture, score in zip(pictures, scores, strict=True)]


def _above_horizon(picture: DepthPicture) -> Bool[np.ndarray, "height width"]:
    cameras = Cameras.from_arrays([picture.K], [picture.camera_to_vehicle], *picture.sky.shape)
    return ray_climb(cameras)[0].numpy() > 0


def _sky_coloured(picture: DepthPicture) -> Bool[np.ndarray, "height width"]:
    red, green, blue = picture.rgb.astype(np.int16).transpose(2, 0, 1)
    return (np.minimum(np.minimum(red, green), blue) > 185) | ((blue > 140) & (blue > red + 30) & (blue >= green))


def _seeds(picture: DepthPicture) -> Float32[np.ndarray, "rows columns"]:
    """SKY or NOT_SKY for the patches that leave little doubt, else UNSURE."""

    def share(mask: np.ndarray) -> np.ndarray:
        return resize_image(mask.astype(np.float32), *_GRID)

    coloured = _sky_coloured(picture) & _above_horizon(picture)
    smooth = cv2.morphologyEx(picture.rgb[..., 1].copy(), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 12
    from_the_top = np.logical_and.accumulate(share(coloured & smooth) > 0.9, axis=0)
    measured, colour_share = share(picture.sky == NOT_SKY), share(coloured)
    solid = (colour_share < 0.02) | (measured > 0.05)
    return np.select([from_the_top & (measured == 0), solid], [SKY, NOT_SKY], UNSURE).astype(np.float32)


def _outline(picture: DepthPicture, score: Float32[np.ndarray, "rows columns"]) -> np.ndarray:
    size = picture.sky.shape[::-1]
    here, nearby = cv2.resize(score, size), cv2.resize(cv2.dilate(score, np.ones((3, 3), np.uint8)), size)
    coloured, above = _sky_coloured(picture), _above_horizon(picture)
    sky = above & (((nearby > 0.3) & (here > -0.5) & coloured) | (here > 0.9))
    solid = ~above | (nearby < -0.4) | (~coloured & (here < 0.4))
    guessed = np.select([sky, solid], [SKY, NOT_SKY], UNSURE).astype(np.int8)
    # Stereo matching spreads a tree's depth over the sky around it.
    return np.where(sky | (picture.sky == UNSURE), guessed, picture.sky)
