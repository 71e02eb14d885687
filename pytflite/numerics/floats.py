"""Float functions that NumPy lacks, or has only to within a last bit."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from pytflite.arrays import Array

_ERFC_REACH = 10  # past it, the function is below float32's normal numbers


def round_to_bfloat16(x: Array) -> Array:
    """The nearest bfloat16, held as a float32. Ties go to the even one."""
    x = np.asarray(x, np.float32)
    bits = x.view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000
    return np.where(np.isnan(x), np.nan, rounded.view(np.float32))


def exact_sqrt(x: Array) -> Array:
    """sqrtf, for where the last bit counts. On 32-bit Arm, NumPy's own only comes close."""
    return np.asarray(np.sqrt(x, dtype=np.float64).astype(np.float32))


def multiply_add(a: ArrayLike, b: ArrayLike, c: ArrayLike, fused: bool) -> Array:
    """a * b + c in float32. Compilers for Arm fuse the two, so that the product is not rounded."""
    product = np.multiply(a, b, dtype=np.float64 if fused else np.float32)
    return np.asarray(product + np.asarray(c, np.float32), np.float32)


def erfc(x: Array) -> Array:
    """1 - erf(x), of float32."""
    magnitude = np.minimum(np.abs(x), 2 * _ERFC_REACH)  # the exponential is zero there
    t = (2 - magnitude) / (2 + magnitude)
    tail = np.polyval(erfc_coefficients(), t) * np.exp(-magnitude * magnitude)
    return np.asarray(np.where(x < 0, 2 - tail, tail))


@functools.cache
def erfc_coefficients() -> Array:
    """exp(x^2) erfc(x) is close to a polynomial in (2 - x) / (2 + x). Highest power first."""
    t = np.linspace((2 - _ERFC_REACH) / (2 + _ERFC_REACH), 1, 100)
    scaled = [math.exp(x * x) * math.erfc(x) for x in 2 * (1 - t) / (1 + t)]
    return np.polyfit(t, scaled, 9).astype(np.float32)
