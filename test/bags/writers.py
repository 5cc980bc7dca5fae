"""Bags written by other people's libraries, in the layouts of the public converters."""

from dataclasses import fields, is_dataclass, replace

import numpy as np
from ingest import drive as d
from ingest.drive import MS, Sent
from rosbags import rosbag1, rosbag2

from focusgs_core.geometry.poses import OPTICAL_TO_BODY, invert_pose, make_pose
from focusgs_core.ingest.messages import TRANSFORMS, typestore
from focusgs_core.outputs.bag_messages import transforms


def write_ros2(path, sent, storage="MCAP", compression="NONE"):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        kinds = {one.topic: one.message.__msgtype__ for one in sent}
        links = {topic: writer.add_connection(topic, kind, typestore=typestore()) for topic, kind in kinds.items()}
        for one in sent:
            writer.write(links[one.topic], one.time_ns, typestore().serialize_cdr(one.message, kinds[one.topic]))
    return path


def as_ros1(value):
    if isinstance(value, list):
        return [as_ros1(item) for item in value]
    if not is_dataclass(value):
        return value
    kind = typestore(ros1=True).types[value.__msgtype__]
    names = [field.name for field in fields(kind) if field.name != "__msgtype__"]
    return kind(**{name: as_ros1(getattr(value, name.lower(), 0)) for name in names})


def write_ros1(path, sent, compression="LZ4", old_tf=False, chunk_bytes=20_000):
    store, writer, links = typestore(ros1=True), rosbag1.Writer(path), {}
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        for one in sent:
            kind = one.message.__msgtype__
            if one.topic not in links:
                definition, digest = store.generate_msgdef(kind)
                name = "tf/msg/tfMessage" if old_tf and kind == TRANSFORMS else kind
                links[one.topic] = writer.add_connection(one.topic, name, msgdef=definition, md5sum=digest)
            writer.write(links[one.topic], one.time_ns, store.serialize_ros1(as_ros1(one.message), kind))
    return path


def write_mcap(path, records, **options):
    """From (time, topic, (type, schema encoding, schema), message encoding, bytes)."""
    from mcap.writer import Writer

    with path.open("wb") as file:
        writer, channels = Writer(file, **{"chunk_size": 20_000} | options), {}
        writer.start()
        for time_ns, topic, schema, encoding, data in records:
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, encoding, writer.register_schema(*schema))
            writer.add_message(channels[topic], time_ns, data, time_ns)
        writer.finish()
    return path


def cdr_records(sent):
    for one in sent:
        kind = one.message.__msgtype__
        yield one.time_ns, one.topic, (kind, "ros2msg", b""), "cdr", bytes(typestore().serialize_cdr(one.message, kind))


def write_foxglove(path, sent):
    from foxglove_schemas_protobuf.CameraCalibration_pb2 import CameraCalibration
    from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
    from foxglove_schemas_protobuf.FrameTransform_pb2 import FrameTransform
    from google.protobuf.descriptor_pb2 import FileDescriptorSet

    def time(message):
        return {"seconds": message.header.stamp.sec, "nanos": message.header.stamp.nanosec}

    def twins(m):
        for item in getattr(m, "transforms", []):
            parts = ((item.transform.translation, "xyz"), (item.transform.rotation, "xyzw"))
            place, turn = ({axis: getattr(part, axis) for axis in axes} for part, axes in parts)
            frames = {"parent_frame_id": item.header.frame_id, "child_frame_id": item.child_frame_id}
            yield FrameTransform(timestamp=time(item), translation=place, rotation=turn, **frames)
        if hasattr(m, "format"):
            yield CompressedImage(timestamp=time(m), frame_id=m.header.frame_id, format=m.format, data=m.data.tobytes())
        if hasattr(m, "k"):
            yield CameraCalibration(timestamp=time(m), width=m.width, height=m.height, K=m.k, R=m.r, P=m.p)

    def schema(kind):
        files = FileDescriptorSet()
        for file in (*kind.file.dependencies, kind.file):
            file.CopyToProto(files.file.add())
        return kind.full_name, "protobuf", files.SerializeToString()

    records = [(sent[0].time_ns, "/imu", ("IMU", "jsonschema", b"{}"), "json", b"{}")]
    for one in sent:
        for twin in twins(one.message):
            records.append((one.time_ns, one.topic, schema(twin.DESCRIPTOR), "protobuf", twin.SerializeToString()))
    return write_mcap(path, records)


class Dialects:
    """From sweeps of {camera: stamp}, the mounts, and functions for a camera's K and pixels and the vehicle's pose."""

    NEEDS_CALIBRATION = ("clynamen", "wj_costumer", "chris7462")
    ALL = ("nuscenes2mcap", "nuscenes2bag", "watonomous", "chencaidy", "dataset_bridge", "autoware", *NEEDS_CALIBRATION)

    def __init__(self, sweeps, mounts, K, pixels, vehicle_to_world):
        self.sweeps, self.mounts, self.K, self.pixels, self.pose = sweeps, mounts, K, pixels, vehicle_to_world
        self.stamps = sorted(stamp for sweep in sweeps for stamp in sweep.values())

    def cameras(self, image_topic, info_topic, frame="{}", case=str, raw="", together=False, zero=False, **info):
        sent = []
        for index, sweep in enumerate(self.sweeps):
            for name, t in sorted(sweep.items()):
                bgr, logged = self.pixels(name, index)[..., ::-1], max(sweep.values()) if together else t
                head = (0, "") if zero else (t, frame.format(case(name)))
                image = d.raw_image(*head, bgr, raw) if raw else d.compressed_image(*head, bgr)
                sent.append(Sent(logged, image_topic.format(case(name)), image))
                if info_topic:
                    changes = {"d": [], "distortion_model": ""} | info
                    message = d.info(t + 3 * MS, head[1], self.K(name), bgr.shape[:2], **changes)
                    sent.append(Sent(logged, info_topic.format(case(name)), message))
        return sent

    def mount_links(self, case=str):
        return [("base_link", case(name), mount) for name, mount in self.mounts.items()]

    def ego(self, world="map", more=()):
        return [Sent(t, "/tf", transforms(t, [(world, "base_link", self.pose(t)), *more])) for t in self.stamps]

    def key_frame_tf(self):
        times, sent = [max(sweep.values()) for sweep in self.sweeps], []
        for index, t in enumerate(times):
            links = {at: [("map", "base_link", self.pose(at)), *self.mount_links()] for at in times[index : index + 2]}
            items = [item for at in links for item in transforms(at, links[at]).transforms]
            sent.append(Sent(t, "/tf", replace(transforms(0, []), transforms=items)))
        return sent

    def nuscenes2mcap(self, path):
        sent = self.cameras("/{}/image_rect_compressed", "/{}/camera_info", case=str.lower, together=True)
        sent += [Sent(t, "/tf", transforms(t, self.mount_links(str.lower))) for t in self.stamps[5::6]]
        return write_foxglove(path.with_suffix(".mcap"), d.in_order(sent + self.ego()))

    def _singular(self):
        sent = self.cameras("/{}/image_rect_compressed", "/{}/camera_info", together=True, r=[1, 0, 0] * 3)
        return d.in_order(sent + self.key_frame_tf())

    def nuscenes2bag(self, path):
        return write_ros1(path.with_suffix(".bag"), self._singular())

    def watonomous(self, path):
        return write_ros2(path, self._singular())

    def chencaidy(self, path):
        sent = [Sent(self.stamps[0], "/tf_static", d.static(self.mounts))]
        sent += self.cameras("/{}/compressed", "/{}/camera_info", together=True)
        for sweep in self.sweeps:
            poses = [transforms(t, [("map", "base_link", self.pose(t))]) for _, t in sorted(sweep.items())]
            sent += [Sent(max(sweep.values()), "/tf", message) for message in poses]
        return write_ros2(path, d.in_order(sent))

    def _whole_tree(self):
        return self.ego("odom", [("map", "odom", np.eye(4)), *self.mount_links(str.lower)])

    def clynamen(self, path):
        sent = self.cameras("{}/raw", "", case=str.lower, raw="bgr8") + self._whole_tree()
        return write_ros1(path.with_suffix(".bag"), sorted(sent, key=lambda one: one.topic), "", old_tf=True)

    def wj_costumer(self, path):
        sent = self.cameras("{}/raw", "", case=str.lower, raw="bgr8", zero=True) + self._whole_tree()
        return write_ros2(path, sent, "SQLITE3")

    def chris7462(self, path):
        sent = self.cameras("/nuscenes/{}/image_raw", "/nuscenes/{}/camera_info", "{}_link", str.lower, "bgr8")
        sent += [Sent(t, "/nuscenes/odom", d.odometry(t, pose=self.pose(t))) for t in self.stamps]
        return write_ros2(path, d.in_order(sent))

    def dataset_bridge(self, path):
        sent = self.cameras("/nuscenes/{}/image", "/nuscenes/{}/camera_info", raw="8UC3", r=[0] * 9, d=[0] * 5)
        return write_ros2(path, d.in_order(sent + self.ego("world", self.mount_links())), "SQLITE3")

    def autoware(self, path):
        home, optical, links = "/sensing/camera/{}", make_pose(OPTICAL_TO_BODY, (0, 0, 0)), []
        for name, mount in self.mounts.items():
            links.append(("base_link", f"{name}/camera_link", mount @ invert_pose(optical)))
            links.append((f"{name}/camera_link", f"{name}/camera_optical_link", optical))
        sent = [Sent(self.stamps[0], "/tf_static", transforms(0, links)), *self.ego()]
        for leaf, raw in ("image_rect_color", "bgr8"), ("image_rect_color/compressed", ""):
            sent += self.cameras(f"{home}/{leaf}", f"{home}/camera_info", "{}/camera_optical_link", raw=raw, d=[-0.3])
        return write_ros2(path, d.in_order(sent), "SQLITE3")
