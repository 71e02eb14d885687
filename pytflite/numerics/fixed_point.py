"""Fixed-point primitives, each with the name that it has in LiteRT, TFLite Micro or gemmlowp.

They take numbers or arrays, and compute integers in int64. None depends on a profile: where
upstream calls MultiplyByQuantizedMultiplier, use rescale.py.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array


def round_half_away(x: ArrayLike) -> Array:
    """TfLiteRound, in the precision of `x`. NumPy's `round` sends ties to the even neighbour."""
    x = np.asarray(x)
    # The largest number below one half: adding a full half would carry 0.49999997 up to 1.
    almost_half = np.nextafter(x.dtype.type(0.5), x.dtype.type(0))
    return np.asarray(np.trunc(x + np.copysign(almost_half, x)))


def quantize_multiplier(ratio: ArrayLike) -> tuple[Array, Array]:
    """QuantizeMultiplier: the mantissa and exponent with ratio = mantissa * 2^(exponent - 31).

    The mantissa is in [2^30, 2^31). Both are 0 for a ratio below 2^-32.
    """
    fraction, exponent = np.frexp(np.asarray(ratio, np.float64))
    mantissa = round_half_away(fraction * 2**31).astype(np.int64)
    carried = mantissa == 2**31
    mantissa, exponent = mantissa >> carried, exponent.astype(np.int64) + carried
    vanishes = exponent < -31
    return np.where(vanishes, 0, mantissa), np.where(vanishes, 0, exponent)


def narrow_mantissa(mantissa: ArrayLike) -> Array:
    """DownScaleInt32ToInt16Multiplier: a 32-bit mantissa rounded to 16 bits."""
    return np.asarray(np.minimum((_int64(mantissa) + 2**15) >> 16, 2**15 - 1))


def checked_log2(scale: float) -> int | None:
    """CheckedLog2: the exponent, if the scale is near enough to a power of two."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def saturate(x: ArrayLike, bits: int) -> Array:
    """x, clamped to the range of a signed integer of `bits` bits."""
    return np.asarray(np.minimum(np.maximum(_int64(x), -(2 ** (bits - 1))), 2 ** (bits - 1) - 1))


def high_multiply(a: ArrayLike, b: ArrayLike, bits: int = 32) -> Array:
    """SaturatingRoundingDoublingHighMul: the product of two `bits`-bit fractions. Ties go up."""
    return saturate((_int64(a) * _int64(b) + 2 ** (bits - 2)) >> (bits - 1), bits)


def rounding_shift(x: ArrayLike, count: ArrayLike) -> Array:
    """RoundingDivideByPOT: x / 2^count. Ties go away from zero."""
    x, count = _int64(x), _int64(count)
    return np.asarray(np.sign(x) * ((np.abs(x) + ((1 << count) >> 1)) >> count))


def rounding_shift_up(x: ArrayLike, count: ArrayLike) -> Array:
    """x / 2^count. Ties go up."""
    # NumPy gives 0 for a shift by -1, so nothing is added when the count is 0.
    count = _int64(count)
    return np.asarray((_int64(x) + (1 << count - 1)) >> count)


def saturating_shift(x: ArrayLike, count: ArrayLike, bits: int = 32) -> Array:
    """SaturatingRoundingMultiplyByPOT, to the left: x * 2^count, clamped to `bits` bits."""
    return saturate(_int64(x) << _int64(count), bits)


def bit_length(x: ArrayLike) -> Array:
    """How many bits an integer from 0 to 2^53 takes. For 32 bits it is 32 - CountLeadingZeros."""
    return _int64(np.frexp(_int64(x))[1])


def _int64(x: ArrayLike) -> Array:
    return np.asarray(x, np.int64)
