"""LOGISTIC, TANH and the RELU operators. Fused activations are in base/fused_activation.py."""

import math
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED, largest_centred
from pytflite.kernels.base.unary import FloatTabulated, Unary
from pytflite.numerics import libm
from pytflite.numerics.affine import quantize
from pytflite.numerics.fixed_point import (
    checked_log2,
    quantize_multiplier,
    rounding_shift,
    saturate,
)
from pytflite.numerics.rescale import Requantize, Rescale, Rounding
from pytflite.numerics.sigmoid_table import STEPS_PER_UNIT, table_sigmoid, table_tanh
from pytflite.numerics.transcendental import sigmoid, tanh
from pytflite.runtime.declarations import Affine
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register
from pytflite.runtime.tensor import Tensor

_INTEGER_BITS = 4  # of the 32-bit argument of a fixed-point sigmoid or tanh


class LogisticOrTanh(FloatTabulated):
    """LOGISTIC and TANH, which have four integer forms each.

    int16 interpolates in the runtimes' shared table, and 8 bits come from the float function.
    Where the profile says so, either comes from one of gemmlowp's fixed-point functions.
    """

    types = (*FLOATS, T.BFLOAT16, *QUANTIZED)
    exact_exponents: ClassVar[tuple[int, ...]]  # an int16 scale near these powers of two is snapped
    needs_symmetric_int16 = True

    def in_fixed_point(self, x: Array) -> Array:
        """int8 results, on the output scale that converters fix, for arguments in Q4.27."""
        raise NotImplementedError

    def in_16_bits(self, x: Array) -> Array:
        """int16 results of gemmlowp's function, for arguments in Q3.12."""
        raise NotImplementedError

    def from_table(self, x: Array) -> Array:
        """int16 results, for arguments in the units of numerics/sigmoid_table.py."""
        raise NotImplementedError

    def quantized(self, node: Node, x: Array) -> Array:
        (source,), (output,) = node.inputs, node.outputs
        if source.type is T.INT16:
            require(
                checked_log2(output.scale) == -15 and source.zero_point == output.zero_point == 0,
                "int16 needs zero points of 0 and an output scale of 1/32768",
            )
            exponent = checked_log2(source.scale)
            if node.profile.optimized and exponent in self.exact_exponents:
                assert exponent is not None
                return self.in_16_bits(saturate(x << (exponent + 12), 16))
            return self.from_table(self._table_argument(source.scale, x, node.profile.wraps))
        if source.type is T.INT8 and not node.profile.logistic_by_float_table:
            return self._fixed_point_results(source, x, node.profile.rounding)
        return super().quantized(node, x)

    def _table_argument(self, scale: float, x: Array, wraps: bool) -> Array:
        if (exponent := checked_log2(scale)) is not None and exponent in self.exact_exponents:
            scale = 2.0**exponent
        multiplier, shift = scale * STEPS_PER_UNIT, 0
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = multiplier * 2, shift + 1
        # The product leaves 32 bits on a scale of several units, which some converted models have.
        product = x * int(min(multiplier, 2**31)) + (1 << shift >> 1)
        return np.asarray((product.astype(np.int32) if wraps else product) >> shift)

    def _fixed_point_results(self, source: Tensor, x: Array, rounding: Rounding) -> Array:
        one = 2 ** (31 - _INTEGER_BITS)
        rescale = Rescale.from_parts(*quantize_multiplier(source.scale * one), rounding)
        centred = x - source.zero_point
        # CalculateInputRadius: past it, the argument would not fit, and the result saturates.
        radius = math.floor((2**_INTEGER_BITS - 1) * one / 2.0 ** int(rescale.exponent))
        inside = self.in_fixed_point(rescale(centred))
        return np.select([centred <= -radius, centred >= radius], [-128, 127], inside)


@register("LOGISTIC", max_version=3)
class Logistic(LogisticOrTanh):
    exact_exponents = (-12,)
    output_range = (0, 1)
    fixed_outputs: ClassVar = {
        T.INT8: Affine(1 / 256, -128),
        T.UINT8: Affine(1 / 256, 0),
        T.INT16: Affine(1 / 32768, 0),
    }

    def plain(self, x: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-x, dtype=np.float32)))

    def as_in_c(self, node: Node, x: Array) -> Array:
        if node.profile.logistic_in_float64:
            return np.asarray(1 / (1 + np.exp(-x, dtype=np.float64)), np.float32)
        return np.asarray(1 / (1 + libm.exp(-x)))

    def in_fixed_point(self, x: Array) -> Array:
        return rounding_shift(sigmoid(x, _INTEGER_BITS), 23) - 128

    def in_16_bits(self, x: Array) -> Array:
        return sigmoid(x, 3, 16)

    def from_table(self, x: Array) -> Array:
        return table_sigmoid(x)


@register("TANH", max_version=3)
class Tanh(LogisticOrTanh):
    exact_exponents = (-12, -11)
    output_range = (-1, 1)
    fixed_outputs: ClassVar = {T.INT8: Affine(1 / 128, 0), T.INT16: Affine(1 / 32768, 0)}

    def plain(self, x: Array) -> Array:
        return np.asarray(np.tanh(x, dtype=np.float32))

    def as_in_c(self, node: Node, x: Array) -> Array:
        return libm.tanh(x)

    def in_fixed_point(self, x: Array) -> Array:
        return rounding_shift(tanh(x, _INTEGER_BITS), 24)

    def in_16_bits(self, x: Array) -> Array:
        return tanh(x, 3, 16)

    def from_table(self, x: Array) -> Array:
        return table_tanh(x)


class Clamp(Unary):
    """The RELUs. Integers are centred on the input's zero point, then go through `requantize`."""

    types: ClassVar[tuple[T, ...]] = (*FLOATS, T.INT8, T.UINT8)
    low: ClassVar[float]
    high: ClassVar[float]

    def plain(self, x: Array) -> Array:
        return np.asarray(x.clip(self.low, self.high))

    def units(self, node: Node) -> Tensor:
        """The tensor on whose scale the result is."""
        return node.outputs[0]

    def quantized(self, node: Node, x: Array) -> Array:
        source, units = node.inputs[0], self.units(node)
        low, high = quantize((self.low, self.high), units.scale, units.zero_point, units.dtype)
        rescale = node.profile.rescale(
            node.op, source.scale, over=units.scale, largest=largest_centred(source)
        )
        self.requantize = Requantize(rescale, units.zero_point, int(low), int(high))
        return self.requantize(x - source.zero_point)


@register("RELU", max_version=3)
class Relu(Clamp):
    types = (*FLOATS, *QUANTIZED)
    low, high = 0.0, math.inf


@register("RELU6", max_version=3)
class Relu6(Clamp):
    types = (*FLOATS, *QUANTIZED)
    low, high = 0.0, 6.0
    output_range = (low, high)

    def units(self, node: Node) -> Tensor:
        return node.outputs[0] if node.profile.relu6_rescales else node.inputs[0]


@register("RELU_N1_TO_1")
class ReluMinus1To1(Clamp):
    low, high = -1.0, 1.0


@register("RELU_0_TO_1")
class Relu0To1(Clamp):
    low, high = 0.0, 1.0
