"""A real FFT that rounds as TFLite Micro's kiss_fftr does: mixed radix, decimated in time.

A complex array has its real and imaginary parts along the first axis. Integers are fractions with
no whole bits, held in their own type so that sums wrap. Each stage first divides them by its
radix, so both directions come out divided by the length.
"""

import math
from typing import Any

import numpy as np

from pytflite.arrays import Array


def radices(length: int) -> list[int] | None:
    """The stages of the half-length complex transform, last first; None if there are none."""
    found, rest = [], length // 2
    for radix in (4, 2, 3, 5):
        while rest > 1 and rest % radix == 0:
            found.append(radix)
            rest //= radix
    return found if found and rest == 1 and length % 2 == 0 else None


class _Floats:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def unit(self, angles: Array) -> Array:
        return np.array([np.cos(angles), np.sin(angles)], self.dtype)

    def scale(self, z: Array, factor: Any) -> Array:
        return np.asarray(z * factor)

    def multiply(self, z: Array, w: Array) -> Array:
        return np.asarray(z * w[0] - _clockwise(z * w[1]))

    def shrink(self, z: Array, divisor: int) -> Array:
        return z

    def half_sum(self, a: Array, b: Array | int = 0) -> Array:
        return (a + b) / 2


class _Fractions(_Floats):
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.one = int(np.iinfo(dtype).max)

    def unit(self, angles: Array) -> Array:
        exact = np.array([np.cos(angles), np.sin(angles)])
        return np.asarray(np.floor(0.5 + self.one * exact), self.dtype)

    def scale(self, z: Array, factor: Any) -> Array:
        return self._round(z.astype(np.int64) * factor)

    def multiply(self, z: Array, w: Array) -> Array:
        return self._round(super().multiply(z.astype(np.int64), w))

    def shrink(self, z: Array, divisor: int) -> Array:
        return self.scale(z, self.one // divisor)

    def half_sum(self, a: Array, b: Array | int = 0) -> Array:
        return ((a.astype(np.int32) + b) >> 1).astype(self.dtype)

    def _round(self, product: Array) -> Array:
        bits = self.one.bit_length()
        return np.asarray((product + (1 << (bits - 1))) >> bits).astype(self.dtype)


class RealFft:
    """Transforms rows. A spectrum is `length / 2 + 1` pairs of real and imaginary parts."""

    def __init__(self, length: int, dtype: np.dtype[Any], inverse: bool) -> None:
        self.points = points = length // 2
        self.inverse = inverse
        self.math = _Floats(dtype) if dtype.kind == "f" else _Fractions(dtype)
        turn = math.pi if inverse else -math.pi
        self.roots = self.math.unit(2 * turn * np.arange(points) / points)
        # Bins k and points - k are untangled together. The middle one pairs with itself.
        self.low = np.arange(1, points // 2 + 1)
        self.high = points - self.low
        self.untangling = self.math.unit(turn * (self.low / points + 0.5))[:, None]
        self.stages, size = [], 1
        for radix in reversed(radices(length) or []):
            powers = np.outer(np.arange(size), np.arange(1, radix)) * (points // (size * radix))
            self.stages.append((radix, self.roots[:, None, powers, None]))
            size *= radix

    def __call__(self, rows: Array) -> Array:
        z = np.stack([rows[:, 0::2], rows[:, 1::2]])
        z = self._transform(self._tangle(z)) if self.inverse else self._untangle(self._transform(z))
        result = np.moveaxis(z, 0, -1).reshape(len(rows), 2 * z.shape[-1])
        is_unscaled = self.inverse and rows.dtype.kind == "f"
        return result / (2 * self.points) if is_unscaled else result

    def _transform(self, z: Array) -> Array:
        rows, size = z.shape[1], 1
        for radix, twiddles in self.stages:
            # The transforms so far, of `size` bins each, in the groups that this stage joins.
            groups = z.reshape(2, rows, size, radix, self.points // (size * radix))
            groups = self.math.shrink(groups, radix)
            turned = np.moveaxis(self.math.multiply(groups[:, :, :, 1:], twiddles), 3, 0)
            z = np.concatenate(self._butterfly(groups[:, :, :, 0], turned), axis=2)
            size *= radix
        return z.reshape(2, rows, size)

    def _butterfly(self, first: Array, rest: Array) -> list[Array]:
        """A DFT of 2 to 5 points. Mirrored points enter only by their sums and differences."""
        radix, scale = len(rest) + 1, self.math.scale
        if radix == 2:
            return [first + rest[0], first - rest[0]]
        outer_sum, outer_gap = rest[0] + rest[-1], rest[0] - rest[-1]
        if radix == 4:
            even, middle = first + rest[1], first - rest[1]
            side = _clockwise(-outer_gap if self.inverse else outer_gap)
            return [even + outer_sum, middle + side, even - outer_sum, middle - side]
        cos1, sin1 = self.roots[:, self.points // radix]
        if radix == 3:
            middle = first - self.math.half_sum(outer_sum)
            side = _clockwise(scale(outer_gap, sin1))
            return [first + outer_sum, middle - side, middle + side]
        cos2, sin2 = self.roots[:, 2 * self.points // radix]
        inner_sum, inner_gap = rest[1] + rest[2], rest[1] - rest[2]
        middle1 = first + scale(outer_sum, cos1) + scale(inner_sum, cos2)
        middle2 = first + scale(outer_sum, cos2) + scale(inner_sum, cos1)
        side1 = _clockwise(scale(outer_gap, sin1) + scale(inner_gap, sin2))
        side2 = _clockwise(scale(outer_gap, sin2) - scale(inner_gap, sin1))
        total = first + (outer_sum + inner_sum)
        return [total, middle1 - side1, middle2 - side2, middle2 + side2, middle1 + side1]

    def _mirror_parts(self, z: Array) -> tuple[Array, Array]:
        """The part of each pair of bins that is conjugate-symmetric, and the other part, turned."""
        low = self.math.shrink(z[..., self.low], 2)
        high = self.math.shrink(_conjugate(z[..., self.high]), 2)
        return low + high, self.math.multiply(low - high, self.untangling)

    def _untangle(self, z: Array) -> Array:
        """From the transform of the samples taken two at a time, that of the real samples."""
        even, odd = self._mirror_parts(z)
        spectrum = np.zeros((*z.shape[:2], self.points + 1), z.dtype)
        real, imaginary = self.math.shrink(z[..., 0], 2)
        spectrum[0, :, 0], spectrum[0, :, -1] = real + imaginary, real - imaginary
        spectrum[..., self.low] = self.math.half_sum(even, odd)
        wide = np.promote_types(z.dtype, np.int32) if z.dtype.kind == "i" else z.dtype
        even, odd = _conjugate(even.astype(wide)), _conjugate(odd.astype(wide))
        spectrum[..., self.high] = self.math.half_sum(even, -odd)
        return spectrum

    def _tangle(self, spectrum: Array) -> Array:
        even, odd = self._mirror_parts(spectrum)
        z = np.empty_like(spectrum[..., :-1])
        lowest, highest = spectrum[0, :, 0], spectrum[0, :, -1]
        z[..., 0] = self.math.shrink(np.stack([lowest + highest, lowest - highest]), 2)
        z[..., self.low] = even + odd
        z[..., self.high] = _conjugate(even - odd)
        return z


def _clockwise(z: Array) -> Array:
    """A quarter turn: the product with -i."""
    return np.array([z[1], -z[0]])


def _conjugate(z: Array) -> Array:
    return np.array([z[0], -z[1]])
