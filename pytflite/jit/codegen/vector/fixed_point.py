"""Rescaling integers, to the bit as `numerics.rescale` does."""

from dataclasses import replace

from pytflite.jit.codegen.ir import F32, F64, I16, I32, I64, Value

_SIGN_BIT = 2**31
# Adding 1.5 * 2^23 to a float32 rounds it to a whole number, and leaves that in its low bits.
_ROUNDER, _ROUNDER_BITS = 1.5 * 2**23, 0x4B400000


def round_to_integer(x: Value, low: int, high: int) -> Value:
    """Ties go away from zero, and a NaN gives `low`."""
    return _round_away(x.like(low).max(x).min(high), signed=low < 0)


def round_to_even(x: Value, low: int) -> Value:
    """A float32 to the nearest integer that is at least `low`, which must be -2^22 or more.

    A number past 2^22 gives some result past 2^22.
    """
    return (x.max(low) + _ROUNDER).view(I32) - _ROUNDER_BITS


def _round_away(x: Value, signed: bool) -> Value:
    """Unless `signed`, a negative number may give any result up to 0."""
    almost_half = x.like(0.5 - (2.0**-25 if x.dtype == F32 else 2.0**-54))
    return (x + (almost_half.apply("copysign", x) if signed else almost_half)).astype(I32)


def clamp_narrow(x: Value, low: int, high: int, offset: int = 0) -> Value:
    """Clamp, and offer a 16-bit form of the result to a store that wants 16 bits or fewer.

    Processors saturate for free as they narrow, and there are then half as many vectors to clamp.
    An `offset` is added first, and must not make the sum wrap.
    """
    clamped = (x + offset if offset else x).max(low).min(high)
    if x.dtype != I32 or x.lanes <= x.f.register_lanes or not -(2**15) <= low <= high < 2**15:
        return clamped
    if offset and max(-low, high) + abs(offset) >= 2**15:
        return clamp_narrow(x + offset, low, high)
    narrow = x.max(-(2**15)).min(2**15 - 1).astype(I16)
    narrow = narrow.apply("sadd.sat", offset) if offset else narrow
    return replace(clamped, narrow=narrow.max(low).min(high))


def high_halves(
    x: Value, mantissas: tuple[Value, Value], addends: tuple[Value, Value], breaks_ties: bool
) -> Value:
    """(x * mantissa + addend) >> 32, less half a unit where x is negative if it `breaks_ties`.

    Processors multiply 32 by 32 bits to 64 in every other lane, so even and odd lanes go apart.
    """
    odd = x.shuffle([lane | 1 for lane in range(x.lanes)])
    halves = []
    for lanes, mantissa, addend in zip((x, odd), mantissas, addends, strict=True):
        wide = lanes.view(I64)
        total = (wide << 32 >> 32) * (mantissa << 32 >> 32) + addend
        halves.append((total - (wide & _SIGN_BIT) if breaks_ties else total).view(I32))
    return halves[0].shuffle(
        [lane | 1 if lane % 2 == 0 else x.lanes + lane for lane in range(x.lanes)], halves[1]
    )


def round_twice_per_channel(
    x: Value,
    even_mantissas: Value,
    odd_mantissas: Value,
    even_addends: Value,
    odd_addends: Value,
    shift: Value,
    breaks_ties: bool,
) -> Value:
    """`round_twice` where each channel has its own ratio, and all are below one half.

    Each two lanes of the mantissas and addends hold one 64-bit number.
    """
    mantissas = even_mantissas.view(I64), odd_mantissas.view(I64)
    addends = even_addends.view(I64), odd_addends.view(I64)
    return high_halves(x.astype(I32), mantissas, addends, breaks_ties) >> shift


def floor_of_line(x: Value, slope: Value, fine: Value, rest: Value) -> Value:
    """x * (slope + fine) + rest, truncated. `lower/float_lines.py` says when that is exact."""
    x = x.astype(F32)
    return x.apply("fma", slope, x.apply("fma", fine, rest)).astype(I32)


def round_twice_by(x: Value, mantissa: int, exponent: int) -> Value:
    """`round_twice` by one ratio that is built into the code."""
    x = x.astype(I32)
    if (mantissa, exponent) == (2**30, 1):  # a ratio of one
        return x
    if exponent >= 0 or x.lanes == 1:
        return round_twice(x, x.like(mantissa), x.like(exponent))
    wide = x.view(I64)
    factor, addend = wide.like(mantissa), wide.like(2**30 + 2 ** (30 - exponent))
    return high_halves(x, (factor, factor), (addend, addend), True) >> (-exponent - 1)


def round_twice(x: Value, mantissa: Value, exponent: Value) -> Value:
    """Upstream's MultiplyByQuantizedMultiplier, as it is built by default."""
    right = (0 - exponent).max(0)
    high = high_multiply(x.astype(I32) << exponent.max(0), mantissa)
    return rounding_shift(high, right)


def round_twice_with_ties(x: Value, mantissa: Value, exponent: Value, ties_up: Value) -> Value:
    """The same, except that the second rounding's ties go up where `ties_up` is 1."""
    right = (0 - exponent).max(0)
    high = high_multiply(x.astype(I32) << exponent.max(0), mantissa)
    mask = (high.like(1) << right) - 1
    threshold = (mask >> 1) - ((high >> 31) & (ties_up.astype(I32) - 1))
    return (high >> right) + (high & mask).compare("gt", threshold).astype(I32)


def round_once(x: Value, mantissa: Value, shift: Value) -> Value:
    """MultiplyByQuantizedMultiplier under TFLITE_SINGLE_ROUNDING, or for a 64-bit `x`."""
    half = shift.like(1) << (shift - 1)
    return ((x.astype(I64) * mantissa + half) >> shift).astype(I32)


def round_in_float(x: Value, ratio: Value, low: int, high: int, shrinks: bool) -> Value:
    """Multiply in float64 and round. The result may lie outside `low` to `high`.

    `shrinks` says that the ratio is at most one half, so that the result is sure to fit 32 bits.
    """
    scaled = x.astype(F64) * ratio
    if shrinks and x.dtype == I32:
        return _round_away(scaled, signed=low < 0)
    return round_to_integer(scaled, low, high)


def round_in_float32(x: Value, ratio: Value, low: int) -> Value:
    return round_to_even(x.astype(F32) * ratio, low)


def round_bounded_in_float32(x: Value, ratio: Value) -> Value:
    """The same for a result that is sure to fit 32 bits, where a processor converts to nearest."""
    scaled = x.astype(F32) * ratio
    lanes = f"v{x.lanes}" if x.lanes > 1 else ""
    return x.f.call(f"lrint.{lanes}i32.{lanes}f32", x.f.constant(0, I32, x.lanes), scaled)


def scale_and_offset(x: Value, factor: float, offset: float, fused: bool) -> Value:
    """In float32. A `fused` product is kept exact in float64, so that any processor agrees."""
    x = x.astype(F32)
    return ((x.astype(F64) if fused else x) * factor + offset).astype(F32)


def native_or_true(
    native: Value, x: Value, ratio: Value, reach: Value, low: int, high: int
) -> Value:
    """`SaturatingRescale`, given its native result. It is clamped from `low` to `high`."""
    real = x.astype(F64)
    is_native = (real + 0.5).apply("fabs").compare("lt", reach)
    return is_native.where(native.max(low).min(high), round_to_integer(real * ratio, low, high))


def high_multiply(a: Value, b: Value | int) -> Value:
    """SaturatingRoundingDoublingHighMul, for factors that are not both -2^31."""
    return ((a.astype(I64) * a.like(b).astype(I64) + 2**30) >> 31).astype(I32)


def high_multiply_by(x: Value, mantissa: int) -> Value:
    """The same by a constant, and quicker, for an `x` that still fits when it is doubled."""
    if x.lanes == 1:
        return high_multiply(x, mantissa)
    factor, addend = x.view(I64).like(mantissa), x.view(I64).like(2**31)
    return high_halves(x << 1, (factor, factor), (addend, addend), False)


def rounding_shift(x: Value, count: Value | int) -> Value:
    """RoundingDivideByPOT: a shift to the right whose ties go away from zero."""
    count = x.like(count)
    mask = (x.like(1) << count) - 1
    threshold = (mask >> 1) - (x >> 31)
    return (x >> count) + (x & mask).compare("gt", threshold).astype(I32)


def saturating_shift(x: Value, count: int) -> Value:
    """SaturatingRoundingMultiplyByPOT, for a shift to the left."""
    return (x.astype(I64) << count).max(-(2**31)).min(2**31 - 1).astype(I32)


def reciprocal_of_one_plus(x: Value) -> Value:
    """gemmlowp's one_over_one_plus_x_for_x_in_0_1: three of Newton's steps from a linear guess."""
    half = (x.astype(I64) + 2**31 >> 1).astype(I32)
    guess = high_multiply(half, round(-32 / 17 * 2**29)) + round(48 / 17 * 2**29)
    for _ in range(3):
        guess += saturating_shift(high_multiply(guess, 2**29 - high_multiply(half, guess)), 2)
    return saturating_shift(guess, 1)


def offset_and_clamp(x: Value, zero_point: int, low: int, high: int) -> Value:
    """Add the output's zero point and clamp."""
    return clamp_narrow(x + zero_point if zero_point else x, low, high)


def centre_and_rescale(
    x: Value, zero_point: int, left_shift: int, mantissa: int, exponent: int
) -> Value:
    """One term of a quantised sum, with double rounding."""
    x = x.astype(I32) - zero_point
    if mantissa == 2**30 and left_shift + exponent >= 1:
        return x << (left_shift + exponent - 1)
    return round_twice_by(x << left_shift, mantissa, exponent)


def quantize(x: Value, scale: Value, zero_point: int, low: int, high: int) -> Value:
    return (
        round_to_integer(x.astype(scale.dtype) / scale, low - zero_point, high - zero_point)
        + zero_point
    )


def quantize_to_even(x: Value, reciprocal: Value, zero_point: int, low: int, high: int) -> Value:
    """A NaN gives `high`."""
    steps = x.like(high - zero_point).min(x * reciprocal)
    return round_to_even(steps, low - zero_point) + zero_point


def dequantize(x: Value, scale: Value, zero_point: int) -> Value:
    return (x.astype(I32) - zero_point).astype(F32) * scale


def rounded_mean(total: Value, count: Value) -> Value:
    """In float64, which divides vectors where integers cannot, and is exact for 32 bits."""
    return round_to_integer(total.astype(F64) / count, -(2**16), 2**16)
