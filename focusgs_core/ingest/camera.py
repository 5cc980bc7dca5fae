"""One camera: its latest calibration and mask, its counters, and how its images become views."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float64
from pydantic import BaseModel, ValidationError

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, Picture
from focusgs_core.geometry.pictures import resize_mask
from focusgs_core.geometry.poses import Pose
from focusgs_core.ingest.calibration import Intrinsics
from focusgs_core.ingest.calibration_files import FileCalibration, read_camera_file, read_rig_file
from focusgs_core.ingest.lenses import Lens
from focusgs_core.ingest.pictures import EncodedPicture, decode_mask
from focusgs_core.ingest.poses import Poses
from focusgs_core.ingest.settings import CameraSettings, IngestSettings
from focusgs_core.ingest.topics import RIG_TOPIC, CameraTopics, is_rectified

Mask = Bool[np.ndarray, "rows columns"]


@dataclass(frozen=True, eq=False)
class MountedView(CameraView):
    """A view that also knows its camera_to_vehicle without the vehicle's motion since its stamp."""

    mount: Pose | None = None


@dataclass(frozen=True, eq=False)
class SharedMask:
    """Compared by identity, so that what is derived from it can be cached."""

    pixels: Mask

    @classmethod
    def decode(cls, picture: EncodedPicture) -> "SharedMask":
        return cls(decode_mask(picture))


class RigNote(BaseModel, frozen=True):
    """What `focusgs bag` says, as JSON, about the frames that follow. Keys of later versions are ignored."""

    place: str | None = None
    cameras: tuple[str, ...] = ()
    masked: tuple[str, ...] = ()  # the cameras whose mask topic counts

    @classmethod
    def from_json(cls, text: str) -> "RigNote":
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise InputError(f"the message on {RIG_TOPIC} is ignored: {error.errors()[0]['msg']}") from error

    def rank(self, camera: str) -> int:
        return (*self.cameras, camera).index(camera)


@dataclass(frozen=True, eq=False)
class Shot:
    """An image with all that was known when it came; by the time its set is whole, the next scene may have begun."""

    camera: "Camera"
    picture: Picture | None  # None if it could not be read
    stamp_ns: int
    frame: str
    intrinsics: Intrinsics | None
    mask: SharedMask | None
    poses: Poses
    note: RigNote | None


class CameraFiles:
    """Every file that the settings name, read at the start so that a wrong path is an error at once."""

    def __init__(self, settings: IngestSettings) -> None:
        self.calibrations = read_rig_file(Path(settings.calibration).expanduser()) if settings.calibration else {}
        self.masks: dict[str, SharedMask] = {}
        for name, own in settings.camera.items():
            if own.info_file:
                file = read_camera_file(Path(own.info_file).expanduser())
                rig = self.calibrations.get(name.lower(), FileCalibration())
                mount = rig.mount if file.mount is None else file.mount
                self.calibrations[name.lower()] = FileCalibration(file.intrinsics or rig.intrinsics, mount)
            if own.mask:
                self.masks[name] = SharedMask.decode(EncodedPicture.from_file(Path(own.mask).expanduser()))
                if not self.masks[name].pixels.any():
                    raise InputError(f"{own.mask} is all black; a mask is white, not transparent, where pixels count")


@dataclass(eq=False)
class Camera:
    topics: CameraTopics
    settings: CameraSettings
    file: FileCalibration
    file_mask: SharedMask | None
    intrinsics: Intrinsics | None = None
    info_frame: str = ""
    mask: SharedMask | None = None
    received: int = 0
    used: int = 0
    rejected: int = 0
    late: int = 0
    late_in_a_row: int = 0
    unmatched_in_a_row: int = 0
    heard_ns: int | None = None  # its last image, or its discovery
    given_up: set[str] = field(default_factory=set)  # what no set waits for any more

    def __post_init__(self) -> None:
        self.optics = lru_cache(maxsize=4)(self._optics)

    @property
    def name(self) -> str:
        return self.topics.name

    @property
    def rectified(self) -> bool:
        choice = self.settings.rectified
        return is_rectified(self.topics.image) if choice == "auto" else choice == "rectified"

    def _optics(
        self, intrinsics: Intrinsics, size: tuple[int, int], sent_mask: SharedMask | None
    ) -> tuple[Float64[np.ndarray, "3 3"], Lens | None, Mask | None, Mask | None]:
        """K, the lens, and the mask with and without the lens's distortion."""
        K, lens = intrinsics.for_image(size, self.rectified)
        shared = self.file_mask or sent_mask
        mask = without_bottom(None if shared is None else shared.pixels, size, self.settings.ignore_bottom)
        valid = mask if lens is None else lens.valid(mask)
        return K, lens, mask, None if valid is None or valid.all() else valid


def without_bottom(mask: Mask | None, size: tuple[int, int], share: float) -> Mask | None:
    if share:
        mask = np.ones(size, bool) if mask is None else resize_mask(mask, *size)
        mask[round(size[0] * (1 - share)) :] = False
    return mask
