"""exp, reciprocal, sigmoid, tanh and log in fixed point of 32 or 16 bits, as in gemmlowp.

An argument with `integer_bits` has `bits - 1 - integer_bits` bits of fraction. Results are pure
fractions, and the largest word stands for one.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array
from pytflite.numerics.fixed_point import (
    bit_length,
    high_multiply,
    rounding_shift,
    saturating_shift,
)


def exp_of_negative(x: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """exp_on_negative_values: a polynomial for x modulo 1/4, times a factor for each higher bit."""
    x = np.asarray(x, np.int64)
    fraction_bits = bits - 1 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    remainder = x % quarter - quarter
    result = _exp_within_a_quarter(saturating_shift(remainder, integer_bits, bits), bits)
    whole_quarters = remainder - x
    for power in range(-2, min(integer_bits, 5)):
        reduced = high_multiply(result, _constant(math.exp(-(2.0**power)), bits), bits)
        result = np.where((whole_quarters >> (fraction_bits + power)) & 1, reduced, result)
    result = np.where(x < -(32 << fraction_bits), 0, result)
    return np.where(x == 0, _one(bits), result)


def reciprocal_of_one_plus(x: ArrayLike, bits: int = 32) -> Array:
    """one_over_one_plus_x_for_x_in_0_1."""
    return saturating_shift(_two_over_one_plus(x, bits), 1, bits)


def sigmoid(x: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp::logistic."""
    x = np.asarray(x, np.int64)
    upper = reciprocal_of_one_plus(exp_of_negative(-np.abs(x), integer_bits, bits), bits)
    return np.select([x > 0, x < 0], [upper, _one(bits) - upper], 1 << (bits - 2))


def tanh(x: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp::tanh."""
    x = np.asarray(x, np.int64)
    # Reading the same word with one more integer bit doubles it.
    decay = exp_of_negative(-np.abs(x), integer_bits + 1, bits)
    magnitude = saturating_shift(_two_over_one_plus(decay, bits) - (1 << (bits - 3)), 2, bits)
    return np.asarray(np.sign(x) * magnitude)


def logarithm(x: ArrayLike, integer_bits: int, result_integer_bits: int) -> Array:
    """log_x_for_x_greater_than_or_equal_to_1, in 32 bits.

    It adds a multiple of ln(2) / 4 to a rational function of the rest. Unlike the other results,
    this one has integer bits.
    """
    x, root_half = np.asarray(x, np.int64), _constant(math.sqrt(0.5), 32)
    # x is a fraction from sqrt(1/2) to 1, times a whole or half power of two.
    whole = bit_length(x)
    excess = np.maximum(whole - 31, 0)  # bits that would take the product past 64
    half = bit_length(((x >> excess) * root_half + 2**30) >> 31) + excess
    filled, half_filled = (np.ldexp(x, 31 - length).astype(np.int64) for length in (whole, half))
    fraction = np.minimum(saturating_shift(high_multiply(filled, root_half), 1), half_filled)
    quarters = np.maximum(4 * whole - 3, 4 * half - 1) - 4 * (31 - integer_bits)
    # One spare integer bit holds the sum of the two parts.
    powers = high_multiply(quarters << (28 - result_integer_bits), _constant(math.log(2), 32))
    numerator, denominator = _log_near_middle(fraction)
    rest = high_multiply(
        rounding_shift(numerator, result_integer_bits + 1), reciprocal_of_one_plus(denominator)
    )
    return saturating_shift(powers + rest, 1)


def _log_near_middle(x: Array) -> tuple[Array, Array]:
    """n and d such that ln(x / 2^(-1/4)) is about n / (1 + d)."""
    middle = _constant(2**-0.25, 32)
    mean, gap = (x + middle + 1) >> 1, 2 * (x - middle)
    square = high_multiply(gap, gap)
    numerator = high_multiply(gap, x) + high_multiply(high_multiply(gap, square), 117049297)
    factor = 1057819769 + gap + high_multiply(127690142, square)
    return numerator, high_multiply(mean, factor) + high_multiply(638450708, gap)


def _exp_within_a_quarter(x: Array, bits: int) -> Array:
    """Taylor's series to the fourth power around -1/8, for x in [-1/4, 0)."""
    offset = x + (1 << (bits - 4))
    square = high_multiply(offset, offset, bits)
    cube, fourth = high_multiply(square, offset, bits), high_multiply(square, square, bits)
    thirds = high_multiply(rounding_shift(fourth, 2) + cube, _constant(1 / 3, bits), bits)
    series = offset + rounding_shift(thirds + square, 1)
    centre = _constant(math.exp(-1 / 8), bits)
    return np.asarray(np.minimum(centre + high_multiply(centre, series, bits), _one(bits)))


def _two_over_one_plus(x: ArrayLike, bits: int) -> Array:
    """By three steps of Newton's division. The result has two integer bits."""
    divisor = (np.asarray(x, np.int64) + (1 << (bits - 1))) >> 1
    slope, intercept = _constant(-32 / 17 / 4, bits), _constant(48 / 17 / 4, bits)
    estimate = intercept + high_multiply(divisor, slope, bits)
    for _ in range(3):
        error = (1 << (bits - 3)) - high_multiply(divisor, estimate, bits)
        estimate = estimate + saturating_shift(high_multiply(estimate, error, bits), 2, bits)
    return estimate


def _constant(fraction: float, bits: int) -> int:
    """Narrow constants are rounded from the 32-bit ones, not from the real number."""
    return int(rounding_shift(round(fraction * 2**31), 32 - bits))


def _one(bits: int) -> int:
    return (1 << (bits - 1)) - 1
