"""Parameters, their files and their manual; starting and stopping."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import rclpy
from ros.harness import Process, installed

from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.status import CameraStatus, RigStatus
from focusgs_core.outputs.messages.frame import topic_types
from focusgs_core.outputs.views import DEFAULT_VIEWS
from focusgs_ros.diagnostics import while_active
from focusgs_ros.parameters import Parameters, flatten
from focusgs_ros.settings import LIVE, NodeSettings

CHECKOUT = Path(__file__).parents[2]
MANUAL = (CHECKOUT / "docs/ros.md").read_text()


def settings_from(*words, **options):
    node = rclpy.create_node("focusgs", cli_args=["--ros-args", *map(str, words)], **options)
    try:
        return Parameters(node, NodeSettings).settings
    finally:
        node.destroy_node()


def parameter_table():
    rows = []
    for name, value, description in flatten(NodeSettings(cameras=["NAME"], views=["NAME"])):
        section = name.partition(".")[0]
        value = {"cameras": [""], "views": list(DEFAULT_VIEWS)}.get(name, value)
        shown = "the model's" if section == "ambiguity" else f"`{json.dumps(value)}`"
        rows.append(f"| `{name}` | {shown} | {'yes' if section in LIVE else ''} | {' '.join(description.split())} |")
    return "\n".join(rows)


def test_the_manual_lists_every_parameter_as_the_code_has_it():
    assert f"|\n{parameter_table()}\n\n" in MANUAL, f"docs/ros.md should hold:\n{parameter_table()}"


def test_the_manual_and_the_viewers_name_only_topics_that_exist():
    documented = set(re.findall(r"^\| `(~/[^`]+)`", MANUAL, re.MULTILINE))
    assert documented == {topic for topic in topic_types(["NAME"], ["NAME"]) if "~" in topic} | {"~/render"}
    for name in ("focusgs.rviz", "foxglove.json"):
        shown = re.findall(r"focusgs(/[\w/]+)", (CHECKOUT / "config" / name).read_text())
        assert shown and {f"~{topic}" for topic in shown} <= topic_types(["CAM_FRONT"], DEFAULT_VIEWS).keys()


@pytest.mark.parametrize("path", sorted(CHECKOUT.glob("config/*.yaml")), ids=lambda path: path.stem)
@pytest.mark.parametrize("namespace", ["/", "/car"])
def test_example_configs_mean_the_same_live_and_offline(dds, path, namespace):
    live, offline = settings_from("--params-file", path, namespace=namespace), IngestSettings.from_file(path)
    assert live.cameras == offline.cameras != ()
    assert [live.of_camera(name) for name in live.cameras] == [offline.of_camera(name) for name in live.cameras]


def test_a_badly_soiled_camera_is_a_warning():
    cameras = tuple(CameraStatus(name, "", "ok", "", 9, 9, 0, 0, 10.0, 0.0) for name in ("front", "rear"))
    counts = dict.fromkeys(("received", "processed", "dropped", "failed"), 0)
    work = SimpleNamespace(finished=[], model=SimpleNamespace(device="cpu"), soiled_shares={"rear": 0.25}, **counts)
    _, front, rear = while_active("focusgs", RigStatus(cameras, 9, 0, {}, 0, 0, "map", ()), work, {})
    assert (front.level, rear.level) == (front.OK, rear.WARN) and "25% of its picture" in rear.message


def test_a_file_from_windows_is_read(dds, tmp_path):
    path = tmp_path / "mes paramètres.yaml"
    path.write_bytes(b"\xef\xbb\xbffocusgs:\r\n  ros__parameters:\r\n    max_wait_s: 1\r\n    views: ['']\r\n")
    settings = settings_from("--params-file", path)
    assert (settings.max_wait_s, settings.views) == (1.0, ())


def test_a_misspelt_parameter_is_refused_and_a_foreign_one_is_not(dds):
    for wrong, right in (("base_fram", "base_frame"), ("view.chase.widht", "width"), ("camera.a.maks", "mask")):
        with pytest.raises(InputError, match=f"did you mean '{right}'"):
            settings_from("-p", f"{wrong}:=1")
    assert settings_from("-p", "wheel_radius:=0.3", "-p", "use_sim_time:=true") == NodeSettings()


@pytest.mark.parametrize(
    ("command", "parameters", "cause"),
    [
        ((sys.executable, "-m", "focusgs_ros.node"), {"model": "/no/such/model"}, "/no/such/model"),
        ((installed("focusgs_player"),), {"source": "/no/such/bag"}, "/no/such/bag"),
    ],
)
def test_a_failed_start_names_its_cause(dds, command, parameters, cause):
    with Process(*command, **parameters) as process:
        assert process.popen.wait(60) == 2
        assert cause in process.log and "Traceback" not in process.log


def test_ctrl_c_while_the_model_loads(probe):
    script = "import time, focusgs_ros.node as n; n.Pipeline = lambda *_: (print('busy', flush=True), time.sleep(600))"
    with Process(sys.executable, "-c", f"{script}; raise SystemExit(n.main())") as process:
        probe.until(lambda: "busy" in process.log)
        assert process.interrupt() == 0 and "Traceback" not in process.log
