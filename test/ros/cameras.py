"""Camera drivers and a localiser, as a vehicle has them, written with rclpy's own messages."""

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from ros.harness import LATCHED
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

NAMES = ("front", "left", "rear")
SPEED_M_S = 15.0
START_NS = 1000 * 10**9
RED = (200, 20, 20)


def header(stamp_ns, frame):
    return Header(stamp=Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9), frame_id=frame)


def transform(parent, child, xyz, stamp_ns=0, rotation=None):
    message = TransformStamped(header=header(stamp_ns, parent), child_frame_id=child)
    where, turn = message.transform.translation, message.transform.rotation
    where.x, where.y, where.z = map(float, xyz)
    turn.x, turn.y, turn.z, turn.w = (rotation or Rotation.identity()).as_quat().tolist()
    return message


def jpeg(rgb):
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


class Vehicle:
    """Drives along x. Its cameras look outward and fire one after the other."""

    def __init__(self, node, names=NAMES, size=(56, 96), period_s=0.1, prefix="", raw=(), image_qos=5, info_qos=5):
        self.node, self.names, self.size, self.prefix, self.raw = node, names, size, prefix, raw
        self.period_ns, self.stagger_ns = round(period_s * 1e9), 8 * 10**6
        self.image_qos, self.info_qos = image_qos, info_qos
        self.sweeps = 0
        self.images, self.infos = {}, {}
        self.tf = node.create_publisher(TFMessage, "/tf", 100)
        self.tf_static = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self.focal = 0.8 * size[1]

    def plug_in(self, *names):
        for name in names or self.names:
            kind, leaf = (Image, "image_raw") if name in self.raw else (CompressedImage, "image_raw/compressed")
            self.infos[name] = self.node.create_publisher(
                CameraInfo, f"{self.prefix}/{name}/camera_info", self.info_qos
            )
            self.images[name] = self.node.create_publisher(kind, f"{self.prefix}/{name}/{leaf}", self.image_qos)
        return self

    def mount(self):
        optical = Rotation.from_euler("xyz", [-90, 0, -90], degrees=True)
        turns = [Rotation.from_euler("z", 2 * np.pi * n / len(self.names)) * optical for n in range(len(self.names))]
        mounts = [
            transform("base_link", name, (0, 0, 1.5), 0, turn) for name, turn in zip(self.names, turns, strict=True)
        ]
        self.tf_static.publish(TFMessage(transforms=mounts))
        return self

    def is_heard(self):
        return all(publisher.get_subscription_count() for publisher in (*self.images.values(), *self.infos.values()))

    def x_at(self, stamp_ns):
        return SPEED_M_S * (stamp_ns - START_NS) / 1e9

    def calibrate(self, name):
        height, width = self.size
        k = [self.focal, 0, (width - 1) / 2, 0, self.focal, (height - 1) / 2, 0, 0, 1]
        self.infos[name].publish(CameraInfo(header=header(0, name), height=height, width=width, k=np.array(k, float)))

    def sweep(self, color=RED, without=(), data=None, info=True):
        """`data` holds the bytes to send for some cameras. Returns the last camera's stamp."""
        start_ns = START_NS + self.sweeps * self.period_ns
        stamps = {name: start_ns + index * self.stagger_ns for index, name in enumerate(self.names)}
        self.sweeps += 1
        for at_ns in (start_ns, stamps[self.names[-1]]):
            self.tf.publish(TFMessage(transforms=[transform("odom", "base_link", (self.x_at(at_ns), 0, 0), at_ns)]))
        for name in (name for name in self.images if name not in without):
            if info:
                self.calibrate(name)
            head, given = header(stamps[name], name), (data or {}).get(name)
            rgb = None if given else np.full((*self.size, 3), color, np.uint8)
            if name in self.raw:
                message = Image(header=head, height=self.size[0], width=self.size[1], step=3 * self.size[1])
                message.encoding = "rgb8"
                message.data.frombytes(given or rgb.tobytes())
            else:
                message = CompressedImage(header=head, format="jpeg")
                message.data.frombytes(given or jpeg(rgb))
            self.images[name].publish(message)
        return stamps[self.names[-1]]
