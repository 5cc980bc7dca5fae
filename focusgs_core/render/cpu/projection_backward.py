"""From the gradients of footprints to those of their Gaussians."""

import numpy as np

from focusgs_core.render.cpu.layout import SIGMAS2_PER_POWER, Cloud, View
from focusgs_core.render.cpu.projection import (
    along_image_axis,
    camera_axis,
    camera_coordinate,
    jacobian_row,
    unit_quaternion,
    whitening,
)
from focusgs_core.render.cpu.tiles import tile_span
from focusgs_core.simd.compiling import kernel
from focusgs_core.simd.lanes import LANE_COUNT, splat, where
from focusgs_core.simd.memory import add_to_columns, load, load_columns, load_transposed, store
from focusgs_core.simd.vectors import cross, dot, mix, plus, times, turned


@kernel
def project_backward(
    cloud: Cloud,
    view: View,
    start: int,
    stop: int,
    footprints: np.ndarray,
    visible: np.ndarray,
    slots: np.ndarray,
    slot: int,
    sums: np.ndarray,
    grads: Cloud,
) -> None:
    """Add to `grads` of Gaussians start..stop, whose slots begin at `slot`. `sums` is sixteen rows to work in."""
    x_row, y_row, z_row = np.int64(0), np.int64(1), np.int64(2)
    footprint = start
    for group in range(start, stop, LANE_COUNT):
        chosen = visible[group // LANE_COUNT]
        if not chosen:
            continue
        for lane in range(LANE_COUNT):
            total = splat(0)
            if chosen >> lane & 1:
                left, right, top, bottom = tile_span(footprints, footprint)
                footprint += 1
                total = load(slots, slot)
                slot += 1
                for _ in range((right - left + 1) * (bottom - top + 1) - 1):
                    total += load(slots, slot)
                    slot += 1
            store(sums, lane, total)
        h, h_s, h_t, h_ss, h_st, h_tt, d_red, d_green, d_blue, d_depth, drawn = load_transposed(sums)[:11]
        # The other lanes may hold anything, NaN included.
        flags = drawn > 0

        first = min(group, stop - LANE_COUNT)
        mean, scale = load_columns(cloud.means, first, 3), load_columns(cloud.scales, first, 3)
        per_depth = 1 / camera_coordinate(view, z_row, mean)
        _, x, held_x, px_per_m_u = along_image_axis(view, x_row, mean, per_depth)
        _, y, held_y, px_per_m_v = along_image_axis(view, y_row, mean, per_depth)
        w, axis, to_unit = unit_quaternion(cloud, first)
        along_u, along_v = jacobian_row(view, x_row, held_x, px_per_m_u), jacobian_row(view, y_row, held_y, px_per_m_v)
        local_u, local_v = turned(along_u, -w, axis), turned(along_v, -w, axis)
        spread_u, spread_v = times(local_u, scale), times(local_v, scale)
        s_dx, s_dy, t_dy = whitening(spread_u, spread_v)

        # With W the whitening and H the second moments, the spreads' gradient is W' H W times the spreads.
        zero = splat(0)
        spread_s, spread_t = mix(spread_u, s_dx, spread_v, s_dy), mix(spread_u, zero, spread_v, t_dy)
        d_s, d_t = mix(spread_s, h_ss, spread_t, h_st), mix(spread_s, h_st, spread_t, h_tt)
        factor = SIGMAS2_PER_POWER**2
        d_spread_u, d_spread_v = mix(d_s, factor * s_dx, d_t, zero), mix(d_s, factor * s_dy, d_t, factor * t_dy)
        add_to_columns(grads.scales, first, plus(times(d_spread_u, local_u), times(d_spread_v, local_v)), flags)

        # A torque about the Gaussian's own axes pulls its quaternion q along 2 q (0, torque).
        d_local_u, d_local_v = times(d_spread_u, scale), times(d_spread_v, scale)
        torque = plus(cross(d_local_u, local_u), cross(d_local_v, local_v))
        d_axis = mix(torque, 2 * to_unit * w, cross(axis, torque), 2 * to_unit)
        add_to_columns(grads.quats, first, (-2 * to_unit * dot(axis, torque), d_axis[0], d_axis[1], d_axis[2]), flags)

        forward = camera_axis(view, z_row)
        local_forward = turned(forward, -w, axis)
        d_u, d_v = SIGMAS2_PER_POWER * s_dx * h_s, SIGMAS2_PER_POWER * (s_dy * h_s + t_dy * h_t)
        d_x = px_per_m_u * (d_u - where(x == held_x, dot(d_local_u, local_forward) * per_depth, 0))
        d_y = px_per_m_v * (d_v - where(y == held_y, dot(d_local_v, local_forward) * per_depth, 0))
        d_z = d_depth - d_x * x - d_y * y - (dot(d_local_u, local_u) + dot(d_local_v, local_v)) * per_depth
        sideways = mix(camera_axis(view, x_row), d_x, camera_axis(view, y_row), d_y)
        add_to_columns(grads.means, first, mix(sideways, splat(1), forward, d_z), flags)

        add_to_columns(grads.opacities, first, (h / load_columns(cloud.opacities, first, 1)[0],), flags)
        add_to_columns(grads.colors, first, (d_red, d_green, d_blue), flags)
