import json

import pytest
from rosbags.rosbag2 import Reader, Writer

import focusgs_core as fgs

FRAME_STAMPS_NS = [100_000_000_000, 100_500_000_000, 101_000_000_000]


@pytest.fixture
def damaged_bag(focusgs, clip, tmp_path):
    """The clip as a bag, after `damage(topic, frame, data)` has had its way with each image message."""

    def make(damage):
        assert focusgs("bag", clip, "--out", tmp_path / "whole").code == 0
        with Reader(tmp_path / "whole") as reader, Writer(tmp_path / "damaged", version=8) as writer:
            copies = {
                old.id: writer.add_connection(
                    old.topic,
                    old.msgtype,
                    msgdef=old.msgdef.data,
                    rihs01=old.digest,
                    offered_qos_profiles=old.ext.offered_qos_profiles,
                )
                for old in reader.connections
            }
            for connection, time_ns, data in reader.messages():
                if connection.msgtype.endswith("Image"):
                    data = damage(connection.topic, FRAME_STAMPS_NS.index(time_ns), bytes(data))
                if data is not None:
                    writer.write(copies[connection.id], time_ns, data)
        return tmp_path / "damaged"

    return make


def without_its_end(data):
    return data.replace(b"\xff\xd9", b"\0\0")


def with_a_broken_table(data):
    """It looks whole until it is decoded."""
    start = data.index(b"\xff\xc4") + 5
    return data[:start] + b"\xfe" * 16 + data[start + 16 :]


@pytest.mark.parametrize("spoil", [without_its_end, with_a_broken_table])
def test_a_corrupt_image_costs_its_camera_one_frame(run, out, damaged_bag, caplog, spoil):
    def damage(topic, frame, data):
        return spoil(data) if frame == 1 or (frame == 2 and "back" in topic) else data

    bag = damaged_bag(damage)
    assert run("--video.path", "chase", "--video.seconds", 0.1, source=bag).code == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["frames"] == 2
    assert summary["dropped_images"] == {"front": 1, "back": 2} and "camera back" in caplog.text
    last = max(out.glob("0*"))
    assert [path.name for path in (last / "depth").iterdir()] == ["front.png"]
    assert len(fgs.load_gaussians(last / "gaussians.ply")) < len(fgs.load_gaussians(out / "000000/gaussians.ply"))
    assert run(source=bag).code == 0  # resumes


@pytest.mark.parametrize("damage", [lambda data: None, without_its_end, with_a_broken_table])
def test_no_frame_is_no_success_and_loses_nothing(run, out, damaged_bag, damage):
    assert run().code == 0
    before = (out / "summary.json").read_text()
    assert run("--overwrite", source=damaged_bag(lambda topic, frame, data: damage(data))).code == 2
    assert (out / "summary.json").read_text() == before and (out / "000002/gaussians.ply").exists()


@pytest.mark.parametrize(
    "text", ["ingest: {cameras: [back]}", "cameras: [back]", "/**: {ros__parameters: {cameras: [back], model: x}}"]
)
def test_a_config_picks_the_cameras(run, out, damaged_bag, tmp_path, text):
    (tmp_path / "rig.yaml").write_text(text)
    assert run("--config", tmp_path / "rig.yaml", source=damaged_bag(lambda topic, frame, data: data)).code == 0
    assert json.loads((out / "summary.json").read_text())["cameras"] == ["back"]


def test_bag_takes_the_same_rig_file(focusgs, damaged_bag, tmp_path):
    (tmp_path / "rig.yaml").write_text("cameras: [back]")
    bag = damaged_bag(lambda topic, frame, data: data)
    assert focusgs("bag", bag, "--out", tmp_path / "new", "--config", tmp_path / "rig.yaml").code == 0
    assert next(iter(fgs.open_source(tmp_path / "new"))).names == ("back",)


def test_ranks_split_a_bag(run, out, damaged_bag, monkeypatch):
    bag = damaged_bag(lambda topic, frame, data: data)
    for index, done in [(0, ["000000", "000001"]), (1, ["000000", "000001", "000002", "summary.json"])]:
        for name, value in {"RANK": index, "WORLD_SIZE": 2, "LOCAL_RANK": 0}.items():
            monkeypatch.setenv(name, str(value))
        assert run(source=bag).code == 0
        assert sorted(path.name for path in out.glob("[0s]*")) == done
