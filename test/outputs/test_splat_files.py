import io

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from focusgs_core import Gaussians, InputError, load_gaussians, save_gaussians

C0 = 0.28209479177387814
FORMATS = ["ply", "splat", "spz"]
# Half a step of each format: metres, share of the scale, colour, opacity, quaternion.
TOLERANCES = {
    "ply": (1e-4, 1e-5, 1e-5, 2e-6, 1e-5),
    "splat": (1e-4, 1e-5, 0.0021, 0.0021, 0.012),
    "spz": (2e-4, 0.033, 0.004, 0.0021, 0.003),
}


def cloud(count=500, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def uniform(*shape):
        return torch.rand(count, *shape, generator=generator)

    means = uniform(3) * 200 - 100
    means[:, 0] = torch.arange(count) * (200 / max(count, 1)) - 100  # lets a test undo a format's sorting
    quats = torch.nn.functional.normalize(uniform(4) - 0.5, dim=1)
    return Gaussians(
        means, quats, (uniform(3) * 8 - 7).exp(), uniform() * 0.98 + 0.01, uniform(3), (uniform() * 4).byte()
    )


def columns(vertex, *names):
    return torch.from_numpy(np.stack([vertex[name] for name in names], axis=1))


def read_with_plyfile(data):
    vertex = PlyData.read(io.BytesIO(data))["vertex"]
    return Gaussians(
        columns(vertex, "x", "y", "z"),
        columns(vertex, "rot_0", "rot_1", "rot_2", "rot_3"),
        columns(vertex, "scale_0", "scale_1", "scale_2").exp(),
        columns(vertex, "opacity")[:, 0].sigmoid(),
        columns(vertex, "f_dc_0", "f_dc_1", "f_dc_2") * C0 + 0.5,
        torch.zeros(len(vertex.data), dtype=torch.uint8),
    )


def convert_with_gaussforge(data, old, new, **options):
    return pytest.importorskip("gaussforge").GaussForge().convert(data, old, new, **options)["data"]


def assert_same(found, expected, kind, slack=1):
    found = found[found.means[:, 0].argsort()]
    metres, share, color, opacity, quat = (slack * tolerance for tolerance in TOLERANCES[kind])
    torch.testing.assert_close(found.means, expected.means, atol=metres, rtol=0)
    torch.testing.assert_close(found.scales, expected.scales, atol=0, rtol=share)
    torch.testing.assert_close(found.colors, expected.colors, atol=color, rtol=0)
    torch.testing.assert_close(found.opacities, expected.opacities, atol=opacity, rtol=0)
    sign = (found.quats * expected.quats).sum(dim=1, keepdim=True).sign()
    torch.testing.assert_close(found.quats * sign, expected.quats, atol=quat, rtol=0)


@pytest.mark.parametrize("kind", FORMATS)
def test_another_reader_finds_the_same_gaussians(tmp_path, kind):
    save_gaussians(cloud(), tmp_path / f"a.{kind}")
    as_ply = convert_with_gaussforge((tmp_path / f"a.{kind}").read_bytes(), kind, "ply")
    assert_same(read_with_plyfile(as_ply), cloud(), kind)


@pytest.mark.parametrize("kind", FORMATS)
def test_files_of_another_writer_are_read(tmp_path, kind):
    save_gaussians(cloud(), tmp_path / "a.ply")
    (tmp_path / f"b.{kind}").write_bytes(convert_with_gaussforge((tmp_path / "a.ply").read_bytes(), "ply", kind))
    assert_same(load_gaussians(tmp_path / f"b.{kind}"), cloud(), kind, slack=2)  # its .splat writer rounds down


def test_spz_version_2_is_read_and_version_4_is_named(tmp_path):
    save_gaussians(cloud(), tmp_path / "a.ply")
    for version in (2, 4):
        data = convert_with_gaussforge((tmp_path / "a.ply").read_bytes(), "ply", "spz", spz_version=version)
        (tmp_path / f"{version}.spz").write_bytes(data)
    assert (load_gaussians(tmp_path / "2.spz").quats * cloud().quats).sum(dim=1).abs().min() > 0.99
    with pytest.raises(InputError, match="version 4"):
        load_gaussians(tmp_path / "4.spz")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from(FORMATS),
    st.sampled_from(["vehicle", "viewer"]),
    st.sampled_from([0, 1, 7, 8193]),
    st.integers(0, 99),
)
def test_round_trip(tmp_path_factory, kind, axes, count, seed):
    path = tmp_path_factory.mktemp("splats") / f"a.{kind}"
    save_gaussians(cloud(count, seed), path, axes)
    assert_same(load_gaussians(path, axes), cloud(count, seed), kind)


def test_ply_keeps_order_source_and_extremes_and_stays_finite(tmp_path):
    gaussians = cloud(9000)[torch.randperm(9000)]
    gaussians.opacities[:2] = torch.tensor([0.0, 1.0])
    gaussians.scales[2] = 0
    planar = gaussians.map(lambda values: values.t().contiguous().t())
    save_gaussians(planar, tmp_path / "a.ply")
    vertex = PlyData.read(tmp_path / "a.ply")["vertex"]
    assert all(np.isfinite(vertex[name]).all() for name in vertex.data.dtype.names)
    assert np.array_equal(vertex["x"], gaussians.means[:, 0]) and np.array_equal(vertex["source"], gaussians.source)
    assert torch.equal(load_gaussians(tmp_path / "a.ply").source, gaussians.source)
    assert read_with_plyfile((tmp_path / "a.ply").read_bytes()).opacities[:2].tolist() == pytest.approx(
        [0, 1], abs=2e-6
    )


@pytest.mark.parametrize(("kind", "expected"), [("ply", [-2, -3, 10]), ("splat", [-2, -3, 10]), ("spz", [-2, 3, -10])])
def test_viewer_axes(tmp_path, kind, expected):
    """Ten metres ahead, two to the left and three up."""
    gaussians = cloud(1)
    gaussians.means[0] = torch.tensor([10.0, 2, 3])
    save_gaussians(gaussians, tmp_path / f"a.{kind}", axes="viewer")
    assert load_gaussians(tmp_path / f"a.{kind}").means[0].tolist() == pytest.approx(expected)


def test_splat_is_sorted_largest_first_without_invisible_gaussians(tmp_path):
    gaussians = cloud()
    gaussians.opacities[:] = (torch.arange(500) >= 100).float()
    save_gaussians(gaussians, tmp_path / "a.splat")
    volumes = load_gaussians(tmp_path / "a.splat").scales.prod(dim=1)
    assert len(volumes) == 400 and (volumes[1:] < volumes[:-1] * 1.01).all()


def test_spz_does_not_wrap_beyond_two_kilometres(tmp_path):
    gaussians = cloud(2)
    gaussians.means[:, 0] = torch.tensor([-2048.0, 5000.0])
    save_gaussians(gaussians, tmp_path / "a.spz")
    torch.testing.assert_close(load_gaussians(tmp_path / "a.spz").means, gaussians.means, atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", FORMATS)
def test_bad_files_and_values_are_named(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    with pytest.raises(InputError, match="No such file"):
        load_gaussians(path)
    save_gaussians(cloud(), path)
    good, broken = path.read_bytes(), cloud()
    broken.means[3, 1] = torch.nan
    with pytest.raises(InputError, match="not finite"):
        save_gaussians(broken, path)
    assert path.read_bytes() == good
    for data in (good[: len(good) // 2 + 1], b"hello"):
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"a.{kind}"):
            load_gaussians(path)


def test_a_plain_point_cloud_is_no_splat_file(tmp_path):
    points = np.zeros(3, [("x", "f4"), ("y", "f4"), ("z", "f4")])
    PlyData([PlyElement.describe(points, "vertex")]).write(tmp_path / "a.ply")
    with pytest.raises(InputError, match="f_dc_0 is missing"):
        load_gaussians(tmp_path / "a.ply")
    with pytest.raises(InputError, match=r"\.ply, \.splat or \.spz"):
        save_gaussians(cloud(), tmp_path / "a.obj")
