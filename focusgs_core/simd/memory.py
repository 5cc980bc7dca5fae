"""Moving lanes to and from float32 arrays. Nothing here checks bounds."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from focusgs_core.simd.compiling import intrinsic
from focusgs_core.simd.lanes import FLOATS, LANE_COUNT, call_llvm, lanes_type, shuffle

_ZIP_LOW = [lane // 2 + lane % 2 * LANE_COUNT for lane in range(LANE_COUNT)]
_ZIP_HIGH = [lane + LANE_COUNT // 2 for lane in _ZIP_LOW]


def empty_rows(count: int) -> np.ndarray:
    """Rows of one vector each, aligned to cache lines. Those never written cost no memory."""
    values = np.empty((count + 1) * LANE_COUNT, np.float32)
    skip = -values.ctypes.data % 64 // 4
    return values[skip : skip + count * LANE_COUNT].reshape(count, LANE_COUNT)


def _address(context: Any, builder: ir.IRBuilder, signature: Any, values: Any, stride: int, kind: ir.Type) -> ir.Value:
    """Where row `values[1]` of the C-contiguous array `values[0]` starts."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [builder.mul(values[1], values[1].type(stride))]), kind.as_pointer())


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, signature, values, LANE_COUNT, FLOATS), align=4)

    return lanes_type(rows, types.int64), emit


@intrinsic
def store(typing: Any, rows: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, LANE_COUNT, FLOATS), align=4)

    return types.void(rows, types.int64, lanes_type), emit


@intrinsic
def prefetch(typing: Any, rows: Any, row: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, LANE_COUNT, ir.IntType(8))
        for_reading, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, keep_close, is_data)

    return types.void(rows, types.int64), emit


@intrinsic(prefer_literal=True)
def load_columns(typing: Any, table: Any, first_row: Any, width: Any) -> Any:
    """Sixteen rows of a table that is `width` wide, as one vector a column."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    count = width.literal_value

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        kind = ir.VectorType(ir.FloatType(), count * LANE_COUNT)
        block = builder.load(_address(context, builder, signature, values, count, kind), align=4)
        columns = [shuffle(builder, block, block, range(column, kind.count, count)) for column in range(count)]
        return context.make_tuple(builder, signature.return_type, columns)

    return types.UniTuple(lanes_type, count)(table, types.int64, width), emit


@intrinsic
def load_bytes(typing: Any, table: Any, first: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        kind = ir.VectorType(ir.IntType(8), LANE_COUNT)
        return builder.uitofp(builder.load(_address(context, builder, signature, values, 1, kind), align=1), FLOATS)

    return lanes_type(table, types.int64), emit


@intrinsic
def add_to_columns(typing: Any, table: Any, first_row: Any, columns: Any, flags: Any) -> Any:
    """The reverse of `load_columns`, adding to the flagged rows."""
    count = len(columns)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        parts = [builder.select(values[3], builder.extract_value(values[2], i), FLOATS(0.0)) for i in range(count)]
        parts += [FLOATS(0.0)] * (4 - count)
        low, high = (shuffle(builder, parts[i], parts[i + 1], range(2 * LANE_COUNT)) for i in (0, 2))
        block = shuffle(builder, low, high, (i % count * LANE_COUNT + i // count for i in range(count * LANE_COUNT)))
        address = _address(context, builder, signature, values, count, block.type)
        builder.store(builder.fadd(builder.load(address, align=4), block), address, align=4)

    return types.void(table, types.int64, columns, flags), emit


def _zip_round(builder: ir.IRBuilder, rows: list[ir.Value]) -> list[ir.Value]:
    """Four of these transpose sixteen rows."""
    half = len(rows) // 2
    return [shuffle(builder, rows[i], rows[i + half], order) for i in range(half) for order in (_ZIP_LOW, _ZIP_HIGH)]


def _square(builder: ir.IRBuilder, vectors: ir.Value, count: int) -> list[ir.Value]:
    return [builder.extract_value(vectors, i) for i in range(count)] + [FLOATS(0.0)] * (LANE_COUNT - count)


@intrinsic
def append_lanes(typing: Any, rows: Any, row: Any, columns: Any, chosen_bits: Any) -> Any:
    """Write one row for each chosen lane, from `row` on, and return the next free row, which may be overwritten."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        array, position, vectors, chosen = values
        square = _square(builder, vectors, len(columns))
        for _ in range(4):
            square = _zip_round(builder, square)
        for lane, vector in enumerate(square):
            builder.store(vector, _address(context, builder, signature, (array, position), LANE_COUNT, FLOATS), align=4)
            position = builder.add(position, builder.and_(builder.lshr(chosen, chosen.type(lane)), chosen.type(1)))
        return position

    return types.int64(rows, types.int64, columns, types.int64), emit


@intrinsic
def load_transposed(typing: Any, rows: Any) -> Any:
    """The sixteen columns of sixteen rows."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        indices = map(ir.IntType(64), range(LANE_COUNT))
        addresses = (_address(context, builder, signature, (values[0], row), LANE_COUNT, FLOATS) for row in indices)
        square = [builder.load(address, align=4) for address in addresses]
        for _ in range(4):
            square = _zip_round(builder, square)
        return context.make_tuple(builder, signature.return_type, square)

    return types.UniTuple(lanes_type, LANE_COUNT)(rows), emit


@intrinsic
def totals(typing: Any, vectors: Any) -> Any:
    """Lane i is the sum over the lanes of vector i. Lanes past the last vector mean nothing."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        parts = [builder.extract_value(values[0], i) for i in range(len(vectors))]
        # Each round folds two vectors into one. The first two stay within 128 bits, where shuffles are cheapest.
        for step in (1, 2, 4, 8):
            kept = [lane + (LANE_COUNT if lane & step else 0) for lane in range(LANE_COUNT)]
            swapped = [lane ^ step for lane in kept]
            pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
            parts = [builder.fadd(shuffle(builder, *pair, kept), shuffle(builder, *pair, swapped)) for pair in pairs]
        return parts[0]

    return lanes_type(vectors), emit
