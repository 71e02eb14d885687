"""Elementwise operators of two inputs or more."""

import functools
import math
from collections.abc import Callable

import numpy as np

from pytflite.jit.codegen.formula import Formula, formula
from pytflite.jit.codegen.ir import F32, I32, U8, DType, Value
from pytflite.jit.codegen.vector import basic, division, fixed_point, real
from pytflite.jit.lower.checks import refuse_any
from pytflite.jit.lower.dispatch import NO_VECTOR_FORM, Declined, lower, only_if
from pytflite.jit.lower.planes import equal_plane
from pytflite.jit.lower.reduce_axes import squares
from pytflite.jit.lower.requantize import apply_rescale, requantize
from pytflite.jit.lower.tables import Tabulated, has_quick_tables, look_up, tabulate
from pytflite.jit.lower.vector_loops import either, vector_product, vector_total
from pytflite.jit.plan.builder import Builder
from pytflite.jit.plan.lazy_array import LazyArray
from pytflite.kernels.elementwise import binary_unscaled
from pytflite.kernels.elementwise.binary import Binary, squared_difference
from pytflite.kernels.elementwise.binary_formulas import (
    MultipliedSum,
    Plain,
    QuantizedComparison,
    QuantizedLeak,
    QuantizedProduct,
    QuantizedSquaredSum,
    QuantizedSum,
    ShiftedSum,
    TabulatedSquare,
)
from pytflite.kernels.elementwise.binary_vector_loops import VectorProduct, VectorSum
from pytflite.kernels.elementwise.division import (
    DIVISION_BY_ZERO,
    floored_quotient,
    floored_remainder,
    truncated_quotient,
)
from pytflite.kernels.elementwise.leaky_activations import leak
from pytflite.numerics.rescale import Rounding
from pytflite.runtime.node import Node
from pytflite.runtime.tensor import Tensor

Term = tuple[int, int, int, int]  # the arguments of `centre_and_rescale`

_WORTH_A_SEARCH = 2**11  # elements
_MAY_TABULATE = MultipliedSum, QuantizedProduct, QuantizedSum  # unlike some subclasses
_FUNCTIONS: dict[object, Callable[[Value, Value], Value]] = {
    np.add: basic.add,
    np.subtract: basic.subtract,
    np.multiply: basic.multiply,
    np.divide: basic.divide,
    np.logical_and: basic.minimum,
    np.logical_or: basic.maximum,
    np.maximum: basic.maximum_or_nan,
    np.minimum: basic.minimum_or_nan,
    binary_unscaled.larger_or_first: basic.maximum,
    binary_unscaled.smaller_or_first: basic.minimum,
    binary_unscaled.larger_or_second: basic.maximum_or_second,
    binary_unscaled.smaller_or_second: basic.minimum_or_second,
    squared_difference: basic.squared_difference,
    leak: real.leak,
    np.bitwise_and: Value.__and__,
    np.bitwise_xor: Value.__xor__,
    np.left_shift: basic.shift_left,
    binary_unscaled.clamped_right_shift: basic.shift_right,
}
_DIVISIONS: dict[object, Callable[[Value, Value], Value]] = {
    truncated_quotient: division.truncated_quotient,
    floored_quotient: division.floored_quotient,
    floored_remainder: division.floored_remainder,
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
def _(kernel: Binary, node: Node, builder: Builder) -> None:
    (a, b), (output,) = (builder[tensor] for tensor in node.inputs), node.outputs
    how = kernel.formula
    table = tabulate(how, a, b) if type(how) in _MAY_TABULATE else None
    if table and any(Tabulated in x.forms for x in (a, b)):
        builder[output] = look_up(builder, *table)
        return
    builder[output] = result = _compute(builder, node, how, a, b)
    if table and has_quick_tables(builder):
        result.forms[Tabulated] = table


def _compute(builder: Builder, node: Node, how: object, a: LazyArray, b: LazyArray) -> LazyArray:
    (output,) = node.outputs
    dtype = output.dtype
    match how:
        case Plain(function=binary_unscaled.power):
            result = _power(builder, a, b)
        case Plain(function=function) if function in _DIVISIONS:
            only_if(function is not floored_remainder or dtype != F32, "only integers are compiled")
            refuse_any(builder, node, b, "eq", 0, DIVISION_BY_ZERO)
            result = _plain(builder, how, a, b)
        case Plain():
            result = _plain(builder, how, a, b)
        case VectorSum():
            body, tail = (functools.partial(f, builder, how, a, b) for f in (vector_total, _total))
            total = either(builder, how.in_vectors, body, tail)
            result = requantize(builder, total, how.requantize, dtype)
        case QuantizedSum() if _may_be_plane(how, a, b, output) and (
            plane := equal_plane(how, dtype)
        ):
            total = builder.apply(formula(_plane, *plane), a, b, dtype=I32)
            step = formula(fixed_point.clamp_narrow, how.requantize.low, how.requantize.high)
            result = builder.apply(step, total, dtype=dtype)
        case QuantizedSum():
            total = _total(builder, how, a, b)
            if isinstance(how, QuantizedSquaredSum):
                total = builder.apply(formula(basic.multiply), total, total)
            result = requantize(builder, total, how.requantize, dtype)
        case QuantizedComparison():
            result = _plain(builder, Plain(how.function), *_on_common_scale(builder, how, a, b))
        case ShiftedSum():
            only_if(max(how.right_shifts) < 31, "its scales are too far apart")
            total = builder.apply(
                formula(_shifted_sum, *how.right_shifts, how.sign), a, b, dtype=I32
            )
            result = builder.apply(formula(basic.clamp, how.low, how.high), total, dtype=dtype)
        case MultipliedSum():
            step = formula(_multiplied_sum, how.zero_points, how.multipliers, how.shift)
            total = builder.apply(step, a, b, dtype=I32)
            step = formula(fixed_point.offset_and_clamp, how.zero_point, how.low, how.high)
            result = builder.apply(step, total, dtype=dtype)
        case QuantizedProduct():
            product = builder.apply(formula(_centred_product, *how.zero_points), a, b, dtype=I32)
            result = tail_result = requantize(builder, product, how.requantize, dtype)
            if isinstance(how, VectorProduct):
                body = functools.partial(vector_product, builder, how, product, dtype)
                result = either(builder, how.in_vectors, body, lambda: tail_result)
        case TabulatedSquare():
            result = look_up(builder, a, how.table)
        case QuantizedLeak():
            result = _leak(builder, how, a, b)
        case _:
            raise Declined(NO_VECTOR_FORM)
    return result


def _plain(builder: Builder, how: Plain, a: LazyArray, b: LazyArray) -> LazyArray:
    if how.function in _RELATIONS:
        step = formula(_in_type, formula(basic.compare, _RELATIONS[how.function]), a.dtype)
        return builder.apply(step, a, b, dtype=U8)
    if (function := _FUNCTIONS.get(how.function, _DIVISIONS.get(how.function))) is None:
        raise Declined(NO_VECTOR_FORM)
    step = formula(_in_type, formula(function), a.dtype)
    if (how.low, how.high) != (-math.inf, math.inf):
        step = formula(_clamped, step, how.low, how.high)
    if function is basic.squared_difference or (function is basic.multiply and a is b):
        return squares(builder, step, a, b)
    return builder.apply(step, a, b)


def _may_be_plane(how: QuantizedSum, a: LazyArray, b: LazyArray, output: Tensor) -> bool:
    is_of_bytes = a.dtype == b.dtype == output.dtype and a.dtype.itemsize == 1
    return type(how) is QuantizedSum and is_of_bytes and output.size >= _WORTH_A_SEARCH


def _total(builder: Builder, how: QuantizedSum, a: LazyArray, b: LazyArray) -> LazyArray:
    """Each input is centred, shifted left and rescaled, and then they are added or subtracted."""
    if all(rescale.rounding is Rounding.DOUBLE for rescale in how.rescales):
        # The usual case has a form whose constants are in the code, where most of them cancel.
        terms = zip(how.zero_points, how.rescales, strict=True)
        constants = [(zero, how.left_shift, int(r.mantissa), int(r.exponent)) for zero, r in terms]
        return builder.apply(formula(_rescaled_sum, *constants, how.sign), a, b, dtype=I32)
    step = formula(basic.add if how.sign > 0 else basic.subtract)
    return builder.apply(step, *_on_common_scale(builder, how, a, b))


def _on_common_scale(
    builder: Builder, how: QuantizedSum | QuantizedComparison, *inputs: LazyArray
) -> list[LazyArray]:
    rescaled = []
    for x, zero_point, rescale in zip(inputs, how.zero_points, how.rescales, strict=True):
        shifted = builder.apply(formula(_shifted, zero_point, how.left_shift), x, dtype=I32)
        rescaled.append(apply_rescale(builder, shifted, rescale))
    return rescaled


def _power(builder: Builder, x: LazyArray, exponent: LazyArray) -> LazyArray:
    only_if(x.dtype == F32, "only float32 is compiled")
    view = exponent.view
    if view and view.is_constant and view.size == 1 and view.values().item() in (2, 3, 4):
        return squares(builder, formula(real.power, int(view.values().item())), x)
    return builder.apply(formula(real.any_power), x, exponent)


def _leak(builder: Builder, how: QuantizedLeak, a: LazyArray, b: LazyArray) -> LazyArray:
    x = builder.apply(formula(basic.offset, I32, -how.zero_points[0]), a, dtype=I32)
    sloped = builder.apply(formula(_centred_product, 0, how.zero_points[1]), x, b)
    above = requantize(builder, x, how.above, a.dtype)
    below = requantize(builder, sloped, how.below, a.dtype)
    return builder.apply(formula(_by_sign), x, above, below, dtype=a.dtype)


def _in_type(a: Value, b: Value, step: Formula, dtype: DType) -> Value:
    return step(a.astype(dtype), b.astype(dtype))


def _clamped(a: Value, b: Value, step: Formula, low: float, high: float) -> Value:
    return basic.clamp(step(a, b), low, high)


def _rescaled_sum(a: Value, b: Value, first: Term, second: Term, sign: int) -> Value:
    a, b = fixed_point.centre_and_rescale(a, *first), fixed_point.centre_and_rescale(b, *second)
    return a + b if sign > 0 else a - b


def _shifted(x: Value, zero_point: int, left_shift: int) -> Value:
    return (x.astype(I32) - zero_point) << left_shift


def _shifted_sum(a: Value, b: Value, a_shift: int, b_shift: int, sign: int) -> Value:
    a = fixed_point.rounding_shift(a.astype(I32), a_shift)
    return a + fixed_point.rounding_shift(b.astype(I32), b_shift) * sign


def _multiplied_sum(
    a: Value, b: Value, zero_points: tuple[int, int], multipliers: tuple[int, int], shift: int
) -> Value:
    addend = (1 << shift - 1) - zero_points[0] * multipliers[0] - zero_points[1] * multipliers[1]
    return _plane(a, b, *multipliers, addend, shift)


def _plane(a: Value, b: Value, first: int, second: int, addend: int, shift: int) -> Value:
    return (a.astype(I32) * first + b.astype(I32) * second + addend) >> shift


def _centred_product(a: Value, b: Value, a_zero_point: int, b_zero_point: int) -> Value:
    return (a.astype(I32) - a_zero_point) * (b.astype(I32) - b_zero_point)


def _by_sign(x: Value, above: Value, below: Value) -> Value:
    return x.compare("lt", 0).where(below.astype(I32), above.astype(I32))
