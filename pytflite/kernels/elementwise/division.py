"""Quotients and remainders. Where the result cannot be infinite, dividing by zero is an error."""

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.fused_activation import plain_bounds, quantized_bounds, requantize_to
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED
from pytflite.kernels.elementwise.binary import FusedBinary, PlainBinary
from pytflite.kernels.elementwise.binary_formulas import Formula, Plain, centred
from pytflite.numerics.fixed_point import bit_length, high_multiply
from pytflite.numerics.rescale import Requantize, round_product
from pytflite.numerics.transcendental import reciprocal_of_one_plus
from pytflite.plain_data import plain_data
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

DIVISION_BY_ZERO = "division by zero"


def _require_nonzero(divisor: Array) -> None:
    require(divisor.all(), DIVISION_BY_ZERO)


def truncated_quotient(a: Array, b: Array) -> Array:
    _require_nonzero(b)
    return np.asarray(np.trunc(a / b))


def floored_quotient(a: Array, b: Array) -> Array:
    _require_nonzero(b)
    if a.dtype.kind == "f":
        return np.asarray(np.floor(np.divide(a, b, dtype=np.float64)))
    return np.asarray(a // b)


def floored_remainder(a: Array, b: Array) -> Array:
    if a.dtype.kind != "f":
        _require_nonzero(b)
    return np.asarray(a % b)


@plain_data()
class QuantizedQuotient:
    """DivElementwise: a times the reciprocal of b, each first shifted until it fills 32 bits."""

    zero_points: tuple[int, int]
    requantize: Requantize

    def __call__(self, a: Array, b: Array) -> Array:
        a, b = map(centred, (a, b), self.zero_points)
        _require_nonzero(b)
        a, b, how = a * np.sign(b), np.abs(b), self.requantize
        a_shift, b_shift = 31 - bit_length(np.where(a < 0, ~a, a)), 32 - bit_length(b)
        fraction = high_multiply(a << a_shift, reciprocal_of_one_plus((b << b_shift) - 2**31))
        shift = 31 + a_shift - b_shift - how.rescale.exponent
        # Past either bound the result no longer changes: it is saturated, or zero.
        product, shift = fraction * how.rescale.mantissa, shift.clip(0, 32)
        steps = round_product(product, 31, shift, how.rescale.rounding)
        return np.asarray(np.clip(steps + how.zero_point, how.low, how.high))


@register("DIV", max_version=2)
class Div(FusedBinary):
    types = (*FLOATS, *QUANTIZED, T.INT32)
    options = "DivOptions"
    function = np.divide

    def plain_formula(self, node: Node, activation: int) -> Formula:
        if (dtype := node.outputs[0].dtype).kind == "f":
            return super().plain_formula(node, activation)
        return Plain(truncated_quotient, *plain_bounds(activation, dtype))

    def quantized_formula(self, node: Node, activation: int) -> Formula:
        (a, b), (output,) = node.inputs, node.outputs
        rescale = node.profile.rescale(node.op, a.scale, over=b.scale * output.scale)
        requantize = requantize_to(output, rescale, quantized_bounds(node, activation))
        return QuantizedQuotient((a.zero_point, b.zero_point), requantize)


@register("FLOOR_DIV", max_version=3)
class FloorDiv(PlainBinary):
    types = (T.FLOAT32, T.INT8, T.INT16, T.INT32)
    function = staticmethod(floored_quotient)


@register("FLOOR_MOD", max_version=2)
class FloorMod(PlainBinary):
    types = (T.FLOAT32, T.INT8, T.INT16, T.INT32, T.INT64)
    function = staticmethod(floored_remainder)
