"""Agreement with gsplat: its torch code and Python checks anywhere, its kernels on a GPU."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from rendering.reference import assert_agree, covariances, off_centre_cameras, random_gaussians, values_and_gradients

from focusgs_core.errors import InputError
from focusgs_core.render import cuda, render
from focusgs_core.render.cpu import layout
from focusgs_core.render.cpu.view_pass import ViewPass
from focusgs_core.simd.threads import Team


def torch_projection(means, covars, viewmats, Ks, width, height, near_plane, **_):
    from gsplat.cuda._torch_impl import _fully_fused_projection

    return _fully_fused_projection(means, covars, viewmats, Ks, width, height, near_plane=near_plane)[:4]


def test_projection_equals_gsplats():
    gaussians, camera = replace(random_gaussians(3000), opacities=torch.ones(3000)), off_centre_cameras()[0]
    theirs = torch_projection(covars=covariances(gaussians), **cuda.gsplat_arguments(gaussians, camera))
    radii, centres, depths, conics = (part[0] for part in theirs)

    cloud = layout.Cloud(*(getattr(gaussians, name).numpy() for name in layout.Cloud._fields))
    view = layout.View(camera.vehicle_to_camera[0].numpy(), camera.K[0].numpy(), camera.height, camera.width)
    # With its index for a colour, a footprint tells whose it is.
    cloud.colors[:, 0] = np.arange(3000)
    ours = ViewPass(cloud, gaussians.seen.numpy(), view, Team(1), 1)
    count = np.unpackbits(ours.visible.view(np.uint8)).sum()
    footprints = torch.from_numpy(ours.footprints[:count]).T
    index = footprints[layout.RED].long()

    torch.testing.assert_close(footprints[[layout.U, layout.V]].T + 0.5, centres[index], rtol=1e-4, atol=1e-3)
    torch.testing.assert_close(footprints[layout.DEPTH], depths[index])
    a, b, c = footprints[[layout.S_DX, layout.S_DY, layout.T_DY]]
    our_conics = layout.SIGMAS2_PER_POWER * torch.stack([a * a, a * b, b * b + c * c], 1)
    torch.testing.assert_close(our_conics, conics[index], rtol=1e-3, atol=1e-5)
    # gsplat rounds its radii up, so it also keeps some that reach no pixel centre.
    reach = radii - 1.5
    size = torch.tensor([camera.width, camera.height])
    surely_drawn = ((radii > 0) & (centres + reach > 0) & (centres - reach < size)).all(1)
    assert surely_drawn.sum() > 500
    assert set(surely_drawn.nonzero().flatten().tolist()) <= set(index.tolist())


class KernelsOnTheCpu:
    """In place of gsplat's compiled extension, so that all its Python runs: every Gaussian covers every pixel once."""

    CameraModelType = PINHOLE = 0

    @staticmethod
    def projection_ewa_3dgs_packed_fwd(*arguments):
        tensors = [part for part in arguments if isinstance(part, torch.Tensor)]
        assert all(part.dtype == torch.float32 and part.is_contiguous() for part in tensors)
        means, _, _, _, _, viewmats, *_ = arguments
        cameras, gaussians = torch.cartesian_prod(torch.arange(len(viewmats)), torch.arange(len(means))).T
        radii, centres, conics = (torch.ones(len(cameras), width) for width in (2, 2, 3))
        return None, cameras * 0, cameras, gaussians, radii, centres, torch.full([len(cameras)], 7.0), conics, None

    @staticmethod
    def intersect_tile(*_):
        return torch.zeros(3, 1)

    @staticmethod
    def intersect_offset(_, images, tile_width, tile_height):
        return torch.zeros(images, tile_height, tile_width)

    @staticmethod
    def rasterize_to_pixels_3dgs_fwd(centres, conics, colors, opacities, background, masks, width, height, *rest):
        size = (len(rest[1]), height, width)
        return (0.5 * colors.mean(0)).expand(*size, -1), torch.full((*size, 1), 0.5), None


@pytest.fixture
def use_backend(monkeypatch):
    cuda.load_gsplat.cache_clear()
    yield lambda kernels: monkeypatch.setitem(sys.modules, "gsplat.cuda._backend", SimpleNamespace(_C=kernels))
    cuda.load_gsplat.cache_clear()


@pytest.mark.parametrize("limit_m", [torch.inf, 3.0])
def test_our_arguments_pass_gsplats_checks_and_the_channels_come_back_in_order(use_backend, limit_m):
    use_backend(KernelsOnTheCpu)
    gaussians, cameras = random_gaussians(40), off_centre_cameras()
    rgb, depth, alpha, seen = cuda.rasterize(gaussians, cameras, limit_m)
    half = torch.full((2, 37, 70), 0.5)
    torch.testing.assert_close(alpha, half)
    torch.testing.assert_close(rgb, half[..., None] * gaussians.colors.mean(0))
    torch.testing.assert_close(seen, half * gaussians.seen.float().mean())
    z = (cameras.vehicle_to_camera @ torch.nn.functional.pad(gaussians.means, (0, 1), value=1).T)[:, 2]
    torch.testing.assert_close(depth, torch.full_like(half, 7 if limit_m == torch.inf else z.clamp(max=limit_m).mean()))


def test_a_missing_toolkit_is_named_with_the_remedy(use_backend):
    use_backend(None)
    with pytest.raises(InputError, match=r"needs nvcc.*install the CUDA toolkit"):
        cuda.load_gsplat()


def test_a_missing_gsplat_is_named_with_the_remedy(use_backend, monkeypatch):
    monkeypatch.setitem(sys.modules, "gsplat", None)
    with pytest.raises(InputError, match=r"gsplat is not installed.*\[cuda\]"):
        cuda.load_gsplat()


@pytest.mark.gpu
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("count", "largest_m"), [(200_000, 0.02), (5_000, 0.6)])
def test_cuda_and_cpu_agree_in_values_and_gradients(count, largest_m):
    gaussians, cameras = random_gaussians(count, largest_m=largest_m), off_centre_cameras(224, 400)
    on_gpu, on_cpu = (values_and_gradients(render, gaussians.to(device), cameras) for device in ("cuda", "cpu"))
    assert_agree(on_gpu, on_cpu, 1e-2, share=0.99)
    assert ((on_gpu["rgb"] - on_cpu["rgb"]).abs().amax(-1) <= 2 / 255).float().mean() >= 0.999
