"""Starting and ending a ROS process without tracebacks."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import rclpy
from ament_index_python.packages import get_package_share_directory
from rclpy.logging import LoggingSeverity
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from focusgs_core.errors import InputError


def run_session(job: Callable[[threading.Event], None]) -> int:
    """Run `job` with an event that Ctrl-C and SIGTERM set, and return the exit status."""
    stop = threading.Event()
    # rclpy's own handlers would end the context under a thread that is still publishing.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    resend_quickly()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        job(stop)
    except (InputError, OSError) as error:
        print(f"focusgs: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.shutdown()
    return 0


def resend_quickly() -> None:
    """Use config/fastdds.xml, unless the user has a profile. Other middlewares ignore it."""
    if not os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE") and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        profile = Path(get_package_share_directory("focusgs_ros"), "config", "fastdds.xml")
        os.environ.setdefault("FASTRTPS_DEFAULT_PROFILES_FILE", str(profile))


def log_through(node: Node) -> None:
    """Send what the core logs to this node's logger, and so to /rosout."""
    for package in ("focusgs_core", "focusgs_ros"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_RosHandler(node)], False
        logger.setLevel(logging.INFO)


class _RosHandler(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy allows one severity for each line of code.
        if record.levelno >= LoggingSeverity.ERROR:
            self._logger.error(self.format(record))
        elif record.levelno >= LoggingSeverity.WARN:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))
