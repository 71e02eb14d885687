"""Multiplying integers by a real ratio, which is how every quantised operator changes scale."""

import math
from dataclasses import field, replace
from enum import Enum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array, Shape
from pytflite.errors import OperatorError
from pytflite.numerics.fixed_point import (
    narrow_mantissa,
    quantize_multiplier,
    round_half_away,
    rounding_shift,
    rounding_shift_up,
)
from pytflite.numerics.floats import multiply_add
from pytflite.plain_data import plain_data


class Rounding(Enum):
    """The forms of upstream's MultiplyByQuantizedMultiplier. A profile chooses among them."""

    # SaturatingRoundingDoublingHighMul by a 32-bit mantissa, then RoundingDivideByPOT.
    DOUBLE = "double"
    # The same mantissa, rounded once with ties up: the build option TFLITE_SINGLE_ROUNDING.
    SINGLE = "single"
    # The overload for int64: a 16-bit mantissa, so that the product fits, rounded once.
    WIDE = "wide"
    # No mantissa: a product in float64, with ties away from zero.
    FLOAT = "float"
    # XNNPACK's "fp32": the number and its product are float32, and ties go to even.
    FLOAT32 = "float32"
    # XNNPACK's conversions: the ratio is cut to 8 bits of fraction, and ties go up.
    Q8 = "q8"


_RATIO_LIMITS = {
    Rounding.DOUBLE: np.inf,
    Rounding.SINGLE: np.inf,
    Rounding.WIDE: 2.0**14,
    Rounding.FLOAT: 2.0**63,
    Rounding.FLOAT32: 2.0**63,
    Rounding.Q8: 2.0**22,
}
FLOAT32_LIMIT = 2**22  # where the results of Rounding.FLOAT32 saturate
ANY_INT32 = 2**31 - 1  # a bound on magnitudes, for a kernel that knows no tighter one


@plain_data(eq=False)
class Rescale:
    """Multiplies integers by a real ratio, as MultiplyByQuantizedMultiplier does.

    `ratio` is about `mantissa * 2^(exponent - 31)`; upstream calls those two the quantized
    multiplier and the shift. Each is one number, or an array that broadcasts against the input.

    A kernel gets one from `node.profile.rescale`, or builds one with `node.profile.rounding`.
    There is no default rounding, so that no kernel can overlook the profile.
    """

    ratio: Array
    mantissa: Array
    exponent: Array
    rounding: Rounding
    # Where DOUBLE's second rounding sends ties up, as vector code does, and not away from zero.
    ties_up: Array = field(default_factory=lambda: np.array(False), kw_only=True)

    @classmethod
    def of(cls, ratio: ArrayLike, rounding: Rounding) -> Self:
        """From a ratio of scales, which must be in the range that the rounding can hold."""
        ratio = _checked(ratio, _RATIO_LIMITS[rounding])
        if rounding is Rounding.Q8:
            return cls(ratio, np.rint(ratio * 2**8).astype(np.int64), np.array(31 - 8), rounding)
        mantissa, exponent = quantize_multiplier(ratio)
        # Converters give a tensor that was always zero a scale near zero, and so a huge ratio.
        if rounding is Rounding.SINGLE:  # that build's QuantizeMultiplier saturates it
            mantissa = np.where(exponent > 30, 2**31 - 1, mantissa)
            exponent = np.minimum(exponent, 30)
        # The other builds shift by the exponent's low five bits.
        return cls(ratio, mantissa, np.where(exponent > 0, exponent % 32, exponent), rounding)

    @classmethod
    def from_parts(cls, mantissa: ArrayLike, exponent: ArrayLike, rounding: Rounding) -> Self:
        """From a mantissa and an exponent that a kernel derived itself. Nothing is checked."""
        mantissa, exponent = np.asarray(mantissa, np.int64), np.asarray(exponent, np.int64)
        return cls(mantissa * 2.0 ** (exponent - 31), mantissa, exponent, rounding)

    def with_ties_up(self, where: ArrayLike) -> Self:
        """`where` broadcasts against the input. It is dropped if there is no second rounding."""
        rounds_twice = self.rounding is Rounding.DOUBLE and np.any(self.exponent < 0)
        return replace(self, ties_up=np.asarray(where)) if rounds_twice else self

    def __call__(self, x: ArrayLike) -> Array:
        """A new int64 array. `x` holds whole numbers, in any numeric type."""
        if self.rounding is Rounding.FLOAT:
            return round_half_away(np.asarray(x, np.float64) * self.ratio).astype(np.int64)
        if self.rounding is Rounding.FLOAT32:
            real = np.asarray(x, np.float32) * self.ratio.astype(np.float32)
            return np.asarray(np.rint(real).clip(-FLOAT32_LIMIT, FLOAT32_LIMIT), np.int64)
        product = np.array(x, np.int64)
        if self.rounding is Rounding.DOUBLE:
            return self._round_twice(product)
        mantissa, shift = self.mantissa, 31 - self.exponent
        if self.rounding is Rounding.WIDE:
            mantissa, shift = narrow_mantissa(mantissa), shift - 16
        scaled = rounding_shift_up(product * mantissa, shift)
        return scaled.astype(np.int32).astype(np.int64)  # wraps, as native code does

    def _round_twice(self, x: Array) -> Array:
        """rounding_shift(high_multiply(x << left, mantissa), right), in one shift.

        Flooring twice equals flooring once, so both halves can be added up front. Ties of the
        second rounding go away from zero, which takes one unit off negative products.
        """
        left, halves, tie_break, shift = self.steps
        if left is not None:
            x = (x << left).astype(np.int32).astype(np.int64)  # wraps, as native code does
        product = np.asarray(x * self.mantissa)
        product += halves
        product -= (x >> 63) & tie_break
        product >>= shift
        return product

    @cached_property
    def steps(self) -> tuple[Array | None, Array, Array, Array]:
        """The constants of `_round_twice`.

        They are the left shift (None if it is 0 throughout), the sum of both roundings' halves,
        what a negative product loses so that its tie goes down, and the whole right shift.
        """
        left, right = np.maximum(self.exponent, 0), np.maximum(-self.exponent, 0)
        halves = 2**30 + ((1 << right) >> 1 << 31)
        tie_break = np.where(self.ties_up, 0, np.minimum(right, 1) << 31)
        return left if left.any() else None, halves, tie_break, 31 + right


def in_whole_vectors(shape: Shape, lanes: int) -> Array:
    """Which elements a vector loop takes, where it leaves the last few to scalar code."""
    size = math.prod(shape)
    if size % lanes == 0 or size < lanes:
        return np.array(size >= lanes)
    return np.repeat([True, False], [size - size % lanes, size % lanes]).reshape(shape)


@plain_data(eq=False)
class SaturatingRescale(Rescale):
    """A `Rescale` that never wraps. Make one with `saturating`, which knows when none is needed.

    For x from `-reach` up to `reach` it is `native`. Past that the native formula would overflow,
    so the result is the product in float64, rounded and saturated to 32 bits.
    """

    native: Rescale
    reach: Array
    largest: int  # a bound on the magnitude of x

    def __call__(self, x: ArrayLike) -> Array:
        x = np.asarray(x, np.int64)
        true = round_half_away((x * self.ratio).clip(-(2.0**31), 2.0**31 - 1)).astype(np.int64)
        return np.where(self.is_native_for(x), self.native(x), true)

    def is_native_for(self, x: ArrayLike) -> Array:
        return np.asarray((-self.reach <= x) & (self.reach > x))


def saturating(rescale: Rescale, largest: int) -> Rescale:
    """`rescale` made safe for any x up to `largest` in magnitude. It must have its true exponent.

    That is `rescale` itself if nothing can overflow, so an ordinary layer pays nothing.
    """
    ratio, mantissa, exponent = rescale.ratio, rescale.mantissa, rescale.exponent
    is_wide = rescale.rounding is Rounding.WIDE
    if rescale.rounding is Rounding.FLOAT and np.all(ratio * float(largest) < 2.0**62):
        return rescale
    # A ratio too small for a mantissa counts as 0, which is true only while x fits in 32 bits.
    bits = np.minimum(31 - exponent, np.where(is_wide & (mantissa > 0), 47, 31))
    most = 14 if is_wide else 30  # the largest exponent that the formula can shift by
    reach = np.where(exponent > most, 0, 2.0**bits).astype(np.int64)
    leaves_room = ratio * float(largest) < 2.0**31 - 2.0**16  # for a zero point
    if np.all((float(largest) < reach) & leaves_room):
        return rescale
    native = Rescale(ratio, mantissa, np.minimum(exponent, most), rescale.rounding)
    return SaturatingRescale(ratio, mantissa, exponent, rescale.rounding, native, reach, largest)


def true_rescale(ratio: ArrayLike, rounding: Rounding, largest: int) -> Rescale:
    """`Rescale.of` without its faults: any ratio will do, and results saturate."""
    ratio = _checked(ratio, np.inf)
    return saturating(Rescale(ratio, *quantize_multiplier(ratio), rounding), largest)


def _checked(ratio: ArrayLike, limit: float) -> Array:
    ratio = np.asarray(ratio, np.float64)
    if not np.all((ratio >= 0) & (ratio < limit)):
        raise OperatorError(
            f"the scales give a ratio of {ratio.max():g}, outside the range 0 to {limit:g}"
        )
    return ratio


@plain_data(eq=False)
class Requantize:
    """The end of a quantised operator: rescale, add the output's zero point, and clamp.

    `low` and `high` are stored values: the range of the output's type, narrowed by any fused
    activation. The result is int64, and the caller stores it. The JIT and `explain` read the
    fields, so they must describe all that a call does.
    """

    rescale: Rescale
    zero_point: int
    low: int
    high: int

    def __call__(self, x: ArrayLike) -> Array:
        result = self.rescale(x)
        result += self.zero_point
        return np.asarray(result.clip(self.low, self.high, out=result))


@plain_data()
class FloatRequantize:
    """x * factor + offset in float32, rounded, plus the zero point, and clamped.

    Optimised sums end in this way. XNNPACK has the output's zero point in `offset`.
    """

    factor: np.float32
    offset: np.float32
    zero_point: int
    low: int
    high: int
    ties_to_even: bool  # or away from zero
    fused: bool  # the product is not rounded before the addition

    def __call__(self, x: ArrayLike) -> Array:
        real = multiply_add(np.asarray(x, np.float32), self.factor, self.offset, self.fused)
        steps = np.rint(real) if self.ties_to_even else round_half_away(real)
        steps = np.nan_to_num(steps)  # which the mean of nothing is
        return np.asarray((steps + self.zero_point).clip(self.low, self.high), np.int64)


def round_product(
    product: Array, fraction_bits: int, shift: ArrayLike, rounding: Rounding
) -> Array:
    """product / 2^(fraction_bits + shift): the rounding of MultiplyByQuantizedMultiplier alone.

    It is for kernels that form the product themselves. DOUBLE rounds the mantissa's fraction away
    first and then the shift, and any other rounding does both at once.
    """
    if rounding is Rounding.DOUBLE:
        return rounding_shift(rounding_shift_up(product, fraction_bits), shift)
    return rounding_shift_up(product, np.add(fraction_bits, shift))
