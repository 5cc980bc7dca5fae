"""What things are made of. Each surface gives a colour, a gloss from 0 to 1, and how strongly the colour glows."""

import math

from focusgs_core.sources.street.drawing.patterns import band, bond, chance, fractal, noise, stripes, trait
from focusgs_core.sources.street.kernels import Record, Triple, grey, inlined, mix, routine, saturate, scaled, triple
from focusgs_core.sources.street.shapes.meshes import Surface

Finish = tuple[Triple, float, float]


@routine
def finish(thing: Record, surface: int, at: Triple, blur: Triple, facing: Triple, dusk: float) -> Finish:
    """`at` and `blur` are texture coordinates and their change across a pixel; `facing` is the shape's own normal."""
    colour, seed = triple(thing.colour), thing.seed
    if surface == Surface.BODYWORK.value:
        return _bodywork(thing, at, blur, facing, dusk)
    if surface == Surface.GLASS.value:
        return (0.008, 0.012, 0.013), 0.6, 0.0
    if surface == Surface.RUBBER.value:
        return grey(0.018), 0.0, 0.0
    if surface == Surface.WHEEL.value:
        radius = math.sqrt(at[0] ** 2 + at[1] ** 2)
        spokes = stripes(math.atan2(at[1], at[0]), 2 * math.pi / 5, 0.55, (blur[0] + blur[1]) * 2)
        rim = band(radius, 0.66, blur[0] + blur[1]) * (1 - band(radius - 0.4, 0.17, 0.1) * (1 - spokes))
        return grey(0.02 + rim * (0.12 + 0.45 * trait(seed, 1.0))), 0.0, 0.0
    if surface == Surface.SKIN.value:
        is_hair = at[2] - 0.6 * at[0] > 0.65
        return scaled((0.1, 0.07, 0.05) if is_hair else (0.5, 0.3, 0.21), 0.25 + 0.8 * trait(seed, 2.0)), 0.0, 0.0
    if surface == Surface.TROUSERS.value:
        return mix((0.015, 0.02, 0.04), (0.2, 0.2, 0.2), trait(seed, 3.0) ** 3), 0.0, 0.0
    if surface == Surface.LAMP.value:
        return colour, 0.3, 0.4 if max(colour) > 1 else 8 * dusk

    # The rest are flat patterns, laid on whichever side the point faces.
    across = 1 if abs(facing[0]) > abs(facing[1]) else 0
    is_top = abs(facing[2]) > 0.95
    u, v, blur_u, blur_v = at[across], at[2], blur[across], blur[2]
    if is_top:
        u, v, blur_u, blur_v = at[0], at[1], blur[0], blur[1]
    if surface == Surface.BARK.value:
        furrows = fractal(u * 120, v * 25, blur_u * 120, 0.2, 0.8)
        return scaled((0.11, 0.088, 0.068), (0.5 + 1.3 * trait(seed, 4.0)) * (1 + 0.4 * furrows)), 0.0, 0.0
    if surface == Surface.THICKET.value:
        return scaled(colour, 0.3 + 0.18 * fractal(u * 14, v * 14, blur_u * 14, 0.2, 0.9)), 0.0, 0.0
    grime = fractal(u / 2.5 + seed, v / 4, max(blur_u / 2.5, blur_v / 4), 0.01, 0.75)
    colour = scaled(colour, 1 + (0.05 + 0.13 * trait(seed, 5.0)) * grime)
    if surface == Surface.PAINT.value:
        return scaled(colour, 1 - 0.3 * stripes(u, 1.2, 0.03, blur_u)), 0.3, 0.0
    if surface == Surface.SLATS.value:
        plank = 0.3 * (chance(u / 0.18, seed) - 0.5) * saturate(1.5 - blur_u / 0.18)
        return scaled(colour, 1 + plank - 0.5 * stripes(u, 0.18, 0.16, blur_u)), 0.0, 0.0
    if surface == Surface.TILES.value:
        joints, tone = bond(u, v, 0.3, 0.17, blur_u, blur_v)
        return scaled(colour, 1 + 0.5 * tone - 0.7 * joints + 0.15 * grime), 0.05, 0.0
    if surface == Surface.SIGN.value:
        return _sign(thing, colour, u, v, blur_u, blur_v), 0.1, 0.5 * dusk
    if surface in (Surface.MASONRY.value, Surface.FACADE.value) and not is_top:
        colour = _cladding(colour, seed, u, v, blur_u, blur_v)
        if surface == Surface.FACADE.value:
            return _facade(thing, colour, thing.texture_scale[across], u, v, blur_u, blur_v, dusk)
    return colour, 0.0, 0.0


@inlined
def _cladding(colour: Triple, seed: float, u: float, v: float, blur_u: float, blur_v: float) -> Triple:
    kind = trait(seed, 6.0)
    is_brick = colour[0] > 1.5 * colour[1]
    if is_brick or kind < 0.4:
        height = 0.085 if is_brick else 0.2 + 3 * kind
        joints, tone = bond(u, v, 2.6 * height, height, blur_u, blur_v)
        mortar = grey(0.33) if is_brick else scaled(colour, 0.5)
        return mix(scaled(colour, 1 + (0.7 if is_brick else 0.22) * tone), mortar, joints)
    if kind < 0.55:  # weatherboards
        return scaled(colour, 1 - 0.45 * stripes(v, 0.19, 0.15, blur_v))
    return colour


@inlined
def _facade(
    thing: Record, wall: Triple, length: float, u: float, v: float, blur_u: float, blur_v: float, dusk: float
) -> Finish:
    """The style is the storey's height, the share of each bay that is glass, and whether there are shops."""
    seed, (storey, glazing, shops) = thing.seed, triple(thing.style)
    bay = length / max(1, math.floor(length / (1.9 + 1.7 * trait(seed, 7.0))))
    column, floor = math.floor((u + length / 2) / bay), math.floor(v / storey)
    x, y = u + length / 2 - (column + 0.5) * bay, v - floor * storey
    luck = chance(column + seed + length, floor + seed / 64)
    half_width = min(glazing, 1.0) * bay / 2
    sill, lintel = 1.3 - glazing - 0.3 * trait(seed, 8.0), min(storey - 0.45 + 0.3 * (glazing > 0.9), 3.4)
    if floor == 0:
        wall = scaled(wall, 1 - 0.45 * band(v, 0.6 if trait(seed, 9.0) < 0.7 else storey, blur_v))
        if shops > 0:
            half_width, sill, lintel = 0.44 * bay, 0.4 * (luck > 0.3), 2.65
        elif luck < 0.22:
            half_width, sill, lintel = 0.5, 0.0, 2.15
    is_blind = glazing < 0.5 and luck > 0.86
    if floor < 0 or (floor + 0.85) * storey > thing.texture_scale[2] or is_blind:
        return wall, 0.0, 0.0
    half_height, y = (lintel - sill) / 2, y - (lintel + sill) / 2
    surround = band(x, half_width + 0.09, blur_u) * band(y + 0.02, half_height + 0.11, blur_v)
    wall = scaled(wall, 1 - 0.3 * band(x, half_width + 0.1, blur_u) * band(y + half_height + 0.18, 0.06, blur_v))
    if trait(seed, 10.0) < 0.12 and glazing < 0.5:  # shutters
        shutters = band(abs(x) - half_width - 0.3, 0.22, blur_u) * band(y, half_height, blur_v)
        wall = mix(wall, (0.05, 0.07, 0.06), shutters)
    if surround == 0:
        return wall, 0.0, 0.0
    frame = grey(0.7 if trait(seed, 11.0) < 0.55 else 0.05 + 0.25 * trait(seed, 12.0))
    opening = band(x, half_width, blur_u) * band(y, half_height, blur_v)
    bars = max(band(x, 0.03, blur_u), band(y - half_height * (trait(seed, 13.0) - 0.2), 0.025, blur_v))
    if floor == 0 and shops == 0 and luck < 0.22:
        return mix(mix(wall, frame, surround), (0.09 * luck / 0.22, 0.04, 0.035), opening), 0.1, 0.0
    glass = opening * (1 - bars)
    room = 0.012 + 0.05 * luck * luck * (1 + noise(u * 2 + seed, v * 2) * saturate(2 - 4 * blur_u))
    curtain = chance(column + 31.0, floor + seed)
    if curtain < 0.4 and y > half_height * (4 * curtain - 1) and glazing < 0.9:
        room = 0.12 + 0.3 * luck
    recess = 1 - 0.8 * saturate((y - half_height + 0.22) / (0.08 + blur_v))
    inside = scaled((0.9, 1.0, 1.05), room * recess)
    glow = dusk * glass * (curtain > 0.65)
    inside = mix(inside, (0.5, 0.36, 0.18), glow)
    return mix(mix(wall, frame, surround), inside, glass), glass * recess * (0.5 + 0.9 * glazing + 0.4 * luck), 2 * glow


@inlined
def _sign(thing: Record, colour: Triple, u: float, v: float, blur_u: float, blur_v: float) -> Triple:
    """Lines of marks that pass for lettering."""
    width, height = thing.texture_scale[0], thing.texture_scale[2]
    letter = min(0.3 * height, 0.3 * width, 0.45)
    field = band(u, 0.36 * width, blur_u) * band(v - height / 2, 0.27 * height, blur_v)
    strokes = saturate(0.5 + 4 * fractal(u / letter * 4 + thing.seed, v / letter * 2.5, blur_u / letter * 3, 0.5, 1.0))
    ink = grey(0.03) if colour[1] > 0.3 else grey(0.75)
    return mix(colour, ink, field * strokes * stripes(v - height / 2 + letter / 2, 1.4 * letter, 0.72, blur_v))


@inlined
def _bodywork(thing: Record, at: Triple, blur: Triple, facing: Triple, dusk: float) -> Finish:
    """The style is half the length, the height of the belt line and the wheels' radius."""
    half_length, belt, radius = triple(thing.style)
    x, y, z, seed = at[0], abs(at[1]), at[2], thing.seed
    from_axle = math.sqrt((abs(x) - 0.61 * half_length) ** 2 + (z - radius) ** 2)
    trim = max(
        band(from_axle, 1.2 * radius, blur[0] + blur[2]), band(z, radius * (0.75 + 0.5 * trait(seed, 6.0)), 0.03)
    )
    colour = scaled(triple(thing.colour), 0.7 + 0.3 * saturate(z / belt * 1.3))
    if abs(x) < half_length - 0.42:
        if z < belt and abs(facing[1]) > 0.5 and abs(x) < 0.55 * half_length:
            handles = stripes(x - 0.2, 1.05, 0.16, blur[0]) * band(z - belt + 0.13, 0.018, blur[2])
            trim = max(trim, 0.8 * stripes(x - 0.1, 1.05, 0.016, blur[0]), 0.6 * handles)
        return mix(colour, grey(0.012), trim), 0.6 * (1 - trim), 0.0
    lamp_z, lamp_y = min(belt * (0.68 if x > 0 else 0.8), 1.0), 0.72 + 0.035 * half_length
    lamps = band(y - lamp_y, 0.24 + 0.14 * trait(seed, 7.0), blur[1]) * band(z - lamp_z, 0.07, blur[2])
    plate = 0.0
    if abs(x) > half_length - 0.12:
        grille = band(y, 0.42, blur[1]) * band(z - lamp_z + 0.03, 0.06 + 0.08 * trait(seed, 8.0), blur[2]) * (x > 0)
        trim = max(trim, grille, band(y, 0.62, blur[1]) * band(z - radius - 0.04, 0.06, blur[2]))
        plate_z = radius + (0.12 if x > 0 or trait(seed, 9.0) < 0.4 else 0.38)
        plate = band(y, 0.16 + 0.1 * trait(seed, 10.0), blur[1]) * band(z - plate_z, 0.06, blur[2])
    colour = mix(mix(colour, grey(0.012), trim), grey(0.55 + 0.2 * noise(at[1] * 30, z * 12)), plate)
    glow = lamps * (6 * dusk + 0.15)
    return mix(colour, (0.5, 0.52, 0.52) if x > 0 else (0.3, 0.008, 0.008), lamps), 0.6 * (1 - trim), glow
