"""A small drive with nuScenes timing, known in closed form, and the messages that tell of it."""

from dataclasses import dataclass, replace
from itertools import accumulate, cycle, islice

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from focusgs_core.geometry.poses import camera_pose, make_pose
from focusgs_core.ingest.messages import COMPRESSED_IMAGE, IMAGE, ODOMETRY
from focusgs_core.ingest.rig import RigIngest
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.outputs.bag_messages import build, camera_info, header, transforms

MS = 1_000_000
START = 1_533_151_603_000 * MS
SIZE = 18, 32
K = np.array([[25.0, 0, 16.3], [0, 25.0, 9.8], [0, 0, 1]])
# Heading in degrees, and delay in ms.
RIG = {
    "CAM_FRONT_LEFT": (55, 0),
    "CAM_FRONT": (0, 7.6),
    "CAM_FRONT_RIGHT": (-55, 15.5),
    "CAM_BACK_RIGHT": (-110, 23.0),
    "CAM_BACK": (180, 32.7),
    "CAM_BACK_LEFT": (110, 42.6),
}
MOUNTS = {
    name: camera_pose((1 + 0.7 * np.cos(yaw), 0.5 * np.sin(yaw), 1.5), yaw=yaw)
    for name, yaw in zip(RIG, np.radians([heading for heading, _ in RIG.values()]), strict=True)
}


@dataclass(frozen=True)
class Sent:
    time_ns: int
    topic: str
    message: object


def vehicle_to_world(stamp_ns):
    """15 m/s in a line while turning steadily, which interpolation gives exactly."""
    seconds = (stamp_ns - START) / 1e9
    return make_pose(Rotation.from_euler("z", 0.3 + 0.2 * seconds).as_matrix(), (400 + 12 * seconds, 9 * seconds, 0))


def sweep_stamps(count, gaps=(100, 100, 50)):
    starts = accumulate(islice(cycle(gaps), count - 1), initial=0)
    return [{name: START + round((start + delay) * MS) for name, (_, delay) in RIG.items()} for start in starts]


def pixels(name, sweep):
    """Smooth, and different for each camera and sweep."""
    corners = np.random.default_rng([list(RIG).index(name), sweep]).integers(0, 256, (2, 2, 3), np.uint8)
    return cv2.resize(corners, SIZE[::-1])


def raw_image(stamp_ns, frame, array, encoding="bgr8", **changes):
    fields = {"height": array.shape[0], "width": array.shape[1], "step": array[0].nbytes, "is_bigendian": 0} | changes
    data = np.frombuffer(array.tobytes(), np.uint8)
    return build(IMAGE, header=header(stamp_ns, frame), encoding=encoding, data=data, **fields)


def compressed_image(stamp_ns, frame, array, text="jpeg", codec=".jpg"):
    data = cv2.imencode(codec, array, [cv2.IMWRITE_JPEG_QUALITY, 98] * (codec == ".jpg"))[1].ravel()
    return build(COMPRESSED_IMAGE, header=header(stamp_ns, frame), format=text, data=data)


def info(stamp_ns=0, frame="", K=K, size=SIZE, **changes):
    arrays = {key: np.array(value, float).ravel() if key in "kdrp" else value for key, value in changes.items()}
    return replace(camera_info(header(stamp_ns, frame), np.asarray(K, float), size), **arrays)


def ego(stamp_ns, world="map"):
    return transforms(stamp_ns, [(world, "base_link", vehicle_to_world(stamp_ns))])


def odometry(stamp_ns, child="base_link", pose=None):
    pose = vehicle_to_world(stamp_ns) if pose is None else pose
    point = build("geometry_msgs/msg/Point", *pose[:3, 3])
    turn = build("geometry_msgs/msg/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    still = build("geometry_msgs/msg/Twist", *[build("geometry_msgs/msg/Vector3", 0.0, 0.0, 0.0)] * 2)
    return build(
        ODOMETRY,
        header(stamp_ns, "map"),
        child,
        build("geometry_msgs/msg/PoseWithCovariance", build("geometry_msgs/msg/Pose", point, turn), np.zeros(36)),
        build("geometry_msgs/msg/TwistWithCovariance", still, np.zeros(36)),
    )


def static(mounts=MOUNTS):
    return transforms(0, [("base_link", name, mount) for name, mount in mounts.items()])


def drive(count=20, gaps=(100, 100, 50)):
    """A tidy graph: static mounts, the vehicle at 50 Hz, and each camera's CameraInfo just after its image."""
    sweeps = sweep_stamps(count, gaps)
    sent = [Sent(START - 50 * MS, "/tf_static", static())]
    sent += [Sent(t, "/tf", ego(t)) for t in range(START - 40 * MS, max(sweeps[-1].values()) + 40 * MS, 20 * MS)]
    for sweep, stamps in enumerate(sweeps):
        for name, t in stamps.items():
            sent.append(Sent(t, f"/{name}/image_raw", raw_image(t, name, pixels(name, sweep)[..., ::-1])))
            sent.append(Sent(t, f"/{name}/camera_info", info(t, name)))
    return in_order(sent)


def in_order(sent):
    return sorted(sent, key=lambda one: one.time_ns)


def without(sent, part):
    return [one for one in sent if part not in one.topic]


def changed(sent, part, change):
    return [replace(one, message=change(one.message)) if part in one.topic else one for one in sent]


def play(sent, keep_order=False, **settings):
    """(frames, warnings, status), as the node would have them once the graph has gone quiet."""
    warnings, frames = [], []
    ingest = RigIngest(IngestSettings(**settings), keep_order=keep_order, warn=warnings.append)
    ingest.discover({one.topic: one.message.__msgtype__ for one in sent})
    for one in sent:
        frames += ingest.add(one.topic, one.message, one.time_ns)
    return frames + ingest.finish(), warnings, ingest.status()


def assert_true_to_the_drive(frames, sweeps, pixel_error=0, moving=True, pose_error=1e-9):
    assert len(frames) == len(sweeps)
    for sweep, (frame, stamps) in enumerate(zip(frames, sweeps, strict=True)):
        assert len(frame.views) == len(RIG)
        for view in frame.views:
            name = view.name.upper()
            assert np.abs(view.image.astype(int) - pixels(name, sweep)).mean() <= pixel_error
            np.testing.assert_allclose(view.K, K)
            found = frame.vehicle_to_world @ view.camera_to_vehicle if moving else view.camera_to_vehicle
            truth = vehicle_to_world(stamps[name]) @ MOUNTS[name] if moving else MOUNTS[name]
            np.testing.assert_allclose(found, truth, atol=pose_error, rtol=0)


def assert_same_frames(found, expected, tolerance=0):
    assert len(found) == len(expected)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.names, ours.place) == (theirs.names, theirs.place)
        assert (ours.vehicle_to_world is None) == (theirs.vehicle_to_world is None)
        if theirs.vehicle_to_world is not None:
            np.testing.assert_allclose(ours.vehicle_to_world, theirs.vehicle_to_world, atol=tolerance, rtol=0)
        for a, b in zip(ours.views, theirs.views, strict=True):
            np.testing.assert_allclose(a.camera_to_vehicle, b.camera_to_vehicle, atol=tolerance, rtol=0)
            np.testing.assert_allclose(a.K, b.K, atol=tolerance, rtol=0)
            assert np.array_equal(a.mask, b.mask)
            size = [side // 2 for side in b.picture.size]
            assert np.array_equal(a.picture.read(*size), b.picture.read(*size))
