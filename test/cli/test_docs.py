"""The manual's examples, with the tiny model in place of the shipped one."""

import json
import re
import shlex
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest

import focusgs_core as fgs
from focusgs_core.cli.flags import parse_flags

ROOT = Path(__file__).parents[2]
# These take minutes or need a data set, and have tests of their own. Here, only their flags are checked.
TOO_LONG = {"train", "train-prior", "finetune", "eval", "bench"}
TAKE_A_SOURCE = {"run", "view", "bag", "check"}


def blocks(page, languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages.split("|")]


def commands(page):
    lines = "".join(blocks(page, "bash|sh|shell|")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("focusgs ")]


def parse(command, words):
    return parse_flags(import_module(f"focusgs_core.cli.{command.replace('-', '_')}").Arguments, words, "")


@pytest.fixture
def follow(focusgs, tiny_model, tmp_path, monkeypatch, unused_port):
    pytest.importorskip("viser")
    (tmp_path / "onboard").symlink_to(tiny_model)
    monkeypatch.setattr("focusgs_core.model.checkpoint.SHIPPED", tmp_path)
    monkeypatch.setattr("focusgs_core.outputs.viewer.app.Viewer.serve", lambda viewer: None)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")

    def call(command, *words):
        if command in TOO_LONG:
            return parse(command, list(words))
        outcome = focusgs(command, *words, *(["--port", unused_port] if command == "view" else []))
        assert outcome.code == 0, (command, words, outcome.err)

    return call


def test_offline_page(follow):
    for text in blocks("docs/offline.md", "yaml"):
        Path(text.split()[1]).write_text(text)
    assert len(commands("docs/offline.md")) > 10
    for words in commands("docs/offline.md"):
        follow(*words)
    names = {}
    exec("\n".join(blocks("docs/offline.md", "python")), names)
    assert names["rgb"].shape == (224, 400, 3) and len(names["guessed"])
    assert next(iter(fgs.open_source("truck-drive"))).names == ("front", "rear")


def test_over_time_page(follow, focusgs, clip):
    focusgs("bag", clip, "--out", "drive")
    for words in commands("docs/over-time.md"):
        follow(*words)
    names = {}
    exec("\n".join(blocks("docs/over-time.md", "python")), names)
    assert names["scene"].soiled.shape == names["scene"].depth.shape


def test_readme(follow, focusgs, clip):
    assert commands("README.md")
    for command, *words in commands("README.md"):
        if command in TAKE_A_SOURCE and not words[0].startswith(("street", "-")) and not Path(words[0]).exists():
            words[0] = "your drive"  # the README's stands for the reader's own
            focusgs("bag", clip, "--out", words[0])
        follow(command, *words)


@pytest.mark.parametrize("page", sorted(path.name for path in ROOT.glob("docs/*.md")))
def test_every_pages_flags_exist_and_its_links_lead_somewhere(page):
    for command, *words in commands(f"docs/{page}"):
        if "--config" not in words:  # those are run below their files, in the tests above
            parse(command, words)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / "docs" / page).read_text("utf-8")):
        path = ROOT / "docs" / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_example_clip_is_read(tmp_path):
    (text,) = blocks("docs/formats.md", "json")
    (tmp_path / "clip.json").write_text(text)
    (tmp_path / "front").mkdir()
    view = json.loads(text)["frames"][0]["views"][0]
    cv2.imwrite(str(tmp_path / view["image"]), np.zeros((900, 1600, 3), np.uint8))
    cv2.imwrite(str(tmp_path / view["depth"]), np.array([[0, 384, 65535]], np.uint16))
    cv2.imwrite(str(tmp_path / view["mask"]), np.array([[255], [0]], np.uint8))
    (read,) = fgs.open_source(tmp_path, with_depth=True)[0].views
    assert read.depth.tolist() == [[0, 1.5, np.inf]] and read.mask.tolist() == [[True], [False]]
