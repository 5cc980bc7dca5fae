"""A reconstructed street, against a rasterizer that shares no code with ours."""

import runpy

import numpy as np
import pytest

import focusgs_core as fgs
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy


@pytest.fixture(scope="module")
def scene(real_data):
    return fgs.load_model("onboard", device="cpu").reconstruct(fgs.open_source(real_data / "test/ddad")[2])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.timeout(900)])])
def test_within_two_grey_levels_of_the_scalar_rasterizer(real_data, scene, device):
    scalar = runpy.run_path(str(real_data.parent / "tools/scalar_splat.py"))
    splats = scalar["Splats"](*(getattr(scene.gaussians, name).numpy() for name in scalar["Splats"].__annotations__))
    # The input views are full of depth ties, which rounding may break either way.
    cameras = scene.cameras.moved(make_pose(rotation_from_rpy(0, 0, np.radians(3)), (0.3, 0.4, 0)))
    ours = fgs.render(scene.gaussians.to(device), cameras)
    for index, (pose, K) in enumerate(zip(cameras.vehicle_to_camera.numpy(), cameras.K.numpy(), strict=True)):
        theirs = scalar["render"](splats, pose, K, cameras.height, cameras.width)
        rgb, depth, alpha = (part[index].cpu().numpy() for part in (ours.rgb, ours.depth, ours.alpha))
        assert theirs.alpha.mean() > 0.5
        assert (np.abs(rgb - theirs.rgb).max(-1) <= 2 / 255).mean() >= 0.999
        assert (np.abs(alpha - theirs.alpha) <= 2 / 255).mean() >= 0.999
        assert np.isclose(depth, theirs.expected_depth, rtol=0.01).mean() >= 0.999
