"""~/render: the newest scene through any camera."""

from collections.abc import Callable
from functools import partial

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo, Image

from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.messages import Message
from focusgs_core.outputs.messages.frame import FrameMessages
from focusgs_core.outputs.messages.renderings import serialized_view
from focusgs_core.outputs.messages.settings import MAX_RENDERED_PIXELS
from focusgs_core.outputs.views import MAX_VIEW_SIDE
from focusgs_ros.srv import Render
from focusgs_ros.worker import Worker

MAX_WAITING_REQUESTS = 8


class RenderService:
    """`place` gives the newest scene and a PoseStamped's pose in it, or raises InputError."""

    def __init__(self, node: Node, worker: Worker, place: Callable[[Message], tuple[FrameMessages, Pose]]) -> None:
        self._worker, self._place = worker, place
        self._waiting = 0
        self._wake = node.create_guard_condition(lambda: None)
        # Reentrant, so that the executor goes on while a request waits for the worker.
        node.create_service(Render, "~/render", self._answer, callback_group=ReentrantCallbackGroup())

    async def _answer(self, request: Render.Request, _: Render.Response) -> Render.Response:
        self._waiting += 1
        try:
            if self._waiting > MAX_WAITING_REQUESTS:
                raise InputError(f"{MAX_WAITING_REQUESTS} requests are waiting already")
            latest, pose = self._place(request.pose)
            job = self._worker.submit(partial(_response, latest, _camera(request.camera_info, pose)))
            done = Future()
            job.add_done_callback(lambda _: (done.set_result(None), self._wake.trigger()))
            await done
            return job.result()
        except Exception as error:
            return Render.Response(success=False, message=str(error))
        finally:
            self._waiting -= 1


def _camera(info: CameraInfo, pose: Pose) -> Cameras:
    K, sides = np.reshape(info.k, (3, 3)), (info.width, info.height)
    if min(sides) < 1 or max(sides) > MAX_VIEW_SIDE or info.width * info.height > MAX_RENDERED_PIXELS:
        limits = f"1 to {MAX_VIEW_SIDE} pixels a side and at most {MAX_RENDERED_PIXELS} in all"
        raise InputError(f"cannot render {info.width}x{info.height}: a picture has {limits}")
    if not np.isfinite(K).all() or min(K[0, 0], K[1, 1]) <= 0:
        raise InputError("camera_info.k must be finite, with positive focal lengths")
    if any(info.d):
        raise InputError("camera_info.d must be zero: only pinhole cameras are rendered")
    return Cameras.from_arrays([K], [pose], info.height, info.width)


def _response(latest: FrameMessages, camera: Cameras) -> Render.Response:
    images = serialized_view(latest.scene, camera, latest.frame.stamp_ns or 0, latest.settings.match_exposure)
    return Render.Response(success=True, **{plane: deserialize_message(data, Image) for plane, data in images.items()})
