"""The real node, with a model that runs out of memory on blue pictures and is slow on green ones."""

import time

import torch

from focusgs_core.model.temporal import SceneTracker
from focusgs_ros.node import main

reconstruct = SceneTracker.reconstruct


def troubled(tracker, frame):
    _, green, blue = frame.views[0].image[0, 0] > 128
    if blue:
        raise torch.cuda.OutOfMemoryError("out of memory")
    if green:
        time.sleep(0.5)
    return reconstruct(tracker, frame)


if __name__ == "__main__":
    SceneTracker.reconstruct = troubled
    raise SystemExit(main())
