import shutil
import sqlite3
import tracemalloc
from dataclasses import replace
from operator import length_hint

import numpy as np
import pytest
import yaml
from bags.writers import Dialects, cdr_records, write_mcap, write_ros1, write_ros2
from ingest import drive as d
from mcap.writer import CompressionType, IndexType

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import invert_pose
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.model import load_model
from focusgs_core.sources import open_source
from focusgs_core.sources.bag import BagSource, is_bag

KEY_FRAMES = d.sweep_stamps(5, (500, 450, 550))


def settings_for(dialect, made, folder):
    cameras = {
        name: {"camera_matrix": made.K(name).tolist(), "camera_to_vehicle": mount.tolist()}
        for name, mount in made.mounts.items()
    }
    (folder / "rig.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    calibration = str(folder / "rig.yaml") if dialect in Dialects.NEEDS_CALIBRATION else ""
    return IngestSettings(calibration=calibration, stamps="arrival" if dialect == "wj_costumer" else "header")


@pytest.mark.parametrize("sweeps", [KEY_FRAMES, d.sweep_stamps(20)], ids=["key frames", "12 Hz"])
@pytest.mark.parametrize("dialect", Dialects.ALL)
def test_every_dialect_gives_the_same_frames(dialect, sweeps, tmp_path, caplog):
    made = Dialects(sweeps, d.MOUNTS, lambda _: d.K, d.pixels, d.vehicle_to_world)
    path = getattr(made, dialect)(tmp_path / "drive")
    source = open_source(path, settings_for(dialect, made, tmp_path))
    d.assert_true_to_the_drive(list(source), sweeps, pixel_error=2.5)
    assert length_hint(source) == len(sweeps)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    if dialect in Dialects.NEEDS_CALIBRATION:
        with pytest.raises(InputError, match=r"gives no frame:\s+camera cam_.*(`calibration`|stamps: arrival)"):
            list(open_source(path))


@pytest.fixture(scope="module")
def onboard():
    return load_model("onboard", "cpu")


@pytest.mark.parametrize("dialect", Dialects.ALL)
def test_every_dialect_of_real_frames(dialect, real_data, onboard, tmp_path):
    frames = [frame.decoded(180, 320) for frame in open_source(real_data / "nuscenes") if frame.place == "scene-0103"][
        :2
    ]
    views = [{view.name: view for view in frame.views} for frame in frames]
    mounts = {name: view.camera_to_vehicle for name, view in views[0].items()}
    poses = {
        view.stamp_ns: frame.vehicle_to_world @ view.camera_to_vehicle @ invert_pose(mounts[view.name])
        for frame in frames
        for view in frame.views
    }
    sweeps = [{name: view.stamp_ns for name, view in frame.items()} for frame in views]
    made = Dialects(sweeps, mounts, lambda name: views[0][name].K, lambda name, k: views[k][name].image, poses.get)
    found = list(open_source(getattr(made, dialect)(tmp_path / "drive"), settings_for(dialect, made, tmp_path)))
    assert [len(frame.views) for frame in found] == [6, 6]
    for frame, expected in zip(found, views, strict=True):
        for view in frame.views:
            truth = expected[view.name.upper()]
            assert np.abs(view.image.astype(int) - truth.image).mean() < 2
            np.testing.assert_allclose(view.K, truth.K)
            # These two keep no pose for each image, and the mounts here have the first frame's motion in them.
            if dialect not in ("nuscenes2bag", "watonomous"):
                np.testing.assert_allclose(view.camera_to_vehicle, truth.camera_to_vehicle, atol=1e-9)

    unmasked = tuple(replace(views[0][name.upper()], mask=None) for name in found[0].names)
    in_order = replace(frames[0], views=unmasked)
    ours, theirs = (onboard.reconstruct(frame).gaussians[: 6 * 224 * 400] for frame in (found[0], in_order))
    apart = (ours.means - theirs.means).norm(dim=1) / theirs.means.norm(dim=1)
    assert apart.median() < 0.03 and (ours.colors - theirs.colors).abs().mean() < 0.02
    assert (ours.opacities - theirs.opacities).abs().mean() < 0.012


def split(path, sent):
    """Eleven files, so that their names do not sort as text, and no metadata.yaml."""
    path.mkdir()
    for index, part in enumerate(np.array_split(np.array(sent), 11)):
        shutil.move(write_ros2(path.parent / f"p{index}", part, "SQLITE3") / f"p{index}.db3", path / f"d_{index}.db3")
    return path


def mcap(**options):
    return lambda path, sent: write_mcap(path, cdr_records(sent), **options)


FILES = {
    "bare db3": lambda path, sent: write_ros2(path, sent, "SQLITE3") / "drive.db3",
    "bare mcap": lambda path, sent: write_ros2(path, sent) / "drive.mcap",
    "mcap, zstd": mcap(),
    "mcap, lz4": mcap(compression=CompressionType.LZ4),
    "mcap, no chunks": mcap(use_chunking=False),
    "mcap, no index": mcap(index_types=IndexType.NONE, use_statistics=False),
    "ros1": lambda path, sent: write_ros1(path, sent, ""),
    "ros1, lz4": write_ros1,
    "ros1, bz2": lambda path, sent: write_ros1(path, sent, "BZ2"),
}
CONTAINERS = FILES | {
    "sqlite3": lambda path, sent: write_ros2(path, sent, "SQLITE3"),
    "zstd messages": lambda path, sent: write_ros2(path, sent, "SQLITE3", "MESSAGE"),
    "zstd db3": lambda path, sent: write_ros2(path, sent, "SQLITE3", "FILE"),
    "zstd mcap": lambda path, sent: write_ros2(path, sent, "MCAP", "FILE"),
    "metadata.yaml": lambda path, sent: write_ros2(path, sent) / "metadata.yaml",
    "topic by topic": lambda path, sent: mcap()(path, sorted(sent, key=lambda one: one.topic)),
    "split": split,
}


@pytest.fixture(scope="module")
def sent():
    return d.drive(12)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_exactly_the_live_frames(container, sent, tmp_path):
    path = CONTAINERS[container](tmp_path / "drive", sent)
    assert is_bag(path)
    source = BagSource(path)
    d.assert_same_frames(list(source), d.play(sent)[0])
    assert source.damage == []


@pytest.mark.parametrize("container", FILES)
def test_a_bag_that_is_cut_off_gives_its_whole_frames_and_says_where(container, sent, tmp_path):
    path = FILES[container](tmp_path / "drive", sent)
    data, counts = path.read_bytes(), []
    for share in 0.45, 0.62, 0.8:
        path.write_bytes(data[: int(share * len(data))])
        source = BagSource(path)
        frames = list(source)
        # The last frame's pose may be extrapolated.
        d.assert_true_to_the_drive(frames, d.sweep_stamps(len(frames)), pose_error=1e-6)
        assert "s into the bag" in source.damage[-1]
        counts.append(len(frames))
    assert 3 <= counts[0] < counts[1] < counts[2]


def test_half_a_sqlite_page_never_gives_torn_pixels(tmp_path):
    path = FILES["bare db3"](tmp_path / "drive", d.drive(6))
    data = path.read_bytes()
    for size in range(int(0.9 * len(data)), int(0.7 * len(data)), -1111):
        path.write_bytes(data[:size])
        frames = list(BagSource(path))
        d.assert_true_to_the_drive(frames, d.sweep_stamps(len(frames)), pose_error=1e-6)


@pytest.mark.parametrize("container", FILES)
def test_damage_anywhere_never_gives_a_traceback(container, tmp_path):
    path = FILES[container](tmp_path / "drive", d.drive(2))
    data, rng = path.read_bytes(), np.random.default_rng(0)
    for at in [0, 5, 20, *rng.integers(len(data), size=8), *(len(data) - rng.integers(30, 1500, size=4))]:
        for damaged in data[:at], data[:at] + rng.bytes(24) + data[at + 24 :]:
            path.write_bytes(damaged)
            try:
                assert 1 <= len(list(BagSource(path))) <= 3
            except InputError as error:
                assert str(path) in str(error)


def test_a_killed_recorders_write_ahead_log_is_read(sent, tmp_path):
    path = write_ros2(tmp_path / "drive", sent, "SQLITE3")
    database = sqlite3.connect(path / "drive.db3")
    database.executescript("CREATE TEMP TABLE kept AS SELECT * FROM messages; DELETE FROM messages; VACUUM;")
    database.executescript("PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM kept;")
    killed = shutil.copytree(path, tmp_path / "killed", ignore=shutil.ignore_patterns("metadata.yaml"))
    database.close()
    assert len(list(open_source(killed))) == 12


def test_bags_with_nothing_to_use_say_why(sent, tmp_path):
    with pytest.raises(InputError, match=r"no camera was found.*/tf_static"):
        open_source(write_ros2(tmp_path / "blind", d.without(sent, "image")))
    with pytest.raises(InputError, match=r"foxglove\.RawImage in flatbuffer"):
        open_source(write_mcap(tmp_path / "a.mcap", [(1, "/c", ("foxglove.RawImage", "", b""), "flatbuffer", b"")]))
    (tmp_path / "page.bag").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match="not a bag"):
        open_source(tmp_path / "page.bag")


@pytest.mark.parametrize("container", ["bare db3", "mcap, zstd", "ros1"])
def test_a_longer_bag_takes_no_more_memory(container, tmp_path):
    def peak(count):
        picture = np.zeros((180, 320, 3), np.uint8)
        sent = [d.Sent(d.START, "/tf_static", d.static()), d.Sent(d.START, "/a/camera_info", d.info())]
        for t in range(d.START, d.START + count * 100 * d.MS, 100 * d.MS):
            sent.append(d.Sent(t, "/a/image", d.raw_image(t, "CAM_FRONT", picture)))
        (tmp_path / str(count)).mkdir()
        path = FILES[container](tmp_path / str(count) / "drive", sent)
        tracemalloc.start()
        assert sum(1 for _ in BagSource(path)) == count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert peak(15) * 1.1 > peak(150)
