"""The schema of clip.json."""

from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from focusgs_core.errors import InputError
from focusgs_core.sources.sequence import read_json

_MAX_STAMP_S = 2**32  # the year 2106; later stamps are in some other unit


def _numbers(value: Any) -> np.ndarray:
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise ValueError("must be rows of numbers, all of one length") from None


def _intrinsics(value: Any) -> np.ndarray:
    K = _numbers(value)
    if K.shape not in ((3, 3), (9,)):
        raise ValueError("no calibration: must be 3 rows of 3 numbers")
    return K.reshape(3, 3)


def _pose(value: Any) -> np.ndarray:
    pose = _numbers(value)
    if pose.shape not in ((4, 4), (3, 4), (16,), (12,)):
        raise ValueError("must be 4 rows of 4 numbers")
    return np.append(pose, (0, 0, 0, 1))[:16].reshape(4, 4)


PoseField = Annotated[np.ndarray, BeforeValidator(_pose)]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        """Users may keep their own keys, but not one that they would expect to have an effect."""
        if not isinstance(values, dict):
            raise ValueError(f"must be an object with the keys {', '.join(cls.model_fields)}")
        unused = {name.lower(): name for name in cls.model_fields if name not in values}
        for key in values.keys() - cls.model_fields.keys():
            if (key == "D" or key.lower().startswith("distortion")) and _has_nonzero(values[key]):
                raise ValueError(f"{key!r} is not supported: undistort the pictures, and give their new K")
            for meant in get_close_matches(key.lower(), unused, n=1, cutoff=0.7):
                raise ValueError(f"unknown key {key!r}; did you mean {unused[meant]!r}?")
        return {key: value for key, value in values.items() if value not in (None, "")}


def _has_nonzero(coefficients: Any) -> bool:
    return isinstance(coefficients, dict) or (isinstance(coefficients, list) and bool(_numbers(coefficients).any()))


class ViewEntry(_Entry):
    camera: str
    image: str
    K: Annotated[np.ndarray, BeforeValidator(_intrinsics)]
    camera_to_vehicle: PoseField
    depth: str | None = None
    mask: str | None = None

    @field_validator("image", "depth", "mask")
    @classmethod
    def _portable_path(cls, path: str) -> str:
        if "\0" in path:
            raise ValueError("is not a path")
        return path.replace("\\", "/")


class FrameEntry(_Entry):
    views: list[ViewEntry] = Field(min_length=1)
    stamp: Decimal | None = None
    vehicle_to_world: PoseField | None = None
    place: str | None = None

    @field_validator("stamp")
    @classmethod
    def _in_seconds(cls, stamp: Decimal) -> Decimal:
        if not 0 <= stamp < _MAX_STAMP_S:
            raise ValueError(f"must be in seconds, from 0 to {_MAX_STAMP_S}; got {stamp}")
        return stamp

    @property
    def stamp_ns(self) -> int | None:
        return None if self.stamp is None else round(self.stamp * 10**9)


def read_clip_file(path: Path) -> list[FrameEntry]:
    content = read_json(path)
    frames = content.get("frames") if isinstance(content, dict) else None
    if not isinstance(frames, list) or not frames:
        raise InputError(f'{path} has no frames: a clip file reads {{"frames": [{{"views": [...]}}, ...]}}')
    entries = []
    for number, frame in enumerate(frames):
        try:
            entries.append(FrameEntry.model_validate(frame))
        except ValidationError as error:
            raise InputError(f"{path}, frame {number}: {_describe(error, frame)}") from error
    return entries


def _describe(error: ValidationError, frame: Any) -> str:
    problem = error.errors()[0]
    where = list(problem["loc"])
    if len(where) > 1 and where[0] == "views":
        view = frame["views"][where[1]]
        name = view.get("camera") if isinstance(view, dict) else None
        where[:2] = [f"camera {name}" if name else f"view {where[1]}"]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "missing, so it has no calibration" if where[-1] in ("K", "camera_to_vehicle") else "missing"
    return ": ".join([*map(str, where), message])
