import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from focusgs_core.errors import InputError
from focusgs_core.geometry import Cameras, CameraView, Gaussians, poses
from focusgs_core.geometry.cameras import intrinsics_from_fov, resize_matrix
from focusgs_core.geometry.pictures import resize_depth
from focusgs_core.geometry.quaternions import quaternions_from_rotations

HALF_TURNS = Rotation.from_rotvec(np.pi * np.vstack([np.eye(3), [0.6, 0.8, 0]]))
ROTATIONS = Rotation.concatenate([Rotation.random(50, random_state=0), HALF_TURNS])


def wxyz(rotation):
    return np.roll(rotation.as_quat(), 1, axis=-1)


def test_rotations_agree_with_scipy():
    batched = quaternions_from_rotations(torch.tensor(ROTATIONS.as_matrix())).numpy()
    for rotation, from_torch in zip(ROTATIONS, batched, strict=True):
        matrix = rotation.as_matrix()
        assert np.allclose(poses.rotation_from_quaternion(3 * wxyz(rotation)), matrix)
        assert np.allclose(poses.rotation_from_rpy(*rotation.as_euler("xyz")), matrix)
        assert abs(poses.quaternion_from_rotation(matrix) @ wxyz(rotation)) == pytest.approx(1)
        assert abs(from_torch @ wxyz(rotation)) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_projection_agrees_with_opencv_and_undoes_unprojection(seed):
    rng = np.random.default_rng(seed)
    pose = poses.make_pose(ROTATIONS[seed].as_matrix(), rng.normal(size=3))
    K = np.array([[30.0, 0, 9], [0, 25, 7], [0, 0, 1]])
    cameras = Cameras.from_arrays([K], [pose], 12, 20)
    depth = torch.tensor(rng.uniform(1, 50, (1, 12, 20)), dtype=torch.float32)
    points = cameras.unproject(depth)[0].flatten(1)
    pixels, found_depth = cameras.project(points)
    back = poses.invert_pose(pose)
    expected, _ = cv2.projectPoints(
        points.T.double().numpy().copy(), cv2.Rodrigues(back[:3, :3])[0], back[:3, 3], K, None
    )
    assert np.allclose(pixels[0].T, expected[:, 0], atol=1e-3)
    assert np.allclose(pixels[0].view(2, 12, 20), np.mgrid[:12, :20][::-1], atol=1e-3)
    assert torch.allclose(found_depth, depth.flatten(1), rtol=1e-5)


def test_resizing_keeps_the_field_of_view():
    K = intrinsics_from_fov(1.2, 90, 160)
    assert np.allclose(resize_matrix((90, 160), (9, 16)) @ K, intrinsics_from_fov(1.2, 9, 16))
    assert np.allclose(
        Cameras.from_arrays([K], [np.eye(4)], 90, 160).resized(9, 16).K[0], intrinsics_from_fov(1.2, 9, 16)
    )


def test_moved_gaussians_turn_with_their_frame():
    count = len(ROTATIONS)
    means = torch.randn(count, 3, generator=torch.Generator().manual_seed(0))
    ones = torch.ones(count, 3)
    cloud = Gaussians(means, torch.tensor(wxyz(ROTATIONS)).float(), ones, ones[:, 0], ones, ones[:, 0].byte())
    moved = cloud.moved(poses.make_pose(ROTATIONS[3].as_matrix(), [1, 2, 3]))
    assert np.allclose(moved.means, ROTATIONS[3].apply(means.numpy()) + np.array([1, 2, 3]), atol=1e-5)
    assert np.allclose(np.abs((moved.quats.numpy() * wxyz(ROTATIONS[3] * ROTATIONS)).sum(1)), 1, atol=1e-5)


def test_sparse_depth_keeps_the_nearest_measurement_of_each_pixel():
    rng = np.random.default_rng(0)
    depth = (rng.uniform(1, 80, (47, 83)) * (rng.random((47, 83)) < 0.1)).astype(np.float32)
    expected = np.full((14, 20), np.inf, np.float32)
    rows, columns = depth.nonzero()
    at = ((rows + 0.5) * 14 / 47).astype(int), ((columns + 0.5) * 20 / 83).astype(int)
    np.minimum.at(expected, at, depth[rows, columns])
    assert np.array_equal(resize_depth(depth, 14, 20), np.where(np.isinf(expected), 0, expected))


@pytest.mark.parametrize(
    ("K", "pose", "cause"),
    [
        (np.zeros((3, 3)), np.eye(4), "no calibration"),
        (intrinsics_from_fov(1, 4, 4).T, np.eye(4), "transposed"),
        (intrinsics_from_fov(1, 4, 4), np.diag([1, 1, -1, 1]), "camera_to_vehicle"),
    ],
)
def test_an_impossible_calibration_names_its_camera(K, pose, cause):
    with pytest.raises(InputError, match=f"left.*{cause}"):
        CameraView.from_array("left", np.zeros((4, 4, 3), np.uint8), K, pose)
