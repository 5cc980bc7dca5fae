import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from network.rigs import SIZE, same_gaussians, stirred_model, textured_frame, textured_inputs
from scipy.spatial.transform import Rotation

from focusgs_core.geometry import Cameras, GaussianSource, PixelPicture, RigFrame
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config
from focusgs_core.model.base.pixel_gaussians import PixelValues, pixel_gaussians
from focusgs_core.model.ground import Ground
from focusgs_core.outputs.splat_files import load_gaussians, save_gaussians
from focusgs_core.outputs.views import render_cameras
from focusgs_core.render import render

PIXELS = SIZE[0] * SIZE[1]


def is_sound(gaussians):
    finite = all(values.isfinite().all() for values in vars(gaussians).values())
    unit = torch.allclose(gaussians.quats.norm(dim=1), torch.ones(1), atol=1e-4)
    in_range = all(0 <= values.min() <= values.max() <= 1 for values in (gaussians.opacities, gaussians.colors))
    return finite and unit and in_range and (gaussians.scales > 0).all()


def test_the_paper_preset_gives_597600_gaussians():
    model = build_model(load_config("paper"), pretrained=False).eval()
    inputs = textured_inputs(6)
    inputs = replace(
        inputs,
        pixels=torch.zeros(6, 224, 400, 3, dtype=torch.uint8),
        valid=torch.ones(6, 224, 400, dtype=torch.bool),
        cameras=inputs.cameras.resized(224, 400),
    )
    gaussians = model.infer(inputs).gaussians
    assert gaussians.source.bincount().tolist() == [537_600, 60_000]
    assert is_sound(gaussians)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_any_number_of_cameras_gives_a_fixed_count_and_the_same_result_twice(count):
    model, frame = stirred_model(), textured_frame(count)
    first = model.reconstruct(frame).gaussians
    model.reconstruct(textured_frame(3, seed=5))
    assert first.source.bincount().tolist() == [count * PIXELS, 512, 4800 + 42_000]
    assert is_sound(first)
    assert same_gaussians(first, model.reconstruct(frame).gaussians)


@pytest.mark.parametrize(("threshold", "share"), [(1e9, 0), (0, 1)])
def test_no_ambiguous_pixel_or_all_of_them(threshold, share):
    scene = stirred_model({"ambiguity": {"threshold": threshold}}).reconstruct(textured_frame())
    assert scene.ambiguity.float().mean() == share
    assert is_sound(scene.gaussians)
    assert (scene.gaussians.opacities[scene.gaussians.source == GaussianSource.COMPLETION] > 0).float().mean() == share


def test_masked_pixels_give_no_gaussians_and_no_depth():
    frame = textured_frame(2)
    lower_half_masked = replace(frame.views[0], mask=np.array([[True], [False]]))
    all_masked = replace(frame.views[1], mask=np.zeros((1, 1), bool))
    scene = stirred_model().reconstruct(RigFrame((lower_half_masked, all_masked)))
    assert is_sound(scene.gaussians)
    assert scene.gaussians.opacities[: PIXELS // 2].all()
    assert not scene.gaussians.opacities[PIXELS // 2 : 2 * PIXELS].any()
    assert torch.equal(scene.sensor_depth().isnan(), ~scene.valid)
    assert is_sound(stirred_model().reconstruct(RigFrame((all_masked,))).gaussians)


def test_an_untrained_model_says_so_and_gives_plain_geometry(caplog):
    frame = textured_frame(1)
    with caplog.at_level(logging.WARNING):
        scene = build_model(load_config("tiny")).reconstruct(frame)
    assert "untrained" in caplog.text
    drawn = render(scene.gaussians[scene.gaussians.seen], scene.cameras).rgb[0]
    assert (drawn - torch.tensor(frame.views[0].image) / 255).square().mean() < 10**-3.2


def test_the_finer_camera_owns_an_overlap():
    wide, narrow = textured_frame(1, fov=1.8).views[0], textured_frame(1, fov=1.2).views[0]
    scene = build_model(load_config("tiny")).reconstruct(RigFrame((wide, replace(narrow, name="narrow"))))
    wide_opacity, narrow_opacity = scene.gaussians.opacities[: 2 * PIXELS].view(2, *SIZE)
    assert narrow_opacity[12:-12, 12:-12].min() > 0.9
    assert wide_opacity[26:30, 44:52].max() < 0.1
    assert wide_opacity[:, :12].min() > 0.9


def test_the_fill_leaves_no_hole_and_hides_nothing_that_was_seen():
    model = build_model(load_config("tiny", {"completion": {"queries": 0}, "fill": {"rows": 80}}))
    view = textured_frame(1).views[0]
    scene = model.reconstruct(RigFrame((replace(view, picture=PixelPicture(view.image // 2 + 100)),)))
    elsewhere = [camera_pose((-3, 2, 3), pitch=pitch, yaw=yaw) for pitch in (-1.4, 0, 1.4) for yaw in (0, 2, 4)]
    drawn = render(scene.gaussians, Cameras.from_arrays([intrinsics_from_fov(1.3, *SIZE)] * 9, elsewhere, *SIZE))
    assert drawn.alpha.min() > 0.99
    assert drawn.rgb.min() > 0.35
    assert render(scene.gaussians, scene.cameras).seen.min() > 0.95


def test_unstretched_base_gaussians_lie_in_the_ground_and_look_round_from_their_camera(monkeypatch):
    monkeypatch.setattr("focusgs_core.model.base.pixel_gaussians._GAP_SHARE", 0)
    cameras = Cameras.from_arrays([intrinsics_from_fov(0.6, *SIZE)], [camera_pose((0, 0, 1.5), 0.3, 0.5, 2.0)], *SIZE)
    depth = Ground.under(cameras, 0.0).depth(cameras, 1000)
    values = PixelValues(*torch.zeros(7, 1, *SIZE))._replace(stretch=torch.full_like(depth, -9))
    gaussians = pixel_gaussians(torch.zeros(1, 3, *SIZE), depth, torch.ones_like(depth), values, cameras)
    inner = gaussians[torch.arange(PIXELS).view(SIZE)[1:-1, 1:-1].flatten()]
    axes = Rotation.from_quat(np.roll(inner.quats.numpy(), -1, axis=1)).as_matrix()
    assert inner.means[:, 2].abs().max() < 1e-4
    assert np.abs(axes[:, 2, 2]).min() > 0.995
    spread = axes * inner.scales.numpy()[:, None]
    ray = torch.nn.functional.normalize(inner.means - cameras.position, dim=1).numpy()
    across = np.linalg.svd((np.eye(3) - ray[:, :, None] * ray[:, None]) @ spread, compute_uv=False)
    assert np.allclose(across[:, 0], across[:, 1], rtol=1e-3)


@pytest.mark.parametrize("origin_z", [0.33, 1.5, 1.9, -40.0])
def test_a_vehicle_frame_off_the_ground_is_not_taken_for_it(origin_z):
    cameras = textured_inputs().cameras.moved(torch.eye(4) - origin_z * torch.eye(4)[:, 2:3] * torch.eye(4)[3])
    guessed, told = Ground.under(cameras, "auto"), Ground.under(cameras, -origin_z)
    assert not guessed.known.any()
    assert torch.allclose(guessed.camera_height_m, torch.tensor(1.6))
    assert torch.allclose(told.camera_height_m, torch.tensor(1.5))


def test_the_ground_under_the_vehicle_does_not_take_the_colour_of_the_sky():
    image = np.full((*SIZE, 3), 80, np.uint8)
    image[: SIZE[0] // 2 - 8] = (0, 100, 255)
    frame = RigFrame(tuple(replace(view, picture=PixelPicture(image)) for view in textured_frame(6).views))
    scene = build_model(load_config("tiny", {"completion": {"queries": 0}})).reconstruct(frame)
    down = Cameras.from_arrays([intrinsics_from_fov(1.0, *SIZE)], [camera_pose((1, 0, 1.5), pitch=1.5)], *SIZE)
    assert (render(scene.gaussians, down).rgb - 80 / 255).abs().max() < 0.02


def test_a_smooth_surface_stays_closed_when_seen_four_times_as_large():
    cameras = Cameras.from_arrays([intrinsics_from_fov(1.0, *SIZE)], [camera_pose((0, 0, 1.5))], *SIZE)
    depth, values = torch.full((1, *SIZE), 8.0), PixelValues(*torch.zeros(7, 1, *SIZE))
    wall = pixel_gaussians(torch.full((1, 3, *SIZE), 0.5), depth, torch.ones_like(depth), values, cameras)
    assert render(wall, cameras.resized(4 * SIZE[0], 4 * SIZE[1])).alpha[0, 8:-8, 8:-8].min() > 0.85


def test_a_marked_road_does_not_fall_into_stripes_as_a_camera_comes_near():
    torch.manual_seed(0)
    size = (224, 400)
    here, ahead = (
        Cameras.from_arrays([intrinsics_from_fov(1.2, *size)], [camera_pose((x, 0, 1.5))], *size) for x in (0, 6)
    )
    depth, rgb = Ground.under(here, 0.0).depth(here, 200), torch.rand(1, 1, *size).expand(-1, 3, -1, -1)
    road = pixel_gaussians(rgb, depth, torch.ones_like(depth), PixelValues(*torch.zeros(7, 1, *size)), here)
    assert render(road, ahead).alpha[0, 130:].mean(1).min() > 0.6


def test_clouds_stand_still_for_a_side_camera_that_drives_on_and_count_as_300_m_in_its_depth():
    inputs = replace(textured_inputs(1), depth=torch.full((1, *SIZE), torch.inf))
    scene = build_model(load_config("tiny", {"prior": {"kind": "files"}})).infer(inputs)
    step = torch.eye(4)
    step[1, 3] = 4.2
    here, there = render_cameras(scene.gaussians, {"": scene.cameras, "on": scene.cameras.moved(step)}).values()
    one_pixel = here.rgb.diff(dim=2).abs().median()
    assert (there.rgb - here.rgb).abs().median() < 0.5 * one_pixel
    assert there.depth.median().item() == pytest.approx(300) and there.depth.max() < 300.1


def test_spz_can_hold_the_widest_gaussian_of_the_fill(tmp_path):
    gaussians = build_model(load_config("tiny")).reconstruct(textured_frame()).gaussians
    save_gaussians(gaussians, tmp_path / "scene.spz")
    assert load_gaussians(tmp_path / "scene.spz").scales.max() > 0.96 * gaussians.scales.max()
