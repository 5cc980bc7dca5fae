"""The lifecycle node. Everything here runs on one executor thread; what computes runs on the worker."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.messages import Message
from focusgs_core.outputs.messages.frame import FrameMessages, topic_types
from focusgs_ros import diagnostics
from focusgs_ros.allocator import keep_freed_memory
from focusgs_ros.faults import Faults
from focusgs_ros.inputs import Inputs
from focusgs_ros.parameters import Parameters, flatten
from focusgs_ros.pipeline import Job, Pipeline
from focusgs_ros.publishers import Publishers
from focusgs_ros.render_service import RenderService
from focusgs_ros.session import log_through, result_of, run_session
from focusgs_ros.settings import LIVE, NodeSettings
from focusgs_ros.worker import Worker

T = TypeVar("T")

_log = logging.getLogger("focusgs_ros.node")
_TICK_S, _DISCOVERY_S, _DIAGNOSTICS_S = 0.1, 0.5, 1.0


class FocusGSNode(LifecycleNode):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__("focusgs")
        log_through(self)
        self._stop = stop
        self._worker, self.faults = Worker(), Faults()
        self._outputs = Publishers(self)
        self._pipeline: Pipeline | None = None  # while configured
        self._inputs: Inputs | None = None  # while active
        self._cameras: tuple[str, ...] = ()
        self.config = Parameters(self, NodeSettings, LIVE, on_change=self._discover)
        RenderService(self, self._worker, self._place_camera)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 1)
        # On the steady clock, so that a paused simulation does not silence them.
        for period_s, job in ((_TICK_S, self._tick), (_DISCOVERY_S, self._discover), (_DIAGNOSTICS_S, self._diagnose)):
            self.create_timer(period_s, job, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition("configure", self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition("activate", self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition("deactivate", self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return _transition("clean up", self._clean_up)

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self._outputs.offer({})  # from here on, the frame in work sends nothing
        super().destroy_node()

    def _configure(self) -> None:
        settings, name = self.config.settings, self.get_fully_qualified_name().lstrip("/")
        Inputs(self, settings, self._take_frame)  # a wrong file is refused without waiting for the model
        pipeline = self._on_worker(partial(Pipeline, settings, self._outputs, self.faults, name))
        self.config.use_defaults(
            {key: value for key, value, _ in flatten(pipeline.model.config.ambiguity, "ambiguity.")}
        )
        _log.info("warming up %s on %s; the first start also compiles kernels", settings.model, pipeline.model.device)
        self._on_worker(partial(pipeline.warm_up, self.config.settings))
        self._pipeline, self.config.frozen = pipeline, True
        self._discover()

    def _activate(self) -> None:
        self._inputs = Inputs(self, self.config.settings, self._take_frame)
        self._discover()
        _log.info("active")

    def _deactivate(self) -> None:
        if self._inputs is not None and self._pipeline is not None:
            self._inputs.subscriptions.follow([])
            self._inputs = None
            self._pipeline.dropped += self._worker.drop_frame()
            self._on_worker(lambda: None)
            self._pipeline.latest = None

    def _clean_up(self) -> None:
        self._deactivate()
        self._outputs.offer({})
        self._pipeline, self._cameras, self.config.frozen = None, (), False

    def _on_worker(self, job: Callable[[], T]) -> T:
        return result_of(self._worker.submit(job), self._stop)

    def _tick(self) -> None:
        if self._inputs is not None:
            self._inputs.tick()

    def _discover(self) -> None:
        settings = self.config.settings
        if self._inputs is not None:
            self._inputs.discover(settings.offered_views)
            self._cameras = tuple(camera.name for camera in self._inputs.ingest.status().cameras)
            for mismatch in self._inputs.subscriptions.mismatches:
                self.faults.report(mismatch, mismatch)
        if self._pipeline is not None:
            self._outputs.offer(topic_types(settings.cameras or self._cameras, settings.views))

    def _take_frame(self, frame: RigFrame) -> None:
        assert self._pipeline is not None and self._inputs is not None
        settings, poses = self.config.settings, self._inputs.ingest.poses
        anchors: dict[str, Pose] = {}
        for name, view in settings.offered_views.items():
            try:
                anchors |= {name: self._inputs.anchor(view, frame)} if view.follows else {}
            except InputError as error:
                self.faults.report(f"view {name}", f"view {name} is not drawn", error)
        job = Job(frame, time.monotonic(), settings, poses.base_frame, poses.world_frame, anchors, self._cameras)
        self._pipeline.received += 1
        self._pipeline.dropped += self._worker.offer_frame(partial(self._pipeline.process, job))

    def _place_camera(self, pose: Message) -> tuple[FrameMessages, Pose]:
        if self._inputs is None or self._pipeline is None:
            raise InputError("the node is not active")
        if (latest := self._pipeline.latest) is None:
            raise InputError("no frame has been reconstructed yet")
        return latest, self._inputs.on_vehicle(pose, latest.frame)

    def _diagnose(self) -> None:
        name, report = self.get_fully_qualified_name().lstrip("/"), DiagnosticArray()
        report.header.stamp = self.get_clock().now().to_msg()
        if self._inputs is None or self._pipeline is None:
            report.status = diagnostics.while_inactive(name, "not active")
        else:
            rig = self._inputs.ingest.status()
            report.status = diagnostics.while_active(name, rig, self._pipeline, self.faults.recent())
        self._diagnostics.publish(report)


def _transition(name: str, change: Callable[[], Any]) -> TransitionCallbackReturn:
    """rclpy would swallow the cause of a failure."""
    try:
        change()
    except Exception as error:
        _log.error("cannot %s: %s", name, error, exc_info=not isinstance(error, InputError | OSError))
        return TransitionCallbackReturn.FAILURE
    return TransitionCallbackReturn.SUCCESS


def _serve(stop: threading.Event) -> None:
    node, executor = FocusGSNode(stop), SingleThreadedExecutor()
    executor.add_node(node)
    try:
        if node.config.settings.autostart:
            started = (trigger() for trigger in (node.trigger_configure, node.trigger_activate))
            if any(result != TransitionCallbackReturn.SUCCESS for result in started):
                raise InputError("the node could not start")
        while not stop.is_set():
            try:
                executor.spin_once()
            except Exception as error:
                # Such as a client that left before its answer, or a lifecycle transition out of turn.
                node.faults.report("callback", "a callback failed", error)
    finally:
        node.destroy_node()


def main() -> int:
    keep_freed_memory()
    return run_session(_serve)


if __name__ == "__main__":
    raise SystemExit(main())
