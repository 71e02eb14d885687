"""The primitives and the four roundings, against exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pytflite
from pytflite.numerics import fixed_point
from pytflite.numerics.rescale import Requantize, Rescale, Rounding

HALF = Fraction(1, 2)
INT32 = st.integers(-(2**31), 2**31 - 1)
# Short mantissas put many products on ties, where roundings differ.
RATIOS = st.builds(
    math.ldexp, st.floats(0.5, 1) | st.sampled_from([0.5, 0.625, 0.75]), st.integers(-24, 6)
)
ACCUMULATORS = st.lists(st.integers(-(2**24), 2**24) | st.integers(-64, 64), min_size=1)


def ties_up(x):
    return math.floor(x + HALF)


def ties_away(x):
    return ties_up(x) if x >= 0 else -ties_up(-x)


def held(x, bits):
    return max(-(2 ** (bits - 1)), min(x, 2 ** (bits - 1) - 1))


def parts(ratio):
    fraction, exponent = math.frexp(ratio)
    mantissa = ties_away(Fraction(fraction) * 2**31)
    return (2**30, exponent + 1) if mantissa == 2**31 else (mantissa, exponent)


@pytest.mark.parametrize("type_", [np.float32, np.float64])
@given(st.integers(-(2**25), 2**25))
@example(0)
@example(-1)
@example(2**23)
def test_round_half_away_on_and_beside_ties(type_, whole):
    tie = type_(whole + 0.5)
    values = np.array([np.nextafter(tie, -np.inf), tie, np.nextafter(tie, np.inf)], type_)
    want = [ties_away(Fraction(value)) for value in values.tolist()]
    assert fixed_point.round_half_away(values).tolist() == want


@given(RATIOS)
@example(1 - 2**-40)
def test_split_ratio(ratio):
    assert fixed_point.quantize_multiplier(ratio) == parts(ratio)


@pytest.mark.parametrize("ratio", [0, 2**-33])
def test_a_ratio_too_small_to_shift_by_is_zero(ratio):
    assert fixed_point.quantize_multiplier(ratio) == (0, 0)


@pytest.mark.parametrize("bits", [16, 32])
@given(INT32, INT32)
@example(-(2**31), -(2**31))
@example(-(2**30), 2**16 + 1)
def test_high_multiply(bits, a, b):
    a, b = a >> (32 - bits), b >> (32 - bits)
    want = held(ties_up(Fraction(a * b, 2 ** (bits - 1))), bits)
    assert fixed_point.high_multiply(a, b, bits) == want


@given(INT32, st.integers(0, 31))
@example(-3, 1)
@example(3, 1)
def test_shifts(x, count):
    assert fixed_point.rounding_shift(x, count) == ties_away(Fraction(x, 2**count))
    assert fixed_point.rounding_shift_up(x, count) == ties_up(Fraction(x, 2**count))
    assert fixed_point.saturating_shift(x, count) == held(x * 2**count, 32)
    assert fixed_point.saturating_shift(x, count, 16) == held(x * 2**count, 16)


@given(INT32)
@example(0)
@example(2**30)
def test_bit_length(x):
    assert fixed_point.bit_length(x % 2**32) == (x % 2**32).bit_length()


def rescaled(x, ratio, rounding):
    mantissa, exponent = parts(ratio)
    power = Fraction(2) ** exponent
    match rounding:
        case Rounding.DOUBLE:
            return ties_away(ties_up(x * max(power, 1) * Fraction(mantissa, 2**31)) * min(power, 1))
        case Rounding.SINGLE:
            return ties_up(x * power * Fraction(mantissa, 2**31))
        case Rounding.WIDE:
            narrow = held(ties_up(Fraction(mantissa, 2**16)), 16)
            return ties_up(x * power * Fraction(narrow, 2**15))
        case Rounding.FLOAT:
            return ties_away(Fraction(x * ratio))
        case Rounding.FLOAT32:
            product = Fraction(float(np.float32(x))) * Fraction(float(np.float32(ratio)))
            return min(max(round(float(np.float32(float(product)))), -(2**22)), 2**22)
        case Rounding.Q8:
            return ties_up(x * Fraction(round(ratio * 256), 256))


@pytest.mark.parametrize("rounding", Rounding)
@given(ACCUMULATORS, st.lists(RATIOS, min_size=1, max_size=4))
@example(list(range(-20, 20)), [0.5, 0.25, 0.375, 1.5])
def test_rescale_by_channel(rounding, accumulators, ratios):
    got = Rescale.of(ratios, rounding)(np.array(accumulators)[:, None])
    assert got.tolist() == [[rescaled(x, r, rounding) for r in ratios] for x in accumulators]


def test_requantize_adds_the_zero_point_before_it_clamps():
    requantize = Requantize(Rescale.of(0.25, Rounding.DOUBLE), zero_point=10, low=0, high=20)
    assert requantize([-80, -8, 36, 48]).tolist() == [0, 8, 19, 20]


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("ratio", [-1, math.nan, math.inf])
def test_an_impossible_ratio_is_refused(ratio, rounding):
    with pytest.raises(pytflite.Error, match="outside the range"):
        Rescale.of(ratio, rounding)


@pytest.mark.parametrize("ratio", [2**30 - 2**-3, 2**30, 2**45])
def test_single_rounding_saturates_a_ratio_that_leaves_it_no_shift(ratio):
    largest = Fraction(2**31 - 1, 2)
    assert Rescale.of(ratio, Rounding.SINGLE)([-1, 0, 1]).tolist() == [
        ties_up(x * largest) for x in (-1, 0, 1)
    ]
