"""The node in a process of its own, and a probe that talks to it over DDS."""

import itertools
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

DEADLINE_S, ASK_AGAIN_S = 60, 8
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_numbers = itertools.count()


def installed(name):
    """What `ros2 run focusgs_ros NAME` runs."""
    return Path(get_package_prefix("focusgs_ros"), "lib", "focusgs_ros", name)


class Process:
    def __init__(self, *command, **parameters):
        words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [*map(str, command), *(["--ros-args", *words] if words else [])]
        self.popen = subprocess.Popen(command, stdout=self._log, stderr=subprocess.STDOUT)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        return self.popen.wait(DEADLINE_S)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.interrupt()
        finally:
            self.popen.kill()
            print(self.log)


class Probe(Node):
    def __init__(self, target="/focusgs"):
        super().__init__(f"probe_{next(_numbers)}")
        self.target = target
        self.got = defaultdict(list)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._callers = {}
        self.create_subscription(DiagnosticArray, "/diagnostics", self.got["diagnostics"].append, 10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._spinner.shutdown()
        self.destroy_node()

    def spin(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._spinner.spin_once(left)

    def until(self, condition, meanwhile=lambda: None, deadline_s=DEADLINE_S):
        end = time.monotonic() + deadline_s
        while not (result := condition()):
            assert time.monotonic() < end, f"waited in vain; the last diagnostics: {self.diagnostics()}"
            meanwhile()
            self.spin(0.02)
        return result

    def listen(self, topic, kind, qos=20):
        """Messages gather in the list that is returned. A relative topic is the node's."""
        name = topic if topic.startswith("/") else f"{self.target}/{topic}"
        self.create_subscription(kind, name, self.got[topic].append, qos)
        return self.got[topic]

    def client(self, service, kind):
        if service not in self._callers:
            self._callers[service] = self.create_client(kind, f"{self.target}/{service}")
            self.until(self._callers[service].service_is_ready)
        return self._callers[service]

    def call(self, service, kind, **fields):
        """DDS can lose a request or its answer while the two ends are still discovering each other."""
        client, asked = self.client(service, kind), []

        def ask():
            # A transition that was made, though its answer was lost, must not be made twice.
            if not asked or (kind is not ChangeState and time.monotonic() > asked[-1][0] + ASK_AGAIN_S):
                asked.append((time.monotonic(), client.call_async(kind.Request(**fields))))

        return self.until(lambda: [answer for _, answer in asked if answer.done()], ask)[0].result()

    def state(self):
        return self.call("get_state", GetState).current_state.label

    def change_state(self, *labels):
        self.state()  # proves that the node is up, by a request that may be repeated
        return all(self.call("change_state", ChangeState, transition=Transition(label=x)).success for x in labels)

    def set(self, values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call("set_parameters_atomically", SetParametersAtomically, parameters=parameters).result

    def diagnostics(self, part="frames"):
        """The newest status of that name, as a dict."""
        for report in self.got["diagnostics"][-1:]:
            for status in report.status:
                if status.name.endswith(f": {part}"):
                    values = {pair.key: pair.value for pair in status.values}
                    return values | {"level": ord(status.level), "message": status.message}
        return defaultdict(str)


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def pixels(image):
    dtype = np.float32 if image.encoding == "32FC1" else np.uint8
    return np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1).squeeze()
