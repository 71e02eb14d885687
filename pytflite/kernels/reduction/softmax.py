"""SOFTMAX and LOG_SOFTMAX.

The integer forms start from each element's gap: how many steps it is below its row's maximum.
"""

import functools
import math
from typing import Any, ClassVar

import numpy as np

from pytflite.arrays import Array
from pytflite.format.enums import TensorType as T
from pytflite.kernels.base.checks import (
    require,
    require_fixed_output,
    require_same_type,
    require_type,
)
from pytflite.kernels.base.tensor_types import QUANTIZED
from pytflite.kernels.reduction import softmax_tables
from pytflite.numerics.fixed_point import (
    bit_length,
    high_multiply,
    quantize_multiplier,
    rounding_shift,
    saturate,
)
from pytflite.numerics.int16_lut import lut_lookup, populate_lut
from pytflite.numerics.rescale import Rescale, Rounding
from pytflite.numerics.transcendental import exp_of_negative, logarithm, reciprocal_of_one_plus
from pytflite.runtime.declarations import Affine
from pytflite.runtime.node import Kernel, Node
from pytflite.runtime.registry import register

GAP_INTEGER_BITS = 5
SUM_INTEGER_BITS = 12
_LOG_BITS = 4  # of fraction, in a quantised LOG_SOFTMAX
_INT16_GAP_SCALE = 10 / 65535  # the table of exponentials spans -10 to 0


def gap_rescale(scale: float, rounding: Rounding) -> tuple[Rescale, int]:
    """What takes a gap to fixed point, and the widest gap that still fits.

    These are upstream's PreprocessSoftmaxScaling and CalculateInputRadius.
    """
    one = 2 ** (31 - GAP_INTEGER_BITS)
    largest = 2**30 - 1 if rounding is Rounding.SINGLE else 2**31 - 1
    rescale = Rescale.from_parts(*quantize_multiplier(min(scale * one, largest)), rounding)
    return rescale, math.floor((2**GAP_INTEGER_BITS - 1) * one / 2.0 ** int(rescale.exponent))


def gap_exponentials(scale: float, rounding: Rounding) -> Array:
    """exp(-gap * scale) for each gap from 0 to 255, as 32-bit fractions."""
    (rescale, widest), gaps = gap_rescale(scale, rounding), np.arange(256)
    exponentials = exp_of_negative(rescale(-np.minimum(gaps, widest)), GAP_INTEGER_BITS)
    return np.where(gaps <= widest, exponentials, 0).astype(np.int32)


def gaps_below_peak(x: Array) -> Array:
    return np.asarray(np.subtract(x.max(axis=-1, keepdims=True), x, dtype=np.int32))


def _with_bit_length(x: Array, bits: int) -> Array:
    """Each positive integer, shifted left or right until its bit length is `bits`."""
    return np.asarray(np.ldexp(np.frexp(x)[0], bits).astype(np.int64))


def _row_totals(exponentials: Array) -> Array:
    return np.asarray(rounding_shift(exponentials, SUM_INTEGER_BITS).sum(axis=-1, keepdims=True))


def _probabilities(exponentials: Array, bits: int) -> Array:
    """Each 32-bit fraction times GetReciprocal of its row's sum, in steps of 2^-bits."""
    total = _row_totals(exponentials)
    reciprocal = reciprocal_of_one_plus(_with_bit_length(total, 32) - 2**31)
    shift = bit_length(total) + SUM_INTEGER_BITS - 1 - bits
    return rounding_shift(high_multiply(reciprocal, exponentials), shift)


def _int16_tables(precision: type[np.floating[Any]]) -> tuple[Array, Array]:
    """exp(x) from -10 to 0, and 1 / (1 + x) from 0 to 1."""
    exp = functools.partial(np.exp, dtype=np.float64)
    return (
        populate_lut(exp, _INT16_GAP_SCALE, 32767, 2 / 65535, precision),
        populate_lut(lambda x: 1 / (1 + x), 1 / 65535, -32768, 2 / 65535, precision),
    )


@register("SOFTMAX", max_version=4)
class Softmax(Kernel):
    types = (T.FLOAT32, T.FLOAT16, *QUANTIZED)
    options = "SoftmaxOptions"
    output_range = (0, 1)
    fixed_outputs: ClassVar = {
        T.INT8: Affine(1 / 256, -128),
        T.UINT8: Affine(1 / 256, 0),
        T.INT16: Affine(1 / 32768, 0),
    }

    @classmethod
    def fixed_output(cls, input_type: T, output_type: T) -> Affine | None:
        if output_type is T.INT16 and input_type is not T.INT16:
            return Affine(1 / 65536, -32768)
        return super().fixed_output(input_type, output_type)

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require(x.ndim >= 1, "the input must have rank 1 or more")
        output.resize(x.shape)
        self.beta = node.options.beta
        if x.type not in QUANTIZED:
            require_same_type(x, output)
            return
        require(0 <= self.beta < math.inf, f"beta must be finite and not negative, not {self.beta}")
        if x.type is T.INT16:
            self._prepare_int16(node)
            return
        require_type(output, "the output", x.type, T.INT16)
        if output.type is T.INT8:
            require_fixed_output(node)
        profile = node.profile
        rounding = Rounding.DOUBLE if profile.softmax_always_rounds_twice else profile.rounding
        self.is_optimized = profile.optimized
        if not self.is_optimized:
            exponentials = gap_exponentials(self.beta * x.scale, rounding)
        elif profile.optimized_for_arm64 and output.type is x.type:
            exponentials = softmax_tables.uint16_exponentials(x.scale, self.beta)
        else:
            exponentials = softmax_tables.float_exponentials(x.scale, self.beta)
        self.exponentials = node.persistent(exponentials)

    def _prepare_int16(self, node: Node) -> None:
        (x,), (output,), profile = node.inputs, node.outputs, node.profile
        require_same_type(x, output)
        require_fixed_output(node)
        self.rescale = profile.rescale(
            node.op, x.scale, self.beta, over=_INT16_GAP_SCALE, largest=65535
        )
        tables = _int16_tables(profile.softmax_table_type)
        self.exp_table, self.reciprocal_table = map(node.persistent, tables)

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if not x.size:
            return
        if x.dtype.kind == "f":
            output[...] = self._of_floats(x.astype(np.float32, copy=False))
        elif x.dtype == np.int16:
            output[...] = self._of_int16(x)
        else:
            limits = np.iinfo(output.dtype)
            exponentials = self.exponentials.data[gaps_below_peak(x)]
            if self.is_optimized:
                steps = softmax_tables.probabilities(exponentials, node.outputs[0])
            else:
                steps = _probabilities(exponentials, limits.bits) + limits.min
            output[...] = steps.clip(limits.min, limits.max)

    def _of_floats(self, x: Array) -> Array:
        exponentials = np.exp((x - x.max(axis=-1, keepdims=True)) * self.beta)
        return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))

    def int16_exponentials(self, gaps: Array) -> Array:
        return lut_lookup(self.exp_table.data, saturate(self.rescale(-gaps) + 32767, 16))

    def _of_int16(self, x: Array) -> Array:
        """Upstream's SoftmaxInt16."""
        exponentials = self.int16_exponentials(gaps_below_peak(x))
        total = exponentials.sum(axis=-1, keepdims=True)
        # The total as a number from 1 to 2 with 16 bits of fraction, moved into int16's range.
        mantissa = (_with_bit_length(total, 31) + 2**13) >> 14
        reciprocal = lut_lookup(self.reciprocal_table.data, saturate(mantissa - 3 * 2**15, 16))
        return rounding_shift(exponentials * reciprocal, bit_length(total) - 1).clip(0, 32767)


@register("LOG_SOFTMAX", max_version=2)
class LogSoftmax(Kernel):
    types = (T.FLOAT32, T.INT8, T.UINT8)
    fixed_outputs: ClassVar = {
        T.INT8: Affine(2**-_LOG_BITS, 127),
        T.UINT8: Affine(2**-_LOG_BITS, 255),
    }

    def prepare(self, node: Node) -> None:
        (x,), (output,) = node.inputs, node.outputs
        require(x.ndim >= 1, "the input must have rank 1 or more")
        require_same_type(x, output)
        output.resize(x.shape)
        if x.type in QUANTIZED:
            require_fixed_output(node)
            self.rescale, self.widest_gap = gap_rescale(x.scale, node.profile.rounding)
            require(self.rescale.exponent > 0, "the input's scale must be 2^-26 or more")
            self.exponentials = node.persistent(
                softmax_tables.float_exponentials(x.scale, 1)
                if node.profile.optimized
                else gap_exponentials(x.scale, node.profile.rounding)
            )

    def eval(self, node: Node) -> None:
        x, output = node.inputs[0].data, node.outputs[0].data
        if not x.size:
            return
        if x.dtype.kind == "f":
            below = x - x.max(axis=-1, keepdims=True)
            output[...] = below - np.log(np.exp(below).sum(axis=-1, keepdims=True))
        elif node.profile.optimized:
            exponentials = self.exponentials.data[gaps_below_peak(x)]
            steps = softmax_tables.log_probabilities(x, exponentials, node)
            output[...] = steps.clip(*node.outputs[0].type.limits)
        else:
            output[...] = self._steps_below_zero(gaps_below_peak(x)) + node.outputs[0].zero_point

    def _steps_below_zero(self, gaps: Array) -> Array:
        total = _row_totals(self.exponentials.data[gaps])
        log_total = logarithm(total, SUM_INTEGER_BITS, GAP_INTEGER_BITS)
        steps = rounding_shift(self.rescale(-gaps) - log_total, 31 - GAP_INTEGER_BITS - _LOG_BITS)
        # From this gap on, that difference would leave 32 bits.
        to_gaps = Rescale.from_parts(
            *quantize_multiplier(1 / self.rescale.ratio), self.rescale.rounding
        )
        too_wide = np.minimum(-to_gaps(log_total - 2**31), self.widest_gap + 1)
        return np.where(gaps < too_wide, np.maximum(steps, -255), -255)
