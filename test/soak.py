"""Six 1600x900 cameras at 12 Hz into the live node, with faults, for as long as asked. Run it with `make soak`.

First, with the node otherwise idle, it times the way from a set's last image to its cloud in a subscriber.
"""

import argparse
import json
import re
import struct
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import rclpy
from focusgs_ros.msg import FrameInfo
from ros.cameras import Vehicle, jpeg
from ros.harness import Probe, Process, installed
from sensor_msgs.msg import PointCloud2

from focusgs_core.outputs.messages.frame import topic_types
from focusgs_core.outputs.views import DEFAULT_VIEWS
from focusgs_core.sources import open_source
from focusgs_ros.session import resend_quickly
from focusgs_ros.subscriptions import message_class

SIZE, PERIOD_S, IDLE_SETS = (900, 1600), 1 / 12, 9
# Seconds within each round of faults.
ROUND_S, LOOP_AT = 30, 12
DEAD, CORRUPT, SLOW, VANISHING = range(2, 7), range(9, 11), range(13, 22), range(22, 27)
COUNTS = ("processed", "dropped", "failed", "sets_incomplete", "sets_overtaken", "sets_unusable", "sets_missed")
SUBSCRIBER = """
import sys, time, rclpy
from sensor_msgs.msg import PointCloud2
rclpy.init()
node = rclpy.create_node("bad_subscriber")
node.create_subscription(PointCloud2, "/focusgs/gaussians", lambda _: time.sleep(float(sys.argv[1])), 1, raw=True)
rclpy.spin(node)
"""


class Soak:
    def __init__(self, probe, node, pictures):
        self.probe, self.node, self.pictures = probe, node, pictures
        self.vehicle = Vehicle(probe, tuple(pictures), SIZE, PERIOD_S).plug_in().mount()
        self.sent_s, self.sets = {}, 0
        self.clouds = []  # when, and how long after their last image
        self.infos = probe.listen("frame_info", FrameInfo)
        probe.create_subscription(PointCloud2, "/focusgs/gaussians", self._on_cloud, 1, raw=True)
        probe.until(self.vehicle.is_heard, deadline_s=300)
        probe.until(lambda: self.clouds, lambda: (self.send(), probe.spin(0.5)))

    def _on_cloud(self, data):
        seconds, nanoseconds = struct.unpack_from("<iI", data, 4)
        if sent_s := self.sent_s.get(seconds * 10**9 + nanoseconds):
            self.clouds.append((time.monotonic(), time.monotonic() - sent_s))

    def send(self, changed=None, without=()):
        stamp_ns = self.vehicle.sweep(data=self.pictures | (changed or {}), without=without)
        self.sent_s[stamp_ns] = time.monotonic()
        self.sets += 1

    def memory_mb(self, field):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.node.popen.pid}/status").read_text())[1]) / 1024

    def idle_latency(self):
        self.probe.spin(3)
        clouds, infos = len(self.clouds), len(self.infos)
        for done in range(1, IDLE_SETS + 1):
            self.send()
            self.probe.until(lambda done=done: len(self.clouds) >= clouds + done and len(self.infos) >= infos + done)
            self.probe.spin(0.3)
        stages = np.median([info.stage_ms for info in self.infos[infos:]], axis=0).astype(float).round(1).tolist()
        return {
            "cloud_received_ms": round(1000 * np.median([late_s for _, late_s in self.clouds[clouds:]])),
            "all_sent_ms": round(np.median([info.latency_ms for info in self.infos[infos:]])),
            "stage_ms": dict(zip(self.infos[-1].stages, stages, strict=True)),
        }

    def subscribe_to_everything(self):
        for topic, kind in topic_types(self.pictures, DEFAULT_VIEWS).items():
            if topic.startswith("~") and topic not in ("~/gaussians", "~/frame_info"):
                self.probe.create_subscription(message_class(kind), f"/focusgs{topic[1:]}", lambda _: None, 1, raw=True)

    def settled_counts(self):
        self.probe.spin(5)
        return {name: int(self.probe.diagnostics()[name]) for name in COUNTS}

    def endure(self, seconds):
        before, self.sets, self.clouds = self.settled_counts(), 0, []
        start_s, memory, extra, last = time.monotonic(), [], None, -1
        first, second = list(self.pictures)[:2]
        with ExitStack() as subscribers:
            while (now_s := time.monotonic() - start_s) < seconds and self.node.popen.poll() is None:
                moment = int(now_s % ROUND_S)
                if moment != last:
                    memory.append((time.monotonic(), self.memory_mb("VmRSS")))
                    del self.infos[:], self.probe.got["diagnostics"][:-1]
                    if moment == LOOP_AT:
                        self.vehicle.sweeps = 0
                    if moment in (SLOW.stop, VANISHING.stop) and extra:
                        extra.popen.kill()
                    if moment in (SLOW.start, VANISHING.start):
                        extra = Process(sys.executable, "-c", SUBSCRIBER, 5 * (moment in SLOW))
                        subscribers.callback(extra.popen.kill)
                last = moment
                cut = {second: self.pictures[second][: 100 if self.sets % 2 else 20_000]}
                self.send(cut if moment in CORRUPT else None, [first] if moment in DEAD else [])
                self.probe.spin(start_s + self.sets * PERIOD_S - time.monotonic() + 1e-3)
        end_s = time.monotonic()
        counts = {name: count - before[name] for name, count in self.settled_counts().items()}

        def early_and_late(samples):
            """Medians of the second and the last quarter; the first is for settling."""
            when, values = np.array(samples).T
            quarter = 4 * (when - start_s) // seconds
            return [round(float(np.median(values[quarter == index])), 3) for index in (1, 3)]

        return counts | {
            "sets_sent": self.sets,
            "clouds_received": len(self.clouds),
            "longest_gap_s": round(float(np.diff([start_s, *(when for when, _ in self.clouds), end_s]).max()), 2),
            "latency_s": early_and_late(self.clouds),
            "memory_mb": early_and_late(memory),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="0 measures only the idle latency")
    parser.add_argument("--source", default="street", help="its first frame gives the pictures")
    parser.add_argument("--model", default="onboard")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    views = next(iter(open_source(arguments.source))).views
    pictures = {f"camera{index}": jpeg(views[index % len(views)].picture.read(*SIZE)) for index in range(6)}
    resend_quickly()
    rclpy.init()
    with Process(installed("focusgs_node"), model=arguments.model, device=arguments.device) as node, Probe() as probe:
        soak = Soak(probe, node, pictures)
        report = {"idle, cloud only": soak.idle_latency()}
        soak.subscribe_to_everything()
        report["idle, every output"] = soak.idle_latency()
        checks = {}
        if arguments.minutes:
            result = report["soak"] = soak.endure(60 * arguments.minutes)
            checks = {
                "no stall": result["longest_gap_s"] < max(5, 5 * result["latency_s"][0]),
                "memory flat within 5%": abs(result["memory_mb"][1] / result["memory_mb"][0] - 1) <= 0.05,
                "latency grew under 20%": result["latency_s"][1] < 1.2 * result["latency_s"][0],
                "every set counted": sum(result[name] for name in COUNTS) == result["sets_sent"],
            }
        report["peak_memory_mb"] = round(soak.memory_mb("VmHWM"))
        checks["no crash"] = node.popen.poll() is None and node.interrupt() == 0
    print(json.dumps(report | {"checks": checks}, indent=2))
    return int(not all(checks.values()))


if __name__ == "__main__":
    raise SystemExit(main())
