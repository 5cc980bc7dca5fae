"""JPEG, PNG and TIFF pictures, decoded on demand."""

import re
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool
from PIL import Image

from focusgs_core.errors import InputError
from focusgs_core.geometry import MAX_IMAGE_PIXELS
from focusgs_core.geometry.pictures import Rgb, resize_image

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM")
_JPEG_END = b"\xff\xd9"
_REDUCTIONS = (8, 4, 2)
# What libjpeg says of pictures that are whole: many USB cameras pad their frames, or fill in a header loosely.
_HARMLESS = re.compile(r"\b\d\d? extraneous bytes|Invalid SOS parameters|JFIF|Adobe|subsampling")
_ZERO_PADDED_END = bytes(64) + _JPEG_END


class _Header(NamedTuple):
    size: tuple[int, int]
    format: str
    length: int


@dataclass(frozen=True, eq=False)
class EncodedPicture:
    """EXIF orientation is ignored: a calibration describes the pixels as they are stored."""

    source: Path | bytes
    label: str  # names the file or camera in errors

    @classmethod
    def from_file(cls, path: Path | str) -> "EncodedPicture":
        return cls(Path(path), str(path))

    @classmethod
    def from_bytes(cls, data: bytes | memoryview | np.ndarray, label: str) -> "EncodedPicture":
        return cls(bytes(data), label)

    @property
    def data(self) -> bytes:
        with self._open() as file:
            return file.read()

    @property
    def size(self) -> tuple[int, int]:
        return self._header.size

    @property
    def format(self) -> str:
        """In lower case: jpeg, png, ..."""
        return self._header.format

    def read(self, height: int, width: int) -> Rgb:
        if self.format == "jpeg" and (rgb := self._strict_jpeg(self._reduction(height, width))) is not None:
            return resize_image(rgb, height, width)
        return cv2.cvtColor(resize_image(self._by_opencv(cv2.IMREAD_COLOR), height, width), cv2.COLOR_BGR2RGB)

    def decode(self, flags: int) -> np.ndarray:
        """The pixels as cv2.imdecode gives them with these flags."""
        if self.format == "jpeg":
            self._strict_jpeg(max(_REDUCTIONS))
        return self._by_opencv(flags)

    def _strict_jpeg(self, reduction: int) -> Rgb | None:
        """OpenCV would turn lost bytes into a shifted or grey picture, with no error. None if it is merely unusual."""
        import simplejpeg

        data, (rows, columns) = self.verify(), self.size
        try:
            return simplejpeg.decode_jpeg(data, min_height=rows // reduction, min_width=columns // reduction)
        except ValueError as error:
            if _HARMLESS.search(str(error)) or ("extraneous" in str(error) and _ZERO_PADDED_END in data):
                return None
            raise InputError(f"{self.label}: the JPEG is corrupt ({error})") from error

    def _by_opencv(self, flags: int) -> np.ndarray:
        pixels = cv2.imdecode(np.frombuffer(self.verify(), np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is None:
            raise InputError(f"{self.label}: the {self.format.upper()} is corrupt or cut off")
        return pixels

    def verify(self) -> bytes:
        """The bytes, after the checks that need no decoding."""
        header, data = self._header, self.data
        # Some builds of OpenCV fill the missing part with grey.
        if header.format == "jpeg" and data.find(_JPEG_END, header.length) < 0:
            raise InputError(f"{self.label}: the JPEG is corrupt: it is cut off after {len(data)} bytes")
        return data

    def _reduction(self, height: int, width: int) -> int:
        """JPEG can skip detail while decoding. A small second resize would blur, and a part block would shift."""
        rows, columns = self.size
        for factor in _REDUCTIONS:
            exact = (rows, columns) == (factor * height, factor * width)
            ample = rows >= 2 * factor * height and columns >= 2 * factor * width
            if (exact or ample) and rows % factor == 0 and columns % factor == 0:
                return factor
        return 1

    @cached_property
    def _header(self) -> _Header:
        with self._open() as file:
            try:
                image = Image.open(file, formats=_FORMATS)
            except Image.DecompressionBombError as error:
                raise InputError(f"{self.label}: the image is over the limit of {MAX_IMAGE_PIXELS} pixels") from error
            except (OSError, ValueError) as error:
                raise InputError(f"{self.label}: corrupt, or not a JPEG, PNG or TIFF image") from error
            check_image_size(image.height, image.width, self.label)
            kind = str(image.format).lower().replace("mpo", "jpeg")
            return _Header((image.height, image.width), kind, file.tell())

    def _open(self) -> BinaryIO:
        try:
            return BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {self.label}: {error.strerror}") from error


def check_image_size(height: int, width: int, label: str) -> None:
    if min(height, width) < 1:
        raise InputError(f"{label}: the image is empty ({width}x{height})")
    if height * width > MAX_IMAGE_PIXELS:
        raise InputError(f"{label}: the image is {width}x{height}, over the limit of {MAX_IMAGE_PIXELS} pixels")


def decode_mask(picture: EncodedPicture) -> Bool[np.ndarray, "rows columns"]:
    """Black means ignore."""
    grey = picture.decode(cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    return grey > (127 if picture.format == "jpeg" else 0)  # JPEG rings around edges
