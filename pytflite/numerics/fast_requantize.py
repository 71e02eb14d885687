"""A faster `Requantize` for a layer's sums: in chunks that stay in cache, with fewer passes."""

import math
from collections.abc import Callable

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics.rescale import Requantize, Rounding, SaturatingRescale

_CHUNK = 8192  # elements: their 64-bit products stay in cache, and off the system's allocator
_MOST_PIXELS_IN_A_ROW = 64


def has_fast_form(how: Requantize) -> bool:
    """Whether `fast_requantize` can stand in for it."""
    rescale = how.rescale
    if isinstance(rescale, SaturatingRescale):
        return False
    if rescale.rounding is Rounding.FLOAT32:
        return True
    return rescale.rounding is Rounding.DOUBLE and bool(np.all(rescale.exponent <= 0))


def largest_chunk(channels: int) -> int:
    """How many elements are requantised at a time, at most."""
    return max(_CHUNK, _MOST_PIXELS_IN_A_ROW * channels)


def fast_requantize(how: Requantize, bias: Array, size: int) -> Callable[[Array, Array], None]:
    """What writes `how(sums + bias)` to an output, for a `how` that passes `has_fast_form`.

    The caller must know that `sums + bias` fits in 32 bits. `bias` has a value for each channel,
    which is the last axis, and the number of sums in each call is a multiple of `size`.
    """
    # NumPy's inner loop is one row, so a row is made of several pixels.
    pixels = math.gcd(size // bias.size, _MOST_PIXELS_IN_A_ROW)
    form = _InFloat32 if how.rescale.rounding is Rounding.FLOAT32 else _RoundingTwice
    return form(how, bias, pixels)


class _InFloat32:
    def __init__(self, how: Requantize, bias: Array, pixels: int) -> None:
        self.zero_point = np.float32(how.zero_point)
        self.bounds = np.float32(how.low - how.zero_point), np.float32(how.high - how.zero_point)
        # The sum with the bias must be rounded only once, so the bias must be held exactly.
        is_exact = np.array_equal(bias.astype(np.float32), bias)
        self.bias = np.tile(bias.astype(np.float32 if is_exact else np.float64), pixels)
        ratio = np.broadcast_to(how.rescale.ratio, bias.shape)
        self.ratio = np.tile(ratio.astype(np.float32), pixels)

    def __call__(self, sums: Array, output: Array) -> None:
        width = self.ratio.size
        sums, output = sums.reshape(-1, width), output.reshape(-1, width)
        rows = max(_CHUNK // width, 1)
        for start in range(0, len(sums), rows):
            x = (sums[start : start + rows] + self.bias).astype(np.float32, copy=False)
            x *= self.ratio
            np.rint(x.clip(*self.bounds, out=x), out=x)
            np.add(x, self.zero_point, output[start : start + rows], casting="unsafe")


class _RoundingTwice:
    def __init__(self, how: Requantize, bias: Array, pixels: int) -> None:
        self.zero_point = how.zero_point
        self.bounds = np.int32(how.low - how.zero_point), np.int32(how.high - how.zero_point)
        _, halves, tie_break, shift = how.rescale.steps
        mantissa = how.rescale.mantissa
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
