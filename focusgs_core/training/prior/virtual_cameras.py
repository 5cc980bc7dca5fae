"""New cameras from old pictures. Turning a camera and changing its lens need no depth, so the result is exact."""

import cv2
import numpy as np

from focusgs_core.geometry.cameras import resize_matrix
from focusgs_core.geometry.pictures import resize_depth, resize_image
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.training.prior.pictures import DepthPicture

_SHORTEST_FOCAL_PER_HEIGHT = 0.7
_WHOLE_PICTURE_SHARE = 0.1


def whole_view(picture: DepthPicture, height: int, width: int) -> DepthPicture:
    """As the model gets it in use: squeezed to the working size."""
    return DepthPicture(
        resize_image(picture.rgb, height, width),
        resize_depth(picture.depth_m, height, width),
        cv2.resize(picture.sky, (width, height), interpolation=cv2.INTER_NEAREST_EXACT),
        resize_matrix(picture.sky.shape, (height, width)) @ picture.K,
        picture.camera_to_vehicle,
    )


def random_view(picture: DepthPicture, height: int, width: int, widen: bool, rng: np.random.Generator) -> DepthPicture:
    """With `widen`, the new camera may see past the picture's edges, where it gets a flat colour and no labels."""
    if rng.random() < _WHOLE_PICTURE_SHARE:
        return _mirrored_or_not(whole_view(picture, height, width), rng)
    old_K, (old_height, old_width) = picture.K, picture.sky.shape
    filling = old_K[1, 1] * height / old_height
    widest = min(_SHORTEST_FOCAL_PER_HEIGHT * height, filling) if widen and rng.random() < 0.5 else filling
    focal_y = np.exp(rng.uniform(np.log(widest), np.log(1.35 * filling)))
    focal_x = focal_y * (np.exp(rng.triangular(-0.15, 0, 0.4)) if widen else old_K[0, 0] / old_K[1, 1])
    centre = np.array([width - 1, height - 1]) / 2 + rng.normal(0, 0.025, 2) * (width, height)
    K = np.array([[focal_x, 0, centre[0]], [0, focal_y, centre[1]], [0, 0, 1]])

    spare_x = np.arctan(old_width / 2 / old_K[0, 0]) - np.arctan(width / 2 / focal_x)
    spare_y = np.arctan(old_height / 2 / old_K[1, 1]) - np.arctan(height / 2 / focal_y)
    # In optical axes these are a nod, a pan and a roll.
    nod, pan = rng.uniform(-1, 1, 2) * (min(0.6 * abs(spare_y), 0.12) + 0.01, max(spare_x, 0.02))
    new_to_old = rotation_from_rpy(nod, pan, rng.normal(0, 0.015))
    pixel_to_old_ray = new_to_old @ np.linalg.inv(K)

    def warped(image: np.ndarray, interpolation: int, border: tuple[float, ...] = (0,)) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(image, old_K @ pixel_to_old_ray, (width, height), flags=flags, borderValue=border)

    shrinkage = old_K[1, 1] / focal_y
    rgb = cv2.GaussianBlur(picture.rgb, (0, 0), 0.35 * shrinkage) if shrinkage > 1.4 else picture.rgb
    per_column, per_row, at_corner = pixel_to_old_ray[2]
    old_per_new_depth = per_column * np.arange(width) + (per_row * np.arange(height) + at_corner)[:, None]
    view = DepthPicture(
        warped(rgb, cv2.INTER_LINEAR, (rng.uniform(0, 160),) * 3),
        warped(picture.depth_m, cv2.INTER_NEAREST) / old_per_new_depth.astype(np.float32),
        warped(picture.sky.view(np.uint8), cv2.INTER_NEAREST).view(np.int8),
        K,
        picture.camera_to_vehicle @ make_pose(new_to_old, (0, 0, 0)),
    )
    return _mirrored_or_not(view, rng)


def _mirrored_or_not(view: DepthPicture, rng: np.random.Generator) -> DepthPicture:
    if rng.random() < 0.5:
        return view
    K = view.K.copy()
    K[0, 2] = view.sky.shape[1] - 1 - K[0, 2]
    pose = np.diag([1, -1, 1, 1]) @ view.camera_to_vehicle @ np.diag([-1, 1, 1, 1])
    return DepthPicture(cv2.flip(view.rgb, 1), view.depth_m[:, ::-1], view.sky[:, ::-1], K, pose)
