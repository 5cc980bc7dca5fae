"""Foxglove's protobuf messages in the shape of their ROS twins."""

from collections.abc import Callable
from functools import lru_cache
from types import SimpleNamespace as Fields

from focusgs_core.ingest.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, TRANSFORMS, Message


def _header(message: Message, frame_id: str) -> Fields:
    return Fields(stamp=Fields(sec=message.timestamp.seconds, nanosec=message.timestamp.nanos), frame_id=frame_id)


def _compressed_image(message: Message) -> Fields:
    return Fields(header=_header(message, message.frame_id), format=message.format, data=message.data)


def _raw_image(message: Message) -> Fields:
    same = {name: getattr(message, name) for name in ("height", "width", "encoding", "step", "data")}
    return Fields(header=_header(message, message.frame_id), is_bigendian=False, **same)


def _calibration(message: Message) -> Fields:
    return Fields(
        header=_header(message, message.frame_id),
        **{name: getattr(message, name) for name in ("height", "width", "distortion_model", "D")},
        **{name: [*getattr(message, name), *[0.0] * size][:size] for name, size in (("K", 9), ("R", 9), ("P", 12))},
        binning_x=0,
        binning_y=0,
        roi=Fields(x_offset=0, y_offset=0, height=0, width=0),
    )


def _transforms(*items: Message) -> Fields:
    return Fields(
        transforms=[
            Fields(header=_header(item, item.parent_frame_id), child_frame_id=item.child_frame_id, transform=item)
            for item in items
        ]
    )


TWINS: dict[str, tuple[str, Callable[[Message], Fields]]] = {
    "foxglove.CompressedImage": (COMPRESSED_IMAGE, _compressed_image),
    "foxglove.RawImage": (IMAGE, _raw_image),
    "foxglove.CameraCalibration": (CAMERA_INFO, _calibration),
    "foxglove.FrameTransform": (TRANSFORMS, _transforms),
    "foxglove.FrameTransforms": (TRANSFORMS, lambda message: _transforms(*message.transforms)),
}


def decode(kind: str, schema: bytes, data: bytes) -> Fields:
    return TWINS[kind][1](_message_class(kind, schema).FromString(data))


@lru_cache(maxsize=16)
def _message_class(kind: str, schema: bytes) -> Message:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    files = descriptor_pb2.FileDescriptorSet.FromString(schema).file
    return message_factory.GetMessages(files, descriptor_pool.DescriptorPool())[kind]
