"""The formulas of LiteRT's optimised ADD and MUL, whose vector loops round as no other code does.

A loop leaves the last few elements of each run to the reference formula. `in_vectors` says which
it takes itself, and broadcasts against the output.
"""

import itertools

import numpy as np

from pytflite.arrays import Array, Shape
from pytflite.kernels.elementwise.binary_formulas import QuantizedProduct, QuantizedSum, centred
from pytflite.numerics.fixed_point import high_multiply, saturate
from pytflite.plain_data import plain_data


@plain_data()
class VectorSum(QuantizedSum):
    """ADD's loop merges each input's two shifts into one, before the product, and rounds once."""

    in_vectors: Array

    def total(self, a: Array, b: Array) -> Array:
        first, second = (self.term(position, x) for position, x in enumerate((a, b)))
        if self.in_vectors.all():
            return np.asarray(first + second)
        return np.where(self.in_vectors, first + second, super().total(a, b))

    def term(self, position: int, x: Array) -> Array:
        x, shift = centred(x, self.zero_points[position]), self.shifts[position]
        shifted = x << shift if shift >= 0 else x >> -shift
        return high_multiply(shifted, self.rescales[position].mantissa)

    @property
    def shifts(self) -> list[int]:
        return [self.left_shift + int(rescale.exponent) for rescale in self.rescales]


@plain_data()
class VectorProduct(QuantizedProduct):
    """MUL's loop, for a ratio of 256 or more, where it overflows unlike the reference formula.

    A shift of 32 or more gives 0, and the zero point is added in 16 bits, where it may wrap.
    """

    in_vectors: Array
    left_shift: int
    saturates: bool  # on the way to 16 bits; or it wraps there too

    def __call__(self, a: Array, b: Array) -> Array:
        how, (first, second) = self.requantize, map(centred, (a, b), self.zero_points)
        results = self.wrapped(first * second).clip(how.low, how.high)
        return np.where(self.in_vectors, results, super().__call__(a, b))

    def wrapped(self, product: Array) -> Array:
        """The loop's result before the clamp."""
        how = self.requantize
        shifted = np.asarray(product << min(self.left_shift, 32)).astype(np.int32)
        scaled = high_multiply(shifted, how.rescale.mantissa)
        narrow = saturate(scaled, 16) if self.saturates else scaled
        return np.asarray(narrow + how.zero_point).astype(np.int16)


def innermost_run(a: Shape, b: Shape) -> tuple[Shape, bool]:
    """The axes that one call of the loop covers, and whether an input repeats along them.

    They are the innermost on which the shapes agree, or else those on which one input repeats.
    """
    axes = list(itertools.zip_longest(reversed(a), reversed(b), fillvalue=1))[::-1]
    kinds = [np.sign(first - second) for first, second in axes if max(first, second) > 1]
    runs = [kind for kind, _ in itertools.groupby(kinds)]
    if runs.count(1) > 1 or runs.count(-1) > 1:  # too many for BinaryBroadcastFiveFold
        return (), False
    inner = itertools.takewhile(
        lambda sizes: max(sizes) == 1 or np.sign(sizes[0] - sizes[1]) == runs[-1], reversed(axes)
    )
    return tuple(map(max, inner))[::-1], bool(runs and runs[-1])
