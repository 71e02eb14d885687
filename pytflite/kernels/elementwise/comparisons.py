"""The six comparisons."""

from typing import ClassVar

import numpy as np

from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require_same_type, require_type
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.elementwise.binary import Binary
from pytflite.kernels.elementwise.binary_formulas import Formula, Plain, QuantizedComparison
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register

_NUMBERS = (T.FLOAT32, T.FLOAT16, *QUANTIZED, T.INT32, T.INT64)
_FRACTION_BITS = 8
_LARGEST_SCALE = 128  # at which an int16 with that fraction still fits in 32 bits


class Comparison(Binary):
    types: ClassVar[tuple[T, ...]] = _NUMBERS
    function: ClassVar[np.ufunc]
    rescales_int16 = False  # LiteRT orders int16 by the stored values, whatever the scales

    def check_types(self, node: Node) -> None:
        require_same_type(*node.inputs)
        require_type(node.outputs[0], "the output", T.BOOL)

    def choose_formula(self, node: Node) -> Formula:
        (a, b), profile = node.inputs, node.profile
        has_scales = a.type in QUANTIZED and (a.quantization or b.quantization)
        if not has_scales or (a.type is T.INT16 and not self.rescales_int16):
            return Plain(self.function)
        unit = max(1, max(a.scale, b.scale) / _LARGEST_SCALE)
        first, second = (profile.rescale(node.op, x.scale, over=unit) for x in (a, b))
        zero_points = a.zero_point, b.zero_point
        return QuantizedComparison(self.function, zero_points, _FRACTION_BITS, (first, second))


@register("EQUAL", max_version=5)
class Equal(Comparison):
    types = (*_NUMBERS, T.BOOL, T.STRING)
    function = np.equal
    rescales_int16 = True


@register("NOT_EQUAL", max_version=4)
class NotEqual(Comparison):
    types = (*_NUMBERS, T.BOOL, T.STRING)
    function = np.not_equal
    rescales_int16 = True


@register("LESS", max_version=3)
class Less(Comparison):
    types = (*_NUMBERS, T.BFLOAT16)
    function = np.less


@register("LESS_EQUAL", max_version=2)
class LessEqual(Comparison):
    function = np.less_equal


@register("GREATER", max_version=3)
class Greater(Comparison):
    types = (*_NUMBERS, T.BFLOAT16)
    function = np.greater


@register("GREATER_EQUAL", max_version=3)
class GreaterEqual(Comparison):
    function = np.greater_equal
