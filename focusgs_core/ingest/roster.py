"""The cameras in use, as topics come and go."""

from collections.abc import Callable, Mapping

from focusgs_core.geometry import MAX_CAMERAS
from focusgs_core.ingest.calibration_files import FileCalibration
from focusgs_core.ingest.camera import Camera, CameraFiles
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.topics import Subscription, camera_subscriptions, discover_cameras, rig_subscriptions


class Roster:
    def __init__(self, settings: IngestSettings, inform: Callable[[str], object]) -> None:
        self.cameras: dict[str, Camera] = {}
        self.subscriptions: list[Subscription] = []
        self._settings, self._inform = settings, inform
        self._files = CameraFiles(settings)
        self._dismissed: set[str] = set()
        self._left_out: list[str] = []

    def update(self, topics: Mapping[str, str]) -> None:
        # A topic whose publisher has gone keeps its subscription, ready for its return.
        kept = {name: camera for name, camera in self.cameras.items() if camera.received}
        topics = {**{old.topic: old.type for old in self.subscriptions if old.camera in kept}, **topics}
        topics = {name: kind for name, kind in topics.items() if name not in self._dismissed}
        in_use = {topic for camera in kept.values() for topic in (camera.topics.image, camera.topics.info)}
        self._left_out = []
        for found in discover_cameras(topics, self._settings, self._files.calibrations):
            name, known = found.name, self.cameras.get(found.name)
            if name in kept or (in_use & {found.image, found.info} and name not in self._settings.camera):
                if name in kept and found.image == kept[name].topics.image:
                    kept[name].topics = found
            elif len(kept) == MAX_CAMERAS:
                self._left_out.append(name)
            elif known is not None and known.topics.image == found.image:
                known.topics, kept[name] = found, known
            else:
                file = self._files.calibrations.get(name.lower(), FileCalibration())
                kept[name] = Camera(found, self._settings.of_camera(name), file, self._files.masks.get(name))
                self._inform(f"camera {name}: {found.image}")
        self.cameras = {
            name: kept[name] for name in self._settings.cameras or sorted(kept, key=str.lower) if name in kept
        }

        steady = {old.topic: old.type for old in self.subscriptions if old.role in ("odometry", "rig")}
        self.subscriptions = rig_subscriptions({**steady, **topics}, self._settings)
        for camera in self.cameras.values():
            self.subscriptions += camera_subscriptions(camera.topics, topics)

    def dismiss(self, camera: Camera, reason: str) -> None:
        self._inform(f"{reason}, so {camera.topics.image} is not taken for a camera")
        self._dismissed.add(camera.topics.image)
        del self.cameras[camera.name]

    def problem(self) -> str:
        if absent := [name for name in self._settings.cameras or self._settings.camera if name not in self.cameras]:
            return f"no topic was found for {', '.join(absent)}; set camera.{absent[0]}.image_topic"
        if self._left_out:
            return f"{len(self._left_out)} cameras are over the limit of {MAX_CAMERAS}; choose some with `cameras`"
        if not self.cameras:
            return "no camera was found: no Image or CompressedImage topic looks like one"
        unmatched = sorted(self._files.calibrations.keys() - {name.lower() for name in self.cameras})
        if unmatched and not self._settings.cameras:
            return f"the calibration of {', '.join(unmatched)} is not used: the cameras are {', '.join(self.cameras)}"
        return ""
