"""A faster `Requantize` for a layer's sums: in chunks that stay in cache, with fewer passes."""

import math

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics.rescale import Requantize, Rounding, SaturatingRescale

_CHUNK = 8192  # elements: their 64-bit products stay in cache, and off the system's allocator
_MOST_PIXELS_IN_A_ROW = 64


def has_fast_form(how: Requantize) -> bool:
    """Whether `FastRequantize` can stand in for it."""
    rescale = how.rescale
    if isinstance(rescale, SaturatingRescale):
        return False
    return rescale.rounding is Rounding.DOUBLE and bool(np.all(rescale.exponent <= 0))


def largest_chunk(channels: int) -> int:
    """How many elements are requantised at a time, at most."""
    return max(_CHUNK, _MOST_PIXELS_IN_A_ROW * channels)


class FastRequantize:
    """Writes `how(sums + bias)` to an output, for a `how` that passes `has_fast_form`.

    The caller must know that `sums + bias` fits in 32 bits. `bias` has a value for each channel,
    which is the last axis, and the number of sums in each call is a multiple of `size`.
    """

    def __init__(self, how: Requantize, bias: Array, size: int) -> None:
        self.zero_point = how.zero_point
        self.bounds = np.int32(how.low - how.zero_point), np.int32(how.high - how.zero_point)
        _, halves, tie_break, shift = how.rescale.steps
        mantissa = how.rescale.mantissa
        # NumPy's inner loop is one row, so a row is made of several pixels.
        pixels = math.gcd(size // bias.size, _MOST_PIXELS_IN_A_ROW)
        self.breaks_ties = how.low < how.zero_point  # or the clamp hides how negatives round
        self.mantissa, self.addend, self.shift, self.tie_break, self.negative_below = (
            np.tile(np.broadcast_to(values, bias.shape), pixels)
            for values in (mantissa, halves + bias * mantissa, shift, tie_break, -bias)
        )

    def __call__(self, sums: Array, output: Array) -> None:
        width = self.mantissa.size
        sums, output = sums.reshape(-1, width), output.reshape(-1, width)
        rows = max(_CHUNK // width, 1)
        for start in range(0, len(sums), rows):
            x = sums[start : start + rows].astype(np.int64)
            ties = (x < self.negative_below) * self.tie_break if self.breaks_ties else None
            x *= self.mantissa
            x += self.addend
            if ties is not None:
                x -= ties
            x >>= self.shift
            narrow = x.astype(np.int32)
            narrow.clip(*self.bounds, out=narrow)
            np.add(narrow, self.zero_point, output[start : start + rows], casting="unsafe")
