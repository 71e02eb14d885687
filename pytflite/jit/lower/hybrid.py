"""Quantises a float input on the fly, as `numerics.hybrid` does."""

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, F64, I16, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.codegen.vector.fixed_point import round_to_integer
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder, LazyArray


def quantize_rows(
    builder: Builder, x: LazyArray, axes: int, asymmetric: bool
) -> tuple[LazyArray, LazyArray]:
    """Whole numbers less their zero point, and the scale of each row, which is the last `axes`."""
    row = range(len(x.shape) - axes, len(x.shape))
    low, high = (
        reduce_axes(builder, x, row, Reducer(formula(combine), 0, F32))
        for combine in (basic.minimum, basic.maximum)
    )
    if asymmetric:
        scale = builder.apply(formula(_asymmetric_scale), low, high, dtype=F64)
        zero_point = builder.apply(formula(_zero_point), low, scale)
        scale = builder.apply(formula(basic.convert, F32), scale, dtype=F32)
        factor = builder.apply(formula(basic.divide), LazyArray.constant(1, F32), scale)
        return builder.apply(formula(_asymmetric), x, factor, zero_point, dtype=I16), scale
    largest, top = builder.apply(formula(_largest), low, high), LazyArray.constant(127, F32)
    factor = builder.apply(formula(basic.divide), top, largest)
    scale = builder.apply(formula(basic.divide), largest, top)
    return builder.apply(formula(_symmetric), x, factor, dtype=I16), scale


def _asymmetric_scale(low: Value, high: Value) -> Value:
    scale = (high - low).astype(F64) / 255
    return low.compare("eq", high).where(scale.like(1), scale)


def _zero_point(low: Value, scale: Value) -> Value:
    return round_to_integer(-128 - low.astype(F64) / scale, -128, 127).astype(F32)


def _asymmetric(x: Value, factor: Value, zero_point: Value) -> Value:
    steps = round_to_integer(zero_point + x * factor, -128, 127)
    return steps - zero_point.astype(steps.dtype)


def _largest(low: Value, high: Value) -> Value:
    return low.compare("eq", high).where(low.like(127), (-low).max(high))


def _symmetric(x: Value, factor: Value) -> Value:
    return round_to_integer(x * factor, -127, 127)
