"""ROS 1 bags, ROS 2 bags and Foxglove's MCAP files."""

from focusgs_core.sources.bag.files import is_bag
from focusgs_core.sources.bag.source import BagSource

__all__ = ["BagSource", "is_bag"]
