"""A textured room, which every camera sees with exact depth and an exposure of its own."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import focusgs_core as fgs
from focusgs_core.geometry import Cameras, PosedImages
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config
from focusgs_core.model.base.overlaps import owned_pixels, precedence
from focusgs_core.model.ground import ray_length
from focusgs_core.model.priors.agreement import change_to_agree
from focusgs_core.outputs.exposure import as_recorded, exposure_gains
from focusgs_core.outputs.frame_files import CameraRecord
from focusgs_core.outputs.splat_files.values import visible
from focusgs_core.sources.street.rigs import standard_rig
from focusgs_core.training.metrics import psnr

SIZE = (112, 192)
EXPOSURES = (0.3, -0.4, 0.1, 0.5, -0.3, -0.2)


def ring(fovs=(1.4,) * 6):
    poses = [camera_pose((0, 0, 1.5), yaw=2 * np.pi * n / len(fovs)) for n in range(len(fovs))]
    return Cameras.from_arrays([intrinsics_from_fov(fov, *SIZE) for fov in fovs], poses, *SIZE)


def room(cameras, exposures):
    depth = 10 / ray_length(cameras)
    odds = (1.5 * cameras.unproject(depth)).sin() + torch.tensor(exposures)[:, None, None, None]
    pixels = (255 * odds.sigmoid()).round().byte().permute(0, 2, 3, 1).contiguous()
    return PosedImages(pixels, depth > 0, cameras, depth)


def reconstructed(inputs):
    plain = {"height": SIZE[0], "width": SIZE[1], "prior": {"kind": "files"}, "completion": {"queries": 0}}
    return build_model(load_config("tiny", plain)).infer(inputs)


@pytest.mark.parametrize("seed", range(8))
def test_the_front_and_every_second_camera_come_first_in_any_order_and_despite_small_differences(seed):
    rng, rig = np.random.default_rng(seed), standard_rig()
    rig = [rig[index] for index in rng.permutation(6)]
    K = [camera.K(*SIZE) * [[rng.uniform(0.98, 1.02)], [1], [1]] for camera in rig]
    rank = precedence(Cameras.from_arrays(K, [camera.camera_to_vehicle for camera in rig], *SIZE))
    assert {rig[index].name for index in rank.topk(3).indices} == {"front", "back_left", "back_right"}
    assert rig[rank.argmin()].name == "back"


@pytest.mark.parametrize("seed", range(4))
def test_a_pixel_is_ceded_exactly_where_a_camera_of_higher_precedence_sees_its_point(seed):
    cameras = ring(np.random.default_rng(seed).uniform(1.1, 1.9, 6))
    inputs, rank = room(cameras, EXPOSURES), precedence(cameras)
    owned = owned_pixels(inputs.depth.log(), inputs.valid, cameras)
    for index, points in enumerate(cameras.unproject(inputs.depth)):
        (x, y), depth = (part := cameras.project(points.flatten(1)))[0].unbind(1), part[1]
        inside_px = torch.stack([x + 0.5, SIZE[1] - 0.5 - x, y + 0.5, SIZE[0] - 0.5 - y]).amin(0)
        inside_px = inside_px.masked_fill((depth < 1) | (rank <= rank[index])[:, None], -99).amax(0).view(SIZE)
        assert not owned[index][inside_px > 2].any() and owned[index][inside_px < -6].all()


def test_what_an_owner_cannot_see_is_kept():
    cameras = ring()
    inputs = room(cameras, EXPOSURES)
    second = torch.arange(6)[:, None, None] % 2 == 1
    assert owned_pixels(inputs.depth.log() + second, inputs.valid, cameras).all()
    assert owned_pixels(inputs.depth.log(), inputs.valid & second, cameras)[1::2].all()


def test_owners_are_drawn_back_in_their_own_exposure():
    inputs = room(ring(), EXPOSURES)
    scores = psnr(fgs.render(reconstructed(inputs).gaussians, inputs.cameras).rgb, inputs.rgb)
    assert scores[::2].min() > 38 and scores[1::2].max() < 30


def test_matched_exposure_gives_the_room_as_one_camera_would_see_it():
    inputs, evenly_lit = room(ring(), EXPOSURES), room(ring(), (0.0,) * 6)
    scene = reconstructed(inputs)
    matched = fgs.match_exposure(scene)
    before, after = (psnr(fgs.render(each, ring()).rgb, evenly_lit.rgb) for each in (scene.gaussians, matched))
    assert before.max() < 34 and after.min() > 37
    assert torch.equal(matched.means, scene.gaussians.means)


def test_stored_gaussians_are_matched_as_well_as_the_scene():
    scene, evenly_lit = reconstructed(room(ring(), EXPOSURES)), room(ring(), (0.0,) * 6)
    stored, cameras = visible(scene.gaussians), scene.cameras
    records = [CameraRecord.of("", "", *each, *SIZE) for each in zip(cameras.K, cameras.camera_to_vehicle, strict=True)]
    assert as_recorded(stored, records) is stored
    for record, gain in zip(records, exposure_gains(scene).tolist(), strict=True):
        record.exposure_gain = gain
    assert psnr(fgs.render(as_recorded(stored, records), cameras).rgb, evenly_lit.rgb).min() > 36


def test_matching_leaves_a_lone_camera_and_white_alone():
    scene = reconstructed(room(ring((1.4,)), (0.5,)))
    torch.testing.assert_close(fgs.match_exposure(scene).colors, scene.gaussians.colors)
    inputs = room(ring(), EXPOSURES)
    sky = torch.arange(SIZE[0])[:, None, None] < 30
    matched = fgs.match_exposure(reconstructed(replace(inputs, pixels=inputs.pixels.masked_fill(sky, 255))))
    assert matched.colors[: inputs.valid.numel()].view(6, *SIZE, 3)[:, :20].min() > 0.999


def test_neighbours_meet_on_one_surface_and_stay_apart_on_two():
    cameras = ring()
    log_depth, solid = room(cameras, EXPOSURES).depth.log(), torch.ones(6, *SIZE, dtype=torch.bool)
    signs = torch.tensor([1.0, -1] * 3)[:, None, None]
    assert change_to_agree(log_depth, solid, cameras).abs().max() < 0.005
    left = 0.06 * signs + change_to_agree(log_depth + 0.06 * signs, solid, cameras)
    assert left[:, 30:-30, :16].abs().max() < 0.01 and left[:, :, 90:102].abs().min() > 0.05
    assert change_to_agree(log_depth + signs, solid, cameras).abs().max() < 0.01


def test_a_telephoto_beside_the_front_camera_leaves_the_order_of_the_others():
    cameras = Cameras.concatenate([ring((1.4, 1.37, 1.4, 1.4, 1.4, 1.37)), ring((0.5,))])
    assert precedence(cameras).topk(4).indices.tolist() == [6, 0, 2, 4]
