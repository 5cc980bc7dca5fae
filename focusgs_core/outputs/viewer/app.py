"""The viewer's page: a timeline, the splats and the cameras."""

import logging
import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import viser

from focusgs_core.errors import InputError
from focusgs_core.geometry import SKY_RANGE_M, GaussianSource
from focusgs_core.geometry.poses import quaternion_from_rotation
from focusgs_core.outputs.frame_files import CameraRecord
from focusgs_core.outputs.images import contact_sheet
from focusgs_core.outputs.splat_files import Axes
from focusgs_core.outputs.viewer.scenes import LAYERS, StoredScene
from focusgs_core.outputs.viewer.splats import COLORINGS, splat_arguments
from focusgs_core.outputs.views import DEFAULT_VIEWS

_log = logging.getLogger(__name__)

_PLAY_STEP_S = 0.5


class Viewer:
    """Controls only note that something changed; `serve` draws, so a dragged slider skips the frames between."""

    def __init__(self, paths: Sequence[Path], axes: Axes, host: str, port: int) -> None:
        self._paths, self._axes = paths, axes
        self._scene = StoredScene.read(paths[0], axes)
        self._changed = threading.Event()
        self._drawn_splats: object = None
        self._frusta: list[viser.CameraFrustumHandle] = []
        self.server = viser.ViserServer(host, port, label="FocusGS", verbose=False)
        self.server.initial_camera.position = DEFAULT_VIEWS["chase"].xyz
        self.server.initial_camera.look_at = (6.0, 0.0, 1.5)
        self.server.initial_camera.far = 4 * SKY_RANGE_M
        self._add_controls()
        self._draw()

    def serve(self) -> None:
        """Until interrupted."""
        while True:
            if not self._changed.wait(_PLAY_STEP_S):
                if self._play.value:
                    self._frame.value = (self._frame.value + 1) % len(self._paths)
                continue
            self._changed.clear()
            try:
                self._draw()
            except InputError as error:
                _log.warning("%s", error)
                self._status.value = str(error)

    def _add_controls(self) -> None:
        gui: Any = self.server.gui  # mypy takes the values of viser's controls for read-only
        several = len(self._paths) > 1
        # The share button would publish the scene through viser's public relay.
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False, control_width="medium")
        self._frame = gui.add_slider("Frame", 0, max(len(self._paths) - 1, 1), 1, 0, visible=several)
        self._play = gui.add_checkbox("Play", False, visible=several)
        self._status = gui.add_text("Showing", "", disabled=True)
        with gui.add_folder("Gaussians"):
            self._coloring = gui.add_dropdown("Colour by", COLORINGS)
            self._sources = {source: gui.add_checkbox(source.name.title(), True) for source in GaussianSource}
        with gui.add_folder("Cameras"):
            self._show_frusta = gui.add_checkbox("Frusta", True)
            self._layer = gui.add_dropdown("Layer", LAYERS)
            self._sheet = gui.add_image(np.zeros((1, 1, 3), np.uint8), format="jpeg")
        for control in (self._frame, self._coloring, self._show_frusta, self._layer, *self._sources.values()):
            control.on_update(lambda _: self._changed.set())

    def _draw(self) -> None:
        path = self._paths[self._frame.value]
        if path != self._scene.path:
            self._scene = StoredScene.read(path, self._axes)
        shown = [int(source) for source, checkbox in self._sources.items() if checkbox.value]
        if (wanted := (path, shown, self._coloring.value)) != self._drawn_splats:
            self._draw_splats(*wanted)
            self._drawn_splats = wanted
        self._draw_cameras()

    def _draw_splats(self, path: Path, shown: list[int], coloring: str) -> None:
        gaussians = self._scene.gaussians
        gaussians = gaussians[torch.isin(gaussians.source, torch.tensor(shown, dtype=torch.uint8))]
        if len(gaussians):
            self.server.scene.add_gaussian_splats("/gaussians", **splat_arguments(gaussians, coloring))  # type: ignore[arg-type]
        else:
            self.server.scene.remove_by_name("/gaussians")
        self._status.value = f"{path.name}: {len(gaussians):,} Gaussians"

    def _draw_cameras(self) -> None:
        cameras = self._scene.cameras
        pictures = [self._scene.picture(camera, self._layer.value) for camera in cameras]
        tiles = [(camera.name, image) for camera, image in zip(cameras, pictures, strict=True) if image is not None]
        self._sheet.visible = bool(tiles)
        if tiles:
            self._sheet.image = contact_sheet([tiles[start : start + 2] for start in range(0, len(tiles), 2)])
        for frustum in self._frusta:
            frustum.remove()
        shown = zip(cameras, pictures, strict=True) if self._show_frusta.value else ()
        self._frusta = [self._add_frustum(number, camera, image) for number, (camera, image) in enumerate(shown)]

    def _add_frustum(self, number: int, camera: CameraRecord, image: np.ndarray | None) -> viser.CameraFrustumHandle:
        pose = np.array(camera.camera_to_vehicle)
        half_height, half_width = camera.height / 2 / camera.K[1][1], camera.width / 2 / camera.K[0][0]
        fov, wxyz = 2 * math.atan(half_height), quaternion_from_rotation(pose[:3, :3])
        frustum = self.server.scene.add_camera_frustum(
            f"/cameras/{number}",
            fov,
            half_width / half_height,
            scale=0.2,
            color=(255, 255, 255),
            image=image,
            wxyz=wxyz,
            position=pose[:3, 3],
        )

        @frustum.on_click
        def _look_through(event: viser.SceneNodePointerEvent) -> None:
            event.client.camera.position = pose[:3, 3]
            event.client.camera.look_at = pose[:3, 3] + 5 * pose[:3, 2]

        return frustum
