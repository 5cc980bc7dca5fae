import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from scipy.stats import pearsonr
from skimage import data
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import nn

from focusgs_core.errors import InputError
from focusgs_core.model.backbones.hub import pretrained_file
from focusgs_core.training import metrics
from focusgs_core.training.evaluation import Record, summarise
from focusgs_core.training.lpips import VGG_HUB_NAME, Lpips


@pytest.fixture(scope="module")
def pair():
    """A shifted, a noisy and a nearly flat picture, each with its original."""
    photo = torch.from_numpy(data.astronaut()[::4, ::4]) / 255
    real = torch.stack([photo[:45, :70], photo[50:95, 20:90], 0.97 + 0.01 * photo[:45, :70]])
    noise = torch.randn(real.shape[1:], generator=torch.Generator().manual_seed(0))
    return torch.stack([photo[1:46, 2:72], real[1] + 0.1 * noise, real[2] + 0.005 * noise]).clamp(0, 1), real


@pytest.fixture(scope="module")
def lpips():
    return Lpips()


def test_psnr_and_ssim_equal_scikit_images(pair):
    pictures = list(zip(*(side.double().numpy() for side in pair), strict=True))
    psnr = [peak_signal_noise_ratio(b, a, data_range=1) for a, b in pictures]
    options = {"win_size": 11, "gaussian_weights": True, "channel_axis": 2, "data_range": 1}
    np.testing.assert_allclose(metrics.psnr(*pair), psnr, atol=1e-4)
    np.testing.assert_allclose(metrics.ssim(*pair), [structural_similarity(*p, **options) for p in pictures], atol=1e-4)


def test_a_region_scores_as_its_crop_does(pair):
    region = torch.zeros(pair[0].shape[:3], dtype=torch.bool)
    region[:2, 10:30, 20:50] = True
    torch.testing.assert_close(metrics.psnr(*pair, region)[:2], metrics.psnr(*(p[:2, 10:30, 20:50] for p in pair)))
    torch.testing.assert_close(metrics.ssim(*pair, region)[:2], metrics.ssim(*(p[:2, 5:35, 15:55] for p in pair)))
    assert metrics.psnr(*pair, region)[2].isnan()


def torchvision_vgg16(pretrained):
    """All that the lpips package needs of torchvision: its layers, with the same weights."""
    layers, channels = [], 3
    for width in (64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512, 0, 512, 512, 512, 0):
        layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU()] if width else [nn.MaxPool2d(2)]
        channels = width or channels
    features = nn.Sequential(*layers)
    with safe_open(pretrained_file(VGG_HUB_NAME, "model.safetensors"), "pt") as file:
        features.load_state_dict({name: file.get_tensor(f"features.{name}") for name in features.state_dict()})
    return SimpleNamespace(features=features)


def test_lpips_and_its_gradient_equal_the_lpips_packages(pair, lpips, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torchvision", SimpleNamespace(models=SimpleNamespace(vgg16=torchvision_vgg16)))
        from lpips import LPIPS

        reference = LPIPS(net="vgg", verbose=False)
    drawn, real = pair[0][:2].clone().requires_grad_(), pair[1][:2]
    expected = reference(drawn.permute(0, 3, 1, 2), real.permute(0, 3, 1, 2), normalize=True).flatten()
    found = lpips(drawn, real)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
    ours, theirs = (torch.autograd.grad(value.sum(), drawn)[0] for value in (found, expected))
    assert (ours - theirs).norm() < 0.02 * theirs.norm()  # a ReLU or a pooling may tip either way


def test_lpips_is_safe_to_train_with(lpips):
    black = torch.zeros(1, 16, 16, 3, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        distance = lpips(black, torch.zeros(1, 16, 16, 3))
    distance.backward()
    assert distance.dtype == torch.float32 and distance == 0 and black.grad.isfinite().all()
    assert not lpips.state_dict() and not list(lpips.parameters())


def test_a_folder_without_vgg_is_named(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="does not hold VGG16"):
        Lpips(tmp_path)
    with pytest.raises(InputError, match="is no folder"):
        Lpips(tmp_path / "gone")


def test_the_pcc_reference_spans_at_most_fifty_to_one():
    reference = metrics.pcc_reference(torch.tensor([[[0.0, 1, 2, 4, 100]], [[10, 10, 20, 20, 40]]]))
    np.testing.assert_allclose(reference[:, 0], [[1, 1, 1, 0.24 / 0.49, 0], [1, 1, 1 / 3, 1 / 3, 0]], atol=1e-3)


def test_pcc_is_one_coefficient_for_each_batch_of_four_in_any_order():
    x = torch.randn(6, 50, generator=torch.Generator().manual_seed(0))
    y = x.roll(1, 1) + x * torch.arange(6)[:, None]
    records = [Record(index=index, name="", values={"psnr": [1]}) for index in range(6)]
    for record, xs, ys in zip(records, x, y, strict=True):
        record.add_moments("pcc", metrics.moments(xs[:20], ys[:20]))
        record.add_moments("pcc", metrics.moments(xs[20:], ys[20:]))
    expected = np.mean([pearsonr(x[batch].flatten(), y[batch].flatten())[0] for batch in (slice(4), slice(4, 6))])
    assert summarise(records[::2] + records[1::2])["pcc"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.gpu
def test_a_gpu_gives_the_same_figures(pair):
    on_gpu = [side.cuda() for side in pair]
    torch.testing.assert_close(metrics.ssim(*on_gpu).cpu(), metrics.ssim(*pair), atol=1e-4, rtol=0)
    torch.testing.assert_close(metrics.psnr(*on_gpu).cpu(), metrics.psnr(*pair), atol=1e-4, rtol=0)
