"""Winograd's F(4, 3) down the image: four rows of outputs from six products in place of twelve.

A band of six input rows becomes the values of a polynomial at six *points*: 0, 1, -1, 2, -2 and
infinity. A matrix product multiplies each by the filter's value there, and interpolation then gives
the band's four rows of sums. Along a row the convolution stays direct.
"""

import math
from functools import reduce

from pytflite.arrays import Shape
from pytflite.jit.codegen.epilogue import Epilogue
from pytflite.jit.codegen.ir import F32, Function, Index, Position, Value, concatenate
from pytflite.jit.codegen.routine import Argument, Routine, ceil_div, tile_start, unravel
from pytflite.plain_data import plain_data

TAPS, BAND, POINTS = 3, 4, 6
# What each point takes of the filter's three rows, times a denominator that makes them whole.
FILTER_POINTS = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))
DENOMINATOR = 24
INPUT_GROWTH = 10  # a point is at most this many times as large as an input
LARGEST_SUM = 2**28 - 1  # in integers, since dividing by the denominator costs three of the 32 bits
_MOST_CANCELLATION = 2**8  # in floats


@plain_data()
class ToPoints(Routine):
    """One part is a band. A row is taken as one run, whatever its channels."""

    shape: Shape  # [images, bands, elements of a row]
    lanes: int
    input: Argument  # [image, row, element]
    points: Argument  # [image, band, point, element]

    @property
    def parts(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def work(self) -> int:
        return math.prod(self.shape) * 4 * POINTS // self.lanes

    def emit(self, f: Function, part: Index) -> None:
        (image, band), length = unravel(part, self.shape[:2]), self.shape[2]
        for vector in f.loop(ceil_div(length, self.lanes)):
            start = tile_start(vector, self.lanes, length)
            at = ([image, band * BAND + row, start] for row in range(POINTS))
            rows = [self.input.load(f, row, self.lanes) for row in at]
            for point, value in enumerate(_evaluate(rows)):
                self.points.store([image, band, point, start], value)


@plain_data()
class FromPoints(Routine):
    """One part is a band of the output. The last may have fewer rows.

    Each row is made of inputs that do not belong to it, and that cancel. In floats they do not if
    one is huge or not finite, so such sums are made again directly.
    """

    shape: Shape  # of the output: [images, height, width, channels]
    lanes: int
    products: Argument  # [image, band, column, point, channel]
    taps: Shape  # [tap rows, tap columns, run]
    patches: Argument | None  # for floats: [image, row, column, *taps]
    weights: Argument | None  # for floats: [*taps, channel]
    epilogue: Epilogue[Argument]

    @property
    def parts(self) -> int:
        return self.shape[0] * ceil_div(self.shape[1], BAND)

    @property
    def work(self) -> int:
        return math.prod(self.shape) * (POINTS + 2 * len(self.epilogue.steps)) * 2 // self.lanes

    def emit(self, f: Function, part: Index) -> None:
        images, height, width, channels = self.shape
        image, band = unravel(part, (images, ceil_div(height, BAND)))
        for x in f.long_loop(width):
            for vector in f.long_loop(ceil_div(channels, self.lanes)):
                channel = tile_start(vector, self.lanes, channels)
                for row, sums in enumerate(self._sums(f, image, band, x, channel)):
                    at = [image, band * BAND + row, x, channel]
                    if row < (height % BAND or BAND):
                        self.epilogue.emit(sums, at)
                    else:
                        with f.when(self._is_whole(f, band)):
                            self.epilogue.emit(sums, at)

    def _is_whole(self, f: Function, band: Position) -> Value:
        return f.scalar(band).compare("lt", self.shape[1] // BAND)

    def _sums(
        self, f: Function, image: Position, band: Position, x: Position, channel: Position
    ) -> list[Value]:
        at = ([image, band, x, point, channel] for point in range(POINTS))
        products = [self.products.load(f, point, self.lanes) for point in at]
        rows = _interpolate(products)
        if self.products.dtype != F32:
            # Products may have wrapped. An exact third is a product by 3's inverse modulo 2^32.
            return [row * pow(DENOMINATOR // 8, -1, 2**32) >> 3 for row in rows]
        wanted = list(rows)
        if rest := self.shape[1] % BAND:  # rows past the end would pass for spoilt
            is_whole = self._is_whole(f, band)
            wanted[rest:] = [is_whole.where(row, rows[0]) for row in rows[rest:]]
        joined = f.choose(
            _is_spoilt(wanted, products),
            lambda: concatenate(self._direct_sums(f, image, band * BAND, x, channel)),
            lambda: concatenate(rows),
        )
        return [joined.part(row * self.lanes, self.lanes) for row in range(BAND)]

    def _direct_sums(
        self, f: Function, image: Position, top: Position, x: Position, channel: Position
    ) -> list[Value]:
        assert self.patches and self.weights
        sums = [f.constant(0, F32, self.lanes)] * BAND
        for index in f.loop(math.prod(self.taps), sums):
            tap = unravel(index, self.taps)
            weights = self.weights.load(f, [*tap, channel], self.lanes)
            for row in range(BAND):
                inputs = self.patches.load(f, [image, top + row, x, *tap]).splat(self.lanes)
                sums[row] = inputs.apply("fmuladd", weights, sums[row])
        return sums


def _is_spoilt(rows: list[Value], products: list[Value]) -> Value:
    """Whether a row is not finite, or is far smaller than the products that cancel in it.

    Channels are taken in pairs, since one sum alone is often small by chance.
    """

    def paired(size: Value) -> Value:
        return size + size.shuffle([lane ^ 1 for lane in range(size.lanes)])

    cancelling = reduce(Value.__add__, (product.apply("fabs") for product in products[1:4]))
    smallest = reduce(Value.min, (paired(row.apply("fabs")) for row in rows))
    zero_or_nan = reduce(Value.__add__, rows, cancelling) * 0
    return (smallest * _MOST_CANCELLATION).compare("ge", paired(cancelling) + zero_or_nan) ^ 1


def _evaluate(rows: list[Value]) -> list[Value]:
    a, b, c, d, e, g = rows
    even_at_one, odd_at_one = e - c * 4, d - b * 4
    even_at_two, odd_at_two = e - c, (d - b) * 2
    return [
        (a - c) * 4 + even_at_two,
        even_at_one + odd_at_one,
        even_at_one - odd_at_one,
        even_at_two + odd_at_two,
        even_at_two - odd_at_two,
        (g - d) - odd_at_two * 2,
    ]


def _interpolate(products: list[Value]) -> list[Value]:
    zero, one, minus_one, two, minus_two, infinity = products
    even_at_one, odd_at_one = one + minus_one, one - minus_one
    even_at_two, odd_at_two = two + minus_two, two - minus_two
    return [
        zero + even_at_one + even_at_two,
        odd_at_one + odd_at_two * 2,
        even_at_one + even_at_two * 4,
        odd_at_one + odd_at_two * 8 + infinity,
    ]
