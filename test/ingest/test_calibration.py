import cv2
import numpy as np
import pytest
from ingest.drive import MOUNTS, START, Sent, info, play, raw_image, static
from scipy.spatial.transform import Rotation

from focusgs_core.errors import InputError
from focusgs_core.ingest.calibration import Intrinsics
from focusgs_core.outputs.bag_messages import build

K = np.array([[260.0, 0, 203], [0, 262, 115], [0, 0, 1]])
P = np.array([[230.0, 0, 198, 0], [0, 231, 110, 0], [0, 0, 1, 0]])
SIZE = 225, 400
POINT = np.array([0.55, -0.3, 1])
LENSES = {
    "plumb_bob": [-0.3, 0.05, 0.002, -0.001, 0],
    "rational_polynomial": [0.4, -0.1, 0.001, 0, 0.01, 0.8, -0.05, 0.02],
    "equidistant": [0.05, -0.02, 0.01, 0],
}


def marker(x, y):
    rows, columns = np.indices(SIZE)
    return (255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 18)).astype(np.uint8)


def view_of(message, picture, leaf="image_raw", **settings):
    sent = [Sent(START, "/tf_static", static()), Sent(START, "/front/camera_info", message)]
    sent.append(Sent(START, f"/front/{leaf}", raw_image(START, "CAM_FRONT", picture, "mono8")))
    return play(sent, **settings)[0][0].views[0]


def assert_marker_is_at_the_point(view):
    for size in SIZE, (90, 160):
        moments = cv2.moments(view.picture.read(*size)[..., 0])
        pixel = view.K_at(*size) @ view.camera_to_vehicle[:3, :3].T @ MOUNTS["CAM_FRONT"][:3, :3] @ POINT
        np.testing.assert_allclose(
            np.array([moments["m10"], moments["m01"]]) / moments["m00"], pixel[:2] / pixel[2], atol=0.3
        )


@pytest.mark.parametrize("model", LENSES)
def test_raw_is_undistorted_and_its_rectified_twin_is_not(model):
    turn = Rotation.from_euler("y", 0.04).as_matrix()
    message = info(K=K, size=SIZE, distortion_model=model, d=LENSES[model], p=P, r=turn)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    raw = marker(*project(POINT[None, None], np.zeros(3), np.zeros(3), K, np.array(LENSES[model], float))[0].ravel())
    assert_marker_is_at_the_point(view_of(message, raw))

    x, y, z = P[:, :3] @ turn @ POINT
    assert_marker_is_at_the_point(view_of(message, marker(x / z, y / z), "image_rect_color"))
    assert_marker_is_at_the_point(view_of(message, marker(x / z, y / z), camera={"front": {"rectified": "rectified"}}))


@pytest.mark.parametrize("r", [[1, 0, 0] * 3, [0] * 9, [np.nan] * 9])
@pytest.mark.parametrize("leaf", ["image_raw", "image_rect"])
def test_a_broken_r_and_an_empty_p_are_passed_over(r, leaf):
    view = view_of(info(K=K, size=SIZE, r=r, p=[0] * 12, d=[], distortion_model=""), marker(0, 0), leaf)
    np.testing.assert_allclose(view.K, K)
    np.testing.assert_allclose(view.camera_to_vehicle, MOUNTS["CAM_FRONT"], atol=1e-12)


@pytest.mark.parametrize("k1", [0.3, -0.9])
def test_what_the_lens_never_saw_is_masked(k1):
    mask = view_of(info(K=K, size=SIZE, d=[k1, 0, 0, 0, 0]), marker(0, 0)).mask
    assert (mask[0, 0], mask[-1, -1], mask[112, 200]) == (False, False, True)


@pytest.mark.parametrize("shared", [True, False])
def test_a_stereo_baseline_counts_only_when_the_frame_is_shared(shared):
    right = MOUNTS["CAM_FRONT"].copy()
    right[1, 3] -= 0.5
    sent = [Sent(START, "/tf_static", static({"left": MOUNTS["CAM_FRONT"], "right": right}))]
    for side, baseline in ("left", 0), ("right", 0.5):
        sent.append(Sent(START, f"/{side}/camera_info", info(K=K, size=SIZE, p=np.c_[K, [-260 * baseline, 0, 0]])))
        sent.append(
            Sent(START, f"/{side}/image_rect", raw_image(START, "left" if shared else side, marker(0, 0), "mono8"))
        )
    np.testing.assert_allclose(play(sent)[0][0].views[1].camera_to_vehicle, right, atol=1e-12)


def test_roi_and_binning_and_a_resized_image():
    full = [[1266, 0, 816], [0, 1266, 492], [0, 0, 1]]
    roi = build(
        "sensor_msgs/msg/RegionOfInterest", x_offset=200, y_offset=100, height=600, width=1200, do_rectify=False
    )
    message = info(K=full, size=(900, 1600), roi=roi, binning_x=2, binning_y=2)
    found = Intrinsics.from_message(message).for_image((300, 600), rectified=False)[0]
    np.testing.assert_allclose(found, [[633, 0, 307.75], [0, 633, 195.75], [0, 0, 1]])
    found = Intrinsics.from_message(info(K=full, size=(900, 1600))).for_image((450, 800), rectified=False)[0]
    np.testing.assert_allclose(found, [[633, 0, 407.75], [0, 633, 245.75], [0, 0, 1]])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"k": np.full(9, np.nan)}, "not calibrated"),
        ({"k": K.T}, "transposed"),
        ({"k": K / [[400], [225], [1]]}, "in pixels"),
        ({"k": K * [[4], [4], [1]]}, "another size"),
        ({"height": 300}, "another shape"),
        ({"d": [0.1], "distortion_model": "double_sphere"}, "double_sphere"),
        ({"d": [0.1] * 5, "distortion_model": "equidistant"}, "does not fit"),
    ],
)
def test_a_calibration_that_cannot_be_right(changes, words):
    with pytest.raises(InputError, match=words):
        Intrinsics.from_message(info(K=K, size=SIZE, **changes)).for_image(SIZE, rectified=False)
