import os
from importlib.util import find_spec

import pytest

# Without ROS there is nothing to collect, and `make test` then fails for want of tests.
collect_ignore_glob = [] if find_spec("rclpy") else ["*.py"]


@pytest.fixture(scope="session")
def dds():
    import rclpy

    from focusgs_ros.session import resend_quickly

    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 100))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    resend_quickly()
    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture
def probe(dds):
    from ros.harness import Probe

    with Probe() as node:
        yield node
