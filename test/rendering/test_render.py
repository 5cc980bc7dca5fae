"""What `render()` promises on every device."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from rendering.reference import (
    FIELDS,
    OUTPUTS,
    assert_agree,
    off_centre_cameras,
    random_gaussians,
    reference_render,
    values_and_gradients,
)

from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras, Gaussians
from focusgs_core.render import render, warm_up


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.timeout(900)])])
def device(request):
    return request.param


def assert_like_reference(gaussians, cameras, device, outputs=OUTPUTS, **options):
    found = values_and_gradients(partial(render, **options), gaussians.to(device), cameras, outputs)
    # An alpha within rounding of a threshold may fall on its other side, more often with gsplat's fast maths.
    tolerance, share = (1e-3, 0.998) if device == "cpu" else (5e-3, 0.98)
    expected = values_and_gradients(partial(reference_render, **options), gaussians, cameras, outputs)
    assert_agree(found, expected, tolerance, share)
    return found


def one_gaussian(mean, scale, opacity=0.8):
    parts = (mean, [1, 0, 0, 0], [scale] * 3, opacity, [1, 0.5, 0.25])
    return Gaussians(*(torch.tensor([part], dtype=torch.float32) for part in parts), torch.zeros(1, dtype=torch.uint8))


def camera_at_origin(height, width, centre):
    K = torch.tensor([[50.0, 0, centre[0]], [0, 50, centre[1]], [0, 0, 1]])
    return Cameras(K[None], torch.eye(4)[None], height, width)


def test_a_gaussian_on_the_axis_lands_on_the_principal_point(device):
    picture = render(one_gaussian([0, 0, 5], 0.2).to(device), camera_at_origin(40, 50, centre=(31, 7)))
    rows, columns = torch.meshgrid(torch.arange(40), torch.arange(50), indexing="ij")
    alpha = 0.8 * torch.exp(-((columns - 31) ** 2 + (rows - 7) ** 2) / (2 * (2**2 + 0.3)))
    alpha[alpha < 1 / 255] = 0
    torch.testing.assert_close(picture.alpha[0].cpu(), alpha)
    torch.testing.assert_close(picture.rgb[0].cpu(), alpha[..., None] * torch.tensor([1, 0.5, 0.25]))
    torch.testing.assert_close(picture.depth[0].cpu(), 5.0 * (alpha > 0), atol=1e-3, rtol=0)


@pytest.mark.parametrize("outputs", [OUTPUTS, *zip(OUTPUTS)], ids="+".join)
def test_values_and_gradients_equal_autograd(device, outputs):
    assert_like_reference(random_gaussians(403), off_centre_cameras(), device, outputs)


def test_pixels_stop_once_they_are_full(device):
    gaussians = random_gaussians(900, seed=2, largest_m=3)
    found = assert_like_reference(gaussians, off_centre_cameras(33, 36), device)
    assert found["alpha"].median() > 0.999


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 67), (67, 3), (32, 32), (31, 65)])
def test_any_image_size(device, height, width):
    assert_like_reference(random_gaussians(120, seed=3), off_centre_cameras(height, width), device)


@pytest.mark.parametrize("count", [1, 15, 16, 17, 31, 33])
def test_any_count(device, count):
    gaussians = random_gaussians(count, seed=4)
    in_view = replace(
        gaussians, means=gaussians.means * 0.1 + torch.tensor([4, 0, 0]), opacities=torch.full([count], 0.3)
    )
    found = assert_like_reference(in_view, off_centre_cameras(16, 24), device)
    assert found["colors"].all()


def test_an_empty_cloud_gives_the_background(device):
    cameras = off_centre_cameras()
    found = values_and_gradients(render, random_gaussians(0).to(device), cameras)
    assert not any(values.any() for values in found.values())
    picture = render(random_gaussians(0).to(device), cameras, background=(0.25, 0.5, 1))
    assert torch.equal(picture.rgb.cpu(), torch.tensor([0.25, 0.5, 1]).expand(2, 37, 70, 3))


@pytest.mark.parametrize("field", FIELDS)
def test_gaussians_that_are_not_finite_are_left_out(device, field):
    gaussians, cameras = random_gaussians(200), off_centre_cameras()
    spoiled = gaussians.map(torch.clone)
    for start, value in enumerate((torch.nan, torch.inf, -torch.inf)):
        getattr(spoiled, field).view(200, -1)[start::7, -1] = value
    clean = replace(gaussians, opacities=gaussians.opacities * (torch.arange(200) % 7 > 2))
    found, expected = (values_and_gradients(render, cloud.to(device), cameras) for cloud in (spoiled, clean))
    assert_agree(found, expected, 1e-3)


def test_huge_near_and_degenerate_gaussians(device):
    odd = [([0, 0, 0.0999], 1), ([0, 0, 0.1001], 30), ([-40, 9, 0.11], 50), ([0.1, 0, 2], 0), ([1e6, 0, 1e7], 1e6)]
    gaussians = Gaussians.concatenate([one_gaussian(mean, scale, 0.5) for mean, scale in odd])
    cameras = camera_at_origin(40, 50, centre=(20, 20))
    assert_agree(vars(render(gaussians.to(device), cameras)), vars(reference_render(gaussians, cameras)), 1e-3)


def test_the_background_shows_through_and_gets_gradients(device):
    gaussians, cameras = random_gaussians(100).to(device), off_centre_cameras()
    background = torch.rand(2, 37, 70, 3, device=device, requires_grad=True)
    on_black, picture = render(gaussians, cameras), render(gaussians, cameras, background)
    through = (1 - on_black.alpha[..., None]).expand_as(background)
    torch.testing.assert_close(picture.rgb, on_black.rgb + through * background)
    torch.testing.assert_close(torch.autograd.grad(picture.rgb.sum(), background)[0], through)


def test_other_dtypes_strides_and_autocast_give_the_same(device):
    gaussians, cameras = random_gaussians(100).to(device), off_centre_cameras()
    odd = replace(gaussians, means=gaussians.means.T.contiguous().T, colors=gaussians.colors.double())
    with torch.autocast(device, torch.bfloat16):
        found = render(odd, replace(cameras, K=cameras.K.double()))
    assert torch.equal(found.rgb, render(gaussians, cameras).rgb)


def test_warm_up_works_inside_inference_mode(device):
    with torch.inference_mode():
        warm_up(device, backward=True)
        assert render(random_gaussians(50).to(device), off_centre_cameras()).alpha.any()


def test_wrong_shapes_and_sizes_are_named():
    gaussians, cameras = random_gaussians(50), off_centre_cameras()
    with pytest.raises(InputError, match=r"Gaussians.colors has shape \(49, 3\)"):
        render(replace(gaussians, colors=gaussians.colors[1:]), cameras)
    with pytest.raises(InputError, match=r"Gaussians.colors is torch.uint8"):
        render(replace(gaussians, colors=gaussians.colors.byte()), cameras)
    with pytest.raises(InputError, match="one or more cameras"):
        render(gaussians, cameras[:0])
    for height in (0, 10**5, 10**9):
        with pytest.raises(InputError, match=f"cannot render 70x{height}"):
            render(gaussians, replace(cameras, height=height))


def test_a_depth_limit_changes_depth_and_its_gradient_and_no_colour(device):
    gaussians, cameras = random_gaussians(300), off_centre_cameras()
    free = render(gaussians.to(device), cameras)
    limit_m = free.depth[free.alpha > 0.5].median().item()
    limited = assert_like_reference(gaussians, cameras, device, ("depth",), depth_limit_m=limit_m)
    assert limited["depth"].max() == pytest.approx(limit_m, rel=1e-3) and free.depth.max() > 1.2 * limit_m
    torch.testing.assert_close(limited["rgb"], free.rgb.cpu())
    with pytest.raises(InputError, match="depth_limit_m"):
        render(gaussians, cameras, depth_limit_m=torch.nan)
