"""Palettes, as linear reflectance."""

from random import Random

from focusgs_core.sources.street.kernels import Triple

WHITE, BLACK, STEEL, CONCRETE = (0.75, 0.75, 0.73), (0.02, 0.02, 0.022), (0.3, 0.31, 0.32), (0.38, 0.37, 0.34)
WOOD, ORANGE, RED, YELLOW = (0.16, 0.1, 0.06), (0.8, 0.17, 0.02), (0.42, 0.02, 0.02), (0.75, 0.5, 0.03)
BLUE, GREEN, SLATE = (0.02, 0.1, 0.4), (0.02, 0.17, 0.08), (0.08, 0.085, 0.095)
BRICK, CREAM, SAND = (0.26, 0.11, 0.07), (0.66, 0.6, 0.47), (0.45, 0.35, 0.24)

WALLS = [WHITE, WHITE, CREAM, CREAM, SAND, CONCRETE, CONCRETE, BRICK, BRICK, (0.17, 0.1, 0.075), (0.55, 0.55, 0.54)]
WALLS += [(0.55, 0.37, 0.28), (0.3, 0.37, 0.43), (0.17, 0.17, 0.18), (0.62, 0.5, 0.25), (0.4, 0.44, 0.36)]
ROOFS = [SLATE, SLATE, (0.3, 0.1, 0.05), (0.15, 0.08, 0.055), (0.18, 0.17, 0.16)]
METALS = [STEEL, STEEL, STEEL, BLACK, SLATE, (0.5, 0.5, 0.5), (0.03, 0.07, 0.05)]
FENCES = [WHITE, BLACK, STEEL, WOOD, WOOD, SAND, GREEN, SLATE]
SIGNS = [WHITE, WHITE, RED, BLUE, GREEN, YELLOW, BLACK]
CARS = [WHITE] * 4 + [BLACK] * 3 + [(0.42, 0.43, 0.45)] * 3 + [SLATE] * 2
CARS += [RED, (0.02, 0.04, 0.13), (0.12, 0.015, 0.02), (0.06, 0.15, 0.33), (0.36, 0.32, 0.25), (0.2, 0.21, 0.23)]
CLOTHES = [BLACK, BLACK, SLATE, WHITE, WHITE, BLUE, RED, SAND, GREEN, STEEL, ORANGE]
LEAVES = [(0.085, 0.14, 0.035), (0.06, 0.105, 0.04), (0.13, 0.17, 0.04), (0.085, 0.115, 0.055), (0.11, 0.125, 0.05)]
AUTUMN = [(0.33, 0.22, 0.04), (0.27, 0.1, 0.03), (0.16, 0.15, 0.04), (0.11, 0.045, 0.04), *LEAVES[:3]]
GRASS = [(0.09, 0.14, 0.035), (0.11, 0.15, 0.05), (0.075, 0.11, 0.04), (0.16, 0.17, 0.06), (0.26, 0.22, 0.11)]


def pick(rng: Random, palette: list[Triple], spread: float = 0.2) -> Triple:
    """One of the palette, a little off in brightness and less so in hue."""
    red, green, blue = rng.choice(palette)
    level, warmth = 1 + spread * (2 * rng.random() - 1), 1 + spread * 0.6 * (rng.random() - 0.5)
    return red * level * warmth, green * level, blue * level / warmth
