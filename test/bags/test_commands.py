"""`focusgs bag` and `focusgs check`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from bags.writers import write_ros2
from ingest import drive as d
from rosbags.highlevel import AnyReader

from focusgs_core.cli.main import main
from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.poses import camera_pose, invert_pose, make_pose, rotation_from_rpy
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.bag_writer import write_bag
from focusgs_core.outputs.recording import source_messages
from focusgs_core.outputs.rig_check.overlaps import find_overlaps
from focusgs_core.sources import open_source

SECOND = 10**9


def through_a_bag(frames, path, **options):
    messages = list(source_messages(frames))
    with write_bag(path, **options) as write:
        for message in messages:
            write(message)
    gaps = np.diff([message.time_ns for message in messages])
    assert 0 <= gaps.min() <= gaps.max() <= 2 * SECOND
    return list(open_source(path))


def stamps(frames):
    return [[view.stamp_ns for view in frame.views] for frame in frames]


def place(name, start_ns, count, seed, cameras=tuple(d.RIG), stagger=1, gap_ms=100, wobble=0.0):
    rng = np.random.default_rng(seed)
    K, lift = d.K + np.diag([seed, seed, 0]), make_pose(np.eye(3), (0, 0, seed / 10))
    mask = rng.random((4, 4)) < 0.8 if seed % 2 else None
    for index in range(count):
        own = {one: start_ns + round((index * gap_ms + stagger * d.RIG[one][1]) * d.MS) for one in cameras}
        world = {one: lift @ d.vehicle_to_world(d.START + t - start_ns) for one, t in own.items()}
        last, views = max(own, key=own.get), []
        for one in cameras:
            shake = make_pose(rotation_from_rpy(*wobble * rng.normal(size=3)), wobble * rng.normal(size=3))
            pose = invert_pose(world[last]) @ world[one] @ lift @ d.MOUNTS[one] @ shake
            picture = EncodedPicture.from_bytes(cv2.imencode(".jpg", d.pixels(one, index))[1], one)
            views.append(CameraView(one, picture, K, pose, own[one], mask=mask))
        yield RigFrame(tuple(views), own[last], world[last], name)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_places_with_other_rigs_masks_and_times_come_back(storage, tmp_path):
    frames = [
        *place("first", d.START - 50 * SECOND, 2, 0),
        *place("masked", d.START, 5, 1),
        *place("a year on", d.START + 31_000_000 * SECOND, 1, 2),
        *place("earlier", d.START - 100 * SECOND, 4, 3, gap_ms=500),
        *place("one camera", 50 * SECOND, 20, 4, cameras=["CAM_BACK"]),
        *place("loose mounts", 10 * SECOND, 20, 5, stagger=0, wobble=0.02),
        *place("staggered again", 20 * SECOND, 6, 6, gap_ms=60),
    ]
    found = through_a_bag(frames, tmp_path / "bag", storage=storage)
    d.assert_same_frames(found, frames, 1e-9)
    assert stamps(found) == stamps(frames)
    assert found[0].views[0].picture.data == frames[0].views[0].picture.data


@pytest.mark.parametrize("stamp_ns", [None, 0, 7 * SECOND])
def test_frames_with_no_stamps_or_all_the_same_one(stamp_ns, tmp_path):
    def frame(index):
        view = CameraView.from_array("front", d.pixels("CAM_FRONT", index), d.K, camera_pose((index, 0, 1.5)))
        return RigFrame((view,), stamp_ns)

    frames = [frame(index) for index in range(4)]
    d.assert_same_frames(through_a_bag(frames, tmp_path / "bag"), frames, 1e-9)


def test_a_distorted_and_masked_camera_is_passed_through(tmp_path):
    sent = d.changed(d.drive(3), "camera_info", lambda _: d.info(d=[0.2, 0, 0, 0, 0]))
    frames = d.play(sent, camera={"CAM_BACK": {"ignore_bottom": 0.2}})[0]
    d.assert_same_frames(through_a_bag(frames, tmp_path / "bag"), frames, 1e-9)


def test_a_damaged_image_that_must_be_recoded_costs_only_itself(tmp_path, caplog):
    frames = d.play(d.drive(3))[0]
    first, *others = frames[1].views
    cut_off = EncodedPicture.from_bytes(cv2.imencode(".bmp", first.image)[1][:-99], "a bitmap")
    frames[1] = replace(frames[1], views=(replace(first, picture=cut_off), *others))
    assert [len(frame.views) for frame in through_a_bag(frames, tmp_path / "bag")] == [6, 5, 6]
    assert "left out: a bitmap" in caplog.text


@pytest.mark.parametrize("source", ["nuscenes", "test/ddad", "test/nuscenes-0103"])
def test_real_sources_come_back(source, real_data, tmp_path):
    assert main(["bag", str(real_data / source), "--out", str(tmp_path / "bag")]) == 0
    found, expected = list(open_source(tmp_path / "bag")), list(open_source(real_data / source))
    small = [[frame.decoded(38, 50) for frame in frames] for frames in (found, expected)]
    d.assert_same_frames(*small, 1e-5)  # a clip's rotations are rounded, and TF's cannot be


@pytest.fixture
def bag(tmp_path):
    return write_ros2(tmp_path / "drive", d.drive(13))


def test_the_bag_is_one_that_humble_plays(bag, tmp_path):
    out = tmp_path / "out"
    assert main(["bag", str(bag), "--out", str(out), "--max-frames", "2"]) == 0
    metadata = yaml.safe_load((out / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["relative_file_paths"]) == (8, ["out.db3"])
    with AnyReader([out]) as reader:
        durability = {one.topic: one.ext.offered_qos_profiles[0].durability.name for one in reader.connections}
        assert (durability["/tf_static"], durability["/tf"]) == ("TRANSIENT_LOCAL", "VOLATILE")
        assert reader.topics["/CAM_BACK/image_raw/compressed"].msgcount == 2


def test_nothing_is_overwritten_unasked_and_a_failure_leaves_nothing(bag, tmp_path):
    command = ["bag", str(bag), "--out", str(tmp_path / "out")]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 2, 0]
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert main([*command, "--overwrite"]) == 2
    assert main(["bag", str(bag), "--out", str(bag), "--overwrite"]) == 2
    with pytest.raises(InputError, match="half"), write_bag(tmp_path / "failed") as write:
        write(next(source_messages(bag)))
        raise InputError("half way")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drive", "out"]


def test_check_prints_the_rig_and_its_calibration_file_mends_a_bare_bag(bag, tmp_path, capsys):
    command = ["check", str(bag), "--out", str(tmp_path / "out")]
    assert main(command) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("CAM_BACK_LEFT"))
    assert " ".join(row.split()) == "CAM_BACK_LEFT 32x18 0.76 0.47 1.50 +110.0 +0.0 65 x 40 12.0 Hz 42.6 ms 13 0"
    assert cv2.imread(str(tmp_path / "out" / "rig.png")).std() > 0
    assert main(command) == 2

    bare = write_ros2(tmp_path / "bare", d.without(d.without(d.drive(13), "camera_info"), "tf_static"))
    assert main(["check", str(bare)]) == 2
    assert capsys.readouterr().out.count("Fault: camera CAM_") == 6
    settings = IngestSettings(calibration=str(tmp_path / "out" / "calibration.yaml"))
    d.assert_true_to_the_drive(list(open_source(bare, settings)), d.sweep_stamps(13))


def test_check_names_an_inverted_mount_and_counts_losses(tmp_path, capsys):
    sent = d.changed(
        d.drive(13), "tf_static", lambda _: d.static(d.MOUNTS | {"CAM_BACK": invert_pose(d.MOUNTS["CAM_BACK"])})
    )
    lost = {sweep["CAM_FRONT"] for sweep in d.sweep_stamps(13)[4:6]}
    assert main(["check", str(write_ros2(tmp_path / "bag", [one for one in sent if one.time_ns not in lost]))]) == 2
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("Fault: camera CAM_BACK ") and "inverted" in line for line in lines)
    assert next(line for line in lines if line.startswith("CAM_FRONT ")).split()[-2:] == ["11", "2"]


def test_the_pictures_show_a_camera_that_is_turned_by_three_degrees(real_data):
    frame = open_source(real_data / "test" / "nuscenes-0061")[0]
    front, left = (view for view in frame.views if view.name in ("CAM_FRONT", "CAM_FRONT_LEFT"))
    turned = replace(
        left, camera_to_vehicle=left.camera_to_vehicle @ make_pose(rotation_from_rpy(0.052, 0, 0), (0, 0, 0))
    )
    (right,), (wrong,) = (find_overlaps(RigFrame((front, other))) for other in (left, turned))
    assert right.error_deg < 0.5 < 1.5 < wrong.error_deg
