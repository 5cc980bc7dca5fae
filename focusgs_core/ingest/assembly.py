"""A set of images, with their calibration and poses, as a RigFrame."""

from collections.abc import Callable, Sequence

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.geometry.poses import OPTICAL_TO_BODY, Pose, invert_pose, make_pose
from focusgs_core.ingest.calibration import Intrinsics, mount_fault
from focusgs_core.ingest.camera import MountedView, RigNote, SharedMask, Shot
from focusgs_core.ingest.lenses import UndistortedPicture
from focusgs_core.ingest.poses import Poses
from focusgs_core.ingest.status import Problems


class Assembler:
    """Holds the latest poses. What never came for one set is not waited for again until it shows up."""

    def __init__(self, poses: Poses, problems: Problems) -> None:
        self.poses = poses
        self._problems = problems
        self._motion_given_up_at: list[int] | None = None

    def is_ready(self, shots: Sequence[Shot]) -> bool:
        """Whether waiting for more messages would be of no use."""
        latest_first = sorted(shots, key=lambda shot: -shot.stamp_ns)
        motion_is_due = self._motion_given_up_at != self.poses.motion_stamps()
        if motion_is_due and any(self._vehicle_to_world(shot, guess=False) is None for shot in latest_first):
            return False
        return all(
            (_intrinsics(shot) is not None or "info" in shot.camera.given_up)
            and (_mask(shot) is not None or not (shot.note and shot.camera.name in shot.note.masked))
            and ("mount" in shot.camera.given_up or self._frame_to_vehicle(shot, guess=False) is not None)
            for shot in shots
        )

    def assemble(self, shots: Sequence[Shot], note: RigNote) -> RigFrame | None:
        """Cameras that cannot be used are named and left out; None if that leaves none."""
        last = max(shots, key=lambda shot: shot.stamp_ns)
        motion = self._motion(shots)
        to_world = None if motion is None else motion[last]
        to_vehicle = np.eye(4) if to_world is None else invert_pose(to_world)
        views = []
        for shot in shots:
            moved = None if motion is None or shot.stamp_ns == last.stamp_ns else to_vehicle @ motion[shot]
            try:
                views.append(self._view(shot, shots, moved))
            except InputError as error:
                self._problems.report(shot.camera.name, "calibration", f"camera {shot.camera.name} is unused: {error}")
            else:
                self._problems.clear(shot.camera.name, "calibration")
                shot.camera.used += 1
        return RigFrame(tuple(views), last.stamp_ns, to_world, note.place) if views else None

    def _view(self, shot: Shot, shots: Sequence[Shot], moved: Pose | None) -> MountedView:
        camera, picture, intrinsics = shot.camera, shot.picture, _intrinsics(shot)
        assert picture is not None
        mount = self._frame_to_vehicle(shot, guess=True)
        camera.given_up = {what for what, value in (("info", intrinsics), ("mount", mount)) if value is None}
        if intrinsics is None or mount is None:
            raise InputError(self._what_is_missing(shot))
        K, lens, raw_mask, mask = camera.optics(intrinsics, picture.size, _mask(shot))
        if camera.file.mount is None and camera.settings.axes == "body":
            mount = mount @ make_pose(OPTICAL_TO_BODY, (0, 0, 0))
        if fault := mount_fault(camera.name, mount):
            raise InputError(fault)
        mount = mount @ _image_to_frame(shot, intrinsics, shots)
        picture = picture if lens is None else UndistortedPicture(picture, lens, raw_mask)
        pose = mount if moved is None else moved @ mount
        return MountedView(camera.name, picture, K, pose, shot.stamp_ns, _frame(shot), mask, mount=mount)

    def _what_is_missing(self, shot: Shot) -> str:
        camera, frame, base = shot.camera, _frame(shot), self.poses.base_frame
        missing = []
        if "info" in camera.given_up:
            missing.append(f"it has no calibration: no CameraInfo has come on {camera.topics.info}")
        if "mount" in camera.given_up and not frame:
            missing.append(f"its images name no TF frame (camera.{camera.name}.frame sets one)")
        elif "mount" in camera.given_up:
            root = self.poses.tf.ancestry(frame)[-1]
            hint = "was /tf_static missed?" if root == frame else f"its tree ends at {root}; is base_frame right?"
            missing.append(f"TF has no transform between {base} and {frame} ({hint})")
        return f"{', and '.join(missing)}; a file given as `calibration` can stand in"

    def _motion(self, shots: Sequence[Shot]) -> dict[Shot, Pose] | None:
        poses = {shot: pose for shot in shots if (pose := self._vehicle_to_world(shot, guess=True)) is not None}
        stamps, base = self.poses.motion_stamps(), self.poses.base_frame
        overtook = not stamps or max(shot.stamp_ns for shot in shots) > min(stamps)
        self._motion_given_up_at = stamps if overtook else None
        if len(poses) == len(shots):
            self._problems.clear("", "motion")
            return poses
        world = self.poses.world_frame
        cause = f"the pose of {base} in {world} is not known at the images' stamps" if world else ""
        cause = cause or f"neither TF nor Odometry gives the pose of {base} in a world frame"
        text = f"{cause}; going on without it, so the vehicle's motion between one camera and the next is ignored"
        self._problems.report("", "motion", text, repeat=False)
        return None

    def _vehicle_to_world(self, shot: Shot, guess: bool) -> Pose | None:
        return self._ask(shot, guess, lambda poses, guess: poses.vehicle_to_world(shot.stamp_ns, guess))

    def _frame_to_vehicle(self, shot: Shot, guess: bool) -> Pose | None:
        if shot.camera.file.mount is not None:
            return shot.camera.file.mount
        return self._ask(shot, guess, lambda poses, guess: poses.mount(_frame(shot), shot.stamp_ns, guess))

    def _ask(self, shot: Shot, may_guess: bool, question: Callable[[Poses, bool], Pose | None]) -> Pose | None:
        """A sure answer before a guess, and the poses that the image came with before later ones."""
        for guess in (False, True)[: 1 + may_guess]:
            for poses in dict.fromkeys((shot.poses, self.poses)):
                if (pose := question(poses, guess)) is not None:
                    return pose
        return None


def _intrinsics(shot: Shot) -> Intrinsics | None:
    return shot.camera.file.intrinsics or shot.intrinsics or shot.camera.intrinsics


def _mask(shot: Shot) -> SharedMask | None:
    note = shot.note
    return shot.mask if note is None else (shot.mask or shot.camera.mask) if shot.camera.name in note.masked else None


def _frame(shot: Shot) -> str:
    return shot.frame or shot.camera.info_frame


def _image_to_frame(shot: Shot, intrinsics: Intrinsics, shots: Sequence[Shot]) -> Pose:
    """Rectifying turns a camera by R. P's baseline counts only where a stereo pair shares the first camera's frame."""
    to_camera = intrinsics.rectified_to_camera
    if any(intrinsics.baseline) and shot.camera.file.mount is None:
        for first in (_intrinsics(other) for other in shots if _frame(other) == _frame(shot)):
            if first is not None and not any(first.baseline):
                rectified = first.rectified_to_camera @ make_pose(np.eye(3), intrinsics.baseline)
                return rectified if shot.camera.rectified else rectified @ invert_pose(to_camera)
    return to_camera if shot.camera.rectified else np.eye(4)
