"""A whole street, and pictures of it."""

from dataclasses import dataclass
from random import Random

import numpy as np
from jaxtyping import Float32

from focusgs_core.geometry.pictures import Rgb
from focusgs_core.geometry.poses import Pose, invert_pose
from focusgs_core.sources.street.drawing.shading import Eye, World, shade
from focusgs_core.sources.street.drawing.shadows import cast_shadows
from focusgs_core.sources.street.drawing.visibility import cast
from focusgs_core.sources.street.drawing.weather import Weather, random_weather
from focusgs_core.sources.street.layout.districts import plan_street
from focusgs_core.sources.street.layout.road import REACH_M
from focusgs_core.sources.street.layout.things import THING, Plan, Things, holds
from focusgs_core.sources.street.layout.traffic import DRIVING_SPEED_M_S
from focusgs_core.sources.street.rigs import RigCamera
from focusgs_core.sources.street.shapes.library import library
from focusgs_core.sources.street.shapes.meshes import joined

Depth = Float32[np.ndarray, "height width"]
CLEARANCE_M = 0.5  # between a camera and anything else


@dataclass(frozen=True)
class Photograph:
    pixels: Rgb
    depth: Depth  # at the pixel's centre; inf for the sky, 0 where masked


class Street:
    def __init__(self, plan: Plan, lane_t: float, weather: Weather) -> None:
        self.plan, self.lane_t, self.weather = plan, lane_t, weather
        shapes = library().triangles
        self.triangles = joined([shapes, plan.terrain.mesh(0, plan.drive_m)])
        self._ground = np.zeros(1, THING)
        self._ground["to_world"] = self._ground["to_shape"] = np.eye(3, 4)
        self._ground["bounds"] = [[-2 * REACH_M], [2 * REACH_M]]
        self._ground["span"], self._ground["texture_scale"] = (len(shapes), len(self.triangles)), 1

        # What stands still in the rig's way is left out. Traffic keeps clear by itself.
        s = np.arange(-1, plan.drive_m + 3.5)
        path = plan.terrain.points(s, np.full_like(s, lane_t), kerbs=False)
        cameras = np.concatenate([path + np.array([0, 0, height]) for height in (1.2, 2.0)])
        self._kept = plan.moves | ~holds(plan.at(0.0), cameras, 0.7 + CLEARANCE_M)

    @classmethod
    def random(cls, rng: Random, drive_m: float = 0.0) -> "Street":
        weather = random_weather(rng)
        return cls(*plan_street(rng, drive_m), weather)

    def vehicle_to_world(self, time_s: float) -> Pose:
        return self.plan.terrain.vehicle_to_world(DRIVING_SPEED_M_S * time_s, self.lane_t)

    def things(self, time_s: float) -> Things:
        return np.concatenate([self._ground, self.plan.at(time_s)[self._kept]], dtype=THING)

    def world(self, time_s: float) -> World:
        things, plan = self.things(time_s), self.plan
        shadows = cast_shadows(things, self.triangles, self.weather.to_sun, self.vehicle_to_world(time_s)[:3, 3])
        return World(things, self.triangles, library().stencils, plan.terrain.road, plan.covers, self.weather, shadows)

    def depth(self, things: Things, camera: RigCamera, camera_to_world: Pose, height: int, width: int) -> Depth:
        """As in a photograph, for a fraction of the work."""
        projection = camera.K(height, width) @ invert_pose(camera_to_world)[:3]
        return _masked_depth(cast(things, self.triangles, projection, height, width).inverse_depth, camera)


def photograph(world: World, camera: RigCamera, camera_to_world: Pose, height: int, width: int) -> Photograph:
    # Samples lie on the pixels' centres, edges and corners.
    K = np.array([[2, 0, 1], [0, 2, 1], [0, 0, 1]]) @ camera.K(height, width)
    projection = K @ invert_pose(camera_to_world)[:3]
    hits = cast(world.things, world.triangles, projection, 2 * height + 1, 2 * width + 1)
    right, down, corner = (camera_to_world[:3, :3] @ np.linalg.inv(K)).T
    eye = Eye(*(tuple(vector.tolist()) for vector in (camera_to_world[:3, 3], corner, right, down)))
    pixels = np.empty((height, width, 3), np.uint8)
    shade(world, eye, camera.film, hits.inverse_depth, hits.ids, np.empty(pixels.shape, np.float32), pixels)
    if camera.bonnet:
        pixels = camera.bonnet.painted_on(pixels)
    depth = _masked_depth(hits.inverse_depth[1::2, 1::2], camera)
    return Photograph(pixels, depth)


def _masked_depth(inverse_depth: np.ndarray, camera: RigCamera) -> Depth:
    with np.errstate(divide="ignore"):
        depth = 1 / inverse_depth
    if camera.bonnet:
        depth[~camera.bonnet.mask(*depth.shape)] = 0
    return depth
