from rosbags.highlevel import AnyReader

from focusgs_core.cli.main import main
from focusgs_core.model import build_model, load_config, save_model
from focusgs_core.outputs.messages.frame import topic_types
from focusgs_core.outputs.views import DEFAULT_VIEWS


def read(path):
    with AnyReader([path]) as reader:
        rows = list(reader.messages())
        infos = [reader.deserialize(data, one.msgtype) for one, _, data in rows if one.topic.endswith("frame_info")]
    return [(one.topic, one.msgtype, time_ns, bytes(data)) for one, time_ns, data in rows], infos


def test_the_bag_has_every_topic_of_every_frame_and_is_the_same_each_time(tmp_path):
    save_model(build_model(load_config("tiny")), tmp_path / "model")
    out = tmp_path / "out"
    run = [
        "run",
        "street",
        "--out",
        str(out),
        "--model",
        str(tmp_path / "model"),
        "--device",
        "cpu",
        "--outputs",
        "ply",
    ]
    assert main([*run, "--max-frames", "1"]) == 0
    assert main([*run, "--max-frames", "2", "--topics-bag"]) == 0
    rows, infos = read(out / "topics")
    assert [info.processed for info in infos] == [1, 2]
    offered = topic_types(infos[0].cameras, DEFAULT_VIEWS).items()
    each_frame = [(f"/focusgs{topic[1:]}", kind) for topic, kind in offered if topic.startswith("~")]
    assert sorted(row[:2] for row in rows if row[0] != "/tf_static") == sorted(2 * each_frame)

    assert main([*run, "--max-frames", "2", "--topics-bag"]) == 0
    assert read(out / "topics")[0] == rows
    # It does not outlive the results that it belongs to.
    assert main([*run, "--max-frames", "1", "--overwrite"]) == 0
    assert not (out / "topics").exists()
