"""Quantises a float input on the fly, as `numerics.hybrid` does, and scales the sums back.

This is all that depends on a layer's `HybridMethod`. The product between is the same for each.
"""

from typing import NamedTuple

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, F64, I8, I16, I32, U8, U32, DType, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic
from pytflite.jit.codegen.vector.fixed_point import clamp_narrow, round_to_even, round_to_integer
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.linear.weighted_sums import HybridMethod
from pytflite.numerics.hybrid import LEAST_RANGE


class QuantizedRows(NamedTuple):
    """Each row of the input is about (steps - zero_points) * scales."""

    steps: LazyArray
    zero_points: LazyArray | None  # int32, or None if all are 0
    scales: LazyArray  # NaN for a row that holds a NaN or an infinity, and 0 for a row of zeros


def quantize_rows(
    builder: Builder, x: LazyArray, axes: int, method: HybridMethod, dtype: DType = I16
) -> QuantizedRows:
    """A row is the last `axes`. The steps are int8, or uint8, or int16 with no zero point."""
    key = quantize_rows, axes, method, dtype
    if key not in x.forms:  # layers often share their input, as queries, keys and values do
        x.forms[key] = _quantize_rows(builder, x, axes, method, dtype)
    rows: QuantizedRows = x.forms[key]
    return rows


def _quantize_rows(
    builder: Builder, x: LazyArray, axes: int, method: HybridMethod, dtype: DType
) -> QuantizedRows:
    row = range(len(x.shape) - axes, len(x.shape))
    low = reduce_axes(builder, x, row, Reducer(formula(_lowest), -0.0, F32))
    high = reduce_axes(builder, x, row, Reducer(formula(_highest), 0, F32))
    if method is HybridMethod.SYMMETRIC:
        steps, zero_points, scales = _quantize_symmetric(builder, x, low, high)
    elif method is HybridMethod.XNNPACK:
        steps, zero_points, scales = _quantize_as_xnnpack(builder, x, low, high)
    else:
        steps, zero_points, scales = _quantize_asymmetric(builder, x, low, high)
    scales = builder.apply(formula(_true_scale), scales, low, high)
    if dtype == U8:
        steps = builder.apply(formula(basic.offset, I32, 128), steps, dtype=U8)
        zero_points = zero_points or LazyArray.constant(0, I32)
        zero_points = builder.apply(formula(basic.offset, I32, 128), zero_points)
    elif dtype == I16:
        steps = builder.apply(formula(basic.convert, I16), steps, dtype=I16)
        if zero_points:
            zero_points = builder.apply(formula(basic.convert, I16), zero_points, dtype=I16)
            steps, zero_points = builder.apply(formula(basic.subtract), steps, zero_points), None
    return QuantizedRows(steps, zero_points, scales)


def scale_sums(
    builder: Builder, sums: LazyArray, scales: LazyArray, weight_scales: Array, method: HybridMethod
) -> LazyArray:
    """The real values of int32 `sums`, whose rows have these `scales`."""
    sums = builder.apply(formula(basic.convert, F32), sums, dtype=F32)
    times, of_weights = formula(basic.multiply), LazyArray.constant(weight_scales)
    if method is HybridMethod.ASYMMETRIC_WEIGHT_SCALE_FIRST:
        return builder.apply(times, builder.apply(times, sums, of_weights), scales)
    if method is HybridMethod.XNNPACK:
        return builder.apply(times, builder.apply(times, sums, scales), of_weights)
    return builder.apply(formula(basic.multiply_by_product), sums, scales, of_weights)


def _quantize_symmetric(
    builder: Builder, x: LazyArray, low: LazyArray, high: LazyArray
) -> QuantizedRows:
    largest, top = builder.apply(formula(_largest), low, high), LazyArray.constant(127, F32)
    factor = builder.apply(formula(basic.divide), top, largest)
    scale = builder.apply(formula(basic.divide), largest, top)
    return QuantizedRows(builder.apply(formula(_symmetric), x, factor, dtype=I8), None, scale)


def _quantize_asymmetric(
    builder: Builder, x: LazyArray, low: LazyArray, high: LazyArray
) -> QuantizedRows:
    scale = builder.apply(formula(_asymmetric_scale), low, high, dtype=F64)
    zero_point = builder.apply(formula(_zero_point), low, scale, dtype=I32)
    scale = builder.apply(formula(basic.convert, F32), scale, dtype=F32)
    factor = builder.apply(formula(basic.divide), LazyArray.constant(1, F32), scale)
    steps = builder.apply(formula(_asymmetric), x, factor, zero_point, dtype=I8)
    return QuantizedRows(steps, zero_point, scale)


def _quantize_as_xnnpack(
    builder: Builder, x: LazyArray, low: LazyArray, high: LazyArray
) -> QuantizedRows:
    factor = builder.apply(formula(_xnnpack_factor), low, high)
    zero_point = builder.apply(formula(_xnnpack_zero_point), low, high, factor, dtype=I32)
    steps = builder.apply(formula(_xnnpack_steps), x, factor, zero_point, dtype=I8)
    scale = builder.apply(formula(basic.divide), LazyArray.constant(1, F32), factor)
    return QuantizedRows(steps, zero_point, scale)


def _xnnpack_factor(low: Value, high: Value) -> Value:
    return _is_blank(low, high).where(low.like(1), low.like(255) / (high - low))


def _xnnpack_zero_point(low: Value, high: Value, factor: Value) -> Value:
    low, high = low * factor, high * factor
    from_low = ((low - 128) + (high + 127)).compare("gt", 0)
    return round_to_even(from_low.where(-128 - low, 127 - high), -128).max(-128).min(127)


def _xnnpack_steps(x: Value, factor: Value, zero_point: Value) -> Value:
    return clamp_narrow(round_to_even(x * factor, -255) + zero_point, -128, 127)


# As integers, floats of one sign are ordered by magnitude, with NaN beyond infinity. So these two
# keep a NaN, which a comparison of floats would pass over.
def _lowest(a: Value, b: Value) -> Value:
    return a.view(U32).max(b.view(U32)).view(F32)


def _highest(a: Value, b: Value) -> Value:
    return a.view(I32).max(b.view(I32)).view(F32)


def _is_blank(low: Value, high: Value) -> Value:
    return (high - low).compare("lt", LEAST_RANGE)


def _true_scale(scale: Value, low: Value, high: Value) -> Value:
    """Integers cannot carry a NaN through the product, so the scale does."""
    return _is_blank(low, high).where(scale.like(0), scale) + (low * 0 + high * 0)


def _asymmetric_scale(low: Value, high: Value) -> Value:
    scale = (high - low).astype(F64) / 255
    return _is_blank(low, high).where(scale.like(1), scale)


def _zero_point(low: Value, scale: Value) -> Value:
    return round_to_integer(-128 - low.astype(F64) / scale, -128, 127)


def _asymmetric(x: Value, factor: Value, zero_point: Value) -> Value:
    return round_to_integer(zero_point.astype(F32) + x * factor, -128, 127)


def _largest(low: Value, high: Value) -> Value:
    return _is_blank(low, high).where(low.like(127), (-low).max(high))


def _symmetric(x: Value, factor: Value) -> Value:
    return round_to_integer(x * factor, -127, 127)
