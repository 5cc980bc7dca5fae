"""Sixteen float32 values as one numba value, with arithmetic and comparisons.

They compile to LLVM vectors: one AVX-512 register, two of AVX2 or four of NEON. Nothing is left to the auto-vectoriser.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANE_COUNT = 16
FLOATS = ir.VectorType(ir.FloatType(), LANE_COUNT)
INTEGERS = ir.VectorType(ir.IntType(32), LANE_COUNT)
# Fusing a multiply with an add is the only liberty taken: NaN and infinity keep their meaning.
FUSED = ("contract",)

# For annotations: these values exist only inside kernels.
Lanes = Any
Flags = Any


class VectorType(types.Type):
    def __init__(self, element: str) -> None:
        super().__init__(f"{element}x{LANE_COUNT}")


lanes_type, flags_type = VectorType("float32"), VectorType("bool")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, FLOATS if kind == lanes_type else ir.VectorType(ir.IntType(1), LANE_COUNT))


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: Any) -> ir.Value:
    order = list(order)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _define(function: Any, operands: tuple[VectorType, ...], result: types.Type, emit: Callable[..., ir.Value]) -> None:
    """Teach numba `function`. A plain number given in place of lanes is copied to every lane."""

    def infer(*kinds: types.Type) -> types.Type | None:
        given = tuple(lanes_type if isinstance(kind, types.Number) else kind for kind in kinds)
        return result if given == operands and (function is splat or set(kinds) & set(operands)) else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: list[ir.Value]) -> ir.Value:
        def widened(value: ir.Value, kind: types.Type) -> ir.Value:
            if isinstance(kind, VectorType):
                return value
            scalar = context.cast(builder, value, kind, types.float32)
            single = builder.insert_element(FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
            return shuffle(builder, single, single, [0] * LANE_COUNT)

        return emit(builder, *map(widened, values, signature.args))

    typers: list[Any] = [lambda a: infer(a), lambda a, b: infer(a, b), lambda a, b, c: infer(a, b, c)]
    type_callable(function)(lambda context: typers[len(operands) - 1])
    for kinds in product(*((kind, types.Number) if kind == lanes_type else (kind,) for kind in operands)):
        if function is splat or set(kinds) & set(operands):
            lower_builtin(function, *kinds)(lower)


def _operation(*operands: VectorType, result: types.Type = lanes_type) -> Callable[[Callable[..., ir.Value]], Any]:
    """The decorated function emits the code; kernels call it without the builder."""

    def register(emit: Callable[..., ir.Value]) -> Any:
        _define(emit, operands, result, emit)
        return emit

    return register


def splat(value: float) -> Lanes:
    """The same number in every lane."""


@_operation(flags_type, lanes_type, lanes_type)
def where(builder: ir.IRBuilder, flags: ir.Value, chosen: ir.Value, other: ir.Value) -> ir.Value:
    return builder.select(flags, chosen, other)


@_operation(lanes_type, lanes_type)
def at_most(builder: ir.IRBuilder, value: ir.Value, limit: ir.Value) -> ir.Value:
    """NaN becomes the limit."""
    return builder.select(builder.fcmp_ordered("<", value, limit), value, limit)


@_operation(lanes_type, lanes_type)
def at_least(builder: ir.IRBuilder, value: ir.Value, limit: ir.Value) -> ir.Value:
    """NaN becomes the limit."""
    return builder.select(builder.fcmp_ordered(">", value, limit), value, limit)


@_operation(flags_type, result=types.int64)
def bits(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
    """Bit i is lane i."""
    return builder.zext(builder.bitcast(flags, ir.IntType(LANE_COUNT)), ir.IntType(64))


@_operation(lanes_type)
def exp2(builder: ir.IRBuilder, power: ir.Value) -> ir.Value:
    """2 ** power for powers within ±125, to a relative error of 2e-7."""
    # Adding 1.5 * 2**23 rounds to a whole number and leaves it in the lowest bits.
    rounder = FLOATS(1.5 * 2**23)
    whole = builder.fadd(power, rounder)
    fraction = builder.fsub(power, builder.fsub(whole, rounder))
    value = FLOATS(1.32764720e-3)
    for coefficient in (9.67554133e-3, 5.55071327e-2, 2.40221197e-1, 6.93146967e-1, 1.00000007):
        value = builder.fadd(builder.fmul(value, fraction, flags=FUSED), FLOATS(coefficient), flags=FUSED)
    exponent = builder.shl(builder.bitcast(whole, INTEGERS), INTEGERS(23))
    return builder.bitcast(builder.add(builder.bitcast(value, INTEGERS), exponent), FLOATS)


@_operation(lanes_type)
def log2_bound(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """Never below log2(value), and at most 0.09 above: a float's bits are nearly its logarithm."""
    as_number = builder.sitofp(builder.bitcast(value, INTEGERS), FLOATS)
    return builder.fsub(builder.fmul(as_number, FLOATS(2.0**-23)), FLOATS(127 - 0.0862))


def _arithmetic(name: str) -> Callable[..., ir.Value]:
    return lambda builder, *values: getattr(builder, name)(*values, flags=FUSED)


def _comparison(symbol: str) -> Callable[..., ir.Value]:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _from_llvm(name: str) -> Callable[..., ir.Value]:
    return lambda builder, value: call_llvm(builder, f"llvm.{name}.v{LANE_COUNT}f32", FLOATS, value)


sqrt, floor, ceil, magnitude = (_operation(lanes_type)(_from_llvm(name)) for name in ("sqrt", "floor", "ceil", "fabs"))

_PAIR = (lanes_type, lanes_type)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _PAIR, lanes_type, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _PAIR, lanes_type, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _PAIR, flags_type, _comparison(_symbol))
_define(operator.neg, (lanes_type,), lanes_type, _arithmetic("fneg"))
_define(operator.and_, (flags_type, flags_type), flags_type, ir.IRBuilder.and_)
_define(splat, (lanes_type,), lanes_type, lambda builder, value: value)
