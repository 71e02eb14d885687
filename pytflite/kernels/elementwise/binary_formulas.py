"""What an operator of two inputs computes for each pair of elements.

A formula takes two arrays of stored values that broadcast, and returns the output's stored values,
perhaps in a wider type. It has no state. The JIT and `explain` choose by its class and read its
fields, so the fields must describe all that a call does.
"""

import math
from collections.abc import Callable

import numpy as np

from pytflite.arrays import Array
from pytflite.numerics.fixed_point import rounding_shift, rounding_shift_up
from pytflite.numerics.rescale import Requantize, Rescale
from pytflite.plain_data import plain_data

Formula = Callable[[Array, Array], Array]


@plain_data()
class Plain:
    """A function of the stored values, in their own type. Integers wrap, and NaN is not clamped."""

    function: Formula
    low: float = -math.inf
    high: float = math.inf

    def __call__(self, a: Array, b: Array) -> Array:
        result = np.asarray(self.function(a, b))
        if (self.low, self.high) == (-math.inf, math.inf):
            return result
        return np.asarray(result.clip(self.low, self.high))


@plain_data()
class QuantizedSum:
    """a + sign * b, as in upstream's AddElementwise and SubElementwise.

    Each input loses its zero point, is shifted left to gain precision, and is rescaled to a scale
    that both share. Their sum is then requantised.
    """

    zero_points: tuple[int, int]
    left_shift: int
    rescales: tuple[Rescale, Rescale]
    sign: int
    requantize: Requantize

    def __call__(self, a: Array, b: Array) -> Array:
        return self.requantize(self.total(a, b))

    def total(self, a: Array, b: Array) -> Array:
        first, second = _on_common_scale(self, a, b)
        return np.asarray(first + second if self.sign > 0 else first - second)


@plain_data()
class QuantizedSquaredSum(QuantizedSum):
    """The same sum, squared before it is requantised: upstream's SquaredDifference."""

    def __call__(self, a: Array, b: Array) -> Array:
        return self.requantize(np.square(self.total(a, b)))


@plain_data()
class QuantizedComparison:
    """ComparisonWithScaling: compares real values, rounded to `left_shift` bits of fraction."""

    function: np.ufunc
    zero_points: tuple[int, int]
    left_shift: int
    rescales: tuple[Rescale, Rescale]

    def __call__(self, a: Array, b: Array) -> Array:
        return np.asarray(self.function(*_on_common_scale(self, a, b)))


@plain_data()
class ShiftedSum:
    """a + sign * b for int16 scales that are powers of two (the option pot_scale_int16).

    RoundingDivideByPOT takes each input to the output's scale.
    """

    right_shifts: tuple[int, int]
    sign: int
    low: int
    high: int

    def __call__(self, a: Array, b: Array) -> Array:
        first, second = map(rounding_shift, (a, b), self.right_shifts)
        return np.asarray(np.clip(first + self.sign * second, self.low, self.high))


@plain_data()
class MultipliedSum:
    """XNNPACK's ADD and SUB, which round once.

    Each input loses its zero point and is multiplied by a whole number. The sum is shifted right
    with ties up, gains the output's zero point, and is clamped.
    """

    zero_points: tuple[int, int]
    multipliers: tuple[int, int]  # the second is negative in SUB
    shift: int
    zero_point: int
    low: int
    high: int

    def __call__(self, a: Array, b: Array) -> Array:
        first, second = map(centred, (a, b), self.zero_points)
        total = first * self.multipliers[0] + second * self.multipliers[1]
        steps = rounding_shift_up(total, self.shift)
        return np.asarray(np.clip(steps + self.zero_point, self.low, self.high))


@plain_data()
class QuantizedProduct:
    """a * b, each less its zero point, and requantised: upstream's MulElementwise."""

    zero_points: tuple[int, int]
    requantize: Requantize

    def __call__(self, a: Array, b: Array) -> Array:
        first, second = map(centred, (a, b), self.zero_points)
        return self.requantize(first * second)


@plain_data(eq=False)
class TabulatedSquare:
    """a * a, which XNNPACK rewrites as a function of one value, and computes in float32."""

    table: Array  # indexed by the input's bits, read as an unsigned number

    def __call__(self, a: Array, b: Array) -> Array:
        return np.asarray(self.table[a.view(np.uint8)])


@plain_data()
class QuantizedLeak:
    """PRELU, as in BroadcastPrelu4DSlow: `above(a)` where a is not negative, or `below(a * b)`."""

    zero_points: tuple[int, int]
    above: Requantize
    below: Requantize

    def __call__(self, a: Array, b: Array) -> Array:
        x, slope = map(centred, (a, b), self.zero_points)
        return np.where(x >= 0, self.above(x), self.below(x * slope))


def _on_common_scale(how: QuantizedSum | QuantizedComparison, a: Array, b: Array) -> list[Array]:
    return [
        rescale(centred(x, zero_point) << how.left_shift)
        for x, zero_point, rescale in zip((a, b), how.zero_points, how.rescales, strict=True)
    ]


def centred(x: Array, zero_point: int) -> Array:
    return np.asarray(np.subtract(x, zero_point, dtype=np.int64))
