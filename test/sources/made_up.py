"""Small data sets in the real formats."""

import hashlib
import json
from contextlib import ExitStack

import cv2
import numpy as np
import torch

from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose, make_pose, quaternion_from_rotation

HEIGHT, WIDTH = 36, 64
K = intrinsics_from_fov(1.2, HEIGHT, WIDTH)
YAWS = {"FRONT": 0, "FRONT_RIGHT": -1, "FRONT_LEFT": 1, "BACK": 3.14, "BACK_LEFT": 2, "BACK_RIGHT": -2}
MOUNTS = {f"CAM_{name}": camera_pose((1, 0, 1.5), yaw=yaw) for name, yaw in YAWS.items()}
MOUNTS["LIDAR_TOP"] = make_pose(np.eye(3), (1, 0, 2))
START_US = 1_533_000_000_000_000


def picture(seed, height=HEIGHT, width=WIDTH):
    return cv2.resize(np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8), (width, height))


def make_clip(folder, xs=(0, 1, 2), places=None):
    """Two cameras that drive along x. Returns the frames of clip.json."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = []
    for number, x in enumerate(xs):
        views = []
        for side, name in enumerate(("front", "left")):
            (folder / name).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / name / f"{number}.png"), picture(2 * number + side)[..., ::-1])
            cv2.imwrite(str(folder / name / "depth.png"), np.full((18, 32), 10 * 256, np.uint16))
            mount = camera_pose((1, 0, 1.5), yaw=side).tolist()
            files = {"image": f"{name}/{number}.png", "depth": f"{name}/depth.png"}
            views.append({"camera": name, "K": K.tolist(), "camera_to_vehicle": mount} | files)
        pose = make_pose(np.eye(3), (x, 0, 0)).tolist()
        place = {"place": places[number]} if places else {}
        frames.append({"stamp": 1_700_000_000.1 + number, "vehicle_to_world": pose, "views": views} | place)
    save_clip(folder, frames)
    return frames


def save_clip(folder, frames):
    (folder / "clip.json").write_text(json.dumps({"frames": frames}))


def token(*parts):
    return hashlib.md5(repr(parts).encode()).hexdigest()


def make_nuscenes(root, speeds, key_frames=4, files=("samples", "sweeps"), version="v1.0-trainval", radars=1):
    """`speeds` maps a scene's number to its m/s along x. Cameras run at 12 Hz, the LiDAR at 20 and radars at 14.

    `files` lists the folders that get files; "first" stands for just two pictures of each scene.
    """
    (root / version).mkdir(parents=True)
    (root / "map.png").touch()
    mounts = MOUNTS | {f"RADAR_{number}": np.eye(4) for number in range(radars)}
    names = "sensor calibrated_sensor scene sample sample_data ego_pose log map"
    names += " category attribute visibility instance sample_annotation"
    with ExitStack() as stack:
        tables = {name: stack.enter_context((root / version / f"{name}.json").open("w")) for name in names.split()}

        def add(table, **row):
            tables[table].write(("," if table in started else "[") + json.dumps(row) + "\n")
            started.add(table)

        started = set()
        add("log", token="log")
        add("map", token="map", log_tokens=["log"], filename="map.png")
        for channel in mounts:
            modality = channel.split("_")[0].lower().replace("cam", "camera")
            add("sensor", token=token(channel), channel=channel, modality=modality)
        for scene, speed in speeds.items():
            _add_scene(add, root, scene, speed, key_frames, files, mounts)
        for name, table in tables.items():
            table.write("]" if name in started else "[]")
    return root


def _add_scene(add, root, scene, speed, key_frames, files, mounts):
    start = START_US + scene * 10**8
    add("scene", token=token(scene), name=f"scene-{scene:04}", log_token="log")
    for key in range(key_frames):
        add("sample", token=token(scene, key), scene_token=token(scene), timestamp=start + key * 500_000)
    for number, (channel, mount) in enumerate(mounts.items()):
        is_camera, calibration = channel.startswith("CAM"), token(scene, channel)
        pose = {"rotation": quaternion_from_rotation(mount[:3, :3]).tolist(), "translation": mount[:3, 3].tolist()}
        intrinsics = K.tolist() if is_camera else []
        add("calibrated_sensor", token=calibration, sensor_token=token(channel), camera_intrinsic=intrinsics, **pose)
        per_key = {"CAM": 6, "LID": 10, "RAD": 7}[channel[:3]]
        for step in range((key_frames - 1) * per_key + 1):
            stamp, own = start + step * 500_000 // per_key + 8000 * min(number, 5), token(scene, channel, step)
            kind = "sweeps" if step % per_key else "samples"
            name = f"{kind}/{channel}/n008-2018-08-01-15-16-36-0400__{channel}__{stamp}.{'jpg' if is_camera else 'bin'}"
            where = [speed * (stamp - start) / 1e6, 1180.980332035968, 0.0]
            add("ego_pose", token=own, timestamp=stamp, rotation=[1.0, 0.0, 0.0, 0.0], translation=where)
            links = {"sample_token": token(scene, -(-step // per_key)), "ego_pose_token": own, "prev": own, "next": own}
            links |= {"token": own, "calibrated_sensor_token": calibration}
            about = {"fileformat": name[-3:], "height": HEIGHT, "width": WIDTH, "is_key_frame": kind == "samples"}
            add("sample_data", timestamp=stamp, filename=name, **links, **about)
            if (kind in files or ("first" in files and number == 0 and step < 2)) and not channel.startswith("RADAR"):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(_JPEG if is_camera else _lidar_of_a_wall(100 - where[0]))


def _lidar_of_a_wall(ahead_m):
    """The wall stands at x = 100 m in the world."""
    return np.array([[ahead_m - 1, y, 0, 0, 0] for y in (-5, 0, 5)], np.float32).tobytes()


_JPEG = cv2.imencode(".jpg", picture(0))[1].tobytes()


def make_real_estate(root, stage, keys, frame_count=60, size=(360, 640)):
    """Each scene's camera moves 0.01 to its right in each frame."""
    (root / stage).mkdir(parents=True)
    encoded = torch.from_numpy(cv2.imencode(".png", picture(1, *size))[1])
    cameras = torch.tensor([[0.5, 0.9, 0.5, 0.5, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 3.0]]).repeat(frame_count, 1)
    cameras[:, 9] = -0.01 * torch.arange(frame_count)
    scene = {"url": "", "timestamps": torch.arange(frame_count), "cameras": cameras, "images": [encoded] * frame_count}
    torch.save([scene | {"key": key} for key in keys], root / stage / "000000.torch")
    (root / stage / "index.json").write_text(json.dumps(dict.fromkeys(keys, "000000.torch")))
    return root
