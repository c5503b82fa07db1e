"""A short vector of float32 for numba, so that kernels can compare 32 scores into one bit mask.

LLVM's own vectoriser counts well but cannot say *which* elements passed a test. The operations
here are portable LLVM instructions, which become AVX, SSE or NEON as the machine allows. Nothing
checks bounds: callers pad their arrays by `WIDTH`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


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
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))

    return _LANES(types.float32), emit


@intrinsic
def at_least(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i is set where `left[i] >= right[i]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *args), ir.IntType(WIDTH))
        return builder.zext(bits, _INT64)

    return types.int64(_LANES, _LANES), emit


def _choose(comparison: str) -> Any:
    def choose(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *args), *args)

        return _LANES(_LANES, _LANES), emit

    return intrinsic(choose)


smaller = _choose("<")
larger = _choose(">")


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
        return getattr(builder, instruction)(*args)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
