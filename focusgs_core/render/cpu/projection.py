"""From Gaussians to footprints, sixteen at a time."""

import numpy as np

from focusgs_core.geometry import NEAR_PLANE_M
from focusgs_core.render.cpu.layout import (
    BLOCK_PX,
    BLUR_PX2,
    JACOBIAN_MARGIN,
    MIN_ALPHA,
    SIGMAS2_PER_POWER,
    Cloud,
    View,
)
from focusgs_core.simd.compiling import inlined, kernel
from focusgs_core.simd.lanes import (
    LANE_COUNT,
    Flags,
    Lanes,
    at_least,
    at_most,
    bits,
    ceil,
    floor,
    log2_bound,
    magnitude,
    splat,
    sqrt,
)
from focusgs_core.simd.memory import append_lanes, load_bytes, load_columns
from focusgs_core.simd.vectors import Vector, cross, dot, mix, times, turned

_MOST_SIGMAS = 3.4  # beyond this, even an opaque Gaussian is under MIN_ALPHA


@inlined
def camera_axis(view: View, row: int) -> Vector:
    return splat(view.pose[row, 0]), splat(view.pose[row, 1]), splat(view.pose[row, 2])


@inlined
def camera_coordinate(view: View, row: int, mean: Vector) -> Lanes:
    return dot(camera_axis(view, row), mean) + view.pose[row, 3]


@inlined
def along_image_axis(view: View, row: int, mean: Vector, per_depth: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """For x (row 0) or y: the pixel, x/z, x/z as the Jacobian takes it, and the pixels a metre spans."""
    size = view.height if row else view.width
    focal, centre = view.K[row, row], view.K[row, 2]
    slope = camera_coordinate(view, row, mean) * per_depth
    lowest, highest = -JACOBIAN_MARGIN * size - 0.5 - centre, (1 + JACOBIAN_MARGIN) * size - 0.5 - centre
    held = at_most(at_least(slope, lowest / focal), highest / focal)
    return slope * focal + centre, slope, held, per_depth * focal


@inlined
def jacobian_row(view: View, row: int, held_slope: Lanes, px_per_m: Lanes) -> Vector:
    """How the pixel moves with the point, in the vehicle frame."""
    return mix(camera_axis(view, row), px_per_m, camera_axis(view, np.int64(2)), -held_slope * px_per_m)


@inlined
def unit_quaternion(cloud: Cloud, first: int) -> tuple[Lanes, Vector, Lanes]:
    """w, xyz, and the factor that made them unit."""
    w, x, y, z = load_columns(cloud.quats, first, 4)
    factor = 1 / sqrt(w * w + x * x + y * y + z * z)
    return w * factor, (x * factor, y * factor, z * factor), factor


@inlined
def whitening(spread_u: Vector, spread_v: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """S_DX, S_DY and T_DY, from how far each of the Gaussian's axes reaches along u and v."""
    uu, vv = dot(spread_u, spread_u), dot(spread_v, spread_v) + BLUR_PX2
    area = cross(spread_u, spread_v)
    # As a sum of squares, the determinant suffers no cancellation.
    determinant = dot(area, area) + BLUR_PX2 * (uu + vv)
    s_dx = sqrt(vv / (determinant * SIGMAS2_PER_POWER))
    return s_dx, -s_dx * dot(spread_u, spread_v) / vv, 1 / sqrt(vv * SIGMAS2_PER_POWER)


@inlined
def _may_reach(pixel: Lanes, held_slope: Lanes, largest_px: Lanes, size: int) -> Flags:
    reach = _MOST_SIGMAS * (magnitude(largest_px) * (1 + magnitude(held_slope)) + BLUR_PX2**0.5)
    return (pixel + reach >= 0) & (pixel - reach <= size)


@inlined
def _blocks_covered(pixel: Lanes, spread: Vector, sigmas2: Lanes, size: int) -> tuple[Lanes, Lanes, Flags]:
    reach = sqrt(sigmas2 * (dot(spread, spread) + BLUR_PX2))
    first, last = ceil(at_least(pixel - reach, 0)), floor(at_most(pixel + reach, size - 1))
    return floor(first * (1 / BLOCK_PX)), floor(last * (1 / BLOCK_PX)), first <= last


@kernel
def project(
    cloud: Cloud, seen: np.ndarray, view: View, start: int, stop: int, footprints: np.ndarray, visible: np.ndarray
) -> int:
    """Write the footprints of Gaussians start..stop from row `start` on, and return where they end.

    `visible` gets one bit a Gaussian. The last group is moved back to end with the cloud.
    """
    x_row, y_row, z_row = np.int64(0), np.int64(1), np.int64(2)  # as literals, each would compile its own helpers
    end = start
    for group in range(start, stop, LANE_COUNT):
        first = min(group, stop - LANE_COUNT)
        visible[group // LANE_COUNT] = 0
        mean = load_columns(cloud.means, first, 3)
        depth = camera_coordinate(view, z_row, mean)
        ahead = depth >= NEAR_PLANE_M
        if not bits(ahead):
            continue
        per_depth = 1 / depth
        u, _, held_x, px_per_m_u = along_image_axis(view, x_row, mean, per_depth)
        v, _, held_y, px_per_m_v = along_image_axis(view, y_row, mean, per_depth)
        scale = load_columns(cloud.scales, first, 3)
        largest = at_least(at_least(magnitude(scale[0]), magnitude(scale[1])), magnitude(scale[2]))
        near_u = _may_reach(u, held_x, largest * px_per_m_u, view.width)
        if not bits(ahead & near_u & _may_reach(v, held_y, largest * px_per_m_v, view.height)):
            continue

        w, axis, _ = unit_quaternion(cloud, first)
        spread_u = times(turned(jacobian_row(view, x_row, held_x, px_per_m_u), -w, axis), scale)
        spread_v = times(turned(jacobian_row(view, y_row, held_y, px_per_m_v), -w, axis), scale)
        s_dx, s_dy, t_dy = whitening(spread_u, spread_v)
        (opacity,) = load_columns(cloud.opacities, first, 1)
        sigmas2 = SIGMAS2_PER_POWER * log2_bound(opacity * (1 / MIN_ALPHA))
        left, right, in_width = _blocks_covered(u, spread_u, sigmas2, view.width)
        top, bottom, in_height = _blocks_covered(v, spread_v, sigmas2, view.height)
        red, green, blue = load_columns(cloud.colors, first, 3)
        finite = (u + v + s_dx + s_dy + t_dy + opacity + red + green + blue + depth) * 0 == 0
        chosen = bits(ahead & in_width & in_height & finite & (opacity >= MIN_ALPHA)) & (-1 << (group - first))
        visible[group // LANE_COUNT] = chosen
        is_seen = load_bytes(seen, first)
        columns = (u, v, s_dx, s_dy, t_dy, opacity, red, green, blue, depth, is_seen, left, right, top, bottom)
        end = append_lanes(footprints, end, columns, chosen)
    return end
