import array
import struct
from dataclasses import replace
from io import BytesIO

import cv2
import numpy as np
import pytest
from ingest.drive import compressed_image, raw_image
from PIL import Image

from focusgs_core.errors import InputError
from focusgs_core.ingest.images import picture_of
from focusgs_core.ingest.pictures import EncodedPicture

COLOUR = np.array([200, 90, 30], np.uint8)
RGB = np.tile(COLOUR, (8, 10, 1))
BGR = RGB[..., ::-1]
# ITU-R BT.601, limited range.
Y, U, V = np.rint(
    [16, 128, 128] + np.array([[65.5, 128.6, 25], [-37.8, -74.2, 112], [112, -93.8, -18.2]]) @ COLOUR / 255
)


def tiled(cell, rows, columns):
    return np.tile(np.array(cell, np.uint8), (rows, columns))


def mosaic(pattern):
    return tiled(COLOUR[["rgb".index(letter) for letter in pattern]].reshape(2, 2), 4, 5)


def with_alpha(pixels):
    return np.dstack([pixels, np.full((8, 10), 7, np.uint8)])


LAYOUTS = {"rgb": RGB, "bgr": BGR, "rgba": with_alpha(RGB), "bgra": with_alpha(BGR)}
LAYOUTS |= {f"bayer_{pattern}": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")}
RAW = {f"{name}8": pixels for name, pixels in LAYOUTS.items()} | {"8UC3": BGR}
RAW |= {f"{name}16": pixels.astype("<u2") * 256 + 3 for name, pixels in LAYOUTS.items()}
RAW |= dict.fromkeys(("yuv422", "uyvy"), tiled([U, Y, V, Y], 8, 5))
RAW |= dict.fromkeys(("yuv422_yuy2", "yuyv"), tiled([Y, U, Y, V], 8, 5))
RAW |= {"nv21": np.r_[tiled([Y], 8, 10), tiled([V, U], 4, 5)], "nv24": np.r_[tiled([Y], 8, 10), tiled([U, V], 16, 5)]}


def assert_colour(message):
    picture = picture_of(message, "camera")
    assert picture.size == (8, 10)
    for size in (8, 10), (4, 5):
        np.testing.assert_allclose(picture.read(*size), RGB[: size[0], : size[1]], atol=3)


@pytest.mark.parametrize("encoding", RAW)
def test_raw_encodings(encoding):
    assert_colour(raw_image(1, "", RAW[encoding], encoding, height=8, width=10))


def test_padding_byte_order_grey_and_rclpys_arrays():
    padded = raw_image(1, "", np.c_[BGR.reshape(8, 30), tiled([255], 8, 2)], width=10)
    assert_colour(replace(padded, data=array.array("B", padded.data)))
    assert_colour(raw_image(1, "", RAW["rgb16"].astype(">u2"), "rgb16", is_bigendian=1))
    for grey in raw_image(1, "", RGB[..., 0], "mono8"), raw_image(1, "", RAW["rgb16"][..., 0], "mono16"):
        assert np.array_equal(picture_of(grey, "camera").read(4, 5), np.full((4, 5, 3), 200))


@pytest.mark.parametrize(
    ("text", "pixels", "codec"),
    [
        ("jpeg", BGR, ".jpg"),
        ("", BGR, ".png"),
        ("rgb8; jpeg compressed bgr8", BGR, ".jpg"),
        ("rgb8; jpeg compressed rgb8", RGB, ".jpg"),
        ("rgb16; png compressed bgr16", RAW["bgr16"], ".png"),
        ("bgra8; tiff compressed bgr8", BGR, ".tiff"),
        ("bayer_rggb8; jpeg compressed ", mosaic("rggb"), ".jpg"),
        ("bayer_grbg16; png compressed ", RAW["bayer_grbg16"], ".png"),
        ("bayer_rggb8; jpeg compressed bgr8", BGR, ".jpg"),
    ],
)
def test_compressed_formats(text, pixels, codec):
    assert_colour(compressed_image(1, "", pixels, text, codec))


def test_short_data_is_refused():
    image = raw_image(1, "", BGR)
    with pytest.raises(InputError, match=r"front: .* takes 240 bytes"):
        picture_of(replace(image, data=image.data[:-1]), "front")


def scene(height, width):
    return cv2.resize(np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8), (width, height))


@pytest.mark.parametrize(
    ("full", "wanted"), [((900, 1600), (224, 400)), ((901, 1601), (56, 96)), ((896, 1600), (224, 400))]
)
def test_reduced_decoding_stays_close_to_a_full_one(full, wanted):
    data = cv2.imencode(".jpg", scene(*full))[1]
    expected = cv2.resize(np.asarray(Image.open(BytesIO(data))), wanted[::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(EncodedPicture.from_bytes(data, "x").read(*wanted).astype(int) - expected).mean() < 1


def test_exif_orientation_is_ignored(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(scene(32, 48)).save(tmp_path / "turned.jpg", exif=exif)
    picture = EncodedPicture.from_file(tmp_path / "turned.jpg")
    assert picture.size == (32, 48)
    np.testing.assert_allclose(picture.read(32, 48), np.asarray(Image.open(tmp_path / "turned.jpg")), atol=2)


@pytest.mark.parametrize("codec", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.99])
def test_a_cut_off_file_is_named(codec, share, tmp_path):
    data = cv2.imencode(codec, scene(90, 160))[1].tobytes()
    (tmp_path / "cut").write_bytes(data[: int(share * len(data))])
    with pytest.raises(InputError, match=r"cut: .*corrupt"):
        EncodedPicture.from_file(tmp_path / "cut").read(45, 80)


@pytest.mark.parametrize("side", [9000, 60000])
def test_an_image_over_the_limit_is_refused_from_its_header(side):
    data = (
        cv2.imencode(".jpg", BGR)[1]
        .tobytes()
        .replace(struct.pack(">BHH", 8, 8, 10), struct.pack(">BHH", 8, side, side))
    )
    with pytest.raises(InputError, match="limit"):
        EncodedPicture.from_bytes(data, "front").verify()


@pytest.mark.parametrize("filler", [b"", bytes(1400), b"\xff\x3f" * 700], ids=["lost", "zeroed", "overwritten"])
def test_a_jpeg_that_is_damaged_inside_is_named(filler):
    data = cv2.imencode(".jpg", scene(180, 320))[1].tobytes()
    picture = EncodedPicture.from_bytes(data[:5000] + filler + data[6400:], "front")
    for decode in (lambda: picture.read(45, 80), lambda: picture.decode(cv2.IMREAD_GRAYSCALE)):
        with pytest.raises(InputError, match="front: the JPEG is corrupt"):
            decode()


def saved(mode, **options):
    Image.fromarray(scene(40, 64)).convert(mode).save(file := BytesIO(), "jpeg", **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        *(saved("RGB")[:-2] + padding + b"\xff\xd9" for padding in (b"\x01" * 20, bytes(3000))),
        saved("RGB") + bytes(100),
        saved("RGB", progressive=True),
        saved("L"),
        saved("CMYK"),
        cv2.imencode(".jpg", scene(40, 64), [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x411111])[1].tobytes(),
    ],
    ids=["padded", "zero-padded", "trailer", "progressive", "grey", "cmyk", "411"],
)
def test_an_unusual_jpeg_is_not_taken_for_a_damaged_one(data):
    expected = np.asarray(Image.open(BytesIO(data)).convert("RGB"))
    np.testing.assert_allclose(EncodedPicture.from_bytes(data, "x").read(40, 64), expected, atol=3)
