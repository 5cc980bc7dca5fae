"""A bag, played into the installed node, gives what `focusgs run` writes for it."""

import subprocess

import numpy as np
import pytest
from messages.readers import colors, columns, points
from ros.harness import Probe, Process, installed, stamp_ns
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, PointCloud2

from focusgs_core import load_gaussians
from focusgs_core.outputs.frame_files import read_record

FRAMES = 3


def focusgs(*words):
    subprocess.run([installed("focusgs"), *words], check=True)


def whole_pass(messages, stamps):
    """A pass of the loop that lost no frame; each frame is built on the one before."""
    passes = (messages[start : start + FRAMES] for start in range(len(messages)))
    return next((one for one in passes if [stamp_ns(message) for message in one] == list(stamps)), None)


@pytest.mark.parametrize("kind", ["nuscenes", "street"])
def test_the_node_publishes_what_run_writes(kind, dds, request, tmp_path):
    source = request.getfixturevalue("real_data") / kind if kind == "nuscenes" else kind
    bag, out = tmp_path / "bag", tmp_path / "out"
    focusgs("bag", source, "--out", bag, "--max-frames", str(FRAMES))
    focusgs("run", bag, "--out", out, "--device", "cpu", "--outputs", "ply", "--topics-bag")
    folders = {read_record(folder).stamp_ns: folder for folder in sorted(out.glob("0*"))}
    assert len(folders) == FRAMES

    car = ("--ros-args", "-r", "__ns:=/car", "-r", "~/views/left/image:=/car/moved/image_raw", "--")
    with (
        Probe("/car/focusgs") as probe,
        Process(installed("focusgs_node"), *car, device="cpu", use_sim_time=True, played=True) as node,
    ):
        clouds, left = probe.listen("gaussians", PointCloud2), probe.listen("/car/moved/image_raw", Image)
        clock = probe.listen("/clock", Clock)
        with Process(installed("focusgs_player"), *car, source=bag, loop=True, rate=0.2) as player:
            probe.until(lambda: whole_pass(clouds, folders) and whole_pass(left, folders), deadline_s=200)
            assert player.interrupt() == 0
        assert node.interrupt() == 0
        assert "Traceback" not in node.log + player.log and "camera moved" not in node.log
        assert {message.clock.sec for message in clock} >= {stamp // 10**9 for stamp in folders}

    clouds, left = whole_pass(clouds, folders), whole_pass(left, folders)
    for cloud in clouds:
        written = load_gaussians(folders[stamp_ns(cloud)] / "gaussians.ply")
        np.testing.assert_array_equal(columns(cloud, *"xyz"), written.means)
        np.testing.assert_array_equal(points(cloud)["source"], written.source)
        # The PLY stores the rest through logarithms and the like.
        np.testing.assert_allclose(columns(cloud, *(f"rot_{n}" for n in range(4))), written.quats, atol=1e-6)
        np.testing.assert_allclose(columns(cloud, *(f"scale_{n}" for n in range(3))), written.scales, 1e-5, 1e-8)
        np.testing.assert_allclose(points(cloud)["opacity"], written.opacities, atol=1e-5)
        np.testing.assert_allclose(colors(cloud), written.colors.clamp(0, 1) * 255, atol=0.501)

    live = {"/focusgs/gaussians": clouds, "/focusgs/views/left/image": left}
    with AnyReader([out / "topics"]) as reader:
        connections = [connection for connection in reader.connections if connection.topic in live]
        assert sum(connection.msgcount for connection in connections) == 2 * FRAMES
        for connection, _, data in reader.messages(connections):
            stored = reader.deserialize(data, connection.msgtype)
            twin = next(message for message in live[connection.topic] if stamp_ns(message) == stamp_ns(stored))
            assert np.array_equal(stored.data, twin.data)
