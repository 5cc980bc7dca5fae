"""The viewer and the video in real Chromium."""

import io
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlparse

import numpy as np
import pytest
from PIL import Image

FLAGS = ["--enable-unsafe-swiftshader", "--use-angle=swiftshader", "--disable-quic"]
LEFT_OF_THE_CONTROLS = {"x": 0, "y": 0, "width": 400, "height": 600}


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=FLAGS).new_page(
            viewport={"width": 800, "height": 600}, device_scale_factor=0.3
        )
        page.set_default_timeout(90_000)
        yield page


@contextmanager
def viewer(*words, **options):
    pytest.importorskip("viser")
    command = [sys.executable, "-m", "focusgs_core", "view", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("Open "))
        finally:
            process.terminate()
            process.communicate(timeout=60)
    assert process.returncode == 0


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def red_share(page):
    picture = np.array(Image.open(io.BytesIO(page.screenshot(clip=LEFT_OF_THE_CONTROLS))), int)
    return (picture[..., 0] > picture[..., 2] + 60).mean()


def test_the_viewer_draws_splats_and_follows_its_controls(run, out, page, unused_port):
    assert run().code == 0
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    with viewer(out, "--port", unused_port) as address:
        assert address.startswith("http://127.0.0.1:")
        page.goto(address)
        wait_for(lambda: red_share(page) > 0.3)  # the clip is red
        for source in ("Base", "Completion", "Fill"):
            page.get_by_label(source).click()
        wait_for(lambda: red_share(page) < 0.05)
        status = page.locator("input:disabled")
        assert status.input_value() == "000000: 0 Gaussians"
        page.get_by_label("Play").click()
        wait_for(lambda: not status.input_value().startswith("000000"))
    assert not errors and all(url.removeprefix("blob:").startswith((address, "data:")) for url in requests)


def test_the_viewer_takes_a_source_and_cleans_up(clip, tiny_model, tmp_path, unused_port, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    with viewer(clip, "--model", tiny_model, "--max-frames", 2, "--port", unused_port) as address:
        socket.create_connection(("127.0.0.1", urlparse(address).port)).close()
        assert len(list(tmp_path.glob("scratch/*/*/gaussians.ply"))) == 2
    assert not list(tmp_path.glob("scratch/focusgs-*"))


def test_the_browser_plays_the_video(run, out, page):
    assert (
        run("--video.path", "lane-change", "--video.seconds", 0.5, "--video.width", 160, "--video.height", 90).code == 0
    )
    (out / "page.html").write_text('<video src="video-lane-change.mp4" muted autoplay width="400"></video>')
    page.goto((out / "page.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.evaluate("v = document.querySelector('video'), [v.videoWidth, v.duration]") == [160, 0.5]
    assert red_share(page) > 0.1
