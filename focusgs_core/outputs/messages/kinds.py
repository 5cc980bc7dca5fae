"""The message types of the node's topics. Importing this makes our own two known to the shared typestore."""

import numpy as np
from rosbags.typesys import get_types_from_msg

from focusgs_core.ingest.messages import IMAGE, Message, typestore
from focusgs_core.outputs.bag_messages import build

GAUSSIAN_CLOUD = "focusgs_ros/msg/GaussianCloud"
FRAME_INFO = "focusgs_ros/msg/FrameInfo"

# As in msg/, which a pip install does not have. A test holds them equal.
_OUR_TYPES = {
    GAUSSIAN_CLOUD: """
        uint8 SOURCE_BASE=0; uint8 SOURCE_COMPLETION=1; uint8 SOURCE_FILL=2; uint8 SOURCE_MEMORY=3
        std_msgs/Header header; float32[] means; uint16[] scales; int16[] rotations
        uint8[] colors; uint8[] opacities; uint8[] sources""",
    FRAME_INFO: """
        std_msgs/Header header; string[] cameras; string[] missing_cameras
        uint32 base_gaussians; uint32 completion_gaussians; uint32 fill_gaussians; uint32 memory_gaussians
        string[] stages; float32[] stage_ms; float32 latency_ms; uint64 processed; uint64 dropped; uint64 failed""",
}
for _name, _fields in _OUR_TYPES.items():
    typestore().register(get_types_from_msg(_fields.replace(";", "\n"), _name))

_ENCODINGS = {("uint8", 3): "rgb8", ("uint8", 2): "mono8", ("float32", 2): "32FC1"}


def serialize(message: Message) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def image(head: Message, pixels: np.ndarray) -> Message:
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    return build(IMAGE, head, height, width, _ENCODINGS[pixels.dtype.name, pixels.ndim], 0, len(data) // height, data)
