"""Threads, the kernel cache and limits of the CPU backend."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from rendering.reference import off_centre_cameras, random_gaussians, values_and_gradients

import focusgs_core
from focusgs_core.errors import InputError
from focusgs_core.render import render


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def draw_with_depth_ties():
    gaussians = random_gaussians(40_003, largest_m=0.05)
    return values_and_gradients(
        render, replace(gaussians, means=gaussians.means.round(decimals=1)), off_centre_cameras()
    )


def assert_identical(found, expected):
    assert [name for name in expected if not torch.equal(found[name], expected[name])] == []


def test_the_thread_count_changes_no_bit_and_is_left_alone(set_threads):
    set_threads(1)
    expected = draw_with_depth_ties()
    for count in (2, 3, 5):
        set_threads(count)
        assert_identical(draw_with_depth_ties(), expected)
        assert torch.get_num_threads() == count


def test_several_threads_may_render_at_once(set_threads):
    set_threads(2)
    expected = draw_with_depth_ties()
    with ThreadPoolExecutor(3) as callers:
        for found in callers.map(lambda _: draw_with_depth_ties(), range(6)):
            assert_identical(found, expected)


def test_a_cloud_that_would_exhaust_memory_is_refused():
    gaussians = random_gaussians(20_000)
    everywhere = replace(gaussians, scales=gaussians.scales + 100)
    with pytest.raises(InputError, match="too many times over"):
        render(everywhere, off_centre_cameras(8192, 8192)[0])


def test_kernels_are_cached_when_the_package_cannot_be_written_to(tmp_path):
    package = tmp_path / "focusgs_core"
    shutil.copytree(
        Path(focusgs_core.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "weights")
    )
    # A file in the cache folder's place stops root too, whom permissions would not.
    (package / "render/cpu/__pycache__").touch()
    script = (
        "from focusgs_core.render import warm_up; warm_up('cpu');"
        "from focusgs_core.render.cpu.blending import blend; print(len(blend.stats.cache_hits))"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path), "NUMBA_CACHE_DIR": ""}
    hits = [subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) for _ in range(2)]
    assert list(map(int, hits)) == [0, 1]
    assert list(tmp_path.rglob("blending.blend*.nbc"))


@pytest.mark.parametrize("seed", range(8))
def test_extreme_values_give_finite_pictures_and_gradients(seed):
    gaussians, generator = random_gaussians(1000, seed), torch.Generator().manual_seed(seed)
    for values in (gaussians.means, gaussians.quats, gaussians.scales, gaussians.opacities):
        factors = 10 ** torch.empty_like(values).uniform_(-40, 38, generator=generator)
        values *= factors.where(torch.rand(values.shape, generator=generator) < 0.1, 1)
    found = values_and_gradients(render, gaussians, off_centre_cameras(), outputs=("rgb", "alpha"))
    assert [name for name, values in found.items() if not values.isfinite().all()] == []
    assert 0 <= found["alpha"].min() <= found["alpha"].max() <= 1
