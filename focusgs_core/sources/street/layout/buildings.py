"""Buildings. Each stands with the middle of its front wall on a spot, and reaches back along y."""

import math

from focusgs_core.sources.street.kernels import Triple
from focusgs_core.sources.street.layout import colours
from focusgs_core.sources.street.layout.colours import pick
from focusgs_core.sources.street.layout.things import Spot
from focusgs_core.sources.street.shapes.cutouts import Cutout
from focusgs_core.sources.street.shapes.meshes import Surface

_DETAILED_WITHIN_M = 70


def house(spot: Spot, width: float) -> None:
    rng = spot.rng
    depth, storey = rng.uniform(7, 12), rng.uniform(2.7, 3.1)
    height = storey * rng.choice([1, 1, 2, 2, 2, 3]) + 0.2
    wall, roof, style = pick(rng, colours.WALLS), pick(rng, colours.ROOFS), (storey, rng.uniform(0.3, 0.5), 0.0)
    pitch = rng.uniform(0.35, 1.0)
    wings = [((width, depth, height), (0.0, depth / 2, 0.0))]
    if rng.random() < 0.6:
        wing_height = rng.choice([storey + 0.1, height - 0.1])
        wings.append(((width * 0.45, 5.0, wing_height), (rng.choice([-0.3, 0.3]) * width, rng.uniform(0, 2), 0.0)))
    for size, offset in wings:
        spot.add("block", size, wall, offset, Surface.FACADE, style=style)
        _pitched_roof(spot, size, offset, pitch, wall, roof)
    if spot.distance_m < _DETAILED_WITHIN_M:
        chimney = (rng.uniform(-0.3, 0.3) * width, depth / 2, height)
        spot.add("box", (0.6, 0.6, pitch * min(width, depth) / 2 + 0.8), colours.BRICK, chimney, Surface.MASONRY)
        if rng.random() < 0.4:
            _canopy(spot, width * rng.uniform(0.4, 1), 2.0, 2.6, colours.WHITE, 0.14)


def block(spot: Spot, width: float, storeys: int, shops: bool) -> None:
    """Anything from a terrace to an office tower."""
    rng = spot.rng
    depth, storey = rng.uniform(11, 22), rng.uniform(2.9, 3.8)
    height, wall = storeys * storey + 0.7, pick(rng, colours.WALLS)
    glazing = rng.uniform(0.35, 0.6) if rng.random() < (0.8 if storeys < 7 else 0.45) else rng.uniform(0.7, 1.1)
    style, trim = (storey, glazing, float(shops)), rng.choice([wall, wall, colours.WHITE, colours.CONCRETE])
    middle = (0.0, depth / 2, 0.0)
    spot.add("block", (width, depth, height), wall, middle, Surface.FACADE, style=style)
    if storeys < 6 and rng.random() < 0.4:
        _pitched_roof(spot, (width, depth, height), middle, rng.uniform(0.4, 0.8), wall, pick(rng, colours.ROOFS))
    else:
        spot.add("box", (width + 0.5, depth + 0.5, 0.35), trim, (0, depth / 2, height))
        upper = (width * rng.uniform(0.3, 0.8), depth * 0.6, storey * rng.randint(1, max(1, storeys // 2)))
        spot.add("box", upper, wall, (0, depth / 2, height), Surface.FACADE, style=(storey, glazing, 0))
    if spot.distance_m < _DETAILED_WITHIN_M:
        _relief(spot, width, storeys, style, wall, trim)
        if shops:
            _shop_fronts(spot, width)


def shed(spot: Spot, width: float) -> None:
    """A warehouse or a large shop."""
    rng = spot.rng
    depth, height, wall = rng.uniform(14, 30), rng.uniform(4, 10), pick(rng, colours.WALLS)
    surface = rng.choice([Surface.SLATS, Surface.MASONRY, Surface.FACADE, Surface.FACADE])
    spot.add("block", (width, depth, height), wall, (0, depth / 2, 0), surface, style=(height - 0.5, 0.45, 1))
    spot.add("box", (width + 0.6, depth + 0.6, 0.8), pick(rng, colours.WALLS), (0, depth / 2, height - 0.4))
    spot.add("box", (width * 0.25, 0.3, 1.1), pick(rng, colours.SIGNS), (0, -0.3, height - 1.5), Surface.SIGN)
    if surface != Surface.FACADE:
        for along in (-0.3, 0.05, 0.3)[: rng.randint(1, 3)]:
            spot.add("block", (3.2, 0.2, 3), pick(rng, colours.METALS), (along * width, 0, 0), Surface.SLATS)
    if rng.random() < 0.4:
        _canopy(spot, width * rng.uniform(0.3, 1), rng.uniform(2, 4), 3.4, pick(rng, colours.WALLS), 0.35)


def _pitched_roof(spot: Spot, size: Triple, offset: Triple, pitch: float, wall: Triple, roof: Triple) -> None:
    length, span, height = size
    yaw = 0.0
    if span > length * 1.1:
        length, span, yaw = span, length, math.pi / 2
    rise, eaves = pitch * span / 2, 0.45
    top, low = (offset[0], offset[1], height), (offset[0], offset[1], height - eaves * pitch + 0.05)
    overhanging = (length + 2 * eaves, span + 2 * eaves, rise + eaves * pitch)
    if spot.rng.random() < 0.35:
        spot.add("hipped roof", (*overhanging[:2], rise * 0.75), roof, top, Surface.TILES, yaw=yaw)
    else:
        spot.add("gable", (length, span, rise), wall, top, yaw=yaw)
        spot.add("roof", overhanging, roof, low, Surface.TILES, yaw=yaw)


def _canopy(spot: Spot, width: float, depth: float, height: float, colour: Triple, post: float) -> None:
    spot.add("box", (width, depth, 0.15 + post), colour, (0, -depth / 2, height))
    count = int(width / 4) + 1
    for index in range(count + 1):
        spot.add("block", (post, post, height), colour, ((index / count - 0.5) * (width - post), post - depth, 0))


def _relief(spot: Spot, width: float, storeys: int, style: Triple, wall: Triple, trim: Triple) -> None:
    rng, storey = spot.rng, style[0]
    kind, floors = rng.choice(["ledges", "balconies", "piers", "bays", "overhang", "flat"]), range(1, min(storeys, 9))
    columns = [(index + 0.5) * width / int(width / 6 + 1) - width / 2 for index in range(int(width / 6 + 1))]
    if kind == "ledges":
        depth = rng.uniform(0.2, 1.2)
        for floor in floors:
            spot.add("box", (width + 0.1, depth, 0.25), trim, (0, 0, floor * storey - 0.1))
    elif kind == "balconies":
        cutout, rail = rng.choice([(Cutout.BARS, colours.BLACK), (Cutout.NONE, trim)])
        for floor in floors:
            for along in columns[:4]:
                spot.add("box", (3, 1.2, 0.15), trim, (along, -0.6, floor * storey - 0.1))
                spot.add("panel", (3, 1, 1), rail, (along, -1.21, floor * storey), cutout=cutout)
    elif kind == "piers":
        for along in [-width / 2, *columns, width / 2]:
            spot.add("block", (0.6, 0.7, storeys * storey), trim, (along, 0, 0))
    elif kind != "flat" and storeys > 1:
        for along, wide in [(0.0, width - 0.1)] if kind == "overhang" else [(along, 3.0) for along in columns]:
            size = (wide, 2.6 if kind == "overhang" else 1.5, (storeys - 1) * storey)
            spot.add("box", size, wall, (along, 0, storey), Surface.FACADE, style=(storey, style[1], 0))


def _shop_fronts(spot: Spot, width: float) -> None:
    rng, count = spot.rng, int(width / 7) + 1
    for index in range(count):
        along, wide = (index + 0.5) * width / count - width / 2, width / count * rng.uniform(0.5, 0.95)
        colour, luck = pick(rng, colours.SIGNS), rng.random()
        if luck < 0.3:
            spot.add("awning", (wide, 1.4, 0.8), colour, (along, -0.7, 2.4))
        elif luck < 0.8:
            spot.add("box", (wide, 0.3, 0.7), colour, (along, 0, 2.75), Surface.SIGN)
        if rng.random() < 0.3:
            size, offset = (0.8, 0.12, rng.uniform(0.6, 2.5)), (along + wide / 2, -0.6, 3.2)
            spot.add("box", size, pick(rng, colours.SIGNS), offset, Surface.SIGN, yaw=math.pi / 2)
