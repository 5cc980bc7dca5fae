"""The findings as text, as pictures, and as a calibration file."""

from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
import yaml

from focusgs_core.geometry.pictures import Rgb
from focusgs_core.ingest.lenses import UndistortedPicture
from focusgs_core.outputs.images import contact_sheet
from focusgs_core.outputs.rig_check.overlaps import Overlap
from focusgs_core.outputs.rig_check.survey import CameraFacts

_STRIP_DEG = np.arange(177.5, -180, -5)
_PLAN_PX = 900


def camera_table(cameras: Sequence[CameraFacts], lost: Mapping[str, int]) -> Iterator[str]:
    rows = [["camera", "size", "x y z (m)", "heading", "tilt", "field of view", "rate", "offset", "images", "lost"]]
    for camera in cameras:
        height, width = camera.view.picture.size
        rows.append(
            [
                camera.view.name,
                f"{width}x{height}",
                "{:5.2f} {:5.2f} {:5.2f}".format(*camera.mount[:3, 3]),
                *(f"{round(angle, 1) or 0:+.1f}" for angle in (camera.heading_deg, camera.tilt_deg)),
                "{:.0f} x {:.0f}".format(*camera.fov_deg),
                f"{camera.rate_hz:.1f} Hz" if camera.rate_hz else "-",
                "-" if camera.offset_s is None else f"{1000 * camera.offset_s:.1f} ms",
                str(camera.images),
                str(lost[camera.view.name]),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
    yield "Angles are in degrees; a positive heading is to the left."


def coverage_strips(cameras: Sequence[CameraFacts]) -> Iterator[str]:
    """The horizon unrolled, five degrees a character."""
    width = max(len(camera.view.name) for camera in cameras) + 2
    yield " " * width + f"{'back':<16}{'left':<18}{'front':<18}{'right':<16}back"
    for camera in cameras:
        seen = np.abs((_STRIP_DEG - camera.heading_deg + 180) % 360 - 180) <= camera.fov_deg[0] / 2
        yield camera.view.name.ljust(width) + "".join(np.where(seen, "#", "."))


def overlap_lines(overlaps: Sequence[Overlap]) -> Iterator[str]:
    for overlap in overlaps:
        error = overlap.error_deg
        verdict = "too little texture to test" if error is None else f"the pictures agree to {error:.2f} degrees"
        yield f"{' and '.join(overlap.names)} overlap by {overlap.share:.0%}: {verdict}"


def draw_plan(cameras: Sequence[CameraFacts]) -> Rgb:
    """The rig from above, with the vehicle's front at the top and a line every metre."""
    reach_m = min(max(np.abs(camera.mount[:2, 3]).max() for camera in cameras), 50) + 3
    plan: Rgb = np.full((_PLAN_PX, _PLAN_PX, 3), 255, np.uint8)

    def pixel(xy: np.ndarray | tuple[float, float]) -> list[int]:
        return np.rint(_PLAN_PX / 2 * (1 - np.clip(np.asarray(xy)[::-1] / reach_m, -2, 2))).astype(int).tolist()

    for metre in range(-int(reach_m), int(reach_m) + 1):
        grey = (230, 230, 230) if metre else (150, 150, 150)
        cv2.line(plan, pixel((metre, -reach_m)), pixel((metre, reach_m)), grey)
        cv2.line(plan, pixel((-reach_m, metre)), pixel((reach_m, metre)), grey)
    hues = np.linspace(0, 180, len(cameras), endpoint=False)
    for camera, hue in zip(cameras, hues, strict=True):
        colour = cv2.cvtColor(np.array([[[hue, 255, 170]]], np.uint8), cv2.COLOR_HSV2RGB)[0, 0].tolist()
        angles = np.radians(camera.heading_deg + camera.fov_deg[0] * np.linspace(-0.5, 0.5, 21))
        place = camera.mount[:2, 3]
        fan = [pixel(point) for point in (place, *(place + 2.2 * np.c_[np.cos(angles), np.sin(angles)]))]
        plan = cv2.addWeighted(plan, 0.8, cv2.fillPoly(plan.copy(), [np.array(fan)], colour, cv2.LINE_AA), 0.2, 0)
        cv2.circle(plan, fan[0], 5, colour, -1, cv2.LINE_AA)
        label = camera.view.name.encode("ascii", "replace").decode()
        cv2.putText(plan, label, (fan[11][0] - 5 * len(label), fan[11][1]), cv2.FONT_HERSHEY_PLAIN, 1.1, colour)
    return plan


def draw_overlaps(overlaps: Sequence[Overlap]) -> Rgb:
    return contact_sheet([list(zip(overlap.names, overlap.pictures, strict=True)) for overlap in overlaps])


def calibration_yaml(cameras: Sequence[CameraFacts]) -> str:
    """For the `calibration` setting. It describes the images as the source stores them."""
    entries = {}
    for camera in cameras:
        picture = camera.view.picture
        entry = {
            "image_width": picture.size[1],
            "image_height": picture.size[0],
            "camera_matrix": camera.view.K.tolist(),
        }
        if isinstance(picture, UndistortedPicture):
            entry |= {"distortion_model": picture.lens.model, "distortion_coefficients": list(picture.lens.d)}
        entries[camera.view.name] = entry | {"camera_to_vehicle": camera.mount.tolist()}
    return yaml.safe_dump({"cameras": entries}, default_flow_style=None, sort_keys=False, width=120)
