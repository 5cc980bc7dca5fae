import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import cv2

ROOT = Path(__file__).parents[2]


def test_an_installed_wheel_runs_the_demo_with_its_own_weights(tmp_path):
    # Built from a copy, so that no build/ folder is left in, or picked up from, the checkout.
    copy, environment = tmp_path / "copy", tmp_path / "environment"
    for package in ("focusgs_core", "focusgs_ros"):
        shutil.copytree(ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", "-w", tmp_path, copy], check=True)
    shutil.rmtree(copy)

    venv.create(environment, symlinks=True)
    python, packages = environment / "bin/python", next(environment.glob("lib/*/site-packages"))
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl")], check=True
    )
    # Lends torch and the rest. The .pth files in that folder, such as an editable checkout's, are not followed.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def data_files(root):
        found = (path for path in root.glob("focusgs_core/**/*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(root) for path in found}

    assert data_files(packages) == data_files(ROOT)
    command = [environment / "bin/focusgs", "demo", "--max-frames", "2", "--device", "cpu"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    demo = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert demo.returncode == 0 and "untrained" not in demo.stderr, demo.stderr
    assert demo.stdout.endswith(f"{environment}/bin/focusgs view out/demo\n")
    assert json.loads((tmp_path / "out/demo/summary.json").read_text())["frames"] == 2
    decoded, picture = cv2.VideoCapture(str(tmp_path / "out/demo/video-lane-change.mp4")).read()
    assert decoded and picture.std() > 20
