"""These need parts of ROS that do not come as wheels."""

import sys
from pathlib import Path

import pytest
from focusgs_ros.msg import FrameInfo
from ros.cameras import Vehicle
from ros.harness import Probe, Process, installed

from focusgs_core.cli.main import main

CHECKOUT = Path(__file__).parents[2]


def test_launch_plays_a_bag_with_a_parameter_file_in_a_namespace(dds, tiny_model, tmp_path):
    pytest.importorskip("ros2launch")
    bag, parameters = tmp_path / "ma conduite", tmp_path / "rig.yaml"
    assert main(["bag", "street", "--out", str(bag), "--max-frames", "2"]) == 0
    named = "{ahead: {image_topic: /front/image_raw/compressed}}"
    parameters.write_text(f"/**/focusgs:\n  ros__parameters:\n    cameras: [ahead, back]\n    camera: {named}\n")
    arguments = f"bag:={bag}", "loop:=true", f"model:={tiny_model}", f"params_file:={parameters}", "namespace:=car"
    with (
        Probe("/car/focusgs") as probe,
        Process("ros2", "launch", "focusgs_ros", "focusgs.launch.py", *arguments) as launch,
    ):
        infos = probe.listen("frame_info", FrameInfo)
        probe.until(lambda: len(infos) > 2)
        assert infos[-1].cameras == ["ahead", "back"]
        assert launch.interrupt() == 0 and launch.log.count("finished cleanly") == 2


def test_the_example_consumer_reads_our_topics(probe, tiny_model):
    pytest.importorskip("cv_bridge")
    pytest.importorskip("sensor_msgs_py")
    vehicle = Vehicle(probe).plug_in().mount()
    with (
        Process(installed("focusgs_node"), model=tiny_model),
        Process(sys.executable, CHECKOUT / "examples/consumer.py") as consumer,
    ):
        probe.until(
            lambda: "the lane is free" in consumer.log and "the cameras saw" in consumer.log,
            lambda: (vehicle.sweep(), probe.spin(0.2)),
        )
