"""One element's arithmetic, line by line, from what a kernel's Prepare derived."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.kernels.base.fused_activation import quantized_bounds
from pytflite.kernels.base.unary import table_entries
from pytflite.kernels.base.window import patches
from pytflite.kernels.elementwise.binary import Binary
from pytflite.kernels.elementwise.binary_formulas import (
    MultipliedSum,
    QuantizedProduct,
    QuantizedSum,
    ShiftedSum,
    TabulatedSquare,
)
from pytflite.kernels.elementwise.binary_vector_loops import VectorProduct, VectorSum
from pytflite.kernels.linear.conv import Conv2D, DepthwiseConv2D
from pytflite.kernels.linear.fully_connected import FullyConnected
from pytflite.kernels.linear.weighted_sums import IntegerWeightedSum
from pytflite.numerics.fixed_point import narrow_mantissa, rounding_shift, rounding_shift_up
from pytflite.numerics.rescale import Requantize, Rescale, Rounding, SaturatingRescale
from pytflite.runtime.node import Node

Value = int | float | str | None
_Layer = Conv2D | DepthwiseConv2D | FullyConnected
_Formula = QuantizedSum | MultipliedSum | ShiftedSum | QuantizedProduct | TabulatedSquare


@dataclass(frozen=True)
class Line:
    name: str
    value: Value
    # What this value would come to if the rest were computed exactly and rounded once. The first
    # line at which two profiles' outcomes differ is the cause of their different results.
    outcome: int | None = None


def can_explain(node: Node) -> bool:
    kernel = node.kernel
    if isinstance(kernel, _Layer):
        return isinstance(kernel.weighted_sum, IntegerWeightedSum)
    return isinstance(kernel, Binary) and isinstance(kernel.formula, _Formula)


def derive(node: Node, element: Shape) -> list[Line]:
    """The lines for a node that has just run. The last is what its kernel stored."""
    kernel = node.kernel
    if isinstance(kernel, _Layer):
        lines = _weighted_sum(node, kernel, element)
    else:
        assert isinstance(kernel, Binary) and isinstance(kernel.formula, _Formula)
        lines = _binary(node, kernel.formula, element)
    return [*lines, _integer_line("result", node.outputs[0].data[element])]


def _weighted_sum(node: Node, kernel: _Layer, element: Shape) -> Iterator[Line]:
    weighted_sum, channel, channels = kernel.weighted_sum, element[-1], node.outputs[0].shape[-1]
    assert isinstance(weighted_sum, IntegerWeightedSum)
    x, bias = kernel.operands.x.data, kernel.operands.bias
    centred = x.astype(np.int64) - weighted_sum.input_zero_point
    products = _products(node, kernel, centred, weighted_sum.weights().astype(np.int64), element)
    sums = np.full(channels, products.sum())
    accumulator = int(weighted_sum.accumulators(x, lambda _: sums)[channel])
    yield Line("products", products.size)
    yield _integer_line("sum of products", products.sum())
    yield _integer_line("bias", bias.data.ravel()[channel] if bias else 0)
    yield from _requantized(accumulator, weighted_sum.requantize, partial(_at, node, element))


def _products(node: Node, kernel: _Layer, x: Array, weights: Array, element: Shape) -> Array:
    *pixel, channel = element
    output_shape = node.outputs[0].shape
    if isinstance(kernel, FullyConnected):
        return np.asarray(x.reshape(*output_shape[:-1], -1)[*pixel] * weights[channel])
    patch = patches(x, kernel.window)[*pixel]
    own_weights = weights[channel] if isinstance(kernel, Conv2D) else weights[0, ..., channel, None]
    # Each group of output channels reads its own `depth` input channels.
    depth = own_weights.shape[-1]
    groups = patch.shape[-1] // depth
    first = channel // (output_shape[-1] // groups) * depth
    return np.asarray(patch[..., first : first + depth] * own_weights)


def _binary(node: Node, formula: _Formula, element: Shape) -> Iterator[Line]:
    at = partial(_at, node, element)
    stored = [int(at(tensor.data)) for tensor in node.inputs]
    yield from map(_integer_line, "ab", stored)
    if isinstance(formula, ShiftedSum):
        for name, x, shift in zip("ab", stored, formula.right_shifts, strict=True):
            yield Line(f"{name}: power-of-two shift", -shift)
            yield _integer_line(f"{name}: rounded shift", rounding_shift(x, shift))
        yield Line("clamp", f"{formula.low} to {formula.high}")
        return
    centred = [x - tensor.zero_point for x, tensor in zip(stored, node.inputs, strict=True)]
    if isinstance(formula, QuantizedProduct):  # one form of which ignores the zero points
        centred = [x - zero for x, zero in zip(stored, formula.zero_points, strict=True)]
    yield from map(_integer_line, ("a: less its zero point", "b: less its zero point"), centred)
    match formula:
        case TabulatedSquare():
            yield from _tabulated_square(node, centred[0])
        case MultipliedSum():
            yield from _multiplied_sum(formula, centred)
        case VectorProduct() if at(formula.in_vectors):
            yield from _vector_product(formula, math.prod(centred))
        case QuantizedProduct():
            yield from _requantized(math.prod(centred), formula.requantize, at)
        case QuantizedSum():
            in_vectors = isinstance(formula, VectorSum) and bool(at(formula.in_vectors))
            terms = []
            for position, name in enumerate("ab"):
                lines = list(_term(formula, position, stored[position], in_vectors))
                yield from (replace(line, name=f"{name}: {line.name}") for line in lines)
                terms.append(lines[-1].outcome or 0)
            yield from _requantized(terms[0] + formula.sign * terms[1], formula.requantize, at)


def _term(formula: QuantizedSum, position: int, stored: int, in_vectors: bool) -> Iterator[Line]:
    """How one input of a sum gets to the common scale."""
    widened = (stored - formula.zero_points[position]) << formula.left_shift
    yield _integer_line(f"shifted left by {formula.left_shift}", widened)
    rescale = formula.rescales[position]
    if not in_vectors:
        yield from _rescaled(widened, rescale)
        return
    assert isinstance(formula, VectorSum)
    *lines, last = _rescaled(widened, replace(rescale, rounding=Rounding.SINGLE))
    yield from lines
    yield _integer_line(last.name, formula.term(position, np.asarray(stored)))


def _multiplied_sum(formula: MultipliedSum, centred: list[int]) -> Iterator[Line]:
    yield from map(_integer_line, ("a: multiplier", "b: multiplier"), formula.multipliers)
    total = sum(map(operator.mul, centred, formula.multipliers))
    yield _integer_line("accumulator", total)
    yield Line("method", _METHODS[Rounding.SINGLE])
    yield Line("shift", -formula.shift)
    yield Line("product", total / 2**formula.shift)
    yield _integer_line("last rounding", rounding_shift_up(total, formula.shift))
    yield from _ending(formula.zero_point, formula.low, formula.high)


def _tabulated_square(node: Node, centred: int) -> Iterator[Line]:
    x, output = node.inputs[0], node.outputs[0]
    square = np.square(np.float32(centred) * np.float32(x.scale))
    yield Line("method", "float32 table")
    yield Line("real square", float(square))
    yield Line("product", float(square * (1 / np.float32(output.scale))))
    steps = int(table_entries(node, np.asarray(square))) - output.zero_point
    yield _integer_line("last rounding", steps)
    activation = node.options.fused_activation_function
    yield from _ending(output.zero_point, *quantized_bounds(node, activation))


def _vector_product(formula: VectorProduct, product: int) -> Iterator[Line]:
    how, ratio = formula.requantize, float(formula.requantize.rescale.ratio)
    yield _integer_line("accumulator", product)
    yield Line("method", "16-bit vectors")
    yield Line("ratio of scales", ratio, _nearest(Fraction(product * ratio)))
    yield Line("multiplier", int(how.rescale.mantissa))
    yield Line("shift", formula.left_shift)
    yield _integer_line("last rounding", int(formula.wrapped(np.asarray(product))) - how.zero_point)
    yield from _ending(how.zero_point, how.low, how.high)


def _at(node: Node, element: Shape, values: Array) -> Array:
    """The one of `values` that belongs to an element, if they broadcast against the output."""
    return np.asarray(np.broadcast_to(values, node.outputs[0].shape)[element])


def _requantized(accumulator: int, how: Requantize, at: Callable[[Array], Array]) -> Iterator[Line]:
    whole = how.rescale
    yield _integer_line("accumulator", accumulator)
    if isinstance(whole, SaturatingRescale) and not at(whole.is_native_for(accumulator)):
        ratio = float(at(whole.ratio))
        yield Line("method", "saturates")
        yield Line("ratio of scales", ratio, _nearest(Fraction(accumulator * ratio)))
        yield Line("product", accumulator * ratio)
        yield _integer_line("last rounding", at(whole(accumulator)))
    else:
        parts = at(whole.ratio), at(whole.mantissa), at(whole.exponent), whole.rounding
        yield from _rescaled(accumulator, Rescale(*parts, ties_up=at(whole.ties_up)))
    yield from _ending(how.zero_point, how.low, how.high)


def _ending(zero_point: int, low: int, high: int) -> list[Line]:
    return [Line("zero point", zero_point), Line("clamp", f"{low} to {high}")]


def _rescaled(x: int, rescale: Rescale) -> Iterator[Line]:
    """The steps of MultiplyByQuantizedMultiplier, in the form that the profile uses."""
    ratio, mantissa, exponent = float(rescale.ratio), int(rescale.mantissa), int(rescale.exponent)
    rounding, bits = rescale.rounding, 31
    if rounding is Rounding.WIDE:
        mantissa, bits = int(narrow_mantissa(mantissa)), 15
    is_float = rounding in (Rounding.FLOAT, Rounding.FLOAT32)
    product = Fraction(x * ratio) if is_float else x * mantissa * Fraction(2) ** (exponent - bits)
    yield Line("method", "twice, ties up" if rescale.ties_up else _METHODS[rounding])
    yield Line("ratio of scales", ratio, _nearest(Fraction(x * ratio)))
    yield Line("multiplier", None if is_float else mantissa, _nearest(product))
    yield Line("shift", None if is_float else exponent)
    yield Line("product", float(product))
    if rounding is Rounding.DOUBLE:  # SaturatingRoundingDoublingHighMul, then RoundingDivideByPOT
        high = int(Rescale.from_parts(mantissa, max(exponent, 0), rounding)(x))
        shifted = Fraction(high, 2 ** max(-exponent, 0))
        yield Line("first rounding", high, _nearest(shifted))
        yield Line("shifted right", float(shifted))
    elif rounding is Rounding.FLOAT32:
        narrow = float(np.float32(x) * np.float32(ratio))
        yield Line("first rounding", narrow, _nearest(Fraction(narrow)))
    else:
        yield Line("first rounding", None, _nearest(product))
    yield _integer_line("last rounding", rescale(x))


_METHODS = {
    Rounding.DOUBLE: "rounds twice",
    Rounding.SINGLE: "rounds once",
    Rounding.WIDE: "16-bit multiplier",
    Rounding.FLOAT: "float64",
    Rounding.FLOAT32: "float32",
}


def _integer_line(name: str, value: int | Array) -> Line:
    return Line(name, int(value), int(value))


def _nearest(x: Fraction) -> int:
    """Ties go away from zero."""
    return (-1 if x < 0 else 1) * math.floor(abs(x) + Fraction(1, 2))
