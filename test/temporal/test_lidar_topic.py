"""PointCloud2 through the ingest, on a drive that is known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from ingest.drive import MOUNTS, MS, START, Sent, drive, in_order, play, static, vehicle_to_world, without

from focusgs_core.geometry.poses import invert_pose, make_pose, rotation_from_rpy
from focusgs_core.ingest.messages import POINT_CLOUD, typestore
from focusgs_core.ingest.topics import LIDAR_TOPIC
from focusgs_core.outputs.bag_messages import build, header
from focusgs_core.outputs.recording import source_messages

MOUNT = make_pose(rotation_from_rpy(0, 0.02, -1.5), (0.9, 0, 1.8))
POSTS = np.c_[np.random.default_rng(0).uniform((380, -20, 0), (430, 20, 3), (200, 3)), np.ones(200)]
DELAYS_NS = np.linspace(0, 50 * MS, 200).astype(int)
CLOCKS = {
    "velodyne": ("time", "<f4", lambda stamp_ns: DELAYS_NS / 1e9),
    "ouster": ("t", "<u4", lambda stamp_ns: DELAYS_NS),
    "hesai": ("timestamp", "<f8", lambda stamp_ns: (stamp_ns + DELAYS_NS) / 1e9),
    "livox": ("timestamp", "<f8", lambda stamp_ns: stamp_ns + DELAYS_NS),
}
DATATYPES = {"f4": 7, "u4": 6, "f8": 8}


def scan(stamp_ns, driver):
    name, kind, times = CLOCKS[driver]
    rows = np.zeros(202, {"names": [*"xyz", name], "formats": ["<f4"] * 3 + [kind], "offsets": [0, 4, 8, 16]})
    sensor = [invert_pose(vehicle_to_world(stamp_ns + int(delay)) @ MOUNT) for delay in DELAYS_NS]
    rows["x"][:200], rows["y"][:200], rows["z"][:200], _ = np.einsum("pij,pj->ip", sensor, POSTS)
    rows[name][:200], rows["x"][200] = times(stamp_ns), np.nan
    fields = [
        build("sensor_msgs/msg/PointField", key, offset, DATATYPES[dtype.str[1:]], 1)
        for key, (dtype, offset) in rows.dtype.fields.items()
    ]
    step = rows.itemsize
    return build(
        POINT_CLOUD, header(stamp_ns, "lidar"), 2, 101, fields, False, step, 101 * step, rows.view("u1"), False
    )


def with_scans(driver="ouster", count=5, lateness_ms=50, change=lambda message: message):
    stamps = [START + index * 100 * MS - 10 * MS for index in range(count)]
    scans = [Sent(stamp + lateness_ms * MS, "/points", change(scan(stamp, driver))) for stamp in stamps]
    mounts = Sent(START - 50 * MS, "/tf_static", static(MOUNTS | {"lidar": MOUNT}))
    return in_order([mounts, *without(drive(5, (100,)), "tf_static"), *scans])


def error_m(frame):
    return np.abs(frame.lidar - (POSTS @ invert_pose(frame.vehicle_to_world).T)[:, :3]).max()


@pytest.mark.parametrize("driver", CLOCKS)
def test_every_point_is_moved_to_the_frames_stamp(driver):
    frames, warnings, _ = play(with_scans(driver), lidar_topic="/points")
    assert len(frames) == 5 and not warnings and max(map(error_m, frames)) < 0.07


def test_deskewing_can_be_turned_off_and_no_topic_is_taken_unasked():
    assert error_m(play(with_scans(), lidar_topic="/points", lidar_deskew=False)[0][0]) > 0.5
    assert all(frame.lidar is None for frame in play(with_scans())[0])


def test_a_late_scan_is_waited_for():
    prompt, late = (play(with_scans(lateness_ms=ms), lidar_topic="points")[0] for ms in (1, 180))
    assert all(np.array_equal(a.lidar, b.lidar) for a, b in zip(prompt, late, strict=True))


def test_frames_go_on_when_the_lidar_stops():
    frames, warnings, status = play(with_scans(count=2), lidar_topic="/points")
    assert [frame.lidar is not None for frame in frames] == [True, True, False, False, False]
    assert len(warnings) == 1 and "going on from the cameras" in status.problems[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda message: replace(message, data=message.data[:100]), "does not hold its field x"),
        (lambda message: replace(message, fields=message.fields[1:]), "lacks the fields"),
        (lambda message: replace(message, width=10**9), "has over"),
        (lambda message: replace(message, header=replace(message.header, frame_id="roof")), "no transform"),
    ],
)
def test_a_bad_scan_costs_only_itself(change, cause):
    frames, warnings, _ = play(with_scans(change=change), lidar_topic="/points")
    assert len(frames) == 5 and all(frame.lidar is None for frame in frames) and cause in warnings[0]


def test_a_source_with_lidar_is_recorded_with_it():
    frames = play(with_scans(), lidar_topic="/points")[0]
    sent = [
        Sent(one.time_ns, one.topic, typestore().deserialize_cdr(one.data, one.type)) for one in source_messages(frames)
    ]
    for before, after in zip(frames, play(sent, lidar_topic=LIDAR_TOPIC)[0], strict=True):
        np.testing.assert_allclose(after.lidar, before.lidar, atol=1e-4)
