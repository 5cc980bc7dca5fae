"""From a seed to the plan of a whole street."""

import math
from dataclasses import dataclass, replace
from random import Random

from focusgs_core.sources.street.layout import buildings, colours, furniture, traffic
from focusgs_core.sources.street.layout.greenery import Flora
from focusgs_core.sources.street.layout.plots import Neighbourhood
from focusgs_core.sources.street.layout.road import NEVER_M, Road, Terrain
from focusgs_core.sources.street.layout.things import Frontage, Plan, Spot
from focusgs_core.sources.street.shapes.meshes import Surface

_BUILT_UP_M = 150  # before and after the drive


@dataclass(frozen=True)
class District:
    share: float  # of all streets
    plots: str
    lanes: tuple[int, ...]
    storeys: int
    bustle: float
    is_rural: bool = False


DISTRICTS = {
    "downtown": District(2, "terrace terrace terrace terrace tower tower yard", (1, 2, 2, 3), 7, 0.9),
    "town": District(2, "terrace terrace terrace terrace terrace garden garden park", (1, 1, 1, 2), 3, 0.7),
    "suburb": District(2.5, "garden garden garden garden garden garden park wood", (1, 1, 1, 2), 2, 0.3),
    "business park": District(2, "tower tower park park yard wood field", (1, 1, 2, 2), 3, 0.4),
    "strip": District(2, "yard yard yard yard tower terrace field park", (1, 2, 2, 3), 2, 0.5),
    "country": District(0.8, "wood wood field field park garden", (1,), 1, 0.0, is_rural=True),
    "motorway": District(0.7, "wood wood field park tower", (2, 3), 3, 0.0, is_rural=True),
}


def plan_street(rng: Random, drive_m: float) -> tuple[Plan, float]:
    """The plan, and the t of the lane that is kept free for the rig."""
    district_name = rng.choices(list(DISTRICTS), [each.share for each in DISTRICTS.values()])[0]
    district = DISTRICTS[district_name]
    road = _random_road(rng, district, drive_m)
    plan = Plan(rng, _random_terrain(rng, road, district), drive_m)
    has_parking = road.half_width_m - road.median_m - road.lanes * road.lane_m > 1.9 and not district.is_rural
    edge_m = max(road.verge_m + road.pavement_m, 1.5)
    area = Neighbourhood(district.plots.split(), Flora.random(rng), district.storeys, district.bustle, 0, edge_m)

    for side in _frontages(plan, edge_m):
        parked_share = rng.choice([0, 0.3, 0.6, 0.9]) if has_parking else 0
        replace(area, plots=rng.choices(area.plots, k=4), parked_share=parked_share).line(side)
        if district.is_rural and rng.random() < 0.25 * road.lanes:
            furniture.fence(side, 0.5, "guard rail")
    if road.median_m > 0:
        _plant_median(plan, area.flora)
    _furnish_junction(plan, district)
    if rng.random() < (0.5 if district_name == "motorway" else 0.07):
        furniture.bridge(Spot(plan, rng.uniform(-50, 70), 0), road.half_width_m)
    own_lane = rng.randrange(int(road.lanes))
    traffic.fill_lanes(plan, own_lane, rng.choice([8, 20, 40, 80, 200]))
    _backdrop(plan, district, area.flora)
    return plan, traffic.lane_t(road, own_lane)


def _random_road(rng: Random, district: District, drive_m: float) -> Road:
    lanes, lane_m, rural = rng.choice(district.lanes), rng.uniform(2.8, 3.7), district.is_rural
    median_m = rng.uniform(0.5, 2.2) if rng.random() < 0.25 * (lanes - 0.9) + 0.4 * rural * (lanes > 1) else 0.0
    has_junctions = rng.random() < (0.25 * (lanes == 1) if rural else 0.8)
    junction_s = rng.uniform(-35, 55) if has_junctions else NEVER_M / 2
    ends = has_junctions and junction_s > drive_m + 9 and rng.random() < 0.3
    tar, stone = math.exp(rng.uniform(-2.7, -1.35)), rng.uniform(0.2, 0.42)
    return Road(
        lanes=float(lanes),
        lane_m=lane_m,
        median_m=median_m,
        half_width_m=median_m + lanes * lane_m + rng.choice([0.3, 0.5, 1.3, 2.2, 2.2, 2.4]),
        kerb_m=0.0 if rural else rng.uniform(0.08, 0.17),
        verge_m=rng.uniform(1, 3.5) if rng.random() > district.bustle else 0.0,
        pavement_m=0.0 if rural else rng.uniform(1.3, 2.2 + 3.5 * district.bustle),
        junction_s=junction_s,
        block_m=rng.uniform(80, 170) if has_junctions else NEVER_M,
        cross_half_width_m=rng.uniform(3.2, 5 + 2 * lanes),
        cross_sides=0.0 if ends else rng.choice([0.0, 0.0, 1.0, -1.0]),
        end_s=junction_s if ends else NEVER_M,
        traffic_side=rng.choice([-1.0, -1.0, 1.0]),
        paint=0.0 if lanes == 1 and rng.random() < 0.25 else rng.uniform(0.55, 1),
        seed=float(rng.randrange(4096)),
        asphalt=colours.pick(rng, [(tar, tar, tar), (tar * 1.06, tar, tar * 0.92)], 0.1),
        paving=colours.pick(rng, [(stone, stone * 0.96, stone * 0.88)] * 5 + [(0.27, 0.16, 0.12), (0.15,) * 3], 0.1),
        grass=colours.pick(rng, colours.GRASS),
    )


def _random_terrain(rng: Random, road: Road, district: District) -> Terrain:
    turn = rng.choice([0, rng.gauss(0, 0.2), rng.uniform(-1.3, 1.3)])
    grade = rng.choice([0, rng.gauss(0, 0.02), rng.gauss(0, 0.05)])
    steepest = 0.4 if district.is_rural else 0.0 if district.bustle > 0.6 else 0.15
    left, right = (rng.choice([0, rng.uniform(-0.5, 1) * steepest]) for _ in range(2))
    bend = (turn, rng.uniform(-50, 70), rng.uniform(45, 80))
    hill = (grade, rng.uniform(-70, 70), rng.uniform(35, 110))
    return Terrain(road, bend, hill, rng.uniform(0, 0.025), (left, right))


def _junctions(plan: Plan) -> list[float]:
    road = plan.terrain.road
    every = (road.junction_s + index * road.block_m for index in range(-3, 4 + int(plan.drive_m / road.block_m)))
    return [s for s in every if -_BUILT_UP_M < s < plan.drive_m + _BUILT_UP_M and s <= road.end_s]


def _stretches(plan: Plan, junctions: list[float], clearance_m: float) -> list[tuple[float, float]]:
    """The parts of the main road between junctions."""
    road = plan.terrain.road
    gap = road.cross_half_width_m + clearance_m
    starts = [-_BUILT_UP_M, *(s + gap for s in junctions)]
    stops = [*(s - gap for s in junctions), min(plan.drive_m + _BUILT_UP_M, road.end_s)]
    return list(zip(starts, stops, strict=True))


def _frontages(plan: Plan, edge_m: float) -> list[Frontage]:
    road, sides = plan.terrain.road, []
    for sign in (1, -1):
        junctions = _junctions(plan) if sign * road.cross_sides >= 0 else []
        for stretch in _stretches(plan, junctions, edge_m + 1):
            start, stop = (sign * s for s in stretch[::sign])
            sides.append(Frontage(plan, 0, sign * road.half_width_m, (sign < 0) * math.pi, start, stop))
        for s in junctions:
            for facing in (1, -1) if -45 < s < plan.drive_m + 55 else ():
                first = 0 if s == road.end_s and facing > 0 else road.half_width_m + edge_m + 20
                start, stop = sorted(-facing * sign * t for t in (first, 95))
                sides.append(
                    Frontage(plan, s + facing * road.cross_half_width_m, 0, -facing * math.pi / 2, start, stop)
                )
    return sides


def _plant_median(plan: Plan, flora: Flora) -> None:
    kind = plan.rng.choice(["trees", "hedge", "barrier", "guard rail", "railing", "bare"])
    for start, stop in _stretches(plan, _junctions(plan), 8):
        strip = Frontage(plan, 0, 0, 0, start, stop)
        if kind == "trees":
            for along in strip.every(13, 0.1):
                flora.tree(strip.spot(along, 0), flora.species[0], 0.8)
        elif kind == "hedge":
            flora.hedge(strip, -0.5, 0.8)
        elif kind != "bare":
            furniture.fence(strip, 0, kind)


def _furnish_junction(plan: Plan, district: District) -> None:
    rng, road = plan.rng, plan.terrain.road
    has_lights, reach = (
        rng.random() < 0.3 * road.lanes + 0.2 * district.bustle,
        rng.choice([0, road.half_width_m * 0.8]),
    )
    for s in _junctions(plan):
        for sign in (1, -1):
            for before in (1, -1):
                corner_s = s - before * (road.cross_half_width_m + 3.5)
                corner = Spot(plan, corner_s, sign * (road.half_width_m + 1), (sign < 0) * math.pi)
                if has_lights:
                    furniture.traffic_light(corner, reach * (sign == before))
                elif rng.random() < 0.5:
                    furniture.sign(corner)
                if rng.random() < 0.4 * district.bustle:
                    t = rng.uniform(-1, 1) * (road.half_width_m + 2)
                    traffic.pedestrian(Spot(plan, corner_s + before, t, sign * math.pi / 2))
                for place in range(rng.randint(0, 3) if sign * road.cross_sides >= 0 else 0):
                    t = sign * (road.half_width_m + 7 + 14 * place + rng.uniform(0, 7))
                    traffic.vehicle(Spot(plan, s + before * 1.7, t, before * math.pi / 2, follows_slope=True))


def _backdrop(plan: Plan, district: District, flora: Flora) -> None:
    """Tree lines, a skyline and hills, so that the land does not end in a bare horizon."""
    rng = plan.rng

    def far_spot(nearest: float, farthest: float) -> Spot:
        angle, distance = rng.uniform(0, 2 * math.pi), nearest * (farthest / nearest) ** rng.random()
        s, t = distance * math.cos(angle) * 1.6 + rng.uniform(0, plan.drive_m), distance * math.sin(angle)
        return Spot(plan, s, t + math.copysign(plan.terrain.road.half_width_m + 16, t), rng.choice([0, angle]))

    built_share = 0.05 if district.is_rural else min(0.12 * district.storeys, 0.8)
    for _ in range(rng.randint(90, 220)):
        spot = far_spot(rng.choice([55, 110]), 330)
        if rng.random() < built_share:
            storeys = 1 + int(rng.expovariate(1 / district.storeys) * (1 + spot.distance_m / 300))
            buildings.block(spot, rng.uniform(14, 35), storeys, shops=False)
        elif spot.distance_m > 140:
            flora.bush(spot, rng.uniform(8, 18))
        else:
            flora.tree(spot, scale=1.3)
    for _ in range(rng.choice([0, 0, 9])):
        width, height = rng.uniform(400, 800), rng.uniform(60, 220)
        offset = (0, 0, -0.65 * height)
        far_spot(700, 900).add("ball", (width, width, height), colours.LEAVES[3], offset, Surface.MATTE)
