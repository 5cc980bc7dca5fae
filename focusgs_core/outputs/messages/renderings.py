"""Novel views of a scene, as the planes that go into images."""

from collections.abc import Callable, Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Cameras, Reconstruction
from focusgs_core.outputs.bag_messages import header
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.frame_files import CameraRecord
from focusgs_core.outputs.messages.clouds import SKY_BEGINS_M
from focusgs_core.outputs.messages.kinds import image, serialize
from focusgs_core.outputs.messages.packed import to_bytes
from focusgs_core.outputs.views import render_cameras
from focusgs_core.render import Rendering

# Up to this many times the inputs' focal length, a view is drawn as `focusgs run` draws it.
_SLIGHTLY_FINER = 1.25


def draw(scene: Reconstruction, cameras: Mapping[str, Cameras]) -> dict[str, Rendering]:
    """A camera much finer than the inputs gets Gaussians that are wide enough to keep surfaces opaque."""
    seen_by = scene.cameras
    limit_px = _SLIGHTLY_FINER * float(seen_by.focal[:, 0].median())
    focals = {name: float(camera.focal.max()) for name, camera in cameras.items()}
    drawn = render_cameras(scene.gaussians, {name: cameras[name] for name in cameras if focals[name] <= limit_px})
    inputs = [
        CameraRecord(name="", file_stem="", height=seen_by.height, width=seen_by.width, K=K, camera_to_vehicle=pose)
        for K, pose in zip(seen_by.K.tolist(), seen_by.camera_to_vehicle.tolist(), strict=True)
    ]
    for name in [name for name in cameras if name not in drawn]:
        drawn |= render_cameras(widened(scene.gaussians, inputs, focals[name]), {name: cameras[name]})
    return drawn


def serialized_view(scene: Reconstruction, camera: Cameras, stamp_ns: int) -> dict[str, bytes]:
    """An Image for each plane."""
    drawn, head = draw(scene, {"": camera})[""], header(stamp_ns, "")
    return {plane: serialize(image(head, pixels(drawn, camera)[0].numpy())) for plane, pixels in PLANES.items()}


def _sensor_depth(drawn: Rendering, camera: Cameras) -> Float[Tensor, "1 height width"]:
    """As REP 117 has it: +Inf for sky, NaN where nothing was drawn."""
    x, y = camera.image_plane()
    sky = drawn.depth * (1 + x * x + y * y).sqrt() > SKY_BEGINS_M
    return drawn.depth.masked_fill(sky, torch.inf).masked_fill_(drawn.depth == 0, torch.nan)


# By the last part of their topics. Each takes one camera and its rendering, on the CPU.
PLANES: dict[str, Callable[[Rendering, Cameras], Tensor]] = {
    "image": lambda drawn, _: to_bytes(drawn.rgb),
    "depth": _sensor_depth,
    "alpha": lambda drawn, _: to_bytes(drawn.seen),
}
