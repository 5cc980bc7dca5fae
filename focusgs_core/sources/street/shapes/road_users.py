"""Vehicles and people at true size, facing along x and standing on the origin."""

from dataclasses import dataclass

import numpy as np

from focusgs_core.sources.street.shapes.meshes import Mesh, Surface, ball, box, joined, lathe, placed, sheet, tube


@dataclass(frozen=True)
class Body:
    length_m: float
    width_m: float
    height_m: float
    belt_m: float  # the height of the windows' lower edge
    cabin: tuple[
        float, ...
    ]  # rear window's foot and top, windscreen's top and foot; shares of the length from the rear
    wheel_radius_m: float = 0.33
    pillars: int = 1
    glazed_from: float = 0.0  # the sides are blind behind this share of the length

    @property
    def axle_m(self) -> float:
        return 0.305 * self.length_m


BODIES = {
    "saloon": Body(4.7, 1.82, 1.44, 0.96, (0.13, 0.3, 0.56, 0.74)),
    "hatchback": Body(4.1, 1.76, 1.48, 0.96, (0.03, 0.15, 0.56, 0.77), 0.31),
    "city car": Body(3.55, 1.63, 1.52, 0.95, (0.025, 0.1, 0.6, 0.81), 0.29),
    "estate": Body(4.75, 1.82, 1.48, 0.96, (0.025, 0.12, 0.57, 0.73), pillars=2),
    "suv": Body(4.65, 1.9, 1.72, 1.12, (0.025, 0.11, 0.58, 0.73), 0.38, pillars=2),
    "minivan": Body(4.9, 1.9, 1.78, 1.08, (0.02, 0.07, 0.65, 0.84), 0.34, pillars=2),
    "pickup": Body(5.6, 2.0, 1.9, 1.28, (0.34, 0.37, 0.64, 0.75), 0.41),
    "van": Body(5.5, 2.0, 2.45, 1.35, (0.01, 0.02, 0.76, 0.88), 0.35, pillars=2, glazed_from=0.55),
    "lorry": Body(8.0, 2.35, 2.75, 1.7, (0.75, 0.76, 0.95, 0.985), 0.48, pillars=0),
    "bus": Body(11.8, 2.52, 3.1, 1.35, (0.004, 0.008, 0.98, 0.995), 0.5, pillars=6),
}


def vehicle(body: Body) -> Mesh:
    half_width, radius = body.width_m / 2, body.wheel_radius_m
    tyre = lathe([(0, -0.3), (0.7, -0.36), (0.9, -0.38), (1, -0.28), (1, 0.28), (0.9, 0.38), (0.7, 0.36), (0, 0.3)], 12)
    tyre["surface"] = Surface.WHEEL
    for field in ("corners", "normals"):
        tyre[field] = tyre[field][..., [0, 2, 1]]
    parts = [_shell(body)]
    for side in (-1, 1):
        track = side * (half_width - 0.33 * radius)
        parts += [placed(tyre, (axle, track, radius), radius) for axle in (-body.axle_m, body.axle_m)]
        mirror = ((body.cabin[3] - 0.5) * body.length_m - 0.3, side * (half_width + 0.05), body.belt_m)
        parts.append(placed(box(Surface.RUBBER), mirror, (0.1, 0.2, 0.13)))
    return joined(parts)


def _shell(body: Body) -> Mesh:
    """Cross-sections from tail to nose; the cells between them are paint or glass."""
    rear_foot, rear_top, front_top, front_foot = body.cabin
    posts = np.linspace(rear_top, front_top, body.pillars + 2)[:-1] + 0.05 / body.length_m
    post_half = 0.05 / body.length_m
    ends = [0, 0.001, 0.012, 0.04, 0.9, 0.96, 0.988, 0.999, 1]
    halfway = [(rear_foot + rear_top) / 2, (front_top + front_foot) / 2]
    share = np.unique(np.round([*ends, *body.cabin, *halfway, *(posts - post_half), *(posts + post_half)], 4))
    bonnet = np.clip((share - front_foot) / (1 - front_foot), 0, 1) * min(1, (1 - front_foot) * 5)
    to_end_m = np.minimum(share, 1 - share) * body.length_m
    rounding = (1 - np.minimum(to_end_m / 0.45, 1)) ** 3
    belt = body.belt_m * (1 - 0.17 * bonnet**2) - 0.1 * rounding
    cabin = np.sin(np.interp(share, body.cabin, [0, 1, 1, 0]) * 1.1) / np.sin(1.1)
    arch = 0.04 * ((2 * share - rear_top - front_top) / (front_top - rear_top)).clip(-1, 1) ** 2
    roof = belt + 0.03 + cabin * (body.height_m - arch - belt - 0.03)
    floor = 0.55 * body.wheel_radius_m + 0.12 * rounding
    lean = 0.93 - cabin * (0.17 if body.height_m < 2 else 0.03)
    eaves = roof - 0.02 - cabin * (0.06 if body.height_m < 2 else 0.4)
    widths = [0, 0.9, 0.99, 1, 0.96, lean, lean - 0.07, 0.45, 0]
    heights = [floor, floor, floor + 0.12, 0.75 * belt, belt, eaves, roof - 0.02, roof + 0.01, roof + 0.02]
    y = np.stack([width * body.width_m / 2 * (1 - 0.2 * rounding) for width in widths], axis=1)
    y[[0, -1]] = 0  # closes both ends
    z = np.stack(heights, axis=1)
    x = np.broadcast_to((share[:, None] - 0.5) * body.length_m, y.shape)
    half = np.stack([x, y, z], axis=-1)

    middle = (share[1:] + share[:-1]) / 2
    in_cabin = (middle > max(rear_foot, body.glazed_from)) & (middle < front_foot)
    cells = np.full((len(middle), 8), Surface.OWN)
    cells[:, 0] = Surface.RUBBER
    cells[in_cabin & (middle > halfway[0]), 4] = Surface.GLASS
    cells[(np.abs(middle[:, None] - posts) < post_half).any(axis=1) & in_cabin, 4] = Surface.RUBBER
    cells[in_cabin & ((middle < rear_top) | (middle > front_top)), 6:] = Surface.GLASS
    return sheet(np.hstack([half, half[:, -2::-1] * (1, -1, 1)]), np.hstack([cells, cells[:, ::-1]]))


def person(stride_m: float) -> Mesh:
    torso = lathe([(0.9, 0.84), (0.92, 1.1), (1, 1.38), (0.75, 1.46), (0.25, 1.52)], 8)
    parts = [
        placed(torso, (0, 0, 0), (0.13, 0.2, 1)),
        placed(ball(8, Surface.SKIN), (0.01, 0, 1.49), (0.2, 0.17, 0.25)),
    ]
    for side in (-1, 1):
        step = side * stride_m / 2
        leg = [(0, side * 0.08, 0.92), (step * 0.6 + 0.04, side * 0.1, 0.5), (step, side * 0.1, 0.03)]
        arm = [(0, side * 0.19, 1.44), (-step * 0.4 - 0.02, side * 0.25, 1.14), (0.06 - step * 0.6, side * 0.24, 0.88)]
        parts += [
            tube(leg, [0.1, 0.07, 0.05], 5, Surface.TROUSERS),
            tube(arm, [0.055, 0.048, 0.035], 5),
            placed(box(Surface.RUBBER), (step + 0.05, side * 0.1, 0), (0.25, 0.09, 0.08)),
            placed(ball(4, Surface.SKIN), np.array(arm[2]) - (0, 0, 0.1), (0.08, 0.07, 0.13)),
        ]
    return joined(parts)
