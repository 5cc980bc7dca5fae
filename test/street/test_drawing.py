from dataclasses import replace
from random import Random

import numpy as np
import pytest

from focusgs_core.geometry.poses import camera_pose, invert_pose
from focusgs_core.sources.street import RigCamera
from focusgs_core.sources.street.drawing.visibility import TRIANGLE_BITS, cast
from focusgs_core.sources.street.layout.road import NEVER_M, Terrain
from focusgs_core.sources.street.layout.things import Plan, Spot, holds
from focusgs_core.sources.street.rigs import Bonnet
from focusgs_core.sources.street.scene import Street, photograph

HEIGHT, WIDTH = 56, 96
CAMERA = RigCamera("front", camera_pose((0, 0, 1.5), roll=0.03, pitch=0.05), 1.2, aspect=1.3, off_centre=(0.02, -0.03))


@pytest.fixture(scope="module")
def plain():
    """Flat land with one red wall, whose face is at x = 10, from y = 1 to 4 and 3 m high."""
    template = Street.random(Random(0))
    road = template.plan.terrain.road._replace(kerb_m=0.0, end_s=NEVER_M)
    plan = Plan(Random(0), Terrain(road), 0.0)
    Spot(plan, 10.0005, 2.5).add("box", (0.001, 3, 3), (0.8, 0.02, 0.02))
    return Street(plan, 0.0, template.weather._replace(cloud_cover=-1.0, zenith=(0, 0, 1.0), horizon=(1e-3, 1e-3, 1.0)))


def rays(camera, pose, height=HEIGHT, width=WIDTH):
    rows, columns = np.indices((height, width))
    return np.stack([columns, rows, 0 * rows + 1], -1) @ np.linalg.inv(camera.K(height, width)).T @ pose[:3, :3].T


def shoot(street, camera):
    return photograph(street.world(0.0), camera, camera.camera_to_vehicle, HEIGHT, WIDTH)


def test_ground_wall_and_sky_match_their_closed_forms(plain):
    x, y, z = rays(CAMERA, CAMERA.camera_to_vehicle).transpose(2, 0, 1)
    on_wall = (abs(y * 10 / x - 2.5) < 1.5) & (abs(z * 10 / x) < 1.5)
    expected = np.where(on_wall, 10 / x, np.where(z < 0, -1.5 / z, np.inf))
    within_the_land = (expected < 1000) | np.isinf(expected)
    assert min(on_wall.sum(), np.isinf(expected).sum()) > 300
    np.testing.assert_allclose(shoot(plain, CAMERA).depth[within_the_land], expected[within_the_land], rtol=1e-5)


def test_colour_lines_up_with_depth_and_edges_are_blended(plain):
    shot = shoot(plain, CAMERA)
    is_sky, blue = np.isinf(shot.depth[:20]), shot.pixels[:20, :, 2].astype(int)
    wall, sky = np.median(blue[~is_sky]), np.median(blue[is_sky])
    assert sky > wall + 80
    share_of_sky = (blue - wall) / (sky - wall)
    assert ((share_of_sky > 0.5) == is_sky).all()
    assert ((share_of_sky > 0.15) & (share_of_sky < 0.85)).sum() > 10


def test_the_bonnet_changes_only_masked_pixels(plain):
    bare, covered = shoot(plain, CAMERA), shoot(plain, replace(CAMERA, bonnet=Bonnet(0.2, 0.4, 0.6, (0.5, 0.1, 0.1))))
    valid = covered.depth > 0
    assert 0.1 < (~valid).mean() < 0.25
    assert (bare.pixels == covered.pixels)[valid].all() and (bare.depth == covered.depth)[valid].all()
    assert (bare.pixels != covered.pixels)[~valid].mean() > 0.7


def test_holds_counts_the_margin_in_metres(plain):
    wall = plain.things(0.0)[1:]
    assert holds(wall, np.array([[9.6, 2, 1]]), 0.5).all()
    assert not holds(wall, np.array([[9.4, 2, 1], [10, 4.6, 1], [10, 2, 3.6]]), 0.5).any()


@pytest.mark.parametrize("seed", range(3))
def test_depth_matches_testing_every_ray_against_every_triangle(seed):
    street = Street.random(Random(seed))
    assert len(street.triangles) < 1 << TRIANGLE_BITS
    things = street.things(0.0)
    things = things[things["cutout"] == 0][:400]
    pose = street.vehicle_to_world(0.0) @ camera_pose((0, 0, 1.5), yaw=seed)
    parts = [
        street.triangles["corners"][slice(*thing["span"])] @ thing["to_world"][:, :3].T + thing["to_world"][:, 3]
        for thing in things
    ]
    a, b, c = (np.concatenate(parts) - pose[:3, 3]).transpose(1, 0, 2)
    normal = np.cross(b - a, c - a)
    expected = []
    for ray in rays(CAMERA, pose, 5, 7).reshape(-1, 3):
        with np.errstate(all="ignore"):
            depth = (a * normal).sum(1) / (normal @ ray)
            point = depth[:, None] * ray
            inside = [(np.cross(q - p, point - p) * normal).sum(1) >= 0 for p, q in ((a, b), (b, c), (c, a))]
        expected.append(1 / depth[np.all(inside, 0) & (depth > 0)].min(initial=np.inf))
    hits = cast(things, street.triangles, CAMERA.K(5, 7) @ invert_pose(pose)[:3], 5, 7)
    np.testing.assert_allclose(hits.inverse_depth.ravel(), expected, rtol=1e-4)
