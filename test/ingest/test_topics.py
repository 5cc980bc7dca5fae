import pytest

from focusgs_core.ingest.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from focusgs_core.ingest.rig import RigIngest
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.topics import discover_cameras


def typed(names):
    def kind(name):
        return CAMERA_INFO if name.endswith("info") else COMPRESSED_IMAGE if "compressed" in name else IMAGE

    return {name: kind(name) for name in names.split()}


def found(names, **settings):
    return {camera.name: camera.image for camera in discover_cameras(typed(names), IngestSettings(**settings))}


@pytest.mark.parametrize(
    ("name", "image", "others"),
    [
        ("CAM_FRONT", "/CAM_FRONT/compressed", "/CAM_FRONT/camera_info"),
        ("cam_front", "/cam_front/raw", ""),
        ("camera", "/image_raw", "/camera_info"),
        (
            "front",
            "/front/image_raw/compressed",
            "/front/camera_info /front/image_raw /front/image_raw/compressedDepth",
        ),
        ("front", "/front/image_raw", "/front/camera_info /front/image_mono /front/image_rect /front/overlay"),
        ("camera0", "/s/camera0/image_rect_color", "/s/camera0/camera_info /s/camera0/image_raw/compressed"),
        ("front", "/front/image_raw", "/front/camera_info /detector/annotated_image /lanes/debug/image_raw"),
        ("front", "/cameras/front_image", "/cameras/front_camera_info"),
        ("d455", "/d455/color/image_raw", "/d455/color/camera_info /d455/aligned_depth_to_color/image_raw"),
        ("d455", "/d455/color/image_raw", "/d455/infra1/image_rect_raw /d455/infra1/camera_info /d455/depth/image_raw"),
        ("depth_cam", "/depth_cam/rgb/image", "/depth_cam/rgb/camera_info /depth_cam/depth/image"),
    ],
)
def test_one_topic_a_camera(name, image, others):
    assert found(f"{image} {others}") == {name: image}


@pytest.mark.parametrize("node", ["/focusgs", "/car1/splats", "/rgb"])
@pytest.mark.parametrize("camera", ["front", "front_color", "rgb"])
def test_our_outputs_are_never_cameras(node, camera):
    outputs = f"ambiguity/{camera} depth/{camera}/image depth/{camera}/camera_info views/chase/image views/chase/alpha"
    outputs += " views/chase/depth views/chase/camera_info views/chase/image/compressed"
    assert found(" ".join(f"{node}/{name}" for name in outputs.split())) == {}


def test_names_that_would_collide():
    assert list(found("/a/cam0/image /b/cam0/image /zed/left/image /zed/right/image")) == [
        "a_cam0",
        "b_cam0",
        "zed_left",
        "zed_right",
    ]


def test_settings_choose_rename_and_order():
    names = "/a/image /a/camera_info /b/image /b/camera_info /c/image /c/image/compressed /c/camera_info"
    own = {"rear": {"image_topic": "c/image"}}
    assert found(names, camera=own) == {"a": "/a/image", "b": "/b/image", "rear": "/c/image"}
    assert list(found(names, camera=own, cameras=["rear", "a"])) == ["rear", "a"]


def test_too_many_cameras_and_absent_ones_are_named():
    ingest = RigIngest()
    ingest.discover(typed(" ".join(f"/cam{index}/image" for index in range(40))))
    assert len(ingest.status().cameras) == 32
    assert "limit of 32" in ingest.status().problems[0]
    assert "camera.rear.image_topic" in RigIngest(IngestSettings(cameras=["rear"])).status().problems[0]
