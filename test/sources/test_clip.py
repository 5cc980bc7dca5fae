import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from sources.made_up import HEIGHT, WIDTH, K, make_clip, picture, save_clip

from focusgs_core.errors import InputError
from focusgs_core.sources import find_clips, open_source
from focusgs_core.sources.clip_writer import write_clip


def test_a_clip_gives_what_was_written(tmp_path):
    frames = make_clip(tmp_path)
    source = open_source(tmp_path, with_depth=True)
    assert [len(source), len(list(source)), len(source[1:])] == [3, 3, 2]
    frame = source[-1]
    assert (frame.names, frame.stamp_ns, frame.place) == (("front", "left"), 1_700_000_002_100_000_000, None)
    np.testing.assert_array_equal(frame.vehicle_to_world, frames[2]["vehicle_to_world"])
    np.testing.assert_array_equal(frame.views[1].camera_to_vehicle, frames[2]["views"][1]["camera_to_vehicle"])
    np.testing.assert_array_equal(frame.views[1].image, picture(5))
    np.testing.assert_array_equal(frame.views[1].K, K)
    np.testing.assert_array_equal(frame.views[1].depth, np.full((18, 32), 10))
    with pytest.raises(IndexError):
        source[3]


def test_depth_files_are_left_alone_unless_asked_for(tmp_path):
    make_clip(tmp_path)
    (tmp_path / "front/depth.png").unlink()
    assert open_source(tmp_path)[0].views[0].depth is None


def test_clips_need_no_bag_library(tmp_path):
    make_clip(tmp_path)
    code = "import sys, focusgs_core as f; f.open_source(sys.argv[1])[0]; sys.exit('rosbags' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_clip_as_people_write_it_reads_the_same(tmp_path, encoding):
    frames = make_clip(tmp_path)
    clean = open_source(tmp_path)[0]
    frames[0] |= {"stamp": str(frames[0]["stamp"]), "place": 7, "weather": "pluie d'été", "timestamp_source": "gps"}
    frames[0]["vehicle_to_world"] = frames[0]["vehicle_to_world"][:3]
    frames[0]["views"][0] |= {"image": "front\\0.png", "K": K.ravel().tolist(), "mask": None, "depth": "", "D": [0] * 5}
    text = json.dumps({"frames": frames, "version": 1}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "clip.json").write_bytes(text.encode(encoding))
    frame = open_source(tmp_path / "clip.json", with_depth=True)[0]
    assert (frame.stamp_ns, frame.place) == (clean.stamp_ns, "7")
    np.testing.assert_array_equal(frame.vehicle_to_world, clean.vehicle_to_world)
    np.testing.assert_array_equal(frame.views[0].K, clean.views[0].K)
    np.testing.assert_array_equal(frame.views[0].image, clean.views[0].image)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": None}, "frame 1: camera left: K: missing, so it has no calibration"),
        ({"K": [[1, 0], [0, 1, 0]]}, "frame 1: camera left: K: must be rows of numbers"),
        ({"K": [0] * 9}, "frame 1: camera left has no calibration"),
        ({"K": K.T.tolist()}, "frame 1: camera left.*transposed"),
        ({"camera_to_vehicle": (2 * np.eye(4)).tolist()}, "frame 1: camera left: camera_to_vehicle is not"),
        ({"camera": "front"}, "frame 1: a frame has 2 cameras named front"),
        ({"Mask": "m.png"}, "frame 1: camera left: unknown key 'Mask'; did you mean 'mask'"),
        ({"D": [-0.3, 0, 0, 0]}, "frame 1: camera left: 'D' is not supported"),
        ({"image": "gone.png"}, r"gone.png \(frame 1, camera left, image\): No such file"),
        ({"mask": "clip.json"}, r"\(frame 1, camera left, mask\): corrupt"),
        ({"depth": "left/0.png"}, r"\(frame 1, camera left, depth\).*16-bit"),
    ],
)
def test_errors_name_frame_camera_and_field(tmp_path, change, message):
    frames = make_clip(tmp_path)
    frames[1]["views"][1] |= change
    save_clip(tmp_path, frames)
    with pytest.raises(InputError, match=message):
        open_source(tmp_path, with_depth=True)[1].decoded(8, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ('{"frames": [],}', "not valid JSON.*line 1"),
        ("[]", "has no frames"),
        ('{"frames": [3]}', "frame 0: must be an object"),
        ('{"frames": [{"views": []}]}', "frame 0: views"),
        ('{"frames": [{"views": [null]}]}', "frame 0: view 0: must be an object"),
        ('{"frames": [{"views": {"front": {}}}]}', "frame 0: views"),
    ],
)
def test_a_broken_clip_file_is_refused(tmp_path, text, message):
    (tmp_path / "clip.json").write_text(text)
    with pytest.raises(InputError, match=message):
        open_source(tmp_path)


def test_stamps_in_another_unit_are_refused(tmp_path):
    frames = make_clip(tmp_path)
    save_clip(tmp_path, [frames[0] | {"stamp": 1_700_000_000_000}])
    with pytest.raises(InputError, match="frame 0: stamp: must be in seconds"):
        open_source(tmp_path)


def test_a_folder_of_clips_opens_in_order_with_places_apart(tmp_path):
    make_clip(tmp_path / "b", xs=[0], places=["town"])
    make_clip(tmp_path / "a/2", xs=[0], places=["town"])
    make_clip(tmp_path / "a/1", xs=[0])
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_clips(tmp_path) == [tmp_path / "a/1", tmp_path / "a/2", tmp_path / "b"]
    assert [frame.place for frame in open_source(tmp_path)] == ["a/1", "a/2/town", "b/town"]


def test_what_is_no_source_says_why(tmp_path):
    with pytest.raises(InputError, match="gone does not exist"):
        open_source(tmp_path / "gone")
    (tmp_path / "notes.txt").write_text("hello")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match=r"is not a source.*clip\.json"):
            open_source(path)


def test_an_output_folder_named_street_does_not_hide_the_generated_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "street").mkdir()
    assert type(open_source("street")).__name__ == "StreetSource"
    make_clip(tmp_path / "street")
    assert open_source("street")[0].names == ("front", "left")


def test_a_written_clip_keeps_masks_sky_and_stamps(tmp_path):
    frames = make_clip(tmp_path / "a")
    mask = np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) % 3 > 0
    cv2.imwrite(str(tmp_path / "a/mask.png"), mask.astype(np.uint8))
    cv2.imwrite(str(tmp_path / "a/front/depth.png"), np.array([[65535], [0], [384]], np.uint16))
    frames[0]["views"][0]["mask"] = "mask.png"
    save_clip(tmp_path / "a", [frames[0] | {"stamp": "1700000000.000000001"}])
    write_clip(open_source(tmp_path / "a", with_depth=True), tmp_path / "b", HEIGHT, WIDTH)
    (frame,) = open_source(tmp_path / "b", with_depth=True)
    assert frame.stamp_ns == 1_700_000_000_000_000_001
    assert frame.views[0].depth[::12, 0].tolist() == [np.inf, 0, 1.5]
    np.testing.assert_array_equal(frame.views[0].mask, mask)
    np.testing.assert_array_equal(frame.views[0].image, picture(0))
