"""SOFTMAX and LOG_SOFTMAX, as two reductions with elementwise steps between them."""

import math

import numpy as np

from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, I16, I32, I64, U8, U64, Pointer, Value
from pytflite.jit.codegen.reducer import Reducer
from pytflite.jit.codegen.vector import basic, real
from pytflite.jit.codegen.vector.fixed_point import (
    offset_and_clamp,
    reciprocal_of_one_plus,
    round_to_integer,
    round_twice,
    rounding_shift,
)
from pytflite.jit.lower.dispatch import lower, only_if
from pytflite.jit.lower.reduce_axes import reduce_axes
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.jit.plan.views import View
from pytflite.kernels.reduction.softmax import SUM_INTEGER_BITS, LogSoftmax, Softmax
from pytflite.numerics.int16_lut import lut_lookup
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

_SHORT_ROW = 8


@lower.register
def _(kernel: Softmax, node: Node, builder: Builder) -> None:
    x, (output,) = builder[node.inputs[0]], node.outputs
    is_bounded = x.dtype == I16 or (x.dtype != F32 and kernel.is_optimized)
    only_if(x.shape[-1] < 2**15 or not is_bounded, "its sums may not fit in 32 bits")
    rows, length = math.prod(x.shape[:-1]), x.shape[-1]
    if length >= _SHORT_ROW or rows < _SHORT_ROW**2:
        builder[output] = _softmax(builder, kernel, x, [len(x.shape) - 1], output)
        return
    # A row would leave most lanes idle, so a vector holds one element of each of several rows.
    columns = LazyArray.at(builder.dense(builder.pick(x, (length, rows), (1, length), 0)))
    result = _softmax(builder, kernel, columns, [0], output)
    builder[output] = builder.pick(result, (rows, length), (1, rows), 0)


def _softmax(
    builder: Builder, kernel: Softmax, x: LazyArray, row: list[int], output: Tensor
) -> LazyArray:
    """Along the one axis in `row`."""
    lowest = -math.inf if x.dtype == F32 else np.iinfo(x.dtype).min
    peak = reduce_axes(builder, x, row, Reducer(formula(basic.maximum), lowest, x.dtype))
    if x.dtype == F32:
        exponentials = builder.apply(formula(_real_exponential, kernel.beta), x, peak)
        total = reduce_axes(builder, exponentials, row, Reducer(formula(basic.add), 0, F32))
        reciprocal = builder.apply(formula(basic.divide), LazyArray.constant(1, F32), total)
        return builder.apply(formula(basic.multiply), exponentials, reciprocal)
    if x.dtype == I16:
        return _of_int16(builder, kernel, x, peak, row)
    table = View.table(kernel.exponentials.data.copy())
    dtype = kernel.exponentials.dtype
    exponentials = builder.apply(formula(_exponential), x, peak, table=table, dtype=dtype)
    if kernel.is_optimized:
        return _optimized(builder, exponentials, row, output)
    terms = builder.apply(formula(rounding_shift, SUM_INTEGER_BITS), exponentials)
    add = Reducer(formula(basic.add), 0, I32 if x.shape[row[0]] < 2**SUM_INTEGER_BITS else I64)
    total = reduce_axes(builder, terms, row, add)
    length = builder.apply(formula(_bit_length), total, dtype=I32)
    reciprocal = builder.apply(formula(_reciprocal), total, length, dtype=I32)
    limits = np.iinfo(output.dtype)
    step = formula(_share, limits.bits, limits.min, limits.max)
    return builder.apply(step, exponentials, reciprocal, length, dtype=output.dtype)


@lower.register
def _(kernel: LogSoftmax, node: Node, builder: Builder) -> None:
    x = builder[node.inputs[0]]
    only_if(x.dtype == F32, "only float32 is compiled")
    row, subtract = [len(x.shape) - 1], formula(basic.subtract)
    peak = reduce_axes(builder, x, row, Reducer(formula(basic.maximum), -math.inf, F32))
    below = builder.apply(subtract, x, peak)
    exponentials = Reducer(formula(basic.add), 0, F32, formula(real.exp_of_negative))
    log_total = builder.apply(formula(real.log), reduce_axes(builder, below, row, exponentials))
    builder[node.outputs[0]] = builder.apply(subtract, below, log_total)


def _optimized(
    builder: Builder, exponentials: LazyArray, row: list[int], output: Tensor
) -> LazyArray:
    """As `softmax_tables.probabilities`."""
    is_real = exponentials.dtype == F32
    add = Reducer(formula(basic.add), 0, exponentials.dtype, in_order=is_real)
    total = reduce_axes(builder, exponentials, row, add)
    factor = builder.apply(
        formula(_factor), total, LazyArray.constant(output.scale, F32), dtype=F32
    )
    zero_point, (low, high) = output.zero_point, output.type.limits
    if not is_real:
        step = formula(_fixed_point_share)
    elif output.dtype == U8:
        step, zero_point = formula(_unsigned_share), 0
    else:
        step = formula(_signed_share, high - zero_point)
    steps = builder.apply(step, exponentials, factor, dtype=I32)
    step = formula(offset_and_clamp, zero_point, low, high)
    return builder.apply(step, steps, dtype=output.dtype)


def _factor(total: Value, scale: Value) -> Value:
    return scale.like(1) / (total.astype(F32) * scale)


def _unsigned_share(exponential: Value, factor: Value) -> Value:
    return (exponential * factor + 0.5).min(255).astype(I32)


def _signed_share(exponential: Value, factor: Value, most: int) -> Value:
    return round_to_integer(exponential * factor, 0, most)


def _fixed_point_share(exponential: Value, factor: Value) -> Value:
    """A float32's own fields are its quantised multiplier."""
    bits = factor.view(I32)
    mantissa, exponent = ((bits & 0x7FFFFF) | 0x800000) << 7, (bits >> 23) - 126
    return round_twice(exponential, mantissa, exponent.max(-31).min(14))


def _of_int16(
    builder: Builder, kernel: Softmax, x: LazyArray, peak: LazyArray, row: list[int]
) -> LazyArray:
    """Both of the kernel's interpolations are tabulated in full."""
    steps = np.arange(2**16, dtype=np.int32)
    table = View.table(kernel.int16_exponentials(steps).astype(I16))
    exponentials = builder.apply(formula(_int16_exponential), x, peak, table=table, dtype=I32)
    total = reduce_axes(builder, exponentials, row, Reducer(formula(basic.add), 0, I32))
    length = builder.apply(formula(_bit_length), total)
    table = View.table(lut_lookup(kernel.reciprocal_table.data, steps - 2**15).astype(I16))
    reciprocal = builder.apply(formula(_int16_reciprocal), total, length, table=table)
    return builder.apply(formula(_int16_share), exponentials, reciprocal, length, dtype=I16)


def _int16_exponential(x: Value, peak: Value, table: Pointer) -> Value:
    return table.gather(peak.astype(I32) - x.astype(I32)).astype(I32)


def _int16_reciprocal(total: Value, length: Value, table: Pointer) -> Value:
    mantissa = (((total << (31 - length)) >> 13) + 1) >> 1
    return table.gather(basic.clamp(mantissa - 2**16, 0, 2**16 - 1)).astype(I32)


def _int16_share(exponential: Value, reciprocal: Value, length: Value) -> Value:
    return basic.clamp(rounding_shift(exponential * reciprocal, length - 1), 0, 2**15 - 1)


def _real_exponential(x: Value, peak: Value, beta: float) -> Value:
    return real.exp_of_negative(x - peak) if beta == 1 else real.exp((x - peak) * beta)


def _exponential(x: Value, peak: Value, table: Pointer) -> Value:
    return table.gather(peak.astype(U8) - x.astype(U8))


def _bit_length(x: Value) -> Value:
    return 8 * x.dtype.itemsize - x.count_zeros("ctlz")


def _reciprocal(total: Value, length: Value) -> Value:
    leading = total.astype(I64) << (63 - length.astype(I64)) >> 31
    return reciprocal_of_one_plus((leading - 2**31).astype(I32))


def _share(
    exponential: Value, reciprocal: Value, length: Value, bits: int, low: int, high: int
) -> Value:
    """Both factors are positive, so the two roundings are one addition and one shift."""
    shift = (length + (SUM_INTEGER_BITS - 1 - bits + 31)).astype(I64).min(63)
    halves = (shift.like(1) << (shift - 1)) + 2**30
    product = exponential.astype(I64) * reciprocal.astype(I64)
    steps = (product + halves).astype(U64) >> shift
    return (steps.astype(I32) + low).min(high)
