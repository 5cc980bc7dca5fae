import json
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sources.devkit import import_devkit
from sources.made_up import make_nuscenes, token

from focusgs_core.errors import InputError
from focusgs_core.geometry import PosedImages
from focusgs_core.sources import open_source
from focusgs_core.sources.nuscenes import NuScenesReader, index
from focusgs_core.sources.nuscenes.bins import bin_count, cut_bins
from focusgs_core.sources.nuscenes.splits import val_scene_names
from focusgs_core.training.samples import SampleSettings, open_examples, open_samples

TRAIN, VAL = 1, 3  # scenes of the official splits


def examples_of(root, split="all", **changes):
    return open_examples(str(root), 36, 64, split, SampleSettings(**changes))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_nuscenes(tmp_path_factory.mktemp("nuscenes"), {TRAIN: 6.0, VAL: 0.0})


@pytest.fixture
def own_root(root, tmp_path):
    return shutil.copytree(root, tmp_path / "nuscenes")


@pytest.fixture(scope="module")
def devkit(real_data):
    return import_devkit("nuscenes").NuScenes("v1.0-mini", str(real_data / "nuscenes"), verbose=False)


def test_poses_and_intrinsics_equal_the_devkits(real_data, devkit):
    geometry = import_devkit("nuscenes.utils.geometry_utils")

    def pose(row):
        return geometry.transform_matrix(row["translation"], geometry.Quaternion(row["rotation"]))

    frames = open_source(real_data / "nuscenes")
    samples = sorted(devkit.sample, key=lambda row: (devkit.get("scene", row["scene_token"])["name"], row["timestamp"]))
    for frame, sample in zip(frames, samples, strict=True):
        assert len(frame.views) == 6 and frame.place == devkit.get("scene", sample["scene_token"])["name"]
        assert frame.stamp_ns == max(view.stamp_ns for view in frame.views)
        for view in frame.views:
            reading = devkit.get("sample_data", sample["data"][view.name])
            mount = devkit.get("calibrated_sensor", reading["calibrated_sensor_token"])
            expected = pose(devkit.get("ego_pose", reading["ego_pose_token"])) @ pose(mount)
            np.testing.assert_allclose(frame.vehicle_to_world @ view.camera_to_vehicle, expected, atol=1e-9, rtol=0)
            np.testing.assert_array_equal(view.K, mount["camera_intrinsic"])
            assert view.stamp_ns == reading["timestamp"] * 1000
            assert str(view.picture.source) == devkit.get_sample_data_path(reading["token"])


def test_lidar_depth_equals_the_devkits_projection(real_data, devkit):
    frame = open_source(real_data / "nuscenes", with_depth=True)[0]
    readings = devkit.get("sample", devkit.scene[0]["first_sample_token"])["data"]
    for view in frame.views:
        pixels, depth, _ = devkit.explorer.map_pointcloud_to_image(readings["LIDAR_TOP"], readings[view.name])
        columns, rows = ((pixels[:2] + 0.5) // 2).astype(int)
        assert np.mean(np.abs(view.depth[rows, columns] - depth) < 0.01) > 0.97  # the devkit rounds to float32


def test_only_the_boot_is_masked(root):
    frame = open_source(root)[0]
    valid_rows = PosedImages.from_frame(frame, 224, 400).valid.all(2).sum(1)
    assert {name: int(rows) for name, rows in zip(frame.names, valid_rows, strict=True) if rows < 224} == {
        "CAM_BACK": 201
    }
    assert all(view.mask is None for view in examples_of(root, mask_boot=False).read(0).inputs.views)


def test_the_splits_are_the_official_ones(root):
    splits = import_devkit("nuscenes.utils.splits")
    assert val_scene_names("v1.0-trainval") == set(splits.val)
    assert val_scene_names("v1.0-mini") == set(splits.mini_val)
    for split, place in {"train": "scene-0001", "val": "scene-0003"}.items():
        examples = examples_of(root, split)
        assert {examples.read(number).inputs.place for number in range(len(examples))} == {place}


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from([0, 0.125, 0.75, 1.5, 2.5]), max_size=30))
def test_bins_equal_a_plain_walk(steps):
    expected = []
    for first in range(len(steps) + 1):
        reached = [(first + n, sum(steps[first : first + n])) for n in range(len(steps) + 1 - first)]
        if reached[-1][1] >= 3.2:
            centre, last = (next(frame for frame, metres in reached if metres >= goal) for goal in (1.6, 3.2))
            expected.append([centre, first, last])
    driven_m = np.cumsum([0.0, *steps])
    assert cut_bins(driven_m)[: bin_count(driven_m)].tolist() == (expected or [[len(steps) // 2, 0, len(steps)]])


def test_a_bin_is_judged_at_its_ends(root):
    examples = examples_of(root, "train")
    # 19 frames lie 0.5 m apart, so a bin has its centre 4 frames on and its end 7.
    assert len(examples) == 19 - 7
    for number in (0, 1, 11):
        example = examples.read(number)
        x = example.inputs.vehicle_to_world[0, 3]
        assert x == pytest.approx(0.5 * (number + 4) + 6 * 0.04, abs=1e-4)
        front, ends = example.inputs.views[0], [view for view in example.novel if view.name == "CAM_FRONT"]
        assert len(example.novel) == 12
        assert front.camera_to_vehicle[0, 3] == pytest.approx(1 - 6 * 0.04, abs=1e-4)  # it fired 40 ms earlier
        shifts = [view.camera_to_vehicle[0, 3] - front.camera_to_vehicle[0, 3] for view in ends]
        assert shifts == pytest.approx([-2, 1.5], abs=1e-4)
        assert front.depth[front.depth > 0] == pytest.approx([100 - x - front.camera_to_vehicle[0, 3]] * 3, abs=1e-3)


def test_sweeps_take_the_lidar_turn_nearest_in_time(root):
    found = NuScenesReader(root).index
    stamps = found.readings["stamp_us"]
    assert np.abs(stamps[found.frames["rows"][:, -1]] - stamps[found.frames["latest"]]).max() <= 25_000


def test_the_last_sweep_repeats_where_they_run_out(own_root):
    table = own_root / "v1.0-trainval/sample_data.json"
    lost = {token(TRAIN, "CAM_FRONT", step) for step in (4, 5)}
    table.write_text(json.dumps([row for row in json.loads(table.read_text()) if row["token"] not in lost][::-1]))
    reader = NuScenesReader(own_root)
    stamps = np.array([reader.read(frame).views[0].stamp_ns for frame in range(7)])
    assert np.rint((stamps - stamps[0]) * 12e-9).tolist() == [0, 1, 2, 3, 3, 3, 6]


def test_key_frames_alone_and_cameras_alone_give_samples(own_root):
    shutil.rmtree(own_root / "sweeps")
    shutil.rmtree(own_root / "samples/LIDAR_TOP")
    samples = open_samples([own_root], 18, 32, "train")
    assert "key frames only" in samples.parts[0].protocol
    assert [len(sample.novel) for sample in samples] == [6, 12, 12, 6]
    assert not samples[0].inputs.depth.any() and open_source(own_root)[0].lidar is None


def test_scenes_that_were_not_downloaded_are_counted(own_root, caplog):
    for path in own_root.glob("*/*/*__15330003*"):
        path.unlink()
    assert len(open_source(own_root / "v1.0-trainval")) == 4
    assert "1 of the 2 scenes" in caplog.text
    shutil.rmtree(own_root / "samples")
    with pytest.raises(InputError, match="none of their pictures"):
        open_source(own_root)


def test_released_lists_choose_and_order_the_bins(root, own_root, caplog):
    (own_root / "interp_12Hz_trainval").mkdir()
    names = [f"scene{token(TRAIN)}_bin005", f"scene{token(TRAIN)}_bin002", f"scene{token(99)}_bin000"]
    (own_root / "interp_12Hz_trainval/bins_train_3.2m.json").write_text(json.dumps({"bins": names}))
    np.testing.assert_array_equal(examples_of(own_root, "train").bins, examples_of(root, "train").bins[[5, 2]])
    assert "1 of the 3 listed bins" in caplog.text


def test_the_teachers_depth_is_used_where_it_is_confident(own_root):
    picture = examples_of(own_root).read(0).inputs.views[0].picture.source
    folder = own_root / "sweeps_dptm_small/CAM_FRONT"
    folder.mkdir(parents=True)
    np.save(folder / f"{picture.stem}_dpt.npy", np.array([[7, 8]], np.float16))
    np.save(folder / f"{picture.stem}_conf.npy", np.array([[0.9, 0.1]], np.float16))
    assert examples_of(own_root).read(0).inputs.views[0].depth.tolist() == [[7, 0]]
    assert examples_of(own_root, depth="measured").read(0).inputs.views[0].depth.max() > 90


def test_the_index_is_built_once_outside_the_root_and_shared(own_root, cache_home, monkeypatch):
    builds, build = [], index.build_arrays
    monkeypatch.setattr(index, "MIN_CACHED_BYTES", 0)
    monkeypatch.setattr(index, "build_arrays", lambda folder: builds.append(folder) or build(folder))
    before = set(own_root.rglob("*"))
    open_source(own_root)
    sent = pickle.dumps(examples_of(own_root))
    assert len(builds) == 1 and set(own_root.rglob("*")) == before
    assert len(sent) < 5000 and isinstance(pickle.loads(sent).reader.index.readings, np.memmap)

    scenes = own_root / "v1.0-trainval/scene.json"
    scenes.write_text(scenes.read_text().replace("scene-0001", "scene-00001"))
    assert open_source(own_root)[0].place == "scene-00001"

    shutil.rmtree(cache_home)
    cache_home.touch()  # so that nothing can be cached
    assert len(open_source(own_root)) == 8


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("sample_data", lambda text: text[:500], "sample_data.json is not a nuScenes table"),
        ("sample_data", lambda text: "[]", "no key frame"),
        ("ego_pose", lambda text: "[]", "refer to the token"),
        ("sample", lambda text: text.replace("timestamp", "time"), "sample.json.*timestamp"),
        ("calibrated_sensor", lambda text: text.replace("camera_intrinsic", "K"), "CAM_FRONT has no calibration"),
    ],
)
def test_broken_tables_name_the_cause(own_root, table, change, message):
    path = own_root / f"v1.0-trainval/{table}.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=message):
        open_source(own_root)[0]
