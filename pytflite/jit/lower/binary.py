"""Elementwise operators of two inputs."""

import math
from collections.abc import Callable

import numpy as np

from pytflite.jit.codegen.epilogue import Formula, formula
from pytflite.jit.codegen.ir import F32, I32, U8, DType, Value
from pytflite.jit.codegen.vector import basic, fixed_point, real
from pytflite.jit.lower.dispatch import Declined, lower, only_if
from pytflite.jit.lower.requantize import requantize
from pytflite.jit.plan.builder import Item, Program
from pytflite.kernels.elementwise import binary_unscaled
from pytflite.kernels.elementwise.binary import Binary, squared_difference
from pytflite.kernels.elementwise.binary_formulas import (
    Plain,
    QuantizedLeak,
    QuantizedProduct,
    QuantizedSquaredSum,
    QuantizedSum,
    ShiftedSum,
)
from pytflite.kernels.elementwise.leaky_activations import leak
from pytflite.numerics.rescale import Rounding
from pytflite.runtime.node import Node

Term = tuple[int, int, int, int]  # the arguments of `centre_and_rescale`

_FUNCTIONS: dict[object, Callable[[Value, Value], Value]] = {
    np.add: basic.add,
    np.subtract: basic.subtract,
    np.multiply: basic.multiply,
    np.divide: basic.divide,
    np.logical_and: basic.minimum,
    np.logical_or: basic.maximum,
    binary_unscaled.larger_or_first: basic.maximum,
    binary_unscaled.smaller_or_first: basic.minimum,
    binary_unscaled.larger_or_second: basic.maximum_or_second,
    binary_unscaled.smaller_or_second: basic.minimum_or_second,
    squared_difference: basic.squared_difference,
    leak: real.leak,
}
_RELATIONS: dict[object, str] = {
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
    np.equal: "eq",
    np.not_equal: "ne",
}


@lower.register
def _(kernel: Binary, node: Node, program: Program) -> None:
    (a, b), (output,) = (program[tensor] for tensor in node.inputs), node.outputs
    dtype = output.dtype
    match how := kernel.formula:
        case Plain(function=binary_unscaled.power):
            exponent = node.inputs[1]
            only_if(dtype == F32 and exponent.is_constant and exponent.size == 1)
            only_if(exponent.data.item() in (2, 3, 4))
            result = program.apply(formula(real.power, int(exponent.data.item())), a)
        case Plain():
            result = _plain(program, how, a, b)
        case QuantizedSum():
            total = _total(program, how, a, b)
            if isinstance(how, QuantizedSquaredSum):
                total = program.apply(formula(basic.multiply), total, total)
            result = requantize(program, total, how.requantize, dtype)
        case ShiftedSum():
            only_if(max(how.right_shifts) < 31)
            total = program.apply(formula(_shifted_sum, *how.right_shifts, how.sign), a, b)
            result = program.apply(formula(basic.clamp, how.low, how.high), total)
        case QuantizedProduct():
            product = program.apply(formula(_centred_product, *how.zero_points), a, b, dtype=I32)
            result = requantize(program, product, how.requantize, dtype)
        case QuantizedLeak():
            result = _leak(program, how, a, b)
        case _:
            raise Declined
    program[output] = result


def _plain(program: Program, how: Plain, a: Item, b: Item) -> Item:
    if how.function in _RELATIONS:
        step = formula(_in_type, formula(basic.compare, _RELATIONS[how.function]), a.dtype)
        return program.apply(step, a, b, dtype=U8)
    only_if(how.function in _FUNCTIONS)
    result = program.apply(formula(_in_type, formula(_FUNCTIONS[how.function]), a.dtype), a, b)
    if (how.low, how.high) == (-math.inf, math.inf):
        return result
    return program.apply(formula(basic.clamp, how.low, how.high), result)


def _total(program: Program, how: QuantizedSum, a: Item, b: Item) -> Item:
    terms = []
    for zero_point, rescale in zip(how.zero_points, how.rescales, strict=True):
        only_if(rescale.rounding is Rounding.DOUBLE)
        terms.append((zero_point, how.left_shift, int(rescale.mantissa), int(rescale.exponent)))
    return program.apply(formula(_rescaled_sum, *terms, how.sign), a, b, dtype=I32)


def _leak(program: Program, how: QuantizedLeak, a: Item, b: Item) -> Item:
    x = program.apply(formula(basic.offset, I32, -how.zero_points[0]), a, dtype=I32)
    sloped = program.apply(formula(_centred_product, 0, how.zero_points[1]), x, b)
    above = requantize(program, x, how.above, a.dtype)
    below = requantize(program, sloped, how.below, a.dtype)
    return program.apply(formula(_by_sign), x, above, below, dtype=a.dtype)


def _in_type(a: Value, b: Value, step: Formula, dtype: DType) -> Value:
    return step.function(a.astype(dtype), b.astype(dtype), *step.constants)


def _rescaled_sum(a: Value, b: Value, first: Term, second: Term, sign: int) -> Value:
    a, b = fixed_point.centre_and_rescale(a, *first), fixed_point.centre_and_rescale(b, *second)
    return a + b if sign > 0 else a - b


def _shifted_sum(a: Value, b: Value, a_shift: int, b_shift: int, sign: int) -> Value:
    a = fixed_point.rounding_shift(a.astype(I32), a_shift)
    return a + fixed_point.rounding_shift(b.astype(I32), b_shift) * sign


def _centred_product(a: Value, b: Value, a_zero_point: int, b_zero_point: int) -> Value:
    return (a.astype(I32) - a_zero_point) * (b.astype(I32) - b_zero_point)


def _by_sign(x: Value, above: Value, below: Value) -> Value:
    return x.compare("lt", 0).where(below.astype(I32), above.astype(I32))
