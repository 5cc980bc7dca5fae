"""Telling which camera is silent, late or out of step."""

from focusgs_core.ingest.camera import Camera
from focusgs_core.ingest.messages import SECOND
from focusgs_core.ingest.status import CameraState, CameraStatus, Problems
from focusgs_core.ingest.synchronizer import SWEEPS_BEFORE_DEAD, Synchronizer

_UNMATCHED_IMAGES = 48  # more than can be queued
_LATE_IMAGES = 5


def check_timing(camera: Camera, sync: Synchronizer, problems: Problems) -> None:
    """After each image of any camera."""
    name = camera.name
    if sync.is_dead(name):
        problems.report(name, "silent", _silence(camera))
    if camera.late_in_a_row >= _LATE_IMAGES or camera.unmatched_in_a_row >= _UNMATCHED_IMAGES:
        text = (
            f"camera {name}: its images find no set; their stamps are {sync.lead_s(name):+.2f} s from the others'. "
            "Set its clock right, raise max_wait_s if it is only slow, or set stamps: arrival"
        )
        problems.report(name, "timing", text)
    else:
        problems.clear(name, "timing")


def check_silence(camera: Camera, sync: Synchronizer, problems: Problems, timeout_s: float) -> None:
    """From a timer, so that it is noticed even if every camera has stopped."""
    if camera.heard_ns is None:
        camera.heard_ns = problems.now_ns
    quiet_s = (problems.now_ns - camera.heard_ns) / SECOND
    if quiet_s > timeout_s and quiet_s * (sync.stagger.rate_hz(camera.name) or 1) > SWEEPS_BEFORE_DEAD:
        problems.report(camera.name, "silent", _silence(camera), repeat=False)


def camera_status(camera: Camera, sync: Synchronizer, problems: Problems) -> CameraStatus:
    own, offsets = problems.about(camera.name), sync.stagger.offsets
    state: CameraState = "silent" if "silent" in own else "unusable" if own else "ok"
    return CameraStatus(
        camera.name,
        camera.topics.image,
        state if camera.received else "waiting",
        "; ".join(own.values()),
        camera.received,
        camera.used,
        camera.rejected,
        camera.late,
        sync.stagger.rate_hz(camera.name),
        offsets[camera.name] - min(offsets.values()) if camera.name in offsets else 0.0,
    )


def _silence(camera: Camera) -> str:
    what = "has gone silent" if camera.received else "has sent nothing"
    return f"camera {camera.name} {what} on {camera.topics.image}; going on without it"
