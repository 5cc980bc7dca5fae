"""Vehicles and people."""

import math

from focusgs_core.sources.street.layout import colours
from focusgs_core.sources.street.layout.colours import pick
from focusgs_core.sources.street.layout.road import Road
from focusgs_core.sources.street.layout.things import Plan, Spot
from focusgs_core.sources.street.shapes.library import PEOPLE
from focusgs_core.sources.street.shapes.meshes import Surface
from focusgs_core.sources.street.shapes.road_users import BODIES

DRIVING_SPEED_M_S = 8.0  # of the rig, and so of all in its lane
CARS = ["saloon"] * 5 + ["hatchback", "suv"] * 3 + ["city car", "estate", "minivan", "pickup", "van"]
_MOVING = [*CARS, "van", "lorry", "bus"]


def lane_t(road: Road, lane: int) -> float:
    """The middle of one of the rig's lanes, counted from the centre line."""
    return road.traffic_side * (road.median_m + (lane + 0.5) * road.lane_m)


def vehicle(spot: Spot, name: str | None = None) -> None:
    rng = spot.rng
    name = name or rng.choice(CARS)
    body, scale = BODIES[name], rng.uniform(0.96, 1.04)
    colour = pick(rng, [colours.WHITE, *colours.SIGNS[:-1]] if body.height_m > 2 else colours.CARS)
    style = (body.length_m / 2, body.belt_m, body.wheel_radius_m)
    spot.add(name, (scale, scale, scale * rng.uniform(0.97, 1.03)), colour, surface=Surface.BODYWORK, style=style)
    if name == "lorry":
        cargo = pick(rng, [colours.WHITE, colours.WHITE, colours.STEEL, colour])
        spot.add("box", (6, 2.5, rng.uniform(1.6, 2.6)), cargo, (-1.15, 0, 1.05), Surface.PAINT)


def pedestrian(spot: Spot) -> None:
    rng = spot.rng
    height, build = rng.uniform(0.88, 1.08), rng.uniform(0.95, 1.2)
    spot.add(rng.choice(list(PEOPLE)), (build, build, height), pick(rng, colours.CLOTHES))


def fill_lanes(plan: Plan, own_lane: int, mean_gap_m: float) -> None:
    rng, road = plan.rng, plan.terrain.road
    for direction in (1, -1):
        for lane in range(int(road.lanes)):
            is_own = direction == 1 and lane == own_lane
            speed = DRIVING_SPEED_M_S * direction * (1 if is_own else rng.uniform(0.6, 1.4))
            s = -130 - 2 * plan.drive_m * (direction > 0)
            while s < min(130 + 2 * plan.drive_m, road.end_s - 20):
                name = rng.choice(_MOVING)
                half_length = BODIES[name].length_m / 2
                s += half_length + 1.5 + rng.expovariate(1 / mean_gap_m)
                if s < road.end_s and not (is_own and abs(s - 1) < half_length + 7):
                    t = direction * lane_t(road, lane) + rng.uniform(-0.25, 0.25)
                    vehicle(Spot(plan, s, t, (direction < 0) * math.pi, speed, follows_slope=True), name)
                s += half_length
