"""One element's arithmetic, line by line, from what a kernel's Prepare derived."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.kernels.base.window import patches
from pytflite.kernels.elementwise.binary import Binary
from pytflite.kernels.elementwise.binary_formulas import (
    MultipliedSum,
    QuantizedProduct,
    QuantizedSum,
    ShiftedSum,
)
from pytflite.kernels.linear.conv import Conv2D, DepthwiseConv2D
from pytflite.kernels.linear.fully_connected import FullyConnected
from pytflite.kernels.linear.weighted_sums import IntegerWeightedSum
from pytflite.numerics.fixed_point import narrow_mantissa, rounding_shift
from pytflite.numerics.rescale import Requantize, Rescale, Rounding, SaturatingRescale
from pytflite.runtime.node import Node

Value = int | float | str | None
_Layer = Conv2D | DepthwiseConv2D | FullyConnected
_Formula = QuantizedSum | MultipliedSum | ShiftedSum | QuantizedProduct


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
    yield from _requantized(accumulator, weighted_sum.requantize, channel)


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
    shape = node.outputs[0].shape
    stored = [int(np.broadcast_to(tensor.data, shape)[element]) for tensor in node.inputs]
    yield from map(_integer_line, "ab", stored)
    if isinstance(formula, ShiftedSum):
        for name, x, shift in zip("ab", stored, formula.right_shifts, strict=True):
            yield Line(f"{name}: power-of-two shift", -shift)
            yield _integer_line(f"{name}: rounded shift", rounding_shift(x, shift))
        yield Line("clamp", f"{formula.low} to {formula.high}")
        return
    centred = [x - zero_point for x, zero_point in zip(stored, formula.zero_points, strict=True)]
    yield from map(_integer_line, ("a: less its zero point", "b: less its zero point"), centred)
    if isinstance(formula, MultipliedSum):
        yield Line("clamp", f"{formula.low} to {formula.high}")
        return
    if isinstance(formula, QuantizedProduct):
        yield from _requantized(math.prod(centred), formula.requantize)
        return
    for name, x, rescale in zip("ab", centred, formula.rescales, strict=True):
        widened = x << formula.left_shift
        yield _integer_line(f"{name}: shifted left by {formula.left_shift}", widened)
        yield from (
            Line(f"{name}: {s.name}", s.value, s.outcome) for s in _rescaled(widened, rescale)
        )
    yield from _requantized(int(formula.total(*map(np.asarray, stored))), formula.requantize)


def _requantized(accumulator: int, how: Requantize, channel: int = 0) -> Iterator[Line]:
    fields = how.rescale.ratio, how.rescale.mantissa, how.rescale.exponent
    ratio, mantissa, exponent = (np.asarray(f.flat[channel if f.size > 1 else 0]) for f in fields)
    yield _integer_line("accumulator", accumulator)
    rounding = how.rescale.rounding
    if isinstance(how.rescale, SaturatingRescale):
        is_native = how.rescale.is_native_for(accumulator)
        rounding = rounding if is_native.flat[channel % is_native.size] else Rounding.FLOAT
    yield from _rescaled(accumulator, Rescale(ratio, mantissa, exponent, rounding))
    yield Line("zero point", how.zero_point)
    yield Line("clamp", f"{how.low} to {how.high}")


def _rescaled(x: int, rescale: Rescale) -> Iterator[Line]:
    """The steps of MultiplyByQuantizedMultiplier, in the form that the profile uses."""
    ratio, mantissa, exponent = float(rescale.ratio), int(rescale.mantissa), int(rescale.exponent)
    rounding, bits = rescale.rounding, 31
    if rounding is Rounding.WIDE:
        mantissa, bits = int(narrow_mantissa(mantissa)), 15
    is_float = rounding in (Rounding.FLOAT, Rounding.FLOAT32)
    product = Fraction(x * ratio) if is_float else x * mantissa * Fraction(2) ** (exponent - bits)
    yield Line("method", _METHODS[rounding])
    yield Line("ratio of scales", ratio, _nearest(Fraction(x * ratio)))
    yield Line("multiplier", None if is_float else mantissa, _nearest(product))
    yield Line("shift", None if is_float else exponent)
    yield Line("product", float(product))
    if rounding is Rounding.DOUBLE:  # SaturatingRoundingDoublingHighMul, then RoundingDivideByPOT
        high = int(Rescale.from_parts(mantissa, max(exponent, 0), rounding)(x))
        shifted = Fraction(high, 2 ** max(-exponent, 0))
        yield Line("first rounding", high, _nearest(shifted))
        yield Line("shifted right", float(shifted))
    else:
        yield Line("first rounding", None, _nearest(product))
    yield _integer_line("last rounding", rescale(x))


_METHODS = {
    Rounding.DOUBLE: "rounds twice",
    Rounding.SINGLE: "rounds once",
    Rounding.WIDE: "16-bit multiplier",
    Rounding.FLOAT: "float64",
    Rounding.FLOAT32: "float32",
    Rounding.Q8: "8 fraction bits",
}


def _integer_line(name: str, value: int | Array) -> Line:
    return Line(name, int(value), int(value))


def _nearest(x: Fraction) -> int:
    """Ties go away from zero."""
    return (-1 if x < 0 else 1) * math.floor(abs(x) + Fraction(1, 2))
