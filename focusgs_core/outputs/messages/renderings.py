"""Novel views of a scene, as the planes that go into images."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import HORIZON_M, Cameras, Reconstruction
from focusgs_core.outputs.bag_messages import header
from focusgs_core.outputs.messages.kinds import image, serialize
from focusgs_core.outputs.messages.packed import to_bytes
from focusgs_core.outputs.views import render_views
from focusgs_core.render import Rendering


def serialized_view(
    scene: Reconstruction, camera: Cameras, stamp_ns: int, match_exposure: bool = False
) -> dict[str, bytes]:
    """An Image for each plane."""
    drawn, head = render_views(scene, {"": camera}, match_exposure)[""], header(stamp_ns, "")
    return {plane: serialize(image(head, pixels(drawn, camera)[0].numpy())) for plane, pixels in PLANES.items()}


def _sensor_depth(drawn: Rendering, camera: Cameras) -> Float[Tensor, "1 height width"]:
    """As REP 117 has it: +Inf for sky, NaN where nothing was drawn."""
    x, y = camera.image_plane()
    sky = drawn.depth * (1 + x * x + y * y).sqrt() > HORIZON_M
    return drawn.depth.masked_fill(sky, torch.inf).masked_fill_(drawn.depth == 0, torch.nan)


# By the last part of their topics. Each takes one camera and its rendering, on the CPU.
PLANES: dict[str, Callable[[Rendering, Cameras], Tensor]] = {
    "image": lambda drawn, _: to_bytes(drawn.rgb),
    "depth": _sensor_depth,
    "alpha": lambda drawn, _: to_bytes(drawn.seen),
}
