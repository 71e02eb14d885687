"""LEAKY_RELU, PRELU, ELU, GELU and HARD_SWISH, which let part of a negative input through."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import require, require_same_type, require_type
from pytflite.kernels.base.fused_activation import requantize_to
from pytflite.kernels.base.tensor_types import FLOATS, QUANTIZED, largest_centred
from pytflite.kernels.base.unary import FloatTabulated, Unary
from pytflite.kernels.elementwise.binary import Binary
from pytflite.kernels.elementwise.binary_formulas import Formula, Plain, QuantizedLeak
from pytflite.numerics import floats, libm
from pytflite.numerics.fixed_point import (
    high_multiply,
    narrow_mantissa,
    quantize_multiplier,
    rounding_shift,
    rounding_shift_up,
    saturating_shift,
)
from pytflite.numerics.rescale import Rounding
from pytflite.runtime.node import Node
from pytflite.runtime.registry import register


def leak(x: Array, slope: Array) -> Array:
    return np.where(x >= 0, x, x * slope)


@register("LEAKY_RELU", max_version=2)
class LeakyRelu(Unary):
    types = (*FLOATS, *QUANTIZED)
    options = "LeakyReluOptions"

    def prepare(self, node: Node) -> None:
        self.alpha = node.options.alpha
        super().prepare(node)

    def plain(self, x: Array) -> Array:
        return leak(x, self.alpha)

    def quantized(self, node: Node, x: Array) -> Array:
        (source,), (output,), profile = node.inputs, node.outputs, node.profile
        x, sign = x - source.zero_point, -1 if self.alpha < 0 else 1
        above = profile.rescale(node.op, source.scale, over=output.scale)
        if above.rounding is Rounding.Q8:  # XNNPACK applies the slope, sign and all, to that ratio
            below = profile.rescale(node.op, above.ratio, abs(self.alpha), over=1)(sign * x)
        else:
            sloped = profile.rescale(node.op, source.scale, abs(self.alpha), over=output.scale)
            has_signed_multiplier = profile.optimized and source.type is T.INT16
            below = sloped(sign * x) if has_signed_multiplier else sign * sloped(x)
        return np.asarray(np.where(x >= 0, above(x), below) + output.zero_point)


@register("PRELU")
class Prelu(Binary):
    types = (*FLOATS, *QUANTIZED)
    weights_input = 1

    def check_types(self, node: Node) -> None:
        x, slopes = node.inputs
        require_same_type(x, node.outputs[0])
        require_type(slopes, "alpha", T.INT8 if x.type is T.INT16 else x.type)

    def choose_formula(self, node: Node) -> Formula:
        (x, slopes), (output,) = node.inputs, node.outputs
        if x.type not in QUANTIZED:
            return Plain(leak)
        rescale = partial(node.profile.rescale, node.op, x.scale, over=output.scale)
        above, below = (
            requantize_to(output, rescale(unit, largest=largest_centred(x) * factor))
            for unit, factor in ((1, 1), (slopes.scale, largest_centred(slopes)))
        )
        return QuantizedLeak((x.zero_point, slopes.zero_point), above, below)


@register("ELU")
class Elu(FloatTabulated):
    types = (*FLOATS, T.INT8)

    def plain(self, x: Array) -> Array:
        return np.where(x < 0, np.expm1(x), x)

    def as_in_c(self, node: Node, x: Array) -> Array:
        return np.where(x < 0, libm.expm1(x) if node.profile.elu_by_expm1 else libm.exp(x) - 1, x)


@register("GELU", max_version=3)
class Gelu(FloatTabulated):
    types = (*FLOATS, *QUANTIZED)
    options = "GeluOptions"

    def prepare(self, node: Node) -> None:
        self.is_approximate = bool(node.options.approximate)
        super().prepare(node)

    def plain(self, x: Array) -> Array:
        x = x.astype(np.float32, copy=False)
        gate = (
            1 + np.tanh(_gelu_tanh_argument(x))
            if self.is_approximate
            else floats.erfc(x * -math.sqrt(0.5))
        )
        return np.asarray(0.5 * x * gate)

    def as_in_c(self, node: Node, x: Array) -> Array:
        gate = (
            1 + libm.tanh(_gelu_tanh_argument(x))
            if self.is_approximate
            else libm.erfc(x * -math.sqrt(0.5))
        )
        return np.asarray(0.5 * x * gate)


def _gelu_tanh_argument(x: Array) -> Array:
    return np.asarray(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))


@register("HARD_SWISH")
class HardSwish(Unary):
    types = (*FLOATS, T.INT8, T.UINT8)
    lanes = 8  # of the vector loop on Arm

    tail_table: Array | None  # for the elements that it leaves, if they get other results

    def prepare(self, node: Node) -> None:
        super().prepare(node)
        self.tail_table, x = None, node.inputs[0]
        if self.table and node.profile.optimized_for_arm64 and x.size % self.lanes:
            stored, limits = np.arange(256).astype(x.dtype).astype(np.int64), np.iinfo(x.dtype)
            results = self._results(node, stored, in_vectors=False)
            self.tail_table = results.clip(limits.min, limits.max).astype(x.dtype)

    def eval(self, node: Node) -> None:
        super().eval(node)
        if self.tail_table is not None:
            x, output = node.inputs[0].data, node.outputs[0].data
            tail = slice(x.size - x.size % self.lanes, None)
            output.flat[tail] = self.tail_table[x.flat[tail].view(np.uint8)]

    def plain(self, x: Array) -> Array:
        x = x.astype(np.float32, copy=False)
        return np.asarray(x * np.clip(x + 3, 0, 6) / 6)

    def quantized(self, node: Node, x: Array) -> Array:
        return self._results(node, x, in_vectors=node.profile.optimized_for_arm64)

    def _results(self, node: Node, x: Array, in_vectors: bool) -> Array:
        """Upstream's HardSwish: x times the gate relu6(x + 3) / 6, in 16-bit fixed point."""
        (source,), (output,), profile = node.inputs, node.outputs, node.profile
        x, scale = (x - source.zero_point) << 7, source.scale / 2**7
        shift = rounding_shift_up if in_vectors else rounding_shift
        to_gate = profile.ratio(node.op, scale, over=3 / 2**15)
        gate = (_saturating_product(x, to_gate, shift) + 2**15) >> 1
        mantissa, exponent = quantize_multiplier(profile.ratio(node.op, scale, over=output.scale))
        require(exponent <= 0, "the input's scale must be less than 128 times the output's")
        product = gate * high_multiply(x, narrow_mantissa(mantissa), 16)
        high = product >> 15 if in_vectors else np.sign(product) * (np.abs(product) >> 15)
        return shift(high, -exponent) + output.zero_point


def _saturating_product(x: Array, ratio: Array, shift: Callable[[Array, Array], Array]) -> Array:
    """x * ratio, clamped to 16 bits. Every build rounds it twice, whatever its profile."""
    mantissa, exponent = quantize_multiplier(ratio)
    if exponent <= 0:
        return shift(high_multiply(x, narrow_mantissa(mantissa), 16), -exponent)
    # The mantissa is 1/2 or more, so one doubling after the product keeps a saturated x saturated.
    shifted = saturating_shift(x, min(int(exponent) - 1, 16), 16)
    return saturating_shift(high_multiply(shifted, narrow_mantissa(mantissa), 16), 1, 16)
