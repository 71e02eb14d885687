"""Chooses the cheapest exact way to end a quantised operator."""

import numpy as np

from pytflite.arrays import Array
from pytflite.jit.codegen.epilogue import formula
from pytflite.jit.codegen.ir import F64, I32, I64, DType, Value
from pytflite.jit.codegen.vector import basic, fixed_point
from pytflite.jit.plan.builder import Item, Program
from pytflite.numerics.fixed_point import narrow_mantissa
from pytflite.numerics.rescale import Requantize, Rescale, Rounding


def requantize(program: Program, sums: Item, how: Requantize, dtype: DType) -> Item:
    rescale, bounds = how.rescale, (how.low, how.high)
    if rescale.rounding is Rounding.FLOAT:
        low, high = (bound - how.zero_point for bound in bounds)
        step = formula(fixed_point.round_in_float, low, high, bool(np.all(rescale.ratio <= 0.5)))
        scaled = program.apply(step, sums, Item.constant(rescale.ratio, F64))
    elif rescale.rounding is Rounding.DOUBLE:
        scaled = _round_twice(program, sums, rescale)
    else:
        mantissa, shift = rescale.mantissa, 31 - rescale.exponent
        if rescale.rounding is Rounding.WIDE:
            mantissa, shift = narrow_mantissa(mantissa), shift - 16
        operands = Item.constant(mantissa, I64), Item.constant(shift, I64)
        scaled = program.apply(formula(fixed_point.round_once), sums, *operands, dtype=I32)
    return program.apply(formula(fixed_point.finish, how.zero_point, *bounds), scaled, dtype=dtype)


def requantize_channels(
    program: Program,
    sums: Item,
    bias: Array,
    how: Requantize,
    dtype: DType,
    *,
    largest: int,
    run: int,
) -> Item:
    """Add a bias to 32-bit sums of at most `largest`, and requantise.

    Vectors start within runs of `run` channels.
    """
    rescale, zero_point = how.rescale, how.zero_point
    mantissa = np.broadcast_to(rescale.mantissa, bias.shape)
    exponent = np.where(mantissa, rescale.exponent, -1)
    # Only a product's high half is kept, so a ratio of one half or more needs a shift first.
    left, right = np.maximum(exponent + 1, 0), np.maximum(-exponent, 1)
    breaks_ties = how.low < zero_point  # or else the clamp hides how negative sums are rounded
    adds_late = not breaks_ties and (largest + int(np.abs(bias).max())) << int(left.max()) < 2**31
    if rescale.rounding is not Rounding.DOUBLE or run % 2 or (left.any() and not adds_late):
        return requantize(program, _biased(program, sums, bias), how, dtype)
    addend = np.where(left, 2**31, 2**30 + (1 << (30 + right)))
    if adds_late:
        addend += (bias << left) * mantissa
    else:
        sums = _biased(program, sums, bias)
    if left.any():
        sums = program.apply(formula(Value.__lshift__), sums, Item.constant(left, I32))
    if (abs(zero_point) << int(right.max())) < 2**29:  # so that the addend fits in 64 bits
        addend, zero_point = addend + (zero_point << (31 + right)), 0
    pairs = [
        Item.constant(np.ascontiguousarray(values[parity::2]).view(I32))
        for values in (mantissa, addend)
        for parity in (0, 1)
    ]
    step = formula(fixed_point.shrink_channels, breaks_ties)
    scaled = program.apply(step, sums, *pairs, Item.constant(right - 1, I32))
    step = formula(fixed_point.finish, zero_point, how.low, how.high)
    return program.apply(step, scaled, dtype=dtype)


def _biased(program: Program, sums: Item, bias: Array) -> Item:
    return program.apply(formula(basic.add), sums, Item.constant(bias, I32))


def _round_twice(program: Program, sums: Item, rescale: Rescale) -> Item:
    if rescale.mantissa.size == 1:
        step = formula(fixed_point.round_twice_by, rescale.mantissa.item(), rescale.exponent.item())
        return program.apply(step, sums)
    operands = Item.constant(rescale.mantissa, I32), Item.constant(rescale.exponent, I32)
    return program.apply(formula(fixed_point.round_twice), sums, *operands)
