"""1 / sqrt(n) of whole numbers, by Newton's iteration in fixed point."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pytflite.numerics.fixed_point import (
    bit_length,
    high_multiply,
    rounding_shift,
    saturating_shift,
)
from pytflite.numerics.rescale import Rescale, Rounding

ITERATION_ONE = 2**28  # the iteration has three integer bits
HALF_ROOT_TWO = round(math.sqrt(0.5) * 2**31)


def inverse_sqrt(n: ArrayLike, rounding: Rounding, exponent: int = 0) -> Rescale:
    """GetInvSqrtQuantizedMultiplierExp: what multiplies by 2^exponent / sqrt(n), elementwise.

    An n of 0 counts as 1. `rounding` is that of the result; the iteration does not depend on it.
    """
    n = np.asarray(n, np.int64)
    # Powers of four bring n into [2^27, 2^29), and come out of the root as powers of two.
    fours = (29 - bit_length(n)) // 2
    half = rounding_shift(np.ldexp(n, 2 * fours - 1).astype(np.int64), 1)
    estimate = np.full(n.shape, ITERATION_ONE)
    for _ in range(5):
        cube = saturating_shift(high_multiply(high_multiply(estimate, estimate), estimate), 6)
        step = high_multiply(ITERATION_ONE * 3 // 2, estimate) - high_multiply(half, cube)
        estimate = saturating_shift(step, 3)
    power = fours - 11
    mantissa = high_multiply(estimate, HALF_ROOT_TWO) << np.maximum(power, 0)
    return Rescale.from_parts(
        np.where(n > 1, mantissa, 2**31 - 1),
        np.where(n > 1, np.minimum(power, 0), 0) + exponent,
        rounding,
    )
