"""Sun and sky. Radiance is scaled so that a camera of exposure 1 is about right."""

import math
from random import Random
from typing import NamedTuple

from focusgs_core.sources.street.drawing.patterns import fractal, noise
from focusgs_core.sources.street.kernels import Triple, dot, inlined, mix, plus, routine, saturate, scaled

SKIES = {"clear": 2.5, "cloudy": 2.5, "overcast": 2.5, "burnt out": 2.0, "dusk": 0.8}  # and how common each is


class Weather(NamedTuple):
    to_sun: Triple
    sun: Triple
    ambient: Triple
    zenith: Triple
    horizon: Triple
    cloud: Triple
    cloud_cover: float
    visibility_m: float
    wetness: float
    dusk: float  # 1 when the lights are on
    seed: float


def random_weather(rng: Random) -> Weather:
    sky = rng.choices(list(SKIES), list(SKIES.values()))[0]
    is_dull = sky == "overcast" or (sky == "burnt out" and rng.random() < 0.4)
    elevation, azimuth = rng.uniform(0.08, 0.2) if sky == "dusk" else rng.uniform(0.3, 1.25), rng.uniform(0, 7)
    low, deep = (1 - math.sin(elevation)) ** 2, rng.random()
    sun = _times((1.0, 0.96 - 0.2 * low, 0.88 - 0.42 * low), rng.uniform(1.5, 2.6))
    ambient = _times((0.84, 0.96, 1.18), rng.uniform(0.4, 0.8))
    zenith = _times((0.3 - 0.21 * deep, 0.52 - 0.24 * deep, 1.0), rng.uniform(0.8, 1.5))
    horizon, cloud = _times((0.8, 0.92, 1.08), rng.uniform(0.9, 1.6)), _times((1.0, 1.0, 1.02), rng.uniform(1.4, 2.1))
    cover = rng.uniform(0.3, 0.7) if sky == "cloudy" else rng.uniform(-0.2, 0.25)
    if is_dull:
        sun, ambient = _times(sun, rng.uniform(0, 0.15)), _times((0.97, 1.0, 1.05), rng.uniform(1.1, 1.7))
        cloud = _times((0.94, 0.99, 1.07), rng.uniform(0.7, 2.0))
        zenith, horizon, cover = _times(cloud, 0.7), _times(cloud, 1.05), rng.uniform(0.8, 1.5)
    if sky == "burnt out":
        glare = rng.uniform(2, 5)
        zenith, horizon, cloud = _times(zenith, glare), _times(horizon, glare), _times(cloud, glare)
    if sky == "dusk":
        sun, ambient = _times((1.0, 0.55, 0.28), rng.uniform(0, 1.4)), _times((0.8, 0.9, 1.2), rng.uniform(0.2, 0.5))
        zenith, horizon = (
            _times(zenith, 0.35),
            _times((1.0, 0.55 + 0.3 * deep, 0.4 + 0.5 * deep), rng.uniform(0.5, 1.2)),
        )
        cloud, cover = (0.5, 0.4, 0.42), rng.uniform(0, 0.7)
    return Weather(
        to_sun=(math.cos(elevation) * math.cos(azimuth), math.cos(elevation) * math.sin(azimuth), math.sin(elevation)),
        sun=sun,
        ambient=ambient,
        zenith=zenith,
        horizon=horizon,
        cloud=cloud,
        cloud_cover=cover,
        visibility_m=math.exp(rng.uniform(6.6 if is_dull else 7.5, 9)),
        wetness=rng.uniform(0.3, 1) if is_dull and rng.random() < 0.25 else 0.0,
        dusk=float(sky == "dusk"),
        seed=rng.uniform(0, 100),
    )


def _times(colour: Triple, factor: float) -> Triple:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


@inlined
def _clear_sky(weather: Weather, direction: Triple) -> Triple:
    colour = mix(weather.zenith, weather.horizon, (1 - saturate(direction[2])) ** 5)
    near_sun = saturate(dot(direction, weather.to_sun))
    return plus(colour, weather.sun, 0.18 * near_sun**8 + 0.004 / (1.0006 - near_sun) * near_sun**4)


@routine
def sky_colour(weather: Weather, direction: Triple) -> Triple:
    colour = _clear_sky(weather, direction)
    rise = max(direction[2], 0.0)
    x, y = 1.6 * direction[0] / (rise + 0.15) + weather.seed, 1.6 * direction[1] / (rise + 0.15)
    density = 0.5 * fractal(x, y, 0.002 / (rise + 0.15) ** 2, 0.02, 0.42) + weather.cloud_cover - 0.5
    if density > 0:
        cloud = scaled(weather.cloud, 1 - 0.5 * saturate(density * 1.1) + 0.08 * noise(2 * x + 9, 2 * y))
        colour = mix(colour, cloud, saturate(density * 4) * saturate(rise * 9))
    return colour


@routine
def surroundings(weather: Weather, direction: Triple, at: Triple) -> Triple:
    """What a glossy surface mirrors: the sky above a made-up skyline."""
    skyline = 0.16 + 0.2 * fractal(3 * direction[0] + 0.2 * at[0], 3 * direction[1] + 0.2 * at[1], 0.01, 0.1, 0.5)
    land = scaled(plus(weather.ambient, weather.sun, 0.4), 0.07 if direction[2] > -0.03 else 0.14)
    sky = mix(_clear_sky(weather, direction), weather.cloud, 0.15 + 0.5 * saturate(weather.cloud_cover))
    return mix(land, scaled(sky, min(0.85, 1.4 / sky[1])), saturate((direction[2] - skyline) * 14 + 0.5))
