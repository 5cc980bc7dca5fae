import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import make_pose
from focusgs_core.ingest.transforms import MAX_SAMPLES, Tree

MS = 1_000_000


def along_x(x):
    return x, 0, 0, 1, 0, 0, 0


@pytest.mark.parametrize("seed", range(10))
def test_look_ups_in_a_random_tree_agree_with_scipy(seed):
    rng, tree, truth, samples = np.random.default_rng(seed), Tree(), {}, []
    for child in range(1, 9):
        parent, static = int(rng.integers(child)), bool(rng.random() < 0.3)
        stamps = np.r_[0, np.sort(rng.choice(np.arange(1, 1000), 6, replace=False)), 1000] * MS
        quats, places = rng.normal(size=(8, 4)), rng.normal(size=(8, 3)) * 10
        quats /= np.linalg.norm(quats, axis=1, keepdims=True)
        if static:
            quats[:], places[:] = quats[0], places[0]
        truth[child] = parent, stamps, Slerp(stamps, Rotation.from_quat(np.roll(quats, -1, axis=1))), places
        samples += [
            (f"f{parent}", f"f{child}", int(t), (*p, *q), static) for t, p, q in zip(stamps, places, quats, strict=True)
        ]
    for index in rng.permutation(len(samples)):
        tree = tree.with_sample(*samples[index])

    def to_root(frame, stamp):
        if not frame:
            return np.eye(4)
        parent, stamps, turns, places = truth[frame]
        return to_root(parent, stamp) @ make_pose(
            turns(stamp).as_matrix(), [np.interp(stamp, stamps, p) for p in places.T]
        )

    for target, source, stamp in rng.integers([9, 9, 1000 * MS], size=(20, 3)).tolist():
        expected = np.linalg.inv(to_root(target, stamp)) @ to_root(source, stamp)
        np.testing.assert_allclose(tree.lookup(f"f{target}", f"f{source}", stamp), expected, atol=1e-9)


def test_the_future_is_only_guessed_and_only_a_little():
    tree = Tree().with_sample("map", "car", 0, along_x(0), False).with_sample("map", "car", 100 * MS, along_x(1), False)
    assert tree.lookup("map", "car", 150 * MS) is None
    assert tree.lookup("map", "car", 150 * MS, "guess")[0, 3] == pytest.approx(1.5)
    assert tree.lookup("map", "car", 5000 * MS, "guess") is None
    assert tree.lookup("map", "elsewhere", 0, "guess") is None


def test_a_jump_back_starts_afresh_and_leaves_the_old_tree_as_it_was():
    old = Tree().with_sample("map", "car", 20_000 * MS, along_x(300), False)
    new = old.with_sample("map", "car", 0, along_x(0), False)
    assert (old.lookup("map", "car", 20_000 * MS)[0, 3], new.lookup("map", "car", 20_000 * MS)) == (300, None)


def test_loops_are_refused_and_samples_are_bounded():
    tree = Tree()
    for stamp in range(2 * MAX_SAMPLES):
        tree = tree.with_sample("a", "b", stamp, along_x(stamp), False)
    assert len(tree.links["b"].stamps) == MAX_SAMPLES
    with pytest.raises(InputError, match="tree"):
        tree.with_sample("b", "a", 0, along_x(0), True)
