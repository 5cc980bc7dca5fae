"""The node's work on a frame and on a request, without the transport."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import chain

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.workload import FULL_SIZE, Workload, novel_cameras
from focusgs_core.geometry import Cameras
from focusgs_core.outputs.messages.packed import pack


def jpegs_to_bytes(work: Workload) -> Iterator[Figure]:
    frame = work.frames[0]
    height, width = frame.views[0].picture.size
    name = f"{len(frame.views)} JPEGs of {width}x{height} to"
    packing_ms = work.timer.median(lambda: pack(work.model.reconstruct(frame).gaussians))
    yield work.in_r(f"{name} the packed cloud's arrays", packing_ms)
    if find_spec("rosbags") is None:  # the message classes are made with it
        return

    from focusgs_core.outputs.messages.frame import FrameMessages
    from focusgs_core.outputs.messages.kinds import serialize
    from focusgs_core.outputs.messages.settings import TopicSettings

    settings = TopicSettings.model_validate({})

    def publish(wanted: Callable[[str], bool]) -> None:
        messages = FrameMessages(frame, work.model.reconstruct(frame), settings, "base_link", "map")
        for _, message in chain(messages.clouds(wanted), messages.cameras(wanted), messages.views(wanted)):
            serialize(message)

    for topics, wanted in {"~/gaussians": lambda topic: topic == "~/gaussians", "all topics": lambda _: True}.items():
        yield work.in_r(f"{name} the bytes of {topics}", work.timer.median(partial(publish, wanted)))


def render_service(work: Workload) -> Iterator[Figure]:
    from focusgs_core.outputs.messages.renderings import serialized_view

    def timed(camera: Cameras) -> Figure:
        name = f"a request for {camera.width}x{camera.height} to the bytes of its images"
        return work.in_r(name, work.timer.median(partial(serialized_view, work.scene, camera, 0)))

    camera = novel_cameras(work.scene)[0]
    yield (small := timed(camera))
    yield timed(camera.resized(*FULL_SIZE)).grown_from(small)
