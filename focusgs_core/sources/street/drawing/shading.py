"""From hits to a picture. Rays are cast at twice the picture's resolution, but shaded only where that shows."""

import math
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from focusgs_core.sources.street.drawing.ground import ground_colour
from focusgs_core.sources.street.drawing.shadows import Shadows, skylit, sunlit
from focusgs_core.sources.street.drawing.surfaces import finish
from focusgs_core.sources.street.drawing.visibility import SKY, TRIANGLE_BITS, stencil_at
from focusgs_core.sources.street.drawing.weather import Weather, sky_colour, surroundings
from focusgs_core.sources.street.kernels import (
    Record,
    Triple,
    cross,
    dot,
    inlined,
    kernel,
    mix,
    plus,
    routine,
    saturate,
    scaled,
    times,
    transformed,
    triple,
    turned,
    unit,
)
from focusgs_core.sources.street.layout.road import Road
from focusgs_core.sources.street.layout.things import Things
from focusgs_core.sources.street.shapes.cutouts import STENCIL_PX
from focusgs_core.sources.street.shapes.meshes import Mesh, Surface


class World(NamedTuple):
    """A street at one instant. The first thing is the ground."""

    things: Things
    triangles: Mesh
    stencils: np.ndarray
    road: Road
    covers: np.ndarray
    weather: Weather
    shadows: Shadows


class Film(NamedTuple):
    """How a camera turns light into pixel values."""

    gain: Triple = (1.0, 1.0, 1.0)  # exposure and white balance
    contrast: float = 0.35
    saturation: float = 1.0
    vignette: float = 0.15


class Eye(NamedTuple):
    """A sample's ray is corner + column * right + row * down, scaled to a depth of 1."""

    origin: Triple
    corner: Triple
    right: Triple
    down: Triple


@inlined
def _rows(matrix: np.ndarray, weights: Triple) -> Triple:
    return plus(
        plus(scaled(triple(matrix[0]), weights[0]), triple(matrix[1]), weights[1]), triple(matrix[2]), weights[2]
    )


@inlined
def _locate(thing: Record, triangle: Record, eye: Eye, ray: Triple, depth: float) -> tuple[Triple, Triple, Triple]:
    """Texture coordinates of a hit, how far they change across a pixel, and the normal in the shape's frame."""
    first = triple(triangle.corners[0])
    side_1, side_2 = plus(triple(triangle.corners[1]), first, -1.0), plus(triple(triangle.corners[2]), first, -1.0)
    direction = turned(thing.to_shape, ray)
    # Dotted with an offset from the first corner, these slide it along the ray into the triangle's plane.
    dual_1, dual_2 = cross(direction, side_2), cross(side_1, direction)
    scale = 1 / (dot(side_1, dual_1) + 1e-30)
    offset = plus(transformed(thing.to_shape, plus(eye.origin, ray, depth)), first, -1.0)
    u, v = saturate(dot(offset, dual_1) * scale), saturate(dot(offset, dual_2) * scale)
    stretch, blur = triple(thing.texture_scale), (1e-4, 1e-4, 1e-4)
    for step in (eye.right, eye.down):
        shift = scaled(turned(thing.to_shape, step), 2 * depth * scale)
        du, dv = dot(shift, dual_1), dot(shift, dual_2)
        change = times(_rows(triangle.texture, (-du - dv, du, dv)), stretch)
        blur = plus(blur, (abs(change[0]), abs(change[1]), abs(change[2])), 0.9)
    weights = (1 - u - v, u, v)
    return times(_rows(triangle.texture, weights), stretch), blur, _rows(triangle.normals, weights)


@inlined
def _radiance(world: World, eye: Eye, ray: Triple, hit: int, depth: float) -> Triple:
    weather, view = world.weather, unit(ray)
    if hit == SKY:
        return sky_colour(weather, view)
    thing, triangle = world.things[hit >> TRIANGLE_BITS], world.triangles[hit & (1 << TRIANGLE_BITS) - 1]
    surface = triangle.surface if triangle.surface else thing.surface
    at, blur, facing = _locate(thing, triangle, eye, ray, depth)
    point, normal = plus(eye.origin, ray, depth), unit(_rows(thing.to_shape, facing))
    if surface != Surface.LEAF.value and dot(normal, view) > 0:
        normal = scaled(normal, -1.0)
    incidence, stand_off, gloss, glow = dot(normal, weather.to_sun), 1.3, 0.0, 0.0
    openness = skylit(world.shadows, point)
    if surface == Surface.LEAF.value:
        leaf = stencil_at(world.stencils, thing.cutout, at[0] * STENCIL_PX, at[2] * STENCIL_PX) / 128 - 1
        leaf *= saturate(1.4 - 5 * min(blur[0], blur[2]))
        colour = times(triple(thing.colour), (1.25 + 1.15 * leaf, 1.25 + leaf, 1.25 + 0.9 * leaf))
        incidence, stand_off = (0.3 + 0.6 * incidence) * (0.4 + 0.6 * at[1]), 2.0
        openness = (0.4 + 0.6 * openness) * at[1] * 1.15
    elif surface == Surface.GROUND.value:
        colour = scaled(
            ground_colour(world.road, world.covers, at[0], at[1], blur[0], blur[1]), 1 - 0.4 * weather.wetness
        )
        gloss, stand_off = 0.25 * weather.wetness * openness * (colour[2] > 0.7 * colour[1]), 0.0
    else:
        colour, gloss, glow = finish(thing, surface, at, blur, facing, weather.dusk)

    bounce = scaled(plus(weather.ambient, weather.sun, weather.to_sun[2]), 0.17)
    light = scaled(mix(bounce, weather.ambient, 0.5 + 0.5 * normal[2]), openness)
    light = scaled(light, 1 + 0.15 * incidence)  # the sky is brighter towards the sun, even under cloud
    if incidence > 0:
        direct = incidence * sunlit(world.shadows, point, normal, stand_off) * saturate(3 * openness)
        light = plus(light, weather.sun, direct)
    radiance = plus(times(colour, light), colour, glow)
    if gloss > 0:
        cosine = -dot(normal, view)
        mirrored = surroundings(weather, plus(view, normal, 2 * cosine), point)
        radiance = mix(radiance, mirrored, saturate(gloss * (0.09 + 0.7 * (1 - cosine) ** 4)))
    haze = scaled(weather.horizon, min(1.0, 1.1 / weather.horizon[1]))
    distance = depth * dot(ray, view)
    return mix(radiance, haze, distance / (distance + weather.visibility_m))


@inlined
def _tone(light: float, contrast: float) -> float:
    light = max(light, 0.0)
    value = math.sqrt(min(light * (1 + light / 4) / (1 + light) * 1.12, 1.0))
    return value + contrast * (value * value * (3 - 2 * value) - value)


@routine
def _sample(world: World, eye: Eye, film: Film, inverse_depth: np.ndarray, ids: np.ndarray, y: int, x: int) -> Triple:
    ray = plus(plus(eye.corner, eye.right, float(x)), eye.down, float(y))
    light = _radiance(world, eye, ray, ids[y, x], 1 / (inverse_depth[y, x] + 1e-30))
    luminance = dot(light, (0.3, 0.6, 0.1))
    light = times(mix((luminance, luminance, luminance), light, film.saturation), film.gain)
    off_centre = (2 * x / ids.shape[1] - 1) ** 2 * 0.75 + (2 * y / ids.shape[0] - 1) ** 2 * 0.25
    red, green, blue = scaled(light, 1 - film.vignette * off_centre)
    return _tone(red, film.contrast), _tone(green, film.contrast), _tone(blue, film.contrast)


def _shader(sources_digest: bytes) -> Callable:
    """Numba's cache watches only this file, but its key includes what a kernel closes over: all the sources."""

    @kernel
    def shade(
        world: World,
        eye: Eye,
        film: Film,
        inverse_depth: np.ndarray,
        ids: np.ndarray,
        centres: np.ndarray,
        pixels: np.ndarray,
    ) -> None:
        """Pixel (row, column) is centred on sample (2 row + 1, 2 column + 1). `centres` is scratch."""
        _ = sources_digest
        height, width = pixels.shape[:2]
        for row in range(height):
            for column in range(width):
                red, green, blue = _sample(world, eye, film, inverse_depth, ids, 2 * row + 1, 2 * column + 1)
                centres[row, column, 0], centres[row, column, 1], centres[row, column, 2] = red, green, blue
        for row in range(height):
            for column in range(width):
                own, own_colour = ids[2 * row + 1, 2 * column + 1], triple(centres[row, column])
                colour = own_colour
                for down in range(-1, 2):
                    for right in range(-1, 2):
                        y, x = 2 * row + 1 + down, 2 * column + 1 + right
                        hit = ids[y, x]
                        if hit == own or (hit | own) >> TRIANGLE_BITS == 0:
                            continue
                        # Borrow the next pixel's colour if it shows the same thing, as it does on most edges.
                        next_row, next_column = (
                            min(max(row + down, 0), height - 1),
                            min(max(column + right, 0), width - 1),
                        )
                        beyond = ids[2 * next_row + 1, 2 * next_column + 1]
                        if beyond != hit and (hit ^ own) >> TRIANGLE_BITS == 0:
                            continue
                        other = triple(centres[next_row, next_column])
                        if (hit ^ beyond) >> TRIANGLE_BITS:
                            other = _sample(world, eye, film, inverse_depth, ids, y, x)
                        colour = plus(colour, plus(other, own_colour, -1.0), (2 - abs(down)) * (2 - abs(right)) / 16)
                for channel in range(3):
                    pixels[row, column, channel] = int(255 * colour[channel] + 0.5)

    return shade


shade = _shader(sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).digest())
