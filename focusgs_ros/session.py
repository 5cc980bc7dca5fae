"""Starting and ending a ROS process without tracebacks."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import rclpy
from ament_index_python.packages import get_package_share_directory
from rclpy.logging import LoggingSeverity
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from focusgs_core.errors import InputError

T = TypeVar("T")
_POLL_S = 0.1


class Stopped(BaseException):
    """Ctrl-C came during a wait."""


def run_session(job: Callable[[threading.Event], None]) -> int:
    """Run `job` with an event that Ctrl-C and SIGTERM set, and return the exit status."""
    stop = threading.Event()
    # rclpy's own handlers would end the context under a thread that is still publishing. Setting the event takes
    # a lock that the interrupted thread may hold.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    resend_quickly()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        with suppress(Stopped):
            job(stop)
    except (InputError, OSError) as error:
        print(f"focusgs: {error}", file=sys.stderr)
        return 2
    finally:
        rclpy.shutdown()
    if stop.is_set():
        # A frame, a compiler or a download cannot be interrupted, and Python would wait for its thread.
        os._exit(0)
    return 0


def result_of(future: Future[T], stop: threading.Event) -> T:
    while not wait([future], _POLL_S).done:
        if stop.is_set():
            raise Stopped
    return future.result()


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
