import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from messages.readers import colors, columns, points
from rosbags.typesys import get_types_from_msg

from focusgs_core.errors import InputError
from focusgs_core.geometry import SKY_RANGE_M, CameraView, Gaussians, GaussianSource, Reconstruction, RigFrame
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose, make_pose, rotation_from_rpy
from focusgs_core.ingest.messages import typestore
from focusgs_core.outputs.messages import frame as frame_module
from focusgs_core.outputs.messages import kinds
from focusgs_core.outputs.messages.frame import FrameMessages, Tally, topic_types
from focusgs_core.outputs.messages.packed import unpack
from focusgs_core.outputs.messages.settings import TopicSettings
from focusgs_core.settings import parse_settings


def random_gaussians(count=500):
    rand = lambda *shape: torch.rand(count, *shape, generator=seed)  # noqa: E731
    seed = torch.Generator().manual_seed(0)
    quats = torch.nn.functional.normalize(rand(4) - 0.5)
    # Transposed, as the model's tensors may be.
    means = (rand(3) * 100 - 50).T.contiguous().T
    return Gaussians(means, quats, 10 ** (rand(3) * 5 - 4), rand(), rand(3), (rand() * 4).byte())


def spots(means, source, scale=0.3, opacity=0.99):
    count = len(means)
    return Gaussians(
        torch.tensor(means, dtype=torch.float32),
        torch.eye(4)[:1].repeat(count, 1),
        torch.ones(count, 3) * torch.tensor(scale).reshape(-1, 1),
        torch.ones(count) * torch.tensor(opacity),
        torch.ones(count, 3),
        torch.tensor(source, dtype=torch.uint8),
    )


def frame_messages(gaussians, vehicle_to_world=None, **settings):
    view = CameraView.from_array(
        "a/b", np.zeros((2, 3, 3), np.uint8), intrinsics_from_fov(0.01, 2, 3), camera_pose((0, 0, 1))
    )
    frame = RigFrame((replace(view, stamp_ns=5, frame_id="optical"),), 7, vehicle_to_world)
    first, second = (torch.arange(6).reshape(1, 2, 3) == index for index in range(2))
    scene = Reconstruction(gaussians, frame.cameras(2, 3), torch.full((1, 2, 3), 4.0), first, sky=first, valid=~second)
    return FrameMessages(frame, scene, TopicSettings(**settings), "base_link", "odom")


def sent(messages, wanted=lambda topic: True):
    """As a subscriber gets them."""
    pairs = [*messages.clouds(wanted), *messages.cameras(wanted), *messages.views(wanted)]
    pairs.append(("~/frame_info", messages.info(["a/b", "dead"], Tally(1))))
    types = topic_types(messages.frame.names, messages.settings.views)
    return {topic: typestore().deserialize_cdr(kinds.serialize(message), types[topic]) for topic, message in pairs}


def test_the_cloud_holds_every_value():
    gaussians = random_gaussians()
    cloud = sent(frame_messages(gaussians))["~/gaussians"]
    assert np.array_equal(columns(cloud, *"xyz"), gaussians.means)
    assert np.array_equal(columns(cloud, "scale_0", "scale_1", "scale_2"), gaussians.scales)
    assert np.array_equal(columns(cloud, "rot_0", "rot_1", "rot_2", "rot_3"), gaussians.quats)
    assert np.array_equal(points(cloud)["opacity"], gaussians.opacities)
    assert np.array_equal(points(cloud)["source"], gaussians.source)
    assert np.abs(colors(cloud) - gaussians.colors.numpy() * 255).max() < 0.501


def test_the_packed_cloud_is_small_and_close():
    gaussians = random_gaussians()
    packed = sent(frame_messages(gaussians))["~/gaussians_packed"]
    assert len(kinds.serialize(packed)) <= 32 * len(gaussians)
    tolerances = {"means": (0, 0), "quats": (0, 2e-5), "scales": (5e-4, 0), "source": (0, 0)}
    for name, values in unpack(packed).items():
        np.testing.assert_allclose(values, getattr(gaussians, name), *tolerances.get(name, (0, 0.501 / 255)))


def test_the_decoder_needs_no_torch():
    code = "import sys, focusgs_core.outputs.messages.packed; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_preview_is_capped_and_shows_only_the_street():
    means = [(5, 0, 0), (6, 0, 0), (7, 0, 0), (8, 0, 0), (0, SKY_RANGE_M - 2, 0)]
    preview = sent(frame_messages(spots(means, [0, 1, 2, 0, 0], opacity=[1, 1, 1, 0, 1])))["~/preview"]
    assert points(preview)["x"].tolist() == [5, 6] and points(preview)["source"].tolist() == [0, 1]
    line = spots([(x / 10, 0, 0) for x in range(1000)], [0] * 1000)
    assert points(sent(frame_messages(line, preview_points=4))["~/preview"])["x"].tolist() == [0, 25, 50, 75]
    assert sent(frame_messages(spots([(1, 0, 0)], [GaussianSource.FILL])))["~/preview"].width == 0


def test_camera_images_keep_their_header_and_follow_rep_117():
    got = sent(frame_messages(random_gaussians()))
    depth = got["~/depth/a_b/image"]
    assert (depth.header.frame_id, depth.header.stamp.nanosec) == ("optical", 5)
    np.testing.assert_array_equal(depth.data.view(np.float32), [np.inf, np.nan, 4, 4, 4, 4])
    assert got["~/ambiguity/a_b"].data.tolist() == [255, 0, 0, 0, 0, 0]
    assert got["~/frame_info"].missing_cameras == ["dead"]


def test_a_lane_shift_agrees_with_its_camera_info_and_shows_what_is_unseen():
    ahead, guessed, sky = (11.5, 0, 1.6), (11.5, 7, 1.6), (290, 3.5, 60)
    got = sent(frame_messages(spots([ahead, guessed, sky], [0, 1, 0], scale=[0.3, 0.3, 5])))
    K = got["~/views/left/camera_info"].k.reshape(3, 3)
    image, alpha = got["~/views/left/image"].data.reshape(224, 400, 3), got["~/views/left/alpha"].data.reshape(224, 400)
    depth = got["~/views/left/depth"].data.view(np.float32).reshape(224, 400)
    right, left = (round(K[0, 2] + side * K[0, 0] * 0.35) for side in (1, -1))
    assert image[112, right].min() > 240 and image[112, left].min() > 240
    assert alpha[112, right] > 240 and alpha[112, left] == 0
    assert depth[112, right] == pytest.approx(10) and np.isnan(depth[-1, 0])
    assert depth[round(K[1, 2] - K[1, 1] * 58.4 / 288.5), 200] == np.inf


def test_a_fine_view_does_not_see_through_a_wall():
    wall = [(11.5, 3.5 + y / 30, 1.6 + z / 30) for y in range(-10, 11) for z in range(-10, 11)]  # one a pixel
    got = sent(frame_messages(spots(wall, [0] * len(wall), scale=0.004), view={"left": {"fov": 0.2}}))
    assert got["~/views/left/alpha"].data.reshape(224, 400)[100:124, 180:220].min() > 200


def test_nothing_is_computed_that_is_not_wanted(monkeypatch):
    drawn, draw = [], frame_module.render_views
    monkeypatch.setattr(frame_module, "render_views", lambda *given: drawn.extend(given[1]) or draw(*given))
    monkeypatch.setattr(frame_module, "clouds", None)
    monkeypatch.setattr(frame_module, "pack", None)
    monkeypatch.setattr(Reconstruction, "sensor_depth", None)
    got = sent(frame_messages(random_gaussians()), lambda topic: topic == "~/views/right/alpha")
    assert got.keys() == {"~/views/right/alpha", "/tf_static", "~/frame_info"} and drawn == ["right"]


def test_the_world_frame_is_used_only_where_it_is_known_and_near():
    gaussians, pose = spots([(1, 0, 0)], [0]), make_pose(rotation_from_rpy(0, 0, np.pi / 2), (100, 0, 0))
    cloud = sent(frame_messages(gaussians, pose, cloud_frame="world"))["~/gaussians"]
    assert cloud.header.frame_id == "odom" and columns(cloud, *"xyz")[0] == pytest.approx([100, 1, 0])
    for pose, cause in ((None, "not known"), (make_pose(np.eye(3), (5e5, 4e6, 0)), "float32")):
        with pytest.raises(InputError, match=cause):
            sent(frame_messages(gaussians, pose, cloud_frame="world"))


def test_cameras_never_share_a_topic():
    assert sum("ambiguity" in topic for topic in topic_types(["前", "後", "a b", "a_b"], [])) == 4


def test_view_settings():
    assert TopicSettings(view={"chase": {"width": 10}}).view["chase"].xyz == TopicSettings().view["chase"].xyz
    huge = {"view": {"chase": {"width": 8000, "height": 8000}}}
    both = {"view": {"chase": {"frame": "a", "pose_topic": "b"}}}
    for values in (
        {"views": ["../x"]},
        {"views": 3},
        {"view": 3},
        {"view": {"left": {"pose_topic": "a b"}}},
        huge,
        both,
    ):
        with pytest.raises(InputError):
            parse_settings(TopicSettings, values, "test")


@pytest.mark.parametrize("kind", [kinds.GAUSSIAN_CLOUD, kinds.FRAME_INFO])
def test_our_types_are_those_of_the_msg_files(kind):
    path = Path(__file__).parents[2] / f"{kind.removeprefix('focusgs_ros/')}.msg"
    assert get_types_from_msg(path.read_text(), kind)[kind] == typestore().fielddefs[kind]


@pytest.mark.gpu
def test_payloads_packed_on_the_gpu_equal_those_from_the_cpu():
    messages = frame_messages(random_gaussians(), preview_points=50)
    on_cpu, on_gpu = sent(messages), sent(replace(messages, scene=messages.scene.to("cuda")))
    for topic in (topic for topic in on_cpu if "views" not in topic):
        assert kinds.serialize(on_cpu[topic]) == kinds.serialize(on_gpu[topic]), topic
