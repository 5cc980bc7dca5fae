import json
import os

import numpy as np
import pytest
import torch
from PIL import Image
from sources.made_up import make_real_estate, picture

from focusgs_core.errors import InputError
from focusgs_core.sources import open_source
from focusgs_core.training.samples import open_samples


@pytest.fixture
def root(tmp_path):
    make_real_estate(tmp_path, "train", ["t"])
    entries = {"a": {"context": [5, 55], "target": [10, 20, 55]}, "b": None}
    (tmp_path / "evaluation_index_re10k.json").write_text(json.dumps(entries))
    return make_real_estate(tmp_path, "test", ["a", "b"])


def test_validation_follows_the_index_and_the_protocols_crop(root):
    (sample,) = open_samples([root], 256, 256, "val")
    # A camera that moves to its right moves along the vehicle's -y.
    np.testing.assert_allclose(sample.inputs.cameras.position, [[0, 0, 0], [0, -0.5, 0]], atol=1e-6)
    np.testing.assert_allclose(sample.novel.cameras.position[:, 1], [-0.05, -0.15, -0.5], atol=1e-6)
    np.testing.assert_allclose(sample.novel.cameras.K[0], [[227.5, 0, 127.5], [0, 230.4, 127.5], [0, 0, 1]], atol=1e-4)
    whole = Image.fromarray(picture(1, 360, 640)[..., ::-1]).resize((455, 256), Image.Resampling.LANCZOS)
    np.testing.assert_array_equal(sample.inputs.pixels[0], np.array(whole)[:, 99:355])


def test_training_draws_fresh_views_between_the_inputs(root):
    draws = open_samples([root], 16, 16, "train").draws(0)
    gaps = set()
    for sample in map(draws.__getitem__, range(4)):
        gap, targets = -sample.inputs.cameras.position[1, 1].item(), -sample.novel.cameras.position[:, 1]
        assert sample.name == "scene t" and gap > 0.449 and len(targets) == 4
        assert ((targets > 0) & (targets < gap)).all()
        gaps.add(gap)
    assert len(gaps) > 1


def test_each_scene_is_a_frame_with_or_without_the_chunk_index(root):
    (root / "test/index.json").unlink()
    assert [(frame.place, len(frame.views)) for frame in open_source(root)] == [("a", 2), ("b", 2), ("t", 2)]


def test_a_chunk_cannot_run_code(root):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(root / "ran"),)

    torch.save([MakesAFolder()], root / "test/000000.torch")
    with pytest.raises(InputError, match=r"000000\.torch holds more than tensors"):
        open_source(root)[0]
    assert not (root / "ran").exists()


def test_a_cut_chunk_is_named(root):
    chunk = root / "train/000000.torch"
    chunk.write_bytes(chunk.read_bytes()[:1000])
    with pytest.raises(InputError, match=r"scene t: .*000000\.torch is damaged"):
        open_samples([root], 16, 16, "train")[0]
