"""Simulated drops on the lens, and the vehicle's own body."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from temporal.worlds import drive, model_knowing, rgb

from focusgs_core import GaussianSource, SceneTracker, TemporalSettings, render
from focusgs_core.cli.main import main
from focusgs_core.model.temporal.body import BodyFinder
from focusgs_core.sources.clip_writer import write_clip
from focusgs_core.sources.drops import soiled
from focusgs_core.sources.street import StreetSource, standard_rig
from focusgs_core.sources.street.rigs import Bonnet

SIZE = (224, 400)
SETTINGS = TemporalSettings(memory=0, parallax=False)


def follow(frames):
    return list(map(SceneTracker(model_knowing(frames), SETTINGS).reconstruct, frames))


@pytest.fixture(scope="module")
def clean():
    return drive(length=13, cameras=(1,), size=SIZE)


def test_drops_are_found_painted_over_and_forgotten_once_wiped(clean):
    dirty, cover = [soiled(frame, 2)[0] for frame in clean[:-1]], torch.tensor(soiled(clean[0], 2)[1])
    *_, scene, wiped = follow([*dirty, clean[-1]])
    assert scene.soiled[cover > 0.9].float().mean() > 0.7 and scene.soiled[cover < 0.001].float().mean() < 0.03
    drawn, truth = render(scene.gaussians, scene.cameras).rgb, rgb(clean[-2])
    assert (drawn - truth)[cover > 0.5].square().mean() < 0.5 * (rgb(dirty[-1]) - truth)[cover > 0.5].square().mean()
    sources = scene.gaussians.source[: scene.soiled.numel()].view_as(scene.soiled)
    assert torch.equal(sources != GaussianSource.BASE, scene.soiled)
    assert wiped.soiled.sum() < 0.4 * scene.soiled.sum()


def repainted(frames, paint):
    views = (frame.views[0] for frame in frames)
    views = (replace(view, picture=replace(view.picture, pixels=paint(view.image))) for view in views)
    return [replace(frame, views=(view,)) for frame, view in zip(frames, views, strict=True)]


@pytest.mark.parametrize(("sky", "patch", "is_dirt"), [(240, 70, True), (150, 245, False), (190, 150, False)])
def test_against_the_sky_dirt_is_found_and_a_cloud_is_not(clean, sky, patch, is_dirt):
    cover = cv2.GaussianBlur(cv2.circle(np.zeros(SIZE, np.float32), (200, 35), 18, 1, -1), (0, 0), 4)

    def painted(pixels):
        pixels = np.vstack([np.full((75, SIZE[1], 3), sky, np.uint8), pixels[75:]])
        return (pixels + (patch - sky) * cover[..., None]).clip(0, 255).astype(np.uint8)

    (mask,) = follow(repainted(clean[:7], painted))[-1].soiled
    assert (
        mask[cover > 0.5].float().mean().item() == pytest.approx(float(is_dirt), abs=0.1)
        and mask[cover == 0].float().mean() < 0.02
    )


@pytest.mark.parametrize("blur_px", [1.5, 3])
def test_a_picture_that_is_blurred_all_over_is_not_taken_for_dirt(clean, blur_px):
    frames = repainted(clean[:7], lambda pixels: cv2.GaussianBlur(pixels, (0, 0), blur_px))
    assert follow(frames)[-1].soiled.float().mean() < 0.01


def test_nothing_is_masked_from_a_standing_vehicle(clean):
    frame = soiled(clean[0], 2)[0]
    assert not follow([replace(frame, stamp_ns=index * 10**8) for index in range(12)])[-1].soiled.any()


@pytest.mark.parametrize(("camera", "paint"), [(0, 235), (3, 40)])
def test_a_smooth_lorry_that_keeps_its_distance_is_not_masked(camera, paint):
    rng, frames, lorry = np.random.default_rng(0), [], np.s_[50:180, 140:260]
    for frame in drive(length=13, cameras=(camera,), size=SIZE):
        (view,) = frame.views
        pixels, depth, bounce = view.image.copy(), view.depth.copy(), rng.integers(0, 2)
        cv2.rectangle(pixels, (140, 50 + bounce), (259, 179 + bounce), (paint,) * 3, -1)
        cv2.rectangle(pixels, (185, 160 + bounce), (215, 168 + bounce), (200, 180, 30), -1)
        depth[lorry] = 6
        frames.append(replace(frame, views=(replace(view, picture=replace(view.picture, pixels=pixels), depth=depth),)))
    assert not any(scene.soiled[0][lorry].any() for scene in follow(frames))


def test_check_proposes_a_mask_for_the_camera_that_sees_its_bonnet(tmp_path, capsys):
    front, side = standard_rig()[:2]
    rig = [replace(front, bonnet=Bonnet(0.2, 0.5, 0.5, (0.6, 0.1, 0.1))), side]
    frames = [frame.decoded(*SIZE) for frame in StreetSource(4, 13, SIZE, rig)]
    unmasked = [replace(f, views=tuple(replace(view, mask=None, depth=None) for view in f.views)) for f in frames]
    write_clip(unmasked, tmp_path / "clip", *SIZE)
    assert main(["check", str(tmp_path / "clip"), "--out", str(tmp_path / "out")]) == 0
    assert "camera front seems to see its own vehicle" in capsys.readouterr().out
    assert sorted(path.name for path in (tmp_path / "out/masks").iterdir()) == ["front.jpg", "front.png"]
    found, body = cv2.imread(str(tmp_path / "out/masks/front.png"), 0) == 0, ~frames[0].views[0].mask
    assert (found & body).sum() / (found | body).sum() > 0.9

    finder = BodyFinder()
    for _ in range(20):
        finder.add(replace(frames[0], vehicle_to_world=None))
    assert not finder.masks()
