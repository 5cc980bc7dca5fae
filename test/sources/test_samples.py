import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from sources.made_up import make_clip, save_clip

from focusgs_core.cli.main import main
from focusgs_core.errors import InputError
from focusgs_core.training.samples import SampleSettings, open_samples
from focusgs_core.training.samples.drives import MAX_NOVEL_FRAMES, held_out_frames
from focusgs_core.training.samples.mixture import split_weight

SIZE = (18, 32)


def test_novel_views_come_from_the_same_place_within_reach(tmp_path):
    frames = make_clip(tmp_path, xs=[0, 1, 3, 9, 1, 1], places="aaaaba")
    del frames[5]["vehicle_to_world"]
    save_clip(tmp_path, frames)
    samples = open_samples([tmp_path], *SIZE, "all")
    assert [len(sample.novel or ()) for sample in samples] == [2, 4, 2, 0, 0, 0]
    assert samples[3].novel is None
    assert samples[1].novel.cameras.position[:, 0].tolist() == [0, 0, 3, 3]  # mounted at 1, moved by -1 and 2
    assert torch.equal(samples[1].novel.pixels[:2], samples[0].inputs.pixels)
    assert (samples[1].novel.depth == 10).all()


def test_a_standing_car_does_not_make_huge_samples(tmp_path):
    make_clip(tmp_path, xs=[0] * 30)
    assert len(open_samples([tmp_path], *SIZE, "all")[0].novel) == 2 * MAX_NOVEL_FRAMES


def test_held_out_frames_are_never_trained_on(tmp_path):
    make_clip(tmp_path, xs=np.arange(20.0))
    train, val = (open_samples([tmp_path], *SIZE, split) for split in ("train", "val"))
    assert (len(train), len(val)) == (18, 2)
    assert train[-1].novel.cameras.position[:, 0].max() < 1  # all behind it


@pytest.mark.parametrize(
    ("places", "held_out"),
    [("aaa", ""), ("a" * 20, "aa"), ("a" * 8 + "ccc" + "a" * 9, "ccc"), ("a" * 10 + "b" * 10, "bb")],
)
def test_whole_places_are_held_out_where_they_are_small_enough(places, held_out):
    assert "".join(np.array(list(places))[held_out_frames(places)]) == held_out


def test_a_draw_depends_only_on_seed_and_number(tmp_path):
    make_clip(tmp_path, xs=[0, 0.5, 1, 1.5, 2])
    samples = open_samples([tmp_path], *SIZE, "train", SampleSettings(max_novel_views=3))
    draws = samples.draws(1)
    forward = [draws[number] for number in range(15)]
    elsewhere = pickle.loads(pickle.dumps(draws))
    for number in reversed(range(15)):
        assert len(forward[number].novel) == 3
        assert torch.equal(elsewhere[number].novel.pixels, forward[number].novel.pixels)
    epochs = [tuple(sample.name for sample in forward[start : start + 5]) for start in (0, 5, 10)]
    assert all(len(set(epoch)) == 5 for epoch in epochs) and len(set(epochs)) == 3
    assert tuple(samples.draws(2)[number].name for number in range(5)) != epochs[0]


def test_a_mixture_follows_its_weights_and_visits_every_sample_evenly(tmp_path):
    make_clip(tmp_path / "a", xs=[0] * 5)
    make_clip(tmp_path / "b", xs=[0] * 2)
    draws = open_samples([f"{tmp_path}/a", f"{tmp_path}/b@3"], *SIZE, "train").draws(0)
    counts = Counter(draws.choose(number) for number in range(2000))
    assert counts == {(0, index): 100 for index in range(5)} | {(1, index): 750 for index in range(2)}


def test_a_real_path_is_never_read_as_a_weight(tmp_path):
    (tmp_path / "drive@2").mkdir()
    assert split_weight(f"{tmp_path}/drive@2") == (f"{tmp_path}/drive@2", 1)
    assert split_weight(f"{tmp_path}/drive@2@0.5") == (f"{tmp_path}/drive@2", 0.5)
    for weight in ("0", "-1", "nan", "inf"):
        with pytest.raises(InputError, match="above zero"):
            split_weight(f"street@{weight}")


def test_an_unreadable_sample_is_named(tmp_path):
    make_clip(tmp_path, xs=[0, 9])
    (tmp_path / "left/1.png").write_bytes(b"not a picture")
    samples = open_samples([tmp_path], *SIZE, "all")
    assert len(samples[0].inputs) == 2
    with pytest.raises(InputError, match=r"frame 1: .*left/1\.png"):
        samples[1]


def test_streets_are_endless_and_validate_on_others():
    train, val = (
        open_samples(["street"], *SIZE, split, SampleSettings(max_novel_views=2)) for split in ("train", "val")
    )
    assert len(train) > 10**9 and max(val.parts[0].seeds) < train.parts[0].seeds[0]
    first, again, second = (train.draws(0)[number] for number in (0, 0, 1))
    assert len(first.novel) == 2 and first.inputs.depth.any()
    assert torch.equal(first.novel.pixels, again.novel.pixels)
    assert not torch.equal(first.inputs.pixels, second.inputs.pixels)
    assert [sample.name for sample in open_samples(["street:7"], *SIZE, "train")] == ["street:7"]


def test_a_bag_gives_the_samples_of_the_clip_it_was_made_from(tmp_path, cache_home):
    make_clip(tmp_path / "clip")
    assert main(["bag", str(tmp_path / "clip"), "--out", str(tmp_path / "bag")]) == 0
    from_clip, from_bag = (open_samples([tmp_path / name], *SIZE, "all") for name in ("clip", "bag"))
    for expected, found in zip(from_clip, from_bag, strict=True):
        assert torch.equal(found.novel.pixels, expected.novel.pixels)
        torch.testing.assert_close(found.novel.cameras.K, expected.novel.cameras.K)
        torch.testing.assert_close(found.novel.cameras.camera_to_vehicle, expected.novel.cameras.camera_to_vehicle)
    open_samples([tmp_path / "bag"], *SIZE, "val")
    assert len(list(cache_home.glob("*/clip.json"))) == 1
