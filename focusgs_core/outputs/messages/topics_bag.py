"""The node's topics as a bag, written by `focusgs run`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from focusgs_core.geometry import Reconstruction, RigFrame
from focusgs_core.ingest.messages import SECOND
from focusgs_core.outputs.bag_messages import timed
from focusgs_core.outputs.bag_writer import write_bag
from focusgs_core.outputs.messages.frame import LATCHED_TOPIC, FrameMessages, Tally
from focusgs_core.outputs.messages.settings import TopicSettings
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.views import ViewSettings
from focusgs_core.settings import parse_settings

_NAME = "topics"
_USUAL_GAP_NS, _LONGEST_GAP_NS = SECOND // 2, 2 * SECOND


@contextmanager
def topics_bag(
    folder: RunFolder, views: Mapping[str, ViewSettings], match_exposure: bool, base_frame: str
) -> Iterator[Callable[[RigFrame, Reconstruction], None]]:
    """Yield a function that adds a frame. Messages are logged in order, with long gaps cut short."""
    values = {"views": list(views), "view": {name: view.model_dump() for name, view in views.items()}}
    settings = parse_settings(TopicSettings, values | {"match_exposure": match_exposure}, "the views of the topics bag")
    count = stamp_ns = time_ns = 0
    cameras: dict[str, None] = {}

    def add(frame: RigFrame, scene: Reconstruction) -> None:
        nonlocal count, stamp_ns, time_ns
        gap_ns = frame.stamp_ns - stamp_ns if frame.stamp_ns else _USUAL_GAP_NS
        time_ns += gap_ns if not count or 0 < gap_ns <= _LONGEST_GAP_NS else _USUAL_GAP_NS
        count, stamp_ns = count + 1, stamp_ns + gap_ns
        cameras.update(dict.fromkeys(frame.names))
        messages = FrameMessages(replace(frame, stamp_ns=stamp_ns), scene, settings, base_frame, world_frame="")
        parts = (stage(lambda _: True) for stage in (messages.clouds, messages.cameras, messages.views))
        for topic, message in chain(*parts, [("~/frame_info", messages.info(cameras, Tally(count)))]):
            if topic != LATCHED_TOPIC or count == 1:
                write(timed(time_ns, topic.replace("~", "/focusgs"), message, topic == LATCHED_TOPIC))

    with folder.lock():
        folder.reserve([f"{_NAME}/metadata.yaml", f"{_NAME}/{_NAME}.db3"])
    with write_bag(folder.path / _NAME, overwrite=True) as write:
        yield add
