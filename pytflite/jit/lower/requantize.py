"""Chooses the cheapest exact way to end a quantised operator."""

import math
from typing import assert_never

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.formula import formula
from pytflite.jit.codegen.ir import F32, F64, I32, I64, U8, DType, Value
from pytflite.jit.codegen.vector import basic, fixed_point
from pytflite.jit.lower.dispatch import only_if
from pytflite.jit.lower.float_lines import BASE, FloatLines, float_lines
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.numerics.fixed_point import narrow_mantissa
from pytflite.numerics.rescale import (
    FLOAT32_LIMIT,
    FloatRequantize,
    Requantize,
    Rescale,
    Rounding,
    SaturatingRescale,
)

IN_FLOAT32 = "in float32"  # among the `forms` of integer sums that were made exactly in floats
_WORTH_A_PROOF = 8  # pixels


def requantize(
    builder: Builder, sums: LazyArray, how: Requantize | FloatRequantize, dtype: DType
) -> LazyArray:
    """Rescale, add the output's zero point, and clamp."""
    low, high = how.low - how.zero_point, how.high - how.zero_point
    if isinstance(how, Requantize):
        scaled = apply_rescale(builder, sums, how.rescale, low, high)
    else:
        constants = float(how.factor), float(how.offset), how.fused
        real = builder.apply(formula(fixed_point.scale_and_offset, *constants), sums, dtype=F32)
        to_even = formula(fixed_point.round_to_even, low)
        away = formula(fixed_point.round_to_integer, low, high)
        scaled = builder.apply(to_even if how.ties_to_even else away, real, dtype=I32)
    step = formula(fixed_point.offset_and_clamp, how.zero_point, how.low, how.high)
    return builder.apply(step, scaled, dtype=dtype)


def apply_rescale(
    builder: Builder, x: LazyArray, rescale: Rescale, low: int = -(2**31), high: int = 2**31 - 1
) -> LazyArray:
    """`rescale(x)` as int32. A result outside `low` to `high` need only lie on the right side.

    Every `Rounding` is compiled here. Other code may add quicker forms, but declines none.
    """
    if isinstance(rescale, SaturatingRescale):
        return _saturating(builder, x, rescale, low, high)
    match rescale.rounding:
        case Rounding.DOUBLE:
            return _round_twice(builder, x, rescale)
        case Rounding.SINGLE | Rounding.Q8:
            return _round_once(builder, x, rescale.mantissa, 31 - rescale.exponent)
        case Rounding.WIDE:
            return _round_once(builder, x, narrow_mantissa(rescale.mantissa), 15 - rescale.exponent)
        case Rounding.FLOAT:
            shrinks = bool(np.all(rescale.ratio <= 0.5))
            step = formula(fixed_point.round_in_float, low, high, shrinks)
            return builder.apply(step, x, LazyArray.constant(rescale.ratio, F64), dtype=I32)
        case Rounding.FLOAT32:
            step = formula(fixed_point.round_in_float32, max(low, -FLOAT32_LIMIT))
            return builder.apply(step, x, LazyArray.constant(rescale.ratio, F32), dtype=I32)
        case _:
            assert_never(rescale.rounding)


def requantize_channels(
    builder: Builder,
    sums: LazyArray,
    bias: Array,
    how: Requantize,
    dtype: DType,
    *,
    largest: int,
    run: int,
) -> LazyArray:
    """Add a bias to 32-bit sums of at most `largest`, and requantise.

    Double rounding has a quick form: one 64-bit multiply and add, whose addend holds both rounding
    terms and, where they fit, the bias and the zero point. It takes channels in pairs, so it needs
    an even `run`, which is the number of neighbouring channels that are computed together.
    Fused multiply-adds are quicker yet, where `float_lines` can prove that they give the same.
    """
    rescale, zero_point = how.rescale, how.zero_point
    mantissa = np.broadcast_to(rescale.mantissa, bias.shape)
    exponent = np.where(mantissa, rescale.exponent, -1)
    # Only a product's high half is kept, so a ratio of one half or more needs a shift first.
    left, right = np.maximum(exponent + 1, 0), np.maximum(-exponent, 1)
    # The clamp may hide how negative sums are rounded.
    breaks_ties = how.low < zero_point and not rescale.ties_up.all()
    adds_late = not breaks_ties and (largest + int(np.abs(bias).max())) << int(left.max()) < 2**31
    is_plain = rescale.rounding is Rounding.DOUBLE and not isinstance(rescale, SaturatingRescale)
    is_plain &= not (breaks_ties and rescale.ties_up.any())
    addend = np.where(left, 2**31, 2**30 + (1 << (30 + right)))
    if "fma" in builder.target.features:
        if is_plain and adds_late and math.prod(sums.shape[:-1]) >= _WORTH_A_PROOF:
            bounds = how.low - zero_point, how.high - zero_point
            if lines := float_lines(bias, mantissa << left, addend, 31 + right, largest, *bounds):
                return _along_lines(builder, sums, lines, how, dtype)
        if _is_bounded_float32(rescale, largest + int(np.abs(bias).max())):
            return _in_bounded_float32(builder, sums, bias, how, dtype)
    if not is_plain or run % 2 or (left.any() and not adds_late):
        return requantize(builder, _biased(builder, sums, bias), how, dtype)
    if adds_late:
        addend += (bias << left) * mantissa
    else:
        sums = _biased(builder, sums, bias)
    if left.any():
        sums = builder.apply(formula(Value.__lshift__), sums, LazyArray.constant(left, I32))
    if (abs(zero_point) << int(right.max())) < 2**29:  # so that the addend fits in 64 bits
        addend, zero_point = addend + (zero_point << (31 + right)), 0
    pairs = [
        LazyArray.constant(np.ascontiguousarray(values[parity::2]).view(I32))
        for values in (mantissa, addend)
        for parity in (0, 1)
    ]
    step = formula(fixed_point.round_twice_per_channel, breaks_ties)
    scaled = builder.apply(step, sums, *pairs, LazyArray.constant(right - 1, I32))
    step = formula(fixed_point.offset_and_clamp, zero_point, how.low, how.high)
    return builder.apply(step, scaled, dtype=dtype)


def _along_lines(
    builder: Builder, sums: LazyArray, lines: FloatLines, how: Requantize, dtype: DType
) -> LazyArray:
    moved = _biased_for_floats(builder, sums, lines.move)
    constants = map(LazyArray.constant, (lines.slope, lines.fine, lines.rest))
    raised = builder.apply(formula(fixed_point.floor_of_line), moved, *constants, dtype=I32)
    step = formula(fixed_point.clamp_narrow, how.low, how.high, how.low - BASE)
    return builder.apply(step, raised, dtype=dtype)


def _in_bounded_float32(
    builder: Builder, sums: LazyArray, bias: Array, how: Requantize, dtype: DType
) -> LazyArray:
    operands = _biased_for_floats(builder, sums, bias), LazyArray.constant(how.rescale.ratio, F32)
    scaled = builder.apply(formula(fixed_point.round_bounded_in_float32), *operands, dtype=I32)
    step = formula(fixed_point.clamp_narrow, how.low, how.high, how.zero_point)
    return builder.apply(step, scaled, dtype=dtype)


def _is_bounded_float32(rescale: Rescale, largest: int) -> bool:
    is_float32 = rescale.rounding is Rounding.FLOAT32 and not isinstance(rescale, SaturatingRescale)
    return is_float32 and bool(largest * np.max(rescale.ratio) < 2**30)


def _biased_for_floats(builder: Builder, sums: LazyArray, bias: Array) -> LazyArray:
    """For a step that converts to float32. A sum of two exact floats rounds as that would."""
    if IN_FLOAT32 in sums.forms and np.abs(bias).max() <= 2**24:
        return builder.apply(
            formula(basic.add), sums.forms[IN_FLOAT32], LazyArray.constant(bias, F32)
        )
    return _biased(builder, sums, bias)


def _biased(builder: Builder, sums: LazyArray, bias: Array) -> LazyArray:
    return builder.apply(formula(basic.add), sums, LazyArray.constant(bias, I32))


def _saturating(
    builder: Builder, x: LazyArray, rescale: SaturatingRescale, low: int, high: int
) -> LazyArray:
    only_if(x.dtype == I64 or rescale.largest < 2**31, "its sums may not fit in 32 bits")
    native = apply_rescale(builder, x, rescale.native, low, high)
    constants = LazyArray.constant(rescale.ratio, F64), LazyArray.constant(rescale.reach, F64)
    step = formula(fixed_point.native_or_true, low, high)
    return builder.apply(step, native, x, *constants, dtype=I32)


def _round_once(builder: Builder, x: LazyArray, mantissa: Array, shift: Array) -> LazyArray:
    operands = LazyArray.constant(mantissa, I64), LazyArray.constant(shift, I64)
    return builder.apply(formula(fixed_point.round_once), x, *operands, dtype=I32)


def _round_twice(builder: Builder, sums: LazyArray, rescale: Rescale) -> LazyArray:
    if rescale.ties_up.any():
        parts = (LazyArray.constant(part, I32) for part in (rescale.mantissa, rescale.exponent))
        ties_up = LazyArray.constant(rescale.ties_up, U8)
        return builder.apply(
            formula(fixed_point.round_twice_with_ties), sums, *parts, ties_up, dtype=I32
        )
    if rescale.mantissa.size == 1:
        step = formula(fixed_point.round_twice_by, rescale.mantissa.item(), rescale.exponent.item())
        return builder.apply(step, sums, dtype=I32)
    operands = LazyArray.constant(rescale.mantissa, I32), LazyArray.constant(rescale.exponent, I32)
    return builder.apply(formula(fixed_point.round_twice), sums, *operands, dtype=I32)
