"""Time and peak memory to open nuScenes tables of full trainval size, against nuscenes-devkit; and to load a sample.

    python benchmarks/data_loading.py tables SCRATCH_FOLDER    # writes 2 GB there; the devkit needs 7 GB of memory
    python benchmarks/data_loading.py samples SOURCE...

The generated tables have no annotations, which the devkit would load and we would not.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TESTS = Path(__file__).resolve().parents[1] / "test"
SCENES, KEY_FRAMES, RADARS = 850, 39, 5  # 2.6 million readings, as in v1.0-trainval

OURS = "from focusgs_core.training.samples import open_samples", "open_samples([root], 224, 400, 'train')"
DEVKIT = (
    "from sources.devkit import import_devkit; devkit = import_devkit('nuscenes')",
    "devkit.NuScenes('v1.0-trainval', root, verbose=False)",
)
MEASURE = """
import resource, sys, time
{}
root, wall, cpu = sys.argv[1], time.perf_counter(), time.process_time()
opened = {}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{{time.perf_counter() - wall:6.1f}} s ({{time.process_time() - cpu:.1f}} s of CPU), peak {{peak:.2f}} GiB")
"""


def time_tables(scratch: Path) -> None:
    sys.path.insert(0, str(TESTS))
    from sources.made_up import make_nuscenes

    root = scratch / "nuscenes"
    if not root.exists():
        speeds = {scene: scene % 12 for scene in range(1, SCENES + 1)}
        make_nuscenes(root, speeds, KEY_FRAMES, files=("first",), radars=RADARS)
    with tempfile.TemporaryDirectory(dir=scratch) as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache, "PYTHONPATH": str(TESTS)}
        for name, code in {"ours, first time": OURS, "ours, cached": OURS, "nuscenes-devkit": DEVKIT}.items():
            print(f"{name:<18}", end="", flush=True)
            subprocess.run([sys.executable, "-c", MEASURE.format(*code), root], env=environment, check=True)


def time_samples(sources: list[str]) -> None:
    import cv2

    from focusgs_core.training.samples import open_samples

    cv2.setNumThreads(0)  # as in a loader's worker
    for source in sources:
        draws, seconds, views = open_samples([source], 224, 400, "all").draws(0), [], []
        for draw in range(9):
            started = time.process_time()
            sample = draws[draw]
            seconds.append(time.process_time() - started)
            views.append(len(sample.inputs) + len(sample.novel or ()))
        print(f"{source}: {1000 * median(seconds):.0f} ms of one core for a sample of {median(views)} views")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["tables", "samples"])
    parser.add_argument("paths", nargs="+")
    arguments = parser.parse_args()
    if arguments.what == "tables":
        time_tables(Path(arguments.paths[0]))
    else:
        time_samples(arguments.paths)
