"""Run as a module with SOURCE MODEL DEVICE: reconstructs and renders every frame, and prints the peak memory in GB."""

import sys
from pathlib import Path

from focusgs_core.model import load_model
from focusgs_core.render import render
from focusgs_core.sources import open_source


def main(source: str, model_name: str, device: str) -> None:
    model = load_model(model_name, device)
    for frame in open_source(source):
        scene = model.reconstruct(frame)
        render(scene.gaussians, scene.cameras)
    # getrusage would report the parent's peak, if that was higher.
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(int(kibibytes) * 1024 / 1e9)


if __name__ == "__main__":
    main(*sys.argv[1:])
