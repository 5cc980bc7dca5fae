"""The node's and each camera's state, for /diagnostics."""

import time
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from focusgs_core.ingest.status import CameraStatus, RigStatus
from focusgs_core.model.temporal import BADLY_SOILED
from focusgs_ros.pipeline import Pipeline

_WINDOW_S = 10.0
_CAMERA_LEVELS = {"ok": DiagnosticStatus.OK, "waiting": DiagnosticStatus.WARN}


def while_inactive(node_name: str, text: str) -> list[DiagnosticStatus]:
    return [_status(f"{node_name}: frames", DiagnosticStatus.WARN, text, {})]


def while_active(node_name: str, rig: RigStatus, work: Pipeline, faults: Mapping[str, str]) -> list[DiagnosticStatus]:
    now_s = time.monotonic()
    recent = [(when_s, latency_ms) for when_s, latency_ms in work.finished.copy() if when_s > now_s - _WINDOW_S]
    problems = [*faults.values(), *rig.problems]
    if not recent:
        problems.insert(0, f"no frame has come out in the last {_WINDOW_S:.0f} s")
    level = DiagnosticStatus.WARN if problems else DiagnosticStatus.OK
    if not recent and work.failed + work.processed:
        level = DiagnosticStatus.ERROR
    values = {
        "rate_hz": (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else 0.0,
        "latency_ms": sum(latency_ms for _, latency_ms in recent) / max(len(recent), 1),
        **{count: getattr(work, count) for count in ("received", "processed", "dropped", "failed")},
        **{f"sets_{cause}": rig.dropped.get(cause, 0) for cause in ("incomplete", "overtaken", "unusable")},
        "sets_missed": rig.missed,
        "partial_frames": rig.partial_frames,
        "time_jumps": rig.time_jumps,
        "world_frame": rig.world_frame,
        "device": work.model.device,
    }
    cameras = [
        _camera(node_name, camera, faults.get(f"camera {camera.name}", ""), work.soiled_shares.get(camera.name, 0.0))
        for camera in rig.cameras
    ]
    return [_status(f"{node_name}: frames", level, "; ".join(problems) or "ok", values), *cameras]


def _camera(node_name: str, camera: CameraStatus, fault: str, soiled_share: float) -> DiagnosticStatus:
    level = _CAMERA_LEVELS.get(camera.state, DiagnosticStatus.ERROR)
    dirt = (
        f"drops or dirt hide {soiled_share:.0%} of its picture; clean the lens" if soiled_share > BADLY_SOILED else ""
    )
    problem = camera.problem or fault or dirt
    values = {name: value for name, value in vars(camera).items() if name not in ("name", "problem")}
    values["soiled_share"] = soiled_share
    level = max(level, DiagnosticStatus.WARN) if problem else level
    return _status(f"{node_name}: camera {camera.name}", level, problem or camera.state, values)


def _status(name: str, level: bytes, message: str, values: Mapping[str, Any]) -> DiagnosticStatus:
    pairs = [
        KeyValue(key=key, value=f"{value:.3f}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]
    return DiagnosticStatus(level=level, name=name, message=message, hardware_id="focusgs", values=pairs)
