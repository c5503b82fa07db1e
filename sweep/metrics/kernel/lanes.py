"""A short vector of float32 for numba, so that kernels can compare 32 scores into one bit mask.

LLVM's own vectoriser counts well but cannot say *which* elements passed a test. The operations
here are LLVM instructions, which become AVX, SSE or NEON as the machine allows. Nothing
checks bounds: callers pad their arrays by `WIDTH`.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from sweep.arrays import aligned_empty

WIDTH = 32

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_rows(rows: int, length: int) -> NDArray[np.float32]:
    """Unset rows of at least that length, which all start on cache lines."""
    return aligned_empty((rows, length + -length % WIDTH), np.float32)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, *args: Any) -> Any:
    """One of LLVM's own functions, whose result has the type of its first argument."""
    kind = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """The lanes at a flat position of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes to a flat position of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One value, rounded to float32, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(builder, args[0])

    return _LANES(types.float32), emit


@intrinsic
def at_least(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i is set where `left[i] >= right[i]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *args), ir.IntType(WIDTH))
        return builder.zext(bits, _INT64)

    return types.int64(_LANES, _LANES), emit


@intrinsic
def positions(_: Any, start: Any) -> Any:
    """The 32-bit integers from `start` on. Such lanes can be stored and packed, and no more."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        steps = ir.VectorType(_INT32, WIDTH)(list(range(WIDTH)))
        return builder.bitcast(builder.add(_repeated(builder, args[0]), steps), _VECTOR)

    return _LANES(types.uint32), emit


@intrinsic
def pack(_: Any, array: Any, start: Any, lanes: Any, mask: Any) -> Any:
    """Write the lanes that a mask picks side by side. The rest of `WIDTH` places get rubbish."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        has_avx512 = "+avx512f" in context.codegen().magic_tuple()[2]
        size, compress = (16, _compress_by_avx512) if has_avx512 else (8, _compress_by_table)
        place = builder.bitcast(_address(context, builder, signature, args), _FLOAT.as_pointer())
        for first in range(0, WIDTH, size):
            span = ir.VectorType(_INT32, size)(list(range(first, first + size)))
            bits = builder.and_(builder.lshr(args[3], _INT64(first)), _INT64(2**size - 1))
            packed = compress(builder, builder.shuffle_vector(args[2], args[2], span), bits)
            builder.store(packed, builder.bitcast(place, packed.type.as_pointer()), align=4)
            place = builder.gep(place, [builder.ctpop(bits)])

    return types.void(array, types.intp, _LANES, types.int64), emit


def _compress_by_avx512(builder: Any, values: Any, bits: Any) -> Any:
    flags = builder.bitcast(builder.trunc(bits, ir.IntType(16)), ir.VectorType(ir.IntType(1), 16))
    return _call(builder, "llvm.x86.avx512.mask.compress.v16f32", values, values, flags)


def _compress_by_table(builder: Any, values: Any, bits: Any) -> Any:
    """A table gives the order of eight lanes for each mask. LLVM makes one shuffle of it."""
    if (table := builder.module.globals.get("lane_orders")) is None:
        orders = (sorted(range(8), key=lambda lane: ~mask >> lane & 1) for mask in range(256))
        content = cgutils.make_bytearray(b"".join(map(bytes, orders)))
        table = cgutils.global_constant(builder, "lane_orders", content)
    row, wide = ir.VectorType(ir.IntType(8), 8), ir.VectorType(_INT32, 8)
    rows = builder.bitcast(table, row.as_pointer())
    order = builder.zext(builder.load(builder.gep(rows, [bits]), align=1, typ=row), wide)
    packed = values
    for lane in map(_INT32, range(8)):
        value = builder.extract_element(values, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, value, lane)
    return packed


@intrinsic
def ones_where_at_least(_: Any, left: Any, right: Any) -> Any:
    """1 in the lanes where `left >= right`, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Adding -0.0 changes nothing, so LLVM can make a masked addition of a sum with this.
        return builder.select(builder.fcmp_ordered(">=", *args), _VECTOR(1.0), _VECTOR(-0.0))

    return _LANES(_LANES, _LANES), emit


def _choose(comparison: str) -> Any:
    def choose(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *args), *args)

        return _LANES(_LANES, _LANES), emit

    return intrinsic(choose)


smaller = _choose("<")
larger = _choose(">")


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    """Absolute values."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fabs.v{WIDTH}f32", *args)

    return _LANES(_LANES), emit


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def first_bits(_: Any, count: Any) -> Any:
    """A mask of the first `count` lanes, or of all of them: it cuts off the end of a range."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        short = builder.icmp_signed("<", args[0], _INT64(WIDTH))
        bits = builder.select(short, args[0], _INT64(WIDTH))
        return builder.sub(builder.shl(_INT64(1), bits), _INT64(1))

    return types.int64(types.int64), emit


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def _result_type(_: Any) -> Any:
        return lambda left, right: _LANES if left == right == _LANES else None

    @lower_builtin(operation, _LanesType, _LanesType)
    def _emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
