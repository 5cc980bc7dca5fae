import json
import socket
from dataclasses import dataclass

import cv2
import numpy as np
import pytest

from focusgs_core.cli.main import main
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose, make_pose


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def focusgs(capsys):
    """The command line, in this process."""

    def call(*words):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture
def make_clip(tmp_path):
    """Three frames, a metre and 0.5 s apart, of cameras that each see one reddish colour."""

    def make(names=("front", "back"), folder="my clip é"):
        clip, frames = tmp_path / folder, []
        clip.mkdir()
        for index in range(3):
            views = []
            for number, name in enumerate(names):
                image = f"{index}-{number}.jpg"
                cv2.imwrite(
                    str(clip / image), np.full((112, 192, 3), (30 + 20 * index, 60 + 10 * number, 220), np.uint8)
                )
                pose = camera_pose((1, 0, 1.6), yaw=2 * np.pi * number / len(names))
                K = intrinsics_from_fov(1.4, 112, 192)
                views.append({"camera": name, "image": image, "K": K.tolist(), "camera_to_vehicle": pose.tolist()})
            pose = make_pose(np.eye(3), (index, 0, 0))
            frames.append({"stamp": 100 + index / 2, "vehicle_to_world": pose.tolist(), "views": views})
        (clip / "clip.json").write_text(json.dumps({"frames": frames}))
        return clip

    return make


@pytest.fixture
def clip(make_clip):
    return make_clip()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "résultats du jour"


@pytest.fixture
def run(focusgs, clip, out, tiny_model):
    """`focusgs run` on the clip, with the tiny model."""

    def call(*flags, source=clip):
        return focusgs("run", source, "--out", out, "--model", tiny_model, "--device", "cpu", *flags)

    return call


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
