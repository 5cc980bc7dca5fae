"""One node process, put through what happens on a vehicle. Each test takes it through its whole lifecycle."""

import sys
from pathlib import Path

import numpy as np
import pytest
from focusgs_ros.msg import FrameInfo, GaussianCloud
from focusgs_ros.srv import Render
from geometry_msgs.msg import PoseStamped
from messages.readers import colors, points
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from ros.cameras import NAMES, RED, Vehicle, header, transform
from ros.harness import LATCHED, Probe, Process, pixels, stamp_ns
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from tf2_msgs.msg import TFMessage

from focusgs_core.outputs.messages.packed import unpack
from focusgs_ros.render_service import MAX_WAITING_REQUESTS

SLOW, FAILING = (20, 200, 20), (20, 20, 200)
OK, WARN, ERROR = range(3)
DEFAULTS = {"views": ["chase", "left", "right"], "cloud_frame": "vehicle", "image_qos": "auto", "calibration": ""}
DEFAULTS |= {"temporal.enabled": True, "lidar_topic": ""}


@pytest.fixture(scope="module")
def node(dds, tiny_model):
    script = Path(__file__).with_name("troubled_node.py")
    with Process(sys.executable, script, model=tiny_model, device="cpu", autostart=False) as process:
        yield process


@pytest.fixture
def probe(node):
    with Probe() as probe:
        probe.infos = probe.listen("frame_info", FrameInfo)
        yield probe
        if probe.state() == "active":
            assert probe.change_state("deactivate")
        if probe.state() == "inactive":
            assert probe.change_state("cleanup")
        assert probe.set(DEFAULTS).successful


def start(probe, vehicle=None):
    """Returns the vehicle, once a frame of all its cameras has come out."""
    vehicle = vehicle or Vehicle(probe).plug_in().mount()
    assert probe.change_state("configure", "activate")
    probe.until(vehicle.is_heard)
    drive(probe, vehicle, lambda: probe.infos and set(probe.infos[-1].cameras) == set(vehicle.images))
    return vehicle


def drive(probe, vehicle, condition, **sweep):
    return probe.until(condition, lambda: (vehicle.sweep(**sweep), probe.spin(0.06)))


def next_frame(probe, vehicle, *lists, **sweep):
    """The message in each list that belongs to one new frame."""
    earliest = vehicle.sweep(**sweep)

    def shared():
        stamps = set.intersection(*({stamp_ns(m) for m in messages} for messages in (probe.infos, *lists)))
        return min((stamp for stamp in stamps if stamp >= earliest), default=None)

    stamp = drive(probe, vehicle, shared, **sweep)
    return [next(m for m in messages if stamp_ns(m) == stamp) for messages in (probe.infos, *lists)]


def camera_at(xyz, frame="", size=(40, 60)):
    pose = PoseStamped(header=header(0, frame))
    where, turn = pose.pose.position, pose.pose.orientation
    where.x, where.y, where.z = map(float, xyz)
    turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5
    k = np.array([50.0, 0, (size[1] - 1) / 2, 0, 50, (size[0] - 1) / 2, 0, 0, 1])
    return {"pose": pose, "camera_info": CameraInfo(height=size[0], width=size[1], k=k)}


def test_lifecycle(probe, node):
    assert probe.state() == "unconfigured"
    assert probe.set({"calibration": "/no/such/rig.yaml"}).successful
    assert not probe.change_state("configure")
    assert "/no/such/rig.yaml" in node.log
    assert probe.set({"calibration": ""}).successful
    vehicle = start(probe)
    assert probe.change_state("deactivate")
    probe.until(lambda: not any(publisher.get_subscription_count() for publisher in vehicle.images.values()))
    assert "not active" in probe.call("render", Render, **camera_at((0, 0, 1))).message
    assert probe.change_state("activate")
    assert next_frame(probe, vehicle)[0].cameras == list(NAMES)


def test_every_output(probe):
    vehicle = start(probe, Vehicle(probe, raw=["left"]).plug_in().mount())
    kinds = {"gaussians": PointCloud2, "gaussians_packed": GaussianCloud, "preview": PointCloud2}
    kinds |= {"ambiguity/rear": Image, "depth/rear/image": Image, "views/left/camera_info": CameraInfo}
    kinds |= {f"views/left/{plane}": Image for plane in ("image", "depth", "alpha")}
    front = probe.listen("depth/front/camera_info", CameraInfo)
    static = probe.listen("/tf_static", TFMessage, QoSProfile(depth=10, durability=LATCHED.durability))
    info, cloud, packed, preview, mask, depth, view_info, *view = next_frame(
        probe, vehicle, *(probe.listen(*item) for item in kinds.items())
    )

    gaussians, count = points(cloud), 3 * 56 * 96
    assert (cloud.header.frame_id, info.base_gaussians) == ("base_link", count)
    assert len(gaussians) == count + info.completion_gaussians + info.fill_gaussians + info.memory_gaussians
    assert np.abs(colors(cloud)[:count] - RED).max() < 5
    assert np.array_equal(unpack(packed)["means"][:, 1], gaussians["y"])
    assert 0 < preview.width <= len(gaussians) - info.fill_gaussians
    assert (mask.encoding, mask.header.frame_id, depth.encoding, depth.header) == (
        "mono8",
        "rear",
        "32FC1",
        mask.header,
    )
    assert [image.encoding for image in view] == ["rgb8", "32FC1", "mono8"]
    assert {image.header.frame_id for image in view} == {view_info.header.frame_id} == {"focusgs/left"}
    # The front camera keeps its own stamp, and stood that much further back.
    probe.until(lambda: front)
    assert (stamp_ns(info) - stamp_ns(front[0])) % vehicle.period_ns == 2 * vehicle.stagger_ns
    x, z = (gaussians[axis][55 * 96] for axis in "xz")
    assert x == pytest.approx((1.5 - z) * vehicle.focal / 27.5 - 15 * 0.016, abs=0.02)
    left = probe.until(lambda: [t for m in static for t in m.transforms if t.child_frame_id == "focusgs/left"])
    assert (left[0].header.frame_id, left[0].transform.translation.y) == ("base_link", 3.5)
    # Our own pictures are not taken for cameras.
    assert next_frame(probe, vehicle)[0].missing_cameras == []


def test_best_effort_images_with_camera_info_latched_once(probe):
    vehicle = Vehicle(probe, image_qos=qos_profile_sensor_data, info_qos=LATCHED).plug_in().mount()
    for name in NAMES:
        vehicle.calibrate(name)
    assert probe.change_state("configure", "activate")
    drive(probe, vehicle, lambda: probe.infos and probe.infos[-1].cameras == list(NAMES), info=False)


def test_a_qos_mismatch_is_named(probe, node):
    Vehicle(probe, image_qos=qos_profile_sensor_data).plug_in()
    assert probe.set({"image_qos": "reliable"}).successful
    assert probe.change_state("configure", "activate")
    probe.until(lambda: "/rear/image_raw/compressed is best effort" in probe.diagnostics()["message"])
    assert "/rear/image_raw/compressed is best effort" in node.log


def test_output_begins_when_tf_static_comes(probe):
    vehicle = Vehicle(probe).plug_in()
    assert probe.change_state("configure", "activate")
    drive(probe, vehicle, lambda: "between base_link and left" in probe.diagnostics("camera left")["message"])
    assert not probe.infos
    assert len(next_frame(probe, vehicle.mount())[0].cameras) > 0


def test_cameras_start_late_die_and_return(probe):
    vehicle = start(probe, Vehicle(probe).plug_in("front", "rear").mount())
    vehicle.plug_in("left")
    drive(probe, vehicle, lambda: probe.infos[-1].cameras == list(NAMES))
    drive(probe, vehicle, lambda: probe.diagnostics("camera left")["level"] == ERROR, without=["left"])
    [info] = next_frame(probe, vehicle, without=["left"])
    assert (info.cameras, info.missing_cameras) == (["front", "rear"], ["left"])
    drive(probe, vehicle, lambda: probe.infos[-1].cameras == list(NAMES))
    drive(probe, vehicle, lambda: probe.diagnostics("camera left")["level"] == OK)
    # With no image at all, only a timer can tell.
    probe.until(lambda: probe.diagnostics("camera front")["state"] == "silent")


def test_a_lidar_anchors_depth_and_may_stop(probe):
    assert probe.set({"lidar_topic": "/points"}).successful
    scans = probe.create_publisher(PointCloud2, "/points", qos_profile_sensor_data)
    depths, soiling = probe.listen("depth/front/image", Image), probe.listen("soiling/rear", Image)
    vehicle = start(probe)
    wall = np.stack(np.meshgrid(5, np.linspace(-3, 3, 90), np.linspace(0, 3, 20)), -1).astype("<f4")
    fields = [PointField(name=name, offset=4 * n, datatype=PointField.FLOAT32, count=1) for n, name in enumerate("xyz")]

    def sweep_and_scan():
        scan = PointCloud2(header=header(vehicle.sweep(), "base_link"), height=1, width=1800, fields=fields)
        scan.point_step, scan.row_step = 12, wall.nbytes
        scan.data.frombytes(wall.tobytes())
        scans.publish(scan)
        probe.spin(0.06)

    # The front camera fired 16 ms before the scan, at 15 m/s.
    probe.until(lambda: depths and abs(pixels(depths[-1])[24, 48] - 5.24) < 0.15, sweep_and_scan)
    drive(probe, vehicle, lambda: "going on from the cameras" in probe.diagnostics("frames")["message"])
    _, mask = next_frame(probe, vehicle, soiling)
    assert (mask.encoding, mask.header.frame_id) == ("mono8", "rear") and not pixels(mask).any()


def test_a_loop_gives_output_from_its_first_set(probe):
    vehicle = start(probe)
    vehicle.sweeps += 200
    next_frame(probe, vehicle)
    probe.spin(0.3)
    probe.infos.clear()
    vehicle.sweeps = 0
    first = vehicle.sweep()
    assert probe.until(lambda: [info for info in probe.infos if stamp_ns(info) == first])[0].cameras == list(NAMES)


def test_a_bad_picture_costs_its_camera_and_a_failure_its_frame(probe):
    vehicle = start(probe, Vehicle(probe, raw=["left"]).plug_in().mount())
    assert next_frame(probe, vehicle, data={"left": b"too short"})[0].missing_cameras == ["left"]
    assert next_frame(probe, vehicle, data={"front": b"\xff\xd8 no JPEG"})[0].missing_cameras == ["front"]
    drive(probe, vehicle, lambda: "out of memory" in probe.diagnostics()["message"], color=FAILING)
    [info] = next_frame(probe, vehicle)
    assert info.failed > 0 and info.cameras == list(NAMES)


def test_the_newest_set_wins_and_every_set_is_counted(probe):
    vehicle = start(probe)
    probe.spin(0.3)
    probe.infos.clear()
    for _ in range(30):
        last = vehicle.sweep(SLOW)
        probe.spin(0.05)
    probe.until(lambda: probe.infos and stamp_ns(probe.infos[-1]) == last)
    assert len(probe.infos) < 15 < probe.infos[-1].dropped

    def all_counted():
        counts = probe.diagnostics()
        return counts["processed"] == str(probe.infos[-1].processed) and counts

    counts = probe.until(all_counted)
    assert int(counts["received"]) == sum(int(counts[name]) for name in ("processed", "dropped", "failed"))
    assert float(counts["rate_hz"]) > 0 and float(counts["latency_ms"]) > 0


def test_parameters_are_described_validated_and_live(probe):
    vehicle = start(probe)
    [described] = probe.call("describe_parameters", DescribeParameters, names=["view.chase.fov"]).descriptors
    assert "field of view" in described.description
    [dilation] = probe.call("get_parameters", GetParameters, names=["ambiguity.dilation_px"]).values
    assert dilation.integer_value == 3  # the tiny model's own
    assert "must be odd" in probe.set({"ambiguity.dilation_px": 4}).reason
    assert "view.chase.width" in probe.set({"view.chase.width": 10**6}).reason
    assert "only while the node is unconfigured" in probe.set({"base_frame": "other"}).reason

    masks = probe.listen("ambiguity/rear", Image)
    for threshold, expected in ((1000, 0), (0.0, 255)):
        assert probe.set({"ambiguity.threshold": threshold}).successful
        assert pixels(next_frame(probe, vehicle, masks)[1]).max() == expected

    assert probe.set({"views": ["top"]}).successful
    assert probe.set({"view.top.width": 33, "view.top.xyz": [0, 0, 9]}).successful
    assert next_frame(probe, vehicle, probe.listen("views/top/image", Image))[1].width == 33
    probe.until(lambda: not probe.count_publishers("/focusgs/views/chase/image"))


def test_clouds_in_the_world_frame(probe):
    assert probe.set({"temporal.enabled": False}).successful  # so that equal pictures give equal clouds
    vehicle, clouds = start(probe), probe.listen("gaussians", PointCloud2)
    _, on_vehicle = next_frame(probe, vehicle, clouds)
    assert probe.set({"cloud_frame": "world"}).successful
    _, in_world = next_frame(probe, vehicle, clouds)
    assert in_world.header.frame_id == "odom"
    shift = (points(in_world)["x"] - points(on_vehicle)["x"])[: 56 * 96]
    assert shift == pytest.approx(vehicle.x_at(stamp_ns(in_world)), abs=1e-2)


def test_views_follow_a_frame_and_a_pose_topic(probe):
    vehicle = start(probe)
    assert probe.set({"views": ["towed", "steered"]}).successful
    following = {"view.towed.frame": "trailer", "view.steered.pose_topic": "/wanted", "view.steered.xyz": [0, 0, 2]}
    assert probe.set(following).successful
    drive(probe, vehicle, lambda: "between base_link and trailer" in probe.diagnostics()["message"])

    probe.create_publisher(TFMessage, "/tf_static", LATCHED).publish(
        TFMessage(transforms=[transform("base_link", "trailer", (-6, 0, 0))])
    )
    wanted = PoseStamped(header=header(0, "odom"))
    wanted.pose.position.y = 2.0
    probe.create_publisher(PoseStamped, "/wanted", LATCHED).publish(wanted)
    moving = probe.listen("/tf", TFMessage, 100)
    next_frame(probe, vehicle, *(probe.listen(f"views/{name}/image", Image) for name in ("towed", "steered")))
    towed, steered = probe.until(lambda: [m.transforms for m in moving if len(m.transforms) == 2])[0]
    assert towed.transform.translation.x == pytest.approx(-4.5)
    where = steered.transform.translation
    assert (where.x, where.y, where.z) == pytest.approx((-vehicle.x_at(stamp_ns(steered)), 2, 2))


def test_render_service(probe):
    assert probe.change_state("configure", "activate")
    assert "no frame" in probe.call("render", Render, **camera_at((0, 0, 1.5))).message
    vehicle = Vehicle(probe).plug_in().mount()
    depths = probe.listen("depth/front/image", Image)
    drive(probe, vehicle, lambda: depths and probe.infos)
    last = vehicle.sweep()
    probe.until(lambda: stamp_ns(probe.infos[-1]) == last)

    answer = probe.call("render", Render, **camera_at((0, 0, 1.5)))
    assert answer.success and stamp_ns(answer.image) == last
    assert np.abs(pixels(answer.image)[30, 30] - np.array(RED)).max() < 10 and pixels(answer.alpha)[30, 30] > 127
    same_ray = round(27.5 + 15.5 * vehicle.focal / 50), 48
    assert pixels(answer.depth)[35, 30] == pytest.approx(pixels(depths[-1])[same_ray], rel=0.2)
    from_world = probe.call("render", Render, **camera_at((vehicle.x_at(last), 0, 1.5), "odom"))
    assert pixels(from_world.depth)[35] == pytest.approx(pixels(answer.depth)[35], rel=1e-3)

    refused = {"nowhere": camera_at((0, 0, 1), "nowhere"), "9000x9000": camera_at((0, 0, 1), size=(9000, 9000))}
    refused |= {"finite": camera_at((np.nan, 0, 1)), "focal": camera_at((0, 0, 1))}
    refused["focal"]["camera_info"].k[0] = 0
    for cause, request in refused.items():
        answer = probe.call("render", Render, **request)
        assert not answer.success and cause in answer.message


def test_too_many_render_requests_are_refused(probe):
    vehicle, request = start(probe), Render.Request(**camera_at((0, 0, 1.5)))
    client, calls = probe.client("render", Render), []

    def flood():
        vehicle.sweep(SLOW)
        probe.spin(0.05)
        calls[:] = [client.call_async(request) for _ in range(MAX_WAITING_REQUESTS + 1)]
        probe.until(lambda: all(call.done() for call in calls))

    probe.until(lambda: any("waiting already" in call.result().message for call in calls), flood)
    assert sum(call.result().success for call in calls) == MAX_WAITING_REQUESTS
