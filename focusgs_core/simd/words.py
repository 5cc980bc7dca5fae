"""Counting the bits of a 64-bit word, each in one instruction."""

from typing import Any

from numba import types
from numba.core.cgutils import false_bit

from focusgs_core.simd.compiling import intrinsic


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.cttz(values[0], false_bit)


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(64), builder.ctlz(values[0], false_bit))

    return types.int64(types.int64), emit
