"""Float functions, to within a few units in the last place."""

import functools
import math
from collections.abc import Sequence

from pytflite.jit.codegen.ir import F16, F32, F64, I32, DType, Value

_ROUNDER = 1.5 * 2**23 + 127  # adding this leaves a biased exponent in the low bits
_LN2_HIGH = 0.693145751953125  # few enough bits that its multiples are exact
_SERIES_DEGREE = 6
# Abramowitz and Stegun, 7.1.26: erfc to within 1.5e-7.
_ERFC_SLOPE = 0.3275911
_ERFC_SERIES = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0
_ROOT_OF_HALF_BITS = 0x3F3504F3
_PIECE_BITS, _PIECES = 28, 7  # a piece times a float32 is exact in float64


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The highest power comes first."""
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total.apply("fmuladd", x, coefficient)
    return total


def _split_exp(x: Value) -> tuple[Value, Value]:
    """2^n and p, with exp(x) = 2^n * (1 + p). x must lie within -88 and 89."""
    biased = x.apply("fmuladd", 1 / math.log(2), _ROUNDER)
    n = biased - _ROUNDER
    rest = n.apply("fmuladd", _LN2_HIGH - math.log(2), n.apply("fmuladd", -_LN2_HIGH, x))
    series = _polynomial(rest, [1 / math.factorial(k) for k in range(_SERIES_DEGREE, 0, -1)])
    return (biased.view(I32) << 23).view(F32), series * rest


def exp_of_negative(x: Value) -> Value:
    """exp(x) for x up to 88. Results too small to be normal numbers become zero."""
    power, rest = _split_exp(x.max(-88))
    return power.apply("fmuladd", rest, power)


def exp(x: Value) -> Value:
    """Squares exp(x / 2), so that the result overflows and underflows where it should."""
    root = exp_of_negative((x * 0.5).min(88))
    return root * root


def logistic(x: Value) -> Value:
    small = exp_of_negative(x.apply("copysign", -1))
    return x.compare("gt", 0).where(x.like(1), small) / (small + 1)


def _exp_less_one(x: Value) -> Value:
    """exp(x) - 1 for an x that is not positive, which keeps its precision near zero."""
    power, rest = _split_exp(x.max(-88))
    return power.apply("fmuladd", rest, power - 1)


def tanh(x: Value) -> Value:
    less_one = _exp_less_one(x.apply("fabs") * -2)
    return (less_one / (less_one + 2)).apply("copysign", x)


def elu(x: Value) -> Value:
    return x.compare("lt", 0).where(_exp_less_one(x.min(0)), x)


def gelu(x: Value, is_approximate: bool) -> Value:
    if is_approximate:
        return x * logistic((x * x * 0.044715 + 1) * x * (2 * math.sqrt(2 / math.pi)))
    z = x.apply("fabs") * math.sqrt(0.5)
    t = z.like(1) / z.apply("fmuladd", _ERFC_SLOPE, 1)
    tail = _polynomial(t, _ERFC_SERIES) * exp_of_negative(-z * z) * 0.5
    return x * x.compare("lt", 0).where(tail, 1 - tail)


def hard_swish(x: Value) -> Value:
    return x * ((x + 3).max(0).min(6) * (1 / 6))


def leak(x: Value, slope: Value) -> Value:
    return x.compare("ge", 0).where(x, x * slope)


def power(x: Value, exponent: int) -> Value:
    return math.prod([x] * (exponent - 1), start=x)


def inverse_root(x: Value) -> Value:
    return x.like(1) / x.apply("sqrt")


def builtin(x: Value, intrinsic: str) -> Value:
    return x.apply(intrinsic)


def widen_half(bits: Value) -> Value:
    """The float16 that has these unsigned bits, as a float32."""
    if {"f16c", "neon"}.intersection(bits.f.features):
        return bits.view(F16).astype(F32)
    wide = bits.astype(I32)
    moved = (wide & 0x7FFF) << 13
    is_finite = moved.compare("lt", 0x7C00 << 13)
    magnitude = is_finite.where((moved.view(F32) * 2.0**112).view(I32), moved | 0x7F800000)
    return (magnitude | wide >> 15 << 31).view(F32)


def nearest(x: Value) -> Value:
    """Ties go to even. Where no instruction does it, LLVM would call the C library."""
    if {"avx2", "neon"}.intersection(x.f.features):
        return x.apply("rint")
    magnitude, all_whole = x.apply("fabs"), 2.0 ** (23 if x.dtype == F32 else 52)
    rounded = (magnitude + all_whole - all_whole).apply("copysign", x)
    return magnitude.compare("lt", all_whole).where(rounded, x)


def floor(x: Value) -> Value:
    whole = nearest(x)
    return whole.compare("gt", x).where(whole - 1, whole)


def ceil(x: Value) -> Value:
    return -floor(-x)


def log(x: Value, dtype: DType = F32) -> Value:
    """Of a float32, in the precision of `dtype`. With x = 2^n * m, log(m) is a series of atanh."""
    is_tiny = x.compare("lt", 2.0**-126)
    bits = is_tiny.where(x * 2.0**24, x).view(I32)
    n = (bits - _ROOT_OF_HALF_BITS) >> 23
    m = (bits - (n << 23)).view(F32).astype(dtype)
    s, terms = (m - 1) / (m + 1), 5 if dtype == F32 else 8
    series = _polynomial(s * s, [2 / (2 * k + 1) for k in reversed(range(terms))]) * s
    result = is_tiny.where(n - 24, n).astype(dtype).apply("fmuladd", math.log(2), series)
    x = x.astype(dtype)
    result = x.compare("lt", math.inf).where(result, x)
    of_others = x.compare("eq", 0).where(x.like(-math.inf), x.like(math.nan))
    return x.compare("gt", 0).where(result, of_others)


def any_power(x: Value, y: Value) -> Value:
    """C's powf. The logarithm is in float64, as the exponential magnifies its error."""
    magnitude = x.apply("fabs")
    wide = (log(magnitude, F64) * y.astype(F64)).max(-200).min(200)
    high = wide.astype(F32)
    result = exp(high) * ((wide - high.astype(F64)).astype(F32) + 1)
    is_one = y.compare("eq", 0) | (magnitude.compare("eq", 1) & y.compare("eq", y))
    result = (is_one | x.compare("eq", 1)).where(x.like(1), result)
    is_whole, half = nearest(y).compare("eq", y), y * 0.5
    signed = nearest(half).compare("ne", half).where(result.apply("copysign", x), result)
    has_no_root = x.compare("lt", 0) & x.compare("gt", -math.inf)
    return is_whole.where(signed, has_no_root.where(x.like(math.nan), result))


def sin(x: Value) -> Value:
    turns = _turns(x)
    magnitude = turns.apply("fabs")
    return _sine_of_turns(magnitude.min(0.5 - magnitude).apply("copysign", turns))


def cos(x: Value) -> Value:
    return _sine_of_turns(0.25 - _turns(x).apply("fabs"))


def _turns(x: Value) -> Value:
    """x / 2 pi less the nearest whole number, in float64, however large the float32 is."""
    wide, (first, *others) = x.astype(F64), _inverse_turn_pieces()

    def fraction(y: Value) -> Value:
        return y - nearest(y)

    rest = x.f.choose(
        x.apply("fabs").compare("gt", 2.0**_PIECE_BITS),
        lambda: sum((fraction(wide * piece) for piece in others), wide.like(0)),
        lambda: wide * math.fsum(others),
    )
    return fraction(fraction(wide * first) + rest)


def _sine_of_turns(turns: Value) -> Value:
    """For a quarter of a turn at most."""
    angle = (turns * math.tau).astype(F32)
    series = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7))]
    return (_polynomial(angle * angle, series) * angle).max(-1).min(1)


@functools.cache
def _inverse_turn_pieces() -> list[float]:
    """Short numbers that add up to 1 / 2 pi. Pi is by Machin's formula, in integers."""
    one = 1 << 2 * _PIECE_BITS * _PIECES

    def arccot(n: int) -> int:
        return sum((1 - k % 4 // 2 * 2) * (one // n**k // k) for k in range(1, one.bit_length(), 2))

    inverse = one * one // (32 * arccot(5) - 8 * arccot(239))
    ends = range(_PIECE_BITS, _PIECE_BITS * _PIECES + 1, _PIECE_BITS)
    return [math.ldexp((inverse << end) // one % 2**_PIECE_BITS, -end) for end in ends]
