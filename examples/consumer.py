"""Reads the node's topics with the stock ROS libraries. Start the node, then: python examples/consumer.py"""

import contextlib

import numpy as np
import rclpy
from cv_bridge import CvBridge
from focusgs_ros.msg import GaussianCloud
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points


class Consumer(Node):
    def __init__(self) -> None:
        super().__init__("focusgs_consumer")
        self._bridge = CvBridge()
        self.create_subscription(PointCloud2, "focusgs/gaussians", self._on_cloud, 1)
        self.create_subscription(Image, "focusgs/views/left/alpha", self._on_alpha, 1)

    def _on_cloud(self, message: PointCloud2) -> None:
        points = read_points(message, field_names=["x", "y", "z", "opacity", "source"])
        seen = (points["source"] == GaussianCloud.SOURCE_BASE) & (points["opacity"] > 0.5)
        in_lane = (points["x"] > 4) & (np.abs(points["y"]) < 1) & (points["z"] > 0.5) & (points["z"] < 2)
        distances_m = points["x"][seen & in_lane]
        # A low percentile, since single points stray at depth edges.
        free_m = np.percentile(distances_m, 5) if len(distances_m) else np.inf
        self.get_logger().info(f"{len(points)} Gaussians; the lane is free for {free_m:.1f} m")

    def _on_alpha(self, message: Image) -> None:
        alpha = self._bridge.imgmsg_to_cv2(message)
        self.get_logger().info(f"the cameras saw {np.mean(alpha > 127):.0%} of the view from the left lane")


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Consumer())
