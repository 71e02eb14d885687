"""Functions of one number: ABS, NEG, roundings, trigonometry, EXP, LOG and square roots."""

import math
from typing import ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require
from pytflite.kernels.base.tensor_types import FLOATS
from pytflite.kernels.base.unary import FloatTabulated, Unary, interpolated_steps
from pytflite.numerics import libm
from pytflite.numerics.affine import dequantize
from pytflite.numerics.fixed_point import quantize_multiplier
from pytflite.numerics.floats import exact_sqrt
from pytflite.numerics.inverse_sqrt import inverse_sqrt
from pytflite.numerics.rescale import Rescale
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

_REAL_OR_SIGNED = (*FLOATS, T.INT8, T.INT16)
_ANY_PRECISION = (*FLOATS, T.BFLOAT16)
_ROOT_FRACTION_BITS = 20
NEGATIVE_ROOT = "a quantised input must not be negative"


class Ufunc(Unary):
    """A function that NumPy has. It applies to stored integers too, which wrap."""

    function: ClassVar[np.ufunc]

    def plain(self, x: Array) -> Array:
        return np.asarray(self.function(x))

    def quantized(self, node: Node, x: Array) -> Array:
        return self.plain(x.astype(node.inputs[0].dtype))


@register("ABS", max_version=5)
class Abs(Ufunc):
    types = (*_REAL_OR_SIGNED, T.INT32)
    function = np.absolute

    def quantized(self, node: Node, x: Array) -> Array:
        (source,), (output,) = node.inputs, node.outputs
        if source.type is T.INT16 and not source.quantization:
            return super().quantized(node, x)
        rescale = node.profile.rescale(node.op, source.scale, over=output.scale)
        return rescale(np.abs(x - source.zero_point)) + output.zero_point


@register("NEG")
class Neg(Ufunc):
    types = (*_ANY_PRECISION, T.INT8, T.INT16, T.INT32, T.INT64)
    function = np.negative

    def quantized(self, node: Node, x: Array) -> Array:
        saturates = node.inputs[0].quantization and not node.profile.wraps
        return -x if saturates else super().quantized(node, x)


@register("SIGN", max_version=2)
class Sign(Ufunc):
    types = (T.FLOAT32, T.FLOAT64, T.INT32)
    function = np.sign


@register("SQUARE")
class Square(Ufunc):
    types = FLOATS
    function = np.square


@register("SIN", max_version=2)
class Sin(Ufunc):
    types = FLOATS
    function = np.sin


@register("COS", max_version=2)
class Cos(Ufunc):
    types = FLOATS
    function = np.cos


@register("FLOOR")
class Floor(Ufunc):
    types = _ANY_PRECISION
    function = np.floor


@register("CEIL")
class Ceil(Ufunc):
    types = FLOATS
    function = np.ceil


@register("ROUND")
class Round(Ufunc):
    types = _ANY_PRECISION
    function = np.rint


@register("LOGICAL_NOT")
class LogicalNot(Ufunc):
    types = (T.BOOL,)
    function = np.logical_not


@register("EXP", max_version=2)
class Exp(FloatTabulated):
    types = _REAL_OR_SIGNED

    def plain(self, x: Array) -> Array:
        return np.asarray(np.exp(x))

    def as_in_c(self, node: Node, x: Array) -> Array:
        return libm.exp(x)


@register("LOG", max_version=2)
class Log(FloatTabulated):
    types = _REAL_OR_SIGNED

    def plain(self, x: Array) -> Array:
        return np.asarray(np.log(x))

    def as_in_c(self, node: Node, x: Array) -> Array:
        output = node.outputs[0]
        lowest = dequantize(np.iinfo(output.dtype).min, output.scale, output.zero_point)
        return np.where(x > 0, libm.log(x), lowest)


class Root(Unary):
    """SQRT and RSQRT. A negative float gives NaN, and a negative quantised value is an error."""

    types = _REAL_OR_SIGNED

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        x = node.inputs[0]
        self.checks_values = self.table is not None and x.zero_point > np.iinfo(x.dtype).min

    def eval(self, node: Node) -> None:
        x = node.inputs[0]
        if self.checks_values:
            require((x.data >= x.zero_point).all(), NEGATIVE_ROOT)
        super().eval(node)


@register("SQRT", max_version=2)
class Sqrt(Root):
    def plain(self, x: Array) -> Array:
        return np.asarray(np.sqrt(x))

    def quantized(self, node: Node, x: Array) -> Array:
        (source,), (output,) = node.inputs, node.outputs
        real = dequantize(x, source.scale, source.zero_point).clip(min=0)
        return np.asarray(np.trunc(exact_sqrt(real) / np.float32(output.scale)) + output.zero_point)


@register("RSQRT", max_version=3)
class Rsqrt(Root):
    def plain(self, x: Array) -> Array:
        return np.asarray(1 / np.sqrt(x))

    def quantized(self, node: Node, x: Array) -> Array:
        (source,), (output,) = node.inputs, node.outputs
        largest = np.iinfo(output.dtype).max
        if source.type is T.INT16 and node.profile.rsqrt_by_table:
            at_zero = largest * np.float32(output.scale)
            return interpolated_steps(
                node, lambda t: np.where(t > 0, 1 / exact_sqrt(t), at_zero), x
            )
        centred, rounding = np.maximum(x - source.zero_point, 0), node.profile.rounding
        roots = inverse_sqrt(centred, rounding, _ROOT_FRACTION_BITS)(np.ones_like(x))
        unit = node.profile.ratio(node.op, math.sqrt(source.scale), output.scale, over=1)
        mantissa, exponent = quantize_multiplier(1 / unit)
        require(exponent < 31, "the scales are too small: every result is out of range")
        rescale = Rescale.from_parts(mantissa, exponent - _ROOT_FRACTION_BITS, rounding)
        return np.where(centred > 0, rescale(roots) + output.zero_point, largest)
