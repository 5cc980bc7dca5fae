import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder with nuscenes/, test/ and train/. The outside scorer lies in ../tools from there."""
    if not os.environ.get("FOCUSGS_DATA"):
        pytest.skip("set FOCUSGS_DATA to run the tests on real data")
    return Path(os.environ["FOCUSGS_DATA"]).resolve()


@pytest.fixture(scope="session")
def outside_scores(real_data):
    """The outside scorer's figures for a clip. It calls the `focusgs` beside this Python."""

    def score(clip, *flags):
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [sys.executable, real_data.parent / "tools/score.py", clip, *flags]
        return json.loads(subprocess.check_output(command, env=environment))

    return score


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from focusgs_core.model import build_model, load_config, save_model

    folder = tmp_path_factory.mktemp("tiny") / "model"
    save_model(build_model(load_config("tiny")), folder)
    return folder


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
