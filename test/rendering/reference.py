"""Small random scenes, and a slow rasterizer in plain torch: every Gaussian against every pixel, in float64."""

from dataclasses import replace

import numpy as np
import torch

from focusgs_core.geometry import Cameras, Gaussians
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.render import Rendering

FIELDS = ("means", "quats", "scales", "opacities", "colors")
OUTPUTS = ("rgb", "depth", "alpha", "seen")


def random_gaussians(count, seed=0, largest_m=0.6):
    """All round the origin: some behind each camera, some far off its axis, some faint, some opaque."""
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(count, *shape, generator=generator)

    return Gaussians(
        means=(uniform(3) - torch.tensor([0.15, 0.5, 0.5])) * torch.tensor([8.0, 9, 5]),
        quats=uniform(4) - 0.5,
        scales=largest_m * 0.02 ** uniform(3),
        opacities=(1.4 * uniform() - 0.05).clamp(0, 1),
        colors=uniform(3),
        source=(4 * uniform()).byte(),
    )


def off_centre_cameras(height=37, width=70):
    K = np.array([[0.7 * width, 0, 0.37 * width], [0, 0.8 * width, 0.61 * height], [0, 0, 1]])
    poses = [camera_pose((0, 0.1, 0.2), 0.1, -0.05, 0.2), camera_pose((0.4, -0.3, 0), -0.2, 0.1, -0.5)]
    return Cameras.from_arrays([K, K * [[1.2], [0.9], [1]]], poses, height, width)


def covariances(gaussians):
    w, x, y, z = torch.nn.functional.normalize(gaussians.quats, dim=1).unbind(1)
    zero = torch.zeros_like(w)
    skew = torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], 1).view(-1, 3, 3)
    axes = (torch.eye(3) + 2 * w[:, None, None] * skew + 2 * skew @ skew) * gaussians.scales[:, None]
    return axes @ axes.mT


def reference_render(gaussians, cameras, depth_limit_m=torch.inf):
    gaussians = replace(gaussians, **{name: getattr(gaussians, name).double() for name in FIELDS})
    views = [_draw(gaussians, cameras[index], depth_limit_m) for index in range(len(cameras))]
    return Rendering(*(torch.stack(parts).float() for parts in zip(*views, strict=True)))


def _draw(gaussians, camera, depth_limit_m):
    pose, focal, centre = camera.vehicle_to_camera[0].double(), camera.focal[0], camera.principal_point[0] + 0.5
    local = gaussians.means @ pose[:3, :3].T + pose[:3, 3]
    order = local[:, 2].argsort(stable=True)
    order = order[local[order, 2] >= 0.1]
    gaussians, local = gaussians[order], local[order]
    depth, size = local[:, 2:], torch.tensor([camera.width, camera.height])
    slope = local[:, :2] / depth
    held = slope.clamp((-0.15 * size - centre) / focal, (1.15 * size - centre) / focal)
    jacobian = torch.cat([torch.eye(2).expand(len(held), 2, 2), -held[..., None]], 2) * (focal / depth)[..., None]
    jacobian = jacobian @ pose[:3, :3]
    conic = (jacobian @ covariances(gaussians) @ jacobian.mT + 0.3 * torch.eye(2)).inverse()
    pixels = torch.cartesian_prod(torch.arange(camera.height), torch.arange(camera.width)).flip(1) + 0.5
    offset = pixels - (slope * focal + centre)[:, None]
    alpha = (gaussians.opacities[:, None] * (-0.5 * ((offset @ conic) * offset).sum(2)).exp()).clamp(max=0.999)
    alpha = alpha * (alpha >= 1 / 255)
    after = (1 - alpha).cumprod(0)
    weight = (alpha * after / (1 - alpha) * (after > 1e-4)).T.unflatten(0, (camera.height, camera.width))
    total = weight.sum(2)
    return (
        weight @ gaussians.colors,
        weight @ depth[:, 0].clamp(max=depth_limit_m) / total.clamp(min=1e-10),
        total,
        weight @ gaussians.seen.double(),
    )


def values_and_gradients(draw, gaussians, cameras, outputs=OUTPUTS):
    """Of a fixed random weighting of the outputs, by name, on the CPU."""
    leaves = {name: getattr(gaussians, name).clone().requires_grad_() for name in FIELDS}
    values = vars(draw(replace(gaussians, **leaves), cameras))
    generator = torch.Generator().manual_seed(1)
    weights = {name: torch.randn(values[name].shape, generator=generator).to(values[name]) for name in outputs}
    loss = sum((values[name] * weight).sum() for name, weight in weights.items())
    gradients = dict(zip(FIELDS, torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True), strict=True))
    return {name: tensor.detach().cpu() for name, tensor in (values | gradients).items()}


def assert_agree(found, expected, tolerance, share=1.0):
    """Each tensor within `tolerance` of its own size plus its typical size, on at least `share` of its elements."""
    for name, wanted in expected.items():
        error = (found[name].cpu() - wanted).abs()
        close = error <= tolerance * (wanted.abs() + wanted.abs().mean())
        assert close.double().mean() >= share, f"{name}: off by up to {error.max()}"
