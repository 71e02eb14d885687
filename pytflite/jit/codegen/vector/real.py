"""Float functions, to within a few units in the last place."""

import math

from pytflite.jit.codegen.ir import F32, I32, Value

_ROUNDER = 1.5 * 2**23 + 127  # adding this leaves a biased exponent in the low bits
_LN2_HIGH = 0.693145751953125  # few enough bits that its multiples are exact
_SERIES_DEGREE = 6
# Abramowitz and Stegun, 7.1.26: erfc to within 1.5e-7.
_ERFC_SLOPE = 0.3275911
_ERFC_SERIES = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0


def _split_exp(x: Value) -> tuple[Value, Value]:
    """2^n and p, with exp(x) = 2^n * (1 + p). x must lie within -88 and 89."""
    biased = x.apply("fmuladd", 1 / math.log(2), _ROUNDER)
    n = biased - _ROUNDER
    rest = n.apply("fmuladd", _LN2_HIGH - math.log(2), n.apply("fmuladd", -_LN2_HIGH, x))
    series = rest.like(1 / math.factorial(_SERIES_DEGREE))
    for degree in range(_SERIES_DEGREE - 1, 0, -1):
        series = series.apply("fmuladd", rest, 1 / math.factorial(degree))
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
    series = t.like(_ERFC_SERIES[0])
    for coefficient in _ERFC_SERIES[1:]:
        series = series.apply("fmuladd", t, coefficient)
    tail = series * exp_of_negative(-z * z) * 0.5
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
