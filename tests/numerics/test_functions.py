"""The approximations, against the real functions. The kernels' cases hold them to the last bit."""

import math

import numpy as np
import pytest

from pytflite.numerics.floats import erfc
from pytflite.numerics.int16_lut import lut_lookup, populate_lut
from pytflite.numerics.inverse_sqrt import inverse_sqrt
from pytflite.numerics.rescale import Rounding
from pytflite.numerics.sigmoid_table import STEPS_PER_UNIT, table_sigmoid, table_tanh
from pytflite.numerics.transcendental import (
    exp_of_negative,
    logarithm,
    reciprocal_of_one_plus,
    sigmoid,
    tanh,
)

INT16 = np.arange(-(2**15), 2**15)
# With 32 bits, the series' first missing term: (1/8)^5 / 120. With 16, a rounding at each step.
EXP_ERROR = {32: 2.6e-7, 16: 4 * 2.0**-15}
# Three of Newton's steps leave only rounding, in a word that has given two bits to integers.
DIVISION_ERROR = {bits: 12 * 2.0 ** (1 - bits) for bits in (16, 32)}


def logistic(x):
    return (1 + np.tanh(x / 2)) / 2


def words(bits):
    """Every 16-bit word, or as many 32-bit ones with both ends among them."""
    return np.append(np.linspace(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 2**16), 0).astype(
        np.int64
    )


def real(x, bits, integer_bits=0):
    return x / 2.0 ** (bits - 1 - integer_bits)


def assert_near(got, want, error):
    np.testing.assert_allclose(got, want, rtol=0, atol=error)


@pytest.mark.parametrize("bits", [16, 32])
@pytest.mark.parametrize("integer_bits", range(7))
def test_exp_sigmoid_and_tanh(bits, integer_bits):
    x = words(bits)
    argument, error = real(x, bits, integer_bits), EXP_ERROR[bits]
    got = exp_of_negative(x[x <= 0], integer_bits, bits)
    assert_near(real(got, bits), np.exp(argument[x <= 0]), error)
    error += DIVISION_ERROR[bits]
    assert_near(real(sigmoid(x, integer_bits, bits), bits), logistic(argument), error)
    assert_near(real(tanh(x, integer_bits, bits), bits), np.tanh(argument), 2 * error)


@pytest.mark.parametrize("bits", [16, 32])
def test_reciprocal(bits):
    x = words(bits).clip(0)
    got = reciprocal_of_one_plus(x, bits)
    assert_near(real(got, bits), 1 / (1 + real(x, bits)), DIVISION_ERROR[bits])


@pytest.mark.parametrize(("ours", "function"), [(table_sigmoid, logistic), (table_tanh, np.tanh)])
def test_the_shared_table(ours, function):
    x = np.arange(-12 * STEPS_PER_UNIT, 12 * STEPS_PER_UNIT, 5)
    assert_near(ours(x), function(x / STEPS_PER_UNIT) * 2**15, 2)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_sampled_function(precision):
    table = populate_lut(np.sin, 2**-14, 100, 2**-14, precision)
    # The 512 segments span 65,535 steps of the input, and are read as if they spanned 65,536.
    points = ((INT16 + 2**15) * 65535 / 65536 - 2**15 - 100) * 2**-14
    # A sample's rounding, its correction of a whole step, the line's rounding, and the curvature.
    error = 0.5 + 1 + 0.5 + 0.125
    assert_near(lut_lookup(table, INT16), np.sin(points) * 2**14 * 65536 / 65535, error)


def test_interpolation_rounds_the_straight_line_with_ties_up():
    table = np.random.default_rng(0).integers(-(2**15), 2**15, 513, np.int16)
    line = np.interp(INT16, np.arange(-256, 257) * 128, table)
    np.testing.assert_array_equal(lut_lookup(table, INT16), np.floor(line + 0.5))


def test_erfc_is_as_close_as_float32_allows():
    x = np.linspace(-12, 9, 5000, dtype=np.float32)
    # Rounding x^2 moves its exponential by up to 81 half units in the last place.
    np.testing.assert_allclose(erfc(x), [math.erfc(value) for value in x], rtol=100 * 2.0**-24)
    assert erfc(np.float32([-np.inf, 1e30, np.inf])).tolist() == [2, 0, 0]


def test_logarithm_reaches_past_32_bits():
    x = np.geomspace(2**19, 2**40, 5000).astype(np.int64)
    got = real(logarithm(x, 12, 5), 32, 5)
    np.testing.assert_allclose(got, np.log(real(x, 32, 12)), rtol=0, atol=1e-6)


def test_inverse_sqrt_reaches_past_32_bits():
    n = np.geomspace(1, 2**40, 5000).astype(np.int64)
    # Five steps from a fixed start leave this much at the low end of each pair of octaves.
    np.testing.assert_allclose(inverse_sqrt(n, Rounding.DOUBLE).ratio, n**-0.5, rtol=1e-5)
