"""Binary operators that ignore scales: MAXIMUM, MINIMUM, POW, logic, shifts and StableHLO's."""

from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.elementwise.binary import PlainBinary
from pytflite.kernels.elementwise.binary_formulas import Formula, Plain
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

_WORDS = (T.INT8, T.UINT8, T.INT16, T.UINT16, T.INT32, T.UINT32)
_INTEGERS = (*_WORDS, T.INT64, T.UINT64, T.BOOL)
_NUMBERS = (T.FLOAT32, T.FLOAT16, T.FLOAT64, *_INTEGERS)
_ORDERED = (T.FLOAT32, T.FLOAT16, T.BFLOAT16, *QUANTIZED, T.INT32, T.INT64)


# The native runtimes give one of the two inputs if either is NaN, where NumPy gives NaN.
def larger_or_second(a: Array, b: Array) -> Array:
    return np.where(a > b, a, b)


def smaller_or_second(a: Array, b: Array) -> Array:
    return np.where(a < b, a, b)


def larger_or_first(a: Array, b: Array) -> Array:
    return larger_or_second(b, a)


def smaller_or_first(a: Array, b: Array) -> Array:
    return smaller_or_second(b, a)


def power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind != "f":
        require((exponent >= 0).all(), "an integer's exponent must not be negative")
    return np.asarray(np.power(base, exponent))


def clamped_right_shift(x: Array, count: Array) -> Array:
    return np.asarray(x >> count.clip(0, 8 * x.itemsize - 1))


class Extremum(PlainBinary):
    types = _ORDERED
    same_scale_inputs = (0, 1)
    keeping_nan: ClassVar[np.ufunc]

    def choose_formula(self, node: Node) -> Formula:
        return Plain(self.function if node.profile.max_drops_nan else self.keeping_nan)


@register("MAXIMUM", max_version=4)
class Maximum(Extremum):
    function = staticmethod(larger_or_second)
    keeping_nan = np.maximum


@register("MINIMUM", max_version=4)
class Minimum(Extremum):
    function = staticmethod(smaller_or_second)
    keeping_nan = np.minimum


@register("POW")
class Pow(PlainBinary):
    types = (T.FLOAT32, T.INT32)
    function = staticmethod(power)


@register("ATAN2")
class Atan2(PlainBinary):
    types = (T.FLOAT32, T.FLOAT16, T.BFLOAT16, T.FLOAT64)
    function = np.arctan2


@register("LOGICAL_AND")
class LogicalAnd(PlainBinary):
    types = (T.BOOL,)
    function = np.logical_and


@register("LOGICAL_OR")
class LogicalOr(PlainBinary):
    types = (T.BOOL,)
    function = np.logical_or


@register("BITWISE_XOR")
class BitwiseXor(PlainBinary):
    types = _WORDS
    function = np.bitwise_xor


@register("RIGHT_SHIFT")
class RightShift(PlainBinary):
    types = _WORDS
    function = staticmethod(clamped_right_shift)


@register("STABLEHLO_ADD")
class StablehloAdd(PlainBinary):
    types = _NUMBERS
    function = np.add


@register("STABLEHLO_MULTIPLY")
class StablehloMultiply(PlainBinary):
    types = _NUMBERS
    function = np.multiply


@register("STABLEHLO_MAXIMUM")
class StablehloMaximum(PlainBinary):
    types = _NUMBERS
    function = staticmethod(larger_or_first)


@register("STABLEHLO_MINIMUM")
class StablehloMinimum(PlainBinary):
    types = _NUMBERS
    function = staticmethod(smaller_or_first)


@register("STABLEHLO_AND")
class StablehloAnd(PlainBinary):
    types = _INTEGERS
    function = np.bitwise_and


@register("STABLEHLO_SHIFT_LEFT")
class StablehloShiftLeft(PlainBinary):
    types = (T.INT8, T.INT16, T.INT32)
    function = np.left_shift
