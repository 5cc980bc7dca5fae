"""Training samples: each a new street, seen by a new rig."""

from dataclasses import replace
from random import Random

import numpy as np
import torch

from focusgs_core.geometry import Cameras, PosedImages, Sample
from focusgs_core.geometry.poses import Pose, camera_pose, invert_pose, make_pose, rotation_from_rpy
from focusgs_core.sources.street.drawing.shading import World
from focusgs_core.sources.street.layout.things import Things, holds
from focusgs_core.sources.street.rigs import RigCamera, random_rig
from focusgs_core.sources.street.scene import CLEARANCE_M, Street, photograph

_TRIES = 20


def street_sample(seed: int, height: int, width: int, cameras: int | None = None, novel_views: int = 6) -> Sample:
    """Inputs and novel views of one instant, all with depth. The seed alone sets the street."""
    rng = Random(f"sample {seed}")
    street = Street.random(rng)
    rig, world, vehicle_to_world = random_rig(rng, cameras), street.world(0.0), street.vehicle_to_world(0.0)
    turns = rng.sample(rig, len(rig))
    moved = [_moved(rng, street, world.things, turns[index % len(rig)]) for index in range(novel_views)]
    inputs = _posed_images(world, rig, vehicle_to_world, height, width)
    novel = _posed_images(world, moved, vehicle_to_world, height, width) if moved else None
    return Sample(inputs, novel, f"street sample {seed}")


def _moved(rng: Random, street: Street, things: Things, camera: RigCamera) -> RigCamera:
    """The camera somewhere else in the open, posed in the frame of the vehicle that stayed."""
    vehicle_to_world = street.vehicle_to_world(0.0)
    terrain, reach = street.plan.terrain, street.plan.terrain.road.half_width_m - 0.9
    for _ in range(_TRIES):
        s, shift, luck = rng.choice([-1, 1]) * rng.uniform(0.5, 4.5), rng.gauss(0, 0.15), rng.random()
        mount, bonnet = camera.camera_to_vehicle, camera.bonnet
        if luck < 0.2:
            s, shift = s * rng.random(), rng.uniform(-3.5, 3.5)
        elif luck < 0.26:
            chase = (-rng.uniform(3, 8), 0, rng.uniform(2.5, 5))
            s, mount, bonnet = 0.0, camera_pose(chase, pitch=rng.uniform(0.1, 0.4)), None
        there = terrain.vehicle_to_world(s, min(max(street.lane_t + shift, -reach), reach))
        camera_to_world = there @ make_pose(rotation_from_rpy(0, 0, rng.gauss(0, 0.05)), (0, 0, 0)) @ mount
        if not holds(things[1:], camera_to_world[None, :3, 3], CLEARANCE_M).any():
            return replace(camera, camera_to_vehicle=invert_pose(vehicle_to_world) @ camera_to_world, bonnet=bonnet)
    return camera


def _posed_images(world: World, rig: list[RigCamera], vehicle_to_world: Pose, height: int, width: int) -> PosedImages:
    poses = [camera.camera_to_vehicle for camera in rig]
    shots = [photograph(world, camera, vehicle_to_world @ camera.camera_to_vehicle, height, width) for camera in rig]
    pixels = torch.from_numpy(np.stack([shot.pixels for shot in shots]))
    depth = torch.from_numpy(np.stack([shot.depth for shot in shots]))
    cameras = Cameras.from_arrays([camera.K(height, width) for camera in rig], poses, height, width)
    return PosedImages(pixels, depth > 0, cameras, depth)
