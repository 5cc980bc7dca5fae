"""The colour of the ground: asphalt and its markings, kerbs, pavements and what lies beyond."""

import math

import numpy as np

from focusgs_core.sources.street.drawing.patterns import band, bond, chance, fractal, noise, stripes, trait
from focusgs_core.sources.street.kernels import Triple, grey, inlined, mix, routine, saturate, scaled, times
from focusgs_core.sources.street.layout.road import REACH_M, Cover, Road, past_junction, past_kerb

_WHITE, _YELLOW, _SOIL = (0.7, 0.7, 0.67), (0.65, 0.42, 0.05), (0.2, 0.155, 0.11)


@routine
def ground_colour(road: Road, covers: np.ndarray, s: float, t: float, blur_s: float, blur_t: float) -> Triple:
    blur = math.sqrt(blur_s * blur_t) * 0.7 + 0.15 * max(blur_s, blur_t)
    beyond = past_kerb(road, s, t)
    on_side_road = abs(t) > road.half_width_m and beyond < abs(t) - road.half_width_m - 0.5
    blur_across = blur_s if on_side_road or s > road.end_s else blur_t
    mottle = fractal(s / 5 + road.seed, t / 5, blur / 5, 0.001, 0.92)
    if road.kerb_m == 0:
        beyond += 0.12 * mottle
    off_road = saturate(beyond / blur_across + 0.5)
    colour = grey(0.0)
    if off_road < 1:
        colour = _asphalt(road, s, t, blur_s, blur_t, mottle, beyond)
        if road.paint > 0:
            white, yellow = _markings(road, s, t, blur_s, blur_t)
            wear = saturate(road.paint + 0.3 * mottle)
            colour = mix(mix(colour, _WHITE, white * wear), _YELLOW, yellow * wear)
    if off_road > 0:
        cover = Cover.GRASS.value
        past_verge = beyond - road.verge_m
        plot = covers[int(t < 0), int(min(max(s + REACH_M, 0.0), 2.0 * REACH_M))]
        if 0 < past_verge < road.pavement_m:
            cover = Cover.PAVING.value
        elif beyond < 40 and (past_verge > 0 or plot == Cover.PAVING.value):
            cover = plot
        land = _land(road, cover, s, t, blur_s, blur_t, blur, mottle)
        if road.kerb_m > 0:
            stone = 0.36 * (1 + 0.15 * mottle) * (1 - 0.5 * stripes(s + t, 1.0, 0.025, blur_s + blur_t))
            land = mix(land, (stone, stone * 0.98, stone * 0.93), band(beyond, 0.18, blur_across))
        else:
            land = mix(land, scaled(_SOIL, 1.2 + 0.3 * mottle), saturate(1.3 - 2 * beyond))
        colour = mix(colour, land, off_road)
    return colour


@inlined
def _asphalt(road: Road, s: float, t: float, blur_s: float, blur_t: float, mottle: float, beyond: float) -> Triple:
    age = trait(road.seed, 1.0)
    lanes_out = (abs(t) - road.median_m) / road.lane_m
    in_lane = abs(lanes_out - math.floor(lanes_out) - 0.5)
    tone = 1 + (0.07 + 0.12 * age) * mottle + 0.16 * fractal(s / 40, t * 0.8 + road.seed, blur_t, 0.1, 0.7)
    tone *= 1 - 0.22 * age * saturate(1 - 6 * in_lane) + 0.1 * saturate(1 - 7 * abs(in_lane - 0.25))  # oil, tyres
    patch = chance(s / 9 + road.seed + 0.37 * math.floor(t / 2.3), t / 2.3)
    if patch < 0.16 * age:
        tone *= 0.68 + 3.5 * patch
    blur = blur_s + blur_t
    if age > 0.35 and blur < 0.6:
        crack = noise(s / 6 + 0.04 * mottle, t / 2.5 + road.seed + 0.07 * mottle)
        tone *= 1 - 0.6 * band(crack * 2.5, 0.016, blur * 0.7) * saturate(3 * noise(s / 11, t / 5 + 40))
    if trait(road.seed, 2.0) < 0.15:  # cast in slabs
        tone *= 1 - 0.5 * max(stripes(s, 5.0, 0.008, blur_s), stripes(t, road.lane_m, 0.01, blur_t))
    from_drain = math.sqrt((s % 23.0 - 11) ** 2 + (t - road.half_width_m * (1.6 * chance(s / 23, 3.0) - 0.8)) ** 2)
    tone *= 1 - 0.45 * band(from_drain, 0.35, blur)
    colour = scaled(road.asphalt, tone)
    if trait(road.seed, 3.0) < 0.4:  # a concrete gutter
        colour = mix(colour, scaled(road.paving, 0.85 * tone), band(beyond, 0.4, blur_t))
    return scaled(colour, 1 - saturate(1 + beyond * 3) * saturate(0.3 + 0.25 * mottle))


@inlined
def _markings(road: Road, s: float, t: float, blur_s: float, blur_t: float) -> tuple[float, float]:
    """How much of the pixel is white paint, and how much yellow."""
    along = past_junction(road, s)
    from_junction, from_main = abs(along) - road.cross_half_width_m, abs(t) - road.half_width_m
    is_zebra, has_crossing = trait(road.seed, 4.0) < 0.6, trait(road.seed, 5.0) < 0.7
    if from_main > 0:
        crossing = band(from_main - 3, 1.4, blur_t) * stripes(along, 1.0, 0.5, blur_s) * is_zebra * has_crossing
        centre = band(along, 0.06, blur_s) * stripes(t, 6.0, 0.5, blur_t) * (from_main > 6)
        return max(crossing, centre, band(from_main - 5.5, 0.2, blur_t) * (along * t > 0)), 0.0
    if from_junction < 6.5 and (has_crossing or from_junction < 0):
        crossing = band(abs(from_junction - 3) - 1.4, 0.12, blur_s)
        if is_zebra:
            crossing = band(from_junction - 3, 1.5, blur_s) * stripes(t, 1.0, 0.5, blur_t)
        return max(crossing, band(from_junction - 6, 0.22, blur_s) * (along * t * road.traffic_side < 0)), 0.0

    out, period = abs(t) - road.median_m, 5 + 8 * trait(road.seed, 6.0)
    lane = math.floor(out / road.lane_m + 0.5)
    line, dashes = band(out - lane * road.lane_m, 0.065, blur_t), stripes(s, period, 0.38, blur_s)
    white, yellow, centre_style, edge_style = 0.0, 0.0, trait(road.seed, 7.0), trait(road.seed, 8.0)
    if lane == 0:
        white = line * dashes if centre_style < 0.45 and road.lanes == 1 else band(out - 0.14, 0.055, blur_t)
        if centre_style > 0.65:
            white, yellow = 0.0, white
    elif lane < road.lanes:
        white = line * dashes
    elif lane == road.lanes and (edge_style < 0.55 or road.kerb_m == 0):
        white = line
    if edge_style > 0.8:
        yellow = max(yellow, band(abs(from_main + 0.35) - 0.1, 0.045, blur_t))
    if out < road.lanes * road.lane_m and 10 < from_junction < 14.5 and road.lanes > 1:
        to_tip = from_junction - 10
        arrow = 0.3 * to_tip if to_tip < 1.5 else 0.08
        white = max(white, band(out % road.lane_m - road.lane_m / 2, arrow, blur_t))
    return white, yellow


@inlined
def _land(
    road: Road, cover: int, s: float, t: float, blur_s: float, blur_t: float, blur: float, mottle: float
) -> Triple:
    if cover == Cover.PAVING.value:
        slab = 0.25 + 1.6 * trait(road.seed, 9.0) ** 2
        joints, tone = bond(t, s, 1.3 * slab, slab, blur_t, blur_s)
        return scaled(road.paving, (1 + 0.14 * mottle + 0.2 * tone) * (1 - 0.5 * joints))
    if cover == Cover.CAR_PARK.value:
        depth = abs(t) - road.half_width_m - road.verge_m - road.pavement_m
        bays = stripes(s, 2.7, 0.04, blur_s) * stripes(depth - 2, 9.0, 0.55, blur_t)
        return mix(scaled(road.asphalt, 1.1 + 0.2 * mottle), _WHITE, 0.7 * bays)
    drift = fractal(s / 30, t / 30 + road.seed, blur / 30, 0.01, 0.7)
    blades = fractal(s * 5, t * 5, blur * 3, 0.1, 1.0)
    grass = times(road.grass, (1 + 0.35 * drift, 1 + 0.1 * drift, 1.0))
    bare = saturate(0.6 * (mottle + drift) + (1.0 if cover == Cover.DIRT.value else 0.6 * trait(road.seed, 10.0) - 0.6))
    return scaled(mix(grass, _SOIL, bare), max(1 + 0.15 * mottle + 0.3 * blades, 0.2))
