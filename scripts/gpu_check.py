"""Run the GPU tests and `focusgs bench --device cuda`, and write what they gave to one JSON file."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

CHECKOUT = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, required=True, help="the JSON file to write")
    parser.add_argument(
        "--kit", type=Path, help="a folder with wheels/ (all that this Python lacks) and hub/ (a cache)"
    )
    arguments = parser.parse_args()
    arguments.report.parent.mkdir(parents=True, exist_ok=True)
    report = {}
    with TemporaryDirectory() as scratch:
        if arguments.kit:
            use_kit(arguments.kit.resolve(strict=True), Path(scratch))
        for name, step in (("tests", run_tests), ("bench", run_bench)):
            report[name] = step(Path(scratch, name))
            arguments.report.write_text(json.dumps(report, indent=2) + "\n")
    print(f"Wrote {arguments.report}")
    return int(any(part["exit_status"] for part in report.values()))


def python(*words: object) -> int:
    return subprocess.run([sys.executable, "-m", *map(str, words)], cwd=CHECKOUT, check=False).returncode


def use_kit(kit: Path, scratch: Path) -> None:
    """The machine's own packages, torch above all, stay as they are."""
    wheels = sorted(kit.glob("wheels/*.whl"))
    if wheels and python("pip", "install", "--quiet", "--no-index", "--no-deps", "--target", scratch / "site", *wheels):
        raise SystemExit(f"the wheels in {kit} could not be installed")
    for name, folders in (("PYTHONPATH", (CHECKOUT, scratch / "site")), ("PATH", (scratch / "site/bin",))):
        os.environ[name] = os.pathsep.join([*map(str, folders), *filter(None, [os.environ.get(name)])])
    os.environ["HF_HUB_OFFLINE"] = "1"
    if (kit / "hub").is_dir():
        os.environ["HF_HUB_CACHE"] = str(kit / "hub")


def run_tests(results: Path) -> dict:
    # The other files may import test tools that this machine lacks.
    files = [path for path in sorted(CHECKOUT.glob("test/**/test_*.py")) if b"mark.gpu" in path.read_bytes()]
    status = python("pytest", "-m", "gpu", f"--junitxml={results}", *files)
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    outcomes = {
        f"{case.get('classname')}::{case.get('name')}": next(
            (f"{part.tag}: {part.get('message')}" for part in case if part.tag in ("failure", "error", "skipped")),
            "passed",
        )
        for case in cases
    }
    return {"exit_status": status, "outcomes": outcomes}


def run_bench(results: Path) -> dict:
    status = python("focusgs_core", "bench", "--device", "cuda", "--out", results)
    return {"exit_status": status, "results": json.loads(results.read_bytes()) if results.exists() else None}


if __name__ == "__main__":
    raise SystemExit(main())
