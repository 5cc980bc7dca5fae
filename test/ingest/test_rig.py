from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from ingest import drive as d
from ingest.drive import MOUNTS, MS, START, Sent, assert_true_to_the_drive, changed, drive, play, sweep_stamps, without

from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import OPTICAL_TO_BODY, invert_pose, make_pose
from focusgs_core.ingest.rig import RigIngest
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.bag_messages import header, transforms

SWEEPS = sweep_stamps(20)


def states(status):
    return {camera.name: camera.state for camera in status.cameras if camera.state != "ok"}


def test_each_camera_is_posed_at_its_own_stamp_and_live_equals_offline():
    frames, warnings, status = play(drive())
    assert_true_to_the_drive(frames, SWEEPS)
    assert [frame.stamp_ns for frame in frames] == [stamps["CAM_BACK_LEFT"] for stamps in SWEEPS]
    assert (warnings, status.problems, status.dropped, status.world_frame) == ([], (), {}, "map")
    for camera in status.cameras:
        assert (camera.rate_hz, camera.offset_s) == pytest.approx((12, d.RIG[camera.name][1] / 1000), rel=0.03)
    # Topics overtake each other on the way to a live node.
    lag = dict(zip(sorted({one.topic for one in drive()}), np.random.default_rng(0).integers(0, 40, 14), strict=True))
    shuffled = d.in_order(replace(one, time_ns=one.time_ns + int(lag[one.topic]) * MS) for one in drive())
    d.assert_same_frames(play(shuffled)[0], play(drive(), keep_order=True)[0])


def test_a_frame_leaves_with_the_pose_that_covers_its_last_image():
    ingest, sent = RigIngest(), drive()
    ingest.discover({one.topic: one.message.__msgtype__ for one in sent})
    delays = [one.time_ns - frame.stamp_ns for one in sent for frame in ingest.add(one.topic, one.message, one.time_ns)]
    assert len(delays) == 20
    assert max(delays[2:]) <= 20 * MS


def test_without_a_world_pose_it_runs_on_and_says_so_once():
    frames, warnings, _ = play([one for one in drive(40) if one.topic != "/tf"])
    assert_true_to_the_drive(frames, sweep_stamps(40), moving=False)
    assert len(warnings) == 1
    assert "base_link" in warnings[0]


def test_a_pose_source_that_dies_does_not_leave_a_stale_pose_or_a_lasting_delay():
    ingest, sent = RigIngest(), [one for one in drive(50) if one.topic != "/tf" or one.time_ns < START + 500 * MS]
    ingest.discover({one.topic: one.message.__msgtype__ for one in sent})
    out = [(one.time_ns, frame) for one in sent for frame in ingest.add(one.topic, one.message, one.time_ns)]
    assert len(out) == 50
    assert all(frame.vehicle_to_world is None and time_ns == frame.stamp_ns for time_ns, frame in out[25:])


def test_odom_is_preferred_to_a_map_that_jumps():
    def with_jumps(message):
        stamp_ns = message.transforms[0].header.stamp.sec * 10**9 + message.transforms[0].header.stamp.nanosec
        jump = make_pose(np.eye(3), (stamp_ns % 7, 0, 0))
        return transforms(stamp_ns, [("/map", "/odom", jump), ("/odom", "/base_link", d.vehicle_to_world(stamp_ns))])

    sent = [replace(one, message=with_jumps(one.message)) if one.topic == "/tf" else one for one in drive()]
    assert_true_to_the_drive(play(sent)[0], SWEEPS)
    assert play(sent, world_frame="map")[2].world_frame == "map"


def test_odometry_of_another_frame_on_the_vehicle():
    imu = make_pose(np.diag([1.0, -1, -1]), (0.5, 0.1, 0.4))
    sent = [
        Sent(t, "/ins/odom", d.odometry(t, "imu", d.vehicle_to_world(t) @ imu)) if one.topic == "/tf" else one
        for one in changed(drive(), "/tf_static", lambda _: d.static(MOUNTS | {"imu": imu}))
        for t in [one.time_ns]
    ]
    assert_true_to_the_drive(play(sent)[0], SWEEPS, pose_error=1e-5)  # off the axis of turning, the path is curved


@pytest.mark.parametrize("count", [3, 40])
def test_a_loop_keeps_static_tf_and_gives_the_same_frames_again(count):
    again = [replace(one, time_ns=one.time_ns + 4000 * MS) for one in without(drive(count), "/tf_static")]
    frames, warnings, status = play(drive(count) + again)
    assert_true_to_the_drive(frames[count:], sweep_stamps(count))
    assert (warnings, status.time_jumps) == ([], 1)


def test_missing_tf_is_named_and_output_begins_when_it_comes():
    sent = without(drive(50), "/tf_static")
    frames, warnings, status = play(sent)
    assert (frames, status.dropped, len(warnings)) == ([], {"unusable": 50}, 6)
    assert any("between base_link and CAM_BACK " in warning for warning in warnings)

    frames, _, status = play(d.in_order([*sent, Sent(sweep_stamps(50)[30]["CAM_FRONT"], "/tf_static", d.static())]))
    assert (len(frames), status.problems) == (20, ())


def test_mounts_that_come_only_on_tf_at_2_hz_and_late():
    links = [("base_link", name, mount) for name, mount in MOUNTS.items()]
    slow = [Sent(t, "/tf", transforms(t, links)) for t in range(START + 43 * MS, START + 2000 * MS, 500 * MS)]
    frames, warnings, _ = play(d.in_order(without(drive(), "/tf_static") + slow))
    assert_true_to_the_drive(frames, SWEEPS)
    assert warnings == []


def test_silent_cameras_are_named_by_the_timer_and_taken_back():
    def is_sent(one):
        paused = "CAM_FRONT/" in one.topic and 1000 * MS < one.time_ns - START < 6000 * MS
        return not paused and "CAM_BACK/" not in one.topic

    warnings, frames, seen = [], [], {}
    ingest = RigIngest(warn=warnings.append)
    ingest.discover({one.topic: one.message.__msgtype__ for one in drive(1)})
    for one in filter(is_sent, drive(90)):
        frames += ingest.add(one.topic, one.message, one.time_ns)
        if one.topic == "/tf":
            frames += ingest.tick(one.time_ns)
            seen[(one.time_ns - START) // (1000 * MS)] = states(ingest.status())
    assert seen[3] == {"CAM_BACK": "waiting", "CAM_FRONT": "silent"}
    assert seen[7] == {"CAM_BACK": "waiting"}
    assert len(warnings) == 2
    assert [len(frame.views) for frame in frames] == [5] * 12 + [4] * 60 + [5] * 18
    ingest.tick(one.time_ns + 5000 * MS)
    assert len(states(ingest.status())) == 6


def test_a_single_staggered_frame_comes_out_of_the_timer():
    ingest, sent = RigIngest(), drive(1)
    ingest.discover({one.topic: one.message.__msgtype__ for one in sent})
    frames = [frame for one in sent for frame in ingest.add(one.topic, one.message, one.time_ns)]
    assert_true_to_the_drive(frames + ingest.tick(START + 400 * MS), sweep_stamps(1))


def test_a_camera_whose_topic_appears_late_is_taken_in():
    ingest, frames, topics = RigIngest(), [], {}
    for one in drive(40):
        if "CAM_BACK_LEFT" not in one.topic or one.time_ns > START + 1000 * MS:
            if one.topic not in topics:
                topics[one.topic] = one.message.__msgtype__
                ingest.discover(topics)
            frames += ingest.add(one.topic, one.message, one.time_ns)
    assert [len(frame.views) for frame in frames[-27:]] == [6] * 27
    assert all(np.ptp([view.stamp_ns for view in frame.views]) < 43 * MS for frame in frames)
    assert {frame.stamp_ns for frame in frames[-27:]} == {one["CAM_BACK_LEFT"] for one in sweep_stamps(40)[-27:]}


BODY = MOUNTS["CAM_FRONT"] @ make_pose(OPTICAL_TO_BODY.T, (0, 0, 0))
MILLIMETRES = make_pose(MOUNTS["CAM_FRONT"][:3, :3], 1000 * MOUNTS["CAM_FRONT"][:3, 3])


@pytest.mark.parametrize(
    ("name", "mount", "words"),
    [("CAM_FRONT", BODY, "camera.CAM_FRONT.axes"), ("CAM_FRONT", MILLIMETRES, "metres")]
    + [(name, invert_pose(mount), "inverted") for name, mount in MOUNTS.items()],
)
def test_a_mount_that_cannot_be_right_is_named_not_used(name, mount, words):
    frames, warnings, status = play(changed(drive(3), "/tf_static", lambda _: d.static(MOUNTS | {name: mount})))
    assert [set(MOUNTS) - set(frame.names) for frame in frames] == [{name}] * 3
    assert len(warnings) == 1
    assert words in warnings[0]
    assert states(status) == {name: "unusable"}


def test_body_axes_and_frame_settings():
    sent = changed(
        drive(), "/tf_static", lambda _: d.static(MOUNTS | {"CAM_FRONT": BODY, "optical": MOUNTS["CAM_FRONT"]})
    )
    assert_true_to_the_drive(play(sent, camera={"CAM_FRONT": {"axes": "body"}})[0], SWEEPS)
    assert_true_to_the_drive(play(sent, camera={"CAM_FRONT": {"frame": "optical"}})[0], SWEEPS)


def test_camera_info_sent_once_with_stamp_zero():
    once = [Sent(START + 20 * MS, f"/{name}/camera_info", d.info()) for name in MOUNTS]
    assert_true_to_the_drive(play(d.in_order(without(drive(), "camera_info") + once))[0], SWEEPS)


@pytest.mark.parametrize("zero", [True, False])
def test_an_uncalibrated_camera_is_named_and_a_file_mends_it(zero, tmp_path):
    topic = "CAM_BACK/camera_info"
    sent = changed(drive(), topic, lambda _: d.info(K=np.zeros((3, 3)))) if zero else without(drive(), topic)
    frames, warnings, _ = play(sent)
    assert [len(frame.views) for frame in frames] == [5] * 20
    assert len(warnings) == 1
    assert "CAM_BACK" in warnings[0]

    matrix = {"rows": 3, "cols": 3, "data": d.K.ravel().tolist()}
    file = {"camera_name": "narrow", "image_width": 32, "image_height": 18, "camera_matrix": matrix}
    (tmp_path / "back.yaml").write_text(yaml.safe_dump(file))
    assert_true_to_the_drive(play(sent, camera={"CAM_BACK": {"info_file": str(tmp_path / "back.yaml")}})[0], SWEEPS)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: replace(image, step=10),
        lambda image: replace(image, encoding="h264"),
        lambda image: replace(image, height=10**6),
    ],
)
def test_a_bad_image_costs_only_itself(spoil):
    sent, stamp_ns = drive(), SWEEPS[9]["CAM_BACK"]
    index = next(i for i, one in enumerate(sent) if (one.time_ns, one.topic) == (stamp_ns, "/CAM_BACK/image_raw"))
    sent[index] = replace(sent[index], message=spoil(sent[index].message))
    frames, warnings, status = play(sent)
    assert [len(frame.views) for frame in frames] == [6] * 9 + [5] + [6] * 10
    assert len(warnings) == 1
    assert warnings[0].startswith("camera CAM_BACK: ")
    assert ([camera.rejected for camera in status.cameras], status.partial_frames) == ([1, 0, 0, 0, 0, 0], 1)


def test_zero_stamps_are_refused_unless_arrival_is_asked_for():
    sent = changed(drive(), "image_raw", lambda image: replace(image, header=header(0, image.header.frame_id)))
    frames, warnings, _ = play(sent)
    assert frames == []
    assert all("stamps: arrival" in warning for warning in warnings) and len(warnings) == 6
    assert_true_to_the_drive(play(sent, stamps="arrival")[0], SWEEPS)


def test_a_camera_with_a_wrong_clock_is_named():
    def ahead(image):
        return replace(image, header=header((image.header.stamp.sec + 37) * 10**9 + image.header.stamp.nanosec, "x"))

    frames, warnings, _ = play(changed(drive(60), "CAM_BACK/image", ahead))
    assert len(frames) == 60
    assert len(warnings) == 1
    assert "CAM_BACK" in warnings[0] and ("+37." in warnings[0] or "+36.9" in warnings[0])


def test_masks(tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), np.array([[0, 255]], np.uint8))
    own = {"CAM_BACK": {"ignore_bottom": 1 / 9}, "CAM_FRONT": {"mask": str(tmp_path / "mask.png")}}
    masks = {view.name: view.mask for view in play(drive(1), camera=own)[0][0].views}
    assert masks["CAM_BACK"].all(axis=1).tolist() == [True] * 16 + [False] * 2
    assert (masks["CAM_FRONT"].tolist(), masks["CAM_FRONT_LEFT"]) == ([[False, True]], None)
    cv2.imwrite(str(tmp_path / "mask.png"), np.zeros((2, 2, 4), np.uint8))
    with pytest.raises(InputError, match="all black"):
        play([], camera=own)


def test_a_depth_image_under_a_colour_name_is_no_camera():
    depth = [Sent(t, "/tof/image_raw", d.raw_image(t, "tof", np.ones(d.SIZE, np.float32), "32FC1")) for t in [START]]
    frames, warnings, status = play(d.in_order(drive() + depth))
    assert_true_to_the_drive(frames, SWEEPS)
    assert (warnings, len(status.cameras)) == ([], 6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot read"),
        ("cameras: {a: {camera_matrx: []}}", "camera_matrix"),
        ("cameras: {a: {camera_matrix: [1, 2]}}", "at least 9"),
        (f"cameras: {{a: {{camera_to_vehicle: {(2 * np.eye(4)).tolist()}}}}}", "not a rotation"),
    ],
)
def test_a_bad_calibration_file_is_refused_at_once(text, words, tmp_path):
    if text:
        (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        RigIngest(IngestSettings(calibration=str(tmp_path / "rig.yaml")))


def test_settings_from_the_nodes_parameter_file(tmp_path):
    text = "/**/focusgs:\n  ros__parameters:\n    model: paper\n    cameras: [front]\n    camera.front.axes: body\n"
    (tmp_path / "node.yaml").write_text(text)
    expected = IngestSettings(cameras=["front"], camera={"front": {"axes": "body"}})
    assert IngestSettings.from_file(tmp_path / "node.yaml") == expected
